"""Which labels are held out together, and which nodes they are to stand for."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import entered_twice, graph_of, planted

from vicinal.graph.labels import UNKNOWN
from vicinal.objectives.registry import objective_for
from vicinal.scoring.footing import footing_for
from vicinal.scoring.population import to_predict, unreached
from vicinal.scoring.splitters import halves, hidden_in_turn
from vicinal.scoring.thinning import Cut, thinned
from vicinal.scoring.twins import twin_groups


def footing_and_folds(graph):
    footing = footing_for(graph, objective_for(graph.labelling).splitter(graph.labelling))
    return footing, footing.folds(graph, 5, 5, np.random.default_rng(0))


@pytest.mark.parametrize("known", [0.03, 0.5, 0.97])
@pytest.mark.parametrize("seed", range(3))
def test_random_labels_get_plain_folds(known, seed):
    graph = replace(planted(1000, known=known, degree=2, seed=seed)[0], attributes=pl.DataFrame())
    footing, folds = footing_and_folds(graph)
    assert (footing.splitter.method, footing.ways) == ("random folds", ())
    assert all(fold.cut is None and fold.groups is None for fold in folds)


@pytest.mark.parametrize("has_attributes", [True, False])
def test_twins_share_a_fold_a_half_and_a_turn(has_attributes):
    graph = planted(600, degree=12)[0]
    doubled = entered_twice(graph if has_attributes else replace(graph, attributes=pl.DataFrame()))
    original = np.r_[np.arange(600), graph.known]
    footing, folds = footing_and_folds(doubled)
    assert footing.splitter.method == "twins together"
    for fold in folds:
        turns = hidden_in_turn(doubled, fold.nodes, fold.groups)
        for rows in [*halves(len(fold.nodes), fold.groups), *turns]:
            assert set(np.unique(original[fold.nodes[rows]], return_counts=True)[1]) == {2}


def test_twins_may_differ_in_a_neighbour_and_a_serial_number_but_not_in_an_attribute():
    links = [(0, end) for end in range(4, 14)] + [(1, end) for end in range(5, 15)]
    links += [(2, end) for end in range(4, 14)] + [(3, end) for end in range(12, 20)]
    graph = graph_of(links, [0] * 20, {"serial": range(20), "tags": [["a"], ["a"], ["b"]] + [["a"]] * 17})
    groups = twin_groups(graph, np.arange(20))
    assert (groups[:4] == groups[0]).tolist() == [True, True, False, False]


def test_labels_in_runs_along_a_ring_are_held_out_in_blocks():
    nodes = np.arange(3000)
    graph = graph_of(np.c_[nodes, np.roll(nodes, 1)], np.where(nodes % 50 < 10, nodes // 50 % 2, UNKNOWN))
    footing, folds = footing_and_folds(graph)
    assert (footing.splitter.method, footing.ways) == ("network blocks", ("distance",))
    assert sorted(np.concatenate([fold.nodes for fold in folds])) == graph.known.tolist()
    beside = [graph.adjacency[fold.nodes] @ graph.hide(fold.nodes).labelling.is_known for fold in folds]
    assert np.mean(np.concatenate(beside) > 0) < 0.15  # in random folds, nine in ten


def test_held_out_hubs_are_cut_to_the_degrees_of_the_rest():
    graph, truth = planted(2000)
    graph = graph.with_labels(np.where(graph.degrees > 7, truth, UNKNOWN))
    footing, folds = footing_and_folds(graph)
    left = np.concatenate([fold.scene(graph).degrees[fold.nodes] for fold in folds])
    assert footing.ways == ("degree",)
    assert left.mean() == pytest.approx(graph.degrees[footing.sample].mean(), abs=0.7)


def test_a_thinned_graph_stays_symmetric_and_keeps_each_edges_direction():
    graph = planted(200, degree=10)[0]
    graph = replace(graph, outgoing=graph.adjacency.indices.astype(np.float32))
    thin = thinned(graph, Cut(np.arange(20), np.arange(20) % 4))
    assert (thin.adjacency != thin.adjacency.T).nnz == 0
    assert (thin.degrees[:20] <= np.arange(20) % 4).all()
    assert (thin.adjacency[20:, 20:] != graph.adjacency[20:, 20:]).nnz == 0
    np.testing.assert_array_equal(thin.outgoing, thin.adjacency.indices)


def test_the_other_side_of_a_bipartite_graph_is_not_estimated_for():
    rng = np.random.default_rng(0)
    links = np.c_[rng.integers(500, size=3000), 500 + rng.integers(100, size=3000)]
    graph = graph_of(links, np.where(np.arange(600) < 150, np.arange(600) % 2, UNKNOWN))
    assert to_predict(graph).tolist() == list(range(150, 500))
    assert footing_and_folds(graph)[0].ways == ()


def test_a_component_is_reached_by_any_label_or_attribute_in_it():
    graph = graph_of([(0, 1), (2, 3), (4, 5)], [0, *[UNKNOWN] * 6], {"x": [None, None, 1, *[None] * 4]})
    assert np.flatnonzero(unreached(graph, ["x"])).tolist() == [4, 5, 6]
    assert np.flatnonzero(unreached(graph, [])).tolist() == [2, 3, 4, 5, 6]
