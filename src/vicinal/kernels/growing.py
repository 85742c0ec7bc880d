"""Growing trees whose leaves hold every output, so that many classes cost little more than two.

Splits are judged on a sketch of the outputs: their projection on two directions, drawn anew for each tree
(Joly, Geurts and Wehenkel 2014; Iosipoi and Vakhrushev 2022). A row's sketch is one vector of four lanes:
its count, its weight, and those two projections. Nodes are laid out as `forest.add_leaves` reads them.
"""

from typing import NamedTuple

import numpy as np

from vicinal.kernels import SQUARED
from vicinal.kernels.hashing import below, mix, uniform
from vicinal.kernels.losses import predict
from vicinal.kernels.simd import fma, helper, kernel, load, store, zeros

BINS = 64  # to a column, and at most as many again around its commonest values
SKETCH = 4


class Binned(NamedTuple):
    """A table whose cells are bins, numbered through all its columns.

    Attributes:
        cells: (rows, columns) uint8, each counted from its column's first bin.
        starts: each column's first bin, and then the number of bins.
        edges: each bin's upper edge.
    """

    cells: np.ndarray
    starts: np.ndarray
    edges: np.ndarray


class Growth(NamedTuple):
    """How boosting grows a tree. `penalty` is added to the weight of each leaf."""

    leaves: int
    least_rows: int
    row_share: float
    penalty: float
    rate: float
    at_random: bool = False  # one cut is tried in each column


