"""Calibrated models: the fits of all folds are averaged, and pooled by their held-out predictions."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from vicinal import runtime
from vicinal.features.encoder import encoder_for
from vicinal.graph import Graph
from vicinal.models.base import Estimator, Task
from vicinal.models.ensemble.folds import CrossFit
from vicinal.models.linear.logistic import Logistic
from vicinal.models.settings import check_choice, settings
from vicinal.models.trees.boosted import Trees
from vicinal.objectives.base import Objective
from vicinal.scoring.held_out import HeldOut
from vicinal.scoring.losses import LOSSES
from vicinal.scoring.pooling import Pool, even_pool, evidence

_FEWEST_LABELS = 16  # with fewer, none can be spared
_AMPLE_LABELS = 10_000  # held-out labels past this many would barely change a weight or an interval
_LARGE = 3_000_000  # nodes plus entries of the adjacency, from which only enough folds are run


@dataclass(frozen=True)
class Plan:
    """What a blend will fit.

    Attributes:
        members: the candidates by name, the slowest first.
        runs: how many of the folds to run at most.
    """

    members: dict[str, Estimator]
    folds: int = 5
    runs: int = 5
    at_once: int | None = None
    notes: list[str] = field(default_factory=list)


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
        estimate: also prepare `held_out_` for scoring.
        baseline: and beside it, a model of the attributes alone.
        every_label: hold out each label once, however large the graph or small the effort.

    Attributes:
        held_out_: a `HeldOut`, or None with too few labels.
        members_: a `Member` for each model that was tried.
        notes_: what the user should know about the fit.
    """

    estimate: bool = True
    baseline: bool = True
    every_label: bool = False
    random_state: int | None = 0

    losses = LOSSES

    def _plan(self, graph: Graph, *, validated: bool) -> Plan:
        """`validated` says that the caller has named validation nodes, which stand in for the folds."""
        raise NotImplementedError

    def _choose(self, run: CrossFit, plan: Plan) -> tuple[dict[str, Estimator], np.ndarray]:
        """Return the members that deserve every fold, and the nodes whose labels made that choice."""
        return plan.members, np.empty(0, np.int64)

    def _check_settings(self) -> None:
        for name in ("estimate", "baseline", "every_label"):
            check_choice(self, name, (False, True))

    def _validation_share(self, graph: Graph) -> float:
        return 0.0

    def _fit(self, task: Task) -> None:
        graph, plan = task.graph, self._plan(task.graph, validated=bool(len(task.validation)))
        self.notes_, self.labelled_share_ = list(plan.notes), len(graph.known) / graph.n_nodes
        seed, is_validated = int(task.rng.integers(2**31)), bool(len(task.validation))
        if is_validated:
            labels = graph.labels.copy()
            labels[task.validation] = task.validation_labels
            graph, folds = graph.with_labels(labels), [task.validation] * max(1, plan.runs // 2)
        else:
            folds = self._draw_folds(graph, plan, task.rng)
        if folds:
            self._fit_folds(
                CrossFit(graph, folds, self.objective_, seed, not is_validated, plan.at_once), plan
            )
        else:
            self._fit_once(graph, plan.members, seed)

    def _can_hold_out(self, graph: Graph) -> bool:
        return self.objective_.can_hold_out(graph.labelling, _FEWEST_LABELS)

    def _draw_folds(self, graph: Graph, plan: Plan, rng: np.random.Generator) -> list[np.ndarray]:
        if not self._can_hold_out(graph):
            return []
        splitter = self.objective_.splitter(graph.labelling)
        if self.every_label or not is_large(graph):
            return splitter.folds(plan.folds, rng)[: None if self.every_label else plan.runs]
        folds = splitter.folds(max(plan.folds, len(graph.known) // _AMPLE_LABELS), rng)
        return folds[: min(plan.runs, round(_AMPLE_LABELS / len(folds[0])) or 1)]

    def _fit_once(self, graph: Graph, members: dict[str, Estimator], seed: int) -> None:
        nobody = np.empty(0, np.int64)
        self.bags_ = [
            [clone(model).set_params(random_state=seed).fit(graph, validation=nobody)]
            for model in members.values()
        ]
        self.pool_ = self.unlabelled_pool_ = even_pool(len(members), self.objective_.width)
        self.held_out_ = None
        unscored = dict.fromkeys(self.objective_.member_metrics or self.objective_.metrics)
        self.members_ = [Member(name, 1 / len(members), unscored) for name in members]
        self.notes_.append("There are too few labels to calibrate the probabilities: read them as a ranking.")

    def _fit_folds(self, run: CrossFit, plan: Plan) -> None:
        members, choosers = self._choose(run, plan)
        run.extend(members)
        names, labels = list(members), run.graph.labelling
        self.pool_, self.unlabelled_pool_ = run.pool(names), run.pool(names, labelled=False)
        self.bags_ = [[fit.model for fit in run.fits[name]] for name in names]
        shares = dict(zip(names, self.pool_.shares.tolist(), strict=True))
        self.members_ = [Member(name, shares.get(name, 0.0), _own_scores(run, name)) for name in run.fits]
        nodes, proba = run.pooled(names)
        scorable = ~np.isin(nodes, choosers) & (self.estimate and run.scoring)
        alone = _on_attributes_alone(run, members) if self.baseline and scorable.any() else None
        self.held_out_ = HeldOut(
            nodes, labels.values[nodes], proba, scorable, alone, run.objective.splitter(labels)
        )

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        # A graph that brings few labels leans on the members that did well without any.
        labelled = min(1.0, 2 * len(graph.known) / graph.n_nodes / self.labelled_share_)
        full, bare = self.pool_, self.unlabelled_pool_
        weights = labelled * full.weights + (1 - labelled) * bare.weights
        used = np.flatnonzero(weights)
        bags = [(self.objective_, self.bags_[member]) for member in used]
        evidences = runtime.run_jobs(_mean_evidence, graph, bags, "Predicting")
        pool = Pool(weights[used], labelled * full.offsets + (1 - labelled) * bare.offsets, full.shares[used])
        scores = pool.scores(np.reshape(evidences, (len(used), graph.n_nodes, self.objective_.width)))
        return self.objective_.loss.link(scores)


@settings
class CrossFitted(Blend):
    """Any one model, averaged over folds and calibrated. Without `estimate`, it is fitted once."""

    model: Estimator
    name: str = "model"

    def check(self, objective: Objective | None = None) -> None:
        super().check(objective)
        self.model.check(objective)

    def _plan(self, graph: Graph, *, validated: bool) -> Plan:
        return Plan(
            {self.name: self.model}, runs=5 if self.estimate else 1, at_once=1 if is_large(graph) else None
        )


class OnAttributesAlone(Blend):
    """What can be had without the edges."""

    def _plan(self, graph: Graph, *, validated: bool) -> Plan:
        return Plan(attribute_models(graph, self.objective_))


def calibrated(
    model: Estimator,
    name: str,
    *,
    estimate: bool = True,
    every_label: bool = False,
    random_state: int | None = 0,
) -> Blend:
    """Return an unfitted model that gives calibrated probabilities and held-out predictions."""
    if isinstance(model, Blend):
        return clone(model).set_params(estimate=estimate, every_label=every_label)
    return CrossFitted(
        model=model, name=name, estimate=estimate, every_label=every_label, random_state=random_state
    )


def is_large(graph: Graph) -> bool:
    return graph.n_nodes + graph.adjacency.nnz >= _LARGE


def attribute_models(graph: Graph, objective: Objective) -> dict[str, Estimator]:
    """Return unfitted models that ignore the edges; none if the graph has no attributes."""
    features = encoder_for(graph).transform(graph)
    boosts = features.dense.size and objective.loss in Trees.losses
    trees: dict[str, Estimator] = {"trees": Trees(hops=0, learning_rate=0.15)} if boosts else {}
    return trees | {"lr": Logistic()} if features.width else {}


def _on_attributes_alone(run: CrossFit, members: dict[str, Estimator]) -> np.ndarray | None:
    if not (models := attribute_models(run.graph, run.objective)):
        return None
    shared = [
        name for name in models if name in members and _settings(members[name]) == _settings(models[name])
    ]
    baseline = replace(run, fits={name: run.fits[name] for name in shared})
    baseline.extend(models)
    return baseline.pooled(list(models))[1]


def _settings(model: Estimator) -> dict[str, Any]:
    return model.get_params() | {"random_state": None}


def _own_scores(run: CrossFit, name: str) -> dict[str, float | None]:
    objective, (labels, outputs) = run.objective, run.calibrated(name)
    proba = objective.decoded(outputs)
    found = objective.measures(labels, proba, objective.decide(proba), objective.member_metrics)
    return {metric: measure.value for metric, measure in found.items()}


def _mean_evidence(graph: Graph, job: tuple[Objective, list[Estimator]]) -> np.ndarray:
    objective, bag = job
    evidences = (evidence(objective.loss, objective.encoded(model.predict_proba(graph))) for model in bag)
    return sum(evidences, np.zeros(1, np.float32)) / len(bag)
