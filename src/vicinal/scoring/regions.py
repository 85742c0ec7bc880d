"""The blocks of a network in parts, whose sample shows too few edges for `exposure.blocks`."""

from functools import partial

import numpy as np

from vicinal import runtime
from vicinal.graph import Graph
from vicinal.graph.labels import Labels
from vicinal.graph.parts import unweighted_adjacency, view, whole_degrees, whole_labels, worked_out
from vicinal.runtime.parted import Parted, by_rows
from vicinal.scoring.exposure import labels_met, owners_of

REGIONS = 32
_MOST_ROUNDS = 16
_INFLATION = 3
_EVEN_PULL = 5  # labels of each class that every region is taken to have already


def regions(graph: Graph, walks: np.ndarray, exposure: float) -> Parted:
    """Return a region for each node, so that only this share of the `walks` meet another region's label.

    From a random start, each node takes the mix of regions two steps around it, raised to a power as in
    Markov clustering. So a community settles on one. Each region is held to an even share of each class.
    """
    return worked_out(graph, ("regions", walks, exposure), partial(_grown, graph, walks, exposure))


def _grown(graph: Graph, walks: np.ndarray, exposure: float) -> Parted:
    assert graph.window
    links, labels, strata = unweighted_adjacency(graph), whole_labels(graph), _strata(graph.labelling)
    mixes = by_rows(_at_random, graph.window.network.positions).saved()
    with runtime.tracking("Finding blocks of labels") as advance:
        for _ in range(_MOST_ROUNDS):
            means = by_rows(_divided, links @ mixes, whole_degrees(graph))
            reached = by_rows(
                lambda far, own: _normalised(far + np.float32(1e-3) * own), links @ means, mixes
            )
            totals = np.full((max(graph.n_classes, 1) + 1, REGIONS), _EVEN_PULL, np.float32)
            np.add.at(totals, strata[graph.known], view(graph, reached.saved())[graph.known])
            mixes = by_rows(_inflated, reached, labels, _normalised(totals)).saved()
            found = by_rows(lambda own: own.argmax(axis=1).astype(np.int8), mixes)
            advance()
            if (labels_met(walks, owners_of(graph, found)) >= 0).mean() <= exposure:
                break
    return found


def _strata(labels: Labels) -> np.ndarray:
    """Return each node's class; or 0 for another kind of label, and -1 for none."""
    return labels.values if labels.task == "class" else labels.is_known - 1


def _at_random(nodes: np.ndarray) -> np.ndarray:
    """Nearly even, so that a community's mix evens out before any corner of it settles."""
    return np.random.default_rng([nodes[0], 1]).random((len(nodes), REGIONS), np.float32) / 10 + 1


def _divided(sums: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    return sums / np.maximum(degrees, 1, dtype=np.float32)[:, None]


def _inflated(mixes: np.ndarray, labels: Labels, shares: np.ndarray) -> np.ndarray:
    return _normalised((mixes / shares[_strata(labels)]) ** _INFLATION)


def _normalised(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(axis=1, keepdims=True)
