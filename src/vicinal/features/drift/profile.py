"""The small profile of inputs and scores that a model file keeps."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
import polars as pl

from vicinal.features.coders.categories import Categories
from vicinal.features.drift.changes import LEAST_MOVE, Change, change_of, distance
from vicinal.features.drift.pairings import Pairing, pairings_of, unpaired
from vicinal.features.drift.spreads import FEWEST, Spread
from vicinal.features.drift.watched import Watched, latest, of_rows, of_tables, sampled
from vicinal.features.encoder import Encoder
from vicinal.graph import Graph
from vicinal.graph.database import DAY, NO_ROW
from vicinal.objectives.base import Objective
from vicinal.text import figure

_LEVEL = 0.005  # how often chance may move any of a profile's spreads
_LEAST_SCORE_MOVE = 0.4  # standard deviations: a few hubs can move every score by less
_SURE_OF_SCORES = 6.0  # standard errors: many, since linked rows' scores move together
_FEWEST_SCORED = 100  # among fewer rows, one hub can move them all
_MOST_SWAPPED = 30  # columns that moved, among which pairs are tried


@dataclass(frozen=True, eq=False)
class Profile:
    """Counts and averages over many rows, and no row's own value.

    Attributes:
        spreads: those of the inputs. Where the predicted rows were unlike the rest, a column has a second.
        scores: (2, outputs): the mean and variance of the predictions for `scored` rows with no label.
        labelled: the share of the rows that had a label.
        until: under `--as-of`, the end of the day of the latest moment.
    """

    spreads: tuple[Spread, ...]
    pairings: tuple[Pairing, ...]
    scores: np.ndarray
    scored: int
    labelled: float
    until: int | None

    @classmethod
    def of(cls, graph: Graph, encoder: Encoder | None, objective: Objective, proba: np.ndarray) -> Self:
        rows, predicted = _rows(graph), _rows(graph, predicted=True)
        own, moments = of_rows(graph, encoder, rows), graph.moments
        spreads = [Spread.of(*key, values) for key, values in (own | of_tables(graph)).items()]
        again, level = of_rows(graph, encoder, predicted), _LEVEL / len(spreads)
        spreads += [
            Spread.of(old.name, old.kind, values)
            for old in spreads
            if (values := again.get((old.name, old.kind))) is not None
            and change_of(old, old.recounted(values), level)
        ]
        return cls(
            tuple(spreads),
            pairings_of(_numbers(own), _targets(graph, objective, rows)),
            _mean_and_variance(objective.expected_finds(proba[predicted]))
            if len(predicted) >= FEWEST
            else np.zeros((2, 0)),
            len(predicted),
            _labelled_rows(graph),
            None if moments is None else (int(moments.max()) // DAY + 1) * DAY - 1,
        )

    def changes(self, graph: Graph, encoder: Encoder | None, objective: Objective) -> list[Change]:
        """Return how the inputs of the rows to be predicted differ from those of training, worst first."""
        rows = _rows(graph, predicted=True)
        watched, found = of_rows(graph, encoder, rows) | of_tables(graph, self.until), {}
        by_key: dict[tuple[str, str], list[Spread]] = {}
        for old in self.spreads:
            by_key.setdefault((old.name, old.kind), []).append(old)
        for key, olds in by_key.items():
            if key[1] in ("edge type", "link") and not len(watched.get(key, ())):
                watched[key] = pl.Series(np.zeros(len(rows)))
            if key in watched:
                level = _LEVEL / len(by_key)
                each = [change_of(old, old.recounted(watched[key]), level) for old in olds]
                if None not in each:
                    mildest = min(filter(None, each), key=lambda change: change.is_broken)
                    if change := _judged(mildest, graph, encoder, watched[key]):
                        found[key] = change
        changes = _with_swaps(found, {key: olds[0] for key, olds in by_key.items()}, watched)
        changes += self._unpaired(graph, encoder, objective, {name for name, _ in found})
        return sorted(changes, key=lambda change: not change.is_broken)

    def score_changes(self, graph: Graph, objective: Objective, proba: np.ndarray) -> list[Change]:
        """Name the output whose mean moved most. Scores are compared only if they rest on enough labels."""
        rows = _rows(graph, predicted=True)
        if self.lacks_labels(graph) or min(self.scored, len(rows)) < _FEWEST_SCORED:
            return []
        (before, old), (now, new) = self.scores, _mean_and_variance(objective.expected_finds(proba[rows]))
        moves = np.abs(now - before) / np.sqrt((old + new) / 2 + 1e-12)
        least = max(_LEAST_SCORE_MOVE, _SURE_OF_SCORES * np.sqrt(1 / self.scored + 1 / len(rows)))
        if moves.max() < least:
            return []
        output = (
            objective.sought
            if objective.sought is not None and moves[objective.sought] >= least
            else int(moves.argmax())
        )
        what = (
            "prediction"
            if len(moves) == 1
            else f"score of {objective.names.tolist()[min(output, len(objective.names) - 1)]!r}"
        )
        text = f"The mean {what} is {figure(now[output])}, against {figure(before[output])} in training."
        return [Change((graph.classes.name,), "scores", text)]

    def lacks_labels(self, graph: Graph) -> bool:
        return self.until is None and 2 * _labelled_rows(graph) < self.labelled

    def _unpaired(
        self, graph: Graph, encoder: Encoder | None, objective: Objective, named: set[str]
    ) -> list[Change]:
        """Return the pairings that came apart, but for those of columns that are `named` already."""
        if not self.pairings:
            return []
        rows, changes = _rows(graph), []
        numbers, targets = _numbers(of_rows(graph, encoder, rows)), _targets(graph, objective, rows)
        for change in unpaired(self.pairings, numbers, targets):
            if named.isdisjoint(change.names):
                changes.append(change)
                named = named | {*change.names}
        return changes


def _rows(graph: Graph, *, predicted: bool = False) -> np.ndarray:
    """Return a sample of the rows, or of any that have no label; under `--as-of`, of the latest."""
    rows = np.flatnonzero(~graph.labelling.is_known[: graph.n_rows])
    rows = rows if predicted and len(rows) else np.arange(graph.n_rows)
    return sampled(rows if graph.moments is None else latest(graph.moments, rows))


def _labelled_rows(graph: Graph) -> float:
    return graph.labelled_share * graph.n_nodes / graph.n_rows


def _numbers(watched: Watched) -> dict[str, pl.Series]:
    return {name: values for (name, kind), values in watched.items() if kind == "number"}


def _targets(graph: Graph, objective: Objective, rows: np.ndarray) -> np.ndarray:
    targets, known = np.full((len(rows), objective.width), np.nan), graph.labelling.is_known[rows]
    targets[known] = objective.targets(graph.labels[rows[known]])
    return targets


def _mean_and_variance(scores: np.ndarray) -> np.ndarray:
    return np.array([scores.mean(axis=0, dtype=np.float64), scores.var(axis=0, dtype=np.float64)])


def _judged(change: Change, graph: Graph, encoder: Encoder | None, values: pl.Series) -> Change | None:
    """Settle from the whole input what a sample cannot: a link that joins nothing, or values merely rare."""
    if change.kind == "link" and graph.database and graph.cases:
        link = next((link for link in graph.database.links if link.name == change.names[0]), None)
        reached = len(np.unique(link.rows[link.rows != NO_ROW])) if link else 0
        if (
            link
            and link.parent == graph.cases.table
            and reached >= 0.9 * graph.database.tables[link.parent].height
        ):
            return None  # only some of the labelled table's rows were brought
        return replace(change, is_broken=not reached and min(len(values), graph.n_rows) >= FEWEST)
    for coder in encoder.coders if encoder else ():
        if isinstance(coder, Categories) and (coder.name,) == change.names:
            return replace(
                change, is_broken=change.is_broken and 10 * values.is_in(coder.values).sum() < values.count()
            )
    return change


def _with_swaps(
    found: dict[tuple[str, str], Change], olds: dict[tuple[str, str], Spread], watched: Watched
) -> list[Change]:
    """Return the changes, with one in place of two where each column now looks as the other did."""
    columns = [key for key in found if key[1] in ("number", "category")][:_MOST_SWAPPED]
    left, swaps = dict(found), []
    for pair in combinations(columns, 2):
        if pair[0][1] != pair[1][1] or not left.keys() >= {*pair}:
            continue
        crossed = [(olds[one], olds[one].recounted(watched[other])) for one, other in (pair, pair[::-1])]
        if all(new.binned >= FEWEST and not change_of(old, new, _LEVEL) for old, new in crossed):
            names = pair[0][0], pair[1][0]
            text = f"The columns {names[0]!r} and {names[1]!r} seem swapped: each looks as the other did."
            # Two columns that were much alike could trade places by a small move of each.
            gaps = [distance(olds[key], olds[key].recounted(watched[key])) for key in pair]
            is_broken = min(gaps) >= 2 * LEAST_MOVE or any(left[key].is_broken for key in pair)
            swaps.append(Change(names, "swap", text, is_broken))
            del left[pair[0]], left[pair[1]]
    return [*swaps, *left.values()]
