"""The same values get the same type, whichever source holds them."""

from collections.abc import Callable, Collection, Sequence
from functools import cache

import polars as pl
import polars.selectors as cs

from vicinal.io.formats.base import FrameTable, Table

MAX_KEY_BYTES = 32  # longer blobs are files or images, which no model reads
UUID = r"^([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})$"


class UniformTable(Table):
    """A database's table, loaded when first read. Its text may stand for numbers, as in a CSV file."""

    untyped = True

    def __init__(self, name: str, columns: list[str], load: Callable[[], Table]) -> None:
        self.name, self.columns, self._load = name, columns, cache(load)

    @classmethod
    def of(cls, table: Table) -> Table:
        return table if table.untyped else cls(table.name, table.columns, lambda: table)

    def head(self, rows: int) -> Table:
        return UniformTable(self.name, self.columns, lambda: self._load().head(rows))

    def only(self, columns: Sequence[str]) -> Table:
        return self._table_of(columns).only(columns)

    def _read(self, columns: Sequence[str], verbatim: Collection[str]) -> pl.DataFrame:
        return self._table_of(columns)._read(columns, verbatim)

    def _table_of(self, columns: Sequence[str]) -> Table:
        stored = self._load().read(columns, verbatim=columns)
        stored = stored.with_columns(cs.datetime(time_zone="*").dt.convert_time_zone("UTC"))
        return FrameTable(pl.DataFrame(map(uniform, stored)), self.name, untyped=True)


def uniform(column: pl.Series) -> pl.Series:
    """Return decimals as numbers, and UUIDs and other short bytes as text."""
    if isinstance(column.dtype, pl.BaseExtension):
        column = column.ext.storage()
    if isinstance(column.dtype, pl.Decimal):
        return numbers_in(column.cast(pl.String))
    if column.dtype == pl.Binary and (column.bin.size() <= MAX_KEY_BYTES).all():
        digits = column.bin.encode("hex")
        is_uuid = (column.bin.size() == 16).all()
        return digits.str.replace(UUID, "$1-$2-$3-$4-$5") if is_uuid else digits.str.replace("^", "0x")
    return column


def numbers_in(decimals: pl.Series) -> pl.Series:
    """Read the text of exact numbers. Whole ones may be keys, and so lose no digit."""
    if decimals.str.contains(r"[^-\d]").any():
        return decimals.cast(pl.Float64, strict=False)
    whole = decimals.cast(pl.Int64, strict=False)
    return whole if whole.count() == decimals.count() else decimals