@kernel
def find_edges(ordered: np.ndarray, starts: np.ndarray, edges: np.ndarray) -> None:
    """Cut each sorted row of `ordered` into bins of like size. A common value gets a bin to itself."""
    size = ordered.shape[1]
    step, count = -(-size // BINS), 0
    for column, values in enumerate(ordered):
        starts[column], last = count, 0
        for at in range(1, size):
            is_due = at - last >= step or values[min(at + step, size) - 1] == values[at]
            if is_due and values[at] > values[at - 1]:
                edges[count] = (np.float64(values[at - 1]) + values[at]) / 2
                count, last = count + 1, at
        edges[count] = np.inf
        count += 1
    starts[-1] = count


@kernel
def fill_bins(start: int, stop: int, inputs: np.ndarray, table: Binned) -> None:
    cells, starts, edges = table
    for row in range(start, stop):
        for column in range(inputs.shape[1]):
            at, span = starts[column], starts[column + 1] - starts[column]
            while span > 1:
                half = span >> 1
                at += half * (inputs[row, column] > edges[np.uint64(at + half - 1)])
                span -= half
            cells[row, column] = at - starts[column]


@helper
def _gain(weight: float, first: float, second: float, totals: np.ndarray, penalty: float) -> float:
    """Return how far the squared error falls, if these sums are parted from the rest of the `totals`."""
    left, right = weight + penalty, totals[1] - weight + penalty
    others = (totals[2] - first) ** 2 + (totals[3] - second) ** 2
    return ((first * first + second * second) * right + others * left) / (left * right)


@helper
def _best_cut(
    histogram: np.ndarray, firsts: np.ndarray, totals: np.ndarray, growth: Growth, seed: int
) -> tuple[float, int, int]:
    """Return the greatest gain, its place among the histogram's columns, and the last bin on its left."""
    penalty, least = np.float32(growth.penalty), np.float32(growth.least_rows)
    whole = (totals[2] ** 2 + totals[3] ** 2) / (totals[1] + penalty)
    best, place, cut = whole * np.float32(1.00001), 0, -1
    for column in range(len(firsts) - 1):
        count = weight = first = second = np.float32(0)
        start, stop = np.int64(firsts[column]), np.int64(firsts[column + 1]) - 1
        earliest = start + below(seed, column, stop - start) if growth.at_random else start
        for at in range(np.uint64(start), np.uint64(earliest + 1 if growth.at_random else stop)):
            count, weight = count + histogram[at, 0], weight + histogram[at, 1]
            first, second = first + histogram[at, 2], second + histogram[at, 3]
            gain = _gain(weight, first, second, totals, penalty)
            if gain > best and least <= count <= totals[0] - least and np.int64(at) >= earliest:
                best, place, cut = gain, column, int(np.int64(at) - start)
    return best - whole if cut >= 0 else 0, place, cut


@helper
def _count(
    cells: np.ndarray, rows: np.ndarray, columns: np.ndarray, firsts: np.ndarray, sketches: np.ndarray,
    histogram: np.ndarray, totals: np.ndarray, leaf: int,
) -> None:  # fmt: skip
    sums = zeros(SKETCH)
    for at in range(firsts[-1]):
        store(histogram, at, 0, SKETCH, sums)
    for row in rows:
        own, sketch = cells[row], load(sketches, row, 0, SKETCH)
        sums = sums + sketch
        for place in range(len(columns)):
            slot = firsts[place] + own[columns[place]]
            store(histogram, slot, 0, SKETCH, load(histogram, slot, 0, SKETCH) + sketch)
    store(totals, leaf, 0, SKETCH, sums)


@helper
def _divide(rows: np.ndarray, values: np.ndarray, threshold: float) -> int:
    """Move the rows whose value is at most `threshold` to the front, and return how many they are."""
    middle = 0
    for at in range(len(rows)):
        row = rows[at]
        rows[at], rows[middle] = rows[middle], row
        middle += values[row] <= threshold
    return middle


@kernel
def boost(
    table: Binned, columns: np.ndarray, directions: np.ndarray, seed: int, growth: Growth, loss: int,
    targets: np.ndarray, scores: np.ndarray, credits: np.ndarray, splits: np.ndarray,
    thresholds: np.ndarray, values: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """Grow one tree on these `columns`, best leaf first, and add its Newton steps to the rows' `scores`.

    Add each split's gain to its column's `credits`. Return its number of nodes, and its depth.
    """
    cells, starts, edges = table
    (size, outputs), leaves = scores.shape, growth.leaves
    rows, taken = np.empty(size, np.uint32), 0
    proba, sketches = np.empty((size, outputs), np.float32), np.empty((size, SKETCH), np.float32)
    for row in range(size):
        rows[taken] = row
        taken += uniform(seed, row) < growth.row_share
    for row in rows[:taken]:
        own = proba[row]
        for output in range(outputs):
            own[output] = scores[row, output]
        predict(loss, own, own[:0])
        weight = first = second = np.float32(0)
        for output, share in enumerate(own):
            weight += np.float32(1) if loss == SQUARED else share * (np.float32(1) - share)
            first += (targets[row, output] - share) * directions[0, output]
            second += (targets[row, output] - share) * directions[1, output]
        sketches[row, 0], sketches[row, 1] = 1, weight / outputs
        sketches[row, 2], sketches[row, 3] = first, second

    firsts = np.zeros(len(columns) + 1, np.uint32)
    for place, column in enumerate(columns):
        firsts[place + 1] = firsts[place] + starts[column + 1] - starts[column]
    histograms = np.empty((leaves, np.int64(firsts[-1]), SKETCH), np.float32)
    totals, gains = np.empty((leaves, SKETCH), np.float32), np.zeros(leaves)
    nodes, depths, lows, highs, places, cuts = np.zeros((6, leaves), np.int64)
    last_bins = np.zeros(len(splits), np.int64)
    highs[0], grown, large = taken, 1, 0
    while grown < leaves:
        # The newest leaf is the smaller of two, so it is counted, and its sibling is what remains.
        small = grown - 1
        own_rows = rows[lows[small] : highs[small]]
        _count(cells, own_rows, columns, firsts, sketches, histograms[small], totals, small)
        if small:
            for sums, part in ((histograms[large], histograms[small]), (totals[large:][:1], totals[small:])):
                for at in range(len(sums)):
                    store(sums, at, 0, SKETCH, load(sums, at, 0, SKETCH) - load(part, at, 0, SKETCH))
        for leaf in (small, large):
            found = _best_cut(histograms[leaf], firsts, totals[leaf], growth, mix(seed + 1, nodes[leaf]))
            gains[leaf], places[leaf], cuts[leaf] = found
        for leaf in range(grown):
            large = leaf if gains[leaf] > gains[large] else large
        if gains[large] <= 0:
            break
        node, left, column = nodes[large], 2 * grown - 1, columns[places[large]]
        splits[node, 0], splits[node, 1], splits[node, 2] = column, left, left + 1
        thresholds[node], last_bins[node] = edges[starts[column] + cuts[large]], cuts[large]
        credits[column] += gains[large]
        low, high = lows[large], highs[large]
        middle = low + _divide(rows[low:high], cells[:, column], cuts[large])
        first_leaf, second_leaf = (grown, large) if middle - low < high - middle else (large, grown)
        nodes[first_leaf], lows[first_leaf], highs[first_leaf] = left, low, middle
        nodes[second_leaf], lows[second_leaf], highs[second_leaf] = left + 1, middle, high
        depths[grown] = depths[large] = depths[large] + 1
        grown += 1

    depth = 0
    for leaf in range(grown):
        node, weights, depth = nodes[leaf], np.zeros(outputs, np.float32), max(depth, depths[leaf])
        splits[node, 1] = splits[node, 2] = node
        steps = values[node]
        for row in rows[lows[leaf] : highs[leaf]]:
            for output in range(outputs):
                share = proba[row, output]
                steps[output] += targets[row, output] - share
                weights[output] += np.float32(1) if loss == SQUARED else share * (np.float32(1) - share)
        for output in range(outputs):
            steps[output] *= growth.rate / (weights[output] + growth.penalty)
    for row in range(size):
        here = np.uint32(0)
        for _ in range(depth):
            here = splits[here, np.uint64(1 + (cells[row, splits[here, 0]] > last_bins[here]))]
        for output in range(outputs):
            scores[row, output] += values[here, output]
    return 2 * grown - 1, depth


@kernel
def grow_at_random(
    by_column: np.ndarray, tries: int, least_rows: int, seed: int, sketches: np.ndarray, targets: np.ndarray,
    splits: np.ndarray, thresholds: np.ndarray, values: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """Grow a deep tree. A split is the best of `tries` columns, each cut at a random point of its range.

    Return its number of nodes, and its depth.
    """
    width, size = by_column.shape
    rows, columns = np.arange(size, dtype=np.uint32), np.arange(width)
    lows, highs, depths = np.zeros((3, len(splits)), np.int64)
    cells, sums = np.empty(size, np.float32), np.empty((2, SKETCH), np.float32)
    own = np.empty((size, SKETCH), np.float32)
    highs[0], count, node, draws = size, 1, 0, 0
    while node < count:
        members, total, is_mixed = rows[lows[node] : highs[node]], zeros(SKETCH), False
        for at, row in enumerate(members):
            store(own, at, 0, SKETCH, load(sketches, row, 0, SKETCH))
            total = total + load(own, at, 0, SKETCH)
            is_mixed |= own[at, 2] != own[0, 2]
        store(sums, 0, 0, SKETCH, total)
        best, tried = np.float32(-1), 0
        for place in range(width if is_mixed and len(members) >= 2 * least_rows else 0):
            other, draws = place + below(seed, draws, width - place), draws + 2
            columns[place], columns[other] = columns[other], columns[place]
            column = by_column[columns[place]]
            low = high = column[members[0]]
            for at, row in enumerate(members):
                cell = cells[at] = column[row]
                low, high = cell if cell < low else low, cell if cell > high else high
            if low == high:
                continue
            cut, left = np.float32(low + (high - low) * uniform(seed, draws - 1)), zeros(SKETCH)
            for at in range(len(members)):
                left = fma(load(own, at, 0, SKETCH), np.float32(cells[at] <= cut), left)
            store(sums, 1, 0, SKETCH, left)
            gain = _gain(sums[1, 1], sums[1, 2], sums[1, 3], sums[0], np.float32(0))
            if gain > best and least_rows <= sums[1, 0] <= len(members) - least_rows:
                best, splits[node, 0], thresholds[node] = gain, columns[place], cut
            if (tried := tried + 1) == tries:
                break
        if best < 0:
            splits[node, 1] = splits[node, 2] = node
            for row in members:
                for output in range(targets.shape[1]):
                    values[node, output] += targets[row, output] / np.float32(len(members))
        else:
            middle = lows[node] + _divide(members, by_column[splits[node, 0]], thresholds[node])
            splits[node, 1], splits[node, 2] = count, count + 1
            lows[count], highs[count], lows[count + 1], highs[count + 1] = (
                lows[node],
                middle,
                middle,
                highs[node],
            )
            depths[count] = depths[count + 1] = depths[node] + 1
            count += 2
        node += 1
    return count, depths[count - 1]
