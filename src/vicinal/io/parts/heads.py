"""The reader's choices for a graph in parts, made on the first rows of its tables."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl
import polars.selectors as cs
from scipy.sparse import csr_array

from vicinal.errors import NeedsMemoryError
from vicinal.features.encoder import encoder_for
from vicinal.features.reduction import COMPONENTS
from vicinal.graph import Graph
from vicinal.graph.schema import Schema
from vicinal.io.formats import headers
from vicinal.io.formats.cells import TEXT
from vicinal.io.inference.edges import EdgeRows
from vicinal.io.inference.ends import check_one_kind
from vicinal.io.inference.ids import distinct
from vicinal.io.inference.label_files import read_label_file, used_columns
from vicinal.io.inference.nodes import NodeRows, no_labels
from vicinal.io.inference.tasks import read_labels
from vicinal.io.inputs import OpenTables, ignored_columns
from vicinal.io.loading import laid_out, nodes_and_edges
from vicinal.io.parts.budget import Budget
from vicinal.io.parts.summarising import tried_on

_FEWEST_OUTPUTS = 4
_ROWS_ENCODED = 5000


@dataclass(frozen=True)
class Heads:
    """`tables` are laid out, and `schema` names every column that has a role."""

    tables: OpenTables
    schema: Schema
    nodes: NodeRows
    notes: tuple[str, ...]
    budget: Budget
    carried: pl.Schema  # that of the edges' own columns
    has_types: bool  # if not, `schema.edge_type` is only a guess, which stands if it has several values


def read_heads(tables: OpenTables, schema: Schema, set_aside: list[str], degree: float) -> Heads:
    """`degree` is the number of edge records to a node."""
    nodes, edges = nodes_and_edges(tables, schema, set_aside, defers_labels=True)
    if schema.bipartite is None:
        check_one_kind(edges.ends, nodes.ids, edges.name)
    if nodes.numbered and tables.edges and schema.first_id is None:
        raise NeedsMemoryError(
            f"{nodes.name} has no column of ids. Name one with --id; or, if the edges number its rows, pass "
            "--first-id 0 or --first-id 1."
        )
    choices: dict[str, Any] = nodes.choices | edges.columns
    notes = [*nodes.notes, *edges.notes]
    names = len(_names_in(nodes.cells, schema))
    if tables.labels:
        ids = nodes.ids if tables.nodes else distinct(edges.ends)
        tables.labels = laid_out(tables.labels, "labels", schema, ids)
        if len(used_columns(tables.labels)) < 2 or headers.listed_columns(
            tables.labels.columns, schema.label
        ):
            raise NeedsMemoryError(
                f"To be read in parts, {tables.labels.name} needs one column of ids and one of labels."
            )
        given = read_label_file(tables.labels, replace(schema, unlabelled=(*schema.unlabelled, "")), ids)
        choices |= {name: given.choices[name] for name in ("label", "label_id")}
        names = len(given.labels.names)
    if tables.edges:
        choices["edge_type"] = choices["edge_type"] or _one_type(tables, schema, edges)
    read = {"nodes": tables.nodes, "edges": tables.edges, "labels": tables.labels}
    schema = replace(
        schema,
        **choices,
        ignore=ignored_columns(schema.ignore, tables.tables),
        keep=schema.keep if schema.summarised else ignored_columns(schema.keep, tables.tables, verb="keep"),
        directed=bool(schema.directed),
        bipartite=False,
        layout={role: dict(table.layout) for role, table in read.items() if table and table.layout},
        notation={name: way for table in tables.tables for name, way in table.notation.items()},
    )
    if tables.nodes:  # a batch whose words all happen to be numbers must still be read as words
        texts = [column.name for column in nodes.attributes if column.dtype == pl.String and column.count()]
        tables.nodes.notation.update(dict.fromkeys(texts if tables.nodes.untyped else [], TEXT))
    own = pl.DataFrame() if schema.summarised == {} else edges.read_columns()
    own = own.drop(cs.by_name(schema.edge_type or [], require_all=False))
    summaries = pl.DataFrame(tried_on(own, int(own.height / degree) + 1, schema).columns)
    (row_bytes, width), (more_bytes, more) = (
        _size_of(each, schema) for each in (nodes.attributes, summaries)
    )
    row_bytes += more_bytes + nodes.ids.estimated_size() / max(len(nodes.ids), 1)
    budget = Budget.of(row_bytes, width + more, max(names, _FEWEST_OUTPUTS))
    return Heads(tables, schema, nodes, tuple(notes), budget, own.schema, edges.types is not None)


def _one_type(tables: OpenTables, schema: Schema, edges: EdgeRows) -> str | None:
    """A file that is sorted by type has only one in its first rows."""
    assert tables.edges
    free = [name for name in tables.edges.columns if name not in (*edges.columns.values(), *schema.ignore)]
    name = headers.usual_column(free, headers.EDGE_TYPES) if schema.edge_type is None else None
    return name if name and tables.edges.read([name], [name]).n_unique() == 1 else None


def _names_in(cells: pl.Series | None, schema: Schema) -> pl.Series:
    if cells is None:
        return pl.Series()
    return read_labels(cells, (*schema.unlabelled, ""), "The node table", schema.task)[0].names


def _size_of(attributes: pl.DataFrame, schema: Schema) -> tuple[float, int]:
    """Return the bytes of a row, and the number of its features."""
    if not attributes.width:
        return 0, 0
    size = len(head := attributes.head(_ROWS_ENCODED))
    ids, labels = pl.int_range(size, eager=True), no_labels(size)
    graph = Graph(
        ids=ids, adjacency=csr_array((size, size)), labelling=labels, attributes=head, schema=schema
    )
    coders = encoder_for(graph).coders
    sparse = sum(len(coder.sources) for coder in coders if coder.sparse)
    width = sum(len(coder.sources) for coder in coders if not coder.sparse) + min(sparse, COMPONENTS)
    return attributes.estimated_size() / max(attributes.height, 1), width
