"""Ways to look at a node that need no labels. Only the distances within one view mean anything."""

import numpy as np

from vicinal import runtime
from vicinal.features.edges import EdgeProfile
from vicinal.features.encoder import Encoder
from vicinal.features.operators import normalized_adjacency
from vicinal.features.positions import unit_rows
from vicinal.features.reduction import COMPONENTS, leading_axes, reduced, reduction_for
from vicinal.features.structure import structure
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.products import product

_FULL_WIDTH = 16  # this many columns of numbers count as much as all the words


def role(graph: Graph, profile: EdgeProfile) -> np.ndarray:
    """Return `structure` in standard units. The first column is the degree's."""
    shape = structure(graph, profile)
    return ((shape - shape.mean(axis=0)) / (shape.std(axis=0) + 0.01)).clip(-4, 4)


@Stored
def content(graph: Graph, encoder: Encoder) -> np.ndarray:
    """Return the attributes in a few centred columns. A handful of numbers keep a small spread."""
    dense = encoder.transform(graph).dense
    dense = dense - dense.mean(axis=0)
    if dense.shape[1] > COMPONENTS:
        dense = dense @ leading_axes(dense, COMPONENTS)
    dense /= np.sqrt(max(dense.var(axis=0).sum(), _FULL_WIDTH))
    return np.hstack([dense, unit_spread(reduced(graph, encoder, reduction_for(graph, encoder, COMPONENTS)))])


def smoothed(graph: Graph, view: np.ndarray, reach: float) -> np.ndarray:
    """Return a view after ten steps of personalised PageRank, each of which goes on with chance `reach`."""
    spread, restarts = view, (1 - reach) / reach * view
    for _ in range(10):
        runtime.checkpoint()
        spread = product(normalized_adjacency(graph), spread, restarts.copy())
        spread *= reach
    return spread


def unit_spread(view: np.ndarray) -> np.ndarray:
    """Centre and scale a view, so that two random nodes lie about the root of 2 apart."""
    view = view - view.mean(axis=0)
    return view / np.float32(np.sqrt(np.einsum("ij,ij->j", view, view).sum() / len(view)) + 1e-6)


def directions(view: np.ndarray) -> np.ndarray:
    """Return unit vectors, as seen from the view's centre.

    Along one column there would be just two of them, so a narrow view is seen from a point off to its side.
    """
    if view.shape[1] >= _FULL_WIDTH:
        view = unit_rows(view)
        return unit_rows(view - view.mean(axis=0))
    return unit_rows(np.insert(unit_spread(view), 0, 1, axis=1))
