"""Summaries of each owner's rows: of them all, or of those up to a moment.

No sum crosses from one owner to the next, or reads past a moment, so later rows cannot change even the
rounding of a result. NaN is a gap.
"""

import numpy as np

from vicinal.kernels.simd import kernel


@kernel
def group_rows(owners: np.ndarray, rows: np.ndarray, starts: np.ndarray, grouped: np.ndarray) -> None:
    """Sort `rows` by owner, keeping their order. `starts` comes as zeros, two more than the owners."""
    for row in rows:
        starts[owners[row] + 2] += 1
    for owner in range(2, len(starts)):
        starts[owner] += starts[owner - 1]
    for row in rows:
        grouped[starts[owners[row] + 1]] = row
        starts[owners[row] + 1] += 1


@kernel
def first_meetings(starts: np.ndarray, others: np.ndarray, met_by: np.ndarray, out: np.ndarray) -> None:
    """Write 1 where a row is its owner's first with that one of `others`. `met_by` comes filled with -1."""
    for owner in range(len(starts) - 1):
        for row in range(starts[owner], starts[owner + 1]):
            other = others[row]
            out[row] = other >= 0 and met_by[other] != owner
            if other >= 0:
                met_by[other] = owner


@kernel
def whole_summaries(owners: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Write each owner's mean, greatest, least, sum and standard deviation, as the rows of `out`."""
    state = np.zeros((out.shape[1], 5))
    for row in range(len(owners)):
        value = values[row]
        if owners[row] >= 0 and not np.isnan(value):
            own = state[owners[row]]
            if not own[0]:
                own[3] = own[4] = value
            own[0] += 1
            step = value - own[1]
            own[1] += step / own[0]
            own[2] += step * (value - own[1])
            own[3], own[4] = max(own[3], value), min(own[4], value)
    for owner in range(len(state)):
        count, mean, squares, greatest, least = state[owner]
        out[:, owner] = np.nan
        out[3, owner] = mean * count
        if count:
            out[0, owner], out[1, owner], out[2, owner] = mean, greatest, least
            out[4, owner] = np.sqrt(squares / count)


@kernel
def window_edges(
    starts: np.ndarray, times: np.ndarray, owners: np.ndarray, moments: np.ndarray, ages: np.ndarray,
    edges: np.ndarray,
) -> None:  # fmt: skip
    """Write, for each moment and each of the rising `ages`, where its owner's rows at least that old end."""
    for query in range(len(owners)):
        first, high = starts[owners[query]], starts[owners[query] + 1]
        for at in range(len(ages)):
            low, limit = first, moments[query] - ages[at]
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if times[middle] <= limit else (low, middle)
            edges[at, query] = high


MEAN, SUM, LATEST, GREATEST, LEAST = range(5)


@kernel
def window_summaries(
    starts: np.ndarray, values: np.ndarray, owners: np.ndarray, order: np.ndarray, ends: np.ndarray,
    lows: np.ndarray, asked: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Sweep each owner's rows once. `order` sorts the queries by owner, and then by moment.

    Row r of `out` gets the statistic asked[r, 0] of the rows from lows[asked[r, 1]] up to `ends`. Only
    means and sums heed where they start.
    """
    longest = np.max(starts[1:] - starts[:-1]) if len(starts) > 1 else 0
    sums, counts = np.zeros(longest + 1), np.zeros(longest + 1, np.int32)
    owner, first, row = -1, 0, 0
    latest = greatest = least = np.float32(np.nan)
    for query in order:
        if owners[query] != owner:
            owner = owners[query]
            first = row = int(starts[owner])
            latest = greatest = least = np.float32(np.nan)
        while row < ends[query]:
            latest, at = values[row], row - first
            is_filled = not np.isnan(latest)
            sums[at + 1], counts[at + 1] = sums[at] + (latest if is_filled else 0), counts[at] + is_filled
            if is_filled:
                greatest = max(greatest, latest) if counts[at] else latest
                least = min(least, latest) if counts[at] else latest
            row += 1
        for column in range(len(asked)):
            statistic = asked[column, 0]
            if statistic <= SUM:
                low, high = lows[asked[column, 1], query] - first, row - first
                total, count = sums[high] - sums[low], counts[high] - counts[low]
                out[column, query] = total if statistic == SUM else total / count if count else np.nan
            else:
                out[column, query] = (
                    latest if statistic == LATEST else greatest if statistic == GREATEST else least
                )


@kernel
def pool_by_case(values: np.ndarray, cases: np.ndarray, highest: bool, out: np.ndarray) -> None:
    """Write, for each row of `values`, the mean or the highest of the columns that the sorted `cases` own."""
    out[:] = np.nan
    for row in range(len(values)):
        total, most, count = 0.0, -np.inf, 0
        for at in range(len(cases)):
            value = float(values[row, at])
            if not np.isnan(value):
                total, count = total + value, count + 1
                most = max(most, value)
            if count and (at + 1 == len(cases) or cases[at + 1] != cases[at]):
                out[row, cases[at]] = most if highest else total / count
                total, most, count = 0.0, -np.inf, 0
