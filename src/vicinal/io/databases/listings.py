"""The rows that the user lists and their labels, in the labelled table or in a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph.database import NO_ROW
from vicinal.graph.labels import Labels
from vicinal.graph.schema import Schema
from vicinal.io.databases import clock
from vicinal.io.databases.drafts import Columns, Draft
from vicinal.io.databases.keys import add_ids, check_filled, rows_named
from vicinal.io.formats import headers
from vicinal.io.formats.base import FrameTable, Table
from vicinal.io.inference.ids import few, positions_in
from vicinal.io.inference.label_files import id_column, read_label_file, rows_for, used_columns
from vicinal.io.inference.layouts import settled
from vicinal.io.inference.nodes import NodeRows, no_labels, read_nodes
from vicinal.io.inputs import has_column
from vicinal.text import counted

_FEWEST_ASKED = 50  # fewer empty labels in a file are gaps, and no list of the rows that matter


@dataclass
class Listing:
    """Cases before their moments are read.

    Attributes:
        rows: each case's row of `table`, whose columns `ids` name it.
        beside: a file of labels, or a table of ids at many moments; `lines` are the cases' rows in it.
        schema: with the choices made in reading the labels.
    """

    table: Draft
    ids: Columns
    rows: np.ndarray
    labels: Labels
    schema: Schema
    beside: Draft | None = None
    lines: np.ndarray | None = None
    asked: np.ndarray | None = None

    def holder(self, typed: str, option: str) -> tuple[Draft, pl.Series]:
        """Return the table that has a column, and each case's row in it, or null."""
        beside = self.beside
        if beside and (has_column(beside.table, typed) or not has_column(self.table.table, typed)):
            beside.table.find(typed, option)
            return beside, pl.Series(self.lines).replace(NO_ROW, None)
        self.table.table.find(typed, option)
        return self.table, pl.Series(self.rows)

    def column(self, typed: str, option: str) -> pl.Series:
        draft, rows = self.holder(typed, option)
        return draft.typed([draft.table.find(typed, option)]).to_series().gather(rows)


def mark_parts(draft: Draft, schema: Schema, set_aside: Sequence[str] = ()) -> None:
    """Keep the label, the moments and the columns to split by out of a table's attributes."""
    columns = draft.table.columns
    for typed in filter(None, [schema.label, schema.as_of, schema.known_at, *set_aside]):
        own = headers.matching_columns(columns, typed)
        draft.used |= {*own, *headers.listed_columns(columns, typed)}
        draft.left_out = {name: why for name, why in draft.left_out.items() if name not in draft.used}
        draft.exact |= {*own} if typed == schema.label else set()


def moments_in(draft: Draft, typed: str) -> np.ndarray:
    name = draft.table.find(typed, "--as-of")
    dates = draft.typed([name]).to_series()
    clock.check_dates(dates, f"{draft.table.name}: {name!r}", "--as-of")
    return clock.moments(dates, draft.frame[name])


def whole_table(table: Draft, ids: Columns, schema: Schema, notes: list[str]) -> Listing:
    """Every row is a case, with the label that it has."""
    rows = np.arange(table.frame.height)
    labels, schema = _labels_in(table, rows, rows, schema, notes)
    return Listing(table, ids, rows, labels, schema)


def _labels_in(
    draft: Draft, lines: np.ndarray, cases: np.ndarray, schema: Schema, notes: list[str]
) -> tuple[Labels, Schema]:
    """Read the labels on these lines. `cases` counts up from 0; the lines of one case make a list."""
    if not has_column(draft.table, schema.label) or not len(lines):
        return no_labels(int(cases.max(initial=-1)) + 1), schema
    columns = headers.listed_columns(draft.table.columns, schema.label)
    cells = draft.frame[columns or [draft.table.find(str(schema.label), "--label")]][lines]
    table = FrameTable(cells.with_columns(pl.Series("the case", cases)), draft.table.name)
    table.text_only = draft.table.text_only
    own = Schema(id="the case", label=schema.label, task=schema.task, unlabelled=schema.unlabelled)
    read = read_nodes(table, replace(own, spellings=schema.spellings), only_labels=True, several=not columns)
    notes += read.notes
    return read.labels, _with_choices(schema, read)


def _with_choices(schema: Schema, read: NodeRows) -> Schema:
    return replace(
        schema, **{name: read.choices[name] for name in ("label", "spellings") if name in read.choices}
    )


