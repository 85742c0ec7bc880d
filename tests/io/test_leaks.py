import shlex
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import vicinal
from vicinal import Graph, InputError
from vicinal.graph.labels import Labels
from vicinal.io.leaks import without_leaks

RNG = np.random.default_rng(0)
TRUTH = np.sort(RNG.choice(3, 600, p=[0.6, 0.3, 0.1]))  # sorted, as tables often are
NOISE = RNG.random(600)
KNOWN = pl.lit(pl.Series(RNG.random(600) < 0.3))
truth, noise = pl.lit(pl.Series(TRUTH)), pl.lit(pl.Series(NOISE))


SPARE = pl.lit(pl.Series(RNG.random(600)))
PROSE = pl.lit(pl.Series([" ".join(f"w{word}" for word in RNG.zipf(1.3, 12)) for _ in TRUTH]))
slipped = pl.when(noise < 0.05).then((truth + 1 + (SPARE < 0.5)) % 3).otherwise(truth)


def table(column, known=KNOWN):
    return pl.select(
        id=pl.int_range(600), label=pl.when(known).then(truth), other=truth + 3 * noise, x=column
    )


def read(column, known=KNOWN, **options):
    return Graph.from_tables(table(column, known), label="label", **options)


def either(condition, one, other):
    return pl.when(condition).then(pl.lit(one)).otherwise(pl.lit(other))


def verdict(column, values, task="class"):
    """What becomes of a column beside these label values."""
    graph = Graph.from_tables({"id": range(len(values)), "x": pl.Series(column, nan_to_null=True)}, id="id")
    try:
        checked = without_leaks(replace(graph, labelling=Labels(values, pl.Series("label", []), task)))
    except InputError:
        return "asked"
    return "left out" if checked.left_out else "kept"


