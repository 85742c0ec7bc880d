import numpy as np
import polars as pl
import pytest
from databases import advice, assert_same_database, churn, hours, instant, read, shop

from vicinal.errors import InputError
from vicinal.graph.database import DAY, NEVER
from vicinal.graph.schema import Schema
from vicinal.io.databases.reading import needs_database, read_database
from vicinal.io.inputs import open_inputs
from vicinal.io.schema_file import schema_from, write_schema

TIMED = {"label": "churn", "as_of": "as_of", "horizon": "30d"}


def shown(cases):
    return [None if code < 0 else cases.labels.names[int(code)] for code in cases.labels.values]


def test_any_table_can_hold_the_label():
    tables = shop()
    database, cases, schema = read(tables, label="quantity")
    assert (cases.table, cases.keys.columns, schema.table) == (
        "order_lines",
        ["order_id", "sku"],
        "order_lines",
    )
    assert shown(cases) == tables["order_lines"]["quantity"].to_list()
    assert database.tables["order_lines"].columns.width == 0
    tables["orders"] = tables["orders"].with_columns(city=pl.lit("Rome"))
    assert advice(tables, "each have a column", label="city") == [("label", "customers.city")]
    database, cases, _ = read(tables, label="customers.city")
    assert (cases.labels.names.name, database.tables["orders"].columns.columns[-1]) == ("city", "city")


@pytest.mark.parametrize(
    ("labels", "table", "expected"),
    [
        (pl.DataFrame({"OrderID": [2, 1], "bad": ["y", "n"]}), "orders", ["n", "y", None]),
        (pl.DataFrame({"customer": ["3"], "bad": ["y"]}), "customers", [None, None, "y"]),
        ({"B-2": "y", "A-1": "n"}, "products", ["n", "y", None]),
        (["C-3"], "products", [None, None, True]),
        ({299: "y", 1: "n", 200: "n"}, "orders", ["n", None, None]),
    ],
)
def test_the_ids_of_labels_say_which_table_they_describe(labels, table, expected):
    _, cases, _ = read(shop(), labels=labels)
    assert (cases.table, shown(cases)[:3]) == (table, expected)


def test_ids_that_fit_two_tables_are_a_question():
    assert advice(shop(), "fit customers and orders alike", labels={1: "y", 2: "n"}) == [
        ("table", "customers")
    ]
    assert read(shop(), labels={1: "y", 2: "n"}, table="Orders")[1].table == "orders"


def test_tables_of_answers_and_tables_apart_are_no_input():
    ids = pl.DataFrame({"customer_id": range(1, 61), "churn": ["yes", "no"] * 30})
    extra = {
        "truth": ids,
        "predictions": ids.with_columns(given=False, confidence=0.9),
        "weather": pl.DataFrame({"rain": [1.5]}),
    }
    database, _, _ = read(shop() | extra, labels=ids.head(9), label="churn")
    assert list(database.tables) == sorted(shop())
    assert database.left_out == {
        "truth": "it holds labels",
        "weather": "no link leads from it to customers",
    }
    assert len(database.notes) == 4


def test_a_table_of_ids_and_labels_alone_is_a_file_of_labels():
    tables = shop() | {"outcomes": pl.DataFrame({"customer_id": [2, 1], "churn": ["yes", "no"]})}
    database, cases, schema = read(tables, label="churn")
    assert (cases.table, shown(cases)[:3]) == ("customers", ["no", "yes", None])
    assert "outcomes" not in database.tables
    assert shown(read(tables, saved=schema)[1]) == shown(cases)
    assert not len(read(shop(), saved=schema)[1].labels.known)


def test_the_edges_of_a_plain_table_can_be_labelled():
    nodes = pl.DataFrame({"id": ["a", "b"], "age": [30, 40]})
    edges = pl.DataFrame(
        {"from": ["a", "b", "c"], "to": ["b", "c", "a"], "weight": [-1, 2, 3], "bad": [1, 0, None]}
    )
    labels = edges.drop("weight").head(2).reverse()
    for one, other, file in ((nodes, edges, None), (edges, None, None), (nodes, edges.drop("bad"), labels)):
        schema = Schema(label="bad")
        assert needs_database(open_inputs(one, other, file, schema), None, schema)
        database, cases, schema = read(one, other, labels=file, label="bad")
        assert (cases.table, cases.keys.columns, shown(cases)) == ("edges", ["from", "to"], [1, 0, None])
        assert database.tables["nodes"].key.to_series().to_list() == ["a", "b", "c"]
        assert [link.rows.tolist() for link in database.links] == [[0, 1, 2], [1, 2, 0]]
        assert_same_database(read(one, other, labels=file, saved=schema)[0], database)
    assert not needs_database(open_inputs(nodes, edges, None, Schema(label="age")), None, Schema(label="age"))


