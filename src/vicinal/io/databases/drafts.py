"""The tables of a database while it is being read, and the names that users type for their columns."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError, suggest
from vicinal.io.databases import names
from vicinal.io.formats import headers
from vicinal.io.formats.base import FrameTable, Table, filled_rows
from vicinal.io.inference.attributes import plain_attributes
from vicinal.io.inference.layouts import notes_on

NONE = "none"  # after "=", says that there is no key, link or time
Columns = tuple[str, ...]


@dataclass(eq=False)
class Draft:
    """
    Attributes:
        exact: the columns that keep their spelling when `frame` is read, as ids must.
        used: the columns that play a part, and so are not learnt from.
        left_out: by column, why it is not learnt from.
    """

    name: str
    table: Table
    key: Columns = ()
    exact: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)
    left_out: dict[str, str] = field(default_factory=dict)
    times: np.ndarray | None = None
    time_name: str | None = None

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The rows that are not blank. An ignored column is read only if it plays a part."""
        wanted = [name for name in self.table.columns if name in self.exact or name not in self.left_out]
        frame = self.table.read(wanted, verbatim=self.exact, lenient=True)
        return frame if (filled := filled_rows(frame)).all() else frame.filter(filled)

    @property
    def free(self) -> list[str]:
        """The columns that have no part yet."""
        return [name for name in self.frame.columns if name not in self.used and name not in self.left_out]

    def typed(self, columns: Iterable[str]) -> pl.DataFrame:
        """Return these columns as attributes are typed, even those that were read as they are spelled."""
        frame = self.frame.select(cs.by_name(list(columns)))
        spelled = frame.select(cs.string() & cs.by_name(self.exact, require_all=False))
        if not spelled.width:
            return frame
        table = FrameTable(spelled, self.table.name, self.table.untyped)
        table.semicolons = self.table.semicolons
        table.notation, table.remarks = self.table.notation, self.table.remarks
        return frame.with_columns(table.read(lenient=True))

    def settle_types(self) -> None:
        """Type the columns that were read as they are spelled, and turned out not to be ids."""
        self.frame = self.frame.with_columns(self.typed(self.free))
        self.exact -= {*self.free}

    def attributes(self) -> pl.DataFrame:
        """Return the columns to learn from, in types that every source can hold: a flag is 0 or 1."""
        frame = self.frame.select(cs.by_name(self.free))
        codes = [
            whole.cast(pl.String)
            for column in frame.select(cs.numeric())
            if names.holds_codes(column.name)
            and (whole := column.cast(pl.Int64, strict=False)).eq_missing(column.fill_nan(None)).all()
        ]
        frame = plain_attributes(frame.with_columns(codes), self.left_out, self.table)
        return frame.with_columns(
            (cs.integer() | cs.boolean()).cast(pl.Int64, strict=False), cs.float().cast(pl.Float64)
        )

    @property
    def notes(self) -> list[str]:
        return [*notes_on(self.table), *(f"{self.name}: {remark}" for remark in self.table.remarks.values())]


Drafts = dict[str, Draft]


def made_of(name: str, frame: pl.DataFrame) -> Draft:
    """Return a table that the source does not have. Its key is all its columns."""
    draft = Draft(name, FrameTable(frame, name), tuple(frame.columns), used={*frame.columns})
    draft.frame = frame
    return draft


def spelled(table: str, columns: Columns) -> str:
    return f"{table}.{'+'.join(columns)}" if columns else f"{table}={NONE}"


def unused_name(name: str, taken: Collection[str]) -> str:
    return unused_name(f"{name} values", taken) if name in taken else name


def table_named(drafts: Drafts, typed: str, option: str) -> Draft:
    if len(found := headers.matching_columns(list(drafts), typed)) != 1:
        raise InputError(f"There is no table {typed!r} (for {option}). {suggest(typed, drafts)}")
    return drafts[found[0]]


def columns_named(drafts: Drafts, typed: str) -> list[tuple[Draft, Columns]]:
    """Return what "TABLE.COL" or "TABLE.COL+COL" names. With no "TABLE.", in each table that has it."""
    cuts = [place for place, letter in enumerate(typed) if letter == "."]
    qualified = [
        (drafts[name], typed[cut + 1 :])
        for cut in cuts
        for name in headers.matching_columns(list(drafts), typed[:cut])
    ]
    for places in (qualified, [(draft, typed) for draft in drafts.values()]):
        if found := [(draft, own) for draft, rest in places if (own := _columns_in(draft.table, rest))]:
            return found
    return []


def _columns_in(table: Table, typed: str) -> Columns:
    if whole := headers.matching_columns(table.columns, typed):
        return (whole[0],)
    parts = [headers.matching_columns(table.columns, part) for part in typed.split("+")]
    several = tuple(found[0] for found in parts) if all(parts) else ()
    return several or tuple(headers.listed_columns(table.columns, typed))


def parts_of(entries: Iterable[str], drafts: Drafts) -> list[str]:
    """Split lists of names at their commas, but for an entry that is one column's name."""

    def parts(entry: str) -> list[str]:
        is_one = "," not in entry or any(len(own) == 1 for _, own in columns_named(drafts, entry))
        return [entry] if is_one else [part.strip() for part in entry.split(",")]

    return [part for entry in entries for part in parts(entry)]


def required(drafts: Drafts, typed: str, option: str) -> list[tuple[Draft, Columns]]:
    if found := columns_named(drafts, typed):
        return found
    every = [
        spelled(draft.name, (name,)) if "." in typed else name
        for draft in drafts.values()
        for name in draft.table.columns
    ]
    raise InputError(
        f"No table has a column {typed!r} (for {option}). {suggest(typed, dict.fromkeys(every))}"
    )


def stated(drafts: Drafts, entries: Iterable[str], option: str) -> dict[str, list[Columns]]:
    """Return, by table, the columns that entries such as "TABLE.COL" name: none for "TABLE=none"."""
    found: dict[str, list[Columns]] = {}
    for entry in entries:
        table, _, answer = entry.rpartition("=")
        if table and answer.casefold() == NONE:
            found[table_named(drafts, table, option).name] = []
            continue
        for draft, columns in required(drafts, entry, option):
            found.setdefault(draft.name, []).append(columns)
    return found
