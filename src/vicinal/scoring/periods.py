"""The periods of a backtest: each is predicted by a fit on the labels that were known when it began."""

from dataclasses import dataclass, replace

import numpy as np

from vicinal.graph import Graph
from vicinal.graph.database import NEVER, Cases
from vicinal.scoring.splitters import Splitter

_TESTED_SHARE = 0.4  # of the labels, the latest
_LEAST_PERIOD = 30  # labels
_MOST_EARLY, _LEAST_GROWTH = 6, 1.02


@dataclass(frozen=True, eq=False, kw_only=True)
class Backtest(Splitter):
    """`nodes` are those tested, at their `moments`; `groups` number their periods, from the earliest."""

    moments: np.ndarray
    method: str = "backtest"


def cases_of(graph: Graph) -> Cases:
    """Return the cases of a graph that was read with `--as-of`, with the labels that it now shows."""
    assert graph.cases
    return replace(graph.cases, labels=graph.labelling)


def known_times(cases: Cases) -> np.ndarray:
    """Return when each case's label may first train a model, which is after its moment; or `NEVER`.

    Among positives alone, a case with no label is a negative once a label would have been known.
    Labels of one moment alone, with no time of their own, are known at it: there is nothing else to go by.
    """
    assert cases.moments is not None
    is_known = cases.labels.is_known
    is_snapshot = cases.known_at is None and is_known.any() and not np.ptp(cases.moments[is_known])
    soonest = cases.moments + (not is_snapshot)
    times = np.where(
        is_known, soonest if cases.known_at is None else np.maximum(cases.known_at, soonest), NEVER
    )
    if cases.labels.task == "positive" and is_known.any():
        due = soonest + int(np.median((times - soonest)[is_known]))
        times = np.where(is_known | (due > times[is_known].max()), times, due)
    return times


def last_known(cases: Cases) -> int:
    """Return the time by which every label was known."""
    times = known_times(cases)
    return int(times[times != NEVER].max(initial=-NEVER))


def periods_of(moments: np.ndarray, times: np.ndarray, count: int, most: int | None) -> dict[int, np.ndarray]:
    """Return, by its start, the labelled nodes of each period: an even sample, if there are over `most`."""
    known = np.flatnonzero(times != NEVER)
    starts = period_starts(moments[known], count)
    numbers = np.searchsorted(starts, moments[known], "right") - 1
    periods = {int(start): known[numbers == number] for number, start in enumerate(starts)}
    rng = np.random.default_rng(0)
    return {start: np.sort(rng.permutation(nodes)[:most]) for start, nodes in periods.items()}


def period_starts(moments: np.ndarray, count: int) -> np.ndarray:
    """Return the first moments of up to `count` periods, alike in size, that hold the latest of these."""
    ordered = np.sort(moments)
    distinct = np.unique(ordered)
    count = min(count, int(_TESTED_SHARE * len(ordered)) // _LEAST_PERIOD) or 1
    starts = np.unique(
        ordered[(len(ordered) * (1 - _TESTED_SHARE * np.arange(1, count + 1) / count)).astype(int)]
    )
    if len(starts) < count:  # a few moments hold them all
        starts = distinct[-count:]
    return starts[starts > ordered[0]]


def early_starts(wanted: np.ndarray, times: np.ndarray, starts: list[int]) -> list[int]:
    """Return further times to fit at, for the `wanted` moments that lie before the last of the `starts`.

    A few such moments each get their own. Else the first does, and then the first after the known labels
    have doubled, or grown at all past the last backtest. The beginning of time always gets one.
    """
    known, early = np.sort(times[times != NEVER]), np.unique(wanted[wanted < starts[-1]])
    counts = np.searchsorted(known, early, "right")
    if len(early) > _MOST_EARLY:
        halvings = np.log2(len(known) / np.maximum(counts, 1)).astype(int).clip(0, _MOST_EARLY)
        spans = np.searchsorted(starts, early, "right")
        firsts = np.flatnonzero(np.diff(halvings, prepend=-1) | np.diff(spans, prepend=-1))
        early, counts = early[firsts], counts[firsts]
    served = np.searchsorted(known, np.r_[-NEVER, starts][np.searchsorted(starts, early, "right")], "right")
    return [-NEVER, *early[counts > _LEAST_GROWTH * served].tolist()]
