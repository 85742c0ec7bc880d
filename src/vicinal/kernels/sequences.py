"""Loops that arrange neighbours into sequences, and sequences into batches."""

import numpy as np

from vicinal.kernels.hashing import below, mix
from vicinal.kernels.lstm_arrays import Sequences
from vicinal.kernels.simd import helper, kernel


@kernel
def shuffle_neighbors(
    indptr: np.ndarray, targets: np.ndarray, offsets: np.ndarray, entries: np.ndarray, seed: int
) -> None:
    """Fill each sequence with a random sample of its target's entries, in random order.

    A node's draw depends on the seed and on that node alone.
    """
    for sequence, node in enumerate(targets):
        start, room = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        stream = mix(seed, node)
        for seen in range(indptr[node + 1] - indptr[node]):
            place = below(stream, seen, seen + 1)
            if place < room:
                if seen < room:
                    entries[start + seen] = entries[start + place]
                entries[start + place] = indptr[node] + seen


@helper
def _pick(start: int, length: int, left: int, passed: int, seed: int) -> int:
    """Return the next of `left` places that are to be drawn evenly from those after `passed`."""
    while below(seed, start + passed, length - passed) >= left:
        passed += 1
    return passed


@kernel
def swap_neighbors(
    neighbors: np.ndarray, original: Sequences, mixed: Sequences, donors: np.ndarray, seed: int
) -> None:
    """Give each of the `mixed` sequences some neighbours of its donor, a sequence of `original`.

    It takes half as many as the shorter of the two has. A donor of -1 leaves it as it is.
    """
    for sequence, donor in enumerate(donors):
        if donor < 0:
            continue
        start, length = mixed.offsets[sequence], mixed.offsets[sequence + 1] - mixed.offsets[sequence]
        first, supply = original.offsets[donor], original.offsets[donor + 1] - original.offsets[donor]
        place = taken = -1
        for left in range(min(length, supply) // 2, 0, -1):
            place = _pick(start, length, left, place + 1, mix(seed, 2 * sequence))
            taken = _pick(first, supply, left, taken + 1, mix(seed, 2 * sequence + 1))
            entry = original.entries[first + taken]
            # The donor may neighbour this target, whose slot there holds the very label to be learnt.
            if neighbors[entry] != mixed.targets[sequence]:
                mixed.entries[start + place] = entry


@kernel
def shard_batches(
    ranked: np.ndarray, lengths: np.ndarray, batch_size: int, order: np.ndarray, cuts: np.ndarray
) -> None:
    """Divide each batch of `ranked`, which runs longest first, into shards of about equal work."""
    shards = cuts.shape[1] - 1
    loads, homes = np.empty(shards, np.int64), np.empty(batch_size, np.int64)
    filled = 0
    for batch in range(len(cuts)):
        members = ranked[batch * batch_size : (batch + 1) * batch_size]
        for shard in range(shards):
            loads[shard] = 0
        for member, sequence in enumerate(members):
            lightest = 0
            for shard in range(1, shards):
                if loads[shard] < loads[lightest]:
                    lightest = shard
            homes[member] = lightest
            loads[lightest] += lengths[sequence]
        cuts[batch, 0] = filled
        for shard in range(shards):
            for member, sequence in enumerate(members):
                if homes[member] == shard:
                    order[filled] = sequence
                    filled += 1
            cuts[batch, shard + 1] = filled
