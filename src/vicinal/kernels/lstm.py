"""A ragged LSTM over a graph's neighbourhoods: projection, recurrence, head, loss and gradients in one.

The vector lanes hold hidden units, not sequences, so a hub idles no lane and nothing is padded in time.
A few sequences at a time are interleaved step by step, which lets the processor overlap them.
"""

import numpy as np

from vicinal.kernels.losses import predict
from vicinal.kernels.lstm_arrays import BLOCK, GROUP_STEPS, RECENT, Inputs, Layout, Lesson, Sequences, Tape
from vicinal.kernels.products import dense_rows
from vicinal.kernels.simd import (
    EDGE,
    LANES,
    flush,
    fma,
    helper,
    kernel,
    load,
    prefetch,
    sigmoid,
    store,
    tanh,
    zeros,
)

_AHEAD = 12  # rows are fetched this far before their use
_TINY = 1e-20


@helper
def _schedule(
    inputs: Inputs,
    sequences: Sequences,
    group: np.ndarray,
    links: np.ndarray,
    sources: np.ndarray,
    recent: np.ndarray,
    ends: np.ndarray,
) -> int:
    """Interleave the steps of `group`, longest first. Return the count of distinct inputs."""
    targets, offsets, entries = sequences
    for member, sequence in enumerate(group):
        ends[member] = 0
        for at in range(offsets[sequence], offsets[sequence + 1]):
            prefetch(inputs.neighbors, entries[at])
    step, distinct, time, active = 1, 0, 0, len(group)
    while active:
        for member in range(active):
            sequence = group[member]
            at = offsets[sequence] + time
            if at < offsets[sequence + 1]:
                entry = np.int64(entries[at])
                source = np.int64(inputs.neighbors[entry])
            else:
                entry, source = np.int64(-1), ~np.int64(targets[sequence])
                active = min(active, member)
            row = recent[source & (RECENT - 1)]
            if row >= distinct or sources[row] != source:
                row = recent[source & (RECENT - 1)] = distinct
                sources[row] = source
                distinct += 1
            links[step, 0], links[step, 1], links[step, 2] = ends[member], row, entry
            ends[member] = step
            step += 1
        time += 1
    return distinct


@helper
def _copy_row(source: np.ndarray, source_row: int, target: np.ndarray, target_row: int, column: int) -> None:
    for at in range(0, source.shape[1], LANES):
        store(target, target_row, column + at, EDGE, load(source, source_row, at, EDGE))


@helper
def _project(
    weights: np.ndarray,
    layout: Layout,
    inputs: Inputs,
    sources: np.ndarray,
    gathered: np.ndarray,
    projected: np.ndarray,
) -> None:
    """Compute the input term of the gates, once for each distinct node."""
    slots, own_slots, dense, indptr, indices, data, _, _ = inputs
    for row in range(len(sources)):
        # On a large graph every one of these rows misses the cache.
        ahead = sources[min(row + _AHEAD, len(sources) - 1)]
        ahead = max(ahead, ~ahead)
        prefetch(slots, ahead * slots.shape[1])
        prefetch(indptr, ahead)
        for at in range(0, dense.shape[1] + LANES - 1, LANES):
            prefetch(dense, ahead * dense.shape[1] + at)
        own = sources[row] < 0
        node, column = (~sources[row], layout.own_dense) if own else (sources[row], 0)
        prefetch(indices, indptr[node])
        prefetch(data, indptr[node])
        if layout.own_dense:
            gathered[row, :] = 0
        if own:
            _copy_row(own_slots, node, gathered, row, column)
        else:
            _copy_row(slots, node, gathered, row, column)
        _copy_row(dense, node, gathered, row, column + slots.shape[1])
    dense_rows(np.int64(0), len(sources), gathered, weights[layout.dense :], projected, np.bool_(False))
    for row in range(len(sources) if len(data) else 0):
        own = sources[row] < 0
        node, first = (
            (~sources[row], layout.sparse + layout.own_sparse) if own else (sources[row], layout.sparse)
        )
        for at in range(0, weights.shape[1], BLOCK):
            sums = load(projected, row, at, BLOCK)
            for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
                sums = fma(load(weights, first + indices[entry], at, BLOCK), data[entry], sums)
            store(projected, row, at, BLOCK, sums)


