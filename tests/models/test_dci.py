import numpy as np
import pytest
from graphs import graph_of, hidden_accuracy, planted

from vicinal import DCI, DRI, RNCC
from vicinal.graph.labels import UNKNOWN
from vicinal.models.recurrent.fused import FusedLstm
from vicinal.models.recurrent.reader import even_weights
from vicinal.models.recurrent.sequences import neighbor_sequences, pagerank_scores, swap_augment
from vicinal.scoring.losses import SOFTMAX

LABEL_SLOT = slice(2, 4)  # after the constant and the degree


@pytest.fixture
def readings(monkeypatch):
    """Every (inputs, sequences) that the LSTM is given."""
    seen = []

    def spying(real):
        def spy(self, inputs, sequences, *rest):
            seen.append((inputs, sequences))
            return real(self, inputs, sequences, *rest)

        return spy

    for method in ("learn", "predict"):
        monkeypatch.setattr(FusedLstm, method, spying(getattr(FusedLstm, method)))
    return seen


def noise_graph():
    """Nothing here predicts a label, so a slot that matches the labels holds them."""
    return planted(nodes=1200, known=0.8, agreement=0, signal=0)[0]


def agreement(slots, graph, nodes):
    return np.mean(slots[nodes, LABEL_SLOT].argmax(axis=1) == graph.labels[nodes])


@pytest.mark.parametrize("feedback", ["label", "probability"])
def test_own_slot_holds_a_prediction_in_training_and_inference(readings, feedback):
    graph = noise_graph()
    DCI(max_rounds=3, max_epochs=2, feedback=feedback).fit(graph).predict_proba(graph)
    collective = [inputs for inputs, _ in readings if inputs.slots.shape[1] > 2]
    assert max(agreement(inputs.own_slots, graph, graph.known) for inputs in collective) < 0.65
    for inputs, (targets, offsets, entries) in readings:
        assert (inputs.neighbors[entries] != np.repeat(targets, np.diff(offsets))).all()


@pytest.mark.parametrize("model", [DCI(max_rounds=3, max_epochs=2), RNCC(max_epochs=3)])
def test_validation_labels_reach_no_slot_until_the_last_inference(readings, model):
    graph = noise_graph()
    training, validation = graph.known[::2], graph.known[1::2]
    model.fit(graph, validation=validation)
    collective = [inputs for inputs, _ in readings if inputs.slots.shape[1] > 2]
    assert min(agreement(inputs.slots, graph, training) for inputs in collective) == 1
    assert max(agreement(inputs.slots, graph, validation) for inputs in collective) < 0.6
    model.predict_proba(graph)
    assert agreement(readings[-1][0].slots, graph, validation) == 1


def test_validation_and_hidden_nodes_score_alike():
    graph, truth = planted(nodes=4000, known=0.5, signal=0, agreement=0.6, degree=4)
    validation = graph.known[::2]
    proba = DCI().fit(graph, validation=validation).predict_proba(graph.hide(validation))
    hidden = hidden_accuracy(proba, graph, truth)
    assert hidden > 0.65
    assert np.mean(proba[validation].argmax(axis=1) == truth[validation]) == pytest.approx(hidden, abs=0.045)


@pytest.mark.parametrize("collective", [DCI(), RNCC()])
def test_collective_models_read_labels_that_dri_cannot(collective):
    graph, truth = planted(nodes=1000, signal=0)
    assert hidden_accuracy(DRI().fit(graph).predict_proba(graph), graph, truth) < 0.6
    assert hidden_accuracy(collective.fit(graph).predict_proba(graph), graph, truth) > 0.85


def test_best_balance_is_one_of_the_two_corrections():
    graph, _ = planted(prior=[0.85, 0.15])
    best = DCI(max_rounds=2).fit(graph)
    alone = DCI(max_rounds=2, balance=best.balance_).fit(graph)
    np.testing.assert_array_equal(best.predict_proba(graph), alone.predict_proba(graph))


@pytest.mark.parametrize(("balance", "share"), [("swap", 0.5), ("loss", 0.5), ("none", 0.1)])
def test_corrections_train_under_an_even_prior(balance, share):
    graph, _ = planted(nodes=6000, known=0.8, signal=0, agreement=0, prior=[0.9, 0.1])
    proba = DRI(balance=balance).fit(graph).predict_proba(graph)
    assert proba[:, 1].mean() == pytest.approx(share, abs=0.07)


