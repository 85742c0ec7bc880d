"""Any model under `--as-of`: fitted at several times, and calibrated and scored on what came after each."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.features.encoder import Encoder
from vicinal.graph import Graph
from vicinal.graph.database import DAY
from vicinal.models.base import Estimator, Task
from vicinal.models.ensemble.blend import Blend, CrossFitted, Member
from vicinal.models.settings import settings
from vicinal.models.timed.eras import Era, fit_era, taught_labels
from vicinal.models.timed.members import Budget, budget_of, members_of
from vicinal.objectives.base import Objective
from vicinal.scoring.held_out import HeldOut
from vicinal.scoring.losses import LOSSES
from vicinal.scoring.periods import Backtest, cases_of, early_starts, known_times, periods_of
from vicinal.scoring.pooling import fit_pool
from vicinal.scoring.prevalence import Prevalence, read_prevalence, stated_shares
from vicinal.text import counted

_FEWEST_POOLED = 30
_EVEN_SHARE, _CLEAR_GAIN = 0.6, 0.15  # the second in relative loss
_MOST_TESTED = 50_000  # cases of one period


@dataclass(frozen=True)
class _Tested:
    """Labelled nodes, and (members, nodes, outputs) of predictions from the era at their period's start."""

    nodes: np.ndarray
    each: np.ndarray