@helper
def _forward(
    weights: np.ndarray,
    layout: Layout,
    edge: np.ndarray,
    links: np.ndarray,
    projected: np.ndarray,
    gates: np.ndarray,
    states: np.ndarray,
) -> None:
    cells, squashed, before, after = states[0], states[1], states[2], states[3]
    for at in range(0, cells.shape[1], LANES):
        store(cells, 0, at, LANES, zeros(LANES))
        store(after, 0, at, LANES, zeros(LANES))
    for step in range(1, len(links)):
        previous, row, entry = np.uint64(links[step, 0]), links[step, 1], links[step, 2]
        for at in range(0, weights.shape[1], BLOCK):
            sums = load(projected, row, at, BLOCK)
            for column in range(edge.shape[1] if entry >= 0 else 0):
                sums = fma(load(weights, layout.edge + column, at, BLOCK), edge[entry, column], sums)
            for unit in range(np.uint64(layout.hidden)):
                sums = fma(load(weights, unit, at, BLOCK), after[previous, unit], sums)
            store(gates, step, at, BLOCK, sums)
        for unit in range(0, cells.shape[1], LANES):
            at = 4 * unit
            admit = sigmoid(load(gates, step, at, LANES))
            keep = sigmoid(load(gates, step, at + LANES, LANES))
            offer = tanh(load(gates, step, at + 2 * LANES, LANES))
            emit = sigmoid(load(gates, step, at + 3 * LANES, LANES))
            cell = fma(keep, load(cells, previous, unit, LANES), admit * offer)
            bounded = tanh(cell)
            store(gates, step, at, LANES, admit)
            store(gates, step, at + LANES, LANES, keep)
            store(gates, step, at + 2 * LANES, LANES, offer)
            store(gates, step, at + 3 * LANES, LANES, emit)
            store(cells, step, unit, LANES, cell)
            store(squashed, step, unit, LANES, bounded)
            store(before, step, unit, LANES, load(after, previous, unit, LANES))
            store(after, step, unit, LANES, emit * bounded)


