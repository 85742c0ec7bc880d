"""Settle a database's keys and links, and look up the rows that they join."""

from dataclasses import replace

import polars.selectors as cs

from vicinal.errors import InputError
from vicinal.graph.database import connected
from vicinal.io.databases import labelled, links, names, past, plain, times
from vicinal.io.databases.drafts import Columns, Draft, made_of, spelled, stated, unused_name
from vicinal.io.databases.keys import check_filled, evident_key, leading_key, tidy_key
from vicinal.io.databases.links import Reference
from vicinal.io.databases.listings import mark_parts
from vicinal.io.databases.survey import Survey
from vicinal.io.formats import headers
from vicinal.io.inputs import has_column


def find_keys(survey: Survey) -> None:
    schema, drafts = survey.schema, survey.drafts
    keys = survey.source.keys | {
        name: (*own, ())[0] for name, own in stated(drafts, schema.key, "--key").items()
    }
    listed = drafts.get(plain.NODES) if survey.is_plain else survey.table
    if (
        schema.id
        and listed
        and (survey.is_plain or not survey.repeats)
        and len(keys.get(listed.name, ())) < 2
    ):
        keys[listed.name] = (listed.table.find(schema.id, "--id"),)
    if survey.is_plain:
        keys.setdefault(plain.NODES, ())
    survey.keyed = {*keys}
    survey.references = links.stated_links(drafts, schema.link)
    survey.times = stated(drafts, schema.time, "--time")
    _mark_exact(survey, keys)
    if survey.is_plain and plain.EDGES in drafts:
        drafts[plain.EDGES].used |= {str(schema.source), str(schema.target)}
    if survey.table:
        _mark_parts(survey, survey.table)
    survey.earlier = past.earlier_tables(survey)
    for name, draft in drafts.items():
        draft.key = keys[name] if name in keys else evident_key(survey.earlier.get(name, draft), drafts)
    if schema.as_of and survey.table:
        _find_versions(survey, survey.table)
    for draft in drafts.values():
        try:
            if draft.key and draft is not survey.versions:
                tidy_key(draft, survey.notes)
        except InputError as fault:
            survey.faulty_keys[draft.name] = fault


def _mark_exact(survey: Survey, keys: dict[str, Columns]) -> None:
    """Say which columns keep their spelling, before any is read: the id 007 must not become 7."""
    schema = survey.schema
    parts = [*keys.items(), *((one.child, one.columns) for one in survey.references)]
    parts += [(str(one.parent), one.to) for one in survey.references]
    parts += [pair for link in survey.source.links for pair in (link[:2], link[2:])]
    parts += [(plain.EDGES, (str(schema.source), str(schema.target)))] * survey.is_plain
    for name, draft in survey.drafts.items():
        columns = draft.table.columns
        draft.exact |= {column for table, own in parts if table == name for column in own}
        draft.exact |= {*filter(names.may_be_id, columns)}
        for typed in filter(None, [schema.label, schema.as_of]):
            draft.exact |= {*headers.matching_columns(columns, typed)}
        for column in draft.left_out:  # a date that is not learnt from must still hide the future
            if (column,) in survey.times.get(name, ()) or (schema.as_of and names.may_be_time(column)):
                draft.exact.add(column)


def _mark_parts(survey: Survey, table: Draft) -> None:
    """Where the moments are in a file of labels, a column of their name in the table is a date like any."""
    schema, file = survey.schema, survey.file
    is_apart = has_column(file, schema.as_of) or (survey.repeats and schema.label_id and not file)
    mark_parts(table, replace(schema, as_of=None) if is_apart else schema)


def _find_versions(survey: Survey, draft: Draft) -> None:
    """Give a table that lists ids at many moments the key of those ids, for now."""
    declared = [columns[0] for columns in survey.times.get(draft.name, [])]
    as_of = headers.matching_columns(draft.table.columns, str(survey.schema.as_of))
    dated = next(iter(declared or as_of), None) or times.own_time(draft, ask=False)
    if dated in draft.key and len(draft.key) > 1:
        draft.key = tuple(name for name in draft.key if name != dated)
    elif dated and not survey.repeats and (id := labelled.repeated_id(draft, survey.schema)):
        draft.key = (id,)
    else:
        return
    survey.versions, survey.times[draft.name] = draft, [(str(dated),)]
    survey.keyed.add(draft.name)


def find_links(survey: Survey) -> None:
    """Settle the links, and so which table a file of labels describes, and which tables are of no use."""
    drafts = survey.drafts
    if not survey.repeats and not survey.is_plain:
        survey.references += _declared_links(survey)
        _leave_out_copies(survey)
        survey.references += past.earlier_links(survey)
        survey.references += links.evident_links(drafts, survey.references, survey.keyed)
        survey.references += [] if survey.schema.as_of else links.evident_lists(drafts, survey.references)
    survey.earlier = {}
    links.check_count(survey.references)
    chosen = list(survey.references)
    if survey.is_plain:
        ends, survey.schema = plain.end_links(drafts, survey.schema)
        survey.references += ends
    _label_shared_ids(survey)
    if survey.file and not survey.table:
        real = [one for one in survey.references if one.parent]
        survey.table, survey.file_ids = labelled.described(survey.file, drafts, real, survey.schema)
        _mark_parts(survey, survey.table)
        _leave_out_copies(survey)
    survey.table = survey.table or drafts.get(str(survey.schema.table))
    answers = _links_of_label(survey)
    survey.references = [one for one in survey.references if one not in answers]
    if not survey.schema.as_of:  # the items would have no time
        survey.references = links.without_lists(drafts, survey.references)
    survey.references = links.with_shared_values(drafts, survey.references)
    if survey.table:
        pairs = [{one.child, str(one.parent)} for one in survey.references]
        for name in sorted(drafts.keys() - connected(survey.table.name, pairs)):
            survey.leave_out(name, f"no link leads from it to {survey.table.name}")
    kept = [
        one
        for one in chosen
        if one not in answers and one.child in drafts and (not one.parent or one.parent in drafts)
    ]
    survey.link_entries = sorted(one.spelled(drafts) for one in kept)


