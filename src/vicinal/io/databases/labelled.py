"""Where the labels are, which table they describe, and which tables hold answers and so are no input."""

from dataclasses import replace

import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph.schema import Schema
from vicinal.io.databases import names
from vicinal.io.databases.drafts import Columns, Draft, Drafts, columns_named, required, spelled
from vicinal.io.databases.evidence import Target, closeness, sample_of_ids
from vicinal.io.databases.links import Reference
from vicinal.io.formats import headers
from vicinal.io.formats.base import Table
from vicinal.io.inference.ids import few
from vicinal.io.inference.weighing import sample_of
from vicinal.io.inputs import has_column
from vicinal.text import listed

_OF_LABELS = {"label", "target", "truth", "train", "training", "outcome", "case", "y"}


def without_tables(schema: Schema, drafts: Drafts, file: Table | None) -> Schema:
    """Split a "TABLE.COL" given as the label, the moment or the time known into the table and the column."""
    for option in ("known_at", "as_of", "label"):
        typed = getattr(schema, option)
        if (
            not typed
            or has_column(file, typed)
            or any(has_column(one.table, typed) for one in drafts.values())
        ):
            continue
        for cut in (place for place, letter in enumerate(typed) if letter == "."):
            if found := headers.matching_columns(list(drafts), typed[:cut]):
                table = found[0] if option == "label" else schema.table or found[0]
                schema = replace(schema, table=table, **{option: typed[cut + 1 :]})
    return schema


def holder_of(drafts: Drafts, schema: Schema, option: str) -> Draft:
    """Return the table that has the column of the labels, or of the moments."""
    typed = getattr(schema, option.replace("-", "_"))
    own = columns_named({name: drafts[name] for name in drafts if name == schema.table}, typed)
    found = own or required(drafts, typed, f"--{option}")
    if found[1:]:
        raise InputError(
            f"{listed([draft.name for draft, _ in found])} each have a column {typed!r}. Name the table to "
            f"label, as in {flag(option, spelled(found[0][0].name, found[0][1]))}."
        )
    return found[0][0]


def _other_columns(table: Table, schema: Schema) -> list[str]:
    parts = filter(None, [schema.label or "label", schema.as_of, schema.known_at])
    taken = [
        name
        for typed in parts
        for name in headers.matching_columns(table.columns, typed)
        or headers.listed_columns(table.columns, typed)
    ]
    return [name for name in table.columns if name not in (*taken, *headers.ROW_NUMBERS[1:])]


def first_id(file: Table, schema: Schema) -> str | None:
    """Return the column that most likely holds a file's ids, by its place alone."""
    return schema.label_id or next(iter(_other_columns(file, schema)), None)


def only_lists_labels(draft: Draft, drafts: Drafts, schema: Schema) -> bool:
    """Say whether a table is a file of labels in all but place: it has them, and another table's ids."""
    others = _other_columns(draft.table, schema)
    if len(others) != 1 or len(drafts) == 1 or names.closeness(others[0], draft.name) == 3:
        return False
    is_named_so = _OF_LABELS & {*names.table_words(draft.name)} or schema.table not in (None, draft.name)
    return bool(is_named_so) or any(names.closeness(others[0], name) == 3 for name in drafts)


def copies_labels(draft: Draft, labelled: Draft, file: Table | None, schema: Schema) -> bool:
    """Say whether another table has a column named as the label, and only the labelled ids beside it."""
    label = headers.matching_columns(draft.table.columns, schema.label or "label")
    if draft is labelled or not label or len(others := _other_columns(draft.table, schema)) != 1:
        return False
    ids = [*labelled.key, *(_other_columns(file, schema) if file else ())]
    if names.closeness(others[0], labelled.name) == 3:
        return True
    if names.closeness(others[0], draft.name) == 3 or not headers.matching_columns(ids, others[0]):
        return False
    # Beside a plain "id", text that never repeats names the table's own rows, as in a list of categories.
    cells = draft.frame.get_column(label[0], default=pl.Series([0]))
    return not (cells.dtype == pl.String and cells.is_unique().all())


