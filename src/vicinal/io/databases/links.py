"""The links between tables: those declared, those evident, and the rows that each joins."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph.database import NO_ROW, Link
from vicinal.io.databases import names
from vicinal.io.databases.drafts import (
    NONE,
    Columns,
    Draft,
    Drafts,
    columns_named,
    made_of,
    parts_of,
    required,
    spelled,
    table_named,
    unused_name,
)
from vicinal.io.databases.evidence import Ids, parent_of, targets_in
from vicinal.io.databases.keys import blanks, is_unique, leading_key, rows_named
from vicinal.io.formats import headers
from vicinal.io.formats.cells import GAPS, lossless
from vicinal.io.inference.ids import as_text, check_ids, distinct, few, in_order, plain
from vicinal.io.inference.labels import placeholders
from vicinal.text import counted

MAX_LINKS = 1_000
_SAMPLE_ROWS = 2_000
_FEWEST_ALIKE = 50  # smaller tables may have as many rows by chance


@dataclass(frozen=True)
class Reference:
    """A link, before its rows are looked up.

    Attributes:
        parent: None joins the rows that share a value, and "" says that there is no link.
        to: the parent's columns, if they may be others than its key.
        is_shared_value: the parent was made of the column's distinct values.
    """

    child: str
    columns: Columns
    parent: str | None
    to: Columns = ()
    is_shared_value: bool = False

    def spelled(self, drafts: Drafts) -> str:
        """Write it as `--link` takes it."""
        own = spelled(self.child, self.columns)
        if not self.parent:
            return own if self.parent is None else f"{own}={NONE}"
        is_key = self.to in ((), drafts[self.parent].key)
        return f"{own}={self.parent if is_key else spelled(self.parent, self.to)}"


def stated_links(drafts: Drafts, entries: Iterable[str]) -> list[Reference]:
    """Read the entries of `--link`. Of two for one column, the later holds."""
    found = {}
    for entry in (part for one in entries for part in ([one] if "=" in one else parts_of([one], drafts))):
        own, _, other = (entry, "", "") if columns_named(drafts, entry) else entry.rpartition("=")
        parent, to = _parent_named(drafts, other.strip()) if own and other else (None, ())
        for draft, columns in required(drafts, own or entry, "--link"):
            if draft.name != parent or columns != (to or draft.key) or "." in own:
                found[draft.name, columns] = Reference(draft.name, columns, parent, to)
    return list(found.values())


def _parent_named(drafts: Drafts, typed: str) -> tuple[str, Columns]:
    if typed.casefold() == NONE and typed not in drafts:
        return "", ()
    if "." in typed and not headers.matching_columns(list(drafts), typed):
        draft, columns = required(drafts, typed, "--link")[0]
        return draft.name, columns
    return table_named(drafts, typed, "--link").name, ()


def evident_links(drafts: Drafts, settled: list[Reference], keyed: Collection[str]) -> list[Reference]:
    """Return the links of the columns that `settled` does not speak of. The keys of the tables
    that are not `keyed` by the user or the source are corrected on the way.
    """
    taken = {(one.child, name) for one in settled for name in one.columns}
    targets, found = targets_in(drafts), []
    for draft in drafts.values():
        for name in draft.frame.columns:
            is_open = name in draft.key or name not in {*draft.used, *draft.left_out}
            if is_open and (draft.name, name) not in taken and (target := parent_of(draft, name, targets)):
                found.append(Reference(draft.name, (name,), target.draft.name, (target.column,)))
    for one in found:  # a first column of another table's ids may happen to have no repeats
        child, is_parent = drafts[one.child], any(other.parent == one.child for other in (*settled, *found))
        if child.key == one.columns and one.child not in keyed and not is_parent and names.stem(child.key[0]):
            child.key = ()
    found += _composite_links(drafts, [*settled, *found], taken)
    return found + _one_to_one(drafts, [*settled, *found])


def evident_lists(drafts: Drafts, settled: list[Reference]) -> list[Reference]:
    """Return the links of columns such as "author_ids", whose lists hold another table's ids."""
    taken, found = {(one.child, one.columns) for one in settled}, []
    for draft in drafts.values():
        for name in filter(names.may_be_id, draft.free if draft.key else ()):
            if draft.frame.schema[name] == pl.List and (draft.name, (name,)) not in taken:
                items = made_of(draft.name, draft.frame[[name]].explode(name, empty_as_null=False))
                items.key = ()
                if target := parent_of(items, name, targets_in(drafts)):
                    found.append(Reference(draft.name, (name,), target.draft.name, (target.column,)))
    return found