def _label_shared_ids(survey: Survey) -> None:
    """A file may label things that have no table, such as the customers in a log of orders. Make them one."""
    drafts, schema = survey.drafts, survey.schema
    name = labelled.first_id(survey.file, schema) if survey.file else schema.table
    if not (name and names.stem(name)) or (survey.is_plain and plain.EDGES in drafts):
        return
    own = [
        Reference(draft.name, (column,), None)
        for draft in drafts.values()
        for column in headers.matching_columns(draft.frame.columns, name)[:1]
    ]
    linked = {(one.child, one.columns) for one in survey.references if one.parent}
    has_table = any(names.closeness(name, table) > 1 for table in drafts) or any(
        (one.child, one.columns) in linked or one.columns[0] in drafts[one.child].key for one in own
    )
    if own and not has_table and not survey.versions:
        made = links.with_shared_values(drafts, own)
        survey.references = [*(one for one in survey.references if one not in own), *made]
        survey.table = drafts[str(made[0].parent)]
        survey.schema = replace(schema, table=survey.table.name)


def _links_of_label(survey: Survey) -> list[Reference]:
    """Return the links that the label is part of. They would lead straight to the answer."""
    table, schema = survey.table, survey.schema
    if (
        not table
        or not schema.label
        or not (found := headers.matching_columns(table.table.columns, schema.label))
    ):
        return []
    is_own_key = names.closeness(found[0], table.name) == 3 and names.says_id(found[0])
    if not survey.file and (is_own_key or found[0] in (*table.key, schema.as_of, schema.known_at)):
        raise InputError(
            f"{spelled(table.name, (found[0],))} is the label, and cannot also be a key or a moment."
        )
    return [one for one in survey.references if one.child == table.name and found[0] in one.columns]


def _declared_links(survey: Survey) -> list[Reference]:
    said, drafts = {(one.child, one.columns) for one in survey.references}, survey.drafts
    return [
        Reference(child, columns, parent, to)
        for child, columns, parent, to in dict.fromkeys(survey.source.links)
        if (child, columns) not in said
        and {child, parent} <= drafts.keys()
        and not drafts[child].left_out.keys() & {*columns}
    ]


def _leave_out_copies(survey: Survey) -> None:
    if survey.table and not survey.is_plain and not survey.repeats:
        for draft in [*survey.drafts.values()]:
            if labelled.copies_labels(draft, survey.table, survey.file, survey.schema):
                survey.leave_out(draft.name, "it holds labels")


def join(survey: Survey) -> Draft:
    """Look up every link's rows, and return the table whose rows the cases are."""
    drafts, parents = survey.drafts, [one.parent for one in survey.references]
    table = survey.table or max(drafts.values(), key=lambda draft: parents.count(draft.name))
    for name, fault in survey.faulty_keys.items():
        if name in (table.name, *parents):
            raise fault
        if name in drafts:
            drafts[name].used |= {*drafts[name].key}
            drafts[name].key = ()
    table = _split_versions(survey, survey.versions) if survey.versions else table
    if survey.is_plain and {plain.NODES, plain.EDGES} <= survey.source.tables.keys() & drafts.keys():
        nodes = table if survey.versions else drafts[plain.NODES]
        ends = [
            one.columns[0]
            for one in survey.references
            if (one.child, one.parent) == (plain.EDGES, nodes.name)
        ]
        has_moments = has_column(nodes.table, survey.schema.as_of) or nodes.name in survey.times
        is_dated = survey.schema.as_of and (has_moments or times.date_columns(nodes))
        survey.listed = None if is_dated or nodes is not table else nodes.frame.height
        plain.add_named_nodes(nodes, drafts[plain.EDGES], ends, survey.notes, adds=not is_dated)
    for draft in drafts.values():
        if draft.name in parents and draft.key and draft is not table and not survey.schema.as_of:
            # These rows become nodes, and a source's own order of them would sway the models.
            draft.frame = draft.frame.sort(cs.by_name(draft.key))
    order = sorted(survey.references, key=lambda one: spelled(one.child, one.columns))
    survey.links = [links.joined(one, drafts, survey.notes) for one in order]
    if not table.key and not survey.repeats and {*(key := leading_key(table))} - table.used:
        table.key = key
    if table.key and survey.table:
        check_filled(table.frame[list(table.key)], table.table)
    for draft in drafts.values():
        draft.used |= {*draft.key}
        draft.settle_types()
    return table


def _split_versions(survey: Survey, versions: Draft) -> Draft:
    """Return the table of its distinct ids, to which the links then lead."""
    ids, drafts = versions.key, survey.drafts
    check_filled(versions.frame[list(ids)], versions.table)
    if own := [one for one in survey.references if (one.child, one.columns) == (versions.name, ids)]:
        table = drafts[str(own[0].parent)]
    else:
        name = unused_name("+".join(ids), drafts)
        table = drafts[name] = made_of(name, versions.frame[list(ids)].unique(maintain_order=True))
        survey.references.append(Reference(versions.name, ids, name))
    survey.references = [
        replace(one, parent=table.name, to=())
        if (one.parent, len(one.columns)) == (versions.name, len(ids))
        else one
        for one in survey.references
    ]
    versions.key = (*ids, *survey.times[versions.name][0])
    return table
