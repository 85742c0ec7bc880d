"""The hand-written networks against dense autograd, written from their equations."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from graphs import hidden_accuracy, planted
from torch.nn.functional import cross_entropy, rms_norm

from vicinal import APPNP, GCN, MLP, InputError, ResidualSAGE
from vicinal.kernels.layers import thinned
from vicinal.models.layered.network import Session

DEVICES = ["cpu", "torch", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(scope="module")
def graph():
    """Weighted and directed, with numbers and text, and some isolated nodes."""
    rng = np.random.default_rng(0)
    plain, _ = planted(nodes=90, classes=3, degree=3)
    directed = plain.adjacency.copy()
    directed.data = rng.integers(3, size=directed.nnz).astype("f4")
    adjacency = (directed + directed.T).tocsr()
    text = pl.Series("text", [" ".join(f"w{word}" for word in rng.integers(40, size=6)) for _ in range(90)])
    outgoing = directed.toarray()[adjacency.nonzero()]
    return replace(
        plain, adjacency=adjacency, outgoing=outgoing, attributes=plain.attributes.with_columns(text)
    )


def dense_logits(model, graph, w):
    features, a = model.encoder_.transform(graph), torch.tensor(graph.adjacency.toarray()).double()
    z = (
        torch.tensor(features.dense).double() @ w["dense"]
        + torch.tensor(features.sparse.toarray()).double() @ w["sparse"]
    )
    if type(model) is ResidualSAGE:
        degrees = (a > 0).sum(1, keepdim=True).double().log1p()
        z = z + (degrees - degrees.mean()) / degrees.std(correction=0) @ w["degree"]
    if type(model) is ResidualSAGE:
        out = torch.zeros_like(a)
        out[a > 0] = torch.tensor(graph.outgoing).double()
        means = [
            part / part.sum(1, keepdim=True).clamp(min=1e-9) for part in (a, a * (out > 0), a * (out.T > 0))
        ]
        h = (z + w["bias in"]).relu()
        for layer in range(model.layers):
            n = rms_norm(h, [model.hidden], eps=1e-5)
            parts = [n, *(mean @ n for mean in means)]
            h = (
                h
                + (
                    sum(part @ w[f"block {layer} {at}"] for at, part in enumerate(parts)) + w[f"bias {layer}"]
                ).relu()
            )
        return rms_norm(h, [model.hidden], eps=1e-5) @ w["out"] + w["bias out"]
    looped = a + torch.eye(len(a))
    s = looped / (looped.sum(0)[:, None] * looped.sum(0)).sqrt()
    each = s if type(model) is GCN else torch.eye(len(a)).double()
    z = each @ z
    for layer in range(1, model.layers):
        z = each @ (z + w[f"bias {layer}"]).relu() @ w[f"layer {layer}"]
    h = z
    for _ in range(getattr(model, "hops", 0)):
        z = (1 - model.restart) * s @ z + model.restart * h
    return z + w["bias out"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("kind", "layers"), [(MLP, 2), (GCN, 1), (GCN, 2), (GCN, 4), (APPNP, 2), (ResidualSAGE, 3)]
)
def test_gradients_and_adam_steps_match_autograd(graph, kind, layers, device):
    plain = {"dropout": 0, "input_dropout": 0, "show_labels": 0, "averaging": 1, "weight_decay": 1e-3}
    model = kind(hidden=21, layers=layers, max_epochs=1, learning_rate=0.01, device=device, **plain).fit(
        graph
    )
    session = Session(model, graph, np.random.default_rng(0))
    fetch = session.flow.steps.fetch
    weights = {name: torch.tensor(fetch(w)).double().requires_grad_() for name, w in session.weights.items()}
    optimizer = torch.optim.Adam(weights.values(), 0.01, weight_decay=1e-3)
    for _ in range(3):
        optimizer.zero_grad()
        cross_entropy(
            dense_logits(model, graph, weights)[graph.known], torch.tensor(graph.labels[graph.known]).long()
        ).backward()
        session.compute_gradients()
        for name, weight in weights.items():
            np.testing.assert_allclose(fetch(session.gradients[name]), weight.grad, atol=2e-5, err_msg=name)
            session.gradients[name][:] = 0
        optimizer.step()
        session.learn()
    expected = dense_logits(model, graph, weights).softmax(1).detach()
    np.testing.assert_allclose(session.predict(*model._flow(graph, slice(None))), expected, atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", [GCN, ResidualSAGE])
def test_gradient_under_dropout_and_masked_labels_matches_finite_differences(graph, kind, device):
    model = kind(show_labels=0.5, max_epochs=1, device=device).fit(graph)
    session = Session(model, graph, np.random.default_rng(0))
    steps, losses = session.flow.steps, []
    backward = steps.loss_backward

    def recording(loss, logits, rows, labels, bias):
        scored = torch.tensor(steps.fetch(logits)[steps.fetch(rows)]).double()
        losses.append(cross_entropy(scored, torch.tensor(steps.fetch(labels)).double()).item())
        return backward(loss, logits, rows, labels, bias)

    steps.loss_backward = recording
    direction = 0
    for move in (0, 1e-3, -2e-3):
        session.state[0] += move * direction
        session.rng = np.random.default_rng(1)
        session.compute_gradients()
        if not move:
            slope = float(np.linalg.norm(steps.fetch(session.state[1])))
            direction = session.state[1] / slope
    assert (losses[1] - losses[2]) / 2e-3 == pytest.approx(slope, rel=0.02)


def test_dropout_drops_its_rate_and_keeps_the_mean():
    first, second = (thinned(np.ones(100_000, "f4"), 0.3, seed) for seed in (0, 1))
    assert np.mean(first == 0) == pytest.approx(0.3, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.007)
    assert np.mean((first == 0) & (second == 0)) == pytest.approx(0.09, abs=0.004)


def test_gcn_reads_labels_when_there_are_no_attributes():
    graph, truth = planted(nodes=800)
    graph = replace(graph, attributes=pl.DataFrame())
    assert hidden_accuracy(GCN().fit(graph).predict_proba(graph), graph, truth) > 0.9


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_named(graph):
    with pytest.raises(InputError, match="no GPU"):
        GCN(device="cuda").fit(graph)


def test_a_deepening_network_predicts_at_the_depth_that_it_reached(graph):
    model = ResidualSAGE(tied=True, layers=9, deepen_every=5, max_epochs=12).fit(
        graph, validation=graph.known[:0]
    )
    fixed = ResidualSAGE(tied=True, layers=4 + 12 // 5, max_epochs=1).fit(graph, validation=graph.known[:0])
    fixed.weights_ = model.weights_
    np.testing.assert_array_equal(model.predict_proba(graph), fixed.predict_proba(graph))
