"""A table whose columns are known before its cells are read."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError
from vicinal.io.formats import headers
from vicinal.io.formats.cells import lossless, parsed
from vicinal.io.formats.columns import Typist
from vicinal.runtime.memory import require_memory


class Table:
    """What every format has in common.

    Attributes:
        name: what messages call it.
        untyped: its text may stand for numbers and flags, as in a CSV file.
        text_only: even an id's or a label's type is open, as where there is nothing but text.
        semicolons: they split its cells, as they do where numbers have a decimal comma.
        top: its first rows as text, from any header on; empty if the format says which row is the header.
        preamble: the rows above those, except comments.
        layout: the choices that were made in reading its text.
        comment_rows: how many of its rows, as last read, were comments. They are read as blank.
        first_row: the number that the user sees beside the first row of data.
        title: the column of the names that a drawing shows, which come back with the predictions.
    """

    name: str
    columns: list[str]
    untyped = False
    text_only = False
    semicolons = False
    has_header = True
    first_row = 1
    title: str | None = None
    top: Sequence[Sequence[str]] = ()
    preamble: Sequence[Sequence[str]] = ()
    layout: Mapping[str, Any] = {}
    comment_rows = 0

    @cached_property
    def notation(self) -> dict[str, str]:
        """By column, one of `cells.NOTATIONS`. Set before reading, it settles a doubt; reading adds to it."""
        return {}

    @cached_property
    def remarks(self) -> dict[str, str]:
        """By column, a warning about what reading left out."""
        return {}

    def find(self, typed: str, option: str) -> str:
        return headers.find_column(self.columns, typed, self.name, option)

    def read(
        self, columns: Sequence[str] | None = None, verbatim: Collection[str] = (), lenient: bool = False
    ) -> pl.DataFrame:
        """Return typed columns, blank rows included. Those in `verbatim` keep their spelling.

        If `lenient`, a column takes the type of most of its cells, and the others become gaps.
        """
        verbatim = [*verbatim, *filter(None, [self.title])]
        try:
            frame = self._read(self.columns if columns is None else columns, verbatim)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise unreadable(self.name, error) from error
        exact = frame.select(cs.by_name(verbatim, require_all=False))
        typist = Typist(self.name, self.notation, self.remarks, self.untyped, self.semicolons, lenient)
        typed = typist.typed([column for column in frame if column.name not in exact])
        return frame.with_columns(*map(lossless, exact if self.text_only else []), *typed)

    def head(self, rows: int) -> "Table":
        """Return the first rows, as a sample to weigh readings on."""
        raise NotImplementedError

    def relaid(self, **layout: Any) -> "Table":
        """Return this table with its text laid out otherwise, as far as its format leaves that open."""
        return self

    def only(self, columns: Sequence[str]) -> "Table":
        """Return a table that can be pickled, and need hold no more than these columns."""
        return self

    def _read(self, columns: Sequence[str], verbatim: Collection[str]) -> pl.DataFrame:
        raise NotImplementedError


class FrameTable(Table):
    """A table that Polars holds or can scan."""

    def __init__(self, rows: pl.DataFrame | pl.LazyFrame, name: str, untyped: bool = False) -> None:
        self.name, self.untyped, self._in_memory = name, untyped, isinstance(rows, pl.DataFrame)
        self._rows = rows.lazy()
        while any(dtype == pl.Struct for dtype in self._rows.collect_schema().dtypes()):
            self._rows = self._rows.unnest(cs.struct(), separator=".")
        given = self._rows.collect_schema()
        self.columns = headers.column_names(given.names(), name)
        offsets = [
            pl.nth(position).dt.convert_time_zone("UTC")
            for position, dtype in enumerate(given.dtypes())
            if isinstance(dtype, pl.Datetime) and ":" in (dtype.time_zone or "")
        ]
        self._rows = self._rows.with_columns(offsets).rename(dict(zip(given, self.columns, strict=True)))

    def head(self, rows: int) -> Table:
        return FrameTable(self._rows.head(rows), self.name, self.untyped)

    def count(self) -> int:
        return self._rows.select(pl.len()).collect().item()

    def slice(self, first: int, rows: int) -> Table:
        """Return some rows, which share this table's `notation` and `remarks`."""
        some = copy(self)
        some.notation, some.remarks = self.notation, self.remarks
        some._rows, some.first_row = self._rows.slice(first, rows), self.first_row + first
        return some

    def relaid(self, **layout: Any) -> Table:
        if layout.get("header", True) or not (self.top and self.has_header):
            return self
        rows = pl.concat(
            [pl.LazyFrame([self.top[0]], self.columns, orient="row"), self._rows.cast(pl.String)]
        )
        names = {name: headers.unnamed(position) for position, name in enumerate(self.columns)}
        table = FrameTable(rows.rename(names), self.name, self.untyped)
        table.has_header, table.first_row, table.text_only = False, self.first_row - 1, True
        return table

    def only(self, columns: Sequence[str]) -> Table:
        rows = self._rows.select(cs.by_name(columns) - cs.object())
        some = FrameTable(rows.collect() if self._in_memory else rows, self.name, self.untyped)
        some.notation, some.remarks = self.notation, self.remarks
        return some

    def _read(self, columns: Sequence[str], verbatim: Collection[str]) -> pl.DataFrame:
        cells = self.count() * len(columns)
        check_fits(4 * cells, self.name)
        frame = self._rows.select(cs.by_name(columns)).collect()
        texts = frame.select(cs.string() - cs.by_name(verbatim, require_all=False))
        return frame.with_columns(parsed(texts.lazy())) if self.untyped and texts.width else frame


def row_counts(table: Table, filled: pl.Series, totals: int = 0) -> dict[str, int]:
    """Say what became of each row of a table that has been read. `filled` marks those that are not blank."""
    above, data = table.first_row - 1 - table.has_header, int(filled.sum())
    return {
        "data": data - totals,
        "header": int(table.has_header and table.first_row > 1),
        "title": max(above, 0),
        "comment": table.comment_rows,
        "total": totals,
        "blank": len(filled) - data - table.comment_rows,
    }


def filled_rows(frame: pl.DataFrame) -> pl.Series:
    """Return a flag for each row: false if all its cells are blank."""
    if not frame.width or any(_is_never_blank(column) for column in frame):
        return pl.repeat(True, frame.height, eager=True)
    frame = frame.with_columns(cs.float().fill_nan(None))
    filled = pl.any_horizontal((~cs.string()).is_not_null(), cs.string().str.contains(r"\S").fill_null(False))
    return frame.select(filled).to_series()


def _is_never_blank(column: pl.Series) -> bool:
    return not (
        column.dtype == pl.String or column.has_nulls() or (column.dtype.is_float() and column.is_nan().any())
    )


def check_fits(least_bytes: float, name: str) -> None:
    require_memory(least_bytes, f"Reading {name}", "Use fewer rows, or leave columns out with --ignore.")


def unreadable(name: str, error: BaseException) -> InputError:
    reason = str(error).strip().partition("\n")[0][:200].rstrip(".")
    return InputError(
        f"{name} cannot be read: {reason}. Check that it is whole, and that its extension is right."
    )
