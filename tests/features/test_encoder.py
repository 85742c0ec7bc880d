import pickle
import uuid
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from graphs import graph_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import norm, rankdata
from sklearn.feature_extraction.text import TfidfVectorizer

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.features import rows
from vicinal.features.coders import vocabulary
from vicinal.features.encoder import encoder_for
from vicinal.features.reduction import reduced, reduction_for

pytestmark = pytest.mark.filterwarnings("error")


def table(**columns):
    frame = pl.DataFrame(columns)
    return graph_of([], np.zeros(len(frame)), frame)


def with_matrix(matrix):
    return replace(graph_of([], np.zeros(matrix.shape[0])), matrix=matrix)


def encoded(graph, trained_on=None):
    """Return every feature in one dense array, having checked what `Features` promises."""
    encoder = encoder_for(trained_on or graph)
    features = encoder.transform(graph)
    assert features.dense.dtype == features.sparse.dtype == np.float32
    assert features.dense.flags.c_contiguous
    assert features.sparse.indices.dtype == features.sparse.indptr.dtype == np.int32
    assert len(features.sources) == features.width == sum(column.width for column in encoder.columns)
    values = np.hstack([features.dense, features.sparse.toarray()])
    assert len(values) == graph.n_nodes
    assert (np.abs(values) <= 8).all()
    return values


def standardised(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def mixed(rng):
    def gapped(values):
        return [None if rng.random() < 0.1 else value for value in values]

    words = ["ash", "birch", "cedar", "chestnut", "elm", "fir"]
    return table(
        amount=gapped(rng.lognormal(0, 3, 200).tolist()),
        flag=gapped((rng.random(200) < 0.3).tolist()),
        kind=gapped(rng.choice(words, 200).tolist()),
        day=gapped([date(2020, 1, 1) + timedelta(days=day) for day in rng.integers(900, size=200).tolist()]),
        text=gapped([" ".join(rng.choice(words, 4)) for _ in range(200)]),
        tags=gapped([rng.choice(words, rng.integers(3)).tolist() for _ in range(200)]),
        vector=gapped(rng.normal(size=(200, 3)).tolist()),
        series=gapped([rng.normal(size=rng.integers(4)).tolist() for _ in range(200)]),
    )


def test_no_attributes_give_no_features():
    assert encoded(graph_of([(0, 1)], [0, 1, -1])).shape == (3, 0)


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_well_behaved_numbers_are_standardised_at_any_scale(rng, scale):
    values = rng.normal(5, 2, 500)
    np.testing.assert_allclose(encoded(table(x=values * scale))[:, 0], standardised(values), atol=1e-5)


def test_a_heavy_tail_becomes_normal_scores(rng):
    values = rng.lognormal(0, 4, 2000)
    scores = norm.ppf((rankdata(values) - 0.5) / len(values))
    assert np.corrcoef(encoded(table(x=values))[:, 0], scores)[0, 1] > 0.995


@pytest.mark.parametrize("outlier", [1e9, 1e300, np.inf])
def test_an_outlier_does_not_flatten_the_rest(rng, outlier):
    values = rng.normal(size=300)
    feature = encoded(table(x=[*values, outlier]))[:, 0]
    assert feature[:-1].std() == pytest.approx(1, abs=0.1)
    assert np.corrcoef(feature[:-1], values)[0, 1] > 0.98
    assert feature.argmax() == 300


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.none() | st.floats(), min_size=1, max_size=40))
def test_any_floats_keep_their_order(values):
    column = pl.Series(values, dtype=pl.Float64)
    features = encoded(table(x=column))
    present = np.flatnonzero(~np.isnan(column.to_numpy()))
    assert (np.diff(features[present[np.argsort(column.to_numpy()[present])], :1], axis=0) >= 0).all()