def test_balanced_cross_entropy_is_the_mean_over_classes():
    proba = np.array([[0.9, 0.1], [0.8, 0.2], [0.6, 0.4]])
    expected = -(np.log([0.9, 0.8]).mean() + np.log(0.4)) / 2
    assert SOFTMAX.mean(proba, np.eye(2)[[0, 0, 1]], even_weights(np.array([0, 0, 1]))) == pytest.approx(
        expected
    )


def test_portable_path_gives_the_fused_paths_predictions():
    graph, _ = planted(nodes=150)
    fused, portable = (
        DCI(max_rounds=2, max_epochs=3, device=device).fit(graph) for device in ("cpu", "torch")
    )
    np.testing.assert_allclose(portable.predict_proba(graph), fused.predict_proba(graph), atol=1e-3)


def test_edge_weights_reach_the_lstm():
    """Each node has one neighbour, and its class is the weight of that edge."""
    heavy = np.random.default_rng(0).integers(2, size=300)
    truth = np.repeat(heavy, 2)
    graph = graph_of(
        np.arange(600).reshape(-1, 2), np.where(np.arange(600) < 400, truth, UNKNOWN), weights=1 + heavy
    )
    assert hidden_accuracy(DRI().fit(graph).predict_proba(graph), graph, truth) == 1


def neighbours(graph, sequences):
    return [
        part.tolist()
        for part in np.split(graph.adjacency.indices[sequences.entries], sequences.offsets[1:-1])
    ]


def test_random_orders_are_uniform_and_a_limit_samples():
    graph = graph_of([(0, 1), (0, 2), (0, 3)], [0, 1, 0, 1, 0])
    assert neighbours(graph, neighbor_sequences(graph, np.array([4, 1]), "random", None, 0)) == [[], [0]]
    for limit in (None, 2):
        draws = [
            neighbours(graph, neighbor_sequences(graph, np.array([0]), "random", limit, s))[0]
            for s in range(1800)
        ]
        orders, counts = np.unique(draws, axis=0, return_counts=True)
        assert all(len(set(order)) == (limit or 3) for order in orders)
        np.testing.assert_allclose(counts, [300] * 6, atol=55)


def test_pagerank_matches_the_closed_form_and_orders_the_neighbours():
    rng = np.random.default_rng(0)
    graph = graph_of(rng.integers(30, size=(120, 2)), [0, 1] * 15, weights=rng.random(120) + 0.1)
    dense = graph.adjacency.toarray().astype(float)
    exact = 0.15 * np.linalg.inv(np.eye(30) - 0.85 * dense / dense.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(pagerank_scores(graph, 1e-9), exact[dense > 0], atol=1e-6)
    top = sorted(np.flatnonzero(dense[5]), key=lambda node: -exact[5, node])[:3]
    assert neighbours(graph, neighbor_sequences(graph, np.array([5]), "ppr-descending", 3, 0)) == [top]
    assert neighbours(graph, neighbor_sequences(graph, np.array([5]), "ppr-ascending", 3, 0)) == [top[::-1]]


def test_swap_aug_evens_the_classes_and_trades_half_the_neighbours_within_a_class():
    targets, labels = np.arange(600), np.repeat([0, 1, 2], [500, 70, 30])
    leaves = 600 + np.arange(2400)  # four for each target
    graph = graph_of(np.column_stack([np.repeat(targets, 4), leaves]), [*labels, *[UNKNOWN] * 2400])
    original = neighbor_sequences(graph, targets, "random", None, 0)
    mixed, mixed_labels = swap_augment(graph, original, labels, np.random.default_rng(0))
    np.testing.assert_array_equal(mixed_labels, labels[mixed.targets])
    np.testing.assert_allclose(np.bincount(mixed_labels), [200] * 3, atol=30)
    owners = (np.array(neighbours(graph, mixed)) - 600) // 4
    assert (labels[owners] == mixed_labels[:, None]).all()
    foreign = (owners != mixed.targets[:, None]).sum(axis=1)
    assert set(foreign[mixed_labels == 0]) == {0}
    assert set(foreign[mixed_labels > 0]) == {0, 2}
