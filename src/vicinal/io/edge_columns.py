"""The own columns of a plain edge table, summarised at each end as a database's linked rows are."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from vicinal.features.relational.values import Value, Values
from vicinal.graph import Graph
from vicinal.graph.database import Database, Link, Relation
from vicinal.graph.derived import Derived
from vicinal.graph.schema import Schema
from vicinal.graph.tables import EdgeRecords, named_apart
from vicinal.io.databases.network import ties_of, value_fields
from vicinal.io.databases.viewing import summaries_of
from vicinal.io.inference.ids import few

_EDGES = "edges"


@dataclass(frozen=True)
class EdgeSummaries:
    """`columns` have a row a node, and `values` a row a record. `schema` says what was summarised."""

    schema: Schema
    columns: list[pl.Series] = field(default_factory=list)
    derived: dict[str, Derived] = field(default_factory=dict)
    values: list[Value] = field(default_factory=list)
    notes: tuple[str, ...] = ()


def with_edge_columns(graph: Graph, records: EdgeRecords) -> Graph:
    """Add the summaries, and the columns' means along each edge."""
    found = edge_summaries(records, graph.n_nodes, graph.schema)
    if found.schema is graph.schema:
        return replace(graph, notes=(*graph.notes, *found.notes)) if found.notes else graph
    ties = ties_of(_EDGES, records.sources, records.targets, found.values, not graph.context)
    return replace(
        graph,
        **value_fields(graph.adjacency, [ties]),
        attributes=named_apart([*graph.attributes, *found.columns]),
        derived=found.derived,
        schema=found.schema,
        notes=(*graph.notes, *found.notes),
    )


def edge_summaries(records: EdgeRecords, n_nodes: int, schema: Schema) -> EdgeSummaries:
    """A schema that says what is `summarised` is a saved model's, which needs only the columns in `keep`."""
    if schema.summarised == {} or not ((columns := records.read_columns()).width or schema.summarised):
        return EdgeSummaries(schema)
    edges = Relation(_EDGES, len(records.sources), columns=columns)
    ends = {str(schema.source): records.sources, str(schema.target): records.targets}
    links = tuple(Link(_EDGES, (name,), "nodes", rows.astype(np.int32)) for name, rows in ends.items())
    database = Database({_EDGES: edges, "nodes": Relation("nodes", n_nodes)}, links)
    database = Values(schema.summarised or {}).conformed(database, "nodes")
    summaries, fields, values = summaries_of(database, "nodes", schema, links=1)
    unused = [name for name in columns.columns if f"{_EDGES}.{name}" not in values.categories]
    notes = (
        (f"Edge columns left unused: {few(pl.Series(unused), 30)}.",)
        if unused and not schema.summarised
        else ()
    )
    if not values.categories:
        return EdgeSummaries(schema, notes=notes)
    own = [
        replace(value, source=value.source.removeprefix(f"{_EDGES}."))
        for value in values.of(database.tables[_EDGES])
    ]
    derived = {
        name: replace(each, source=each.source.removeprefix(f"{_EDGES}."))
        for name, each in fields["derived"].items()
    }
    return EdgeSummaries(fields["schema"], summaries, derived, own, notes)
