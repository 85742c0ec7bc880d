"""The cases to predict: their moments, and when their labels became known."""

from dataclasses import replace

import numpy as np
import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph.database import DAY, NEVER, NO_ROW, Cases
from vicinal.graph.schema import Schema
from vicinal.io.databases import clock
from vicinal.io.databases.drafts import Columns, Draft
from vicinal.io.databases.listings import Listing, moments_in
from vicinal.io.databases.times import instants_in
from vicinal.io.inference.attributes import plain_attributes
from vicinal.io.inference.ids import few
from vicinal.io.inference.nodes import no_labels
from vicinal.text import counted


def cases_of(listing: Listing, set_aside: list[str]) -> Cases:
    table, schema = listing.table, listing.schema
    keys = table.frame[list(listing.ids)] if listing.ids else pl.DataFrame({"row": range(table.frame.height)})
    aside = [listing.column(typed, "the column to split by").alias(typed) for typed in set_aside]
    cases = Cases(table.name, listing.rows, keys[listing.rows], listing.labels, asked=listing.asked)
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
        holder, places = listing.holder(typed, "--known-at")
        name = holder.table.find(typed, "--known-at")
        instants = instants_in(holder, name, "--known-at", clock.are_midnights(moments[is_known]))
        stated = np.append(instants, NEVER)[places.fill_null(NO_ROW).to_numpy()]
        known_at = np.where(stated == NEVER, known_at, stated)
        advice = "Fill it in, or pass --horizon for such labels, as in --horizon 90d."
        _refuse(cases, is_known & (known_at == NEVER), f"has a label, but no date in {name!r}. {advice}")
        is_early = is_known & (known_at < np.where((moments + 1) % DAY, moments, moments + 1 - DAY))
        _refuse(cases, is_early, f"has a date in {name!r} before its moment. Correct it, or delete the row.")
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
        for name in ("rows", "moments", "known_at", "asked")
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
