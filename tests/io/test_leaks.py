import numpy as np
import polars as pl
import pytest

from vicinal import Graph

RNG = np.random.default_rng(0)
TRUTH = np.sort(RNG.choice(3, 600, p=[0.6, 0.3, 0.1]))  # sorted, as tables often are
NOISE = RNG.random(600)
KNOWN = pl.lit(pl.Series(RNG.random(600) < 0.3))
truth, noise = pl.lit(pl.Series(TRUTH)), pl.lit(pl.Series(NOISE))


def read(column):
    nodes = pl.select(
        id=pl.int_range(600), label=pl.when(KNOWN).then(truth), other=truth + 3 * noise, x=column
    )
    return Graph.from_tables(nodes, label="label")


LEAKS = {
    "a copy": pl.when(KNOWN).then(truth),
    "other words": pl.when(KNOWN).then(truth.replace_strict({0: "z", 1: "a", 2: "m"})),
    "finer codes": pl.when(KNOWN).then(truth + 3 * (4 * noise).cast(int)),
    "one class as a flag": pl.when(KNOWN).then(truth == 2),
    "a score": pl.when(KNOWN).then(truth + noise / 2),
    "a remark": pl.when(KNOWN).then(pl.format("class {} by reviewer {}", truth, noise)),
    "a remark that ends with it": pl.when(KNOWN).then(pl.format("reviewer {} says c{}", noise, truth)),
    "a list": pl.when(KNOWN).then(pl.concat_list(truth)),
    "with slips": pl.when(KNOWN).then(pl.when(noise < 0.04).then(0).otherwise(truth)),
    "a second opinion": pl.when(KNOWN).then(pl.when(noise < 0.12).then((truth + 1) % 3).otherwise(truth)),
    "with gaps": pl.when(KNOWN & (noise < 0.6)).then(truth),
    "filled for one class": pl.when(KNOWN & (truth == 2)).then(noise),
    "a filler for the rest": pl.when(KNOWN).then(truth).otherwise(-1),
    "false for the rest": KNOWN & (truth == 1),
    "a few of the rest filled": pl.when(KNOWN | (noise < 0.02)).then(truth),
}
HONEST = {
    "noise on labelled rows": pl.when(KNOWN).then(noise),
    "one value on labelled rows": pl.when(KNOWN).then(pl.lit("checked")),
    "idle remarks on labelled rows": pl.when(KNOWN).then(pl.format("seen by {}", (9 * noise).cast(int))),
    "a split": pl.when(KNOWN).then(pl.lit("train")).otherwise(pl.lit("test")),
    "a strong attribute": truth + 1.2 * noise,
    "a rare flag": (truth == 2) & (noise < 0.1),
    "mostly empty everywhere": pl.when(noise < 0.04).then(truth + noise),
    "constant": pl.lit(1),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_column_that_tells_the_label_only_where_it_is_known_is_left_out(name):
    graph = read(LEAKS[name])
    assert graph.attributes.columns == ["other"]
    assert list(graph.left_out) == ["x"]
    assert "'x' was left out" in graph.notes[0]


@pytest.mark.parametrize("name", HONEST)
def test_other_columns_stay(name):
    graph = read(HONEST[name])
    assert (graph.attributes.columns, graph.notes) == (["other", "x"], ())


def test_a_column_that_matches_the_label_on_all_rows_stays_with_a_warning():
    graph = read(2 - truth)
    assert graph.attributes.columns == ["other", "x"]
    assert "--ignore 'x'" in graph.notes[0]


def test_a_leak_is_found_in_a_tiny_table():
    nodes = {"id": range(6), "label": ["a", "b", "a", "b", None, None], "x": [1, 0, 1, 0, None, None]}
    assert list(Graph.from_tables(nodes, label="label").left_out) == ["x"]


def test_the_search_can_be_turned_off():
    nodes = {"id": range(5), "label": ["a", "b", "a", "b", None], "x": [1, 0, 1, 0, None]}
    assert Graph.from_tables(nodes, label="label", find_leaks=False).attributes.columns == ["x"]


def test_a_good_attribute_stays_when_the_one_unlabelled_node_lacks_it():
    nodes = {"id": range(601), "label": [*TRUTH.tolist(), None], "x": [*(TRUTH + NOISE).tolist(), None]}
    assert Graph.from_tables(nodes, label="label").attributes.columns == ["x"]
