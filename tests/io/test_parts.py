"""The oracle for a graph that is read in parts is the same files read into memory."""

import gzip
from contextlib import contextmanager, nullcontext
from datetime import date

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from parts import in_parts, tables
from polars.testing import assert_frame_equal
from scipy.sparse import csr_array

import vicinal
from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.io.parts.loading import opened_graph
from vicinal.io.parts.placement import Placement


@contextmanager
def window(nodes, edges=None, sizes=(), **options):
    with (
        in_parts(**dict(sizes)),
        opened_graph(nodes, edges, options, Placement(True, None, False, ()), None) as graph,
    ):
        yield graph


def assert_read_alike(nodes, edges=None, sizes=(), **options):
    whole = Graph.from_tables(nodes, edges, **options)
    with window(nodes, edges, sizes, **options) as sample:
        network = sample.window.network
        parts = [network.part(number) for number in range(len(network.division))]
        tile, neighbors = network.links(np.arange(network.n_nodes))
    assert len(parts) > 1
    ids = pl.concat([part.ids.cast(pl.String) for part in parts]).to_list()
    place = {id: row for row, id in enumerate(whole.ids.cast(pl.String))}
    order = np.array([place[id] for id in ids])
    assert sorted(order) == list(range(whole.n_nodes))
    assert (sample.classes.to_list(), sample.labelling.task) == (
        whole.classes.to_list(),
        whole.labelling.task,
    )
    np.testing.assert_array_equal(np.concatenate([part.labels for part in parts]), whole.labels[order])
    assert (network.n_edges, network.n_known) == (whole.n_edges, len(whole.known))
    for part in parts if whole.attributes.width else ():
        own = whole.attributes[order[part.window.nodes]]
        assert_frame_equal(part.attributes, own, check_dtypes=False, check_exact=True)
    rows, columns = order[tile.adjacency.tocoo().row], order[neighbors[tile.adjacency.indices]]
    entries = csr_array(
        (1 + np.arange(whole.adjacency.nnz), *whole.adjacency.nonzero()[1:], whole.adjacency.indptr)
    )
    entries = entries[rows, columns] - 1
    assert sorted(entries) == list(range(whole.adjacency.nnz))
    np.testing.assert_array_equal(tile.adjacency.data, whole.adjacency.data[entries])
    assert tile.edge_type_names == whole.edge_type_names
    if whole.outgoing is not None:
        np.testing.assert_array_equal(tile.outgoing, whole.outgoing[entries])
    if whole.edge_types is not None:
        assert (tile.edge_types != whole.edge_types[entries]).nnz == 0
    return sample


@pytest.mark.parametrize("task", ["class", "number", "tags"])
@pytest.mark.parametrize("directed", [False, True])
def test_frames(task, directed):
    assert_read_alike(*tables(task=task)[:2], label="label", directed=directed)


@pytest.mark.parametrize("suffix", ["parquet", "csv", "tsv.gz"])
def test_files_with_text_ids_and_nodes_that_only_edges_name(tmp_path, suffix):
    nodes, edges, _ = tables()
    nodes = nodes.head(-30).with_columns(
        id="n" + pl.col("id").cast(pl.String), about='"quoted",\n' + pl.col("about")
    )
    edges = edges.with_columns(("n" + pl.col("source", "target").cast(pl.String)).name.keep()).sort("type")
    paths = [tmp_path / f"{name}.{suffix}" for name in ("nodes", "edges")]
    for frame, path in zip((nodes, edges), paths, strict=True):
        text = frame.write_csv(separator="," if suffix == "csv" else "\t").encode()
        frame.write_parquet(path) if suffix == "parquet" else path.write_bytes(
            text if suffix == "csv" else gzip.compress(text)
        )
    assert "Added 30 nodes" in " ".join(assert_read_alike(*paths, label="label").notes)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_folders(tmp_path, suffix):
    for name, frame in zip(("nodes", "edges"), tables()[:2], strict=True):
        (tmp_path / name).mkdir()
        for number, piece in enumerate(frame.iter_slices(400)):
            getattr(piece, f"write_{suffix}")(tmp_path / name / f"part-{number}.{suffix}")
    assert_read_alike(tmp_path / "nodes", tmp_path / "edges", label="label")


def test_a_bare_edge_list_with_a_file_of_labels(tmp_path):
    nodes, edges, _ = tables()
    (tmp_path / "graph.txt").write_text(
        "# links\n" + edges[:, :2].write_csv(separator=" ", include_header=False)
    )
    nodes.select("id", "label").drop_nulls().reverse().write_csv(tmp_path / "labels.csv")
    assert_read_alike(tmp_path / "graph.txt", labels=tmp_path / "labels.csv")


