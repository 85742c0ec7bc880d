import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vicinal
from vicinal import Graph, InputError
from vicinal.features.edges import edge_inputs, edge_profile
from vicinal.workflows.bank import make_bank

QUICK = {"effort": "quick"}


@pytest.fixture(scope="module")
def bank():
    return make_bank(600)


def library(seed=0, authors=150):
    """An author's area shows only in the venues of their papers."""
    rng = np.random.default_rng(seed)
    area = rng.integers(3, size=authors)
    author = rng.integers(authors, size=5 * authors)
    venue = np.where(rng.random(len(author)) < 0.8, area[author], rng.integers(3, size=len(author)))
    return area, {
        "authors": pl.DataFrame({"author_id": [f"a{at}" for at in range(authors)]}),
        "venues": pl.DataFrame({"venue_id": range(6)}),
        "papers": pl.DataFrame({"paper_id": range(len(author)), "venue_id": 2 * venue + author % 2}),
        "authorships": pl.DataFrame(
            {"author_id": [f"a{at}" for at in author], "paper_id": range(len(author))}
        ),
    }


def labelled(tables, values, count):
    return tables["authors"].with_columns(label=pl.Series(values)).head(count)


def test_only_the_labelled_table_is_predicted_and_its_model_applies(bank, tmp_path):
    result = vicinal.predict(bank.tables, label="fraud", **QUICK)
    assert result.predictions["account_id"].equals(bank.truth["account_id"])
    assert vicinal.score(result, bank.truth, label="fraud")["roc_auc"] > 0.85
    vicinal.save(result, tmp_path / "model.vicinal")
    again = vicinal.apply(tmp_path / "model.vicinal", bank.tables)
    assert_frame_equal(again.predictions, result.predictions, abs_tol=1e-6)
    other = make_bank(300, seed=1)
    assert vicinal.score(vicinal.apply(result, other.tables), other.truth, label="fraud")["roc_auc"] > 0.85
    review = vicinal.review(bank.tables, label="fraud", model="paths", suggest=20)
    assert review["account_id"].is_in(bank.truth["account_id"].implode()).all()


def test_the_order_of_other_tables_rows_changes_nothing(bank):
    turned = {name: table if name == "accounts" else table.reverse() for name, table in bank.tables.items()}
    one, other = (Graph.from_tables(tables, label="fraud") for tables in (bank.tables, turned))
    assert one.ids.equals(other.ids)
    assert not (one.adjacency != other.adjacency).nnz
    assert_frame_equal(one.attributes, other.attributes, abs_tol=1e-3)


def test_labels_travel_along_the_telling_path_and_never_return():
    area, tables = library()
    graph = Graph.from_tables(tables, labels=labelled(tables, area, 60))
    model = vicinal.PathLinear().fit(graph)
    assert [step.split(":")[0] for step in model.paths_.labels[0]] == [
        "authorships",
        *["papers.venue_id"] * 2,
        "authorships",
    ]
    assert (model.predict(graph)[60:150] == area[60:]).mean() > 0.8
    turned = graph.labels.copy()
    turned[7] = (turned[7] + 1) % 3
    before, after = (model.predict_proba(each) for each in (graph, graph.with_labels(turned)))
    np.testing.assert_array_equal(before[7], after[7])
    assert (before[60:150] != after[60:150]).any()


@pytest.mark.parametrize(
    ("task", "metric", "least"),
    [("number", "r2", 0.5), ("tags", "roc_auc", 0.85), ("positive", "roc_auc", 0.8)],
)
def test_every_task_works_on_tables(task, metric, least):
    area, tables = library()
    values = {
        "number": area + np.linspace(0, 0.1, 150),
        "tags": [[f"t{code}", f"u{code // 2}"] for code in area],
        "positive": np.where(area == 0, "yes", "no"),
    }[task]
    known = labelled(tables, values, 70)
    known = known.filter(label="yes") if task == "positive" else known
    result = vicinal.predict(tables, labels=known, label="label", task=task, **QUICK)
    assert result.predictions.height == 150
    assert vicinal.score(result, labelled(tables, values, 150), label="label")[metric] > least


def test_a_child_table_and_plain_edges_can_hold_the_label(bank):
    payments = bank.tables["payments"].join(bank.truth, "account_id", maintain_order="left")[:3000]
    shown = payments.with_columns(pl.when(pl.col("payment_id") % 3 == 0).then("fraud"))
    tables = bank.tables | {"accounts": bank.tables["accounts"].drop("fraud"), "payments": shown}
    result = vicinal.predict(tables, label="fraud", model="paths")
    assert vicinal.score(result, payments, label="fraud")["roc_auc"] > 0.9
    edges = (
        pl.col("account_id").alias("source"),
        (pl.col("device_id") + 9000).alias("target"),
        "amount",
        "fraud",
    )
    result = vicinal.predict(shown.select(edges), label="fraud", model="paths")
    assert result.predictions.columns[:3] == ["source", "target", "fraud"]
    scores = vicinal.score(result, payments.select(edges), label="fraud")
    assert (scores["scored"], scores["roc_auc"] > 0.9) == (2000, True)


