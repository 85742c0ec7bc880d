"""Float32 arrays that start on a cache line: a vector that straddles two costs double."""

import math
import weakref
from collections import defaultdict

import numpy as np

from vicinal.kernels.simd import LANES


def aligned_empty(*shape: int) -> np.ndarray:
    size = math.prod(shape)
    spare = np.empty(size + LANES, np.float32)
    start = -spare.__array_interface__["data"][0] // 4 % LANES
    return spare[start : start + size].reshape(shape)


def aligned_zeros(*shape: int) -> np.ndarray:
    out = aligned_empty(*shape)
    out.fill(0)
    return out


class Recycler:
    """Hands out the memory of its earlier arrays once they are dropped.

    A training loop frees and allocates the same sizes in every epoch, and the system would take the
    pages back each time, and fault them in again.
    """

    def __init__(self) -> None:
        self._free: dict[int, list[memoryview]] = defaultdict(list)

    def empty(self, *shape: int) -> np.ndarray:
        free = self._free[size := math.prod(shape)]
        memory = free.pop() if free else aligned_empty(size).data
        flat = np.frombuffer(memory, np.float32)  # every later view keeps this array alive
        weakref.finalize(flat, free.append, memory).atexit = False
        return flat.reshape(shape)
