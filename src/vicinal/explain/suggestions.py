"""Which unlabelled nodes are most worth labelling next."""

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack
from sklearn.preprocessing import normalize

from vicinal.features.encoder import encoder_for
from vicinal.graph import Graph
from vicinal.graph.excerpts import subgraph

_SHORTLIST = 10  # candidates for each node of the batch
# How much two nodes' likeness depends on their neighbourhoods, attributes and probabilities.
_LIKENESS = (0.45, 0.35, 0.2)


def worth_labelling(graph: Graph, proba: np.ndarray, doubt: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of up to `count` unlabelled rows, the most useful first.

    A node loses worth by its likeness to the nearest one chosen, so that the batch is varied.
    """
    is_known = graph.labelling.is_known[: graph.n_rows]
    unlabelled = np.flatnonzero(~is_known)
    worth = _worth(graph, np.pad(np.where(is_known, 0, doubt), (0, graph.context)))
    shortlist = unlabelled[np.argsort(-worth[unlabelled], kind="stable")[: _SHORTLIST * count]]
    if not len(shortlist):
        return shortlist
    profiles = _profiles(graph, proba, shortlist)
    transposed = profiles.T.tocsr()
    worth = worth[shortlist]
    left = worth.copy()
    chosen = []
    for _ in range(min(count, len(shortlist))):
        best = left.argmax()
        chosen.append(best)
        likeness = (profiles[[best]] @ transposed).toarray()[0]
        left = np.minimum(left, worth * np.clip(1 - likeness, 1e-3, 1))
        left[best] = -1
    return shortlist[chosen]


def _worth(graph: Graph, doubt: np.ndarray) -> np.ndarray:
    """Return each node's doubt, times the doubt that its label would ease in itself and its neighbours."""
    # A node with many neighbours learns little from any one of them.
    eased = (doubt / (graph.degrees + 1)).astype(np.float32)
    links = graph.adjacency
    unweighted = csr_array((np.ones(links.nnz, np.float32), links.indices, links.indptr), links.shape)
    return doubt * (eased + unweighted @ eased)


def _profiles(graph: Graph, proba: np.ndarray, nodes: np.ndarray) -> csr_array:
    """Return a unit vector for each of `nodes`, whose products say how alike two of them are."""
    # A database's summaries are many, and blank for the rows of other tables.
    part, places = (
        (subgraph(graph, np.sort(nodes)), np.argsort(np.argsort(nodes))) if graph.database else (graph, nodes)
    )
    features = encoder_for(part).transform(part).of(places)
    # A node is in its own neighbourhood, unless it is isolated: two such nodes differ in the rest alone.
    itself = diags_array(graph.degrees > 0, format="csr", dtype=np.float32)
    neighbourhoods = graph.adjacency[nodes].sign() + itself[nodes]
    views = zip((neighbourhoods, features.stacked(), proba[nodes]), _LIKENESS, strict=True)
    parts = [csr_array(normalize(view)) * np.sqrt(share) for view, share in views if view.shape[1]]
    return csr_array(normalize(hstack(parts, format="csr")))
