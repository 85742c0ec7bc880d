"""A ragged LSTM over a graph's neighbourhoods: projection, recurrence, head, loss and gradients in one.

The vector lanes hold hidden units, not sequences, so a hub idles no lane and nothing is padded in time.
A few sequences at a time are interleaved step by step, which lets the processor overlap them.
"""

import numpy as np

from vicinal.kernels.losses import predict
from vicinal.kernels.lstm_arrays import GROUP_STEPS, RECENT, Inputs, Layout, Lesson, Sequences, Tape
from vicinal.kernels.lstm_blocks import block_count, block_units, block_width, joined, parted, row_products
from vicinal.kernels.products import dense_rows
from vicinal.kernels.simd import (
    LANES,
    REGISTER,
    assume,
    borrowing_kernel,
    flush,
    fma,
    helper,
    load,
    prefetch,
    store,
    tanh,
    zeros,
)

_AHEAD = 16  # rows are fetched this far before their use
_DEPTH = 64  # inner terms a pass, so that both factors stay in the first cache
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
) -> np.int64:
    """Interleave the steps of `group`, longest first. Return the count of distinct inputs."""
    targets, offsets, entries = sequences
    for member, sequence in enumerate(group):
        ends[member] = 0
        for at in range(np.uint64(offsets[sequence]), np.uint64(offsets[sequence + 1])):
            prefetch(inputs.neighbors, entries[at])
    one = np.uint64(1)  # unsigned indices spare a test for negative ones
    step, distinct, time, active = one, np.uint64(0), 0, len(group)
    while active:
        for member in range(active):
            sequence = np.uint64(group[member])
            at = offsets[sequence] + time
            if at < offsets[sequence + one]:
                entry = np.int64(entries[np.uint64(at)])
                source = np.int64(inputs.neighbors[np.uint64(entry)])
            else:
                entry, source = np.int64(-1), ~np.int64(targets[sequence])
                active = min(active, member)
            # Without a branch, which could not be predicted.
            slot = np.uint64(source & (RECENT - 1))
            seen, sources[distinct] = min(np.uint64(recent[slot]), distinct), source
            row = seen if sources[seen] == source else distinct
            recent[slot] = row
            distinct += np.uint64(row == distinct)
            links[step, 0], links[step, 1], links[step, 2] = ends[member], row, entry
            ends[member] = step
            step += one
        time += 1
    return np.int64(distinct)


@helper
def _copy_row(source: np.ndarray, source_row: int, target: np.ndarray, target_row: int, column: int) -> None:
    """Let the last vector overlap the one before: a masked load would wait for memory past the row's end."""
    width = source.shape[1]
    if width >= 8:
        for at in range(0, width, 8):
            start = min(at, width - 8)
            store(target, target_row, column + start, 8, load(source, source_row, start, 8))
    else:
        for at in range(width):
            store(target, target_row, column + at, 1, load(source, source_row, at, 1))


@helper
def _multiply(
    layout: Layout, start: int, stop: int, left: np.ndarray, right: np.ndarray, out: np.ndarray, adding: bool
) -> None:
    """Do as `dense_rows` does. Where a row is five registers, two rows of sums are all that AVX2 holds."""
    block = block_width(layout)
    if block != 5 * REGISTER:
        dense_rows(np.int64(start), stop, left, right, out, np.bool_(adding))
        return
    for first in range(0, left.shape[1], _DEPTH):
        for row in range(start, stop, 2):
            a, b = np.uint64(row), np.uint64(min(row + 1, stop - 1))
            sum_a = sum_b = zeros(block)
            if adding or first:
                sum_a, sum_b = load(out, a, 0, block), load(out, b, 0, block)
            for term in range(np.uint64(first), np.uint64(min(first + _DEPTH, left.shape[1]))):
                values = load(right, term, 0, block)
                sum_a, sum_b = fma(values, left[a, term], sum_a), fma(values, left[b, term], sum_b)
            store(out, a, 0, block, sum_a)
            store(out, b, 0, block, sum_b)


