"""Find columns that give the label away.

Sort the labelled rows by a column. If the column restates the label, in whatever words, numbers or
codes, rows of one class then follow one another. Remarks and careless copies sort badly, so their words are
counted by class too.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN, Labels

_LEAK_LIFT, _COPY_LIFT = 0.75, 0.97  # of the way from chance to perfect agreement
_BLANK_SHARE = 0.95
_CHANCE = 1e-3
_FEW_ROWS = 5
_SAMPLE_CELLS = 500_000
_COMPARABLE = ~(cs.nested() | cs.object())


def without_leaks(graph: Graph) -> Graph:
    """Leave out the columns that give the label away, and note those that merely match it."""
    graph = without_columns(graph, leaking_columns(graph, graph.labelling))
    notes = [
        f"The column {name!r} matches the label on every labelled row. If it was made from the label, "
        f"the estimate means nothing: pass --ignore {name!r}."
        for name in (label_copies(graph.attributes, graph.labels) if graph.labelling.task == "class" else ())
    ]
    return replace(graph, notes=(*graph.notes, *notes))


def without_columns(graph: Graph, leaking: Sequence[str]) -> Graph:
    notes = [
        f"The column {name!r} was left out: it restates the label on labelled rows and is blank elsewhere."
        for name in leaking
    ]
    left_out = graph.left_out | dict.fromkeys(leaking, "it restates the label")
    attributes = graph.attributes.drop(cs.by_name(leaking))
    return (
        replace(graph, attributes=attributes, left_out=left_out, notes=(*graph.notes, *notes))
        if notes
        else graph
    )


def leaking_columns(graph: Graph, shown: Labels) -> list[str]:
    """Return the columns that tell the `shown` labels, and are blank on nearly all unlabelled rows.

    A model would lean on such a column, score well in every test, and have nothing to go on where it is
    needed. Blank means empty, or one filler such as 0 or "pending".
    """
    attributes, labels, known = graph.attributes, shown.values, shown.known
    listed = graph.n_nodes - graph.counts.get("added_nodes", 0)  # the others have no attributes at all
    unknown, classes = np.flatnonzero(~graph.labelling.is_known[:listed]), len(np.unique(labels[known]))
    if shown.task != "class" or not attributes.width or not len(unknown) or classes < 2:
        return []
    rng = np.random.default_rng(0)
    known, unknown = _some(known, labels, 20_000, rng), _some(unknown, labels, 20_000, rng)
    leaking = []
    for on_known, on_unknown in zip(attributes[known], attributes[unknown], strict=True):
        filled = _filled_where_known(on_known, on_unknown)
        if filled is None:
            continue
        values = on_known.filter(filled)
        order = (values.to_physical().hash() if values.dtype.is_nested() else values).arg_sort().to_numpy()
        # A good attribute that a few nodes happen to lack tells a class too: only a plain copy counts then.
        if len(unknown) < _FEW_ROWS and values.n_unique() > classes:
            continue
        lift = _lifts(labels[known][filled][order], labels[known]).max()
        if max(lift, _word_lift(on_known, labels[known])) >= _LEAK_LIFT:
            leaking.append(on_known.name)
    return leaking


def label_copies(attributes: pl.DataFrame, labels: np.ndarray) -> list[str]:
    """Return the columns of a few values that match the classes on all labelled rows."""
    known = np.flatnonzero(labels != UNKNOWN)
    classes = len(np.unique(labels[known]))
    if classes < 2 or len(known) < 20 or not attributes.width:
        return []
    known = _some(known, labels, max(200, _SAMPLE_CELLS // attributes.width), np.random.default_rng(0))
    shown, labels = attributes[known].select(_COMPARABLE), labels[known]
    judged, most_values = np.bincount(labels) > 1, 2 * classes + 1
    if judged.sum() < 2 or not shown.width:
        return []
    ordered = labels[shown.select(pl.all().arg_sort()).to_numpy().T]
    few_changes = (ordered[:, 1:] != ordered[:, :-1]).sum(axis=1) <= (1 - _COPY_LIFT) * len(
        labels
    ) + most_values
    return [
        shown.columns[position]
        for position in np.flatnonzero(few_changes).tolist()
        if shown.to_series(position).n_unique() <= most_values
        and _lifts(ordered[position], labels)[judged].min() >= _COPY_LIFT
    ]


def _some(rows: np.ndarray, labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Keep `count` rows and a few of each class. Shuffle them, as the table may be sorted by class."""
    rows = rng.permutation(rows)
    rank = pl.DataFrame({"label": labels[rows]}).select(pl.int_range(pl.len()).over("label")).to_series()
    kept = rows[(np.arange(len(rows)) < count) | (rank.to_numpy() < 20)]
    return rng.permutation(kept)


def _filled_where_known(on_known: pl.Series, on_unknown: pl.Series) -> np.ndarray | None:
    """If the unlabelled rows are blank, and not by chance, flag the labelled rows that are filled."""
    if on_unknown.null_count() >= _BLANK_SHARE * len(on_unknown):
        filled, stray_share = on_known.is_not_null(), 1 - on_unknown.null_count() / len(on_unknown)
        if not stray_share and filled.mean() > 0.5:  # type: ignore[operator]
            return filled.to_numpy()
    elif on_unknown.dtype.is_nested() or on_unknown.n_unique() > 1 + on_unknown.has_nulls():
        return None
    else:
        filled, stray_share = (on_known != on_unknown.drop_nulls()[0]).fill_null(False), 0
    share = filled.sum() / len(filled)
    by_chance = share <= 10 * stray_share or (1 - share) ** len(on_unknown) > _CHANCE
    return None if by_chance else filled.to_numpy()


def _lifts(ordered: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return, for each class, how often its rows follow one another: 0 as in `labels` by chance, 1 always."""
    sizes = np.bincount(labels)
    present = np.bincount(ordered, minlength=len(sizes))
    together = np.bincount(ordered[1:][ordered[1:] == ordered[:-1]], minlength=len(sizes))
    chance = (sizes - 1) / (len(labels) - 1)
    lifts = (together / np.maximum(present - 1, 1) - chance) / (1 - chance)
    return np.where(present >= np.clip(sizes, 2, 5), lifts, 0)


def _word_lift(column: pl.Series, labels: np.ndarray) -> float:
    """Return the most by which a word or code is commoner in one class than in the others, from 0 to 1."""
    if column.dtype.is_nested():
        return 0
    words = column.cast(pl.String).str.to_lowercase().str.extract_all(r"\w+").list.unique()
    rows = pl.DataFrame({"word": words, "label": labels, "size": np.bincount(labels)[labels]})
    counts = rows.explode("word", empty_as_null=False, keep_nulls=False).group_by(pl.all()).len("inside")
    inside, size = pl.col("inside"), pl.col("size")
    lifts = inside / size - (inside.sum().over("word") - inside) / (len(labels) - size)
    return counts.select(lifts.filter(size >= _FEW_ROWS).max()).item() or 0
