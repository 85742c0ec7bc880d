import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import graph_of, planted
from sklearn.metrics import confusion_matrix

import vicinal
from vicinal.graph.labels import Labels
from vicinal.report.prediction import prediction_report

pytestmark = pytest.mark.filterwarnings("error")

ESTIMATED = {"confusion", "scores", "calibration", "keeping"}
SECTIONS = {"classes", "models", "columns", "network", "least-certain", *ESTIMATED}
MARKUP = '</title></style><img src=x onerror="alert(1)"><script>alert(2)</script>{{ 7 * 7 }}$x^{$&amp;'


@pytest.fixture(scope="module")
def result():
    return vicinal.predict(planted(250, classes=3)[0], model="cs")


def sections(html):
    return set(re.findall(r'<section id="([^"]+)"', html)) - {"notes"}


def cells(page, section):
    return [row.locator("th, td").all_inner_texts() for row in page.locator(f"#{section} tbody tr").all()]


def test_the_page_shows_the_results_figures(result, show):
    html = prediction_report(result)
    page, summary, held_out = show(html), result.summary, result.trial
    assert sections(html) == SECTIONS
    assert page.inner_text("h1") == f"Predicted “label” for {summary['predicted']} nodes"
    lead = page.inner_text(".lead")
    assert f"About {summary['estimate']['accuracy']['value']:.0%} of the predictions" in lead
    assert f"own attributes get {summary['attributes_only']['accuracy']:.0%}" in lead

    matrix = [[int(count) for count in row[1:]] for row in cells(page, "confusion")]
    assert matrix == confusion_matrix(held_out.labels, held_out.predicted).tolist()

    sure = held_out.proba.max(axis=1) >= 0.8
    accuracy = np.mean(held_out.predicted[sure] == held_out.labels[sure])
    assert ["80% or more", f"{sure.mean():.0%}", f"{accuracy:.1%}"] in cells(page, "keeping")

    listed = [int(row[0]) for row in cells(page, "least-certain")]
    assert listed == result.predictions.sort("confidence")["id"][:15].to_list()
    assert "Stated confidence" in page.locator("#calibration svg text").all_text_contents()


def test_the_picture_tells_given_labels_from_predicted_ones(result, show):
    fills = show(prediction_report(result)).eval_on_selector_all(
        "#network use", "marks => marks.map(mark => getComputedStyle(mark).fill)"
    )
    assert len(fills) == 250
    assert fills.count("rgb(255, 255, 255)") == result.summary["predicted"]
    assert len(set(fills)) == 1 + 3


def test_users_text_stays_text(show):
    graph, _ = planted(120, classes=3)
    names = [MARKUP, "分類 עברית हिन्दी 🙂", "W" * 500]
    graph = replace(
        graph,
        ids=pl.Series("id", [f"{node}{MARKUP}" for node in range(120)]),
        labelling=Labels(graph.labels, pl.Series(f"label{MARKUP}", names)),
        attributes=graph.attributes.rename({"x0": MARKUP}),
        notes=(MARKUP,),
    )
    page = show(prediction_report(vicinal.predict(graph, model="cs")))
    for part in ("h1", "#notes", "#classes", "#confusion", "#columns", "#network", "#least-certain tbody th"):
        assert MARKUP in page.inner_text(part)
    assert names[1] in page.inner_text("#classes")


def test_a_hundred_classes_get_a_list_of_mix_ups(show):
    page = show(prediction_report(vicinal.predict(planted(1500, classes=100)[0], model="lp")))
    assert page.locator("#classes tbody tr").count() == 100
    mix_ups = cells(page, "confusion")
    assert len(mix_ups) == 15
    assert all(truth != called for truth, called, _ in mix_ups)
    assert "smaller classes" in page.inner_text("#network")


def test_a_result_with_no_estimate_claims_none(result):
    few = graph_of([(0, 1), (1, 2)], [0, -1, 1])
    for bare in (
        vicinal.predict(result.graph, model="cs", estimate=False),
        vicinal.predict(few, model="lp"),
        vicinal.apply(result, result.graph.hide(result.graph.known)),
    ):
        html = prediction_report(bare)
        assert sections(html) == SECTIONS - ESTIMATED
        assert "no estimate" in html
        assert "should be right" not in html


@pytest.mark.parametrize(
    ("change", "absent", "words"),
    [
        ({"adjacency": graph_of([], np.zeros(120)).adjacency}, {"network"}, "There are no edges"),
        ({"attributes": pl.DataFrame()}, set(), "no attributes"),
        ({"labelling": planted(120, known=1)[0].labelling}, {"least-certain"}, "Every node already has"),
    ],
)
def test_graphs_that_lack_something(change, absent, words):
    html = prediction_report(vicinal.predict(replace(planted(120)[0], **change), model="cs"))
    assert sections(html) == SECTIONS - absent
    assert words in html


def test_a_model_that_cannot_beat_guessing_is_called_so_first():
    html = prediction_report(vicinal.predict(planted(300, agreement=0, signal=0)[0], model="cs"))
    assert html.index("Do not rely on this model") < html.index("should be right")


def test_the_page_does_not_grow_with_the_graph():
    html = prediction_report(vicinal.predict(planted(30_000, degree=20)[0], model="lp"))
    assert len(html.encode()) < 500_000
    assert "A sample of 300 linked nodes out of 30,000" in html


def test_the_same_result_gives_the_same_page(result):
    assert prediction_report(result) == prediction_report(result)
