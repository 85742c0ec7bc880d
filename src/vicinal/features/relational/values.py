"""A table's columns as numbers that can be summarised."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.features.coders.base import as_text, converted
from vicinal.features.coders.numbers import as_numbers, is_number
from vicinal.features.coders.vectors import holds_vectors, vector_size
from vicinal.features.coders.words import is_text
from vicinal.graph.database import DAY, Database, Relation

Categories = dict[str, list[str]]  # by "table.column", those that get a share
Sample = tuple[np.ndarray, int | None]  # rows, and the time of the last

LABEL = ""  # the key of the classes or tags whose past is summarised

_MARKS = ("negative", "empty")
WORDS, ITEMS, VECTOR = "words", "items", "vector"  # the readings that are pooled

_READ_AS = " is read as"
_NAMES = {
    "number": "{}",
    "length": "length of {}",
    "hour": "hour of {}",
    "negative": "{} = negative",
    "empty": "{} = empty",
}
_MOST_ELEMENTS = 16  # of a vector, each of which is summarised as a number
_MOST_CATEGORIES, _LEAST_SHARE, _LEAST_ROWS = 8, 0.01, 5
_SAMPLE = 50_000
_CHECKPOINTS = [32 * 4**power for power in range(13)]  # counts of rows, fixed so that later rows move none
_LARGEST = 1e30  # float32 sums of such values stay finite
_WORDS = (pl.String, pl.Categorical, pl.Enum)


@dataclass(frozen=True)
class Value:
    """A number for each row of a table, in which NaN is a gap. See `Derived` for the attributes."""

    name: str
    source: str
    read: Callable[[], np.ndarray]
    is_flag: bool = False
    since: int | None = None


@dataclass(frozen=True)
class Values:
    """
    Attributes:
        categories: names every column that is summarised, and under a second key its `readings`, such as
            "number", "hour" or a place in a vector. A model file keeps it, so no type is guessed twice.
        since: by column and category, the time by which it had become common.
        timed: whether a date is read as the days before its row's own time.
    """

    categories: Categories
    since: dict[tuple[str, str], int] = field(default_factory=dict)
    timed: bool = False

    @classmethod
    def learn(cls, database: Database, until: int | None = None) -> "Values":
        """Find each column's common categories, in the rows dated up to `until`.

        They are also found in the first 32 of those rows, the first 128 and so on, for earlier fits.
        """
        learnt = cls({}, {}, until is not None)
        for table in database.tables.values():
            samples = _samples(table, until)
            for column in table.columns:
                if until is not None and not _is_filled_by(until, column, table):
                    continue
                source, latest = f"{table.name}.{column.name}", column.gather(samples[-1][0])
                names, readings = list[str](), list[str]()
                if column.dtype in _WORDS:
                    names = learnt._found(source, column, samples, _common)
                    readings = ["length"] * (not names and is_text(latest.cast(pl.String)))
                elif column.dtype.is_integer() and latest.drop_nulls().unique().sort().to_list() == [0, 1]:
                    names = ["1"]
                elif is_number(column.dtype):
                    marks = learnt._found(source, column, samples, _marks)
                    readings = ["number", *(mark for mark in _MARKS if mark in marks)]
                elif column.dtype in (pl.Date, pl.Datetime):
                    readings = ["date"]
                if not learnt.timed:  # a history has many summaries of each, and no room for more
                    readings += _further_readings(latest, is_node=bool(database.links_to(table.name)))
                if names or readings:
                    learnt.categories[source] = names
                    learnt.categories[source + _READ_AS] = [*dict.fromkeys(readings)]
        return learnt

    def _found(
        self, source: str, column: pl.Series, samples: list[Sample], find: Callable[[pl.Series], list[str]]
    ) -> list[str]:
        found: dict[str, int | None] = {}
        for rows, time in samples:
            found |= {name: time for name in find(column.gather(rows)) if name not in found}
        self.since.update({(source, name): time for name, time in found.items() if time is not None})
        return [*found]

    def readings(self, source: str) -> list[str]:
        return self.categories.get(source + _READ_AS, [])

    def conformed(self, database: Database, labelled: str) -> Database:
        """Return a new database with its columns as training spelled them. Refuse it if one is gone."""
        tables = dict(database.tables)
        for source in (key.removesuffix(_READ_AS) for key in self.categories if key.endswith(_READ_AS)):
            name = max((name for name in tables if source.startswith(f"{name}.")), key=len, default=labelled)
            column, columns = source.removeprefix(f"{name}."), tables[name].columns
            if name == labelled or column in columns:  # the model itself asks for its own table's columns
                continue
            if not (alike := [own for own in columns.columns if own.casefold() == column.casefold()]):
                raise InputError(
                    f"The model was trained with the column {source}, which is missing. Add it, even if "
                    "empty, or train again."
                )
            tables[name] = replace(tables[name], columns=columns.rename({alike[0]: column}))
        return replace(database, tables=tables)

    def of(self, table: Relation) -> Iterator[Value]:
        for name in table.columns.columns:
            source = f"{table.name}.{name}"
            column = table.columns.get_column(name).alias(source)
            for category in self.categories.get(source, ()):
                read, since = partial(_is_equal, column, category), self.since.get((source, category))
                yield Value(f"{name} = {category}", source, read, True, since)
            for reading in self.readings(source):
                if reading == "date" and (not self.timed or table.times is not None):
                    read = partial(days_before, table.times if self.timed else 0, column)
                    yield Value(f"days since {name}" if self.timed else name, source, read)
                elif reading in _NAMES or reading.isdigit():
                    title = _NAMES.get(reading, f"{{}}[{reading}]").format(name)
                    read, since = partial(_numbers, column, reading), self.since.get((source, reading))
                    yield Value(title, source, read, reading in _MARKS, since)


def _further_readings(cells: pl.Series, is_node: bool) -> list[str]:
    """What is too wide to summarise is pooled, unless its rows are nodes: paths then carry it."""
    dtype, filled = cells.dtype, cells.drop_nulls()
    if not len(filled):
        return []
    readings, pooled = _marks(cells, ["empty"]), []
    if dtype == pl.Datetime and filled.dt.hour().n_unique() > 2:
        readings.append("hour")
    elif dtype in _WORDS and filled.n_unique() > _MOST_CATEGORIES:
        is_repeated = filled.n_unique() < 0.9 * len(filled)
        pooled = [WORDS] if is_text(filled.cast(pl.String)) else [ITEMS] * is_repeated
    elif isinstance(dtype, pl.List | pl.Array) and not dtype.inner.is_nested():
        size = holds_vectors(filled, dtype.inner) and vector_size(filled)
        if size and size <= _MOST_ELEMENTS:
            readings += map(str, range(size))
        else:
            pooled = [VECTOR if size else ITEMS]
    return readings if is_node else readings + pooled


def days_before(times: np.ndarray | int | None, dates: pl.Series) -> np.ndarray:
    """Return the days from each date to its time. A date that has not yet come is a gap."""
    stamps = converted(dates, pl.Datetime("us"), "dates").to_physical().cast(pl.Float64).to_numpy()
    if not isinstance(times, np.ndarray):
        return (stamps / DAY).astype(np.float32)
    return np.where(stamps <= times, (times - stamps) / DAY, np.nan).astype(np.float32)


def gathered(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return values[..., rows], where the row -1 gives a gap."""
    gap = np.full((*values.shape[:-1], 1), np.nan, np.float32)
    return np.concatenate([values, gap], axis=-1).take(rows, axis=-1)


