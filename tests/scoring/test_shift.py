import numpy as np
import pytest
from graphs import planted
from scipy.sparse import csr_array

from vicinal.graph.labels import UNKNOWN
from vicinal.scoring.shift import unlike_the_rest


def labelled_where(chosen):
    graph, truth = planted(1000)
    graph = graph.with_labels(np.where(chosen(graph, truth), truth, UNKNOWN))
    return graph, [(graph.attributes.to_numpy(), graph.attributes.columns)]


@pytest.mark.parametrize("known", [0.005, 0.03, 0.5, 0.97])
@pytest.mark.parametrize("seed", range(3))
def test_random_labelling_is_quiet_even_among_many_rare_words(known, seed):
    graph, _ = planted(1000, known=known, seed=seed)
    words = csr_array(np.random.default_rng(seed).random((1000, 2000)) < 0.003, dtype=np.float32)
    assert unlike_the_rest(graph, [(words, ["text"] * 2000)]) == []


def test_labels_on_hubs_are_noticed():
    assert unlike_the_rest(*labelled_where(lambda graph, _: graph.degrees > 7)) == [
        "their number of neighbours"
    ]


def test_labels_at_one_end_of_a_column_are_noticed():
    assert unlike_the_rest(*labelled_where(lambda graph, _: graph.attributes["x3"] > 0.5)) == ["x3"]


def test_labels_in_one_part_of_the_network_are_noticed():
    graph, _ = labelled_where(lambda _, truth: truth == 0)
    assert unlike_the_rest(graph) == ["how many of their neighbours are labelled"]
