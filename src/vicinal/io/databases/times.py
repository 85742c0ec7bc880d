"""When each table's rows came to exist, and which other dates would tell the future."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph.database import DAY, NEVER, NO_ROW, Cases, Link
from vicinal.io.databases import clock, names
from vicinal.io.databases.drafts import NONE, Columns, Draft, Drafts, spelled
from vicinal.io.databases.keys import blanks
from vicinal.io.formats.base import FrameTable
from vicinal.io.inference.ids import few
from vicinal.text import counted, listed

Chosen = dict[str, list[Columns]]  # by table: its column of times, or the links that it takes them through


def date_columns(draft: Draft) -> list[str]:
    """Return the free columns of dates, and those of numbers that are named and valued like dates."""
    return [
        name
        for name in draft.free
        if clock.is_date(column := draft.frame[name])
        or ((names.may_be_time(name) or not draft.table.has_header) and clock.holds_stamps(column))
    ]


def own_time(draft: Draft, ask: bool) -> str | None:
    """Return a table's only date, or the one named most like a row's own."""
    ignored = draft.typed(name for name in draft.frame.columns if name in draft.left_out and ask)
    ranks: dict[str, int] = {}
    # A date that is not to be learnt from must still hide the future.
    for dates in (date_columns(draft), [column.name for column in ignored if clock.is_date(column)]):
        own = [name for name in dates if not (names.is_birth(name) or names.comes_later(name, draft.name))]
        ranks = ranks or {name: names.time_rank(name, draft.name) for name in own}
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1 and ask:
        raise InputError(
            f"Which of {listed([*map(repr, best)])} says when a row of {draft.name} came to exist? "
            f"Name it, as in {flag('time', spelled(draft.name, (best[0],)))}. {_if_timeless(draft)}"
        )
    return best[0] if len(best) == 1 else None


def earlier_time(draft: Draft, as_of: str, moments: np.ndarray) -> str | None:
    """Return a date that is more plainly a row's own than its moment is, as a signup is beside a cutoff."""
    other = own_time(draft, ask=False)
    if other is None or names.time_rank(other, draft.name) <= names.time_rank(as_of, draft.name):
        return None
    return other if _are_later(draft.frame[other], moments).mean() < 0.1 else None


def _if_timeless(draft: Draft) -> str:
    return f"If all its rows were known from the start, pass {flag('time', f'{draft.name}={NONE}')}."


def instants_in(draft: Draft, column: str, option: str, at_midnight: bool) -> np.ndarray:
    """Return when each row may be seen. If the moments are `at_midnight`, a row stamped with one is at it."""
    dates = draft.typed([column]).to_series()
    clock.check_dates(dates, spelled(draft.name, (column,)), option)
    instants = clock.latest(dates)
    if (
        at_midnight
        and dates.dtype == pl.Datetime
        and (is_late := (stamps := clock.moments(dates)) < instants).any()
    ):
        written = draft.table.read([column], verbatim=[column])
        if written.dtypes == [pl.String]:  # among times, bare dates were read as midnights
            bare = FrameTable(written.filter(~pl.first().str.contains(":")), draft.table.name)
            bare.notation.update(draft.table.notation)
            is_late &= ~np.isin(instants, clock.latest(bare.read(lenient=True).to_series()))
        instants[is_late] = stamps[is_late]
    return instants


def set_time(draft: Draft, column: str, instants: np.ndarray) -> None:
    draft.times, draft.time_name = instants, column
    draft.used.add(column)


def set_own_times(
    drafts: Drafts, links: Sequence[Link], chosen: Chosen, ask: bool, at_midnight: bool
) -> None:
    """Date the tables that have a column for it, and add those to `chosen`."""
    linked = {(link.child, link.columns) for link in links}
    for draft in drafts.values():
        if draft.name not in chosen and (column := own_time(draft, ask)):
            chosen[draft.name] = [(column,)]
        entries = chosen.get(draft.name, [])
        own = [
            one for one in entries if (draft.name, one) not in linked or clock.is_date(draft.frame[one[0]])
        ]
        if own and (len({*entries}) > 1 or len(own[0]) > 1):
            raise InputError(f"--time names several columns of {draft.name}. A table has one time.")
        if own and draft.times is None:
            set_time(draft, own[0][0], instants_in(draft, own[0][0], "--time", at_midnight))


def inherit_times(drafts: Drafts, links: Sequence[Link], chosen: Chosen, ask: bool) -> None:
    """Give an undated row the time of its latest parent that is an event, as an order is to its lines."""
    events = {name for name, draft in drafts.items() if draft.times is not None and _is_event(draft)}
    waiting = [draft for draft in drafts.values() if draft.times is None and chosen.get(draft.name) != []]
    parents = {
        draft: [link for link in links if link.child == draft.name and link.parent != draft.name]
        for draft in waiting
    }
    while waiting:  # parents first; in a cycle, by name
        ready = (
            draft for draft in waiting if not any(drafts[link.parent] in waiting for link in parents[draft])
        )
        waiting.remove(draft := next(ready, waiting[0]))
        dated = [link for link in parents[draft] if drafts[link.parent].times is not None]
        if draft.name in chosen:
            through = [link for link in dated if link.columns in chosen[draft.name]]
            if not through:
                where = spelled(draft.name, chosen[draft.name][0])
                raise InputError(f"--time names {where}, which points at a table that has no time.")
        else:
            is_person = names.PEOPLE & {*names.table_words(draft.name)[-1:]}
            through = [link for link in dated if link.parent in events and not is_person]
        if through:
            _take_times(draft, through, drafts)
            chosen[draft.name] = [link.columns for link in through]
            events |= {draft.name} if any(link.parent in events for link in through) else set()
        elif ask and draft.frame.height:
            _ask_if_undated(draft, dated, [drafts[link.parent] for link in parents[draft]])


