"""Give types to columns of text: numbers, flags, dates and lists."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from itertools import product

import polars as pl

from vicinal.errors import InputError

# In a column of numbers, flags or dates, these mean that the cell is empty.
_GAPS = [
    spell(word)
    for word in (
        "",
        "NA",
        "N/A",
        "n.a.",
        "NaN",
        "<NA>",
        "NaT",
        "null",
        "none",
        "unknown",
        "missing",
        "?",
        "-",
        "--",
    )
    for spell in (str, str.lower, str.upper, str.title)
] + [".", "\N{EN DASH}", "\N{EM DASH}", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?"]
CODE = r"^\s*(0\d+|-?\d{16,}|\+\d{8,})\s*$"  # zip codes, card and phone numbers: a float would spoil them
_SAMPLE_CELLS = 200_000
NOTATIONS = ("decimal point", "decimal comma", "day first", "month first")

Parser = Callable[[pl.Expr], pl.Expr]  # gives null for text that is not of its kind


def _integer(text: pl.Expr, digits: int = 15) -> pl.Expr:
    """Read only integers that would be written back the same."""
    number = text.cast(pl.Int64, strict=False)
    return pl.when(number.cast(pl.String).str.head(digits) == text).then(number)


def _float(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Float64, strict=False)


def _flag(text: pl.Expr) -> pl.Expr:
    word = text.str.strip_chars().str.to_lowercase()
    return pl.when(word.is_in(["true", "false"])).then(word == "true")


def _formatted(text: pl.Expr, point: str, group: str) -> pl.Expr:
    """Read numbers as spreadsheets show them: -1,234.50, (5), 12 %, $3."""
    bare = (
        text.str.normalize("NFKC")
        .str.replace_all("\N{MINUS SIGN}", "-")
        .str.replace(r"^(.*\d)-$", "-${1}")
        .str.replace_all(r"^\s*(-?)\s*\p{Sc}?\s*|\s*[\p{Sc}%]?\s*$", "${1}")
        .str.replace(r"^\(\p{Sc}?([^-].*)\)$", "-${1}")
    )
    separator = rf"[{group}'\u{{2019}} ]"
    fits = bare.str.contains(
        rf"^[+-]?([1-9]\d{{0,2}}({separator}\d{{3}})+|\d*)([{point}]\d*)?([eE][+-]?\d+)?$"
    )
    number = _float(bare.str.replace_all(separator, "").str.replace(point, ".", literal=True))
    return pl.when(fits).then(pl.when(text.str.contains("%")).then(number / 100).otherwise(number))


_exact_integer = partial(_integer, digits=20)
_PARSERS: dict[str, Parser] = {
    "integer": _integer,
    "float": _float,
    "flag": _flag,
    "padded integer": lambda text: _integer(text.str.strip_chars()),
    "decimal point": partial(_formatted, point=".", group=","),
    "decimal comma": partial(_formatted, point=",", group="."),
}


def parsed(
    text: pl.LazyFrame,
    verbatim: Collection[str] = (),
    decimal_comma: bool = False,
    notation: dict[str, str] | None = None,
) -> pl.DataFrame:
    """Collect columns of text, as numbers or flags where every cell allows it.

    Columns in `verbatim` change type only if they would be written back the same. A sample picks the
    types, so that the file is converted as it streams; rows that contradict it join the sample.
    """
    names = text.collect_schema().names()
    text = text.rename({name: f"c{position}" for position, name in enumerate(names)})  # no name is a pattern
    exact = {f"c{position}" for position, name in enumerate(names) if name in verbatim}
    notation = {} if notation is None else notation
    stated = {
        f"c{place}": notation[name] for place, name in enumerate(names) if notation.get(name) in _PARSERS
    }
    sample_rows = max(100, _SAMPLE_CELLS // max(1, len(names)))
    sample = _collect(text.head(sample_rows))
    while True:
        parsers, with_gaps = _parsers_for(sample, exact, decimal_comma, stated)
        columns = {name: parse(pl.col(name)) for name, parse in parsers.items()}
        misfits = [
            column.is_null() & (~_is_gap(pl.col(name)) if name in with_gaps else pl.col(name).is_not_null())
            for name, column in columns.items()
        ]
        frame = _collect(text.with_columns(**columns, misfit=pl.any_horizontal(misfits or [False])))
        rows = frame.drop_in_place("misfit").arg_true()
        if rows.is_empty():
            frame.columns = names
            marks = {_PARSERS[mark]: mark for mark in NOTATIONS[:2]}
            notation |= {
                names[int(name[1:])]: marks[parse] for name, parse in parsers.items() if parse in marks
            }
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


def _collect(query: pl.LazyFrame) -> pl.DataFrame:
    # A scan that skips columns would not notice a row with too many cells.
    return query.collect(engine="streaming", optimizations=pl.QueryOptFlags(projection_pushdown=False))


def _is_gap(text: pl.Expr) -> pl.Expr:
    return text.is_null() | text.str.strip_chars().is_in(_GAPS)


def _parsers_for(
    sample: pl.DataFrame, exact: set[str], decimal_comma: bool, stated: dict[str, str]
) -> tuple[dict[str, Parser], set[str]]:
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
    coded = value.str.contains(CODE).any() & ~value.str.contains(r"\d[.,]\d").any()
    kinds = list(_PARSERS)
    if decimal_comma:  # then 1.234 is over a thousand
        kinds.insert(kinds.index("float"), kinds.pop(kinds.index("decimal comma")))
    chosen |= dict.fromkeys(set(free) - set(cells["variable"].unique()), _integer)  # empty so far
    cells = cells.filter(~coded.over(column))
    for name, mark in stated.items():
        if (
            cells.filter(column == name)
            .select(_PARSERS[mark](value).is_not_null().all() & (pl.len() > 0))
            .item()
        ):
            chosen[name] = _PARSERS[mark]
            cells = cells.filter(column != name)
    for kind in kinds:
        if cells.is_empty():
            break
        fitting = (
            cells.select(column, fits=_PARSERS[kind](value).is_not_null())
            .group_by(column)
            .agg(pl.all().all())
        )
        names = fitting.filter("fits")["variable"]
        chosen |= dict.fromkeys(names, _PARSERS[kind])
        cells = cells.filter(~column.is_in(names.implode()))
    return chosen, with_gaps


_DAY = re.compile(
    r"\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{1,4}\b|\d{4}-\d\d-\d\dT|[A-Za-z]{3,9} \d\d?, \d{4}"
)
_TIMES = (" %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %I:%M:%S %p", " %I:%M %p")
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d-%b-%Y", "%d %B %Y", "%B %d, %Y", "%d-%b-%y")
_DAYS_EITHER_WAY = ("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y")


def with_structure(column: pl.Series, name: str, notation: dict[str, str]) -> pl.Series:
    """Return a column of text as dates or lists, if every cell is one."""
    first = next((cell.strip() for cell in column.drop_nulls().head(1000) if cell.strip() not in _GAPS), "")
    if not (first.startswith("[") or _DAY.match(first)):
        return column
    text = column.str.strip_chars().replace(list(set(_GAPS)), [None])
    structured = _lists(text) if first.startswith("[") else _dates(text, name, notation)
    return column if structured is None else structured


def _lists(text: pl.Series) -> pl.Series | None:
    """Read lists as JSON, Python and NumPy print them."""
    if not text.str.contains(r"^\[[^\[\]]*\]$").all():
        return None
    inner = text.str.strip_chars("[] \n")
    numbers = inner.str.extract_all(r"[^\s,]+").cast(pl.List(pl.Float64), strict=False)
    if not numbers.explode(empty_as_null=False, keep_nulls=False).has_nulls():
        return (
            numbers if inner.str.contains(r"[.eEn]").any() else numbers.cast(pl.List(pl.Int64), strict=False)
        )
    with suppress(pl.exceptions.PolarsError):
        return text.str.json_decode(pl.List(pl.String))
    items = inner.str.extract_all(r"""\s*("(\\.|[^"\\])*"|'(\\.|[^'\\])*'|[^,]+)""")
    return items.list.eval(pl.element().str.strip_chars().str.replace(r"""(?s)^["'](.*)["']$""", "${1}"))