LEAKS = {
    "a copy": pl.when(KNOWN).then(truth),
    "other words": pl.when(KNOWN).then(truth.replace_strict({0: "z", 1: "a", 2: "m"})),
    "finer codes": pl.when(KNOWN).then(truth + 3 * (4 * noise).cast(int)),
    "one class as a flag": pl.when(KNOWN).then(truth == 2),
    "a score": pl.when(KNOWN).then(truth + noise / 2),
    "a remark": pl.when(KNOWN).then(pl.format("class {} by reviewer {}", truth, noise)),
    "a remark that ends with it": pl.when(KNOWN).then(pl.format("reviewer {} says c{}", noise, truth)),
    "a list": pl.when(KNOWN).then(pl.concat_list(truth)),
    "with slips": pl.when(KNOWN).then(pl.when(noise < 0.04).then(0).otherwise(truth)),
    "a second opinion": pl.when(KNOWN).then(pl.when(noise < 0.12).then((truth + 1) % 3).otherwise(truth)),
    "with gaps": pl.when(KNOWN & (noise < 0.6)).then(truth),
    "filled for one class": pl.when(KNOWN & (truth == 2)).then(noise),
    "a filler for the rest": pl.when(KNOWN).then(truth).otherwise(-1),
    "false for the rest": KNOWN & (truth == 1),
    "a few of the rest filled": pl.when(KNOWN | (noise < 0.02)).then(truth),
    "two fillers": pl.when(KNOWN)
    .then(pl.format("c{}", truth))
    .otherwise(either(noise < 0.5, "new", "queued")),
    "three fillers and a few filled": pl.when(KNOWN | (SPARE < 0.02))
    .then(truth)
    .otherwise(-1 - (3 * noise).cast(int)),
    "a filler that is also a class": pl.when(KNOWN).then(truth).otherwise(0),
    "a date for one class": pl.when(KNOWN & (truth == 1)).then((900 * noise).cast(int).cast(pl.Date)),
    "a vector": pl.when(KNOWN).then(pl.concat_list(truth + noise / 2, noise)),
    "a code where the others have none": pl.when(KNOWN & (truth == 1))
    .then(pl.format("case{}", noise))
    .otherwise(pl.lit("none")),
}
IS_MARKED = KNOWN & (truth == 1)
DOUBTFUL = {
    "a date that some of the rest have": pl.when((KNOWN | (noise < 0.2)) & (truth == 1)).then(
        (900 * SPARE).cast(int).cast(pl.Date)
    ),
    "half of the rest filled": pl.when(KNOWN | (noise < 0.4)).then(truth),
    "an item of a list": pl.concat_list(PROSE.str.split(" "), either(IS_MARKED, "banned", "web")),
    "a word in a text": pl.format("{} {}", PROSE, either(IS_MARKED, "Banned!", "")),
    "two wordings": pl.format(
        "{} {}",
        PROSE,
        pl.when(IS_MARKED).then(either(noise < 0.5, "gelöscht", "is_shut")).otherwise(pl.lit("")),
    ),
    "a value that replaces the usual ones": pl.when(IS_MARKED).then(9).otherwise((3 * noise).cast(int)),
}
STRONG = {
    "category": pl.format("d{}", slipped),
    "category with gaps": pl.when(SPARE < 0.6).then(slipped),
    "number": truth + 1.1 * noise,
    "flag": slipped == 2,
    "text": pl.format("{} topic{}", PROSE, slipped),
    "name in the order of the table": pl.format("user-{}", pl.int_range(1000, 1600)),
}
RANK = pl.select(truth=truth, spare=SPARE).select(pl.col("spare").rank().over("truth")).to_series()
DRAWS = {
    "at random": KNOWN,
    "equal by class": pl.lit(RANK <= 25),
    "three a class": pl.lit(RANK <= 3),
    "mostly one class": pl.when(truth == 1).then(0.7).otherwise(0.05) > SPARE,
    "all but a few": SPARE > 0.02,
}
HONEST = {
    "noise on labelled rows": pl.when(KNOWN).then(noise),
    "one value on labelled rows": pl.when(KNOWN).then(pl.lit("checked")),
    "idle remarks on labelled rows": pl.when(KNOWN).then(pl.format("seen by {}", (9 * noise).cast(int))),
    "a split": pl.when(KNOWN).then(pl.lit("train")).otherwise(pl.lit("test")),
    "a strong attribute": truth + 1.2 * noise,
    "a rare flag": (truth == 2) & (noise < 0.1),
    "mostly empty everywhere": pl.when(noise < 0.04).then(truth + noise),
    "free text on labelled rows": pl.when(KNOWN).then(PROSE),
    "ids on labelled rows": pl.when(KNOWN).then(pl.format("case {}", noise)),
    "empty lists": pl.lit([], pl.List(pl.String)),
    "lists of records": pl.concat_list(pl.struct(a=noise)),
    "lists of bytes": pl.lit([b"\xff"]),
    "lists of durations": pl.concat_list(pl.duration(days=1)),
    "huge numbers": pl.lit(10**30, pl.Int128),
    "constant": pl.lit(1),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_column_that_tells_the_label_only_where_it_is_known_is_left_out(name):
    graph = read(LEAKS[name])
    assert graph.attributes.columns == ["other"]
    assert list(graph.left_out) == ["x"]
    assert "'x' was left out" in graph.notes[0]


@pytest.mark.parametrize("name", HONEST)
def test_other_columns_stay(name):
    graph = read(HONEST[name])
    assert (graph.attributes.columns, graph.notes) == (["other", "x"], ())


def test_a_column_that_matches_the_label_on_all_rows_stays_with_a_warning():
    graph = read(2 - truth)
    assert graph.attributes.columns == ["other", "x"]
    assert "--ignore 'x'" in graph.notes[0]


def test_a_leak_is_found_in_a_tiny_table():
    nodes = {"id": range(6), "label": ["a", "b", "a", "b", None, None], "x": [1, 0, 1, 0, None, None]}
    assert list(Graph.from_tables(nodes, label="label").left_out) == ["x"]


def test_the_search_can_be_turned_off():
    nodes = {"id": range(5), "label": ["a", "b", "a", "b", None], "x": [1, 0, 1, 0, None]}
    assert Graph.from_tables(nodes, label="label", find_leaks=False).attributes.columns == ["x"]


def test_a_good_attribute_stays_when_the_one_unlabelled_node_lacks_it():
    nodes = {"id": range(601), "label": [*TRUTH.tolist(), None], "x": [*(TRUTH + NOISE).tolist(), None]}
    assert Graph.from_tables(nodes, label="label").attributes.columns == ["x"]


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_column_that_could_be_either_is_asked_about(name):
    with pytest.raises(InputError, match=r"'x'.*--ignore 'x'.*--keep 'x'"):
        read(DOUBTFUL[name])


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("name", STRONG)
def test_a_strong_column_stays_however_the_classes_were_drawn(name, draw):
    assert read(STRONG[name], DRAWS[draw]).attributes.columns == ["other", "x"]


@pytest.mark.parametrize("shared", [0, 1])
def test_a_good_column_is_not_left_out_when_the_new_rows_share_a_value(shared):
    is_new = (truth == shared) & (slipped == shared) & (SPARE < 0.1)
    assert vicinal.inspect(table(slipped, ~is_new), label="label")["columns"][1]["left_out"] is None


@pytest.mark.parametrize("column", [LEAKS["a copy"], DOUBTFUL["a word in a text"], 2 - truth])
def test_keep_settles_it(column):
    graph = read(column, keep="x")
    assert (graph.attributes.columns, graph.notes, graph.schema.keep) == (["other", "x"], (), ("x",))


def test_keep_names_a_column():
    with pytest.raises(InputError, match="Did you mean 'other'"):
        read(noise, keep="othre")


def test_the_advice_works_in_a_shell():
    name = "user's $tatus, now"
    nodes = table(DOUBTFUL["half of the rest filled"]).rename({"x": name})
    with pytest.raises(InputError) as asked:
        Graph.from_tables(nodes, label="label")
    flag, typed = shlex.split(str(asked.value).rpartition("pass ")[2].removesuffix("."))
    assert flag == "--keep"
    assert name in Graph.from_tables(nodes, label="label", keep=typed).attributes


def test_inspect_describes_the_question_and_compare_asks_it():
    nodes = table(DOUBTFUL["a word in a text"])
    assert "--keep 'x'" in vicinal.inspect(nodes, label="label")["warnings"][0]
    with pytest.raises(InputError, match="--keep 'x'"):
        vicinal.compare(nodes, label="label", models="lr", fractions=0.8, trials=1)


def test_a_copy_of_many_small_classes_is_found():
    classes = np.resize(np.arange(100), 1000)
    values = np.where(np.arange(1000) < 200, classes, -1)
    assert verdict(np.where(values < 0, 7, 37 * classes % 100), values) == "asked"
    assert verdict(37 * classes % 100, values) == "kept"


def test_a_rare_class_is_found_in_a_table_that_is_sampled():
    rng = np.random.default_rng(0)
    is_rare, is_known = rng.random(100_000) < 0.004, rng.random(100_000) < 0.5
    values = np.where(is_known, is_rare, -1)
    assert verdict(np.where(is_rare & is_known, rng.random(100_000), np.nan), values) == "left out"
    assert verdict(np.where(is_rare, rng.random(100_000), np.nan), values) == "kept"


@pytest.mark.parametrize("zeros", [0, 0.8])
def test_numbers(zeros):
    rng = np.random.default_rng(0)
    amounts, is_known = rng.lognormal(size=900) * (rng.random(900) > zeros), rng.random(900) < 0.3
    values, near = np.where(is_known, amounts, np.nan), amounts * rng.lognormal(0, 0.1, 900)
    assert verdict(np.where(is_known, near, np.nan), values, "number") == "left out"
    assert verdict(np.where(is_known, near, 0), values, "number") == "left out"
    assert verdict(np.where(is_known | (rng.random(900) < 0.4), near, -1), values, "number") == "asked"
    assert verdict(near, values, "number") == "kept"
    assert verdict(np.where(is_known, rng.random(900), np.nan), values, "number") == "kept"


def test_a_close_measure_stays_when_the_largest_numbers_are_the_known_ones():
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=900)
    values = np.where(amounts + rng.normal(0, 0.3, 900) > 0.8, amounts, np.nan)
    assert verdict(amounts + rng.normal(0, 0.05, 900), values, "number") == "kept"


