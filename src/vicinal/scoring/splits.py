"""Stratified ways to divide labelled nodes, which never leave a class without a training example."""

import numpy as np


def _shuffled_by_class(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.lexsort((rng.random(len(labels)), labels))


def split_off(
    nodes: np.ndarray, labels: np.ndarray, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Divide `nodes`, whose classes are `labels`, into (kept, taken).

    About `share` of each class is taken, but never its last node.
    """
    order = _shuffled_by_class(labels, rng)
    _, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    quotas = np.minimum(np.floor(sizes * share + 0.5), sizes - 1)
    taken = np.arange(len(order)) - np.repeat(starts, sizes) < np.repeat(quotas, sizes)
    return np.sort(nodes[order[~taken]]), np.sort(nodes[order[taken]])


def deal(labels: np.ndarray, parts: int, rng: np.random.Generator) -> np.ndarray:
    """Return a part number for each label, so that every class is spread evenly over the parts."""
    numbers = np.empty(len(labels), np.int64)
    numbers[_shuffled_by_class(labels, rng)] = np.arange(len(labels)) % parts
    return numbers


def folds(nodes: np.ndarray, labels: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Return up to `count` disjoint folds of `nodes`. A class's only node is in none of them."""
    spare = np.bincount(labels)[labels] > 1
    numbers = deal(labels[spare], count, rng)
    return [nodes[spare][numbers == number] for number in np.unique(numbers)]
