"""The `Graph` that views a database."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs
from scipy.sparse import csr_array

from vicinal.features.relational.batches import columns_of
from vicinal.features.relational.events import last_events
from vicinal.features.relational.histories import Histories
from vicinal.features.relational.pools import pools
from vicinal.features.relational.routes import Routes
from vicinal.features.relational.summaries import Summaries
from vicinal.features.relational.values import LABEL, Values, days_before
from vicinal.graph import Graph
from vicinal.graph.database import DAY, Cases, Database
from vicinal.graph.schema import Schema
from vicinal.graph.tables import NodeTable, named_apart
from vicinal.io.databases.network import network_fields
from vicinal.io.inference.ids import as_text
from vicinal.io.inference.joining import shown_ids
from vicinal.scoring.periods import last_known

KIND = "table"  # the attribute that tells the rows of other tables apart
_MOST_OUTPUTS = 12  # the classes or tags whose past is summarised
_MOST_CONTEXT_COLUMNS, _MOST_POOLS = 60, 20
_PERIODS_A_SPAN = 50


def graph_of(database: Database, cases: Cases, schema: Schema) -> Graph:
    """A schema that says what is `summarised` is a saved model's, which needs only the columns in `keep`."""
    database = Values(schema.summarised or {}).conformed(database, cases.table)
    if cases.moments is not None:
        values, schema, wanted = timed_values(database, cases, schema)
        return timed_graph(Routes(database, cases, values, schema.window or DAY), schema, wanted)
    fields = _linked(database, cases, schema)
    notes = (*database.notes, *fields.pop("notes", ()))
    return Graph(database=database, cases=cases, notes=notes, left_out=database.left_out, **fields)


def summaries_of(
    database: Database, table: str, schema: Schema, links: int = 3
) -> tuple[list[pl.Series], dict[str, Any], Values]:
    """Return the summaries of what is linked to a table's rows, their `Graph` fields, and the values."""
    is_saved, height = schema.summarised is not None, database.tables[table].height
    values = Values.learn(database) if schema.summarised is None else Values(schema.summarised)
    batches = Summaries(database, values).of(table, links)
    columns, derived = columns_of(batches, height, height, set(schema.keep) if is_saved else None)
    for meaning, column in islice(pools(database, values, table), _MOST_POOLS):
        columns.append(column)
        derived[meaning.name] = meaning
    return columns, {"derived": derived, "schema": replace(schema, summarised=values.categories)}, values


def _linked(database: Database, cases: Cases, schema: Schema) -> dict[str, Any]:
    """The nodes are the cases, and then the rows of each table that others point at."""
    own = database.tables[cases.table]
    others = [
        table for table in database.tables.values() if table is not own and database.links_to(table.name)
    ]
    kinds, size = [], 0
    for table in (own, *others):
        ids = _ids(cases.keys if table is own else table.key, table.height)
        kinds.append(NodeTable(table.name, ids, np.arange(size, size + table.height), table.columns))
        size += table.height
    columns, fields, values = summaries_of(database, cases.table, schema)
    placed = [(column, 0) for column in (*own.columns, *cases.columns, *columns)]
    context = [
        (column.alias(f"{kind.kind}.{column.name}"), kind) for kind in kinds[1:] for column in kind.columns
    ]
    placed += [
        (column, int(kind.nodes[0])) for column, kind in context[:_MOST_CONTEXT_COLUMNS] if len(column)
    ]
    if size > own.height:
        names = pl.Series(KIND, [kind.kind for kind in kinds])
        placed.append((names.gather(np.repeat(range(len(kinds)), [len(kind.ids) for kind in kinds])), 0))
    return fields | {
        **network_fields(database, kinds, values),
        "ids": shown_ids(kinds),
        "labelling": cases.labels.of(np.r_[: own.height, np.full(size - own.height, -1)]),
        "attributes": named_apart([_placed(column, start, size) for column, start in placed]),
        "set_aside": named_apart([_placed(column, 0, size) for column in cases.set_aside]),
        "node_tables": tuple(kinds),
        "context": size - own.height,
    }


def timed_values(database: Database, cases: Cases, schema: Schema) -> tuple[Values, Schema, set[str] | None]:
    """Return what histories summarise, a schema that says so, and the columns that a saved model wants."""
    if schema.summarised is not None:
        return Values(schema.summarised, timed=True), schema, set(schema.keep)
    values = Values.learn(database, last_known(cases))
    values.categories[LABEL] = _outputs(cases)
    return values, replace(schema, summarised=values.categories, window=_window(database, cases)), None


def timed_graph(routes: Routes, schema: Schema, wanted: Collection[str] | None) -> Graph:
    """The nodes are the cases, with no edges: all that they know of other rows is in their attributes."""
    database, cases, size = routes.database, routes.cases, len(routes.cases.rows)
    columns, derived = columns_of(Histories(routes).batches(), size, len(cases.labels.known), wanted)
    rows, dates = pl.Series(routes.own_rows()).replace(-1, None), cs.date() | cs.datetime()
    own = [
        *(column.gather(rows) for column in database.tables[cases.table].columns.drop(dates)),
        *cases.columns.drop(dates),
        *(
            pl.Series(f"days since {column.name}", days_before(cases.moments, column))
            for column in cases.columns.select(dates)
        ),
    ]
    return Graph(
        ids=_ids(cases.keys[:, :-1], size),
        adjacency=csr_array((size, size), dtype=np.float32),
        labelling=cases.labels,
        attributes=named_apart([*own, *columns]),
        set_aside=cases.set_aside,
        derived=derived,
        events=partial(last_events, routes),
        context=cases.history,
        schema=schema,
        database=database,
        cases=cases,
        notes=database.notes,
        left_out=database.left_out,
    )


def _outputs(cases: Cases) -> list[str]:
    labels = cases.labels
    names = [*map(str, labels.names)]
    if labels.task == "number" or (labels.task == "class" and len(names) == 2):
        return names[1:]
    known = labels.values[labels.known]
    counts = known.sum(axis=0) if known.ndim > 1 else np.bincount(known, minlength=len(names))[: len(names)]
    return [names[code] for code in np.sort(np.argsort(-counts, kind="stable")[:_MOST_OUTPUTS])]


def _window(database: Database, cases: Cases) -> int:
    """Return the horizon; or the usual wait for a label; or a share of the time that the labels span."""
    assert cases.moments is not None
    known = cases.labels.known
    length = cases.horizon or 0
    if not length and cases.known_at is not None and len(known):
        length = int(np.median(cases.known_at[known] - cases.moments[known]))
    if not length and len(known):
        moments = np.unique(cases.moments[known])
        length = int(np.ptp(moments) / min(max(len(moments) - 1, 1), _PERIODS_A_SPAN))
    return length if cases.horizon or 0 < length < DAY else round(length / DAY) * DAY or 30 * DAY


def _ids(keys: pl.DataFrame, height: int) -> pl.Series:
    """Return one id a row: its key, the parts of its key joined, or its number."""
    if keys.width < 2:
        return keys.to_series() if keys.width else pl.int_range(1, height + 1, eager=True).alias("row")
    parts = pl.DataFrame([as_text(column).fill_null("") for column in keys])
    return parts.select(pl.concat_str(pl.all(), separator="+").alias("+".join(keys.columns))).to_series()


def _placed(column: pl.Series, start: int, size: int) -> pl.Series:
    return pl.concat([column.clear(start), column, column.clear(size - start - len(column))], rechunk=False)
