import json
import re
import subprocess
import sys
from dataclasses import replace
from string import ascii_letters

import numpy as np
import polars as pl
import pytest
from graphs import graph_of, planted, rings_and_refunds, with_task
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.special import logit

import vicinal
from vicinal import InputError
from vicinal.cli import main
from vicinal.explain.clues import strongest
from vicinal.explain.reasons import find_reasons
from vicinal.graph.labels import UNKNOWN
from vicinal.workflows.explain import GIVEN, NOTHING, question

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def bank():
    nodes, edges, causes = rings_and_refunds(1500)
    return vicinal.predict(nodes, edges, label="fraud", effort="quick", top=50, explain=True), nodes, causes


def sentences(result, ids=None):
    return vicinal.explain(result, ids)["reasons"].to_list()


def table_of(rng, signal, **columns):
    """Return a table whose label is mostly `signal`, and half known."""
    labels = pl.Series(signal ^ (rng.random(len(signal)) < 0.03))
    return pl.DataFrame(
        {"id": np.arange(len(signal)), "spam": labels.scatter(np.arange(0, len(signal), 2), None), **columns}
    )


def test_the_first_reason_names_the_true_cause(bank):
    result, _, causes = bank
    first = result.predictions["reasons"].list.first()
    by_ring = first.str.contains("^(linked to|shares) .* labelled fraud")
    named = np.select([first.str.starts_with("refunds is"), by_ring], ["refunds", "ring"], "other")
    assert set(causes[result.queue.nodes]) >= {"refunds", "ring"}
    assert np.mean(named == causes[result.queue.nodes]) >= 0.9


def test_every_stated_fact_is_true(bank):
    result, nodes, _ = bank
    graph, checked = result.graph, set()
    frauds = set(nodes.filter("fraud")["account"])

    def frauds_beside(account):
        return frauds & set(graph.ids[graph.adjacency[[int(account[1:])]].indices])

    for account, reasons in result.predictions.select("account", "reasons").iter_rows():
        assert 1 <= len(reasons) <= 3
        for reason in reasons:
            if match := re.match(
                r"(?:linked to|shares neighbour (\w+) with) (\d+) rows? labelled fraud \((.*?)\)", reason
            ):
                beside = frauds_beside(match[1] or account)
                assert len(beside) == int(match[2])
                assert set(match[3].split(", ")) - {"..."} <= beside
                assert not match[1] or graph.adjacency[int(account[1:]), int(match[1][1:])]
                checked.add(bool(match[1]))
            elif match := re.fullmatch(r"refunds is (.*), where (.*) is usual", reason):
                assert float(match[1]) == nodes["refunds"][int(account[1:])]
                assert float(match[2]) == nodes["refunds"].median()
                checked.add("refunds")
    assert checked == {True, False, "refunds"}


def test_an_effect_is_the_fall_in_log_odds_when_the_table_is_edited():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 401))
    table = table_of(rng, x > 1, x=x, z=z)
    result = vicinal.predict(table, label="spam", model="lr", estimate=False, top=1)
    node = result.queue.nodes
    [(_, [reason])] = find_reasons(result.predictor.model, result.graph, result.proba, question(result, node))
    edited = vicinal.apply(result, table.with_columns(table["x"].scatter(node, np.median(x))))
    assert str(reason).startswith("x is")
    assert reason.effect == pytest.approx(
        logit(result.proba[node[0], 1]) - logit(edited.proba[node[0], 1]), 0.02
    )


def test_a_word_is_cited_as_written_and_not_as_its_stem():
    rng = np.random.default_rng(0)
    is_spam = rng.random(600) < 0.2
    filler = [" ".join(rng.choice([f"w{word}" for word in range(50)], 6)) for _ in is_spam]
    bait = rng.choice(["Lottery", "lotteries"], 600)
    texts = [
        f"{text} {word}!" if spam else text for text, word, spam in zip(filler, bait, is_spam, strict=True)
    ]
    result = vicinal.predict(table_of(rng, is_spam, title=texts), label="spam", model="lr", top=30)
    assert sentences(result) == [[f"title has '{word.lower()}'"] for word in bait[result.queue.nodes]]