@settings
class Backtested(Estimator):
    """A row is predicted by the latest era that started no later than its moment.

    An era's members are weighed and calibrated on the earlier periods' labels that were known by its start.
    See `Blend` for the settings and the other attributes.

    Args:
        early: whether to fit for the unlabelled rows from before the last label was known, and predict.

    Attributes:
        eras_: in order. The last starts when the last label became known.
        spare_: the last one fitted again without past labels as inputs, for data that bring none.
    """

    model: Estimator
    name: str = "model"
    estimate: bool = True
    every_label: bool = False
    early: bool = True
    prevalence: Prevalence | None = None
    random_state: int | None = 0
    eras_: list[Era] = field(init=False)

    losses = LOSSES
    proba_ = None
    spare_: Era | None = None
    reads_attributes = False
    draws_stand_ins = True
    keeps_to_the_past = True

    def check(self, objective: Objective | None = None) -> None:
        self.model.check(objective)
        if objective:
            members_of(self.model, self.name, objective.loss)

    def reads_labels(self) -> bool:
        return False  # past labels are among the attributes

    def fit(self, graph: Graph, *, validation: np.ndarray | None = None) -> Self:
        if graph.moments is None or validation is not None:
            raise InputError("A backtest needs a graph that was read with as_of, and no validation nodes.")
        return super().fit(graph)

    def _validation_share(self, graph: Graph) -> float:
        return 0.0

    def _fit(self, task: Task) -> None:
        graph, objective, seed = task.graph, self.objective_, int(task.rng.integers(2**31))
        assert graph.moments is not None
        members, budget = partial(members_of, self.model, self.name, objective.loss), budget_of(self.model)
        times, labels = known_times(cases_of(graph)), taught_labels(graph)
        count = budget.periods if self.estimate or self.every_label else min(2, len(members()))
        periods = periods_of(graph.moments, times, count, None if self.every_label else _MOST_TESTED)
        last = int(times[labels.known].max())
        wanted = graph.moments[: graph.n_rows][~graph.labelling.is_known[: graph.n_rows]]
        wanted = wanted if self.early else wanted[:0]
        starts = sorted({*periods, last, *early_starts(wanted, times, [*periods, last])}, reverse=True)
        jobs = [(start, members, budget, seed, True, periods.get(start, graph.known[:0])) for start in starts]
        if has_spare := self.early and cases_of(graph).known_at is not None:
            jobs.insert(1, (last, members, budget, seed, False, graph.known[:0]))
        fits = runtime.run_jobs(_fit_and_test, graph, jobs, "Fitting", at_once=4)
        spare = fits.pop(1)[0] if has_spare else None

        self.eras_, tested, pooled = [], list[_Tested](), []
        for era, test in reversed(fits):
            self.eras_.append(_calibrated(era, tested, times, labels.values))
            if era.models and len(test.nodes):
                tested.append(test)
                pooled.append(self.eras_[-1].pooled(test.each))
        self.spare_ = spare and replace(spare, pool=self.eras_[-1].pool)
        self._describe(list(members()), tested, labels.values)
        if (prevalence := read_prevalence(self.prevalence)) is not None:
            objective.check_prevalence(prevalence)
            shares = stated_shares(prevalence, self.classes_, self.tempering_.base_rates(objective.loss))
            self.tempering_ = self.tempering_.tilted_to(objective.loss, shares)
        self.held_out_ = self._held_out(graph, tested, pooled, labels.values) if tested else None
        self.notes_ = list(self._notes(graph, wanted, bool(tested)))
        if self.early:
            self._predict_hidden_rows(graph)

    def _predict_hidden_rows(self, graph: Graph) -> None:
        # Labelled rows are not predicted again: those that were tested keep that prediction.
        self.proba_ = np.tile(np.nan_to_num(self.eras_[-1].prior), (graph.n_nodes, 1))
        if self.held_out_:
            self.proba_[self.held_out_.nodes] = self.held_out_.proba
        hidden = np.flatnonzero(~graph.labelling.is_known[: graph.n_rows])
        self.proba_[hidden] = self._finished(self._predict_nodes(graph, hidden))

    def _predict_nodes(self, graph: Graph, nodes: np.ndarray | slice) -> np.ndarray:
        if graph.moments is None:
            raise InputError("The model predicts at a moment. Pass --at DATE, or labels with --as-of.")
        nodes = np.arange(graph.n_nodes)[nodes]
        proba = np.tile(self.eras_[0].prior, (len(nodes), 1))
        numbers = self.era_numbers(graph.moments[nodes])
        for number in np.unique(numbers):
            era, rows = self.eras_[number], np.flatnonzero(numbers == number)
            proba[rows] = era.pooled(era.each(graph, nodes[rows], era.pool.weights > 0))
        return proba

    def _finished(self, outputs: np.ndarray) -> np.ndarray:
        """The eras have decoded their outputs, each on its own scale."""
        return self.tempering_(self.objective_.loss, outputs)

    def predict_proba(self, graph: Graph) -> np.ndarray:
        """Refuse moments that a saved model has no fit for, since all of its own learnt from later rows."""
        fitted = [era.start for era in self.eras_ if era.models]
        if graph.moments is not None and fitted and (graph.moments[: graph.n_rows] < fitted[0]).all():
            first = np.datetime_as_string(np.datetime64(fitted[0] + DAY - 1, "us"), "D")
            raise InputError(
                "The model learnt from labels that were not yet known at that moment. Choose one from "
                f"{first} on, or list the earlier moments with an empty label and run predict."
            )
        return super().predict_proba(graph)

    def suited_to(self, graph: Graph) -> Self:
        if len(graph.known) or not self.spare_:
            return self
        suited = copy(self)
        suited.eras_ = [*self.eras_[:-1], self.spare_]
        return suited

    def era_numbers(self, moments: np.ndarray) -> np.ndarray:
        return np.searchsorted([era.start for era in self.eras_], moments, "right") - 1

    def _describe(self, names: list[str], tested: list[_Tested], labels: np.ndarray) -> None:
        objective, final = self.objective_, self.eras_[-1]
        scores = [dict.fromkeys(objective.member_metrics or objective.metrics) for _ in names]
        if tested:
            nodes, each = _joined(tested)
            for own, proba in zip(scores, each, strict=True):
                found = objective.measures(labels[nodes], proba, objective.decide(proba), own)
                own |= {metric: measure.value for metric, measure in found.items()}
        self.members_ = [*map(Member, names, final.pool.shares.tolist(), scores)]
        encoders = [
            model.encoder_
            for era in (*self.eras_, self.spare_ or final)
            for model in era.models
            if model.encoder_
        ]
        columns = {column.name: column for encoder in encoders for column in encoder.columns}
        needs = dict.fromkeys(name for encoder in encoders for name in encoder.needs)
        self.encoder_ = Encoder(tuple(columns.values()), (), tuple(needs))

    def _held_out(
        self, graph: Graph, tested: list[_Tested], pooled: list[np.ndarray], labels: np.ndarray
    ) -> HeldOut:
        assert graph.moments is not None
        nodes = _joined(tested)[0]
        order = np.argsort(nodes)
        periods = np.repeat(np.arange(len(tested)), [len(test.nodes) for test in tested])[order]
        nodes, proba = nodes[order], self._finished(np.vstack(pooled))[order]
        splitter = Backtest(nodes, periods, groups=periods, moments=graph.moments[nodes])
        return HeldOut(
            nodes,
            labels[nodes],
            proba,
            np.ones(len(nodes)),
            np.full(len(nodes), self.estimate),
            None,
            splitter,
        )

    def _notes(self, graph: Graph, wanted: np.ndarray, is_calibrated: bool) -> Iterator[str]:
        if not is_calibrated:
            yield "There are too few earlier labels to calibrate the predictions: read them as a ranking."
        if graph.cases and graph.cases.known_at is None:
            yield (
                "Each label was taken to be known just after its moment, and none was an input. If they take "
                "longer to be known, the backtest flatters the model: pass --horizon or --known-at."
            )
        if bare := sum(not self.eras_[number].models for number in self.era_numbers(wanted).tolist()):
            yield (
                f"Too few labels were known by the moments of {counted(bare, 'row')} to fit a model. "
                "Each has the average of the labels known by then, if there were any."
            )


