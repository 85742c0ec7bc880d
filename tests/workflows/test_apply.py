from datetime import date

import numpy as np
import polars as pl
import pytest
from graphs import hidden_accuracy, planted, with_classes
from inputs import labels, links, saved
from polars.testing import assert_frame_equal

import vicinal
from vicinal.errors import InputError
from vicinal.workflows.example import example_tables

READING = {
    "label": "verdict",
    "id": "who",
    "source": "payer",
    "target": "payee",
    "weight": "amount",
    "ignore": ["secret"],
    "unlabelled": ["tbd"],
    "directed": True,
}


@pytest.fixture(scope="module")
def tables():
    """An example under names that no reader could guess."""
    example = example_tables(nodes=300)
    nodes = example["nodes"].rename({"id": "who", "label": "verdict"})
    nodes = nodes.with_columns(pl.col("verdict").cast(pl.String).fill_null("tbd"), secret=pl.col("who"))
    edges = example["edges"].select(payee="target", payer="source", amount=1 + pl.int_range(pl.len()) % 7)
    return nodes[:, ::-1], edges


@pytest.fixture(scope="module")
def trained(tables):
    return vicinal.predict(*tables, model="gcn", settings={"show_labels": 0.5}, estimate=False, **READING)


@pytest.fixture(scope="module")
def path(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("apply") / "model.vicinal"
    vicinal.save(trained, path)
    return path


def test_files_are_read_as_the_training_graph_was(tables, trained, path, tmp_path):
    for name, table in zip(["nodes.csv", "edges.csv"], tables, strict=True):
        table[:, ::-1].write_csv(tmp_path / name)
    result = vicinal.apply(str(path), tmp_path / "nodes.csv", tmp_path / "edges.csv")
    assert_frame_equal(result.predictions, trained.predictions, check_dtypes=False)
    assert (result.summary["model"], result.summary["estimate"]) == ("gcn", None)


def test_columns_may_be_added_respelled_or_renamed(tables, trained, path):
    nodes, edges = tables
    nodes = nodes.rename({"verdict": "truth", "who": "id", "bio": "Bio"}).drop("secret").with_columns(new=1)
    edges = edges.rename({"payer": "source", "payee": "target"})
    np.testing.assert_array_equal(vicinal.apply(path, nodes, edges, label="truth").proba, trained.proba)


def test_the_label_column_may_be_absent_or_empty(tables, trained, path):
    nodes, edges = tables
    absent = vicinal.apply(path, nodes.drop("verdict"), edges)
    empty = vicinal.apply(path, nodes.with_columns(verdict=None), edges)
    assert_frame_equal(absent.predictions, empty.predictions)
    assert absent.predictions.columns == trained.predictions.columns
    assert not absent.predictions["given"].any()
    assert np.abs(absent.proba - trained.proba).max() > 0.01


@pytest.mark.parametrize("column", ["bio", "amount"])
def test_a_missing_column_is_named(tables, path, column):
    with pytest.raises(InputError, match=f"'{column}'"):
        vicinal.apply(path, *(table.drop(column, strict=False) for table in tables))


def test_a_column_that_the_model_needs_cannot_be_ignored(tables, path):
    with pytest.raises(InputError, match=r"'bio', which was left out of this graph"):
        vicinal.apply(path, *tables, ignore="bio")


def test_a_telling_column_is_kept_though_the_new_nodes_lack_it(tables, path):
    nodes, edges = tables
    given = pl.when(pl.col("verdict") != "tbd").then("verdict")
    assert "bio" in vicinal.apply(path, nodes.with_columns(bio=given), edges).graph.attributes


def test_a_label_that_the_model_does_not_know_is_named(tables, path):
    nodes, edges = tables
    with pytest.raises(InputError, match="'robot'"):
        vicinal.apply(path, nodes.with_columns(pl.col("verdict").replace("bot", "robot")), edges)


def test_forgetting_the_edges_is_remarked_on(tables, path):
    assert "this one has none" in vicinal.apply(path, tables[0]).summary["warnings"][-1]


@pytest.mark.parametrize(
    ("classes", "brought"),
    [
        ([3, 10], 10.0),
        ([False, True], "TRUE"),
        (["01", "x"], "x"),
        ([date(2020, 1, 1), date(2021, 1, 1)], date(2021, 1, 1)),
    ],
)
def test_labels_are_matched_by_value_and_come_back_in_the_models_spelling(classes, brought, tmp_path):
    graph, _ = planted(nodes=100)
    vicinal.save(vicinal.LabelPropagation().fit(with_classes(graph, pl.Series(classes))), tmp_path / "m")
    nodes, edges = pl.DataFrame({"id": [1, 2], "y": [brought, None]}), pl.DataFrame({"u": [1], "v": [2]})
    result = vicinal.apply(tmp_path / "m", nodes, edges, label="y")
    assert result.predictions["y"].to_list() == [classes[1]] * 2


def test_a_new_graph_is_labelled_from_the_labels_that_it_brings():
    result = vicinal.predict(planted(signal=0, agreement=0.95)[0], effort="quick", estimate=False)
    new, truth = planted(nodes=600, signal=0, agreement=0.95, seed=1)
    assert hidden_accuracy(vicinal.apply(result, new).proba, new, truth) > 0.9
    swapped = new.with_labels(np.where(new.labels < 0, new.labels, 1 - new.labels))
    assert hidden_accuracy(vicinal.apply(result, swapped).proba, new, 1 - truth) > 0.9


def test_labels_under_a_new_name_are_pointed_out(tables, path):
    nodes, edges = tables
    nodes = nodes.with_columns(truth=pl.col("verdict").replace("tbd", None)).drop("verdict")
    assert "pass --label 'truth'" in vicinal.apply(path, nodes, edges).summary["warnings"][-1]
    assert not vicinal.apply(path, nodes.drop("truth"), edges).summary["warnings"]


def test_a_bipartite_node_table_describes_the_same_end_as_in_training():
    users = {"id": [1, 2, 3, 4], "label": ["a", "b", None, None]}
    trained = vicinal.predict(
        users, {"shop": [1, 2, 1, 2], "user": [1, 2, 3, 4]}, label="label", model="lp", bipartite=True
    )
    later = vicinal.apply(trained, users, {"shop": [1, 2], "user": [1, 1]})
    assert later.graph.ids.to_list()[4:] == ["shop:1", "shop:2"]


def test_a_model_trained_on_arrays_applies_to_tables():
    rng = np.random.default_rng(0)
    features, pairs = pl.DataFrame({"x": rng.normal(size=40)}), rng.integers(40, size=(90, 2))
    known = [None if node % 4 == 0 else "ab"[int(x > 0)] for node, x in enumerate(features["x"])]
    weights = rng.integers(1, 9, size=90)
    graph = vicinal.Graph.from_arrays(pairs, features, known, weights=weights)
    trained = vicinal.predict(graph, model="cs", estimate=False)
    nodes = features.with_columns(id=pl.int_range(40), label=pl.Series(known))
    edges = {"source": pairs[:, 0], "target": pairs[:, 1], "weight": weights}
    assert_frame_equal(vicinal.apply(trained, nodes, edges).predictions, trained.predictions)


def trained_on(folder, nodes, edges, **reading):
    """Return a model that has been through a file."""
    paths = saved(folder, nodes), saved(folder, edges)
    vicinal.save(vicinal.predict(*paths, label="y", model="lr", estimate=False, **reading), folder / "model")
    return folder / "model"


def rows(header, *cells):
    return header + "\n" + "".join(f"{number},{cell}\n" for number, cell in enumerate(cells))


def test_dates_and_edges_are_read_as_in_training(tmp_path):
    nodes = rows("id,y,day", *["a,01/13/2024", "b,02/25/2024"] * 4)
    model = trained_on(tmp_path, nodes, "source,target\n0,1\n")
    new = rows("id,y,day", ",01/02/2024", ",03/02/2024"), "source,target,weight,type\n0,1,9,p\n0,1,0,q\n"
    graph = vicinal.apply(model, *(saved(tmp_path, text) for text in new)).graph
    assert graph.attributes["day"].to_list() == [date(2024, 1, 2), date(2024, 3, 2)]
    assert (links(graph), graph.edge_types) == ({(0, 1): 2}, None)


@pytest.mark.parametrize(
    ("trained", "brought", "expected"),
    [
        (["y"] * 20 + ["Y"] + ["n"] * 9, ["Y", "y"] * 4, ["y"] * 8),
        (["A", "a"] * 9, ["A"] * 20 + ["a"], ["A"] * 20 + ["a"]),
        (["fraud", "unknown"] * 9, ["FRAUD", "unknown", ""], ["fraud", "unknown", None]),
    ],
)
def test_labels_are_merged_as_in_training(tmp_path, trained, brought, expected):
    nodes = rows("id,y,x", *(f"{label},{number}.5" for number, label in enumerate(trained)))
    model = trained_on(tmp_path, nodes, "source,target\n0,1\n", unlabelled="")
    new = saved(tmp_path, rows("id,y,x", *(f"{label},0.5" for label in brought)))
    assert labels(vicinal.apply(model, new).graph) == expected
