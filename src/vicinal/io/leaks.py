"""Leave out the columns and tables that give the label away, or ask about them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars.selectors as cs

from vicinal.errors import InputError, flag
from vicinal.graph import Graph
from vicinal.graph.labels import Labels
from vicinal.graph.schema import Schema
from vicinal.io.databases.viewing import graph_of
from vicinal.io.inference.leaks import suspects
from vicinal.text import listed


def without_leaks(graph: Graph, ask: bool = True) -> Graph:
    """Leave out the plain leaks, ask about the doubtful ones or only note them, and note mere copies."""
    copies, doubtful, leaking = suspects(graph, graph.labelling)
    if doubtful and ask:
        raise InputError(_question(doubtful))
    notes = [_question(doubtful)] if doubtful else []
    notes += [
        f"The column {name!r} matches the label on every labelled row. If it was made from the label, "
        f"the estimate means nothing: pass {flag('ignore', name)}."
        for name in copies
    ]
    graph = without_columns(graph, leaking)
    return replace(graph, notes=(*graph.notes, *notes)) if notes else graph


def leaking_columns(graph: Graph, shown: Labels) -> list[str]:
    """Return the plain leaks, as judged by the `shown` labels alone. Ask about the doubtful ones."""
    _, doubtful, leaking = suspects(graph, shown)
    if doubtful:
        raise InputError(_question(doubtful))
    return leaking


def without_columns(graph: Graph, leaking: Sequence[str]) -> Graph:
    if not leaking:
        return graph
    tables = graph.database.tables if graph.database else ()
    notes = [
        f"The {'table' if name in tables and name not in graph.attributes else 'column'} {name!r} was left "
        "out: it restates the label on labelled rows and is blank elsewhere. "
        f"To learn from it, pass {flag('keep', name)}."
        for name in leaking
    ]
    left_out = graph.left_out | dict.fromkeys(leaking, "it restates the label")
    if graph.database and graph.cases:  # a table takes its edges with it
        cases = replace(graph.cases, columns=graph.cases.columns.drop(cs.by_name(leaking, require_all=False)))
        cases = replace(cases, labels=graph.labelling.of(np.arange(len(cases.rows))))
        named = [*leaking, *(f"{cases.table}.{name}" for name in leaking)]
        database = graph.database.without(named, cases.table)
        schema = _forgetting(graph.schema, [*leaking, *(graph.database.tables.keys() - database.tables)])
        viewed = graph_of(database, cases, schema)
        return replace(viewed, left_out=left_out, notes=(*graph.notes, *notes))
    derived = {name: each for name, each in graph.derived.items() if each.source not in leaking}
    dropped = cs.by_name([*leaking, *graph.derived.keys() - derived], require_all=False)
    if graph.edge_values is not None:
        is_leak = [name.startswith(tuple(f"{each}: " for each in leaking)) for name in graph.edge_value_names]
        graph = replace(graph, edge_values=np.where(is_leak, np.float32(np.nan), graph.edge_values))
    return replace(
        graph,
        attributes=graph.attributes.drop(dropped),
        derived=derived,
        left_out=left_out,
        notes=(*graph.notes, *notes),
    )


def _forgetting(schema: Schema, names: list[str]) -> Schema:
    """Return the schema of a database that was read without these tables and columns."""
    starts, ends = tuple(name + mark for name in names for mark in ".="), tuple(f"={name}" for name in names)
    kept: dict[str, Any] = {
        part: [
            entry for entry in getattr(schema, part) if not (entry.startswith(starts) or entry.endswith(ends))
        ]
        for part in ("key", "link", "time")
    }
    kept["link"] = [entry for entry in kept["link"] if entry not in names]
    return replace(schema, ignore=(*schema.ignore, *sorted(set(names))), summarised=None, **kept)


def _question(names: list[str]) -> str:
    ignore, keep = (" ".join(flag(option, name) for name in names) for option in ("ignore", "keep"))
    return (
        f"The label may have leaked into {listed([repr(name) for name in names])}: "
        f"{'each' if names[1:] else 'this'} column nearly settles it on the labelled rows, and is "
        f"distributed otherwise on the rest. If it was filled in once the label was known, pass {ignore}. "
        f"If it means the same on the rows to predict, pass {keep}."
    )
