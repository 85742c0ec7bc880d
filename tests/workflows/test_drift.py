import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import planted
from hypothesis import given, settings
from hypothesis import strategies as st

import vicinal
from vicinal.features.drift.changes import change_of
from vicinal.features.drift.spreads import Spread
from vicinal.workflows.example import example_tables


def tables(seed, size=600):
    example = example_tables(size, seed=seed)
    kinds = np.random.default_rng(seed).choice(["pays", "knows"], len(example["edges"]))
    return example["nodes"].with_columns(year=2020 + pl.col("id") % 3), example["edges"].with_columns(
        type=kinds
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("drift") / "model.vicinal"
    vicinal.save(vicinal.predict(*tables(0), label="label", model="sgc", positive="fraud"), path)
    return vicinal.load(path)


def drift(model, nodes, edges=None, **options):
    changes = vicinal.apply(model, nodes, edges, **options).summary["drift"]
    return {" and ".join(each["names"]): each["text"] for each in changes if each["kind"] != "scores"}


@pytest.mark.parametrize(("seed", "size"), [(0, 600), (1, 30), (2, 600), (3, 3000)])
def test_fresh_data_are_not_flagged(model, seed, size):
    assert vicinal.apply(model, *tables(seed, size)).summary["drift"] == []


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"posts_per_day": pl.col("posts_per_day") * 100}, r"'posts_per_day' is about \d+ times larger"),
        (
            {"account_age_days": pl.col("account_age_days") / 365},
            r"'account_age_days' is about \d+ times smaller",
        ),
        ({"signup": pl.col("signup").str.to_uppercase()}, "'signup' holds a value that was rare or unseen"),
        ({"bio": pl.lit("qqq zzz")}, "'bio' holds no word"),
        ({"posts_per_day": "reply_rate", "reply_rate": "posts_per_day"}, "'reply_rate' seem swapped"),
    ],
)
def test_broken_input_is_refused_unless_allowed_and_then_has_no_stated_precision(model, fault, message):
    nodes, edges = tables(1)
    with pytest.raises(vicinal.InputError, match=f"{message}.*--allow-drift"):
        vicinal.apply(model, nodes.with_columns(**fault), edges)
    summary = vicinal.apply(model, nodes.with_columns(**fault), edges, allow_drift=True, top=10).summary
    assert [each["broken"] for each in summary["drift"] if each["kind"] != "scores"] == [True]
    assert summary["drift"][0]["text"] in summary["warnings"]
    assert summary["queue"]["right"] is None


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"year": pl.lit(2023)}, "runs higher"),
        ({"reply_rate": pl.lit(None)}, "is empty in 100%"),
        ({"verified": pl.lit(False)}, "is zero in 100%"),
        ({"signup": pl.lit("web")}, "it is 'web' in 100%"),
        (
            {"reply_rate": pl.col("reply_rate") * pl.when(pl.col("id") < 60).then(100).otherwise(1)},
            "far outside",
        ),
    ],
)
def test_a_column_that_moved_is_named_and_the_queue_is_less_sure(model, change, words):
    nodes, edges = tables(1)
    found = drift(model, nodes.with_columns(**change), edges)
    assert found.keys() == change.keys()
    assert words in found.popitem()[1]
    assert "may not hold" in vicinal.apply(model, nodes.with_columns(**change), edges).summary["findings"][2]


def test_a_few_rows_are_never_refused(model):
    nodes = tables(1)[0].head(12).with_columns(pl.col("posts_per_day") * 1000, signup=pl.lit("new"))
    assert {"posts_per_day", "signup"} <= drift(model, nodes).keys()


def test_a_lost_type_of_edge_is_named(model):
    nodes, edges = tables(1)
    assert "is missing for 100%" in drift(model, nodes, edges.filter(type="knows"))["pays"]


def test_columns_with_one_spread_are_told_apart_by_the_labels():
    trained = vicinal.predict(planted(1000, signal=2)[0], model="lr")
    new = planted(1000, signal=2, seed=1)[0]
    assert not drift(trained, new)
    swapped = replace(new, attributes=new.attributes.rename({"x0": "x1", "x1": "x0"}))
    assert "the known labels" in drift(trained, swapped)["x0"]
    assert (
        "mean score of"
        in vicinal.apply(trained, planted(prior=[0.95, 0.05], signal=2)[0]).summary["warnings"][-1]
    )


def test_the_training_graph_passes_though_its_predicted_rows_are_unlike_the_rest():
    graph = planted(known=0.9)[0]
    graph = replace(
        graph,
        attributes=graph.attributes.with_columns(
            x3=np.where(graph.labels < 0, 1000, 1) * graph.attributes["x3"].to_numpy()
        ),
    )
    assert not drift(vicinal.predict(graph, model="lr"), graph)


def test_a_profile_is_small_and_holds_no_rows_value():
    values = np.random.default_rng(0).lognormal(size=5000)
    spread = Spread.of("x", "number", pl.Series(values))
    assert len(json.dumps(vars(spread))) < 600
    assert not np.isin([*spread.marks, spread.size], values).any()
    assert min(spread.counts[1:-1]) >= 5
    assert Spread.of("x", "category", pl.Series(["a", "b"] * 20 + ["jane", "joe", "joe"])).marks in (
        ("a", "b"),
        ("b", "a"),
    )


@settings(derandomize=True, max_examples=60, deadline=None)
@given(*[st.lists(st.floats() | st.sampled_from([0.0, 1.0]), max_size=4)] * 2, st.integers(1, 40))
def test_any_numbers_can_be_compared_and_equal_ones_have_not_moved(first, second, times):
    old, new = (pl.Series(values * times, dtype=pl.Float64) for values in (first, second))
    spread = Spread.of("x", "number", old)
    assert change_of(spread, spread.recounted(old), 0.05) is None
    assert spread.recounted(new).rows == len(new)
    change_of(spread, spread.recounted(new), 0.05)