def test_two_kinds_of_end_get_a_table_each():
    edges = pl.DataFrame({"user_id": [1, 2, 2], "item_id": [2, 1, 3], "stars": [5, 1, None]})
    database, _, _ = read(pl.DataFrame({"item_id": [1, 2, 3]}), edges, label="stars", bipartite=True)
    assert {link.name: link.parent for link in database.links} == {
        "edges.item_id": "nodes",
        "edges.user_id": "user_id",
    }


def test_a_plain_table_with_a_shared_value():
    nodes = pl.DataFrame(
        {"account": ["x", "y", "z"], "device": [7, 7, 9], "fraud": [1, None, 0], "fold": [1, 2, 1]}
    )
    database, cases, schema = read(nodes, label="fraud", link="device", set_aside=["fold"])
    assert (cases.keys.columns, cases.set_aside.columns, schema.link) == (
        ["account"],
        ["fold"],
        ("nodes.device",),
    )
    assert database.links[0].rows.tolist() == [0, 0, 1]
    assert database.tables["nodes"].columns.width == 0


def test_an_id_comes_at_many_moments():
    _, cases, _ = read(shop(), labels=churn(), **TIMED)
    assert cases.keys.equals(churn().drop("churn"))
    assert cases.rows.tolist() == [*range(60)] * 3
    assert shown(cases) == churn()["churn"].to_list()
    assert cases.known_at.tolist() == [*(cases.moments[:120] + 30 * DAY), *[NEVER] * 60]


def test_a_table_of_ids_at_moments_becomes_a_child_of_the_ids():
    nodes = churn().with_row_index("balance").select(pl.exclude("balance"), "balance")
    edges = pl.DataFrame({"source": [1, 2], "target": [2, 61], "time": hours(1, 2)})
    database, cases, schema = read(nodes, edges, **TIMED)
    assert (cases.table, database.tables[cases.table].height) == ("customer_id", 61)
    assert {link.parent for link in database.links} == {"customer_id"}
    assert database.tables["nodes"].times.tolist() == cases.moments.tolist()
    assert cases.columns["balance"].to_list() == [*range(180)]
    assert database.tables["nodes"].columns.columns == ["balance"]
    _, later, _ = read(nodes, edges, saved=schema, at=hours(2500)[0])
    assert (later.history, later.columns["balance"].to_list()) == (120, [*range(60, 120), *range(120)])
    _, listed, _ = read(nodes.drop("churn"), edges, labels=churn().tail(60), saved=schema)
    assert listed.columns["balance"].to_list() == [*range(120, 180)]


def test_such_a_table_in_a_database_labels_its_parent():
    _, cases, schema = read(shop() | {"months": churn().with_columns(balance=1.5)}, **TIMED)
    assert (cases.table, cases.columns.columns, schema.table) == ("customers", ["balance"], "months")


def test_labels_of_several_kinds_at_moments():
    file = churn().head(3)
    assert (
        read(shop(), labels=file.with_columns(churn=pl.Series([0.5, 1.5, 9.1])), **TIMED)[1].labels.task
        == "number"
    )
    twice = file.vstack(file.with_columns(churn=pl.lit("gone")))
    assert read(shop(), labels=twice, task="tags", **TIMED)[1].labels.values.sum(axis=1).tolist() == [2, 2, 2]
    with pytest.raises(InputError, match="gives 1 different labels at one moment"):
        read(shop(), labels=twice, **TIMED)
    assert len(read(shop(), labels=file.vstack(file), **TIMED)[1].rows) == 3


def test_unknown_ids_and_moments_before_the_row_are_left_out():
    more = pl.DataFrame({"customer_id": [99, 1], "as_of": hours(1201, -50), "churn": "no"})
    database, cases, _ = read(shop(), labels=churn().vstack(more), **TIMED)
    assert len(cases.rows) == 180
    assert sum("customers lacks: 99" in note or "before their row" in note for note in database.notes) == 2