def test_a_shared_value_is_one_node_and_no_clique():
    device = np.arange(400) % 20
    fraud = pl.Series(device < 6).scatter(range(200, 400), None)
    result = vicinal.predict(
        pl.DataFrame({"id": range(400), "device": device, "fraud": fraud}),
        label="fraud",
        link="device",
        **QUICK,
    )
    assert result.graph.n_edges == 400
    assert result.predictions["fraud"].to_list() == (device < 6).tolist()


def test_dcis_steps_carry_the_edges_columns_and_kinds(bank):
    graph = Graph.from_tables(bank.tables, label="fraud")
    profile, device = edge_profile(graph), graph.node_tables[1]
    first = bank.tables["payments"].row(0, named=True)
    account, other = first["account_id"] - 1, device.nodes[device.ids.index_of(first["device_id"])]
    entry = graph.adjacency.indptr[account] + list(graph.adjacency[[account]].indices).index(other)
    pair = bank.tables["payments"].filter(account_id=first["account_id"], device_id=first["device_id"])
    _, mean, spread = profile.values[0]
    step = edge_inputs(graph, profile)[entry]
    assert step[1:4].tolist() == [name == "payments: accounts and devices" for name in profile.types]
    assert step[4] * spread + mean == pytest.approx(np.arcsinh(pair["amount"].mean()), rel=1e-5)


def test_a_linked_column_or_table_that_gives_the_label_away_is_left_out(bank):
    accounts, payments = bank.tables["accounts"], bank.tables["payments"]
    marked = payments.join(
        accounts.select("account_id", blocked="fraud"), "account_id", maintain_order="left"
    )
    graph = Graph.from_tables(bank.tables | {"payments": marked}, label="fraud")
    assert "payments.blocked" in graph.left_out
    assert not any("blocked" in name for name in (*graph.derived, *graph.edge_value_names))
    kept = Graph.from_tables(bank.tables | {"payments": marked}, label="fraud", keep="payments.blocked")
    assert any("blocked" in name for name in kept.derived)

    closures = accounts.filter("fraud").select("account_id", device_id=pl.lit(1), fee=pl.col("age") * 2.5)
    tables = bank.tables | {"closures": closures}
    try:
        result = vicinal.predict(tables, label="fraud", model="lr")
    except InputError as question:
        assert "--ignore 'closures'" in str(question)  # noqa: PT017
        result = vicinal.predict(tables, label="fraud", model="lr", ignore="closures")
    assert "closures" not in result.graph.database.tables
    assert "closures" not in vicinal.apply(result, tables).graph.database.tables


def owners_and_rows(size=200):
    rng = np.random.default_rng(0)
    is_bad, owner = rng.random(size) < 0.4, rng.integers(size, size=5 * size)
    accounts = pl.DataFrame(
        {"account_id": range(size), "bad": [*is_bad[:120].tolist(), *[None] * (size - 120)]}
    )
    return is_bad, accounts, pl.DataFrame({"account_id": owner}), rng


@pytest.mark.parametrize("kind", ["words", "categories", "tags", "short vector", "long vector", "hour"])
def test_every_kind_of_column_in_a_child_table_is_learnt_from(kind):
    is_bad, accounts, rows, rng = owners_and_rows()
    bad = is_bad[rows["account_id"].to_numpy()]
    terms = np.char.add(
        "w", (rng.integers(30, size=(len(bad), 4)) + 30 * np.outer(bad, [1, 0, 0, 0])).astype(str)
    )
    cells = {
        "words": [*map(" ".join, terms)],
        "categories": terms[:, 0],
        "tags": terms.tolist(),
        "short vector": rng.normal(bad[:, None], size=(len(bad), 3)),
        "long vector": rng.normal(bad[:, None] / 2, size=(len(bad), 20)),
        "hour": np.datetime64("2024-01-01", "us")
        + (24 * rng.integers(300, size=len(bad)) + rng.integers(12, size=len(bad)) + 8 * bad).astype("m8[h]"),
    }[kind]
    tables = {"accounts": accounts, "payments": rows.with_columns(cell=pl.Series(cells))}
    result = vicinal.predict(tables, label="bad", model="lr", estimate=False, explain=True)
    assert (result.predictions["bad"].to_numpy() == is_bad)[120:].mean() > 0.85
    assert "cell" in result.predictions["reasons"][-1][0]
    backwards = tables | {"payments": tables["payments"].reverse().rename({"cell": "Cell"})}
    np.testing.assert_allclose(vicinal.apply(result, backwards).proba, result.proba, atol=1e-4)
    emptied = tables | {"payments": rows.with_columns(cell=None)}
    assert vicinal.apply(result, emptied, allow_drift=True).predictions.height == 200
    with pytest.raises(InputError, match=r"column payments\.cell, which is missing"):
        vicinal.apply(result, tables | {"payments": rows})


