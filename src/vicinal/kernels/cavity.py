"""Neighbours' beliefs without a node's own effect on them."""

import numpy as np

from vicinal.kernels.losses import SOFTMAX, predict
from vicinal.kernels.simd import kernel


@kernel
def cavity_shares(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    labels: np.ndarray,
    logits: np.ndarray,
    pushes: np.ndarray,
    nodes: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Add to `shares` the weighted mean belief of the neighbours of each of the labelled `nodes`.

    A labelled neighbour believes its label. Another believes softmax(logits), once the node's part in those
    is taken out: `pushes[its label]`, times its share of that neighbour's `totals` of weight.
    """
    belief = np.empty(logits.shape[1], np.float32)
    for row, node in enumerate(nodes):
        for entry in range(indptr[node], indptr[node + 1]):
            other, share = indices[entry], weights[entry] / totals[node]
            if labels[other] >= 0:
                shares[row, labels[other]] += share
                continue
            for code in range(len(belief)):
                own_part = weights[entry] / totals[other] * pushes[labels[node], code]
                belief[code] = logits[other, code] - own_part
            predict(SOFTMAX, belief, belief[:0])
            for code in range(len(belief)):
                shares[row, code] += share * belief[code]