@pytest.mark.parametrize(
    "kind", ["category", "rare category", "flag", "gap", "tags", "date", "vector", "usual"]
)
def test_every_kind_of_column_is_put_into_words(kind):
    rng = np.random.default_rng(0)
    hit = rng.random(600) < (0.6 if kind == "usual" else 0.2)
    noise, share = rng.normal(size=600), f"as in {hit.mean():.0%} of rows"
    column, expected = {
        "category": (np.where(hit, "NG", rng.choice(["FR", "DE"], 600)), f"c is 'NG', {share}"),
        "rare category": (np.where(hit, "NG", rng.choice(list(ascii_letters), 600)), "c is 'NG'"),
        "flag": (hit, f"c is true, {share}"),
        "usual": (np.where(hit, 0, rng.integers(5, 9, 600)), f"c is 0, {share}"),
        "gap": (pl.Series(noise).scatter(np.flatnonzero(hit), None), f"c is blank, {share}"),
        "tags": ([["bad"] * int(bad) + [f"t{rng.integers(9)}"] for bad in hit], "c has 'bad'"),
        "date": (
            np.where(hit, np.datetime64("2021-03-01"), np.datetime64("2020-03-01")),
            "c is 2021-03-01, where 2020-03-01 is usual",
        ),
        "vector": ((rng.normal(size=(600, 4)) + 4 * hit[:, None]).tolist(), "c as a whole suggests spam"),
    }[kind]  # fmt: skip
    table = table_of(rng, hit, c=column)
    result = vicinal.predict(table, label="spam", keep="c", model="lr", positive=True, top=20)
    assert {reasons[0] for reasons in sentences(result)} == {expected}


def test_a_ready_made_matrix_is_cited_by_position():
    graph, _ = planted(agreement=0, signal=3)
    graph = replace(graph, attributes=pl.DataFrame(), matrix=graph.attributes.to_numpy().astype(np.float32))
    result = vicinal.predict(graph, model="lr", positive="c1", top=1)
    value = graph.matrix[result.queue.nodes[0], 1]
    assert f"feature 1 is {value:.3g}, where" in " ".join(sentences(result)[0])


@pytest.mark.parametrize(
    ("task", "pattern"),
    [
        ("number", r"linked to \d+ rows? with a (high|low) label \(.*\): [\d.]+( on average)?, where"),
        ("tags", r"linked to \d+ rows? tagged [a-d] "),
        ("positive", r"linked to \d+ rows? labelled yes "),
    ],
)
def test_every_objective_gets_reasons(task, pattern):
    graph, _ = with_task(task, nodes=300, signal=0)
    result = vicinal.predict(graph, model="lp", explain=True)
    reasons = result.predictions["reasons"]
    assert reasons.filter(result.predictions["given"]).to_list() == [[GIVEN]] * len(graph.known)
    assert reasons.list.first().str.contains(pattern).sum() > 20
    if task == "number":
        is_high = reasons.list.first().str.contains("a high label")
        assert (
            result.predicted[is_high].min()
            > result.predicted[reasons.list.first().str.contains("a low")].max()
        )


def test_a_hub_is_cited_for_its_links_and_a_neighbour_for_its_columns():
    rng = np.random.default_rng(0)
    hubs = np.column_stack([np.repeat(np.arange(100), 12), rng.integers(100, 900, 1200)])
    edges = np.vstack([hubs, rng.integers(100, 900, (800, 2))])
    labels = np.where(np.arange(900) % 2, np.arange(900) < 100, UNKNOWN)
    result = vicinal.predict(graph_of(edges, labels), model="wide", settings={"labels": False}, top=10)
    usual = int(np.median(result.graph.degrees))
    assert [reasons[0] for reasons in sentences(result)] == [
        f"has {degree} links, where {usual} is usual" for degree in result.graph.degrees[result.queue.nodes]
    ]

    flags = rng.random(900) < 0.05
    graph = graph_of(rng.integers(900, size=(1800, 2)), labels, {"banned": flags})
    graph = graph.with_labels(np.where(labels == UNKNOWN, UNKNOWN, graph.adjacency @ flags > 0))
    for first, *_ in sentences(vicinal.predict(graph, model="trees", top=10)):
        assert flags[
            int(re.fullmatch(r"linked to .* whose columns suggest c1: in (\d+), banned is true", first)[1])
        ]