def test_a_file_of_labels_with_several_rows_for_an_id():
    nodes, edges, _ = tables()
    labels = pl.concat(
        [nodes.select("id", "label").drop_nulls(), pl.DataFrame({"id": nodes["id"][:90], "label": "x"})]
    )
    assert_read_alike(nodes, edges, labels=labels)


def test_edges_that_number_the_rows():
    nodes, edges, _ = tables()
    edges = edges.with_columns(pl.col("source", "target") - nodes["id"].min() + 1)
    assert_read_alike(nodes.drop("id"), edges, label="label", first_id=1)


def test_labels_go_by_the_ids_where_the_edges_number_the_rows():
    nodes, edges, _ = tables()
    edges = edges.with_columns(pl.col("source", "target") - nodes["id"].min())
    nodes = nodes.with_columns(id=pl.int_range(1, 601))
    assert_read_alike(nodes.drop("label"), edges, labels=nodes.select("id", "label").drop_nulls(), first_id=0)


def test_blank_rows_of_a_file_without_ids_are_nodes_in_every_batch(tmp_path):
    rows = ["," if row % 3 else f"{'ab'[row % 2]},{row % 7}" for row in range(601)]
    (tmp_path / "nodes.csv").write_text("\n".join(["label,size", *rows, "", "", ""]))
    edges = pl.DataFrame({"source": np.arange(600), "target": np.arange(1, 601)})
    assert_read_alike(tmp_path / "nodes.csv", edges, {"rows": 100}, label="label", first_id=0)


def test_an_empty_list_is_no_label_where_no_cell_is_blank():
    nodes, edges, _ = tables(task="tags")
    assert_read_alike(nodes.with_columns(pl.col("label").str.split(";").fill_null([])), edges, label="label")


def test_ids_that_only_edges_name_keep_their_spelling():
    nodes, edges, _ = tables()
    edges = edges.with_columns(
        pl.format("192.168.100.{}", pl.col(end) + 100).alias(end) for end in ("source", "target")
    )
    labels = nodes.select(id=pl.format("192.168.100.{}", pl.col("id") + 100), label="label").drop_nulls()
    assert_read_alike(edges, labels=labels)


def test_flags_beside_a_placeholder_and_a_file_with_only_a_header(tmp_path):
    nodes, edges, _ = tables()
    flags = (pl.col("label") == pl.col("label").drop_nulls().first()).cast(pl.String).fill_null("NA")
    nodes.with_columns(flags).write_csv(tmp_path / "nodes.csv")
    (tmp_path / "edges").mkdir()
    for name, rows in (("a", edges), ("b", edges.clear())):
        rows.write_csv(tmp_path / "edges" / f"{name}.csv")
    assert_read_alike(tmp_path / "nodes.csv", tmp_path / "edges", label="label", unlabelled="NA")


def test_one_type_of_edge_is_kept_if_it_was_asked_for():
    nodes, edges, _ = tables()
    assert_read_alike(nodes, edges.with_columns(type=pl.lit("a")), label="label", edge_type="type")


def test_the_sample_has_every_class_even_one_in_the_last_rows():
    nodes, edges, _ = tables()
    nodes = nodes.with_columns(nodes["label"].scatter([598, 599], "rare"))
    sample = assert_read_alike(nodes, edges, {"labelled": 40}, label="label")
    assert len(sample.known) < 70
    assert sample.class_counts[sample.classes.to_list().index("rare")] == 2


def test_a_hub_is_in_no_one_tile():
    with window(*tables()[:2], label="label") as sample:
        network = sample.window.network
        own = [tile.adjacency[[0]].nnz for _, tile in network.adjacency.tiles_of(0)]
        assert sum(own) == network.degrees[np.array([0])][0] > 2 * max(own)
        assert 25 < network.links(np.array([0]), most=50)[0].adjacency.nnz <= 50


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda nodes, edges: (pl.concat([nodes, nodes.head(1)]), edges), "is on several rows"),
        (lambda nodes, edges: (nodes.with_columns(pl.col("id") + 10_000), edges), "share almost no id"),
        (lambda nodes, edges: (nodes, edges.with_columns(edges["source"].scatter(2000, None))), "row 2001"),
        (
            lambda nodes, edges: (nodes.with_columns(nodes["label"].scatter(590, "unknown")), edges),
            "no label",
        ),
    ],
)
def test_a_fault_in_a_later_batch_is_named(spoil, message):
    with pytest.raises(InputError, match=message), window(*spoil(*tables()[:2]), label="label"):
        pass


