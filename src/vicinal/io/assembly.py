"""Put nodes and links together as a `Graph`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal.graph import Graph
from vicinal.graph.adjacency import EdgeRecords, link_fields
from vicinal.io.inference.leaks import label_copies, leaking_columns
from vicinal.io.inference.nodes import Nodes


def assemble(
    nodes: Nodes,
    links: EdgeRecords,
    *,
    directed: bool,
    ids: pl.Series | None = None,
    notes: Sequence[str] = (),
    find_leaks: bool = True,
    **fields: Any,
) -> Graph:
    """Return the graph. `ids` may go on past those of `nodes`; `fields` are passed to `Graph`."""
    ids = nodes.ids if ids is None else ids
    added = len(ids) - len(nodes.ids)
    notes = [*nodes.notes, *notes]
    suspects = nodes.attributes if find_leaks else pl.DataFrame()
    leaking = leaking_columns(suspects, nodes.labels.values)
    attributes = nodes.attributes.drop(cs.by_name(leaking))
    notes += [
        f"The column {name!r} was left out: it restates the label on labelled rows and is blank elsewhere."
        for name in leaking
    ]
    notes += [
        f"The column {name!r} matches the label on every labelled row. If it was made from the label, "
        f"the estimate means nothing: pass --ignore {name!r}."
        for name in label_copies(suspects.drop(cs.by_name(leaking)), nodes.labels.values)
    ]
    edge_fields, counts = link_fields(links, len(ids), directed)
    if counts["zero_weights"]:
        notes.append(f"{counts['zero_weights']:,} edges of weight 0 were left out.")
    return Graph(
        ids=ids,
        labelling=nodes.labels.of(np.r_[: len(nodes.ids), np.full(added, -1)]),
        attributes=_padded(attributes, added),
        set_aside=_padded(nodes.set_aside, added),
        notes=tuple(notes),
        left_out=nodes.left_out | dict.fromkeys(leaking, "it restates the label"),
        counts=counts | {"added_nodes": added},
        **edge_fields,
        **fields,
    )


def _padded(frame: pl.DataFrame, rows: int) -> pl.DataFrame:
    if not frame.width:
        return pl.DataFrame()
    return frame.vstack(frame.clear(rows)) if rows else frame
