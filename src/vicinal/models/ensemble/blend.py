"""Calibrated models: the fits of all folds are averaged, and pooled by their held-out predictions."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vicinal.features.encoder import encoder_for
from vicinal.graph import Graph
from vicinal.models.base import Estimator, Task
from vicinal.models.ensemble.bags import Bags
from vicinal.models.ensemble.folds import CrossFit, draw_folds
from vicinal.models.ensemble.novelty import toward_prior
from vicinal.models.ensemble.stand_ins import POOLS, seeded, with_scoring_stand_ins
from vicinal.models.ensemble.transfer import Sides
from vicinal.models.linear.logistic import Logistic
from vicinal.models.settings import check_choice, clone, settings
from vicinal.models.trees.boosted import Trees
from vicinal.objectives.base import Objective
from vicinal.scoring.footing import Footing
from vicinal.scoring.held_out import HeldOut, Outlook, Shift
from vicinal.scoring.losses import LOSSES
from vicinal.scoring.pooling import Pool, even_pool
from vicinal.scoring.population import unreached
from vicinal.scoring.prevalence import Prevalence, read_prevalence, stated_shares
from vicinal.scoring.splitters import Fold

_FEWEST_LABELS = 16  # with fewer, none can be spared
_AMPLE_LABELS = 10_000  # held-out labels past this many would barely change a weight or an interval
_MOST_CELLS = 250_000  # nodes times outputs, on which the folds' predictions are compared
_LARGE = 3_000_000  # nodes plus entries of the adjacency, from which only enough folds are run


@dataclass(frozen=True)
class Plan:
    """What a blend will fit.

    Attributes:
        members: the candidates by name, the slowest first.
        runs: how many of the folds to run at most.
        spare: if no label can be held out, the member that serves only a graph without labels.
    """

    members: dict[str, Estimator]
    folds: int = 5
    runs: int = 5
    at_once: int | None = None
    notes: list[str] = field(default_factory=list)
    spare: str | None = None


@dataclass(frozen=True)
class Member:
    """A model that was tried: its share of the blend, and its own calibrated scores on held-out labels."""

    name: str
    weight: float
    scores: dict[str, float | None]


@settings
class Blend(Estimator):
    """Cross-fits the members of a `Plan`, and gives calibrated probabilities.

    Args:
        estimate: also prepare `held_out_` for scoring, beside a model of the attributes alone.
        holdout_by: a column that the graph has set aside, to hold out its whole groups or latest dates.
        prevalence: the classes' true shares of the nodes, by name; or one share, where there are two.
        every_label: hold out each label once, however large the graph or small the effort.

    Attributes:
        held_out_: a `HeldOut`, or None with too few labels.
        members_: a `Member` for each model that was tried.
        notes_: what the user should know about the fit.
        proba_: its predictions for the training graph, if the fit had to make them. They are not saved.
        novelty_: finds the nodes that have no like among the labelled, if there are any such.
        blanks_get_prior_: whether nodes that no label and no attribute reaches get the base rates.
    """

    estimate: bool = True
    every_label: bool = False
    holdout_by: str | None = None
    prevalence: Prevalence | None = None
    random_state: int | None = 0

    losses = LOSSES
    proba_ = None
    novelty_ = None
    blanks_get_prior_ = False
    draws_stand_ins = True

    def _plan(self, graph: Graph, *, validated: bool) -> Plan:
        """`validated` says that the caller has named validation nodes, which stand in for the folds."""
        raise NotImplementedError

    def _choose(self, run: CrossFit, plan: Plan) -> tuple[dict[str, Estimator], np.ndarray]:
        """Return the members that deserve every fold, and the nodes whose labels made that choice."""
        return plan.members, np.empty(0, np.int64)

    def runs_in_parts(self) -> bool:
        return all(model.runs_in_parts() for bag in getattr(self, "bags_", ()) for model in bag)

    def _check_settings(self) -> None:
        for name in ("estimate", "every_label"):
            check_choice(self, name, (False, True))

    def _validation_share(self, graph: Graph) -> float:
        return 0.0

    def _drops_noise(self) -> bool:
        return False  # each member decides, on its own training labels

    def _fit(self, task: Task) -> None:
        is_validated = bool(len(task.validation)) and not self.objective_.lacks_negatives
        graph, plan = task.graph, self._plan(task.graph, validated=is_validated)
        self.notes_, self.labelled_share_ = list(plan.notes), graph.labelled_share
        seed = int(task.rng.integers(2**31))
        self.proba_, self.novelty_, self.blanks_get_prior_ = None, None, self.objective_.corrects_shift
        if (prevalence := read_prevalence(self.prevalence)) is not None:
            self.objective_.check_prevalence(prevalence)
        if self.objective_.lacks_negatives:
            graph = with_scoring_stand_ins(graph, task.rng)
        if is_validated:
            labels = graph.labels.copy()
            labels[task.validation] = task.validation_labels
            graph, folds = graph.with_labels(labels), [Fold(task.validation)] * max(1, plan.runs // 2)
            footing = Footing(self.objective_.splitter(graph.labelling))
        else:
            footing, folds = self._draw_folds(graph, plan, task.rng)
        if folds:
            run = CrossFit(graph, folds, self.objective_, seed, not is_validated, plan.at_once)
            self._fit_folds(run, plan, footing)
        else:
            self._fit_once(graph, plan, seed)
        if prevalence is not None and self.tempering_.tilt is None:
            loss = self.objective_.loss
            shares = stated_shares(prevalence, self.classes_, self.tempering_.base_rates(loss))
            self.tempering_ = self.tempering_.tilted_to(loss, shares)

    def _can_hold_out(self, graph: Graph) -> bool:
        return self.objective_.can_hold_out(graph.labelling, _FEWEST_LABELS)

    def _draw_folds(self, graph: Graph, plan: Plan, rng: np.random.Generator) -> tuple[Footing, list[Fold]]:
        count, runs = plan.folds, plan.folds if self.every_label else plan.runs
        if self.objective_.lacks_negatives:
            count = runs = POOLS
        elif is_large(graph) and not self.every_label:
            count = max(count, len(graph.known) // _AMPLE_LABELS)
            runs = min(runs, round(_AMPLE_LABELS * count / len(graph.known)) or 1)
        is_review = self.every_label and not self.estimate  # which judges the labelled nodes themselves
        footing, folds = draw_folds(
            graph, self.objective_, self.holdout_by, not is_review, (count, runs), rng
        )
        return footing, folds if self._can_hold_out(graph) else []

    def _fit_once(self, graph: Graph, plan: Plan, seed: int) -> None:
        members, nobody = plan.members, np.empty(0, np.int64)
        seeds = range(seed, seed + (POOLS if self.objective_.lacks_negatives else 1))
        self.bags_ = [
            [seeded(model, each, self.objective_).fit(graph, validation=nobody) for each in seeds]
            for model in members.values()
        ]
        self.pool_ = self.unlabelled_pool_ = even_pool(len(members), self.objective_.width)
        if plan.spare:
            is_spare = np.array([name == plan.spare for name in members], float)
            shares = (1 - is_spare) / (len(members) - 1)
            self.pool_ = replace(self.pool_, weights=shares, shares=shares)
            self.unlabelled_pool_ = replace(self.pool_, weights=is_spare, shares=is_spare)
        self.held_out_ = None
        unscored = dict.fromkeys(self.objective_.member_metrics or self.objective_.metrics)
        self.members_ = [
            Member(*pair, unscored) for pair in zip(members, self.pool_.shares.tolist(), strict=True)
        ]
        self.notes_.append("There are too few labels to calibrate the probabilities: read them as a ranking.")

    def _fit_folds(self, run: CrossFit, plan: Plan, footing: Footing) -> None:
        members, choosers = self._choose(run, plan)
        run.extend(members)
        self.bags_ = [[fit.model for fit in run.fits[name]] for name in members]
        held_out = self._calibrate(run, list(members), footing)
        shares = dict(zip(members, self.pool_.shares.tolist(), strict=True))
        self.members_ = [Member(name, shares.get(name, 0.0), _own_scores(run, name)) for name in run.fits]
        # A column gives too few folds to leave one unscored.
        unscored = choosers[:0] if footing.splitter.column else choosers
        scorable = ~np.isin(held_out.nodes, unscored) & (self.estimate and run.scoring)
        alone = _on_attributes_alone(run, members, footing) if scorable.any() else None
        self.held_out_ = replace(
            held_out, scorable=scorable, attributes_only=None if alone is None else self._finished(alone)
        )

    def _calibrate(self, run: CrossFit, names: list[str], footing: Footing) -> HeldOut:
        """Fit the pools. Given nodes to predict, fit them for those nodes, and predict."""
        graph, nodes, loss = run.graph, run.held_out([])[0], self.objective_.loss
        self.pool_, self.unlabelled_pool_ = run.pool(names), run.pool(names, labelled=False)
        outputs, weights, shift, outlook = run.pooled(names, footing), np.ones(len(nodes)), Shift(), None
        if len(sample := footing.sample[:: 1 + len(footing.sample) * self.objective_.width // _MOST_CELLS]):
            bags, tested = (
                Bags(graph, self.objective_, self.bags_, sample),
                sum(fold.tests for fold in run.folds),
            )
            sides = Sides(run, footing, self._features(graph), nodes, sample)
            unlabelled = np.mean([*map(loss.link, bags.by_fold(self.pool_)[:tested])], axis=0)
            counts, weights, shift, self.novelty_ = sides.transfer(
                outputs, unlabelled, read_prevalence(self.prevalence)
            )
            if (counts != 1).any():
                run.counts = np.bincount(nodes, counts, graph.n_nodes)
                self.pool_, self.unlabelled_pool_ = run.pool(names), run.pool(names, labelled=False)
                outputs = run.pooled(names, footing)
            by_fold = bags.by_fold(self.pool_)
            self.tempering_ = sides.tempering(counts, shift, by_fold) or self.tempering_
            self.blanks_get_prior_ = not sides.tell_blanks_apart(outputs, self._needs)
            self.proba_ = self._finished(self._answer(graph, bags))
            outlook = Outlook(
                len(footing.population),
                by_fold if self.tempering_.tilt is None else by_fold + self.tempering_.tilt,
                tested,
                self.objective_.encoded(self.proba_[sample]),
                self.novelty_.of(sides.features.of(sample)) if self.novelty_ else np.zeros(len(sample)),
                self.tempering_.base_rates(loss),
                self.tempering_(loss, loss.link(self.pool_.scores(run.held_out(names)[1]))),
            )
        proba = self._finished(outputs)
        return HeldOut(
            nodes, graph.labels[nodes], proba, weights, weights > 0, None, footing.splitter, shift, outlook
        )

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        return self._answer(graph, Bags(graph, self.objective_, self.bags_, graph.known[:0]))

    def pool_for(self, graph: Graph) -> Pool:
        """A graph that brings few labels leans on the members that did well without any."""
        labelled = min(1.0, 2 * graph.labelled_share / self.labelled_share_)
        return self.pool_.mixed(self.unlabelled_pool_, 1 - labelled)

    def _answer(self, graph: Graph, bags: Bags) -> np.ndarray:
        pool, loss = self.pool_for(graph), self.objective_.loss
        outputs, prior = loss.link(bags.scores(pool)), loss.link(self.tempering_.baseline[None])
        if self.novelty_:
            outputs = toward_prior(outputs, prior, self.novelty_.of(self._features(graph)))
        if self.blanks_get_prior_ and graph.labelled_share:
            outputs[unreached(graph, self._needs)] = prior
        return outputs

    @property
    def _needs(self) -> list[str]:
        return list(self.encoder_.needs if self.encoder_ else ())


@settings
class CrossFitted(Blend):
    """Any one model, averaged over folds and calibrated. Without `estimate`, it is fitted once."""

    model: Estimator
    name: str = "model"

    def check(self, objective: Objective | None = None) -> None:
        super().check(objective)
        self.model.check(objective)

    def runs_in_parts(self) -> bool:
        return super().runs_in_parts() and self.model.runs_in_parts()

    def _plan(self, graph: Graph, *, validated: bool) -> Plan:
        return Plan(
            {self.name: self.model}, runs=5 if self.estimate else 1, at_once=1 if is_large(graph) else None
        )


def calibrated(model: Estimator, name: str, *, random_state: int | None = 0, **options: Any) -> Blend:
    """Return an unfitted model that gives calibrated probabilities. `options` are settings of `Blend`."""
    if isinstance(model, Blend):
        return clone(model).set_params(**options)
    return CrossFitted(model=model, name=name, random_state=random_state, **options)


def is_large(graph: Graph) -> bool:
    return graph.size >= _LARGE


def attribute_models(graph: Graph, *, light: bool = False) -> dict[str, Estimator]:
    """Return unfitted models that ignore the edges; none if the graph has no attributes.

    Beside a `light` model, trees would cost many times as much as it does, and would not be its like.
    """
    features = encoder_for(graph).transform(graph)
    models: dict[str, Estimator] = {"lr": Logistic()} if features.width else {}
    if features.dense.size and not light:
        return {"trees": Trees(hops=0, learning_rate=0.15)} | models
    return models


def _on_attributes_alone(run: CrossFit, members: dict[str, Estimator], footing: Footing) -> np.ndarray | None:
    light = len(run.fits) == 1 and all(model.is_light for model in members.values())
    if not (models := attribute_models(run.graph, light=light)):
        return None
    shared = [
        name for name in models if name in members and _settings(members[name]) == _settings(models[name])
    ]
    tests = [fold for fold in run.folds if fold.tests]
    baseline = replace(run, folds=tests, fits={name: run.fits[name][: len(tests)] for name in shared})
    baseline.extend(models)
    return baseline.pooled(list(models), footing)


def _settings(model: Estimator) -> dict[str, Any]:
    return model.get_params() | {"random_state": None}


def _own_scores(run: CrossFit, name: str) -> dict[str, float | None]:
    objective, (labels, outputs) = run.objective, run.calibrated(name)
    proba = objective.decoded(outputs)
    found = objective.measures(labels, proba, objective.decide(proba), objective.member_metrics)
    return {metric: measure.value for metric, measure in found.items()}
