"""How an input is read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, cast


@dataclass(frozen=True, kw_only=True)
class Schema:
    """Every choice of the reader. A graph holds those that were made, and a model file keeps them.

    Attributes:
        label: the column to predict; an empty cell means "predict this".
        task: the kind of label.
        id, source, target, weight, edge_type: the columns for these parts, if their names are unusual.
            A weight or edge type of "" says that there is none.
        ignore: node or edge columns to leave out.
        keep: node columns to learn from, though they seem to give the label away.
        unlabelled: values that also mean "no label". "" says that only empty cells do.
        directed: tell incoming edges from outgoing. None means no, unless a graph file says so.
        bipartite: keep the ids of the two ends apart. "source" or "target" also says which end the node
            table describes. None leaves it to the columns' names, and to a question if they leave doubt.
        text_model: a sentence-embedding model for columns of text.
        label_id: the column of ids in a file of labels.
        first_id: the number, 0 or 1, by which the edges refer to the first row of the node table.
        totals: whether the node table's last row holds totals, if it is named like them.
        layout: for the "nodes", "edges" and "labels" in text files, the arguments of `DelimitedTable`.
        notation: by column, the decimal mark or the order of day and month.
        spellings: the class that each spelling of a label stands for.
        table: in a database, the table whose rows are labelled.
        key: for each table, "TABLE.COL", "TABLE.COL+COL" or "TABLE=none".
        link: "TABLE.COL=TABLE" for a foreign key, "TABLE.COL" to join rows that share a value, or
            "TABLE.COL=none". "=TABLE.COL" names a column other than the parent's key.
        time: "TABLE.COL", or "TABLE=none". A link's column stands for its parent's time.
        as_of, known_at: the columns of each label's moment, and of when it became known.
        horizon: how long after its moment a label is known, such as "30d". A timedelta becomes such text.
        summarised: by "table.column", the columns of linked rows that are summarised, with their categories.
        window: the microseconds of which the windows of histories are multiples. Both are learnt, not set.
    """

    label: str | None = None
    task: str | None = None
    id: str | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    edge_type: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    unlabelled: tuple[str, ...] = ()
    directed: bool | None = None
    bipartite: bool | str | None = None
    text_model: str | None = None
    label_id: str | None = None
    first_id: int | None = None
    totals: bool | None = None
    layout: dict[str, dict[str, Any]] = field(default_factory=dict)
    notation: dict[str, str] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    table: str | None = None
    key: tuple[str, ...] = ()
    link: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    as_of: str | None = None
    horizon: str | None = None
    known_at: str | None = None
    summarised: dict[str, list[str]] | None = None
    window: int | None = None

    def __post_init__(self) -> None:
        for name in ("ignore", "keep", "unlabelled", "key", "link", "time"):
            object.__setattr__(self, name, tuple(map(str, as_list(getattr(self, name)))))
        if isinstance(span := cast(object, self.horizon), timedelta):
            whole_days = not span % timedelta(days=1)
            object.__setattr__(self, "horizon", f"{span.days}d" if whole_days else f"{span.total_seconds()}s")


def as_list(values: Any) -> list[Any]:
    """Return one value, several or None as a list."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [] if values is None else [values]