def _fit_and_test(
    graph: Graph, job: tuple[int, Callable[..., dict[str, Estimator]], Budget, int, bool, np.ndarray]
) -> tuple[Era, _Tested]:
    *arguments, nodes = job
    era = fit_era(graph, *arguments)  # type: ignore[arg-type]
    return era, _Tested(nodes, era.each(graph, nodes))


def _calibrated(era: Era, tested: list[_Tested], times: np.ndarray, labels: np.ndarray) -> Era:
    if not (tested and era.models):
        return era
    nodes, each = _joined(tested)
    is_known = times[nodes] <= era.start
    values = labels[nodes[is_known]]
    if len(values) < _FEWEST_POOLED or (values == values[0]).all():
        return era
    loss, evidences, targets = (
        era.objective.loss,
        era.evidences(each[:, is_known]),
        era.objective.targets(values),
    )
    recency = np.concatenate([np.full(len(test.nodes), 2.0**at) for at, test in enumerate(tested)])
    pool = fit_pool(loss, evidences, targets, recency[is_known])
    # A period's quirks do not last, so the even pool keeps a share unless it did far worse.
    fitted, even = (loss.mean(loss.link(each.scores(evidences)), targets) for each in (pool, era.pool))
    share = _EVEN_SHARE * np.exp(-(((1 - fitted / (even + 1e-12)) / _CLEAR_GAIN) ** 2))
    shares = (1 - share) * pool.shares + share * era.pool.shares
    return replace(era, pool=replace(pool.mixed(era.pool, share), shares=shares))


def _joined(tested: list[_Tested]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([test.nodes for test in tested]), np.concatenate(
        [test.each for test in tested], axis=1
    )


def backtested(blend: Blend) -> Backtested:
    """Return what stands for a calibrated model under `--as-of`."""
    if blend.holdout_by is not None:
        raise InputError("--as-of holds out the latest periods by itself. Leave out --holdout-by.")
    model, name = (blend.model, blend.name) if isinstance(blend, CrossFitted) else (blend, "auto")
    options = {key: getattr(blend, key) for key in ("estimate", "every_label", "prevalence", "random_state")}
    return Backtested(model=model, name=name, **options)