def _one_to_one(drafts: Drafts, known: list[Reference]) -> list[Reference]:
    """Link a table that has no other link, nor a name of its own kind, to one with just the same ids."""
    linked, found = {name for one in known for name in (one.child, one.parent)}, []
    plain = [one for one in drafts.values() if len(one.key) == 1 and not names.stem(one.key[0])]
    ids = {one: Ids(one.frame[one.key[0]]).codes for one in plain if one.frame.height >= _FEWEST_ALIKE}
    order = sorted(ids, key=lambda one: (one.name not in linked, not names.is_entity(one.name), one.name))
    for child in order:
        parent = next(one for one in order if np.array_equal(ids[one], ids[child]))
        if parent is not child and child.name not in linked and not names.is_entity(child.name):
            found.append(Reference(child.name, child.key, parent.name, parent.key))
    return found


def _composite_links(drafts: Drafts, known: list[Reference], taken: set[tuple[str, str]]) -> list[Reference]:
    linked, found = {(one.child, name) for one in known for name in one.columns}, list[Reference]()
    for parent in sorted(drafts.values(), key=lambda draft: (len(draft.name), draft.name)):
        is_wide = len(parent.key) > 1
        leading = parent.key if is_wide else tuple(parent.frame.columns[:2])
        children = [
            child
            for child in drafts.values()
            if child is not parent and _alike(child, leading) and (child.name, leading[-1]) not in taken
        ]
        if not children or (parent.key and not is_wide) or not (key := parent.key or leading_key(parent)):
            continue
        for child in children:
            columns = _alike(child, key)
            is_answer = any(one.child == parent.name and one.parent == child.name for one in found)
            # Two tables that both pair users with items do not point at each other.
            is_pairing = all((parent.name, name) in linked for name in key) and not is_wide
            if not columns or is_answer or (is_pairing and not _is_named_after(child, parent)):
                continue
            sample = child.frame[list(columns)].drop_nulls().head(_SAMPLE_ROWS)
            rows = rows_named(sample, parent.frame[list(key)], child.name)
            if len(rows) and (rows != NO_ROW).mean() >= 0.9:
                parent.key = key
                found.append(Reference(child.name, columns, parent.name, key))
    return found


def _alike(draft: Draft, columns: Columns) -> Columns:
    """Return a table's columns of the same names, if it has them all."""
    own = {headers.bare(name): name for name in draft.frame.columns}
    found = tuple(own.get(headers.bare(name), "") for name in columns)
    return found if all(found) else ()


def _is_named_after(child: Draft, parent: Draft) -> bool:
    return {*names.table_words(parent.name)[-1:]} < {*names.table_words(child.name)}


def without_lists(drafts: Drafts, references: list[Reference]) -> list[Reference]:
    """Give a linked column of lists a table of its own, with a row for each item and its holder."""
    found = []
    for one in references:
        child, column = drafts[one.child], one.columns[0]
        if one.parent == "" or not child.key or child.frame.schema.get(column) != pl.List or one.columns[1:]:
            found.append(one)
            continue
        name = unused_name(spelled(child.name, one.columns), drafts)
        drafts[name] = made_of(
            name, child.frame[[*child.key, column]].explode(column, empty_as_null=False).drop_nulls()
        )
        drafts[name].key = ()
        child.used.add(column)
        found += [Reference(name, child.key, child.name), replace(one, child=name)]
    return found


