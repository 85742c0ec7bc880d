"""The base class of every objective."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph import Graph
from vicinal.graph.labels import Labels
from vicinal.objectives.columns import position_named
from vicinal.scoring.decision import Cost
from vicinal.scoring.held_out import HeldOut, Trial
from vicinal.scoring.intervals import difference
from vicinal.scoring.losses import Loss
from vicinal.scoring.metrics import Measure, Metric
from vicinal.scoring.prevalence import Prevalence
from vicinal.scoring.splitters import Splitter
from vicinal.scoring.top_metrics import top_scores
from vicinal.text import listed


@dataclass(frozen=True, eq=False)
class Objective:
    """All that differs by kind of label, so that models and workflows are written once.

    Label values become `targets`, a row of outputs each, which a model learns under `loss`. Its `proba` holds
    the expected targets: probabilities, or a number's mean. `decide` turns those back into values. The
    defaults suit one number a node, on a scale of about one. A subclass is a dataclass of plain data.

    Attributes:
        task: its name in the registry.
        names: those of the training labels, such as the classes.
        sought: the output that ranks a queue: that of the positive class or tag. None if there is none.
        leads_with_queue: whether what is sought is rare or was named, so that finding it is what counts.
        cost: that of a false positive and of a false negative, if they set the cut-off.
        cells: what the reader is to find in the label column: a "name", "names", a "number" or a "mark".
        metrics: how it is scored.
        member_metrics: those of them that describe each member of a blend; by default, all.
        compared: those that a comparison shows, the one that ranks its models first; by default, all.
        corrects_shift: whether to allow for labelled nodes that are unlike the rest.
        lacks_negatives: a blend is to draw unlabelled nodes that stand in for them.
    """

    task: str
    names: np.ndarray
    _: KW_ONLY
    sought: int | None = None
    leads_with_queue: bool = False
    cost: Cost | None = None

    cells: ClassVar[str] = "number"
    loss: ClassVar[Loss]
    metrics: ClassVar[dict[str, Metric]]
    member_metrics: ClassVar[tuple[str, ...]] = ()
    compared: ClassVar[tuple[str, ...]] = ()
    corrects_shift: ClassVar[bool] = True
    lacks_negatives: ClassVar[bool] = False

    @classmethod
    def fit(cls, labels: Labels) -> Self:
        """Learn from the training labels, or raise `InputError` if they teach nothing."""
        return cls(labels.task, np.array(labels.names.to_list()))

    @property
    def width(self) -> int:
        """The number of outputs."""
        return max(1, len(self.names))

    @property
    def headline(self) -> str:
        """The metric that sums a result up."""
        return next(iter(self.metrics))

    def targets(self, values: np.ndarray) -> np.ndarray:
        """Return (rows, width) float32 for known values."""
        return self.encoded(values.reshape(len(values), self.width)).astype(np.float32)

    def encoded(self, proba: np.ndarray) -> np.ndarray:
        """Return predictions in the units of the targets."""
        return proba

    def decoded(self, outputs: np.ndarray) -> np.ndarray:
        """Undo `encoded`."""
        return outputs

    def strata(self, values: np.ndarray) -> np.ndarray:
        """Return a code for each value. Folds take an even share of each."""
        return np.zeros(len(values), np.int64)

    def splitter(self, labels: Labels) -> Splitter:
        return Splitter(labels.known, self.strata(labels.values[labels.known]))

    def can_hold_out(self, labels: Labels, fewest: int) -> bool:
        return len(labels.known) >= fewest

    def why_unscorable(self, labels: Labels) -> str | None:
        """Return why holding out some of these labels would misjudge the model, if it would."""
        return None

    def known_targets(self, labels: Labels) -> np.ndarray:
        return self.targets(labels.values[labels.known])

    def prior(self, labels: Labels) -> np.ndarray:
        return self.loss.constant(self.known_targets(labels)).astype(np.float32)

    def departures(self, labels: Labels, prior: np.ndarray | float = 0.0) -> np.ndarray:
        """Return (nodes, width): each known node's targets less `prior`, and zeros for the others."""
        rows = np.zeros((len(labels.values), self.width), np.float32)
        rows[labels.known] = self.known_targets(labels) - prior
        return rows

    def signal(self, labels: Labels, prior: np.ndarray | float = 0.0) -> np.ndarray:
        """Return what each node shows its neighbours: its `departures`, then whether it has a label."""
        return np.column_stack([self.departures(labels, prior), labels.is_known])

    def aligned(self, labels: Labels) -> Labels:
        """Return another graph's labels, coded as the training labels were."""
        if not len(labels.known):
            values = self.decide(np.zeros((len(labels.values), self.width)))
            names = pl.Series(labels.names.name, self.names.tolist())
            return Labels(values, names, self.task).hide(np.arange(len(values)))
        if labels.task != self.task:
            raise InputError(f"The model serves the task {self.task!r}. Read this graph with that task too.")
        return labels

    def aimed(self, positive: Any = None, cost: Cost | None = None, top: int | None = None) -> Self:
        """Return a copy that follows these options of `predict` and `apply`, or say why it cannot."""
        if not len(self.names) and (positive is not None or cost):
            raise InputError(
                f"--{'cost' if cost else 'positive'} does not apply to the task {self.task!r}. Leave it out."
            )
        aimed = replace(self, cost=cost or self.cost)
        if positive is not None:
            aimed = replace(aimed, sought=position_named(self.names, positive), leads_with_queue=True)
        if top and aimed.sought is None and len(self.names) > 1:
            raise aimed.unnamed("--top")
        return aimed

    def unnamed(self, option: str) -> InputError:
        names = [*map(str, self.names.tolist())]
        return InputError(
            f"Say which of {listed([*map(repr, names)])} {option} is for, as in {flag('positive', names[0])}."
        )

    def priority(self, proba: np.ndarray) -> np.ndarray:
        """Return the score by which a queue ranks these rows."""
        return proba[:, self.sought or 0]

    def finds(self, values: np.ndarray) -> np.ndarray:
        """Return (rows, width), what checking each row would yield: a flag for each output, or its number."""
        return self.targets(values) > 0 if len(self.names) else values[:, None]

    def expected_finds(self, proba: np.ndarray) -> np.ndarray:
        """Return the prediction of `finds`."""
        return proba if len(self.names) else self.decide(proba)[:, None]

    def known_finds(self, labels: Labels) -> np.ndarray:
        """Return the labelled nodes that are what is sought."""
        if self.sought is None:
            return labels.known[:0]
        return labels.known[self.finds(labels.values[labels.known])[:, self.sought]]

    def usual_top(self, proba: np.ndarray) -> int:
        """Return the length of a queue of these rows if none is asked for: as many as should be positive."""
        return max(1, round(float(self.priority(proba).sum())))

    def with_decision(self, graph: Graph, proba: np.ndarray, held_out: HeldOut, **asked: Any) -> Self:
        """Return a copy that has learnt how to answer. `asked` holds options of `predict`."""
        if options := [name for name, value in asked.items() if value]:
            raise InputError(f"--{options[0]} does not apply to the task {self.task!r}. Leave it out.")
        return self

    def check_prevalence(self, stated: Prevalence) -> None:
        """Raise `InputError` unless a blend can be calibrated to these shares."""
        raise InputError(f"--prevalence does not apply to the task {self.task!r}. Leave it out.")

    def decide(self, proba: np.ndarray, like: Labels | None = None) -> np.ndarray:
        """Return a value for each row. With `like`, the training labels, the rows are held-out ones."""
        return proba[:, 0].astype(np.float64)

    def label_column(self, labels: Labels, values: np.ndarray) -> pl.Series:
        return pl.Series(labels.names.name, values, nan_to_null=True)

    def further_columns(self, graph: Graph, proba: np.ndarray, predicted: np.ndarray) -> list[pl.Series]:
        """Return the columns of the predictions table that follow `given`."""
        return []

    def suspicion(self, graph: Graph, held_out: HeldOut, proba: np.ndarray) -> np.ndarray:
        """Return how strongly each held-out label is contradicted, from 0 to 1. Past a half, it is listed."""
        errors = np.abs(self.targets(held_out.labels) - self.encoded(held_out.proba))[:, 0]
        return errors / (errors + 2 * errors.mean() + 1e-12) if len(errors) else errors

    def doubt(self, graph: Graph, proba: np.ndarray) -> np.ndarray:
        """Return how much there is to learn from each node's label, from 0 to 1."""
        return np.minimum(4 * self.loss.variances(proba).mean(axis=1), 1)

    def measures(
        self,
        values: np.ndarray,
        proba: np.ndarray,
        predicted: np.ndarray,
        names: Iterable[str] = (),
        weights: np.ndarray | None = None,
    ) -> dict[str, Measure]:
        """Return these metrics, or all, where they are defined."""
        if not len(values):
            return {}
        rows = values, proba, predicted, np.ones(len(values)) if weights is None else weights
        found = {name: self._measure(name, *rows) for name in names or self.metrics}
        return {name: measure for name, measure in found.items() if measure is not None}

    def _measure(self, name: str, *rows: np.ndarray) -> Measure | None:
        return self.metrics[name].measure(*rows)

    def guesses(self, values: np.ndarray, weights: np.ndarray | None = None) -> dict[str, Measure]:
        """Return the measures of the best constant prediction."""
        mean = np.average(self.targets(values), axis=0, weights=weights).astype(np.float64)
        constant = np.tile(self.decoded(mean[None]), (len(values), 1))
        return self.measures(values, constant, self.decide(constant), weights=weights)

    def beats_guessing(self, values: np.ndarray, found: dict[str, Measure]) -> bool:
        """Return whether these held-out measures are clearly better than those of a constant."""
        name = self.headline
        gain = difference(found[name], self.guesses(values)[name])
        return bool(gain["low"] > 0 if self.metrics[name].perfect else gain["high"] < 0)

    def scores(self, values: np.ndarray, proba: np.ndarray, predicted: np.ndarray | None = None) -> dict:
        """Return every metric's value, or None."""
        found = self.measures(values, proba, self.decide(proba) if predicted is None else predicted)
        return {name: found[name].value if name in found else None for name in self.metrics}

    def top_scores(self, values: np.ndarray, proba: np.ndarray, top: int | None) -> dict:
        """Return the size and the scores of the `top` rows; by default, of as many as are truly positive.

        Without `top` there are scores only if a rare class is sought.
        """
        if top is None and (self.lacks_negatives or not self.leads_with_queue):
            return {}
        finds = self.finds(values)[:, self.sought or 0]
        top = min(top or max(1, int(finds.sum())), len(values))
        return {"top": top} | top_scores(finds, self.priority(proba), top)

    def add_facts(
        self,
        summary: dict[str, Any],
        labels: Labels,
        proba: np.ndarray,
        predicted: np.ndarray,
        trial: Trial | None,
    ) -> None:
        """Fill in the entries of the summary that this task alone has."""

    def findings(self, summary: dict[str, Any]) -> Iterator[str]:
        """Yield what the summary should say of this task, in sentences."""
        yield from ()
