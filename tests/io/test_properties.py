from collections import Counter

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inputs import assert_same, assert_same_structure, links

from vicinal import Graph
from vicinal.io.formats.opening import read_table
from vicinal.io.writing import write_table

quick = settings(derandomize=True, deadline=None, max_examples=25, database=None)
AWKWARD = st.text("07a,;\"'=+-@#é. |", min_size=1, max_size=5).filter(lambda text: text == text.strip())
WEIGHTS = st.sampled_from([0.1, 0.2, 0.7, 1.0, 2.0**-24, 2.0**-53, 3e9])


@st.composite
def tables(draw, ids=AWKWARD):
    names = draw(st.lists(ids, min_size=2, max_size=7, unique=True))

    def column(values):
        return draw(st.lists(values, min_size=len(names), max_size=len(names)))

    nodes = pl.DataFrame(
        {
            "id": names,
            "class": ["a b", *column(st.sampled_from(["a b", "=c", None]))[1:]],
            "size": column(st.sampled_from([-1.5, 0.25, 1e6])),
            "word": column(st.sampled_from(["x, y", "é", "NA z"])),
        }
    )
    node = st.sampled_from(names)
    records = draw(st.lists(st.tuples(node, node, WEIGHTS, st.sampled_from("pq")), min_size=1, max_size=20))
    return nodes, pl.DataFrame(records, ["source", "target", "weight", "relation"], orient="row")


def spelled(graph):
    return graph.ids.cast(pl.String).to_list()


@quick
@given(tables(), st.booleans())
def test_weights_agree_with_a_count_by_hand(pair, directed):
    nodes, edges = pair
    graph = Graph.from_tables(nodes, edges.drop("weight"), directed=directed)
    counts, ids = Counter(edges.select("source", "target").rows()), nodes["id"].to_list()
    expected = {
        (a, b): counts[a, b] if counts[a, b] == counts[b, a] and not directed else counts[a, b] + counts[b, a]
        for position, a in enumerate(ids)
        for b in ids[position + 1 :]
        if counts[a, b] + counts[b, a]
    }
    assert links(graph) == expected
    assert (graph.adjacency != graph.adjacency.T).nnz == 0
    assert all((np.diff(row) > 0).all() for row in np.split(graph.adjacency.indices, graph.adjacency.indptr))


@quick
@given(tables(), st.integers(0, 99))
def test_the_order_of_the_edges_changes_nothing(pair, seed):
    nodes, edges = pair
    nodes = nodes.filter(pl.col("id") == edges["source"][0])  # the others are seen only in edges
    shuffled = edges.sample(fraction=1, shuffle=True, seed=seed)
    assert_same(Graph.from_tables(nodes, shuffled), Graph.from_tables(nodes, edges))


@quick
@given(tables(), st.lists(st.integers(-(2**62), 2**62), min_size=7, max_size=7, unique=True))
def test_renaming_ids_changes_nothing_else(pair, numbers):
    nodes, edges = pair
    names = dict(zip(nodes["id"], numbers, strict=False))
    renamed = (
        nodes.with_columns(pl.col("id").replace_strict(names)),
        edges.with_columns(pl.col("source", "target").replace_strict(names)),
    )
    assert_same_structure(
        Graph.from_tables(*renamed, label="class"), Graph.from_tables(nodes, edges, label="class")
    )


@pytest.mark.parametrize("extension", ["csv", "tsv.gz", "parquet", "xlsx", "jsonl", "graphml", "gexf", "gml"])
@settings(quick, max_examples=12)
@given(pair=tables())
def test_saving_in_another_format_changes_nothing(tmp_path_factory, extension, pair):
    nodes, edges = pair
    paths = [tmp_path_factory.mktemp("graph") / f"{name}.{extension}" for name in ("nodes", "edges")]
    if extension.startswith("g"):
        network = nx.MultiDiGraph()
        for row in nodes.to_dicts():
            network.add_node(
                row.pop("id"), **{name: value for name, value in row.items() if value is not None}
            )
        network.add_edges_from((row.pop("source"), row.pop("target"), row) for row in edges.to_dicts())
        getattr(nx, f"write_{extension}")(network, paths[0])
        paths.pop()
    else:
        write_table(nodes, paths[0])
        write_table(edges, paths[1])
    expected = Graph.from_tables(nodes, edges, label="class", directed=True)
    graph = Graph.from_tables(*paths, label="class", directed=True)
    assert_same_structure(graph, expected)
    assert spelled(graph) == spelled(expected)
    assert graph.attributes.select(expected.attributes.columns).rows() == expected.attributes.rows()


@settings(quick, max_examples=60)
@given(
    st.lists(st.text("'=+-@\t\n 1aA(|,\"#", min_size=1, max_size=6).filter(str.strip), min_size=1, max_size=8)
)
def test_any_text_survives_a_csv_file(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("table") / "out.csv"
    write_table(pl.DataFrame({"id": cells, "x": 0.5}), path)
    assert read_table(path)["id"].cast(pl.String).to_list() == cells
