"""Open the tables, and settle by their names alone which are inputs and which has the labels."""

import re
from dataclasses import replace
from typing import Any

from vicinal.errors import InputError
from vicinal.graph.schema import Schema
from vicinal.io.databases import labelled, plain
from vicinal.io.databases.drafts import NONE, Draft, columns_named, parts_of, required, stated, table_named
from vicinal.io.databases.opened import Opened
from vicinal.io.databases.sources import is_database, open_database
from vicinal.io.databases.survey import IGNORED, Survey
from vicinal.io.formats import headers
from vicinal.io.inference.label_files import open_labels
from vicinal.io.inputs import OpenTables, has_column

MAX_TABLES = 200
_MAY_CHANGE = "label task id source target label_id as_of horizon known_at bipartite"


def repeating(saved: Schema, asked: Schema) -> Schema:
    """Return the choices of training, with those that the user may make anew for other files."""
    return replace(
        saved,
        **{name: getattr(asked, name) for name in _MAY_CHANGE.split() if getattr(asked, name) is not None},
        link=tuple(entry for entry in saved.link if not entry.endswith(f"={NONE}")),
        ignore=(*saved.ignore, *asked.ignore),
        unlabelled=(*saved.unlabelled, *asked.unlabelled),
        layout=asked.layout,
        notation=saved.notation | asked.notation,
        spellings=saved.spellings | asked.spellings,
    )


def opened(nodes: Any, edges: Any, labels: Any, schema: Schema, aside: list[str], repeats: bool) -> Survey:
    is_plain, file = isinstance(nodes, OpenTables) or edges is not None or not is_database(nodes), None
    if is_plain:
        inputs = plain.opened_plain(nodes, edges, labels, schema)
        tables, schema = plain.plain_tables(inputs, schema)
        source, file = Opened("The input", tables), inputs.labels
    else:
        source = source_of(nodes, labels, schema)
    drafts = {name: Draft(name, table) for name, table in sorted(source.tables.items())}
    schema = labelled.without_tables(schema, drafts, file)
    file = open_labels(labels, schema.label) if labels is not None and not file else file
    survey = Survey(schema, aside, repeats, source, is_plain, drafts, file, notes=[*source.notes])
    if not repeats:
        _check_named(survey)
    _leave_out_ignored(survey)
    if repeats:
        _keep_saved_tables(survey)
    else:
        _find_labels(survey)
    if len(drafts) > MAX_TABLES:
        raise InputError(
            f"{source.name} has {len(drafts):,} tables, and the limit is {MAX_TABLES}. "
            "Leave tables out with --ignore."
        )
    for typed, way in schema.notation.items():
        for draft, (column, *_) in columns_named(drafts, typed):
            # A model's own columns go by their bare names, which another table may use too.
            if column != typed or not repeats or draft is survey.table:
                draft.table.notation[column] = way
    return survey


def source_of(database: Any, labels: Any, schema: Schema) -> Opened:
    entries = (
        schema.label,
        schema.table,
        schema.as_of,
        *schema.keep,
        *schema.key,
        *schema.link,
        *schema.time,
    )
    named = [part for entry in filter(None, entries) for part in (entry, *re.split("[=+,]", entry))]
    return open_database(database, labels, named)


def _check_named(survey: Survey) -> None:
    """Refuse a misspelt column, even in an option that does little or nothing among several tables."""
    schema, drafts = survey.schema, survey.drafts
    for typed in parts_of(schema.keep, drafts):
        if typed not in drafts and not has_column(survey.file, typed):
            required(drafts, typed, "--keep")
    for option, name in (("--weight", schema.weight), ("--edge-type", schema.edge_type)):
        if name and required(drafts, name, option):
            survey.notes.append(f"{option} has no effect among linked tables: {name!r} is summarised.")


def _leave_out_ignored(survey: Survey) -> None:
    every = dict(survey.drafts)
    for typed in parts_of(survey.schema.ignore, every):
        if typed not in every and (found := columns_named(every, typed)):
            for draft, columns in found:
                draft.left_out |= dict.fromkeys(columns, IGNORED)
        elif tables := headers.matching_columns(list(every), typed):
            survey.leave_out(tables[0], IGNORED)
        elif not survey.repeats and not has_column(survey.file, typed):
            required(every, typed, "--ignore")
    if not survey.drafts:
        raise InputError("--ignore leaves no table. Name fewer.")


def _find_labels(survey: Survey) -> None:
    schema, drafts = survey.schema, survey.drafts
    is_of_ids = survey.file and schema.table == labelled.first_id(survey.file, schema)
    if schema.table and not (is_of_ids or (survey.is_plain and schema.table == plain.NODES)):
        schema = replace(schema, table=table_named(drafts, schema.table, "--table").name)
    table = drafts.get(str(schema.table))
    if not survey.file and (schema.label or schema.as_of):
        holder = labelled.holder_of(drafts, schema, "label" if schema.label else "as-of")
        if not survey.is_plain and labelled.only_lists_labels(holder, drafts, schema):
            survey.file, table = drafts.pop(holder.name).table, None if table is holder else table
            schema = replace(schema, table=None)
        else:
            table = holder
    survey.table, survey.schema = table, replace(schema, table=table.name if table else schema.table)


def _keep_saved_tables(survey: Survey) -> None:
    """Read only the tables of training. Another may list the labels."""
    schema, drafts = survey.schema, survey.drafts
    for entry in (*schema.key, *schema.link, *schema.time):
        own = entry if columns_named(drafts, entry) else entry.rpartition("=")[0] or entry
        if own not in drafts and not columns_named(drafts, own):
            has_table = any(own.startswith(f"{name}.") for name in drafts)
            what = f"column {own}" if has_table else f"table {own.rpartition('.')[0] or own}"
            raise InputError(
                f"The model was trained with the {what}, which is missing. Restore it, or train again."
            )
    survey.table, every, used = (
        drafts.get(str(schema.table)),
        dict(drafts),
        stated(drafts, schema.key, "--key"),
    )
    for name in every.keys() - used.keys():
        del drafts[name]
    if not survey.file and not (survey.table and has_column(survey.table.table, schema.label)):
        new = [one for one in every.values() if one.name not in used and has_column(one.table, schema.label)]
        lists = [one.table for one in new if labelled.only_lists_labels(one, every, schema)]
        survey.file = lists[0] if len(lists) == 1 else None