def _is_event(draft: Draft) -> bool:
    kind, column = {*names.table_words(draft.name)[-1:]}, str(draft.time_name)
    if kind & names.EVENTS:
        return True
    is_thing = kind & (names.PEOPLE | names.THINGS) or names.is_signup(column) or names.is_birth(column)
    return not is_thing and names.time_rank(column, draft.name) == 2


def _take_times(draft: Draft, through: list[Link], drafts: Drafts) -> None:
    """A parent that is named but missing may lie in the future, and so may a row with no parent at all."""
    earliest = np.iinfo(np.int64).min
    times = np.full(draft.frame.height, earliest)
    for link in through:
        theirs = np.append(np.asarray(drafts[link.parent].times), NEVER)[link.rows]
        if (link.rows == NO_ROW).any():
            theirs[blanks(draft.frame[list(link.columns)])] = earliest
        np.maximum(times, theirs, out=times)
    origins = [(link.parent, str(drafts[link.parent].time_name)) for link in through]
    shown = (name if name not in drafts[parent].used else f"{parent}.{name}" for parent, name in origins)
    draft.times, draft.time_name = np.where(times == earliest, NEVER, times), ", ".join(dict.fromkeys(shown))


def _ask_if_undated(draft: Draft, dated: list[Link], parents: list[Draft]) -> None:
    """Its rows may have come at any time after their parent, and seeing them early would be a leak."""
    counters = [name for name in draft.free if names.may_count_time(name, draft.name, bool(parents))]
    is_thing = ((names.PEOPLE | names.THINGS) - names.EVENTS) & {*names.table_words(draft.name)[-1:]}
    if parents and not dated and not is_thing:
        counters += [name for name in draft.free if _may_date_rows(draft.frame[name])]
    if counters:
        raise InputError(
            f"{draft.name} has no evident date. If {counters[0]!r} says when its rows came to exist, pass "
            f"{flag('time', spelled(draft.name, (counters[0],)))}. {_if_timeless(draft)}"
        )
    if dated:
        options = " ".join(flag("time", link.name) for link in dated)
        with_parent = (
            f"If they came with their row of {listed([*dict.fromkeys(one.parent for one in dated)])}"
        )
        advice = f"{with_parent}, pass {options}. "
    elif any(names.is_birth(name) for parent in parents for name in date_columns(parent)):
        advice = ""
    else:
        return
    raise InputError(
        f"{draft.name} has no date, so it is not clear when its rows came to exist. {advice}"
        f"{_if_timeless(draft)} If they came later, add their dates, or pass {flag('ignore', draft.name)}."
    )


def _may_date_rows(column: pl.Series) -> bool:
    """Say whether a column holds times, whatever its name, as "paid_at" or Unix times under "stamp" do."""
    if column.dtype == pl.String:
        return 0 < clock.as_dates(head := column.drop_nulls().head(100)).count() == len(head)
    is_time = clock.is_date(column) or (clock.holds_stamps(column) and not names.may_be_id(column.name))
    return is_time and not names.is_birth(column.name)


def check_one_scale(drafts: Drafts, cases: Cases) -> None:
    """Beside dates, steps from 0 would all lie in the past, and every row would be seen."""
    moments = cases.keys[:, -1]
    for draft in drafts.values():
        column = draft.frame.get_column(str(draft.time_name), default=None)
        if column is not None and column.count() and clock.is_count(column) != clock.is_count(moments):
            raise InputError(
                f"{spelled(draft.name, (column.name,))} has {few(column.drop_nulls().cast(pl.String), 1)}, "
                f"and the moments have {few(moments.cast(pl.String), 1)}. Write both as dates, or both as "
                "counts from one start."
            )


def late_dates(
    draft: Draft, cases: Cases, judged: np.ndarray, kept: set[str], are_versions: bool
) -> list[str]:
    """Return the dates that can lie after their row's own time: even their being blank tells the future."""
    known = cases.labels.known
    moments = np.asarray(cases.moments)[known] if len(known) else np.asarray(cases.moments)
    own = np.full(draft.frame.height, moments.min()) if draft.times is None else draft.times
    late = []
    for name in date_columns(draft):
        if name in kept or names.is_birth(name):
            continue
        dates = clock.latest(draft.frame[name])[judged]
        filled = dates != NEVER
        is_later = not filled.any() or _are_later(draft.frame[name].filter(judged), own[judged]).any()
        if is_later or (names.comes_later(name, draft.name) and not are_versions):
            late.append(name)
    return late


def _are_later(column: pl.Series, own: np.ndarray) -> np.ndarray:
    """A bare date on the row's own day is not later."""
    dates = clock.latest(column)
    return (dates != NEVER) & (dates - np.where((dates + 1) % DAY == 0, DAY - 1, 0) > own)


def plain_dates(draft: Draft, timed: bool, kept: set[str]) -> None:
    """Bring the other dates to one type. If `timed`, empty any that lies after its row's own time."""
    for name in date_columns(draft):
        dates = clock.latest(draft.frame[name])
        if timed and draft.times is not None and name not in kept:
            dates[_are_later(draft.frame[name], draft.times)] = NEVER
        draft.frame = draft.frame.with_columns(clock.as_datetimes(dates, name))


def notes_on_times(drafts: Sequence[Draft]) -> list[str]:
    timeless = [draft.name for draft in drafts if draft.times is None]
    notes = [f"Taken as always known, since they have no time: {', '.join(timeless)}."] if timeless else []
    for draft in drafts:
        if draft.times is not None and (count := int((draft.times == NEVER).sum())):
            notes.append(f"{draft.name} has {counted(count, 'row')} with no time, which no prediction sees.")
    return notes