def test_a_row_with_no_real_evidence_says_so(bank):
    graph, _ = planted(agreement=0, signal=0)
    result = vicinal.predict(graph, model="wide", top=20)
    assert sentences(result) == [[NOTHING]] * 20
    said = sentences(vicinal.apply(result, graph, top=100))  # which has no estimate
    assert said.count([NOTHING]) >= 80

    result, nodes, _ = bank
    stranger = pl.DataFrame([nodes.row(0, named=True)], nodes.schema).with_columns(
        pl.lit(nodes[name].median()).cast(nodes[name].dtype).alias(name)
        for name in ("refunds", "age", "balance")
    )
    grown = pl.concat([nodes, stranger.with_columns(account=pl.lit("new"), fraud=None)])
    assert sentences(vicinal.apply(result, grown, rings_and_refunds(1500)[1]), "new") == [[NOTHING]]


def test_a_few_new_rows_among_many_labelled_ones_are_explained():
    graph, truth = planted(signal=0, agreement=0.95)
    result = vicinal.predict(graph.with_labels(truth).hide(np.arange(3)), model="lp")
    for node, reasons in enumerate(sentences(result, range(3))):
        assert re.match(f"linked to .* labelled c{result.predicted[node]} ", reasons[0])


def test_ids_are_answered_in_their_order_and_the_result_is_left_alone(bank):
    result, nodes, _ = bank
    known, (first, second) = nodes.drop_nulls("fraud")["account"][0], result.predictions["account"][:2]
    table = vicinal.explain(result, np.array([second, known, first, second]))
    assert table.columns == ["account", "reasons"]
    assert table["account"].to_list() == [second, known, first, second]
    assert table["reasons"][1].to_list() == [GIVEN]
    assert vicinal.explain(result, []).schema == table.schema
    assert vicinal.explain(result, jobs=1).equals(result.predictions.select("account", "reasons"))
    np.testing.assert_array_equal(result.predictor.model.predict_proba(result.graph), result.proba)
    with pytest.raises(InputError, match=r"No row has the id 'nobody'.*'account', such as 'a0'"):
        vicinal.explain(result, [first, "nobody"])
    with pytest.raises(InputError, match="what predict or apply returned"):
        vicinal.explain(result.predictor, first)


def test_the_command_writes_reasons_beside_a_column_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nodes, edges, _ = rings_and_refunds(1500)
    nodes.rename({"fraud": "reasons"}).write_csv("n.csv")
    edges.write_csv("e.csv")
    for line in (
        "predict n.csv e.csv --label reasons --model wide --top 5 --explain --save m.vicinal -o a.csv",
        "apply m.vicinal n.csv e.csv --top 5 --explain -o b.csv",
    ):
        with pytest.raises(SystemExit, match="0"):
            main(line.split())
    fitted, applied = (pl.read_csv(name)["reasons_"].to_list() for name in ("a.csv", "b.csv"))
    assert fitted == applied
    assert [1 <= len(json.loads(cell)) <= 3 for cell in fitted] == [True] * 5


def test_the_subpackage_does_not_hide_the_function():
    code = """
import vicinal.explain, inspect, vicinal
from vicinal import explain
import vicinal.explain.phrases
assert inspect.isfunction(explain) and vicinal.explain is explain
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.floats(0, 1), st.integers(1, 4))
def test_the_strongest_entries_are_those_of_a_sort(seed, share, most):
    rng = np.random.default_rng(seed)
    dense = rng.normal(size=(5, 6)) * (rng.random((5, 6)) < 0.6)
    least = np.maximum(np.sort(dense)[:, -most], share * dense.max(axis=1))[:, None]
    expected = np.where((dense > 0) & (dense >= least), dense, 0)
    np.testing.assert_array_equal(strongest(csr_array(dense), share, most).toarray(), expected)
