from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import graph_of, planted, with_task
from sklearn import metrics as oracle
from sklearn.linear_model import GammaRegressor

import vicinal
from vicinal.graph.labels import Labels
from vicinal.objectives.numbers import Quantities
from vicinal.scoring.bands import _expected_sizes


def numbered(graph, values, hidden):
    return graph.with_labels(Labels(values, pl.Series("y", [], pl.String), "number").hide(hidden))


def test_metrics_match_scikit_learn_and_their_influence_is_the_slope():
    rng, objective = np.random.default_rng(0), Quantities("number", np.empty(0))
    true, weights = rng.normal(size=200), rng.uniform(0.5, 2, 200)
    guess = true + rng.normal(size=200)
    found = objective.measures(true, guess[:, None], guess, weights=weights)
    nudged = objective.measures(
        true, guess[:, None], guess, weights=weights * (1 + 1e-5 * (np.arange(200) == 3))
    )
    for name, metric in {
        "r2": oracle.r2_score,
        "mae": oracle.mean_absolute_error,
        "rmse": oracle.root_mean_squared_error,
    }.items():
        assert found[name].value == pytest.approx(metric(true, guess, sample_weight=weights))
        assert (nudged[name].value - found[name].value) / 1e-5 == pytest.approx(
            found[name].influence[3], rel=1e-3
        )


def test_intervals_hold_their_share_and_are_wider_where_less_is_known():
    graph, truth = with_task("number", nodes=4000, signal=0.3, agreement=1, degree=4)
    table = vicinal.predict(graph, model="wide").predictions.with_columns(
        truth=truth, width=pl.col("high") - pl.col("low")
    )
    assert table.columns[:5] == ["id", "label", "given", "low", "high"]
    assert (
        table.filter("given")
        .select((pl.col("width") == 0) & (pl.col("label") == pl.col("truth")))
        .to_series()
        .all()
    )
    vouched = pl.Series(graph.adjacency @ graph.labelling.is_known)
    assert table.filter(~pl.col("given")).select(
        pl.col("truth").is_between("low", "high").mean()
    ).item() == pytest.approx(0.9, abs=0.025)
    alone, among = (table.filter(~pl.col("given") & part) for part in (vouched == 0, vouched > 1))
    assert alone["width"].mean() > among["width"].mean()
    for part in (alone, among):
        assert part["truth"].is_between(part["low"], part["high"]).mean() == pytest.approx(0.9, abs=0.045)


@pytest.mark.parametrize("zeros", [0, 0.7])
def test_a_skewed_target_is_predicted_by_its_mean(zeros):
    graph, _ = planted(nodes=5000)
    rng, x = np.random.default_rng(1), graph.attributes["x3"].to_numpy()
    values, hidden = rng.lognormal(x, 0.8) * (rng.random(5000) >= zeros), np.flatnonzero(graph.labels < 0)
    means = np.exp(x + 0.32)[hidden] * (1 - zeros)
    table = vicinal.predict(numbered(graph, values, hidden), model="lr").predictions[hidden]
    assert table["y"].mean() == pytest.approx(means.mean(), rel=0.15)
    assert oracle.r2_score(means, table["y"]) > 1 / (np.e - 1)  # the most that a straight line can explain
    assert table["low"].min() >= 0
    assert (table["low"] <= table["y"]).all() and (table["y"] <= table["high"]).all()  # noqa: PT018


def test_the_unit_does_not_matter():
    graph, _ = with_task("number", nodes=300)
    plain, tiny = (
        vicinal.predict(graph.with_labels(graph.labels * unit), model="wide") for unit in (1, 1e-9)
    )
    np.testing.assert_allclose(tiny.predictions["high"] * 1e9, plain.predictions["high"], rtol=1e-3)
    assert tiny.summary["estimate"]["mae"]["high"] * 1e9 == pytest.approx(
        plain.summary["estimate"]["mae"]["high"], rel=1e-3
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_residuals_spread_with_the_sign_that_the_labels_show(sign):
    rng, nodes = np.random.default_rng(0), np.arange(1000)
    x, errors = rng.normal(size=1000), np.sin(nodes / 10) * sign**nodes
    graph = graph_of(np.column_stack([nodes[1:], nodes[:-1]]), 0 * nodes, {"x": x})
    hidden = np.flatnonzero(rng.random(1000) < 0.4)
    graph = numbered(graph, x + errors, hidden)
    model = vicinal.ResidualPropagation().fit(graph)
    assert np.sign(model.strength_) == sign
    assert oracle.r2_score(errors[hidden], model.predict(graph)[hidden] - x[hidden]) > 0.5


def test_a_few_labels_give_predictions_and_no_interval():
    graph, _ = with_task("number", nodes=100)
    result = vicinal.predict(replace(graph).hide(graph.known[6:]))
    assert result.predictions["label"].is_between(40, 80).all()
    assert result.predictions["low"].count() == 6
    assert "low and high are empty" in " ".join(result.summary["warnings"])


def test_expected_errors_match_a_gamma_regression():
    rng = np.random.default_rng(0)
    clues = rng.normal(size=(500, 3))
    clues = (clues - clues.mean(axis=0)) / clues.std(axis=0)
    sizes = rng.exponential(np.exp(1 + clues @ [0.7, -0.3, 0]))
    expected = GammaRegressor(alpha=20 / 500, tol=1e-8).fit(clues, sizes).predict(clues)
    assert _expected_sizes(clues, sizes, 0.9).margins(clues) == pytest.approx(expected, rel=1e-3)
