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


def test_a_bipartite_graph_predicts_one_side_under_its_own_ids():
    users = pl.DataFrame({"user": range(40), "label": ["a", "b"] * 15 + [None] * 10})
    edges = pl.DataFrame({"user": range(44), "item": [user % 2 for user in range(44)]})
    table = vicinal.predict(users, edges, label="label", bipartite=True, model="lp").predictions
    assert table["user"].to_list() == list(range(44))
    assert table["label"].to_list() == ["a", "b"] * 22