def naming_columns(draft: Draft, references: list[Reference]) -> Columns:
    """Return the columns that name a row: the key, or else those of its links."""
    own = [one for one in references if one.child == draft.name and not one.is_shared_value]
    linked = {name for one in own for name in one.columns}
    return draft.key or tuple(name for name in draft.frame.columns if name in linked)


def described(
    file: Table, drafts: Drafts, references: list[Reference], schema: Schema
) -> tuple[Draft, Columns]:
    """Return the table that a file of labels is about, and the file's columns of ids, if evident."""
    drafts = {name: draft for name, draft in drafts.items() if schema.table in (None, name)}
    columns = [file.find(schema.label_id, "--label-id")] if schema.label_id else _other_columns(file, schema)
    wide = {
        draft: tuple(found[0] for found in matches)
        for draft in drafts.values()
        if len(own := naming_columns(draft, references)) > 1
        and all(matches := [headers.matching_columns(columns, name) for name in own])
    }
    if wide:
        best = _only([draft for draft in wide if len(wide[draft]) == max(map(len, wide.values()))], file)
        return best, wide[best]
    targets = [Target(draft, draft.key[0]) for draft in drafts.values() if len(draft.key) == 1]
    if not targets:
        raise InputError(
            f"{file.name} names rows by their ids, and no table has a key of one column. "
            "Name the key, as in --key TABLE.COL."
        )
    child = Draft("", file)
    close = {(target, name): closeness(child, name, target) for target in targets for name in columns}
    if named := [pair for pair, rank in close.items() if rank == max(close.values()) > 1]:
        named = [pair for pair in named if pair[1] == named[0][1]]
        return _only([target.draft for target, _ in named], file), (named[0][1],)
    if schema.table or len(drafts) == 1 or not columns:
        return _only([target.draft for target in targets], file), ()
    column = headers.usual_column(columns, headers.IDS) or columns[0]
    values = sample_of_ids(sample_of(file, [column]).to_series())
    fits = {target: target.fit(values, loosely=True) for target in targets}
    best_share = max(fit.share for fit in fits.values())
    if best_share < 0.1:
        raise InputError(
            f"{file.name} has {few(values.cells)} in {column!r}, which are no table's ids. "
            "Spell the ids alike, or name the right column with --label-id."
        )
    likely = [target for target in targets if fits[target].share >= 0.98 * best_share]
    if file.has_header and file.name != "The table of labels":
        likely = [one for one in likely if headers.matching_columns([one.column], column)] or likely
    is_of_another = names.says_id(column) and names.stem(column)
    if is_of_another and not any(fits[target].is_telling for target in likely):
        raise InputError(
            f"No table is named after {column!r}, the ids in {file.name}. Name the table that they describe, "
            f"as in {flag('table', likely[0].draft.name)}."
        )
    spanned = [target for target in likely if fits[target].reach > 0.95 and fits[target].count > 50]
    return _only([target.draft for target in (spanned if len(spanned) == 1 else likely)], file), ()


def _only(drafts: list[Draft], file: Table) -> Draft:
    if drafts[1:]:
        raise InputError(
            f"The ids in {file.name} fit {listed([draft.name for draft in drafts])} alike. Name the "
            f"table that they describe, as in {flag('table', drafts[0].name)}."
        )
    return drafts[0]


def repeated_id(draft: Draft, schema: Schema) -> str | None:
    """Return the column of ids in a table that lists each id at many moments, if it is such a table."""
    if len(draft.key) == 1:
        column: pl.Series = draft.frame[draft.key[0]].drop_nulls()
        return draft.key[0] if column.n_unique() < len(column) else None
    if draft.key or names.EVENTS & {*names.table_words(draft.name)[-1:]}:
        return None
    shared = {
        name for entry in schema.link for _, own in columns_named({draft.name: draft}, entry) for name in own
    }
    ids = [name for name in draft.free if names.may_be_id(name) and name not in shared]
    own = [name for name in ids if not names.stem(name) or names.closeness(name, draft.name) == 3]
    return next(iter(own or (ids if ids == draft.frame.columns[:1] else [])), None)
