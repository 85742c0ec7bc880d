"""Hot loops over plain arrays."""

# The losses' codes. They are here so that naming one does not import Numba.
SOFTMAX, LOGISTIC, SQUARED = range(3)