@pytest.mark.parametrize("leak", ["refunds", "accounts.shop_id"])
def test_honest_columns_beyond_a_leaking_link_or_table_are_kept(leak):
    _, accounts, payments, rng = owners_and_rows(400)
    shops = pl.DataFrame({"shop_id": range(20), "rating": rng.random(20)})
    shop = pl.int_range(pl.len()) % 20
    tables = {"accounts": accounts, "shops": shops, "payments": payments.with_columns(shop_id=shop)}
    if leak == "refunds":
        tables[leak] = accounts.filter("bad").select("account_id", shop_id=shop, fee=shop * 1.5)
    else:
        tables["accounts"] = accounts.with_columns(shop_id=pl.when("bad").then(shop))
    graph = Graph.from_tables(tables, label="bad")
    assert [*graph.left_out] == [leak]
    assert "payments > shops: mean rating" in graph.derived
    assert not Graph.from_tables(tables, label="bad", keep=leak).left_out
    with pytest.raises(InputError, match="No table has a column 'refund' "):
        Graph.from_tables(tables, label="bad", keep="refund")


def test_a_shared_value_names_no_edge_and_equal_degrees_are_no_shift():
    is_bad, _, _, rng = owners_and_rows(600)
    edges = pl.DataFrame({"source": np.arange(600) % 30, "target": 30 + np.arange(600) // 30})
    labels = edges.with_columns(bad=is_bad).sample(333, seed=0)
    edges = edges.with_columns(device=rng.integers(90, size=600))
    result = vicinal.predict(edges, labels=labels, label="bad", link="device", model="lr")
    assert result.predictions.columns[:3] == ["source", "target", "bad"]
    assert not any("unlike" in warning for warning in result.summary["warnings"])


@pytest.mark.parametrize("link", [(), "venue_ids"])
def test_a_list_links_its_row_to_each_item(link):
    area, tables = library()
    lists = (
        tables["authorships"]
        .join(tables["papers"], "paper_id")
        .group_by("author_id")
        .agg(venue_ids="venue_id")
    )
    tables = {
        "authors": tables["authors"].join(lists, "author_id", "left", maintain_order="left"),
        "venues": tables["venues"],
    }
    result = vicinal.predict(
        tables, labels=labelled(tables, area, 60).drop("venue_ids"), link=link, model="paths"
    )
    assert result.graph.n_edges == lists["venue_ids"].list.n_unique().sum()
    assert "venue_ids" not in result.graph.attributes
    assert (result.predicted[60:] == area[60:]).mean() > 0.75
    assert vicinal.apply(result, tables).graph.n_edges == result.graph.n_edges


def test_a_bipartite_graph_predicts_one_side_under_its_own_ids():
    users = pl.DataFrame({"user": range(40), "label": ["a", "b"] * 15 + [None] * 10})
    edges = pl.DataFrame({"user": range(44), "item": [user % 2 for user in range(44)]})
    table = vicinal.predict(users, edges, label="label", bipartite=True, model="lp").predictions
    assert table["user"].to_list() == list(range(44))
    assert table["label"].to_list() == ["a", "b"] * 22


def test_labels_for_the_customers_in_a_log_are_not_matched_to_its_orders():
    customer = np.arange(600) % 80 + 1
    log = pl.DataFrame({"order_id": range(1, 601), "customer_id": customer, "amount": customer % 2 + 0.5})
    labels = pl.DataFrame({"customer_id": range(1, 61), "churn": [True, False] * 30})
    for source in (log, {"orders": log}):
        result = vicinal.predict(source, labels=labels, label="churn", model="lr")
        assert result.predictions["churn"].to_list() == [True, False] * 40
        assert vicinal.apply(result, source).predictions["customer_id"].to_list() == list(range(1, 81))
    with pytest.raises(InputError, match="names its rows by 'customer_id'"):
        vicinal.predict(log, pl.DataFrame({"source": [1], "target": [2]}), labels=labels, id="order_id")
