"""The predicted rows that are most worth checking, best first."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.features.drift.changes import Change
from vicinal.graph import Graph
from vicinal.graph.groups import NO_GROUP
from vicinal.graph.tables import free_name
from vicinal.objectives.base import Objective
from vicinal.objectives.columns import plain_names
from vicinal.persistence.predictor import Predictor
from vicinal.scoring.decision import Cost
from vicinal.scoring.intervals import Interval
from vicinal.scoring.population import to_predict
from vicinal.scoring.yields import TrackRecord, class_yield, number_yield, ranking_yield, scaled
from vicinal.workflows.results.rings import groups_in_network, groups_in_time

_DOUBT_OF_DRIFT = 0.7  # in log odds; an assumption, since no label of the new data can test it


@dataclass(frozen=True, eq=False)
class Queue:
    """
    Attributes:
        objective: its `sought` is the column of `proba` that ranks the rows: the class or tag, if any.
        ranking: the positions in the graph of every row that could be queued, best first.
        expected: for each of those, the probability of what is sought, or the predicted number.
        size: how many of them are.
        is_asked: whether `--top` gave that size. If not, it is the number of positives to be expected.
        record: that of the model, on which `outcome` rests.
        is_trusted: false for an uncalibrated model or broken input, of which no outcome can be stated.
        counts: in parts, how many rows the queue and the rest of `expected` stand for.
    """

    graph: Graph
    objective: Objective
    ranking: np.ndarray
    expected: np.ndarray
    size: int
    is_asked: bool
    record: TrackRecord | None
    is_trusted: bool = True
    counts: tuple[int, int] | None = None

    @property
    def nodes(self) -> np.ndarray:
        """The queue's positions in the graph, best first."""
        return self.ranking[: self.size]

    @cached_property
    def groups(self) -> np.ndarray:
        """For each of `nodes`, the number of its group, from 1; or 0 if it is linked to no other."""
        if not self.size:
            return np.zeros(0, np.int64)
        if self.graph.moments is not None:
            return groups_in_time(self.graph, self.nodes)
        is_row = self.graph.labelling.is_known.copy()
        is_row[self.ranking] = True
        return groups_in_network(
            self.graph, self.nodes, self.objective.known_finds(self.graph.labelling), is_row
        )

    def outcome(self, size: int) -> dict[str, Interval]:
        """Return those of `precision`, `recall`, `lift` and `mean` that can be stated for the first rows."""
        objective, record = self.objective, self.record
        if not size or not self.is_trusted:
            return {}
        if not len(objective.names):
            bounds = getattr(objective, "bounds", (-np.inf, np.inf))
            return number_yield(record, self.expected, size, bounds) if record else {}
        if not objective.lacks_negatives:
            return class_yield(record, objective.sought or 0, self.expected, size, self.counts)
        rows = sum(counts := self._counts)
        hidden = self._overall_mean(*counts) * rows if getattr(objective, "prevalence", None) else None
        return ranking_yield(record, rows, size, hidden) if record else {}

    def entry(self, estimate: dict[str, Interval] | None) -> dict[str, Any]:
        """Return what the summary says of the queue."""
        outcome, names = self.outcome(self.size), plain_names(self.graph.classes)
        if (same := (estimate or {}).get(f"recall_at_{self.size}")) and "precision" not in outcome:
            outcome = {"recall": same, "lift": scaled(same, sum(self._counts) / self.size)}
        precision = outcome.get("precision")
        size, rest = self._counts
        return {
            "size": size,
            "out_of": size + rest,
            "positive": names[min(self.objective.sought or 0, len(names) - 1)] if names else None,
            "right": scaled(precision, size) if precision else None,
            **{key: outcome.get(key) for key in ("precision", "recall", "lift", "mean")},
            "overall_mean": self._overall_mean(size, rest) if self.size and not names else None,
            "tested": self.record is not None,
            "groups": np.bincount(self.groups)[1:].tolist() if self.is_asked else None,
        }

    @property
    def _counts(self) -> tuple[int, int]:
        return self.counts or (self.size, len(self.ranking) - self.size)

    def _overall_mean(self, *counts: int) -> float:
        sides = zip(np.split(self.expected, [self.size]), counts, strict=True)
        return float(sum(side.mean() * count for side, count in sides if len(side)) / sum(counts))

    def rows_of(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return the queue's rows of the whole predictions `table`, with their `rank` and `group`."""
        own = table.columns[: table.columns.index(self._given(table))]
        rank = pl.Series(free_name("rank", own), 1 + np.arange(self.size))
        group = pl.Series(free_name("group", own), self.groups).replace(NO_GROUP, None)
        return table[self.nodes].with_columns(rank, group)

    @staticmethod
    def _given(table: pl.DataFrame) -> str:
        return [name for name in table.columns if name.rstrip("_") == "given"][-1]


def check_top(top: int | None) -> None:
    if top is not None and (not isinstance(top, int | np.integer) or isinstance(top, bool) or top < 1):
        raise InputError(f"--top takes a whole number of rows from 1 up, such as 100, not {top!r}.")


def check_costed(objective: Objective, cost: Cost | None, prevalence: object) -> None:
    if cost and objective.lacks_negatives and prevalence is None:
        raise InputError(
            "--cost needs probabilities, and known positives alone give only a ranking. "
            "Add their true share of the nodes, as in --prevalence 0.02."
        )


def queue_of(
    predictor: Predictor, graph: Graph, proba: np.ndarray, top: int | None, drift: list[Change]
) -> Queue | None:
    """Return the `top` rows; without it, a queue only if something rare is sought."""
    objective = predictor.objective
    if top is None and not objective.leads_with_queue:
        return None
    rows = to_predict(graph)
    ranking = rows[np.argsort(-objective.priority(proba[rows]), kind="stable")]
    size = objective.usual_top(proba[rows]) if top is None else int(top)
    expected = objective.expected_finds(proba[ranking])[:, objective.sought or 0]
    record = predictor.record
    if record and (drift or (predictor.profile and predictor.profile.lacks_labels(graph))):
        record = record.less_sure(_DOUBT_OF_DRIFT)
    is_calibrated = any(
        score is not None for each in predictor.model.members_ for score in each.scores.values()
    )
    is_trusted = is_calibrated and not any(change.is_broken for change in drift)
    return Queue(
        graph, objective, ranking, expected, min(size, len(rows)), top is not None, record, is_trusted
    )