def from_file(
    file: Table,
    own: Columns,
    table: Draft,
    ids: Columns,
    schema: Schema,
    aside: list[str],
    notes: list[str],
    grows: bool,
) -> Listing:
    """Join a file of labels, whose columns `own` name the rows of `table`, if they are known.

    A table that `grows` has the ids that other rows name, even later ones. So it takes the file's too.
    """
    key = table.frame[list(ids)]
    file = settled(file, "labels", schema, key.to_series())
    file.notation.update({name: way for name, way in schema.notation.items() if name in file.columns})
    schema = replace(schema, layout=schema.layout | ({"labels": dict(file.layout)} if file.layout else {}))
    parts = [
        name for typed in (schema.as_of, schema.known_at, *aside) if typed for name in _named(file, typed)
    ]
    hint = replace(schema, id=None, label_id=own[0] if len(own) == 1 else schema.label_id)
    rows = np.arange(key.height)
    if len(ids) == 1 and not parts:
        given = read_label_file(file, hint, key.to_series())
        if given.labels.task == "tags" and not schema.task:
            _ask_if_dated(file, given)
        notes += given.notes
        labels = given.labels.of(lines := rows_for(key.to_series(), given, notes))
        schema = replace(_with_choices(schema, given), label_id=given.choices.get("label_id"))
        is_asking = ((lines >= 0) & ~labels.is_known).sum() >= _FEWEST_ASKED
        return Listing(table, ids, rows, labels, schema, asked=lines >= 0 if is_asking else None)
    own = own or (id_column(file, hint, key.to_series()),)
    schema = replace(schema, label=schema.label or _only_label(file, [*own, *parts]))
    schema = replace(schema, label_id=own[0] if len(own) == 1 else None)
    beside = Draft(file.name, file, exact={*own, *parts[:1]})
    mark_parts(beside, schema, aside)
    beside.left_out = dict.fromkeys({*file.columns} - beside.used - {*own}, "")
    is_dated = has_column(file, schema.as_of)
    grows = grows and is_dated and len(own) == 1
    found = _rows_of(beside, own, key, table.name, [] if grows else notes)
    if grows and len(new := beside.frame[own[0]].filter(found == NO_ROW).unique(maintain_order=True)):
        notes.append(f"No other row names {counted(len(new), 'id')} of {file.name}: {few(new)}.")
        add_ids(table, new)
        found = rows_named(beside.frame[list(own)], table.frame[list(ids)], file.name)
    lines = np.flatnonzero(found != NO_ROW)
    pairs = pl.DataFrame({"row": found, "moment": moments_in(beside, str(schema.as_of)) if is_dated else 0})[
        lines
    ]
    firsts = pairs.with_row_index().select(pl.col("index").first().over("row", "moment")).to_series()
    starts = firsts.unique(maintain_order=True)
    cases = positions_in(firsts, starts)
    if len(starts) < len(lines):
        lines, cases = _without_repeats(beside, own, lines, cases, schema, notes)
    labels, schema = _labels_in(beside, lines, cases, schema, notes)
    lines = np.flatnonzero(found != NO_ROW)[starts]
    schema = replace(schema, notation=schema.notation | file.notation)
    if is_dated:
        return Listing(table, ids, found[lines], labels, schema, beside, lines)
    place = np.full(key.height, NO_ROW)
    place[found[lines]] = np.arange(len(lines))
    place = place[rows_named(key, key, table.name)] if not table.key else place
    return Listing(table, ids, rows, labels.of(place), schema, beside, np.append(lines, NO_ROW)[place])


def _ask_if_dated(file: Table, given: NodeRows) -> None:
    """Several rows for an id are its tags, unless each has a date."""
    others = [name for name in file.columns if name not in (given.ids.name, given.labels.names.name)]
    dates = [column.name for column in file.head(100).read(others) if clock.is_date(column)] if others else []
    if dates and given.rows["data"] > len(given.ids):
        raise InputError(
            f"{file.name} has several rows for an id. If they are its labels at different moments, pass "
            f"{flag('as-of', dates[0])}. If they are its tags, pass --task tags."
        )


def _named(file: Table, typed: str) -> list[str]:
    return headers.matching_columns(file.columns, typed)[:1]


def _only_label(file: Table, taken: list[str]) -> str | None:
    others = [name for name in used_columns(file) if name not in (*taken, *headers.ROW_NUMBERS)]
    if others[1:] and not headers.usual_column(others, ["label"]):
        raise InputError(
            f"{file.name} has the columns {few(pl.Series(others), 10)}. Name the one to predict, "
            f"as in {flag('label', others[-1])}."
        )
    return headers.usual_column(others, ["label"]) or next(iter(others), None)


def _rows_of(beside: Draft, own: Columns, key: pl.DataFrame, table: str, notes: list[str]) -> np.ndarray:
    wanted, name = beside.frame[list(own)], beside.table.name
    if not wanted.height:
        raise InputError(f"{name} has no rows. It needs one for each label, and for each row to predict.")
    check_filled(wanted, beside.table)
    found = rows_named(wanted, key, name)
    if (missing := found == NO_ROW).any():
        strangers = wanted.filter(missing).to_series().unique(maintain_order=True)
        if missing.mean() > 0.9:
            raise InputError(
                f"{name} shares almost no id with {table}. It has {few(strangers)}, and {table} has "
                f"{few(key.to_series())}. Spell the ids alike, or name others with --label-id and --table."
            )
        notes.append(
            f"Left out {counted(int(missing.sum()), 'row')} of {name} with an id that {table} lacks: "
            f"{few(strangers)}."
        )
    return found


def _without_repeats(
    beside: Draft, own: Columns, lines: np.ndarray, cases: np.ndarray, schema: Schema, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Merge the lines that say the same. Different labels for one case are tags, if the user says so."""
    if schema.task == "tags":
        return lines, cases
    label = [name for name in beside.used if has_column(FrameTable(beside.frame[[name]], ""), schema.label)]
    said = beside.frame[lines].select(
        pl.Series(cases).alias(" "), *map(beside.frame[lines].get_column, label)
    )
    is_new = said.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
    if len(clashes := np.flatnonzero(pl.Series(cases[is_new]).is_duplicated())):
        id = ", ".join(map(repr, beside.frame[list(own)].row(int(lines[is_new][clashes[0]]))))
        raise InputError(
            f"{beside.table.name} gives {id} different labels{' at one moment' * bool(schema.as_of)}. "
            "Keep one of those rows. If a row may have several labels, pass --task tags."
        )
    notes.append(f"{counted(int((~is_new).sum()), 'repeated row')} of {beside.table.name} were merged.")
    return lines[is_new], cases[is_new]
