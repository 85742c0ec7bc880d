"""Drawing the cases that models learn from."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vicinal.graph import Graph
from vicinal.graph.database import Cases
from vicinal.graph.excerpts import subgraph
from vicinal.io.databases.cases import some_of
from vicinal.io.parts.budget import chances_of_rare, sampling_stream

Weigh = Callable[[np.ndarray], np.ndarray]  # the bytes that the case of each row adds to those before it

_MOST_SAMPLED, _LABELLED_SHARE, _ADDED_SHARE = 300_000, 0.8, 0.25


def drawn_cases(cases: Cases, weigh: Weigh, size: float, trains: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the places of a random sample, and of more from its rare classes if it `trains`."""
    drawn = _at_random(cases, weigh, size)
    if not (trains and cases.labels.task == "class" and len(_rare(cases, drawn))):
        return drawn, drawn[:0]
    drawn = _at_random(cases, weigh, size * (1 - _ADDED_SHARE))
    rare = _by_id(cases, _rare(cases, drawn))
    return drawn, np.sort(rare[np.cumsum(weigh(cases.rows[rare])) <= size * _ADDED_SHARE])


def with_added_last(graph: Graph, is_added: np.ndarray) -> Graph:
    """Make the flagged cases history whose labels only `cases` shows, for fits alone to read."""
    if not (count := int(is_added.sum())):
        return graph
    assert graph.cases
    order = np.argsort(is_added, kind="stable")
    cases = replace(some_of(replace(graph.cases, labels=graph.labelling), order), history=count)
    moved = replace(
        subgraph(graph, order), database=graph.database, cases=cases, set_aside=cases.set_aside, context=count
    )
    return moved.hide(np.arange(moved.n_rows, moved.n_nodes))


def _at_random(cases: Cases, weigh: Weigh, size: float) -> np.ndarray:
    """Return the labelled cases of some ids, and the unlabelled ones of some: an id's cases share rows."""
    order = _by_id(cases, np.arange(len(cases.rows)))
    is_known, chosen = cases.labels.is_known[order], []
    for own, share in ((order[~is_known], 1 - _LABELLED_SHARE * is_known.any()), (order[is_known], 1)):
        sizes = np.cumsum(weigh(cases.rows[own]))
        count = min(max(int(np.searchsorted(sizes, share * size)), 1), _MOST_SAMPLED, len(own))
        chosen.append(own[:count])
        size -= sizes[count - 1] if count else 0
    return np.sort(np.concatenate(chosen))


def _rare(cases: Cases, drawn: np.ndarray) -> np.ndarray:
    labels, others = cases.labels, np.setdiff1d(cases.labels.known, drawn)
    if not len(others):
        return others
    counts, left = (
        np.bincount(labels.values[own], minlength=len(labels.names)) for own in (labels.known, others)
    )
    chances = chances_of_rare(counts, counts - left)[labels.values[others]]
    return others[sampling_stream(1).random(len(others)) < chances]


def _by_id(cases: Cases, places: np.ndarray) -> np.ndarray:
    """Shuffle the places, but keep those of one id together."""
    ranks = sampling_stream().permutation(cases.rows.max() + 1)
    return places[np.argsort(ranks[cases.rows[places]], kind="stable")]
