"""Each single model beside its peer: the time to fit and predict on encoded features, and the score."""

import numpy as np
import torch
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sknetwork.classification import DiffusionClassifier
from torch.nn import functional
from torch_geometric.nn import APPNP, SGConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from benchmarks.common import available, folder, hidden_score, measure, read, shared_peers, show
from vicinal.features.encoder import encoder_for
from vicinal.models.registry import make_model

GRAPHS = ("cora", "pubmed", "tolokers", "synthetic-dense", "synthetic-classes")


def diffusion(task):
    known = dict(zip(task.known, task.y[task.known], strict=True))
    return DiffusionClassifier().fit(csr_matrix(task.a), labels=known).predict_proba() + 1e-9


def sgc(task):
    conv = SGConv(task.x.shape[1], 1, K=2)
    conv.lin = torch.nn.Identity()
    x = conv(torch.tensor(task.x.toarray()), task.adj).numpy()
    fits = (
        LogisticRegression(C=c, max_iter=300).fit(x[task.train], task.y[task.train]) for c in (0.3, 3, 30)
    )
    return task.best(fit.predict_proba(x) for fit in fits)


def perceptron(task, after=lambda logits: logits):
    one, two = torch.nn.Linear(task.x.shape[1], 64), torch.nn.Linear(64, task.classes)

    def forward(x, training):
        return after(two(functional.dropout((x @ one.weight.T + one.bias).relu(), 0.5, training)))

    return shared_peers().fit_network(task, [one, two], forward, 0.01, 5e-4, 200, 50)


def appnp(task):
    smooth, adjacency = APPNP(8, 0.1, normalize=False), gcn_norm(task.adj)[0]
    return perceptron(task, lambda logits: smooth(logits, adjacency))


def node2vec(task):
    from fastnode2vec import Graph, Node2Vec

    links = Graph(np.column_stack(task.a.nonzero()).tolist(), directed=True, weighted=False, verbose=False)
    model = Node2Vec(links, dim=128, walk_length=20, window=5, workers=torch.get_num_threads())
    model.train(epochs=10, verbose=False)
    vectors = normalize(
        [model.wv.get_vector(n) if n in model.wv.key_to_index else np.zeros(128) for n in range(task.n)]
    )
    x = np.hstack([task.x.toarray(), vectors])
    return LogisticRegression(max_iter=300).fit(x[task.train], task.y[task.train]).predict_proba(x)


def peers():
    shared = shared_peers()
    return {
        "lr": ("scikit-learn", shared.logistic),
        "lp": ("scikit-network", diffusion),
        "cs": ("PyG", shared.correct_and_smooth),
        "sgc": ("PyG, scikit-learn", sgc),
        "mlp": ("PyTorch", perceptron),
        "gcn": ("PyG", shared.gcn),
        "appnp": ("PyG", appnp),
        "sage": ("PyG", shared.residual_sage),
        "trees": ("LightGBM", shared.trees),
        "lr+n2v": ("fastnode2vec", node2vec),
    }


def row(name, model, library, peer):
    graph, task = read(name), shared_peers().Task(folder(name))
    encoder_for(graph).transform(graph)
    torch.manual_seed(0)
    ours, theirs = (
        measure(lambda: make_model(model).fit(graph).predict_proba(graph)),
        measure(lambda: peer(task)),
    )
    return {
        "model": model,
        "peer": library,
        "graph": name,
        "seconds": ours.seconds,
        "times faster": theirs.seconds / ours.seconds,
        "score": hidden_score(name, graph, ours.value),
        "peer's score": float(task.score(theirs.value, task.test)),
        "MiB": ours.mebibytes,
        "peer's MiB": theirs.mebibytes,
    }


def rows(graphs):
    for model, peer in peers().items():
        row(graphs[0], model, *peer)  # loads and compiles on both sides
        # node2vec is slow, and the peer's trees need more words than the synthetic graphs have.
        for name in graphs[: {"lr+n2v": 2, "trees": 3}.get(model)]:
            yield row(name, model, *peer)


def main(graphs=()):
    if shared_peers() is None:
        print("Skipped: ../shared/peers.py is not here.")
        return
    show(rows(graphs or available(*GRAPHS)))
