"""A table's columns as numbers that can be summarised."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from vicinal.features.coders.numbers import is_number
from vicinal.features.coders.words import is_text
from vicinal.graph.database import DAY, Database, Relation

Categories = dict[str, list[str]]  # by "table.column", those that get a share; none for a number
Sample = tuple[np.ndarray, int | None]  # rows, and the time of the last

LABEL = ""  # the key of the classes or tags whose past is summarised

_MARKED = " is"  # ends the key of the kinds of number that a column has, of those in `_MARKS`
_MARKS = ("negative", "empty")

_MOST_CATEGORIES, _LEAST_SHARE, _LEAST_ROWS = 8, 0.01, 5
_SAMPLE = 50_000
_CHECKPOINTS = 4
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
        categories: names every column that is summarised. A model file keeps it.
        since: by column and category, the time by which it had become common.
        timed: whether a date is read as the days before its row's own time.
    """

    categories: Categories
    since: dict[tuple[str, str], int] = field(default_factory=dict)
    timed: bool = False

    @classmethod
    def learn(cls, database: Database, until: int | None = None) -> "Values":
        """Find each column's common categories, in the rows dated up to `until`.

        They are also found in the first half of those rows, the first quarter and so on, for earlier fits.
        """
        learnt = cls({}, {}, until is not None)
        for table in database.tables.values():
            samples = _samples(table, until)
            for column in table.columns:
                source = f"{table.name}.{column.name}"
                latest = column.gather(samples[-1][0])
                if column.dtype in _WORDS:
                    found = learnt._found(source, column, samples, _common)
                    if found or is_text(latest.cast(pl.String)):
                        learnt.categories[source] = found
                elif column.dtype.is_integer() and latest.drop_nulls().unique().sort().to_list() == [0, 1]:
                    learnt.categories[source] = ["1"]
                elif is_number(column.dtype) or column.dtype in (pl.Date, pl.Datetime):
                    learnt.categories[source] = []
                    if column.dtype.is_numeric() and (
                        marks := learnt._found(source, column, samples, _marks)
                    ):
                        learnt.categories[source + _MARKED] = marks
        return learnt

    def _found(
        self, source: str, column: pl.Series, samples: list[Sample], find: Callable[[pl.Series], list[str]]
    ) -> list[str]:
        found: dict[str, int | None] = {}
        for rows, time in samples:
            found |= {name: time for name in find(column.gather(rows)) if name not in found}
        self.since.update({(source, name): time for name, time in found.items() if time is not None})
        return [*found]

    def of(self, table: Relation) -> Iterator[Value]:
        for column in table.columns:
            source = f"{table.name}.{column.name}"
            if names := self.categories.get(source):
                for name in names:
                    read, since = partial(_is_equal, column, name), self.since.get((source, name))
                    yield Value(f"{column.name} = {name}", source, read, True, since)
            elif source in self.categories and column.dtype in (pl.Date, pl.Datetime):
                if not self.timed or table.times is not None:
                    read = partial(days_before, table.times if self.timed else 0, column)
                    yield Value(f"days since {column.name}" if self.timed else column.name, source, read)
            elif source in self.categories:
                name = f"length of {column.name}" if column.dtype in _WORDS else column.name
                yield Value(name, source, partial(_numbers, column), column.dtype == pl.Boolean)
                for mark in (each for each in _MARKS if each in self.categories.get(source + _MARKED, [])):
                    read, since = partial(_is_marked, column, mark), self.since.get((source, mark))
                    yield Value(f"{column.name} = {mark}", source, read, True, since)


def days_before(times: np.ndarray | int | None, dates: pl.Series) -> np.ndarray:
    """Return the days from each date to its time. A date that has not yet come is a gap."""
    stamps = dates.cast(pl.Datetime("us")).to_physical().cast(pl.Float64).to_numpy()
    if not isinstance(times, np.ndarray):
        return (stamps / DAY).astype(np.float32)
    return np.where(stamps <= times, (times - stamps) / DAY, np.nan).astype(np.float32)


def gathered(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return values[..., rows], where the row -1 gives a gap."""
    gap = np.full((*values.shape[:-1], 1), np.nan, np.float32)
    return np.concatenate([values, gap], axis=-1).take(rows, axis=-1)


def _samples(table: Relation, until: int | None) -> list[Sample]:
    """Return the rows to learn from at each checkpoint, from the earliest, with the time of their last."""
    if until is None or table.times is None:
        return [(np.arange(0, table.height, table.height // _SAMPLE + 1), None)]
    rows = table.by_time[: np.count_nonzero(table.times <= until)]
    ends = [end for halvings in range(_CHECKPOINTS, -1, -1) if (end := len(rows) >> halvings)]
    # The later half of a checkpoint's rows shows best what is common by then.
    return [(rows[end // 2 : end : end // _SAMPLE + 1], int(table.times[rows[end - 1]])) for end in ends] or [
        (rows, None)
    ]


def _common(cells: pl.Series) -> list[str]:
    counts = cells.cast(pl.String).alias("name").drop_nulls().value_counts()
    common = counts.filter(pl.col("count") >= max(_LEAST_ROWS, _LEAST_SHARE * len(cells)))
    names = common.sort(-pl.col("count").cast(pl.Int64), "name")["name"].head(_MOST_CATEGORIES).to_list()
    return names[:1] if counts.height == 2 and not cells.null_count() else names  # of two, one says it all


def _marks(cells: pl.Series) -> list[str]:
    """A refund or a gap may mean more than the mean shows, where some rows have one and some do not."""
    least = max(_LEAST_ROWS, _LEAST_SHARE * len(cells))
    return [mark for mark in _MARKS if least <= _is_marked(cells, mark).sum() <= len(cells) - least]


def _is_marked(column: pl.Series, mark: str) -> np.ndarray:
    numbers = _numbers(column)
    return (numbers < 0 if mark == "negative" else np.isnan(numbers)).astype(np.float32)


def _is_equal(column: pl.Series, name: str) -> np.ndarray:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:  # as a later file's cells may be read
        number = pl.Series([name]).cast(pl.Float64, strict=False)
        return (column.cast(pl.Float64) == number).fill_null(False).cast(pl.Float32).to_numpy()
    return column.cast(pl.String).eq_missing(name).cast(pl.Float32).to_numpy()


def _numbers(column: pl.Series) -> np.ndarray:
    if column.dtype in _WORDS:
        column = column.cast(pl.String).str.len_chars()
    elif column.dtype == pl.Duration:
        column = column.dt.total_microseconds() / DAY
    return column.cast(pl.Float32, strict=False).clip(-_LARGEST, _LARGEST).to_numpy()
