import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

from vicinal import Graph, InputError
from vicinal.io.formats.opening import read_table
from vicinal.workflows.example import MAX_CSV_NODES, example_tables, write_example


def test_the_default_is_skewed_and_has_signal_in_links_and_attributes(tmp_path):
    nodes, edges, truth = write_example(tmp_path / "demo")
    graph = Graph.from_tables(nodes, edges, label="label")
    assert (nodes.name, graph.n_nodes, graph.n_edges, graph.notes) == ("nodes.csv", 2000, 10_000, ())
    assert graph.degrees.max() > 20 * np.median(graph.degrees)
    genuine = (read_table(truth)["label"] == "genuine").to_numpy()
    assert 0.7 < genuine.mean() < 0.8
    assert roc_auc_score(genuine, graph.adjacency @ genuine / np.maximum(graph.degrees, 1)) > 0.8
    numbers = scale(graph.attributes.drop("signup", "bio").to_numpy())
    assert (
        roc_auc_score(genuine, LogisticRegression().fit(numbers, genuine).decision_function(numbers)) > 0.75
    )


@pytest.mark.parametrize(
    ("nodes", "edges", "features"), [(10, 45, 0), (60, 0, 2), (100, 4950, 9), (500, 3000, 40)]
)
def test_sizes_are_exact(nodes, edges, features):
    tables = example_tables(nodes, edges, features)
    graph = Graph.from_tables(tables["nodes"], tables["edges"], label="label")
    assert (graph.n_nodes, graph.n_edges, graph.attributes.width, graph.n_classes) == (
        nodes,
        edges,
        features,
        3,
    )


def test_a_large_example_is_parquet_and_float32(tmp_path):
    nodes, _, _ = write_example(tmp_path, MAX_CSV_NODES + 1, 10, 8)
    assert pl.read_parquet(nodes).dtypes[-1] == pl.Float32


def test_it_may_be_written_again_but_never_over_other_files(tmp_path):
    paths = write_example(tmp_path, 50)
    write_example(tmp_path, 50)
    paths[0].unlink()
    paths[1].write_text("mine")
    with pytest.raises(InputError, match=r"edges\.csv exists"):
        write_example(tmp_path, 50)
    assert (paths[1].read_text(), sorted(tmp_path.iterdir())) == ("mine", paths[1:])


@pytest.mark.parametrize(
    ("sizes", "message"), [((5,), "at least 10"), ((10, 46), "pairs"), ((10**12,), "memory")]
)
def test_impossible_sizes_are_refused(sizes, message):
    with pytest.raises(InputError, match=message):
        example_tables(*sizes)
