from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import planted

import vicinal
from vicinal.explain.importance import LINKS, MOST_SHUFFLES, importance


def moved(result, **options):
    return {
        effect.columns: effect.moved
        for effect in importance(result.predictor.model, result.graph, result.predicted, **options).effects
    }


def test_a_model_of_the_attributes_owes_nothing_to_the_edges():
    graph, _ = planted(600, signal=2)  # x0 and x1 tell the two classes apart
    effects = moved(vicinal.predict(graph, model="lr"))
    assert effects[LINKS] == pytest.approx(0, abs=1e-6)
    assert min(effects["x0",], effects["x1",]) > 4 * max(effects["x2",], effects["x3",])


def test_a_model_of_the_edges_owes_nothing_to_the_attributes():
    effects = moved(vicinal.predict(planted(600, signal=2)[0], model="lp"))
    assert effects.pop(LINKS) > 0.2
    assert set(effects.values()) == {0}


def test_the_figure_is_the_probability_that_a_shuffle_of_the_users_column_moves():
    graph, truth = planted(3000, signal=0)
    rng = np.random.default_rng(1)
    words = [f"{'ab'[code]}{rng.integers(30)} c{rng.integers(30)} d{rng.integers(30)}" for code in truth]
    graph = replace(graph, attributes=graph.attributes.with_columns(text=pl.Series(words)))
    result = vicinal.predict(graph, model="lr")
    shuffled = replace(graph, attributes=graph.attributes.with_columns(pl.col("text").shuffle(seed=0)))
    changes = np.abs(result.predictor.model.predict_proba(shuffled) - result.proba)[:, 0]
    assert moved(result)["text",] == pytest.approx(changes.mean(), abs=0.04)


def test_many_columns_are_grouped_behind_those_that_matter():
    graph, _ = planted(600, signal=2)
    noise = pl.DataFrame(np.random.default_rng(1).normal(size=(600, 60)))
    effects = moved(vicinal.predict(replace(graph, attributes=noise.hstack(graph.attributes)), model="lr"))
    assert len(effects) == MOST_SHUFFLES + 1
    assert set(list(effects)[:2]) == {("x0",), ("x1",)}
    assert sorted(name for columns in effects for name in columns) == sorted(
        [*noise.columns, "x0", "x1", "x2", "x3"]
    )


def test_a_part_of_a_large_graph_gives_about_the_same_figures():
    result = vicinal.predict(planted(6000)[0], model="cs")
    assert importance(result.predictor.model, result.graph, result.predicted, most_nodes=3000).nodes == 3000
    assert moved(result, most_nodes=3000) == pytest.approx(moved(result), abs=0.05)