def test_tags():
    rng = np.random.default_rng(0)
    tags, is_known = rng.random((900, 8)) < 0.2, rng.random(900) < 0.3
    values = np.where(is_known[:, None], tags, -1).astype(np.int8)
    lists = [[f"t{tag}" for tag in np.flatnonzero(row)] for row in tags]
    copied = [row if shown else [] for row, shown in zip(lists, is_known, strict=True)]
    assert verdict(copied, values, "tags") == "left out"
    assert verdict(tags[:, 3] & is_known, values, "tags") == "left out"
    assert verdict(lists, values, "tags") == verdict(tags[:, 3], values, "tags") == "kept"


def test_positives_alone():
    rng = np.random.default_rng(0)
    is_positive, draws = rng.random(3000) < 0.06, rng.random(3000)
    is_known = is_positive & (rng.random(3000) < 0.5)
    values = np.where(is_known, 1, -1)
    assert verdict(np.where(is_known | (draws < 0.001), draws, np.nan), values, "positive") == "left out"
    assert verdict(np.where(is_known, "confirmed", "open"), values, "positive") == "left out"
    assert verdict(np.where(is_known, 2 + draws, draws), values, "positive") == "asked"
    assert verdict(is_positive, values, "positive") == "kept"
    assert verdict(is_positive + draws, values, "positive") == "kept"


def test_keep_is_saved_with_the_schema(tmp_path):
    path = tmp_path / "schema.toml"
    vicinal.inspect(table(LEAKS["a copy"]), label="label", keep="x", save_schema=path)
    assert read(LEAKS["a copy"], schema=path).attributes.columns == ["other", "x"]
