"""Find each table's key, and the row that a key's value names."""

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.graph.database import NO_ROW
from vicinal.io.databases import names
from vicinal.io.databases.drafts import Columns, Draft, Drafts
from vicinal.io.formats import headers
from vicinal.io.formats.base import Table
from vicinal.io.formats.cells import lossless
from vicinal.io.inference.ids import alike, as_text, check_ids, is_blank, match_ids, positions_in
from vicinal.io.inference.nodes import could_be_ids, ends_with_totals, merge_repeats
from vicinal.text import counted

_GLANCE = 2000  # rows that show most columns to have repeats
_LINE_WORDS = {"line", "item", "seq", "sequence", "position", "version", "lap"}


def evident_key(draft: Draft, drafts: Drafts) -> Columns:
    """Return the column named as this table's ids; else a first column of ids that are no other table's."""
    columns = [
        name for name in draft.frame.columns if name not in draft.used and can_be_ids(draft.frame[name])
    ]
    others = [name for name in drafts if name != draft.name]

    def is_foreign(column: str) -> bool:
        rival = max((names.closeness(column, other) for other in others), default=0)
        return rival > names.closeness(column, draft.name)

    def rank(column: str) -> int:
        if not names.stem(column):
            return 5 if names.says_id(column) else 1
        close = names.closeness(column, draft.name)
        is_own = close in (1, 3) or (close == 2 and column == columns[0])
        return is_own * (4 if names.says_id(column) else 3 if names.may_be_id(column) else 2)

    first = [name for name in columns if name not in headers.ROW_NUMBERS][:1]
    named = sorted(filter(rank, columns), key=lambda name: -rank(name))
    for name in dict.fromkeys([*(name for name in named if rank(name) > 2), *first, *named]):
        column = draft.frame[name]
        if is_foreign(name) or (rank(name) < 3 and not _looks_like_ids(column)):
            continue
        if is_unique(column.to_frame()) or (rank(name) > 3 and _is_nearly_unique(draft.frame, name)):
            return (name,)
    return ()


def _looks_like_ids(column: pl.Series) -> bool:
    return names.may_be_id(column.name) or (column.dtype == pl.String and could_be_ids(column))


def _is_nearly_unique(frame: pl.DataFrame, name: str) -> bool:
    """Blank ids and rows that were saved twice are faults of a key, and no sign that it is none."""
    filled = frame.filter(~is_blank(frame[name]))
    count = filled[name].n_unique()
    return count > 0.9 * filled.height or (count > 0.3 * filled.height and count == filled.n_unique())


def can_be_ids(column: pl.Series) -> bool:
    if column.dtype.is_float() or column.dtype.is_decimal():
        return bool((column.head(_GLANCE).cast(pl.Float64).fill_nan(None) % 1 == 0).all())
    return column.dtype.is_integer() or column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null)


def is_unique(columns: pl.DataFrame) -> bool:
    parts = (columns.head(_GLANCE), columns)
    if columns.width == 1:
        return all(part.to_series().n_unique() == part.height for part in parts)
    return all(part.n_unique() == part.height for part in parts)


def leading_key(draft: Draft) -> Columns:
    """Return the first two or three columns, if only together they tell the rows apart."""
    leading = [name for name in draft.frame.columns if name not in headers.ROW_NUMBERS][:3]
    for count, name in enumerate(leading, 1):
        is_counter = bool(_LINE_WORDS & {*names.words(name)})
        if not (
            can_be_ids(draft.frame[name]) and (names.may_be_id(name) or is_counter or name in draft.used)
        ):
            break
        if is_unique(draft.frame[leading[:count]]):
            return tuple(leading[:count]) if count > 1 else ()
    return ()


def tidy_key(draft: Draft, notes: list[str]) -> None:
    """Leave one row for each value of the key, and no row of totals."""
    frame, key = draft.frame, list(draft.key)
    for name in key:
        check_ids(frame[name], draft.table.name)
    if draft.table.untyped and frame.height and ends_with_totals(frame, key[0], None, None):
        notes.append(f"{draft.name}: the last row, {frame[key[0]][-1]!r}, holds totals and was left out.")
        frame = frame.head(-1).with_columns(lossless(frame[key[0]].head(-1)))
    blank, merged = blanks(frame[key]), list[str]()
    if blank.any():
        notes.append(f"{draft.name} has {counted(int(blank.sum()), 'row')} with no {'+'.join(key)!r}.")
    filled = frame.filter(~blank) if blank.any() else frame
    if not is_unique(filled[key]):
        frame = merge_repeats(filled, key, draft.table.name, merged, "--key").vstack(frame.filter(blank))
        notes += [f"{draft.name}: {note.replace('node ', '')}" for note in merged]
    draft.frame = frame


def add_ids(draft: Draft, new: pl.Series) -> None:
    """Add a row, with no attributes, for each of these values of the key."""
    ids = draft.frame[draft.key[0]]
    typed = as_text(new).cast(ids.dtype, strict=False)
    ids, typed = (ids, typed) if as_text(typed).equals(as_text(new)) else alike(ids, new)
    draft.frame = pl.concat([draft.frame.with_columns(ids), typed.to_frame(ids.name)], how="diagonal")


def blanks(columns: pl.DataFrame) -> np.ndarray:
    """Flag the rows in which any of these columns is empty."""
    flags = (is_blank(one.cast(pl.String) if one.dtype == pl.Categorical else one) for one in columns)
    return np.logical_or.reduce([flag.to_numpy() for flag in flags])


def check_filled(ids: pl.DataFrame, table: Table) -> None:
    if len(empty := np.flatnonzero(blanks(ids))):
        raise InputError(
            f"{table.name}: row {empty[0] + table.first_row} has no id in {'+'.join(ids.columns)!r}. "
            "Fill it in, or delete the row."
        )


def rows_named(wanted: pl.DataFrame, key: pl.DataFrame, name: str) -> np.ndarray:
    """Return the row of `key` that each row of `wanted` names, in any spelling, or `NO_ROW`; int32."""
    if wanted.width == 1:
        rows = _positions(wanted.to_series(), key.to_series(), name)
    else:
        ours, theirs = np.zeros(wanted.height, np.int64), np.zeros(key.height, np.int64)
        for column, part in zip(wanted, key, strict=True):
            values = part.unique(maintain_order=True)
            found = _positions(column, values, name)
            ours = np.where((found == NO_ROW) | (ours == NO_ROW), NO_ROW, ours * len(values) + found)
            combined = pl.Series(theirs * len(values) + _positions(part, values, name))
            ours, theirs = (
                positions_in(codes, combined).astype(np.int64) for codes in (pl.Series(ours), combined)
            )
        rows = ours.astype(np.int32)
    rows[blanks(wanted)] = NO_ROW
    return rows


def _positions(wanted: pl.Series, ids: pl.Series, name: str) -> np.ndarray:
    check_ids(wanted, name)
    wanted, ids = (one.fill_nan(None) if one.dtype.is_float() else one for one in (wanted, ids))
    return match_ids(wanted, ids, name)
