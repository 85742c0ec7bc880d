"""Under `--as-of`, the reader too judges by the past, so that later rows tip no key, link or type."""

from contextlib import suppress
from copy import copy

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.io.databases import clock, names, times
from vicinal.io.databases.drafts import Draft, Drafts
from vicinal.io.databases.keys import blanks
from vicinal.io.databases.links import Reference, evident_links
from vicinal.io.databases.listings import moments_in
from vicinal.io.databases.survey import Survey
from vicinal.io.formats import headers
from vicinal.io.formats.base import FrameTable
from vicinal.io.formats.cells import TEXT, flag
from vicinal.io.formats.dates import ORDERS
from vicinal.io.formats.numerals import MARKS
from vicinal.io.inputs import has_column

_FEWEST_ROWS = 20  # to judge by


def earlier_tables(survey: Survey) -> Drafts:
    """Return the tables that have a date of their own, as they stood at the last labelled moment."""
    earlier = {}
    with suppress(InputError):  # a later step says what is wrong
        until = _last_labelled(survey)
        for name, draft in survey.drafts.items() if until is not None else ():
            if column := _likely_time(draft, survey):
                is_past = clock.latest(draft.typed([column]).to_series()) <= until
                if is_past.sum() >= _FEWEST_ROWS:
                    earlier[name] = copy(draft)
                    earlier[name].frame = draft.frame.filter(is_past)
    return earlier


def _last_labelled(survey: Survey) -> int | None:
    schema, file, holder = survey.schema, survey.file, survey.table
    table = file or (holder and holder.table)
    if survey.repeats or not table or not has_column(table, schema.as_of):
        return None
    if not (label := headers.matching_columns(table.columns, schema.label or "label")[:1]):
        return None
    if file or not holder:
        own = {*label, table.find(str(schema.as_of), "--as-of")}
        holder = Draft(table.name, table, exact=own, left_out=dict.fromkeys(table.columns, ""))
    moments = moments_in(holder, str(schema.as_of))[~blanks(holder.frame[label])]
    return int(moments.max()) if len(moments) else None


def _likely_time(draft: Draft, survey: Survey) -> str | None:
    if draft.name in survey.times:
        return next((own[0] for own in survey.times[draft.name] if not names.may_be_id(own[0])), None)
    as_of = headers.matching_columns(draft.frame.columns, str(survey.schema.as_of))
    return as_of[0] if as_of else times.own_time(draft, ask=False)


def earlier_links(survey: Survey) -> list[Reference]:
    """Return the links that were evident then. Any doubt is left for the whole tables to settle."""
    drafts, earlier = survey.drafts, survey.earlier
    for name in earlier.keys() & drafts.keys():
        earlier[name].key = drafts[name].key
    then = {name: earlier.get(name, draft) for name, draft in drafts.items()}
    with suppress(InputError):
        found = evident_links(then, survey.references, survey.keyed) if earlier else []
        for name, draft in then.items():
            drafts[name].key = draft.key
        return [one for one in found if one.child in earlier]
    return []


def type_as_then(draft: Draft, is_past: np.ndarray) -> None:
    """Where a column's cells are of mixed kinds, give it the type that its past rows show."""
    table, frame = draft.table, draft.frame
    if is_past.all() or not is_past.any():
        return
    texts = [frame[name] for name in draft.free if frame[name].dtype == pl.String]
    if emptied := [name for name in draft.free if name in table.remarks and frame[name].dtype != pl.String]:
        written = table.read(emptied, verbatim=emptied)
        texts += [one for one in written if one.dtype == pl.String and len(one) == frame.height]
    if not (texts := [column for column in texts if table.notation.get(column.name) != TEXT]):
        return
    past = FrameTable(pl.DataFrame(texts).filter(is_past), table.name, table.untyped)
    past.semicolons = table.semicolons
    past.notation.update(table.notation)
    for text, then in zip(texts, past.read(lenient=True), strict=True):
        name = text.name
        if not then.count() or then.dtype.is_nested() or _kind(then) == _kind(frame[name]):
            continue
        table.remarks.pop(name, None)
        if then.dtype == pl.Boolean:
            text = pl.select(flag(pl.lit(text))).to_series().alias(name)
        elif way := {"text": TEXT, "number": MARKS[0], "date": ORDERS[0]}.get(_kind(then)):
            table.notation[name] = TEXT if way == TEXT else past.notation.get(name, way)
        draft.frame, draft.exact = draft.frame.with_columns(text), draft.exact | {name}
    draft.settle_types()


def _kind(column: pl.Series) -> str:
    if column.dtype.is_numeric() or clock.is_date(column):
        return "number" if column.dtype.is_numeric() else "date"
    return "text" if column.dtype == pl.String else str(column.dtype)
