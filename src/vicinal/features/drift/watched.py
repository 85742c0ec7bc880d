"""The columns and links of a graph that are watched for drift, each as a sample of its values."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from vicinal.features.coders.base import Column, as_text
from vicinal.features.coders.categories import Categories
from vicinal.features.coders.numbers import as_numbers, is_number
from vicinal.features.drift.spreads import FEWEST
from vicinal.features.encoder import Encoder
from vicinal.graph import Graph
from vicinal.graph.database import NO_ROW, Relation
from vicinal.graph.parts import first_batch

Watched = dict[tuple[str, str], pl.Series]  # by name and kind
_Item = tuple[tuple[str, str], pl.Series]

_SAMPLE = 4000
_MOST_COLUMNS = 600
_MOST_TYPES = 20
_LATEST = 0.25  # under `--as-of`, the share of the rows that stand for the present


def sampled(rows: np.ndarray) -> np.ndarray:
    return rows if len(rows) <= _SAMPLE else np.sort(np.random.default_rng(0).choice(rows, _SAMPLE, False))


def latest(times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the latest of these rows, or all if there are few."""
    count = max(round(_LATEST * len(rows)), 10 * FEWEST)
    return rows if len(rows) <= count else rows[times[rows] >= np.partition(times[rows], -count)[-count]]


def of_rows(graph: Graph, encoder: Encoder | None, rows: np.ndarray) -> Watched:
    """Return the attributes that the model reads, and the edges, of these nodes."""
    columns = [*_attributes(graph, encoder, rows), *_activity(graph, encoder, rows)] if encoder else []
    return dict([*columns, *_edges(graph, rows)])


def of_tables(graph: Graph, since: int | None = None) -> Watched:
    """Return the links of a database, and the columns that derived attributes summarise.

    Under `--as-of`, they are those of the rows after `since` if there are enough, and else of the latest.
    """
    if graph.database is None or graph.cases is None:
        return {}
    until, watched = None if graph.moments is None else int(graph.moments.max()), {}
    used = graph.schema.summarised or {}
    for table in graph.database.tables.values():
        rows = sampled(_present(table, since, until))
        for link in graph.database.links_from(table.name):
            watched[link.name, "link"] = _floats(link.rows[rows] != NO_ROW)
        for column in table.columns if table.name != graph.cases.table else ():
            name = f"{table.name}.{column.name}"
            if name in used and is_number(column.dtype):
                watched[name, "number"] = as_numbers(column.gather(rows))
            elif used.get(name):  # it has categories
                watched[name, "category"] = _trimmed(column.gather(rows))
    return watched


def _present(table: Relation, since: int | None, until: int | None) -> np.ndarray:
    if until is None or table.times is None:
        return np.arange(table.height)
    rows = np.flatnonzero(table.times <= until)
    newer = rows[:0] if since is None else rows[table.times[rows] > since]
    return newer if len(newer) >= FEWEST else latest(table.times, rows)


def _attributes(graph: Graph, encoder: Encoder, rows: np.ndarray) -> Iterator[_Item]:
    features, places = encoder.transform(graph), defaultdict(list)
    for place, source in enumerate(features.sources):
        places[source].append(place)
    coders = {coder.name: coder for coder in encoder.coders if isinstance(coder, Categories)}
    for column in [each for each in encoder.columns if _is_users_own(each, graph)][:_MOST_COLUMNS]:
        name, cells = column.name, graph.attributes.get_column(column.name, default=None)
        blank = np.zeros(len(rows), bool) if cells is None else cells.is_null().to_numpy()[rows]
        if column.kind in ("number", "flag"):
            yield (name, "number"), as_numbers(graph.attributes[name].gather(rows))
        elif column.kind == "category":
            values = graph.attributes[name].gather(rows)
            yield (name, "category"), _trimmed(coders[name].spelled(values) if name in coders else values)
        elif column.kind == "date":  # dates move on by nature, so only their gaps are watched
            yield (name, "date"), _floats(np.where(blank, np.nan, 1))
        elif name in places:
            chosen, dense = np.array(places[name]), features.dense.shape[1]
            lengths = np.square(features.dense[rows][:, chosen[chosen < dense]]).sum(axis=1)
            words = features.sparse[rows][:, chosen[chosen >= dense] - dense].power(2).sum(axis=1)
            kind, found = (
                ("terms", words > 0) if column.kind in ("text", "tags") else ("vector", lengths + words)
            )
            yield (name, kind), _floats(np.where(blank, np.nan, np.sqrt(found, dtype=np.float64)))


def _activity(graph: Graph, encoder: Encoder, rows: np.ndarray) -> Iterator[_Item]:
    """Yield, by one count for each table, which rows have had a recent event. A feed may have stopped."""
    for column in reversed(encoder.columns):
        meaning = graph.derived.get(column.name)
        if meaning and meaning.source and meaning.statistic == "count" and meaning.window and column.width:
            yield (
                (meaning.source, "activity"),
                _floats(graph.attributes[column.name].gather(rows).to_numpy() > 0),
            )


def _is_users_own(column: Column, graph: Graph) -> bool:
    """A bag of words is left out: it has too many columns, and its rows are scaled to one length anyway."""
    if not column.width or column.kind == "word count":
        return False
    if graph.database and graph.cases:
        return (
            column.name in graph.database.tables[graph.cases.table].columns
            or column.name in graph.cases.columns
        )
    return column.name not in graph.derived


def _edges(graph: Graph, rows: np.ndarray) -> Iterator[_Item]:
    yield ("neighbours", "degree"), _floats(graph.degrees[rows])
    if graph.database is not None:
        return  # its links are watched instead of the types and weights that they give the edges
    for name, meaning in reversed(graph.derived.items()):  # a column of the edges, by its first mean
        if meaning.statistic == "mean":
            yield (meaning.source, "number"), as_numbers(graph.attributes[name].gather(rows))
    links: Any = graph
    if graph.window:
        nodes = np.sort(graph.window.nodes[first_batch(graph, rows)])
        links, rows = graph.window.network.links(nodes)[0], np.arange(len(nodes))
    counts = np.diff(links.adjacency.indptr)
    starts, degrees = links.adjacency.indptr[rows], counts[rows]
    # One edge a row, so that a hub does not stand for all.
    entries = (starts + np.random.default_rng(0).random(len(rows)) * degrees).astype(np.int64)[degrees > 0]
    if graph.schema.weight:
        yield (graph.schema.weight, "weight"), _floats(links.adjacency.data[entries])
    if links.edge_types is not None:
        owners, types = np.repeat(np.arange(len(counts)), counts), links.edge_types.tocsc()
        for code in np.argsort(-np.diff(types.indptr), kind="stable")[:_MOST_TYPES]:
            holders = owners[types.indices[types.indptr[code] : types.indptr[code + 1]]]
            yield (links.edge_type_names[code], "edge type"), _floats(np.isin(rows, holders))


def _floats(values: np.ndarray) -> pl.Series:
    return pl.Series(values.astype(np.float64))


def _trimmed(cells: pl.Series) -> pl.Series:
    return as_text(cells).str.strip_chars().replace("", None)
