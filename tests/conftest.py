import os

# The test workers share the cores, and OpenMP's threads would spin on them while they wait.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# On a GPU, cuDNN would round the factors of its products to 10 bits, which no oracle's tolerance allows.
os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
