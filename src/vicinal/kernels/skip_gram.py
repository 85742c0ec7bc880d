"""Skip-gram with negative sampling (Mikolov et al. 2013), on walks."""

import numpy as np

from vicinal.kernels.hashing import below, mix
from vicinal.kernels.simd import fma, kernel, load, sigmoid, store, total, zeros
from vicinal.kernels.walks import END

DIMENSIONS = 128
WINDOW = 5
_OUTPUTS = 6  # a node, and its five negatives
_PART = 32


@kernel
def learn_walks(
    walks: np.ndarray, negatives: np.ndarray, first_rate: float, last_rate: float, seed: int,
    vectors: np.ndarray, contexts: np.ndarray,
) -> None:  # fmt: skip
    """Move the `vectors` of the nodes around each step toward its row of `contexts`, and from five others.

    One window shares its negatives, so their rows stay in the cache.
    """
    chosen, steps = np.empty(_OUTPUTS, np.int64), np.zeros((2 * WINDOW, 8), np.float32)
    wanted, around = np.zeros((1, 8), np.float32), np.empty(2 * WINDOW, np.int64)
    wanted[0, 0] = 1
    for number, walk in enumerate(walks):
        rate, own_seed = first_rate + (last_rate - first_rate) * number / len(walks), mix(1, seed + number)
        for at, node in enumerate(walk):
            if node == END:
                break
            reach, count = 1 + below(own_seed, at * _OUTPUTS, WINDOW), 0
            for other in range(max(at - reach, 0), min(at + reach + 1, len(walk))):
                if other != at and walk[other] != END:
                    around[count], count = walk[other], count + 1
            chosen[0] = node
            for output in range(1, _OUTPUTS):
                chosen[output] = negatives[below(own_seed, at * _OUTPUTS + output, len(negatives))]
            for output, row in enumerate(chosen):
                for place in range(count):
                    products = zeros(16)
                    for column in range(0, DIMENSIONS, 16):
                        own = load(vectors, around[place], column, 16)
                        products = fma(own, load(contexts, row, column, 16), products)
                    steps[place, output] = total(products)
            for place in range(count):
                errors = load(wanted, 0, 0, 8) - sigmoid(load(steps, place, 0, 8))
                store(steps, place, 0, 8, errors * rate)
            for column in range(0, DIMENSIONS, _PART):
                for place in range(count):
                    own = moved = load(vectors, around[place], column, _PART)
                    for output, row in enumerate(chosen):
                        context = load(contexts, row, column, _PART)
                        moved = fma(context, steps[place, output], moved)
                        store(contexts, row, column, _PART, fma(own, steps[place, output], context))
                    store(vectors, around[place], column, _PART, moved)