def test_flags_are_zero_and_one_and_share_their_gap_indicator():
    graph = table(a=[True, False, False, False, None], b=[0, 1, 1, 0, None])
    expected = [[1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 0], [0.25, 0.5, 1]]
    np.testing.assert_array_equal(encoded(graph), expected)
    assert [column.kind for column in encoder_for(graph).columns] == ["flag", "flag"]


@pytest.mark.parametrize(
    "values",
    [
        [Decimal("1.5"), Decimal("2.5"), Decimal("3.5")],
        [timedelta(hours=hours) for hours in (1, 2, 3)],
        [time(hour) for hour in (1, 2, 3)],
        [datetime(2020, 1, 1, hour) for hour in (1, 2, 3)],
    ],
)
def test_other_quantities_are_numbers(values):
    np.testing.assert_allclose(encoded(table(x=values))[:, 0], standardised(np.arange(3)), atol=1e-6)


def test_columns_that_tell_nothing_are_left_out_with_a_reason(rng):
    graph = table(
        same=[3.5] * 3000,
        same_text=["a b c"] * 3000,
        empty=[None] * 3000,
        code=[f"u{row}" for row in range(3000)],
        named=[f"customer no. {row}" for row in range(3000)],
        uuid=[str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(3000)],
        record=[{"a": row} for row in range(3000)],
    )
    reasons = [column.left_out for column in encoder_for(graph).columns]
    for reason, word in zip(reasons, ["same", "same", "empty", *["identifier"] * 3, "nested"], strict=True):
        assert word in reason
    assert encoded(table(other=[1, 2]), graph).shape == (2, 0)


def test_categories_have_an_indicator_each_and_unseen_ones_none():
    graph = table(x=["AA", "Aa", "AA", "Aa ", None, "Aa", "AA", "AA"])
    expected = [[0, 0, 1], [0, 1, 0], [1, 0, 0], [0, 0, 0]]
    np.testing.assert_array_equal(encoded(table(x=["Aa", "AA", None, "aa"]), graph), expected)


def test_many_categories_are_sparse():
    graph = table(city=[f"San Town{row % 100}" for row in range(1000)])
    features = encoder_for(graph).transform(graph)
    assert encoder_for(graph).columns[0].kind == "category"
    np.testing.assert_array_equal(features.sparse.sum(axis=0), np.full(100, 10))


@pytest.mark.parametrize(
    ("spelt", "typed"),
    [
        (["1.50", "2", None], [1.5, 2.0, None]),
        (["1.0", "20", "7"], [1, 20, 7]),
        (["TRUE", "no"], [True, False]),
        (["2020-01-02"], [date(2020, 1, 2)]),
    ],
)
def test_a_category_that_now_has_another_type_is_the_same_category(spelt, typed):
    graph = table(x=[*spelt, "007", "other"] * 4)
    np.testing.assert_array_equal(encoded(table(x=typed), graph), encoded(graph)[: len(typed)])


def test_dates_show_the_day_of_the_week():
    days = [date(2024, 1, 1) + timedelta(days=day) for day in range(70)]
    features = encoded(table(day=days))
    assert features.shape[1] == 3  # too short for a year, and with no time of day
    np.testing.assert_allclose(features[:, 0], standardised(np.arange(70)), atol=1e-6)
    np.testing.assert_allclose(features[:-7, 1:], features[7:, 1:], atol=1e-6)
    assert len(np.unique(features[:7, 1:].round(3), axis=0)) == 7


def test_a_bag_of_tokens_matches_scikit_learn(rng):
    texts = [" ".join(f"w{word}" for word in rng.choice(300, 8, replace=False)) for _ in range(100)]
    expected = TfidfVectorizer(min_df=2).fit_transform(texts).toarray()
    np.testing.assert_allclose(encoded(table(text=texts)), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "alike", "unlike"),
    [
        ("a b c", "c, d; e", "x y z"),
        ("Learning to rank", "LEARNERS at work", "A tale of cats"),
        ("ΓΡΑΦΟΙ και δίκτυα", "μεγάλοι γραφοι εδώ", "το μικρό σπίτι"),
        ("图神经网络", "社交网络分析", "今天天气很好"),
        ("हिन्दी भाषा सीखो", "मेरी भाषा अच्छी", "आज मौसम ठीक"),
    ],
)
def test_texts_in_any_script_are_near_when_they_share_a_word(text, alike, unlike):
    features = encoded(table(text=[text, alike, unlike]))
    assert features[0] @ features[1] == pytest.approx(1)
    assert not features[2].any()