def with_shared_values(drafts: Drafts, references: list[Reference]) -> list[Reference]:
    """Add a table for the distinct values under each name given to `--link`, and return links to tables."""
    groups = defaultdict(list)
    for one in references:
        if one.parent is None:
            groups[tuple(map(headers.bare, one.columns))].append(one)
    found = [one for one in references if one.parent]
    for _, group in sorted(groups.items()):
        group.sort(key=lambda one: one.child)
        columns = group[0].columns
        for one in group:
            frame = drafts[one.child].frame
            drafts[one.child].frame = frame.with_columns(
                _joining(frame[name], one.child) for name in one.columns
            )
        parts = [drafts[one.child].frame[list(one.columns)] for one in group]
        if len(columns) == 1:
            values = lossless(in_order(distinct([part.to_series() for part in parts]))).to_frame(columns[0])
        else:
            texts = [pl.DataFrame(dict(zip(columns, map(as_text, part), strict=True))) for part in parts]
            values = pl.concat(texts).drop_nulls().unique().sort(pl.all())
        name = unused_name("+".join(columns), drafts)
        drafts[name] = made_of(name, values)
        found += [replace(one, parent=name, is_shared_value=True) for one in group]
    return found


def _joining(column: pl.Series, table: str) -> pl.Series:
    """Empty the cells that stand for no value, which would otherwise join their rows."""
    check_ids(column, table)
    if column.dtype.is_numeric():
        column = column.fill_nan(None) if column.dtype.is_float() else column
        return column.set(column == -1, None) if column.min() == -1 else column
    text = plain(column.cast(pl.String))
    values = text.drop_nulls().unique()
    short = values.filter(values.str.contains(r"^(\D{0,20}|-1|-9+)$"))
    return text.set(text.is_in([*GAPS, *placeholders({*short, "a", "b"})]), None)


def joined(reference: Reference, drafts: Drafts, notes: list[str]) -> Link:
    """Look up each row's parent."""
    child, parent = drafts[reference.child], drafts[str(reference.parent)]
    where, to = spelled(child.name, reference.columns), reference.to or parent.key
    if len(to) != len(reference.columns) and (alike := _alike(parent, reference.columns)):
        to = alike
    if len(to) != len(reference.columns):
        has = f"its key is {'+'.join(to)!r}" if to else "it has no evident key"
        example = spelled(parent.name, tuple(parent.frame.columns[: len(reference.columns)]))
        raise InputError(
            f"{where} cannot point at {parent.name}: {has}. Name the columns that it matches, as in "
            f"{flag('link', f'{where}={example}')}."
        )
    wanted, key = child.frame[list(reference.columns)], parent.frame[list(to)]
    if to != parent.key and not is_unique(key.drop_nulls()):
        raise InputError(
            f"{where} cannot point at {spelled(parent.name, to)}, whose values repeat. To join the rows that "
            f"share a value, pass {flag('link', where)} {flag('link', spelled(parent.name, to))}."
        )
    parent.key = parent.key or to
    rows = rows_named(wanted, key, child.name)
    if (missing := rows == NO_ROW).any():
        strangers = wanted.filter(missing & ~blanks(wanted)).to_series()
        parts = [f"is empty in {counted(int(missing.sum()) - len(strangers), 'row')}"]
        parts = parts if missing.sum() > len(strangers) else []
        if len(strangers):
            examples = few(strangers.unique(maintain_order=True), 3)
            parts.append(f"names no row of {parent.name} in {counted(len(strangers), 'row')} ({examples})")
        notes.append(f"{where} {', and '.join(parts)}.")
    child.used |= {*reference.columns}
    return Link(child.name, reference.columns, parent.name, rows)


def check_count(references: list[Reference]) -> None:
    if len(references) > MAX_LINKS:
        raise InputError(
            f"The tables have {len(references):,} links, and the limit is {MAX_LINKS:,}. "
            "Leave tables or columns out with --ignore."
        )
