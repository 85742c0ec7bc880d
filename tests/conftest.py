import os

# The test workers share the cores, and OpenMP's threads would spin on them while they wait.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