def test_the_vocabulary_keeps_the_commonest_words(monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_VOCABULARY", 2)
    graph = table(text=["a b c", "a b d", "a c d", "b e f", "e f g"])
    assert encoder_for(graph).coders[0].vocabulary == ("a", "b")


@pytest.mark.parametrize(("a", "b"), [("red wine", "red"), (17, 4)])
def test_tags_are_whole_items(a, b):
    features = encoded(table(tags=[[a], [b], [a, b], [], None]))
    np.testing.assert_allclose(features @ features[2], [0.5**0.5, 0.5**0.5, 1, 0, 0], atol=1e-6)


def test_vectors_keep_their_linear_structure(rng):
    values = rng.normal(size=(100, 5))
    features = encoded(table(v=[*values.tolist(), None]))
    np.testing.assert_allclose(features[:-1, :5], standardised(values), atol=1e-5)
    np.testing.assert_array_equal(features[-1], [0, 0, 0, 0, 0, 1])
    np.testing.assert_array_equal(encoded(table(v=pl.Series(values)))[:, :5], features[:-1, :5])


def test_one_vector_of_another_length_is_refused(rng):
    with pytest.raises(InputError, match="lists of 3 numbers in the column 'v'"):
        encoded(table(v=[*rng.normal(size=(200, 3)).tolist(), [1.0]]))


def test_word_counts_are_the_same_as_text_as_columns_or_as_a_matrix(rng):
    counts = rng.poisson(0.1, (300, 120))
    names = [f"w{word:03}" for word in range(120)]
    from_text = encoded(table(text=[" ".join(np.repeat(names, row)) for row in counts]))
    columns = table(**dict(zip(names, counts.T, strict=True)))
    for graph in columns, with_matrix(counts), with_matrix(csr_array(counts)):
        np.testing.assert_allclose(encoded(graph), from_text, atol=1e-6)
        assert encoder_for(graph).transform(graph).sparse.shape[1] == 120


def test_a_sparse_matrix_of_flags_is_a_bag_of_words(rng):
    flags = rng.random((50, 120)) < 0.1
    np.testing.assert_array_equal(encoded(with_matrix(csr_array(flags))), encoded(with_matrix(flags * 1.0)))


def test_the_thread_count_changes_nothing(rng):
    columns = {f"x{column}": rng.lognormal(size=40_001) for column in range(10)}
    with runtime.using(jobs=1):
        alone = encoded(table(**columns))
    with runtime.using(jobs=3):
        np.testing.assert_array_equal(encoded(table(**columns)), alone)


def test_other_numbers_stay_out_of_a_bag_of_words(rng):
    words = {f"w{word}": rng.poisson(0.1, 300) for word in range(120)}
    graph = table(age=rng.normal(40, 5, 300), refund=rng.poisson(0.1, 300) * 1e6, **words)
    assert encoder_for(graph).transform(graph).sources[:3] == ("age", "refund", "w0")
    assert encoder_for(graph).transform(graph).dense.shape[1] == 2


def test_a_well_scaled_mapped_matrix_is_not_copied(rng, tmp_path):
    np.save(tmp_path / "x.npy", rng.normal(size=(500, 6)).astype(np.float32))
    graph = with_matrix(np.load(tmp_path / "x.npy", mmap_mode="r"))
    assert np.shares_memory(encoder_for(graph).transform(graph).dense, graph.matrix)
    spoilt = np.array(graph.matrix)
    spoilt[0, :2] = np.nan, np.inf
    np.testing.assert_array_equal(encoded(with_matrix(spoilt), graph)[1:], graph.matrix[1:])
    with pytest.raises(InputError, match="matrix of 6 columns, and this graph has one of 5"):
        encoded(with_matrix(spoilt[:, 1:]), graph)


def test_a_badly_scaled_matrix_is_scaled_and_left_unchanged(rng):
    values = rng.normal(1000, 50, (200, 3))
    graph = with_matrix(values.copy())
    np.testing.assert_allclose(encoded(graph), standardised(values), atol=1e-5)
    np.testing.assert_array_equal(graph.matrix, values)


def test_a_row_is_encoded_alike_in_any_table(mixed):
    columns = mixed.attributes.columns[::-1]
    for chosen in [*([row] for row in range(12)), list(range(199, 100, -1))]:
        other = table(extra=chosen, **mixed.attributes[chosen, columns].to_dict())
        np.testing.assert_array_equal(encoded(other, mixed), encoded(mixed)[chosen])


@pytest.mark.parametrize("dtype", [pl.Null, pl.String, pl.Float64, pl.Boolean])
def test_an_empty_column_of_any_type_is_all_gaps(mixed, dtype):
    empty = mixed.attributes.clear(2)
    retyped = table(**{name: pl.Series([None, None], dtype=dtype) for name in empty.columns})
    np.testing.assert_array_equal(encoded(retyped, mixed), encoded(table(**empty.to_dict()), mixed))


def test_a_missing_column_is_named(mixed):
    with pytest.raises(InputError, match=r"'amount'.*Did you mean 'Amount'"):
        encoded(table(**mixed.attributes.rename({"amount": "Amount"}).to_dict()), mixed)


@pytest.mark.parametrize("name", ["amount", "flag", "day", "vector"])
def test_a_value_of_the_wrong_kind_is_named(mixed, name):
    with pytest.raises(InputError, match=f"column '{name}', which holds 'oops'"):
        encoded(table(**mixed.attributes.with_columns(pl.lit("oops").alias(name)).to_dict()), mixed)


def test_a_pickled_encoder_finds_the_cached_features_and_another_does_not(mixed):
    encoder = encoder_for(mixed)
    assert pickle.loads(pickle.dumps(encoder)).transform(mixed) is encoder.transform(mixed)
    other = encoder_for(table(**mixed.attributes.head(100).to_dict()))
    assert other.transform(mixed) is not encoder.transform(mixed)


def test_a_large_table_is_sampled_and_chunked_without_losing_a_rare_flag(rng, monkeypatch):
    monkeypatch.setattr(rows, "_SAMPLE_CELLS", 0)
    monkeypatch.setattr(rows, "_CHUNK_CELLS", 0)
    values = rng.normal(size=20_000)
    rare = np.arange(20_000) == np.setdiff1d(np.arange(20_000), rows.sample_rows(20_000, 2))[0]
    features = encoded(table(x=values, rare=rare, kind=[f"k{row % 40:02}" for row in range(20_000)]))
    np.testing.assert_allclose(features[:, 0], values, atol=0.1)
    np.testing.assert_array_equal(features[:, 1], rare)
    np.testing.assert_array_equal(features[:, 2:].argmax(axis=1), np.arange(20_000) % 40)


@pytest.mark.parametrize("size", [4, 500])
def test_the_reduction_keeps_the_products_of_low_rank_rows(rng, size):
    graph = with_matrix(csr_array(rng.poisson(0.2, (4, 150))[rng.integers(4, size=60)]))
    encoder = encoder_for(graph)
    few = reduced(graph, encoder, reduction_for(graph, encoder, size))
    assert (few.shape, few.dtype) == ((60, min(size, 150)), np.float32)
    np.testing.assert_allclose(few @ few.T, encoded(graph) @ encoded(graph).T, atol=1e-4)