@helper
def _fetch(inputs: Inputs, source: int) -> None:
    """Start to read a node's rows, which on a large graph all miss the cache."""
    node = max(source, ~source)
    for matrix in (inputs.own_slots if source < 0 else inputs.slots, inputs.dense):
        width = matrix.shape[1]
        for at in range(0, width, LANES):
            prefetch(matrix, node * width + at)
        prefetch(matrix, (node + 1) * width - 1)
    if len(inputs.data):
        prefetch(inputs.indptr, node)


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
    for source in sources[:_AHEAD]:
        _fetch(inputs, source)
    for start in range(0, len(sources), 4):  # a few rows at a time, so that their product hides the fetches
        stop = min(start + 4, len(sources))
        for row in range(np.uint64(start), np.uint64(stop)):
            if row + np.uint64(_AHEAD) < len(sources):
                _fetch(inputs, sources[row + np.uint64(_AHEAD)])
            own = sources[row] < 0
            node, column = (~sources[row], layout.own_dense) if own else (sources[row], 0)
            if len(data):
                prefetch(indices, indptr[node])
                prefetch(data, indptr[node])
            if layout.own_dense:
                gathered[row, :] = 0
            _copy_row(own_slots if own else slots, node, gathered, row, column)
            _copy_row(dense, node, gathered, row, column + slots.shape[1])
        _multiply(layout, start, stop, gathered, weights[layout.dense :], projected, False)
    block = block_width(layout)
    for row in range(len(sources) if len(data) else 0):
        own = sources[row] < 0
        node, first = (
            (~sources[row], layout.sparse + layout.own_sparse) if own else (sources[row], layout.sparse)
        )
        for index in range(block_count(layout, weights)):
            at = index * block
            sums = load(projected, row, at, block)
            for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
                sums = fma(load(weights, first + indices[entry], at, block), data[entry], sums)
            store(projected, row, at, block, sums)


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
    block, half = block_width(layout), zeros(LANES) + 0.5
    hidden = block_units(layout) if block_units(layout) < LANES else layout.hidden  # a constant, to unroll
    # A sigmoid is (tanh(x / 2) + 1) / 2, so one tanh serves all four gates.
    scale = joined(layout, half, half, half + half, half)
    shift = 1 - scale
    for at in range(0, cells.shape[1], LANES):
        store(cells, 0, at, LANES, zeros(LANES))
        store(after, 0, at, LANES, zeros(LANES))
    first = 1
    while first < len(links):
        # These steps wait for none of each other. In short loops, the processor overlaps several of them.
        stop = first + 1
        while stop < len(links) and links[np.uint64(stop), 0] < first:
            stop += 1
        steps, first = range(np.uint64(first), np.uint64(stop)), stop
        for index in range(block_count(layout, weights)):
            at, unit = index * block, index * LANES
            for step in steps:
                previous, row, entry = np.uint64(links[step, 0]), links[step, 1], links[step, 2]
                sums = load(projected, row, at, block)
                for column in range(edge.shape[1] if entry >= 0 else 0):
                    sums = fma(load(weights, layout.edge + column, at, block), edge[entry, column], sums)
                for other in range(np.uint64(hidden if previous else 0)):
                    sums = fma(load(weights, other, at, block), after[previous, other], sums)
                store(gates, step, at, block, sums * scale)
            for step in steps:
                store(gates, step, at, block, fma(tanh(load(gates, step, at, block)), scale, shift))
            for step in steps:
                previous = links[step, 0]
                admit, keep, offer, emit = parted(layout, load(gates, step, at, block))
                cell = fma(keep, load(cells, previous, unit, LANES), admit * offer)
                bounded = tanh(cell)
                store(cells, step, unit, LANES, cell)
                store(squashed, step, unit, LANES, bounded)
                store(before, step, unit, LANES, load(after, previous, unit, LANES))
                store(after, step, unit, LANES, emit * bounded)