def _dates(text: pl.Series, name: str, notation: dict[str, str]) -> pl.Series | None:
    text = text.str.replace(r"(\d)T(\d)", "${1} ${2}").str.replace(r" ?(Z|UTC)$", "+00:00")
    timed = text.str.contains(r"\d:\d")
    if timed.any():
        text = text.zip_with(timed, text + " 00:00:00")
    head = text.drop_nulls().head(20)

    def read(cells: pl.Series, day: str) -> pl.Series | None:
        if "%Y" in day and not cells.str.contains(r"\d{4}").all():
            return None
        if not timed.any():
            dates = cells.str.to_date(day, strict=False)
        else:
            tries = [cells.str.to_datetime(day + time, strict=False, time_unit="us") for time in _TIMES]
            dates = pl.select(pl.coalesce(one.dt.replace_time_zone(None) for one in tries)).to_series()
        return dates if dates.null_count() == cells.null_count() else None

    for formats in (*product(_DAYS), _DAYS_EITHER_WAY):
        likely = [day for day in formats if read(head, day) is not None]
        by_order = {
            "month first" if day.startswith("%m") else "day first": dates
            for day in likely
            if (dates := read(text, day)) is not None
        }
        if (stated := notation.get(text.name)) in by_order:
            return by_order[stated]
        readings = list(by_order.values())
        if len(readings) == 1 and formats is _DAYS_EITHER_WAY:
            notation[text.name] = next(iter(by_order))
        if len(readings) > 1 and len(doubtful := text.filter(readings[0] != readings[1])):
            raise InputError(
                f"{name}: in the column {text.name!r}, {doubtful[0]!r} may have the day or the month first. "
                f"Write the dates as 2024-01-31, or pass --ignore {text.name!r}."
            )
        if readings:
            return readings[0]
    return None


def numbers_in(column: pl.Series) -> pl.Series:
    """Return the cells that are numbers as Float64, and the others as null."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return pl.repeat(None, len(column), dtype=pl.Float64, eager=True)
    text = pl.lit(column.cast(pl.String))
    return pl.select(
        pl.coalesce(_PARSERS["decimal point"](text), _PARSERS["decimal comma"](text))
    ).to_series()