@pytest.mark.parametrize(
    ("as_of", "known", "message"),
    [
        (None, 5, "customer_id 1 has no moment in 'as_of'"),
        (900, None, "has a label, but no date in 'seen'"),
        (900, 899, "before its moment"),
    ],
)
def test_faults_in_moments_are_refused(as_of, known, message):
    file = {"customer_id": [1, 2], "as_of": hours(as_of, 900), "seen": hours(known, 950), "churn": ["y", "n"]}
    with pytest.raises(InputError, match=message):
        read(shop(), labels=pl.DataFrame(file), label="churn", as_of="as_of", known_at="seen")


def test_a_label_is_known_after_its_moment_and_the_horizon_fills_blanks():
    tables = shop()
    file = pl.DataFrame(
        {"order_id": [1, 2], "fraud": [1, 0], "seen": [tables["orders"]["order_date"][0], None]}
    )
    _, cases, _ = read(tables, labels=file, label="fraud", as_of="order_date", known_at="seen", horizon="2w")
    assert (cases.known_at - cases.moments)[:2].tolist() == [1, 14 * DAY]
    assert (len(cases.rows), cases.known_at[2]) == (300, NEVER)


def test_at_lists_the_rows_that_exist_and_then_the_past():
    tables = shop()
    database, _, schema = read(tables, labels=churn(), **TIMED)
    again, cases, _ = read(tables, saved=schema, at="2024-01-05")
    assert_same_database(again, database)
    assert cases.rows.tolist() == np.flatnonzero(tables["customers"]["signed_up"] < hours(120)[0]).tolist()
    assert (set(cases.moments), cases.keys.columns) == ({instant("2024-01-06") - 1}, ["customer_id", "as_of"])
    _, cases, _ = read(tables, labels=churn(), saved=schema, at="2024-03-01 12:00")
    assert (cases.history, shown(cases)) == (60, [None] * 60 + churn()["churn"].to_list()[:60])
    with pytest.raises(InputError, match="--at 2027"):
        read(tables, saved=schema)


def test_saved_choices_are_repeated_or_what_is_gone_is_named():
    tables = shop()
    database, _, schema = read(tables, labels=churn(), **TIMED)
    grown = tables | {"notes": pl.DataFrame({"order_id": [1, 2]})}
    assert_same_database(read(grown, labels=churn().drop("churn"), saved=schema)[0], database)
    with pytest.raises(InputError, match="the table products, which is missing"):
        read({name: tables[name] for name in list(tables)[:3]}, saved=schema, at="2025-01-01")
    with pytest.raises(InputError, match=r"the column orders\.customer_id, which is missing"):
        read(tables | {"orders": tables["orders"].drop("customer_id")}, saved=schema, at="2025-01-01")


def test_a_schema_file_gives_the_same_reading(tmp_path):
    database, _, schema = read(shop(), labels=churn(), link="city", **TIMED)
    write_schema(schema, tmp_path / "schema.toml")
    again, _, twin = read_database(shop(), None, churn(), schema_from(tmp_path / "schema.toml", {}), [])
    assert_same_database(again, database)
    assert twin == schema


def test_a_label_that_is_a_link_leads_nowhere_and_a_column_to_split_by_still_does():
    database, _, schema = read(shop(), label="order_lines.sku", link="order_lines.sku=products")
    assert ("products" in database.tables, "order_lines.sku=products" in schema.link) == (False, False)
    database, cases, _ = read(shop(), label="total", set_aside=["customer_id", "shipped_at"])
    assert (len(database.links), cases.set_aside.width, database.tables["orders"].columns.width) == (3, 2, 1)
    with pytest.raises(InputError, match="cannot also be a key"):
        read(shop(), label="customers.customer_id")


def test_labels_at_moments_are_not_taken_for_tags_or_for_another_tables():
    assert advice(
        shop(),
        "several rows for an id",
        labels=churn().with_columns(churn=pl.col("as_of").cast(str)),
        label="churn",
    ) == [("as-of", "as_of")]
    database, cases, _ = read(shop(), ignore="customers", **TIMED, labels=churn())
    assert (cases.table, len(cases.rows)) == ("customer_id", len(churn()))
    assert [link.name for link in database.links_to("customer_id")] == ["orders.customer_id"]