def _is_filled_by(until: int, column: pl.Series, table: Relation) -> bool:
    if table.times is None:
        return column.count() > 0
    return bool(((table.times <= until) & column.is_not_null().to_numpy()).any())


def _samples(table: Relation, until: int | None) -> list[Sample]:
    """Return the rows to learn from at each checkpoint, from the earliest, each with its time."""
    if until is None or table.times is None:
        rows = np.arange(table.height)
        if until is not None and table.columns.width:  # a blank row may be a node that only later edges name
            rows = rows[
                table.columns.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
            ]
        return [(rows[:: len(rows) // _SAMPLE + 1], None)]
    rows = table.by_time[: np.count_nonzero(table.times <= until)]
    ends = [(end, int(table.times[rows[end - 1]])) for end in _CHECKPOINTS if end <= len(rows)]
    # The later half of a checkpoint's rows shows best what is common by then.
    return [(rows[end // 2 : end : end // _SAMPLE + 1], time) for end, time in (*ends, (len(rows), until))]


def _common(cells: pl.Series) -> list[str]:
    counts = cells.cast(pl.String).alias("name").drop_nulls().value_counts()
    common = counts.filter(pl.col("count") >= max(_LEAST_ROWS, _LEAST_SHARE * len(cells)))
    names = common.sort(-pl.col("count").cast(pl.Int64), "name")["name"].head(_MOST_CATEGORIES).to_list()
    return names[:1] if counts.height == 2 and not cells.null_count() else names  # of two, one says it all


def _marks(cells: pl.Series, marks: Iterable[str] = _MARKS) -> list[str]:
    """A refund or a gap may mean more than the mean shows, where some rows have one and some do not."""
    least = max(_LEAST_ROWS, _LEAST_SHARE * len(cells))
    return [mark for mark in marks if least <= _numbers(cells, mark).sum() <= len(cells) - least]


def _is_equal(column: pl.Series, name: str) -> np.ndarray:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:  # as a later file's cells may be read
        number = pl.Series([name]).cast(pl.Float64, strict=False)
        return (column.cast(pl.Float64) == number).fill_null(False).cast(pl.Float32).to_numpy()
    return column.cast(pl.String).eq_missing(name).cast(pl.Float32).to_numpy()


def _numbers(column: pl.Series, reading: str) -> np.ndarray:
    if reading == "empty":
        column = column.is_null()
    elif reading == "negative":
        column = (as_numbers(column) < 0).fill_null(False)
    elif reading == "length":
        column = as_text(column).str.len_chars()
    elif reading == "hour":
        column = converted(column, pl.Datetime("us"), "dates").dt.hour()
    elif reading.isdigit():
        lists = converted(column, pl.List(pl.Float64), "lists of numbers")
        column = lists.list.get(int(reading), null_on_oob=True)
    return as_numbers(column).cast(pl.Float32).clip(-_LARGEST, _LARGEST).to_numpy()
