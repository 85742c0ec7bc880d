"""node2vec (Grover and Leskovec 2016): a vector for each node, from skip-gram on biased random walks."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.features.positions import unit_rows
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.buffers import aligned_zeros
from vicinal.kernels.skip_gram import DIMENSIONS, learn_walks
from vicinal.kernels.walks import END, fill_walks

_TICKETS = 16  # to a node, on average, in the table that negatives are drawn from
_RATES = (0.025, 0.0001)  # skip-gram's first and last learning rate
_STEPS_AT_ONCE = 100_000  # of skip-gram, between chances to stop


@dataclass(frozen=True)
class Embedding:
    """Vectors of unit length, zero for an isolated node, and a digest of the links that they came from."""

    vectors: np.ndarray
    digest: str

    def vectors_for(self, graph: Graph) -> np.ndarray:
        if _digest(graph) != self.digest:
            raise InputError(
                "This model uses node2vec, whose vectors hold only for the graph it was trained on, and "
                "this graph has other nodes or edges. Train it on this graph, or use a model without +n2v."
            )
        return self.vectors


@Stored
def embed(graph: Graph, p: float, q: float, walks: int, walk_length: int) -> Embedding:
    """Return the graph's embedding. It has a fixed seed, so that all trials share it."""
    return Embedding(_skip_gram(graph, p, q, walks, walk_length), _digest(graph))


def random_walks(graph: Graph, p: float, q: float, walks: int, walk_length: int) -> Iterator[np.ndarray]:
    """Yield batches of walks, a row each, `walks` from every node. They follow weight and direction."""
    links = _links(graph)
    running = np.concatenate([[0], np.cumsum(links.data, dtype=np.float64)])
    rng = np.random.default_rng(0)
    for _ in range(walks):
        batches = -(-graph.n_nodes * walk_length // _STEPS_AT_ONCE)
        for starts in np.array_split(rng.permutation(graph.n_nodes), min(batches, graph.n_nodes)):
            runtime.checkpoint()
            batch = np.empty((len(starts), walk_length), np.int32)
            batch[:, 0] = starts
            seeds = rng.integers(2**32, size=len(starts), dtype=np.uint32)
            fill_walks(links.indptr, links.indices, running, float(p), float(q), seeds, batch)
            yield batch


def _skip_gram(graph: Graph, p: float, q: float, walks: int, walk_length: int) -> np.ndarray:
    visits = np.zeros(graph.n_nodes)
    for batch in random_walks(graph, p, q, 1, walk_length):
        np.add.at(visits, batch[batch != END], 1)
    # A node is drawn as a negative in proportion to its visits to the power of 3/4.
    running, size = np.cumsum(visits**0.75), _TICKETS * graph.n_nodes
    negatives = np.searchsorted(running, (np.arange(size) + 0.5) / size * running[-1]).astype(np.int32)
    vectors, contexts = aligned_zeros(2, graph.n_nodes, DIMENSIONS)
    vectors += (np.random.default_rng(0).random(vectors.shape, np.float32) - 0.5) * (2 / DIMENSIONS)

    done = 0
    with runtime.tracking("node2vec") as advance:
        for batch in random_walks(graph, p, q, walks, walk_length):
            first, last = np.interp([done, done + len(batch)], [0, walks * graph.n_nodes], _RATES)
            # On one thread: with more, the order of the updates and so the result would vary.
            learn_walks(batch, negatives, first, last, done, vectors, contexts)
            done += len(batch)
            advance()
    return unit_rows(vectors) * (graph.degrees > 0)[:, None]


def _links(graph: Graph) -> csr_array:
    """Return the edges that a walk may take."""
    links = graph.adjacency.copy()
    if graph.outgoing is not None:
        links.data[:] = graph.outgoing
    links.eliminate_zeros()
    return links


@Stored
def _digest(graph: Graph) -> str:
    links, digest = _links(graph), hashlib.sha256()
    for part in (links.indptr.astype("<i8"), links.indices.astype("<i4"), links.data.astype("<f4")):
        digest.update(part.data)
    return digest.hexdigest()