@helper
def _backward(
    transposed: np.ndarray,
    hidden: int,
    links: np.ndarray,
    gates: np.ndarray,
    states: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Replace each step's gates with the gradient of their inputs."""
    cells, squashed, cell_errors, state_errors = states[0], states[1], errors[0], errors[1]
    for step in range(len(links) - 1, 0, -1):
        previous = links[step, 0]
        for unit in range(0, cells.shape[1], LANES):
            at = 4 * unit
            admit, keep = load(gates, step, at, LANES), load(gates, step, at + LANES, LANES)
            offer, emit = load(gates, step, at + 2 * LANES, LANES), load(gates, step, at + 3 * LANES, LANES)
            bounded, emitted = load(squashed, step, unit, LANES), load(state_errors, step, unit, LANES) * emit
            cell = fma(emitted, 1 - bounded * bounded, load(cell_errors, step, unit, LANES))
            admitted, kept = cell * admit, cell * keep
            store(gates, step, at, LANES, admitted * offer * (1 - admit))
            store(gates, step, at + LANES, LANES, kept * load(cells, previous, unit, LANES) * (1 - keep))
            store(gates, step, at + 2 * LANES, LANES, admitted * (1 - offer * offer))
            store(gates, step, at + 3 * LANES, LANES, emitted * bounded * (1 - emit))
            store(cell_errors, previous, unit, LANES, flush(kept, _TINY))
        for unit in range(0, cells.shape[1], LANES):
            a = b = c = d = zeros(LANES)
            for other in range(hidden):
                at = other // LANES * BLOCK + other % LANES
                a = fma(load(transposed, at, unit, LANES), gates[np.uint64(step), np.uint64(at)], a)
                at += LANES
                b = fma(load(transposed, at, unit, LANES), gates[np.uint64(step), np.uint64(at)], b)
                at += LANES
                c = fma(load(transposed, at, unit, LANES), gates[np.uint64(step), np.uint64(at)], c)
                at += LANES
                d = fma(load(transposed, at, unit, LANES), gates[np.uint64(step), np.uint64(at)], d)
            store(state_errors, previous, unit, LANES, flush((a + b) + (c + d), _TINY))


@helper
def _add_row(target: np.ndarray, target_row: int, source: np.ndarray, source_row: int, factor: float) -> None:
    for at in range(0, target.shape[1], BLOCK):
        sums = fma(load(source, source_row, at, BLOCK), factor, load(target, target_row, at, BLOCK))
        store(target, target_row, at, BLOCK, sums)


@helper
def _accumulate(
    gradient: np.ndarray,
    touched: np.ndarray,
    layout: Layout,
    inputs: Inputs,
    links: np.ndarray,
    sources: np.ndarray,
    tape: tuple[np.ndarray, ...],
) -> None:
    """Add the weights' gradients, given those of the gates."""
    gathered, projected, gates, before = tape
    _, _, _, indptr, indices, data, _, edge = inputs
    start, adding = np.int64(0), np.bool_(True)
    dense_rows(start, layout.hidden, before[1 : len(links)].T, gates[1:], gradient, adding)
    for row in range(len(sources)):
        for at in range(0, projected.shape[1], BLOCK):
            store(projected, row, at, BLOCK, zeros(BLOCK))
    for step in range(1, len(links)):
        entry = links[step, 2]
        _add_row(projected, links[step, 1], gates, step, np.float32(1))
        for column in range(edge.shape[1] if entry >= 0 else 0):
            _add_row(gradient, layout.edge + column, gates, step, edge[entry, column])
    dense_rows(
        start, gathered.shape[1], gathered[: len(sources)].T, projected, gradient[layout.dense :], adding
    )
    for row in range(len(sources) if len(data) else 0):
        own = sources[row] < 0
        node, first = (
            (~sources[row], layout.sparse + layout.own_sparse) if own else (sources[row], layout.sparse)
        )
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            feature = np.uint64(first + indices[entry])
            _add_row(gradient, feature, projected, row, data[entry])
            if not touched[feature]:  # a needless write would take the cache line from other threads
                touched[feature] = True


@helper
def _head(weights: np.ndarray, layout: Layout, after: np.ndarray, end: int, scores: np.ndarray) -> None:
    for code in range(len(scores)):
        score = weights[layout.head + code, after.shape[1]]
        for unit in range(layout.hidden):
            score += weights[layout.head + code, unit] * after[end, unit]
        scores[code] = score


@helper
def _head_backward(
    weights: np.ndarray,
    gradient: np.ndarray,
    row: int,
    error: float,
    after: np.ndarray,
    state_errors: np.ndarray,
    end: int,
) -> None:
    gradient[row, after.shape[1]] += error
    for at in range(0, after.shape[1], LANES):
        store(
            gradient, row, at, LANES, fma(load(after, end, at, LANES), error, load(gradient, row, at, LANES))
        )
        pull = fma(load(weights, row, at, LANES), error, load(state_errors, end, at, LANES))
        store(state_errors, end, at, LANES, pull)


@kernel
def run(
    weights: np.ndarray,
    layout: Layout,
    inputs: Inputs,
    sequences: Sequences,
    chosen: np.ndarray,
    tape: Tape,
    copy: int,
    lesson: Lesson,
    proba: np.ndarray,
    final: np.ndarray,
) -> None:
    """Run the `chosen` sequences, longest first, on one `copy` of the tape.

    Their predictions go to `proba` and, if it has rows, their last hidden states to `final`.
    """
    links, sources, gathered = tape.links[copy], tape.sources[copy], tape.gathered[copy]
    projected, gates, states, errors = (
        tape.projected[copy],
        tape.gates[copy],
        tape.states[copy],
        tape.errors[copy],
    )
    after, offsets = states[3], sequences.offsets
    ends = np.empty(len(chosen), np.int64)
    stop = 0
    while stop < len(chosen):
        start, steps = stop, 0
        while stop < len(chosen):
            length = offsets[chosen[stop] + 1] - offsets[chosen[stop]] + 1
            if steps + length >= len(links) or (steps >= GROUP_STEPS and stop - start >= 4):
                break
            steps, stop = steps + length, stop + 1
        group, used = chosen[start:stop], links[: steps + 1]
        distinct = _schedule(inputs, sequences, group, links, sources, tape.recent[copy], ends[: len(group)])
        _project(weights, layout, inputs, sources[:distinct], gathered, projected)
        _forward(weights, layout, inputs.edge, used, projected, gates, states)
        for member, sequence in enumerate(group):
            _head(weights, layout, after, ends[member], proba[sequence])
            predict(lesson.loss, proba[sequence], proba[sequence, :0])
            if len(final):
                _copy_row(after, ends[member], final, sequence, 0)
        if not len(lesson.targets):
            continue
        gradient = lesson.gradients[copy]
        for member, sequence in enumerate(group):
            errors[:, ends[member], :] = 0
            for code in range(proba.shape[1]):
                error = (proba[sequence, code] - lesson.targets[sequence, code]) * lesson.emphasis[sequence]
                _head_backward(weights, gradient, layout.head + code, error, after, errors[1], ends[member])
        _backward(lesson.transposed, layout.hidden, used, gates, states, errors)
        scratch = (gathered, projected, gates, states[2])
        _accumulate(gradient, lesson.touched, layout, inputs, used, sources[:distinct], scratch)
