"""From the user's tables to a `Database`, and the `Cases` to label in it."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph.database import NEVER, NO_ROW, Cases, Database, Link, Relation
from vicinal.graph.schema import Schema
from vicinal.io.databases import cases as listings
from vicinal.io.databases import clock, labelled, links, names, plain, times
from vicinal.io.databases.drafts import (
    NONE,
    Columns,
    Draft,
    Drafts,
    columns_named,
    made_of,
    required,
    spelled,
    stated,
    table_named,
    unused_name,
)
from vicinal.io.databases.keys import evident_key, leading_key, tidy_key
from vicinal.io.databases.links import Reference
from vicinal.io.databases.sources import Opened, is_database, open_database
from vicinal.io.formats import headers
from vicinal.io.formats.base import Table
from vicinal.io.inference.label_files import open_labels
from vicinal.io.inputs import OpenTables, has_column
from vicinal.text import listed

MAX_TABLES = 200
_IGNORED = "--ignore names it"
_LATE = "it can lie after its row's time"


def needs_database(nodes: Any, edges: Any, schema: Schema) -> bool:
    """Say whether the input is for `read_database`.

    Labels on the edges show only in open tables: for those, pass what `open_inputs` returns as `nodes`.
    """
    if schema.link or schema.time or schema.key or schema.as_of or schema.horizon or schema.known_at:
        return True
    if isinstance(nodes, OpenTables):
        return plain.labels_edges(plain.opened_plain(nodes, None, None, schema), schema)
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
    schema = _repeating(saved, schema) if saved else schema
    _check_options(schema, at)
    reader = _Reader(schema, list(set_aside), repeats=saved is not None)
    reader.open(nodes, edges, labels)
    reader.find_labels()
    reader.find_keys()
    reader.find_links()
    cases = reader.find_cases(at)
    return reader.database(), cases, reader.choices()


def _repeating(saved: Schema, asked: Schema) -> Schema:
    single = (
        "label",
        "task",
        "id",
        "source",
        "target",
        "label_id",
        "as_of",
        "horizon",
        "known_at",
        "bipartite",
    )
    return replace(
        saved,
        **{name: getattr(asked, name) for name in single if getattr(asked, name) is not None},
        link=tuple(entry for entry in saved.link if not entry.endswith(f"={NONE}")),
        ignore=(*saved.ignore, *asked.ignore),
        unlabelled=(*saved.unlabelled, *asked.unlabelled),
        layout=asked.layout,
        notation=saved.notation | asked.notation,
        spellings=saved.spellings | asked.spellings,
    )


def _named_in(schema: Schema) -> list[str]:
    entries = [
        schema.label,
        schema.table,
        schema.as_of,
        *schema.keep,
        *schema.key,
        *schema.link,
        *schema.time,
    ]
    return [part for entry in filter(None, entries) for part in (entry, *re.split("[=+,]", entry))]


def _check_options(schema: Schema, at: Any) -> None:
    if schema.horizon is not None:
        clock.span(schema.horizon)
    if at is not None and not schema.as_of:
        raise InputError("--at is for a model that was trained with --as-of. Leave it out.")
    if (schema.horizon or schema.known_at) and not schema.as_of:
        option = "--horizon" if schema.horizon else "--known-at"
        raise InputError(f"{option} needs --as-of, which names the column of each label's moment.")


@dataclass
class _Reader:
    """
    Attributes:
        repeats: `schema` is that of training, so nothing is inferred.
        file: the labels, if they are in a table of their own.
        table: the table to label, once it is known.
        versions: a table that lists each of its ids at many moments, and so is its child.
    """

    schema: Schema
    set_aside: list[str]
    repeats: bool
    drafts: Drafts = field(default_factory=dict)
    source: Opened = field(default_factory=lambda: Opened("", {}))
    is_plain: bool = False
    file: Table | None = None
    file_ids: Columns = ()
    table: Draft | None = None
    versions: Draft | None = None
    references: list[Reference] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    link_entries: list[str] = field(default_factory=list)
    chosen_times: times.Chosen = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)

    def open(self, nodes: Any, edges: Any, labels: Any) -> None:
        self.is_plain = isinstance(nodes, OpenTables) or edges is not None or not is_database(nodes)
        if self.is_plain:
            inputs = plain.opened_plain(nodes, edges, labels, self.schema)
            tables, self.schema = plain.plain_tables(inputs, self.schema)
            self.source, self.file = Opened("The input", tables), inputs.labels
        else:
            self.source = open_database(nodes, labels, _named_in(self.schema))
        self.notes += self.source.notes
        self.drafts = {name: Draft(name, table) for name, table in sorted(self.source.tables.items())}
        self.schema = labelled.without_tables(self.schema, self.drafts, self.file)
        if labels is not None and not self.file:
            self.file = open_labels(labels, self.schema.label)
        self._leave_out_ignored()
        if len(self.drafts) > MAX_TABLES and not self.repeats:
            raise InputError(
                f"{self.source.name} has {len(self.drafts):,} tables, and the limit is {MAX_TABLES}. "
                "Leave tables out with --ignore."
            )
        for typed, way in self.schema.notation.items():
            for draft, columns in columns_named(self.drafts, typed):
                if columns[0] != typed or not self.repeats or draft.name == self.schema.table:
                    draft.table.notation[columns[0]] = way

    def _leave_out_ignored(self) -> None:
        every = dict(self.drafts)
        for entry in self.schema.ignore:
            for typed in _parts(entry, every):
                if typed not in every and (found := columns_named(every, typed)):
                    for draft, columns in found:
                        draft.left_out |= dict.fromkeys(columns, _IGNORED)
                elif tables := headers.matching_columns(list(every), typed):
                    self._leave_out(tables[0], _IGNORED)
                elif not self.repeats and not has_column(self.file, typed):
                    required(every, typed, "--ignore")

    def _leave_out(self, table: str, why: str) -> None:
        self.left_out[table] = why
        self.drafts.pop(table, None)
        self.references = [one for one in self.references if table not in (one.child, one.parent)]

    def find_labels(self) -> None:
        """Settle the table to label as far as names alone do, and drop the tables that cannot be inputs."""
        schema = self.schema
        if schema.table and not self.repeats and not (self.is_plain and schema.table not in self.drafts):
            schema = self.schema = replace(
                schema, table=table_named(self.drafts, schema.table, "--table").name
            )
        self.table = self.drafts.get(str(schema.table))
        if self.repeats:
            self._keep_saved_tables()
        elif not self.file and (schema.label or schema.as_of):
            holder = labelled.holder_of(self.drafts, schema, "label" if schema.label else "as-of")
            if not self.is_plain and labelled.only_lists_labels(holder, self.drafts, schema):
                self.file = self.drafts.pop(holder.name).table
                self.table = self.drafts.get(str(schema.table))
            else:
                self.table = holder
        for draft in [*self.drafts.values()] * (not self.repeats and not self.is_plain):
            if draft is not self.table and labelled.holds_predictions(draft.table, schema.label):
                self._leave_out(draft.name, "it holds predictions")
        self.schema = replace(self.schema, table=self.table.name if self.table else None)

    def _keep_saved_tables(self) -> None:
        schema = self.schema
        for entry in (*schema.key, *schema.link, *schema.time):
            own = entry if columns_named(self.drafts, entry) else entry.rpartition("=")[0] or entry
            if own not in self.drafts and not any(
                own.startswith(f"{draft.name}.") for draft, _ in columns_named(self.drafts, own)
            ):
                table = next((name for name in self.drafts if own.startswith(f"{name}.")), None)
                what = f"column {own}" if table else f"table {own.rpartition('.')[0] or own}"
                raise InputError(
                    f"The model was trained with the {what}, which is missing. Restore it, or train again."
                )
        used = stated(self.drafts, schema.key, "--key")
        new = [self.drafts.pop(name) for name in [*self.drafts] if name not in used]
        if not self.file and not (self.table and has_column(self.table.table, schema.label)):
            lists = (
                one.table
                for one in new
                if has_column(one.table, schema.label)
                and labelled.only_lists_labels(one, self.drafts | {"": one}, schema)
            )
            self.file = next(lists, None)

    def find_keys(self) -> None:
        schema, drafts = self.schema, self.drafts
        keys = self.source.keys | {
            name: (*own, ())[0] for name, own in stated(drafts, schema.key, "--key").items()
        }
        own = drafts.get(plain.NODES) if self.is_plain else self.table
        if schema.id and own and not (self.repeats and len(keys.get(own.name, ())) > 1):
            keys.setdefault(own.name, (own.table.find(schema.id, "--id"),))
        if self.is_plain:
            keys.setdefault(plain.NODES, ())
        self.references = links.stated_links(drafts, schema.link)
        self.chosen_times = stated(drafts, schema.time, "--time")
        self._mark_exact(keys)
        for draft in filter(None, [self.table, own]):
            listings.mark_parts(draft, schema, self.set_aside)
        for draft in drafts.values():
            draft.key = keys[draft.name] if draft.name in keys else evident_key(draft, drafts)
        if schema.as_of and own and (self.table in (None, own)):
            self._find_versions(own)
        for draft in drafts.values():
            if draft.key and draft is not self.versions:
                tidy_key(draft, self.notes)

    def _mark_exact(self, keys: dict[str, Columns]) -> None:
        """Say which columns may hold ids, before any is read: 007 must not become 7."""
        parts = [*keys.items(), *((one.child, one.columns) for one in self.references)]
        parts += [(str(one.parent), one.to) for one in self.references]
        parts += [pair for link in self.source.links for pair in (link[:2], link[2:])]
        parts += [(plain.EDGES, (str(self.schema.source), str(self.schema.target)))] * self.is_plain
        for name, draft in self.drafts.items():
            draft.exact |= {column for table, columns in parts if table == name for column in columns}
            for column in draft.table.columns:
                is_label = headers.matching_columns([column], self.schema.label or "")
                is_moment = headers.matching_columns([column], self.schema.as_of or "")
                if names.may_be_id(column) or is_label or (is_moment and draft.table.untyped):
                    draft.exact.add(column)
                is_time = (column,) in self.chosen_times.get(name, ()) or is_moment
                if column in draft.left_out and (
                    is_time or (self.schema.as_of and names.may_be_time(column))
                ):
                    draft.exact.add(column)

    def _find_versions(self, draft: Draft) -> None:
        """Give a table that lists ids at many moments the key of those ids, for now."""
        as_of = headers.matching_columns(draft.table.columns, str(self.schema.as_of))
        declared = [columns[0] for columns in self.chosen_times.get(draft.name, [])]
        dated = next(iter(declared or as_of), None) or times.own_time(draft, ask=False)
        if dated in draft.key and len(draft.key) > 1:
            draft.key = tuple(name for name in draft.key if name != dated)
        elif dated and not self.repeats and (id := labelled.repeated_id(draft, self.schema)):
            draft.key = (id,)
        else:
            return
        self.versions, self.chosen_times[draft.name] = draft, [(str(dated),)]

    def find_links(self) -> None:
        drafts, own = self.drafts, self.references
        said = {(one.child, one.columns) for one in own}
        declared = [
            Reference(*link)
            for link in self.source.links * (not self.repeats)
            if link[:2] not in said
            and {link[0], link[2]} <= drafts.keys()
            and not drafts[link[0]].left_out.keys() & {*link[1]}
        ]
        self.references = [*own, *declared]
        if not self.is_plain and not self.repeats:
            self._leave_out_copies()
            self.references += links.evident_links(drafts, self.references)
        links.check_count(self.references)
        as_stated = list(self.references)
        if self.is_plain:
            ends, self.schema = plain.end_links(drafts, self.schema)
            self.references += ends
        if self.file and not self.table:
            real = [one for one in self.references if one.parent]
            self.table, self.file_ids = labelled.described(self.file, drafts, real, self.schema)
            listings.mark_parts(self.table, self.schema, self.set_aside)
            self._leave_out_copies()
        self.table = self.table or drafts.get(str(self.schema.table))
        self.references = links.with_shared_values(drafts, self.references)
        if self.table:
            for name in sorted(drafts.keys() - links.connected(self.table.name, self.references)):
                self._leave_out(name, f"no link leads from it to {self.table.name}")
        as_stated = [
            one for one in as_stated if one.child in drafts and (not one.parent or one.parent in drafts)
        ]
        self.link_entries = sorted(one.spelled(drafts) for one in as_stated)

    def _leave_out_copies(self) -> None:
        for draft in [*self.drafts.values()] if self.table and not self.is_plain else []:
            if self.table and labelled.copies_labels(draft, self.table, self.file, self.schema):
                self._leave_out(draft.name, "it holds labels")

    def _split_versions(self, versions: Draft) -> Draft:
        """Return the table of its distinct ids, to which the links then lead."""
        ids = versions.key
        listings.check_filled(versions.frame[list(ids)], versions.table)
        own = [one for one in self.references if (one.child, one.columns) == (versions.name, ids)]
        if own:
            table = self.drafts[str(own[0].parent)]
        else:
            name = unused_name("+".join(ids), self.drafts)
            table = self.drafts[name] = made_of(name, versions.frame[list(ids)].unique(maintain_order=True))
            self.references.append(Reference(versions.name, ids, name))
        self.references = [
            replace(one, parent=table.name, to=())
            if one.parent == versions.name and len(one.columns) == len(ids)
            else one
            for one in self.references
        ]
        versions.key = (*ids, *self.chosen_times[versions.name][0])
        return table

    def find_cases(self, at: Any) -> Cases:
        drafts, timed = self.drafts, bool(self.schema.as_of)
        asked = self.table
        table = self._split_versions(self.versions) if self.versions else asked or self._most_pointed_at()
        self._join(table)
        if not table.key and not self.repeats and (key := leading_key(table)):
            table.key = key if {*key} - table.used else ()
        ids = labelled.naming_columns(table, self.references)
        listings.check_filled(table.frame[list(table.key)], table.table) if table.key else None
        if not table.frame.height:
            raise InputError(f"{table.table.name} has no rows, so there is nothing to label.")
        listing = self._listing(table, ids, at)
        self.schema = replace(listing.schema if listing else self.schema, table=asked.name if asked else None)
        cases = listings.cases_of(listing, self.set_aside) if listing else None
        self._set_moments_as_times(self.versions or table)
        times.set_own_times(drafts, self.links, self.chosen_times, ask=timed)
        if cases:
            listings.bring_forward(table, cases)
        times.inherit_times(drafts, self.links, self.chosen_times, ask=timed)
        if cases:
            listings.bring_forward(table, cases)
        self._leave_out_late_dates(cases)
        cases = self._with_own_columns(table, ids, cases, listing, at)
        if timed:
            self.notes += times.notes_on_times(
                [one for one in drafts.values() if one.name in self.source.tables]
            )
        return cases

    def _most_pointed_at(self) -> Draft:
        parents = [one.parent for one in self.references]
        return max(self.drafts.values(), key=lambda draft: parents.count(draft.name))

    def _join(self, table: Draft) -> None:
        ends = [one for one in self.references if one.child == plain.EDGES and self.is_plain]
        nodes = table if self.versions else self.drafts.get(plain.NODES)
        is_dated = nodes and self.schema.as_of and (nodes.used - {*nodes.key} or times.date_columns(nodes))
        if nodes and plain.NODES in self.source.tables and ends:
            own = [one.columns[0] for one in ends if one.parent == nodes.name]
            plain.add_named_nodes(nodes, self.drafts[plain.EDGES], own, self.notes, adds=not is_dated)
        order = sorted(self.references, key=lambda one: spelled(one.child, one.columns))
        self.links = [links.joined(one, self.drafts, self.notes) for one in order]
        for draft in self.drafts.values():
            draft.used |= {*draft.key}

    def _owners(self, versions: Draft) -> np.ndarray:
        return next(
            one.rows for one in self.links if (one.child, one.columns) == (versions.name, versions.key[:-1])
        )

    def _listing(self, table: Draft, ids: Columns, at: Any) -> listings.Listing | None:
        schema, holder = self.schema, self.versions or table
        if self.file:
            if not self.file_ids and len(ids) > 1:
                self.file_ids = tuple(self.file.find(name, "the rows' ids") for name in ids)
            if not ids:
                raise InputError(
                    f"{table.table.name} has no ids for the labels to name. Name them with --id."
                )
            if schema.label and not self.repeats and (schema.as_of or len(ids) > 1):
                has_column(self.file, schema.label) or self.file.find(schema.label, "--label")
            listing = listings.from_file(
                self.file, self.file_ids, table, ids, schema, self.set_aside, self.notes
            )
            for name in headers.matching_columns(holder.table.columns, str(listing.schema.label)):
                holder.left_out[name] = "the labels come from another file"
                self.notes.append(f"The column {name!r} was left out: the labels come from {self.file.name}.")
            return listing
        if at is not None and not (
            has_column(holder.table, schema.label) and has_column(holder.table, schema.as_of)
        ):
            return None
        if self.repeats and schema.as_of and not has_column(holder.table, schema.as_of):
            raise InputError(
                "The model predicts at a moment. Give one, as in --at 2027-01-31, or pass ids and "
                "moments as --labels."
            )
        listing = listings.whole_table(holder, ids, schema, self.notes)
        if not self.versions:
            return listing
        owners = self._owners(self.versions)
        lines = np.flatnonzero(owners != NO_ROW)
        return listings.Listing(
            table, ids, owners[lines], listing.labels.of(lines), listing.schema, holder, lines
        )

    def _set_moments_as_times(self, draft: Draft) -> None:
        """The column of moments dates its table, unless that has an earlier date that is plainly its own."""
        if not (found := headers.matching_columns(draft.table.columns, self.schema.as_of or "")):
            return
        moments = listings.moments_in(draft, column := found[0])
        if draft.name not in self.chosen_times:
            other = times.earlier_time(draft, column, moments)
            self.chosen_times[draft.name] = [(other or column,)]
        if self.chosen_times[draft.name] == [(column,)]:
            times.set_time(draft, column, moments)

    def _leave_out_late_dates(self, cases: Cases | None) -> None:
        kept = {
            (draft.name, name)
            for typed in self.schema.keep
            for part in _parts(typed, self.drafts)
            for draft, columns in self._columns_to_keep(part)
            for name in columns
        }
        late = []
        for draft in self.drafts.values():
            own = {name for table, name in kept if table == draft.name}
            if cases and self.schema.as_of and not self.repeats:
                found = times.late_dates(draft, cases, own, are_snapshots=draft is self.versions)
                draft.left_out |= dict.fromkeys(found, _LATE)
                late += [spelled(draft.name, (name,)) for name in found]
            times.plain_dates(draft, bool(self.schema.as_of), own)
        if late:
            self.notes.append(
                f"Left out, since they can lie after their row's own time, and so tell the future: "
                f"{listed(late)}. If one is known from the start, pass {flag('keep', late[0])}."
            )

    def _columns_to_keep(self, typed: str) -> list[tuple[Draft, Columns]]:
        """`--keep` may also name a summary of linked rows, which is checked where those are made."""
        return columns_named(self.drafts, typed)

    def _with_own_columns(
        self, table: Draft, ids: Columns, cases: Cases | None, listing: listings.Listing | None, at: Any
    ) -> Cases:
        versions = self.versions
        if versions and cases and listing and listing.beside is versions and at is None:
            columns = versions.attributes()
            cases = replace(cases, columns=columns[np.asarray(listing.lines)] if columns.width else columns)
            return listings.existing(table, cases, self.notes)
        cases = cases and listings.existing(table, cases, self.notes)
        if at is not None:
            first = (
                np.full(table.frame.height, np.iinfo(np.int64).min) if table.times is None else table.times
            )
            if versions and table.name not in self.source.tables:
                first = np.full(table.frame.height, NEVER)
                np.minimum.at(first, self._owners(versions), np.asarray(versions.times))
            cases = listings.at_moment(table, ids, first, at, cases, self.schema)
        assert cases is not None
        if versions and (columns := versions.attributes()).width:
            lines = listings.latest_lines(self._owners(versions), np.asarray(versions.times), cases)
            cases = replace(cases, columns=columns.select(pl.all().gather(lines)))
        return cases

    def database(self) -> Database:
        tables, left_out = {}, dict(self.left_out)
        for name, draft in sorted(self.drafts.items()):
            key = draft.frame[list(draft.key)] if draft.key else pl.DataFrame()
            tables[name] = Relation(
                name, draft.frame.height, key, draft.attributes(), draft.times, draft.time_name
            )
            left_out |= {
                spelled(name, (column,)): why
                for column, why in draft.left_out.items()
                if column not in draft.used or "labels" in why
            }
            self.notes += draft.notes
        by_reason: dict[str, list[str]] = {}
        for name, why in sorted(self.left_out.items()):
            by_reason.setdefault(why, []).append(name)
        notes = [
            f"The table {name} was left out: {why}."
            for why, found in by_reason.items()
            for name in found
            if why != _IGNORED
        ]
        return Database(tables, tuple(self.links), tuple(dict.fromkeys([*notes, *self.notes])), left_out)

    def choices(self) -> Schema:
        drafts = [draft for name, draft in sorted(self.drafts.items()) if name in self.source.tables]
        chosen: times.Chosen = {draft.name: [] for draft in drafts if self.schema.as_of} | self.chosen_times
        ignored = [name for name, why in self.left_out.items() if why == _IGNORED]
        for draft in drafts:
            own = [name for name, why in draft.left_out.items() if why in (_IGNORED, _LATE)]
            ignored += [spelled(draft.name, (name,)) for name in own]
        notation = {
            spelled(draft.name, (name,)): way
            for draft in drafts
            for name, way in draft.table.notation.items()
        }
        return replace(
            self.schema,
            key=tuple(spelled(draft.name, draft.key) for draft in drafts),
            link=tuple(self.link_entries),
            time=tuple(
                spelled(draft.name, columns)
                for draft in drafts
                if draft.name in chosen
                for columns in chosen[draft.name] or [()]
            ),
            ignore=tuple(ignored),
            notation=(self.file.notation if self.file else {}) | self.schema.notation | notation,
        )


def _parts(entry: str, drafts: Drafts) -> list[str]:
    """Split a list of columns at its commas, unless it is one column's name."""
    is_one = any(len(columns) == 1 for _, columns in columns_named(drafts, entry))
    return [entry] if is_one else [part.strip() for part in entry.split(",")]
