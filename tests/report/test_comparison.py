import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from graphs import planted

import vicinal
from vicinal.report.comparison import comparison_figure, comparison_report
from vicinal.workflows.compare import Comparison

pytestmark = pytest.mark.filterwarnings("error")

SVG = "{http://www.w3.org/2000/svg}"


def comparison_of(baes, **others):
    """Build a comparison from each (model, fraction)'s BAE in every trial."""
    rows = [
        {"model": model, "fraction": fraction, "trial": trial, "seconds": 1.0, "bae": bae, "log_loss": bae}
        | dict.fromkeys(["accuracy", "balanced_accuracy", "roc_auc"], 1 - bae)
        for (model, fraction), trials in baes.items()
        for trial, bae in enumerate(trials)
    ]
    return Comparison(pl.DataFrame(rows), planted(20)[0], **others)


TWO_MODELS = comparison_of(
    {
        ("lp", 0.2): [0.38, 0.42],
        ("lp", 0.5): [0.3, 0.3],
        ("dci", 0.2): [0.16, 0.24],
        ("dci", 0.5): [0.2, 0.22],
    }
)


def test_the_page_names_the_winner_and_shows_the_means(show):
    page = show(comparison_report(TWO_MODELS))
    assert "dci has the lowest balanced absolute error (BAE): 0.205 on average" in page.inner_text(".lead")
    assert page.locator("svg").count() == 4
    assert page.locator("#means td").first.inner_text() == "0.200 ± 0.040"
    assert page.locator("#means .best").count() == 2 * 5
    assert page.locator("#reductions td").all_inner_texts()[:3] == ["+40.0%", "\N{EN DASH}", "+40.0%"]


def test_the_figure_stands_alone_with_bars_of_one_standard_error():
    image = ElementTree.fromstring(comparison_figure(TWO_MODELS))
    assert {"lp", "dci", "20%", "BAE (lower is better)"} <= {text.text for text in image.iter(f"{SVG}text")}
    bars = image.findall(f".//{SVG}g[@id='LineCollection_1']/*") + image.findall(
        f".//{SVG}g[@id='LineCollection_2']/*"
    )
    heights = [float(y) for bar in bars for y in re.findall(r"[\d.]+", bar.get("d"))[1::2]]
    values = [0.38, 0.42, 0.3, 0.3, 0.16, 0.24, 0.2, 0.22]
    assert np.corrcoef(heights, values)[0, 1] == pytest.approx(-1)


@pytest.mark.parametrize(
    ("baes", "clear"), [([0.19, 0.29, 0.385], True), ([0.1, 0.35, 0.38], False), ([0.2, 0.3, 0.4], False)]
)
def test_a_lead_that_may_be_chance_is_called_so(baes, clear):
    html = comparison_report(comparison_of({("lp", 0.2): [0.2, 0.3, 0.4], ("dci", 0.2): baes}))
    assert ("could be chance" not in html) == clear


def test_one_model_one_trial_and_markup_in_the_split(show):
    markup = "<img src=x onerror=alert(1)>"
    lone = comparison_of({("lp", 0.1): [0.3]}, split=markup)
    lone = replace(lone, results=lone.results.with_columns(roc_auc=pl.lit(None, pl.Float64)))
    page = show(comparison_report(lone))
    assert markup in page.inner_text("header")
    assert page.locator("svg").count() == 3
    assert "±" not in page.inner_text("main")


def test_a_real_comparison_is_reported():
    comparison = vicinal.compare(planted(200)[0], models="lp,lr", fractions=[0.3, 0.6], trials=2)
    html = comparison_report(comparison)
    assert all(
        f"{row['bae']:.3f} <small>± {row['bae_se']:.3f}" in html for row in comparison.means.to_dicts()
    )


def test_an_unknown_metric_is_refused():
    with pytest.raises(vicinal.InputError, match="Did you mean 'roc_auc'"):
        comparison_figure(TWO_MODELS, "rocauc")
