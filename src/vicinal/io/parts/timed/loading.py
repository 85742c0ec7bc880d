"""Choosing between memory and parts under `--as-of`, and opening the sample that stands for the parts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from vicinal import runtime
from vicinal.errors import InputError, NeedsMemoryError, flag
from vicinal.features.relational.batches import most_columns
from vicinal.features.relational.values import Values
from vicinal.graph import Graph
from vicinal.graph.database import Cases
from vicinal.graph.schema import Schema
from vicinal.io.assembly import checked
from vicinal.io.databases.intake import repeating
from vicinal.io.databases.viewing import timed_values
from vicinal.io.inference.tasks import with_task
from vicinal.io.parts.budget import spare_memory
from vicinal.io.parts.placement import Placement, fits, run_of
from vicinal.io.parts.timed.cases import divide_cases
from vicinal.io.parts.timed.events import store_events
from vicinal.io.parts.timed.sampling import drawn_cases, with_added_last
from vicinal.io.parts.timed.sources import Sources
from vicinal.runtime.scratch import Scratch
from vicinal.text import listed

_A_CASE = 600  # bytes in memory, beside its attributes


class Sizes(NamedTuple):
    """The bytes allowed to the tables that are held whole, to one job, and to the sample of cases."""

    held: float
    job: float
    sample: float


def sizes() -> Sizes:
    spare = spare_memory()
    return Sizes(spare / 3, spare / 3 / runtime.PARTS_AT_ONCE, spare / 3)


def sampled_cases(
    given: dict[str, Any], schema: Schema, saved: Schema | None, find_leaks: bool,
    placement: Placement, open_scratch: Callable[[Any], Scratch],
) -> Graph | None:  # fmt: skip
    """Return None if the tables fit in memory; or else a sample of the cases, whose `whole` has them all."""
    whole = repeating(saved, schema) if saved else schema
    sources = Sources.of(given, whole)
    tables = sum(table.size for table in sources.sliced.values())
    count = sources.count_cases(whole, placement.at)
    if fits(tables + count * (_A_CASE + 4 * most_columns(count))):
        return None
    large = _large_tables(sources, whole, placement)
    scratch = open_scratch(run_of(given, schema, placement.at, sizes(), placement.work))
    return _sample(sources, large, schema, saved, find_leaks, placement.at, scratch)


def _large_tables(sources: Sources, schema: Schema, placement: Placement) -> list[str]:
    if placement.needs_rows:
        raise NeedsMemoryError(f"{placement.needs_rows} needs all of it at once.")
    room, job, _ = sizes()
    large = [name for name in sources.leaves(schema) if sources.sliced[name].size > job / 2]
    held = {name: table.size for name, table in sources.sliced.items() if name not in large}
    if sum(held.values()) > room:
        raise NeedsMemoryError(
            "The rows to label must fit, and so must each table that others point at. "
            f"The largest of those is {max(held, key=held.__getitem__)}."
        )
    return large


def _sample(
    sources: Sources, large: list[str], asked: Schema, saved: Schema | None, find_leaks: bool, at: Any,
    scratch: Scratch,
) -> Graph:  # fmt: skip
    room, size, sample_size = sizes()
    with runtime.tracking("Reading the tables"):
        thinned = {name: sources.sliced[name].thinned(size / 4 / len(large), size) for name in large}
        asked = asked if saved else replace(asked, summarised=None, window=None)
        database, cases, schema = read = sources.read(thinned, asked, at, saved)
        _check_task(schema.task or cases.labels.task)
        events = scratch.kept(("events",), partial(store_events, sources, thinned, read, at, size))
    for name, loads in events.loads.items():
        if loads.max(initial=0) > 2 * room:
            raise NeedsMemoryError(f"One row of {name} has more rows pointing at it than a part can hold.")
    schema = replace(schema, keep=saved.keep) if saved else schema
    database = Values(schema.summarised or {}).conformed(database, cases.table)
    if events.slices:
        note = (
            f"The reader judged {listed([*events.slices])} by a sample of rows, so any counts of "
            "such rows in other warnings are the sample's."
        )
        database = replace(database, notes=(*database.notes, note))

    draw = partial(drawn_cases, size=sample_size, trains=saved is None)

    def sample_of(cases: Cases, schema: Schema) -> Graph:
        divide = partial(
            divide_cases, scratch, database, cases, events, timed_values(database, cases, schema)
        )
        parts = scratch.kept(("cases", cases.labels.task), partial(divide, size, draw))
        graph = parts.graph(np.union1d(*parts.sampled()))
        assert graph.cases
        # Drift is judged on rows from all over the large tables, and not only on those of the sample's ids.
        return checked(replace(graph, database=database, cases=replace(graph.cases, whole=parts)), False)

    graph = sample_of(cases, schema)
    if (task := graph.labelling.task) != cases.labels.task:  # past labels mean otherwise
        _check_task(task)
        cases, notes, graph = _for_task(cases, task), graph.notes, None  # type: ignore[assignment]
        graph = replace(sample_of(cases, replace(schema, task=task)), notes=notes)
    graph = checked(graph, find_leaks)
    if leaks := sorted(graph.left_out.keys() - database.left_out.keys()):
        raise InputError(
            f"{leaks[0]!r} restates the label on labelled rows and is blank elsewhere. "
            f"Pass {flag('ignore', leaks[0])}; or, to learn from it, {flag('keep', leaks[0])}."
        )
    assert graph.cases
    drawn, added = graph.cases.whole.sampled()
    return with_added_last(graph, np.isin(np.union1d(drawn, added), added))


def _check_task(task: str) -> None:
    if task == "positive":
        raise NeedsMemoryError("Known positives alone give a ranking, which needs all the cases at once.")


def _for_task(cases: Cases, task: str) -> Cases:
    count = len(cases.rows)
    bare = Graph(
        ids=pl.int_range(count, eager=True), adjacency=csr_array((count, count)), labelling=cases.labels
    )
    return replace(cases, labels=with_task(bare, task).labelling)
