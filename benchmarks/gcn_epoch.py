"""One training epoch of a two-layer GCN of 64 units, beside PyTorch Geometric's fastest set-up."""

import itertools
import warnings

import numpy as np
import torch
from scipy.sparse import csr_array
from torch.nn import functional
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm

import vicinal
from benchmarks.common import available, fastest, read, show
from vicinal.models.layered.network import Session

EPOCHS = 5
warnings.filterwarnings("ignore", "Sparse")


def torch_csr(matrix):
    return torch.sparse_csr_tensor(
        matrix.indptr.astype("i8"), matrix.indices.astype("i8"), matrix.data, matrix.shape
    )


def peer_epochs(graph, features, form, links):
    """The peer skips dropout on the inputs, which vicinal's epoch includes."""
    matrix = csr_array(features.stacked())
    x = torch_csr(matrix) if form == "sparse" else torch.tensor(matrix.toarray())
    if links == "CSR":
        edges = (gcn_norm(torch_csr(graph.adjacency))[0],)
    else:
        edges = gcn_norm(torch.tensor(np.vstack(graph.adjacency.nonzero())).long(), num_nodes=graph.n_nodes)
    one, two = GCNConv(x.shape[1], 64, normalize=False), GCNConv(64, graph.n_classes, normalize=False)
    optimizer = torch.optim.Adam([*one.parameters(), *two.parameters()], 0.01, weight_decay=5e-4, fused=True)
    known, labels = torch.tensor(graph.known), torch.tensor(graph.labels[graph.known]).long()

    def epochs():
        for _ in range(EPOCHS):
            optimizer.zero_grad()
            logits = two(functional.dropout(one(x, *edges).relu(), 0.5), *edges)
            functional.cross_entropy(logits[known], labels).backward()
            optimizer.step()

    return epochs


def row(name):
    graph = read(name)
    model = vicinal.GCN(hidden=64, max_epochs=1).fit(graph)
    session, features = Session(model, graph, np.random.default_rng(0)), model.encoder_.transform(graph)
    setups = {
        f"{form} features, {links}": peer_epochs(graph, features, form, links)
        for form, links in itertools.product(("sparse", "dense"), ("CSR", "edge list"))
    }
    best = list(setups)[np.argmin(fastest(*setups.values(), repeats=1))]
    ours, peer = fastest(lambda: [session.learn() for _ in range(EPOCHS)], setups[best]) / EPOCHS
    return {
        "graph": name,
        "vicinal, ms": ours * 1e3,
        "PyG, ms": peer * 1e3,
        "times faster": peer / ours,
        "PyG's fastest": best,
    }


def main(graphs=()):
    show(
        map(
            row,
            graphs
            or available("cora", "pubmed", "github", "tolokers", "synthetic-dense", "synthetic-classes"),
        )
    )