@helper
def _backward(
    weights: np.ndarray,
    layout: Layout,
    links: np.ndarray,
    gates: np.ndarray,
    states: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Replace each step's gates with the gradient of their inputs."""
    cells, squashed, cell_errors, state_errors = states[0], states[1], errors[0], errors[1]
    block, blocks = block_width(layout), block_count(layout, weights)
    stop = len(links)
    while stop > 1:
        first = links[stop - 1, 0] + 1  # as in `_forward`, these steps wait for none of each other
        steps, stop = range(np.uint64(first), np.uint64(stop)), first
        for step in steps:
            previous = links[step, 0]
            for index in range(blocks):
                at, unit = index * block, index * LANES
                admit, keep, offer, emit = parted(layout, load(gates, step, at, block))
                bounded, emitted = (
                    load(squashed, step, unit, LANES),
                    load(state_errors, step, unit, LANES) * emit,
                )
                cell = fma(emitted, 1 - bounded * bounded, load(cell_errors, step, unit, LANES))
                admitted, kept = cell * admit, cell * keep
                slopes = joined(
                    layout,
                    admitted * (offer * (1 - admit)),
                    kept * (load(cells, previous, unit, LANES) * (1 - keep)),
                    admitted * (1 - offer * offer),
                    emitted * (bounded * (1 - emit)),
                )
                store(gates, step, at, block, slopes)
                store(cell_errors, previous, unit, LANES, flush(kept, _TINY))
        for step in steps:
            previous = links[step, 0]
            for unit in range(0, blocks * LANES if previous else 0, LANES):
                pulls = row_products(layout, weights, unit, 0, load(gates, step, 0, block))
                for at in range(block, blocks * block, block):
                    pulls = pulls + row_products(layout, weights, unit, at, load(gates, step, at, block))
                store(state_errors, previous, unit, LANES, flush(pulls, _TINY))


@helper
def _add_row(
    layout: Layout, target: np.ndarray, target_row: int, source: np.ndarray, source_row: int, factor: float
) -> None:
    block = block_width(layout)
    for index in range(block_count(layout, target)):
        at = index * block
        sums = fma(load(source, source_row, at, block), factor, load(target, target_row, at, block))
        store(target, target_row, at, block, sums)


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
    block = block_width(layout)
    _multiply(layout, 0, layout.hidden, before[1 : len(links), : layout.hidden].T, gates[1:], gradient, True)
    for row in range(len(sources)):
        for index in range(block_count(layout, projected)):
            store(projected, row, index * block, block, zeros(block))
    for step in range(1, len(links)):
        entry = links[step, 2]
        _add_row(layout, projected, links[step, 1], gates, step, np.float32(1))
        for column in range(edge.shape[1] if entry >= 0 else 0):
            _add_row(layout, gradient, layout.edge + column, gates, step, edge[entry, column])
    left = gathered[: len(sources)].T
    _multiply(layout, 0, len(left), left, projected, gradient[layout.dense :], True)
    for row in range(len(sources) if len(data) else 0):
        own = sources[row] < 0
        node, first = (
            (~sources[row], layout.sparse + layout.own_sparse) if own else (sources[row], layout.sparse)
        )
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            feature = np.uint64(first + indices[entry])
            _add_row(layout, gradient, feature, projected, row, data[entry])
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


@borrowing_kernel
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
    after, offsets, ends = states[3], sequences.offsets, tape.ends[copy]
    # Where the count of blocks is a constant, so are the rows' lengths.
    blocks = block_count(layout, weights)
    for columns in (weights.shape[1], projected.shape[1], gates.shape[1]):
        assume(columns == blocks * block_width(layout))
    assume(states.shape[2] == blocks * LANES)
    assume(errors.shape[2] == blocks * LANES)
    for sequence in chosen:  # in a shuffled batch, every sequence misses the cache
        prefetch(sequences.entries, offsets[sequence])
        prefetch(sequences.entries, offsets[sequence + 1] - 1)
        prefetch(sequences.targets, sequence)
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
        for sequence in group:
            prefetch(proba, sequence * proba.shape[1])
            prefetch(lesson.targets, sequence * proba.shape[1])
            prefetch(lesson.emphasis, sequence)
        _forward(weights, layout, inputs.edge, used, projected, gates, states)
        for member, sequence in enumerate(group):
            _head(weights, layout, after, ends[member], proba[sequence])
            predict(lesson.loss, proba[sequence], proba[sequence, :0])
            for unit in range(layout.hidden if len(final) else 0):
                final[sequence, unit] = after[ends[member], unit]
        if not len(lesson.targets):
            continue
        gradient = lesson.gradients[copy]
        for member, sequence in enumerate(group):
            for unit in range(0, after.shape[1], LANES):
                store(errors[0], ends[member], unit, LANES, zeros(LANES))
                store(errors[1], ends[member], unit, LANES, zeros(LANES))
            for code in range(proba.shape[1]):
                error = (proba[sequence, code] - lesson.targets[sequence, code]) * lesson.emphasis[sequence]
                _head_backward(weights, gradient, layout.head + code, error, after, errors[1], ends[member])
        _backward(weights, layout, used, gates, states, errors)
        scratch = (gathered, projected, gates, states[2])
        _accumulate(gradient, lesson.touched, layout, inputs, used, sources[:distinct], scratch)
