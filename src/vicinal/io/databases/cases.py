"""The rows to label: their ids, labels and moments."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph.database import DAY, NEVER, NO_ROW, Cases
from vicinal.graph.labels import Labels
from vicinal.graph.schema import Schema
from vicinal.io.databases import clock
from vicinal.io.databases.drafts import Columns, Draft
from vicinal.io.databases.keys import blanks, rows_named
from vicinal.io.formats import headers
from vicinal.io.formats.base import FrameTable, Table
from vicinal.io.inference.attributes import plain_attributes
from vicinal.io.inference.ids import few, positions_in
from vicinal.io.inference.label_files import id_column, read_label_file, rows_for, used_columns
from vicinal.io.inference.layouts import settled
from vicinal.io.inference.nodes import NodeRows, no_labels, read_nodes
from vicinal.io.inputs import has_column
from vicinal.text import counted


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


def mark_parts(draft: Draft, schema: Schema, set_aside: list[str]) -> None:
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
    file: Table, own: Columns, table: Draft, ids: Columns, schema: Schema, aside: list[str], notes: list[str]
) -> Listing:
    """Join a file of labels, whose columns `own` name the rows of `table`, if they are known."""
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
        notes += given.notes
        labels = given.labels.of(rows_for(key.to_series(), given, notes))
        schema = replace(_with_choices(schema, given), label_id=given.choices.get("label_id"))
        return Listing(table, ids, rows, labels, schema)
    own = own or (id_column(file, hint, key.to_series()),)
    schema = replace(schema, label=schema.label or _only_label(file, [*own, *parts]))
    schema = replace(schema, label_id=own[0] if len(own) == 1 else None)
    beside = Draft(file.name, file, exact={*own, *parts[:1]})
    mark_parts(beside, schema, aside)
    beside.left_out = dict.fromkeys({*file.columns} - beside.used - {*own}, "")
    found = _rows_of(beside, own, key, table.name, notes)
    lines = np.flatnonzero(found != NO_ROW)
    is_dated = has_column(file, schema.as_of)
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


def check_filled(ids: pl.DataFrame, table: Table) -> None:
    if len(empty := np.flatnonzero(blanks(ids))):
        raise InputError(
            f"{table.name}: row {empty[0] + table.first_row} has no id in {'+'.join(ids.columns)!r}. "
            "Fill it in, or delete the row."
        )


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


def cases_of(listing: Listing, set_aside: list[str]) -> Cases:
    table, schema = listing.table, listing.schema
    keys = table.frame[list(listing.ids)] if listing.ids else pl.DataFrame({"row": range(table.frame.height)})
    aside = [listing.column(typed, "the column to split by").alias(typed) for typed in set_aside]
    cases = Cases(table.name, listing.rows, keys[listing.rows], listing.labels)
    cases = replace(cases, set_aside=plain_attributes(pl.DataFrame(aside), {}))
    if not schema.as_of:
        return cases
    holder, places = listing.holder(schema.as_of, "--as-of")
    moments = pl.Series(moments_in(holder, schema.as_of)).gather(places).fill_null(NEVER).to_numpy()
    shown = listing.column(schema.as_of, "--as-of")
    if holder is not table and schema.label_id:
        cases = replace(cases, keys=cases.keys.to_series().to_frame(schema.label_id))
    cases = replace(cases, keys=cases.keys.with_columns(shown), moments=moments)
    _refuse(cases, moments == NEVER, f"has no moment in {shown.name!r}. Fill it in, or delete the row.")
    horizon = clock.span(schema.horizon) if schema.horizon else None
    return replace(cases, known_at=_known_at(listing, cases, horizon), horizon=horizon)


def _known_at(listing: Listing, cases: Cases, horizon: int | None) -> np.ndarray | None:
    moments, is_known, typed = np.asarray(cases.moments), cases.labels.is_known, listing.schema.known_at
    if not typed and not horizon:
        return None
    known_at = moments + horizon if horizon else np.full(len(moments), NEVER)
    if typed and is_known.any():
        dates = listing.column(typed, "--known-at")
        clock.check_dates(dates, f"The column {dates.name!r}", "--known-at")
        known_at = np.where((stated := clock.latest(dates)) == NEVER, known_at, stated)
        advice = "Fill it in, or pass --horizon for such labels, as in --horizon 90d."
        _refuse(
            cases, is_known & (known_at == NEVER), f"has a label, but no date in {dates.name!r}. {advice}"
        )
        is_early = is_known & (known_at < np.where((moments + 1) % DAY, moments, moments + 1 - DAY))
        _refuse(
            cases, is_early, f"has a date in {dates.name!r} before its moment. Correct it, or delete the row."
        )
    # A label is never known at its own moment, or it would be its own input.
    return np.where(is_known, np.maximum(known_at, moments + 1), NEVER)


def _refuse(cases: Cases, wrong: np.ndarray, fault: str) -> None:
    if wrong.any():
        row = cases.keys.row(int(wrong.argmax()), named=True)
        named = ", ".join(f"{name} {value}" for name, value in row.items() if value is not None)
        more = f" So do {int(wrong.sum()) - 1:,} more." if wrong.sum() > 1 else ""
        raise InputError(f"The row with {named} {fault}{more}")


def some_of(cases: Cases, places: np.ndarray) -> Cases:
    frames = {name: frame[places] for name in ("keys", "set_aside") if (frame := getattr(cases, name)).width}
    arrays = {
        name: array[places]
        for name in ("rows", "moments", "known_at")
        if (array := getattr(cases, name)) is not None
    }
    columns = cases.columns[places] if cases.columns.width else cases.columns
    return replace(cases, labels=cases.labels.of(places), columns=columns, **frames, **arrays)


def bring_forward(table: Draft, cases: Cases) -> None:
    """A row that is known only by its day, and is asked about on that day, existed by then."""
    if table.times is not None and cases.moments is not None:
        own = table.times[cases.rows]
        is_same_day = (own != NEVER) & ((own + 1) % DAY == 0) & (own - cases.moments < DAY)
        np.minimum.at(table.times, cases.rows[is_same_day], cases.moments[is_same_day])


def existing(table: Draft, cases: Cases, notes: list[str]) -> Cases:
    """Leave out the cases whose row is dated after their moment: its columns would come from the future."""
    if table.times is None or cases.moments is None:
        return cases
    own = table.times[cases.rows]
    if not (is_early := (own > cases.moments) & (own != NEVER)).any():
        return cases
    where = f"before their row of {table.name} came to exist, by {table.time_name!r}"
    if is_early.mean() > 0.9:
        raise InputError(
            f"Nearly all the moments lie {where}. Name the right column with --time, or pass "
            f"{flag('time', f'{table.name}=none')}."
        )
    examples = few(cases.keys.to_series().filter(is_early).unique(maintain_order=True))
    notes.append(f"Left out {counted(int(is_early.sum()), 'moment')} {where}: those of {examples}.")
    return some_of(cases, np.flatnonzero(~is_early))


def at_moment(
    table: Draft, ids: Columns, exists: np.ndarray, at: object, past: Cases | None, schema: Schema
) -> Cases:
    """Return the rows that exist at a moment, and after them the labelled cases of the `past`."""
    moment, shown = clock.one_moment(at, str(schema.as_of))
    rows = np.flatnonzero(exists <= moment)
    if not len(rows):
        raise InputError(f"No row of {table.name} exists at {at}. Check the date given as --at.")
    horizon = clock.span(schema.horizon) if schema.horizon else None
    moments, labels = np.full(len(rows), moment), no_labels(len(rows))
    known_at = np.full(len(rows), NEVER) if horizon or schema.known_at else None
    count = len(rows)
    if past:
        past = some_of(past, np.flatnonzero(past.labels.is_known & (np.asarray(past.moments) <= moment)))
        labels = past.labels.of(np.r_[np.full(count, NO_ROW), : len(past.rows)])
        rows, moments = np.r_[rows, past.rows], np.r_[moments, np.asarray(past.moments)]
        known_at = None if known_at is None else np.r_[known_at, np.asarray(past.known_at)]
    keys = table.frame[list(ids)][rows] if ids else pl.DataFrame({"row": rows})
    keys = keys.to_series().to_frame(schema.label_id) if schema.label_id else keys
    earlier = clock.as_datetimes(moments[count:], shown.name).cast(shown.dtype)
    keys = keys.with_columns(pl.concat([shown.new_from_index(0, count), earlier]))
    history = len(rows) - count
    return Cases(
        table.name, rows, keys, labels, moments=moments, known_at=known_at, horizon=horizon, history=history
    )


def latest_lines(owners: np.ndarray, times: np.ndarray, cases: Cases) -> pl.Series:
    """Return each case's last line by its moment, or null, in a table whose lines belong to `owners`."""
    lines = pl.DataFrame({"row": owners.astype(np.int64), "time": times}).with_row_index("line")
    wanted = pl.DataFrame({"row": cases.rows.astype(np.int64), "time": cases.moments}).with_row_index()
    found = wanted.sort("time").join_asof(
        lines.sort("time", "line"), on="time", by="row", check_sortedness=False
    )
    return found.sort("index")["line"]
