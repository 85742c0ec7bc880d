"""Random numbers as a hash of (seed, counter), so that they depend on no thread or order of work."""

from typing import Any

import numpy as np

from vicinal.kernels.simd import helper


@helper
def mix(seed: int, counter: int) -> Any:
    """Return 32 well-mixed bits."""
    bits = np.uint32(np.uint32(counter) * np.uint32(0x9E3779B1) + np.uint32(seed))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(bits ^ (bits >> np.uint32(16)))


@helper
def below(seed: int, counter: int, bound: int) -> Any:
    """Return an integer in [0, bound)."""
    return np.int64(mix(seed, counter)) * np.int64(bound) >> 32


@helper
def uniform(seed: int, counter: int) -> Any:
    """Return a number in [0, 1)."""
    return mix(seed, counter) / 2.0**32