def with_columns_of_edges():
    nodes, edges, _ = tables()
    rng, size = np.random.default_rng(0), edges.height
    return nodes, edges.select(
        "source",
        "target",
        amount=pl.Series(rng.integers(-5, 50, size)).scatter(np.arange(0, size, 7), None),
        channel=pl.Series(np.sort(rng.choice(["app", "shop", "web"], size))),
        paid=pl.Series(rng.integers(10**15, 2 * 10**15, size)).cast(pl.Datetime).dt.truncate("1s"),
        item=pl.Series([f"item{n}" for n in rng.integers(30, size=size)]),
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_edges_own_columns_are_summarised_as_in_memory(tmp_path, suffix):
    nodes, edges = with_columns_of_edges()
    if suffix == "parquet":
        edges = edges.with_columns(pl.col("channel").cast(pl.Categorical), wait=pl.duration(seconds="amount"))
    getattr(edges, f"write_{suffix}")(path := tmp_path / f"edges.{suffix}")
    sample = assert_read_alike(nodes, path, {"records": 6000}, label="label")
    whole = Graph.from_tables(nodes, path, label="label")
    assert len(sample.derived) > 30
    assert (sample.derived, sample.schema.summarised) == (whole.derived, whole.schema.summarised)


def test_a_sample_of_a_hubs_records_stands_for_all():
    """One hub hears often from five nodes, and another once from each. Neither sends much."""
    ids = pl.int_range(1000, eager=True)
    edges = pl.DataFrame({"source": [*ids % 5 + 2, *ids, 0, 0], "target": [0] * 1000 + [1] * 1000 + [7, 8]})
    edges = edges.with_columns(amount=pl.int_range(pl.len()) % 7 + 10.5)
    nodes = pl.DataFrame({"id": ids, "label": ids % 2 == 0})
    whole = Graph.from_tables(nodes, edges, label="label").attributes.head(250)
    with window(nodes, edges, {"records": 700}, label="label") as sample:
        parted = sample.window.network.part(0).attributes
    assert parted[2:].equals(whole[2:])
    assert parted.select(cs.contains("by source")).equals(whole.select(cs.contains("by source")))
    assert not parted.equals(whole)
    assert_frame_equal(parted, whole, rel_tol=0.15)


def with_dates(path, days):
    nodes, edges, _ = tables()
    paid = pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(pl.len()) * days // pl.len())
    edges.select("source", "target", paid=paid.dt.strftime("%d/%m/%Y")).write_csv(path)
    return nodes, path


def test_later_rows_settle_the_order_of_an_edge_columns_dates(tmp_path, monkeypatch):
    monkeypatch.setattr("vicinal.io.parts.streams._HEAD_BYTES", 4000)
    sample = assert_read_alike(*with_dates(tmp_path / "edges.csv", 60), {"records": 800}, label="label")
    assert "edges by source: max paid" in sample.derived


@pytest.mark.parametrize("place", [nullcontext, in_parts])
def test_a_model_keeps_the_order_of_an_edge_columns_dates_or_asks(tmp_path, place):
    (nodes, plain), (_, doubtful) = with_dates(tmp_path / "a.csv", 60), with_dates(tmp_path / "b.csv", 10)
    pl.read_csv(plain).with_columns(pl.col("paid").str.to_date("%d/%m/%Y")).write_csv(
        iso := tmp_path / "c.csv"
    )
    with place():
        taught, untaught = (
            vicinal.predict(nodes, edges, label="label", model="lr", estimate=False) for edges in (plain, iso)
        )
        latest = vicinal.apply(taught, nodes, doubtful, allow_drift=True).graph.attributes[
            "edges by source: max paid"
        ]
        assert latest.max() == (date(2020, 1, 10) - date(1970, 1, 1)).days
        with pytest.raises(InputError, match="paid"):
            vicinal.apply(untaught, nodes, doubtful, allow_drift=True)


def test_a_model_of_edge_columns_takes_an_edge_table_with_no_rows():
    nodes, edges = with_columns_of_edges()
    edges = edges.with_columns(pl.col("amount").cast(pl.Int128))
    with in_parts():
        fitted = vicinal.predict(nodes, edges, label="label", model="lr", estimate=False)
        parted = vicinal.apply(fitted, nodes, edges.clear(), allow_drift=True)
    assert_frame_equal(parted.table, vicinal.apply(fitted, nodes, edges.clear(), allow_drift=True).table)


@pytest.mark.parametrize("stray", ["about 5", "inf"])
def test_a_stray_cell_of_an_edge_column_is_a_gap_with_a_warning(tmp_path, stray):
    nodes, edges, _ = tables()
    amounts, path = pl.Series("amount", [f"{n}.5" for n in range(edges.height)]), tmp_path / "edges.csv"
    edges[:, :2].with_columns(amounts.clone().scatter(edges.height - 1, None)).write_csv(path)
    clean = Graph.from_tables(nodes, path, label="label")
    edges[:, :2].with_columns(amounts.scatter(edges.height - 1, stray)).write_csv(path)
    whole = Graph.from_tables(nodes, path, label="label")
    assert_frame_equal(whole.attributes, clean.attributes)
    for graph in (whole, assert_read_alike(nodes, path, label="label")):
        assert sum("'amount'" in note for note in graph.notes) == 1
