"""Ways in which people come by labels. Each takes a fully labelled graph, and returns the known nodes."""

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

SHARE = 0.2


def _budget(graph):
    return round(SHARE * len(graph.known))


def _first_labelled(graph, order):
    order = order[np.sort(np.unique(order, return_index=True)[1])]
    return order[graph.labels[order] >= 0][: _budget(graph)]


def at_random(graph, rng):
    known = _first_labelled(graph, rng.permutation(graph.n_nodes))
    # Minesweeper's mines were laid by the very permutation that seed 0 gives.
    return known if np.ptp(graph.labels[known]) else at_random(graph, rng)


def snowball(graph, rng):
    """Breadth first from one node, and from another whenever its component runs out."""
    met, parts = np.zeros(graph.n_nodes, bool), []
    for start in by_degree(graph, rng):
        if not met[start] and (graph.labels[met] >= 0).sum() < _budget(graph):
            parts.append(breadth_first_order(graph.adjacency, start, return_predecessors=False))
            met[parts[-1]] = True
    return _first_labelled(graph, np.concatenate(parts))


def busiest(graph, rng):
    return _first_labelled(graph, np.lexsort((rng.random(graph.n_nodes), -graph.degrees)))


def by_degree(graph, rng):
    return _first_labelled(graph, np.argsort(rng.exponential(size=graph.n_nodes) / (graph.degrees + 1e-9)))


def linked_pairs(graph, rng):
    """A random node, and one of its neighbours."""
    links, nodes = graph.adjacency, rng.permutation(np.flatnonzero(graph.degrees))
    partners = links.indices[links.indptr[nodes] + rng.integers(graph.degrees[nodes])]
    return _first_labelled(graph, np.column_stack([nodes, partners]).ravel())


def each_class(graph, rng, count):
    members = [np.flatnonzero(graph.labels == code) for code in range(graph.n_classes)]
    return np.concatenate([rng.permutation(nodes)[: min(count, len(nodes) // 2)] for nodes in members])


def equal_by_class(graph, rng):
    """As many of each class as the rarest can give, if that is not under 20."""
    count = min(_budget(graph) // graph.n_classes, max(20, graph.class_counts.min() // 2))
    return each_class(graph, rng, count)


DRAWS = {
    "random": at_random,
    "snowball": snowball,
    "busiest": busiest,
    "by degree": by_degree,
    "linked pairs": linked_pairs,
    "twice": at_random,
    "equal by class": equal_by_class,
    "two a class": lambda graph, rng: each_class(graph, rng, 2),
    "three a class": lambda graph, rng: each_class(graph, rng, 3),
}
