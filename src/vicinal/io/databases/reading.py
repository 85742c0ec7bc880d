"""From the user's tables to a `Database`, and the `Cases` to label in it."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph.database import NEVER, NO_ROW, Cases, Database, Relation
from vicinal.graph.schema import Schema
from vicinal.io.databases import clock, intake, past, plain, structure, times
from vicinal.io.databases.cases import at_moment, bring_forward, cases_of, existing, latest_lines
from vicinal.io.databases.drafts import Columns, Draft, columns_named, parts_of, spelled
from vicinal.io.databases.labelled import naming_columns
from vicinal.io.databases.listings import Listing, from_file, mark_parts, moments_in, whole_table
from vicinal.io.databases.sources import is_database
from vicinal.io.databases.survey import IGNORED, Survey
from vicinal.io.formats import headers
from vicinal.io.inputs import OpenTables, has_column
from vicinal.scoring.periods import last_known
from vicinal.text import listed

_LATE = "it can lie after its row's time"
_REPLACED = "the labels come from another file"


def needs_database(nodes: Any, edges: Any, schema: Schema) -> bool:
    """Say whether the input is for `read_database`.

    Labels on the edges show only in open tables: for those, pass what `open_inputs` returns as `nodes`.
    """
    if schema.link or schema.time or schema.key or schema.as_of or schema.horizon or schema.known_at:
        return True
    if isinstance(nodes, OpenTables):
        inputs = plain.opened_plain(nodes, None, None, schema)
        return plain.labels_edges(inputs, schema) or plain.labels_a_logs_owners(inputs, schema)
    return edges is None and is_database(nodes)


def read_database(
    nodes: Any,
    edges: Any,
    labels: Any,
    schema: Schema,
    set_aside: list[str],
    at: Any = None,
    saved: Schema | None = None,
) -> tuple[Database, Cases, Schema]:
    """Return the tables, the rows to label, and a schema of every choice that was made.

    Args:
        at: a moment. The cases are then the rows that exist at it.
        saved: the choices made in training, to repeat. The label may then be absent.
    """
    schema = intake.repeating(saved, schema) if saved else schema
    _check_options(schema, at)
    survey = intake.opened(nodes, edges, labels, schema, list(set_aside), repeats=saved is not None)
    structure.find_keys(survey)
    structure.find_links(survey)
    table = structure.join(survey)
    if not table.frame.height:
        raise InputError(f"{table.table.name} has no rows, so there is nothing to label.")
    ids = naming_columns(table, survey.references)
    listing = _listing(survey, table, ids, needed=at is None)
    survey.schema = listing.schema if listing else survey.schema
    cases = cases_of(listing, survey.set_aside) if listing else None
    _find_times(survey, table, cases, at)
    mark_parts(survey.versions or table, Schema(), survey.set_aside)
    if cases and listing and survey.versions and listing.beside is survey.versions:
        cases = _with_columns(cases, survey.versions, pl.Series(listing.lines))
    cases = existing(table, cases, survey.notes) if cases else None
    if at is not None or cases is None:
        cases = at_moment(table, ids, _first_times(survey, table), at, cases, survey.schema)
    if schema.as_of:
        times.check_one_scale(survey.drafts, cases)
    if survey.versions and not cases.columns.width:
        lines = latest_lines(_owners(survey), np.asarray(survey.versions.times), cases)
        cases = _with_columns(cases, survey.versions, lines)
    return _database(survey), cases, _choices(survey)


def _check_options(schema: Schema, at: Any) -> None:
    if schema.horizon is not None:
        clock.span(schema.horizon)
    if at is not None and not schema.as_of:
        raise InputError("--at is for a model that was trained with --as-of. Leave it out.")
    if (schema.horizon or schema.known_at) and not schema.as_of:
        option = "--horizon" if schema.horizon else "--known-at"
        raise InputError(f"{option} needs --as-of, which names the column of each label's moment.")


def _listing(survey: Survey, table: Draft, ids: Columns, needed: bool) -> Listing | None:
    """Return the rows and labels that the user lists. Unless they are `needed`, there may be none."""
    schema, holder, file = survey.schema, survey.versions or table, survey.file
    if file:
        if not ids:
            raise InputError(f"{table.table.name} has no ids for the labels to name. Name them with --id.")
        is_bare_list = not has_column(file, schema.as_of) and len(ids) == 1
        if schema.label and not (survey.repeats or is_bare_list or has_column(file, schema.label)):
            file.find(schema.label, "--label")
        if schema.as_of and not has_column(holder.table, schema.as_of):
            file.find(schema.as_of, "--as-of")
        own = survey.file_ids or tuple(file.find(name, "the rows' ids") for name in ids if ids[1:])
        grows = survey.listed is not None or table.name not in survey.source.tables
        listing = from_file(file, own, table, ids, schema, survey.set_aside, survey.notes, grows)
        for name in headers.matching_columns(holder.table.columns, str(listing.schema.label)):
            holder.left_out[name] = _REPLACED
            survey.notes.append(f"The column {name!r} was left out: the labels come from {file.name}.")
        return listing
    has_moments = has_column(holder.table, schema.as_of)
    if not needed and not (has_moments and has_column(holder.table, schema.label)):
        return None
    if survey.repeats and schema.as_of and not has_moments:
        raise InputError(
            "The model predicts at a moment. Give one, as in --at 2027-01-31, or pass ids and moments as "
            "--labels."
        )
    listing = whole_table(holder, ids, schema, survey.notes)
    if not survey.versions:
        return listing
    lines = np.flatnonzero((owners := _owners(survey)) != NO_ROW)
    return Listing(table, ids, owners[lines], listing.labels.of(lines), listing.schema, holder, lines)


def _owners(survey: Survey) -> np.ndarray:
    """Return the row of ids that each of the versions belongs to."""
    own = survey.versions and (survey.versions.name, survey.versions.key[:-1])
    return next(link.rows for link in survey.links if (link.child, link.columns) == own)


def _with_columns(cases: Cases, versions: Draft, lines: pl.Series) -> Cases:
    return replace(cases, columns=pl.DataFrame([column.gather(lines) for column in versions.attributes()]))


def _first_times(survey: Survey, table: Draft) -> np.ndarray:
    """Return when each row came to exist. An id that no table lists does so when a row first names it."""
    if table.times is not None:
        return table.times
    first = np.full(table.frame.height + 1, NEVER)  # the last is for `NO_ROW`
    first[: (survey.listed or table.frame.height) * (table.name in survey.source.tables)] = -NEVER
    for link in survey.links:
        if link.parent == table.name and (child := survey.drafts[link.child]) is (survey.versions or child):
            np.minimum.at(first, link.rows, -NEVER if child.times is None else child.times)
    return first[:-1]


def _find_times(survey: Survey, table: Draft, cases: Cases | None, at: Any) -> None:
    drafts, timed, holder = survey.drafts, bool(survey.schema.as_of), survey.versions or table
    for column in headers.matching_columns(holder.table.columns, str(survey.schema.as_of))[:timed]:
        if column in holder.used:  # the moments date their table, unless it has an earlier date of its own
            moments = moments_in(holder, column)
            if holder.name not in survey.times:
                survey.times[holder.name] = [(times.earlier_time(holder, column, moments) or column,)]
            if survey.times[holder.name] == [(column,)]:
                times.set_time(holder, column, moments)
    parts = {draft: {*draft.used} for draft in drafts.values()}
    usual, until = _present(cases, at) if timed else (np.empty(0), NEVER)
    at_midnight = clock.are_midnights(usual)
    for step in (partial(times.set_own_times, at_midnight=at_midnight), times.inherit_times):
        step(drafts, survey.links, survey.times, timed)
        if cases:
            bring_forward(table, cases)
    kept, late = {*map(headers.bare, parts_of(survey.schema.keep, {}))}, []
    for draft in drafts.values():
        draft.used = draft.used if timed else parts[draft]  # with no moments, a time is a date like any other
        is_past = np.ones(draft.frame.height, bool) if draft.times is None else draft.times <= until
        past.type_as_then(draft, is_past)
        own = {name for name in draft.free if kept & {headers.bare(name), headers.bare(draft.name + name)}}
        if cases and timed and not survey.repeats:
            found = times.late_dates(draft, cases, is_past, own, are_versions=draft is survey.versions)
            draft.left_out |= dict.fromkeys(found, _LATE)
            late += [spelled(draft.name, (name,)) for name in found]
        times.plain_dates(draft, timed, own)
    if late:
        survey.notes.append(
            f"Left out, since they can lie after their row's own time, and so tell the future: "
            f"{listed(late)}. If one is known from the start, pass {flag('keep', late[0])}."
        )
    survey.notes += times.notes_on_times(survey.given) if timed else []


def _present(cases: Cases | None, at: Any) -> tuple[np.ndarray, int]:
    """Return the moments that the reader goes by, and the time up to which it judges rows."""
    if at is not None or cases is None:
        moments = np.array([clock.one_moment(at, "at")[0]])
    elif len(known := cases.labels.known):
        return np.asarray(cases.moments)[known], last_known(cases)
    else:
        moments = np.asarray(cases.moments)
    return moments, int(moments.max())


def _database(survey: Survey) -> Database:
    tables, left_out = {}, dict(sorted(survey.left_out.items()))
    notes = [f"The table {name} was left out: {why}." for name, why in left_out.items() if why != IGNORED]
    if any(why.startswith("no link") for why in left_out.values()):
        notes.append("To declare a link that was not found, pass --link TABLE.COL=TABLE.")
    for name, draft in sorted(survey.drafts.items()):
        key = pl.DataFrame([draft.frame[column] for column in draft.key])
        tables[name] = Relation(
            name, draft.frame.height, key, draft.attributes(), draft.times, draft.time_name
        )
        for column, why in draft.left_out.items():
            if column not in draft.used or why == _REPLACED:
                left_out[spelled(name, (column,))] = why
        notes += draft.notes
    return Database(tables, tuple(survey.links), tuple(dict.fromkeys([*notes, *survey.notes])), left_out)


def _choices(survey: Survey) -> Schema:
    schema, given = survey.schema, survey.given
    chosen: times.Chosen = {draft.name: [] for draft in given if schema.as_of} | survey.times
    ignored = [name for name, why in survey.left_out.items() if why == IGNORED]
    notation = (survey.file.notation if survey.file else {}) | schema.notation
    for draft in given:
        ignored += [
            spelled(draft.name, (name,)) for name, why in draft.left_out.items() if why in (IGNORED, _LATE)
        ]
        notation |= {spelled(draft.name, (name,)): way for name, way in draft.table.notation.items()}
    return replace(
        schema,
        table=survey.table.name if survey.table else None,
        key=tuple(spelled(draft.name, draft.key) for draft in given),
        link=tuple(survey.link_entries),
        time=tuple(
            spelled(draft.name, columns)
            for draft in given
            if draft.name in chosen
            for columns in chosen[draft.name] or [()]
        ),
        ignore=tuple(ignored),
        keep=schema.keep if survey.repeats else _kept(survey),
        notation=notation,
    )


def _kept(survey: Survey) -> tuple[str, ...]:
    """Spell `--keep` as the graph does: the labelled table's columns alone, and the others' as TABLE.COL."""
    kept = []
    for typed in parts_of(survey.schema.keep, survey.drafts):
        found = [(draft, name) for draft, columns in columns_named(survey.drafts, typed) for name in columns]
        kept += [
            name if draft is survey.table and name not in draft.used else spelled(draft.name, (name,))
            for draft, name in found
        ] or [typed]
    return tuple(dict.fromkeys(kept))
