from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import rings_and_refunds, with_task

import vicinal
from vicinal.report.prediction import prediction_report
from vicinal.report.queue import ROWS, queue_section
from vicinal.workflows.bank import make_bank

pytestmark = pytest.mark.filterwarnings("error")

MARKUP = '"></text></svg><img src=x onerror=alert(1)>{{ 7 * 7 }}\u202e'


@pytest.fixture(scope="module")
def result():
    nodes, edges, _ = rings_and_refunds(900)
    nodes = nodes.select(pl.exclude("account"), id=MARKUP + pl.col("account"))
    nodes = nodes.rename({"refunds": MARKUP + "W" * 200})
    edges = edges.select(source=MARKUP + pl.col("source"), target=MARKUP + pl.col("target"))
    return vicinal.predict(nodes, edges, label="fraud", model="wide", top=30, explain=True)


def test_the_first_rows_show_their_reasons_as_text_and_open_by_keyboard(result, show):
    page, table = show(prediction_report(result)), result.predictions.head(ROWS)
    cards = page.locator("#queue .cards > li")
    assert cards.locator("h3 bdi").all_text_contents() == table["id"].to_list()
    assert [card.locator("li").all_text_contents() for card in cards.all()] == table["reasons"].to_list()
    assert not cards.last.is_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert cards.last.is_visible()

    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    outside = """marks => marks.filter(mark => {
        const [own, whole] = [mark, mark.ownerSVGElement].map(each => each.getBoundingClientRect());
        return !own.width || own.left < whole.left || own.right > whole.right || own.bottom > whole.bottom;
    }).length"""
    assert cards.locator("svg use").count() > 2 * ROWS
    assert page.eval_on_selector_all("#queue .cards svg :is(use, text)", outside) == 0

    sizes = result.predictions["group"].drop_nulls().value_counts()["count"].sort(descending=True)
    assert page.locator("#groups tbody td:nth-child(2)").all_inner_texts() == [*map(str, sizes[:8])]


def test_a_drawing_holds_true_links_and_known_finds_first(result):
    graph, ids = result.graph, result.graph.ids.to_list()
    for node, row in zip(result.queue.nodes, queue_section(result)["rows"], strict=False):
        near, spots = graph.adjacency[[node]].indices, row["drawing"]["spots"]
        assert len(spots) + row["drawing"]["more"] == len(near)
        assert sum(spot.state == "found" for spot in spots) == min((graph.labels[near] == 1).sum(), 6)
        for spot in spots:
            assert (other := ids.index(spot.name)) in near
            for leaf in (ids.index(name.partition(" +")[0]) for name, _ in spot.leaves):
                assert graph.adjacency[other, leaf]
                assert graph.labels[leaf] == 1


def test_a_queue_that_was_not_asked_for_reveals_no_value_and_no_label(result):
    unasked = replace(result, queue=replace(result.queue, is_asked=False), reasons=None)
    assert {(*row["reasons"], row["drawing"]) for row in queue_section(unasked)["rows"]} == {(None,)}
    assert "is usual" not in prediction_report(unasked)


@pytest.mark.parametrize("task", ["number", "tags", "positive"])
def test_every_objective_has_the_section(task):
    options = {"positive": "c"} if task == "tags" else {}
    result = vicinal.predict(with_task(task, nodes=150)[0], model="lp", top=3, **options)
    rows = queue_section(result)["rows"]
    assert [row["reasons"] for row in rows] == vicinal.explain(result)["reasons"].to_list()
    assert prediction_report(result).count('<span class="rank">') == 3


@pytest.mark.parametrize("is_timed", [False, True])
def test_a_database_is_drawn_with_its_devices(is_timed, show):
    bank = make_bank(400, 4000)
    options = {"labels": bank.cases, "as_of": "opened", "known_at": "confirmed"} if is_timed else {}
    tables = bank.tables | ({"accounts": bank.tables["accounts"].drop("fraud")} if is_timed else {})
    result = vicinal.predict(tables, label="fraud", model="lr", top=8, **options)
    page = show(prediction_report(result))
    assert page.locator("#network").count() == (not is_timed)
    assert "payments: " in page.inner_text("#columns")
    assert "network added nothing" not in page.inner_text("header")
    for row, card in zip(
        result.predictions.iter_rows(named=True), page.locator("#queue .cards > li").all(), strict=True
    ):
        own = tables["payments"].filter(account_id=row["account_id"])
        own = own.filter(pl.col("paid_at").dt.date() <= row["opened"]) if is_timed else own
        things = {f"{kind} {key}" for kind in ("device", "merchant") for key in own[f"{kind}_id"]}
        drawn = {text for text in card.locator("text").all_text_contents() if text.startswith(("dev", "mer"))}
        assert drawn <= things
        assert bool(drawn) == bool(things)
    listed = np.array(
        [text.split()[0] for text in page.locator("#least-certain tbody th").all_inner_texts()], int
    )
    assert set(listed) <= set(result.table.filter(~pl.col("given"))["account_id"])
