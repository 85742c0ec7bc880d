"""Rows, labels and values in the user's own terms."""

import datetime as dt
import re

import numpy as np

from vicinal.features.coders.base import FLAG_WORDS
from vicinal.graph import Graph
from vicinal.text import counted

_MOST_IDS = 3
_LONGEST = 60  # characters of a user's value


def value_in_words(value: object) -> str:
    if value is None or value != value:
        return "blank"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"
    if isinstance(value, str):
        return f"'{_shortened(value)}'"
    if isinstance(value, dt.datetime):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return str(value)


def contrast(value: object, usual: object, are_shares: bool = False) -> tuple[str, str]:
    """Write two values, with digits enough to tell them apart."""
    own, other = (
        f"{each:.0%}" if are_shares and isinstance(each, float) and 0 <= each <= 1 else value_in_words(each)
        for each in (value, usual)
    )
    return (str(value), str(usual)) if own == other != "blank" and value != usual else (own, other)


def one(table: str) -> str:
    """Return "device" for a row of the table "devices"."""
    if table.endswith("ies") and not table.endswith(("movies", "series", "species", "cookies")):
        return table[:-3] + "y"
    return table[:-2] if table.endswith(("sses", "xes", "ches")) else re.sub("(?<![sui])s$", "", table)


def share_in_words(share: float) -> str:
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "..."


class Names:
    """What a graph's nodes and labels are called."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self.label = graph, graph.classes.name or "label"
        self._kinds, self._places = np.full(graph.n_nodes, -1), np.zeros(graph.n_nodes, np.int64)
        for kind, table in enumerate(graph.node_tables if len(graph.node_tables) > 1 else ()):
            self._kinds[table.nodes], self._places[table.nodes] = kind, np.arange(len(table.nodes))

    def id(self, node: int) -> str:
        kind = self._kinds[node]
        ids = self._graph.ids if kind < 0 else self._graph.node_tables[kind].ids
        return _shortened(str(ids[int(node if kind < 0 else self._places[node])]))

    def kind(self, node: int) -> str:
        return "neighbour" if self._kinds[node] < 0 else one(self._graph.node_tables[self._kinds[node]].kind)

    def in_full(self, node: int) -> str:
        """Return a node's id, after its kind if it is of another table."""
        is_other = node >= self._graph.n_rows and self._kinds[node] >= 0
        return f"{self.kind(node)} {self.id(node)}" if is_other else self.id(node)

    def rows(self, nodes: np.ndarray, which: str = "") -> str:
        """Return such words as "4 rows labelled fraud (a17, a40, a52, ...)"."""
        ids = map(self.in_full, nodes[:_MOST_IDS].tolist())
        return f"{counted(len(nodes), 'row')}{which} ({', '.join(ids)}{', ...' * (len(nodes) > _MOST_IDS)})"

    def outcome(self, output: int, sign: int) -> str:
        """Return such words as "fraud", "not fraud" or "a high price"."""
        names = self._graph.classes
        if not len(names):
            return f"a {'high' if sign > 0 else 'low'} {self.label}"
        name = str(names[min(output, len(names) - 1)])  # positives have one name
        flag = FLAG_WORDS.get(name.lower(), name.removesuffix(".0"))
        is_flag = len(names) <= 2 and flag in ("0", "1")
        if self._graph.labels.ndim == 2 or not (is_flag or names.dtype.is_numeric()):
            return _shortened(name)
        if is_flag and self.label != "label":
            return self.label if flag == "1" else f"not {self.label}"
        return f"{self.label} {name.lower()}"

    def labelled(self, nodes: np.ndarray, aim: tuple[int, int], out_of: int = 0) -> str:
        """Name nodes whose labels speak for this output and sign, of so many that have a label."""
        verb = (
            "tagged" if self._graph.labels.ndim == 2 else "labelled" if len(self._graph.classes) else "with"
        )
        said = self.rows(nodes, f" {verb} {self.outcome(*aim).removeprefix('label ')}")
        return f"{said}, of {out_of:,} with a label" if out_of > len(nodes) else said
