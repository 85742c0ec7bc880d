"""A whole graph as two frames, and the records from which most readers build them."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.errors import InputError
from vicinal.io.formats import headers
from vicinal.io.formats.base import FrameTable, Table
from vicinal.io.formats.lists import numeric_if_all
from vicinal.io.formats.opening import MAX_DEPTH, frame_of

Record = dict[str, Any]
ENDS = ("source", "target")


@dataclass(frozen=True)
class WholeGraph:
    """`nodes` has the column "id", and `edges` has "source" and "target".

    Attributes:
        untyped, text_only: as for a `Table`.
        title: the column of the names that a drawing shows, where the ids say nothing.
        remarks: by column, a warning about what was left out.
    """

    name: str
    nodes: pl.DataFrame
    edges: pl.DataFrame
    directed: bool = False
    untyped: bool = True
    text_only: bool = True
    title: str | None = None
    remarks: dict[str, str] = field(default_factory=dict)
    layout: frozenset[str] = frozenset()

    def tables(self, id: str | None = None) -> tuple[Table, Table, bool]:
        """Return the nodes, the edges, and whether they are directed. `id` may name any attribute."""
        graph = self
        if (
            id is not None
            and (chosen := headers.find_column(self.nodes.columns, id, self.name, "--id")) != "id"
        ):
            graph = self.named_by(chosen, chosen)
        edges = graph.edges
        if weight := headers.usual_column(edges.columns, headers.WEIGHTS):
            edges = edges.with_columns(
                edges[weight].fill_null("1" if edges[weight].dtype == pl.String else 1)
            )
        node_table, edge_table = (
            FrameTable(frame, self.name, self.untyped) for frame in (graph.nodes, edges)
        )
        node_table.text_only = edge_table.text_only = self.untyped and self.text_only
        node_table.title = graph.title
        node_table.remarks.update(self.remarks)
        return node_table, edge_table, self.directed

    def named_by(self, attribute: str, column: str = "id") -> "WholeGraph":
        """Replace the ids with the values of an attribute, which move to `column`."""
        listing = self.nodes.unique("id", keep="last")
        old, new = listing["id"].cast(pl.String), listing[attribute]
        ends = [self.edges[end].cast(pl.String) for end in ENDS]
        if not all(end.is_in(old.implode()).all() for end in ends):
            new = new.cast(pl.String)  # an end that is not listed keeps its id
        renamed = [
            end.replace_strict(old, new, default=end if new.dtype == pl.String else None) for end in ends
        ]
        return replace(
            self,
            nodes=self.nodes.drop("id", attribute).insert_column(0, self.nodes[attribute].alias(column)),
            edges=self.edges.with_columns(renamed),
            title=None if self.title == attribute else self.title,
        )

    def has_distinct(self, attribute: str) -> bool:
        """Say whether an attribute could serve for the ids."""
        values = self.nodes.get_column(attribute, default=None)
        return values is not None and values.drop_nulls().n_unique() == len(values)

    def with_layout(self, columns: Collection[str]) -> "WholeGraph":
        """Mark node columns that only say how the graph was drawn."""
        return replace(self, layout=frozenset({*self.layout, *columns}))

    def without_layout(self, keep: Collection[str]) -> "WholeGraph":
        if not (present := [name for name in self.nodes.columns if name in self.layout and name not in keep]):
            return self
        remark = f"These columns only describe a drawing, and were left out: {', '.join(map(repr, present))}."
        return replace(self, nodes=self.nodes.drop(present), remarks=self.remarks | {present[0]: remark})


@dataclass
class Records:
    """Nodes and edges, each with its named values. An edge may say that it runs both ways."""

    name: str
    untyped: bool = True
    directed: bool = False
    nodes: list[Record] = field(default_factory=list)
    edges: list[Record] = field(default_factory=list)
    _both_ways: list[Record] = field(default_factory=list)

    def add_node(self, id: Any, values: Record) -> None:
        self.nodes.append(_record({"id": id}, values))

    def add_edge(self, source: Any, target: Any, values: Record, one_way: bool | None = None) -> None:
        """Add an edge. One that runs `one_way` makes the graph directed; None follows the graph."""
        self.edges.append(_record({"source": source, "target": target}, values))
        self.directed |= bool(one_way)
        if one_way is False:
            self._both_ways.append(self.edges[-1])

    def graph(self, title: str | None = None) -> WholeGraph:
        returning = self._both_ways if self.directed else []
        edges = self.edges + [
            edge | {"source": edge["target"], "target": edge["source"]} for edge in returning
        ]
        nodes = self._frame(self.nodes, ["id"])
        title = title if title in nodes.columns else None
        return WholeGraph(
            self.name, nodes, self._frame(edges, list(ENDS)), self.directed, self.untyped, title=title
        )

    def _frame(self, records: list[Record], keys: list[str]) -> pl.DataFrame:
        if not self.untyped:
            return frame_of(records, self.name, keys)
        lists = {name for record in records for name, value in record.items() if isinstance(value, list)}
        for record in records if lists else []:
            # Among lists, a lone value is a list of one, and NetworkX writes an empty one as text.
            lone = [name for name in lists if isinstance(record.get(name), str)]
            record |= {name: [] if record[name] in ("[]", "()") else [record[name]] for name in lone}
        frame = frame_of(records, self.name, keys)
        return frame.with_columns(numeric_if_all(column) for column in frame if column.dtype == pl.List)


def check_depth(depth: int, path: Path) -> None:
    if depth > MAX_DEPTH:
        raise InputError(
            f"{path} nests more than {MAX_DEPTH} levels deep, which is the limit. Export it flat."
        )


def apart_from(keys: Collection[str], name: str) -> str:
    """Return the column for an attribute, which may be named like one of the `keys`."""
    return f"{name} attribute" if name in keys else name


def _record(keys: Record, values: Record) -> Record:
    """Return both together, less the values that only repeat a key."""
    return keys | {
        apart_from(keys, str(name)): value
        for name, value in values.items()
        if name not in keys or str(value) != str(keys[name])
    }
