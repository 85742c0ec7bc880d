"""The picture of a network."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.collections import LineCollection
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path

from vicinal.report.drawing import GREY, THINGS, Mark, chart, svg

MOST_LINKS = 1500
_STEPS = 200


def legible_links(adjacency: csr_array, rng: np.random.Generator) -> np.ndarray:
    """Return (links, 2) node pairs: all, or `MOST_LINKS` of them that keep connected what was connected."""
    links = triu(adjacency, format="coo")
    links.data = 1 + rng.random(links.nnz)
    in_tree = minimum_spanning_tree(links).toarray()[links.row, links.col] > 0
    return np.column_stack(links.coords)[np.argsort(links.data - in_tree)[:MOST_LINKS]]


def layout(links: np.ndarray, nodes: int, rng: np.random.Generator) -> np.ndarray:
    """Return (nodes, 2) positions, at which links pull and all nodes push (Fruchterman and Reingold)."""
    linked = np.zeros((nodes, nodes), np.float32)
    linked[links[:, 0], links[:, 1]] = linked[links[:, 1], links[:, 0]] = 1
    # Starting from the main axes of the path lengths leaves few tangles for the forces to undo.
    hops = shortest_path(csr_array(linked), unweighted=True)
    hops = np.minimum(hops, hops[np.isfinite(hops)].max() + 1)
    start = np.linalg.svd(hops - hops.mean(axis=0))[0][:, :2]
    places = (start * nodes / 2 + rng.normal(size=(nodes, 2))).astype(np.float32)
    pull = linked * (8 / np.sqrt(np.outer(*[np.maximum(linked.sum(axis=1), 1)] * 2)))
    for longest_step in np.geomspace(np.sqrt(nodes) / 4, 0.02, _STEPS, dtype=np.float32):
        squares = sum(np.subtract.outer(axis, axis) ** 2 for axis in places.T) + np.float32(0.01)
        push = 1 / squares + 2 / squares**2 - pull * np.sqrt(squares)
        np.fill_diagonal(push, 0)
        forces = push.sum(axis=1, keepdims=True) * places - push @ places - 0.5 * places
        places += forces / np.maximum(np.linalg.norm(forces, axis=1, keepdims=True) / longest_step, 1)
    return places


def network_picture(
    links: np.ndarray, marks: Sequence[Mark], given: np.ndarray, rng: np.random.Generator
) -> Markup:
    """Draw each node with its mark: solid where its label was `given`, hollow where it was predicted."""
    places = layout(links, len(marks), rng)
    size = np.clip(100 / np.sqrt(len(marks)), 5, 11)
    with chart(7, 5.6) as axes:
        axes.set_axis_off()
        strength = np.clip(300 / len(links), 0.2, 0.7)
        axes.add_collection(LineCollection(list(places[links]), colors=GREY, linewidths=0.6, alpha=strength))
        for mark in dict.fromkeys(marks):
            chosen = np.array([own == mark for own in marks])
            for nodes, fill in ((chosen & ~given, "white"), (chosen & given, mark.colour)):
                edge = 0 if mark in THINGS else 1.2
                axes.plot(*places[nodes].T, mark.marker, ms=size, mfc=fill, mec=mark.colour, mew=edge)
        axes.margins(0.025)
        return svg(axes)
