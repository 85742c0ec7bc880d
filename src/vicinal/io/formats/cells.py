"""Convert plain numbers and flags as a file streams. Other text is left to `columns`."""

from collections.abc import Callable, Collection
from functools import partial

import polars as pl
import polars.selectors as cs

from vicinal.io.formats.dates import ORDERS
from vicinal.io.formats.numerals import CODE, EITHER_MARK, MARKS

# In a column of numbers, flags or dates, these mean that the cell is empty.
_GAP_WORDS = ("", "NA", "N/A", "n.a.", "NaN", "<NA>", "NaT", "null", "none", "unknown", "missing")
GAPS = [
    *(spell(word) for word in _GAP_WORDS for spell in (str, str.lower, str.upper, str.title)),
    *("?", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?"),
]
_SAMPLE_CELLS = 200_000
TEXT = "text"  # keeps a column that is not plain numbers or flags as it is
NOTATIONS = (*MARKS, *ORDERS, TEXT)

Parser = Callable[[pl.Expr], pl.Expr]  # gives null for text that is not of its kind


def _integer(text: pl.Expr, digits: int = 15) -> pl.Expr:
    """Read only integers that would be written back the same."""
    number = text.cast(pl.Int64, strict=False)
    return pl.when(number.cast(pl.String).str.head(digits) == text).then(number)


def _float(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Float64, strict=False)


def flag(text: pl.Expr) -> pl.Expr:
    word = text.str.strip_chars().str.to_lowercase()
    return pl.when(word.is_in(["true", "false"])).then(word == "true")


_exact_integer = partial(_integer, digits=20)


def parsed(text: pl.LazyFrame, verbatim: Collection[str] = ()) -> pl.DataFrame:
    """Collect columns of text, as numbers or flags where every cell allows it.

    Columns in `verbatim` change type only if they would be written back the same. A sample picks the
    types, so that the file is converted as it streams; rows that contradict it join the sample.
    """
    names = text.collect_schema().names()
    text = text.rename({name: f"c{position}" for position, name in enumerate(names)})  # no name is a pattern
    exact = {f"c{position}" for position, name in enumerate(names) if name in verbatim}
    sample_rows = max(100, _SAMPLE_CELLS // max(1, len(names)))
    sample = _collect(text.head(sample_rows))
    while True:
        parsers, with_gaps = _parsers_for(sample, exact)
        columns = {name: parse(pl.col(name)) for name, parse in parsers.items()}
        misfits = [
            column.is_null() & (~_is_gap(pl.col(name)) if name in with_gaps else pl.col(name).is_not_null())
            for name, column in columns.items()
        ]
        frame = _collect(text.with_columns(**columns, misfit=pl.any_horizontal(misfits or [False])))
        rows = frame.drop_in_place("misfit").arg_true()
        if rows.is_empty():
            frame.columns = names
            return frame
        del frame
        chosen = rows.gather_every(len(rows) // (20 * sample_rows) + 1).implode()
        contrary = text.with_row_index().filter(pl.col("index").is_in(chosen)).drop("index")
        sample = sample.vstack(_collect(contrary))


def lossless(values: pl.Series) -> pl.Series:
    """Return text as integers or flags if they would be written back the same, else unchanged."""
    if values.dtype != pl.String or values.null_count() == len(values):
        return values
    if values.is_in(["true", "false"]).all():
        return values == "true"
    integers = values.to_frame("text").select(_exact_integer(pl.col("text"))).to_series()
    return integers.alias(values.name) if integers.null_count() == values.null_count() else values


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Return `frame` with lists as JSON text and categories as text, for formats of plain cells."""
    as_json = [
        pl.when(pl.col(name).is_not_null())
        .then(pl.struct(v=pl.col(name)).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}"))
        .alias(name)
        for name, dtype in frame.schema.items()
        if dtype.is_nested()
    ]
    return frame.with_columns(*as_json, (cs.categorical() | cs.enum()).cast(pl.String))


def _collect(query: pl.LazyFrame) -> pl.DataFrame:
    # A scan that skips columns would not notice a row with too many cells.
    return query.collect(engine="streaming", optimizations=pl.QueryOptFlags(projection_pushdown=False))


def _is_gap(text: pl.Expr) -> pl.Expr:
    return text.is_null() | text.str.strip_chars().is_in(GAPS)


def _parsers_for(sample: pl.DataFrame, exact: set[str]) -> tuple[dict[str, Parser], set[str]]:
    """Return each column's first parser that reads all of its sample, and the columns that spell out gaps."""
    chosen: dict[str, Parser] = {
        name: _exact_integer
        for name in exact
        if lossless(sample[name]).dtype == pl.Int64 or sample[name].null_count() == sample.height
    }
    free = [name for name in sample.columns if name not in exact]
    if not free:
        return chosen, set()
    value, column = pl.col("value"), pl.col("variable")
    cells = sample.select(free).unpivot().drop_nulls().unique()
    with_gaps = set(cells.filter(_is_gap(value))["variable"].unique())
    cells = cells.filter(~_is_gap(value))
    chosen |= dict.fromkeys(set(free) - set(cells["variable"].unique()), _integer)  # empty so far
    is_marked = value.str.contains(".", literal=True)
    shows_a_point = (is_marked & ~value.str.contains(EITHER_MARK)).any()
    is_doubtful = (is_marked | value.str.contains(CODE)).any() & ~shows_a_point
    cells = cells.filter(~is_doubtful.over(column))
    for parse in (_integer, _float, flag):
        fitting = cells.select(column, fits=parse(value).is_not_null()).group_by(column).agg(pl.all().all())
        names = fitting.filter("fits")["variable"]
        chosen |= dict.fromkeys(names, parse)
        cells = cells.filter(~column.is_in(names.implode()))
    return chosen, with_gaps
