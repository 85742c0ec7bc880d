"""Calibrated models: the fits of all folds are averaged, and pooled by their held-out predictions."""

from dataclasses import dataclass, field

import numpy as np
from sklearn.base import clone

from vicinal import runtime
from vicinal.features.encoder import encoder_for
from vicinal.graph import Graph
from vicinal.models.base import Estimator, Task
from vicinal.models.ensemble.folds import CrossFit
from vicinal.models.ensemble.held_out import HeldOut, Member
from vicinal.models.linear.logistic import Logistic
from vicinal.models.settings import check_choice, settings
from vicinal.models.training.selection import safe_log
from vicinal.models.trees.boosted import Trees
from vicinal.scoring import splits
from vicinal.scoring.pooling import Pool, cross_pooled, even_pool, evidence, fit_pool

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


@settings
class Blend(Estimator):
    """Cross-fits the members of a `Plan`, and gives calibrated probabilities.

    Args:
        estimate: also prepare `held_out_` for scoring, beside a model of the attributes alone.
        every_label: hold out each label once, however large the graph or small the effort.

    Attributes:
        held_out_: a `HeldOut`, or None with too few labels.
        members_: a `Member` for each model that was tried.
        notes_: what the user should know about the fit.
    """

    estimate: bool = True
    every_label: bool = False
    random_state: int | None = 0

    held_out_ = None

    def _plan(self, graph: Graph, *, validated: bool) -> Plan:
        """`validated` says that the caller has named validation nodes, which stand in for the folds."""
        raise NotImplementedError

    def _choose(self, run: CrossFit, plan: Plan) -> tuple[dict[str, Estimator], np.ndarray]:
        """Return the members that deserve every fold, and the nodes whose labels made that choice."""
        return plan.members, np.empty(0, np.int64)

    def _check_settings(self) -> None:
        check_choice(self, "estimate", (False, True))
        check_choice(self, "every_label", (False, True))

    def _validation_share(self, graph: Graph) -> float:
        return 0.0

    def _fit(self, task: Task) -> None:
        graph, plan = task.graph, self._plan(task.graph, validated=bool(len(task.validation)))
        self.notes_, self.labelled_share_ = list(plan.notes), len(graph.known) / graph.n_nodes
        seed = int(task.rng.integers(2**31))
        if len(task.validation):
            labels = graph.labels.copy()
            labels[task.validation] = task.validation_labels
            repeats = [task.validation] * max(1, plan.runs // 2)
            run = CrossFit(graph.with_labels(labels), repeats, seed, scoring=False, at_once=plan.at_once)
        else:
            run = CrossFit(
                graph, _draw_folds(graph, plan, task.rng, self.every_label), seed, at_once=plan.at_once
            )
        if run.folds:
            self._fit_folds(run, plan)
        else:
            self._fit_once(graph, plan.members, seed)

    def _fit_once(self, graph: Graph, members: dict[str, Estimator], seed: int) -> None:
        nobody = np.empty(0, np.int64)
        self.bags_ = [
            [clone(model).set_params(random_state=seed).fit(graph, validation=nobody)]
            for model in members.values()
        ]
        self.pool_ = self.unlabelled_pool_ = even_pool(len(members), graph.n_classes)
        self.held_out_ = None
        self.members_ = [Member(name, 1 / len(members), None, None) for name in members]
        self.notes_.append("There are too few labels to calibrate the probabilities: read them as a ranking.")

    def _fit_folds(self, run: CrossFit, plan: Plan) -> None:
        members, choosers = self._choose(run, plan)
        run.extend(members)
        names, labels = list(members), run.graph.labels
        nodes, evidences = run.held_out(names, labelled=False)
        self.unlabelled_pool_ = fit_pool(evidences, labels[nodes])
        nodes, evidences = run.held_out(names)
        self.pool_ = fit_pool(evidences, labels[nodes])
        self.bags_ = [[fit.model for fit in run.fits[name]] for name in names]
        shares = dict(zip(names, self.pool_.shares.tolist(), strict=True))
        self.members_ = [describe(run, name, shares.get(name, 0.0)) for name in run.fits]
        scorable = ~np.isin(nodes, choosers) & (self.estimate and run.scoring)
        alone = _on_attributes_alone(run) if scorable.any() else None
        self.held_out_ = HeldOut(
            nodes, labels[nodes], cross_pooled(evidences, labels[nodes]), scorable, alone
        )

    def _predict_proba(self, graph: Graph) -> np.ndarray:
        # A graph that brings few labels leans on the members that did well without any.
        labelled = min(1.0, 2 * len(graph.known) / graph.n_nodes / self.labelled_share_)
        full, bare = self.pool_, self.unlabelled_pool_
        weights = labelled * full.weights + (1 - labelled) * bare.weights
        used = np.flatnonzero(weights)
        evidences = runtime.run_jobs(
            _mean_evidence, graph, [self.bags_[member] for member in used], "Predicting"
        )
        pool = Pool(weights[used], labelled * full.offsets + (1 - labelled) * bare.offsets, full.shares[used])
        return pool.proba(np.reshape(evidences, (len(used), graph.n_nodes, graph.n_classes)))


@settings
class CrossFitted(Blend):
    """Any one model, averaged over folds and calibrated. Without `estimate`, it is fitted once."""

    model: Estimator
    name: str = "model"

    def _check_settings(self) -> None:
        super()._check_settings()
        self.model._check_settings()

    def _plan(self, graph: Graph, *, validated: bool) -> Plan:
        return Plan(
            {self.name: self.model}, runs=5 if self.estimate else 1, at_once=1 if is_large(graph) else None
        )


class OnAttributesAlone(Blend):
    """What can be had without the edges."""

    def _plan(self, graph: Graph, *, validated: bool) -> Plan:
        return Plan(_attribute_models(graph))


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


def attributes_only(graph: Graph, random_state: int | None) -> Blend | None:
    """Return an unfitted model that ignores the edges, if the graph has attributes."""
    return OnAttributesAlone(estimate=False, random_state=random_state) if _attribute_models(graph) else None


def can_hold_out(graph: Graph) -> bool:
    counts = graph.class_counts
    spare = counts[counts > 1]
    return len(spare) > 1 and bool(spare.sum() >= _FEWEST_LABELS)


def is_large(graph: Graph) -> bool:
    return graph.n_nodes + graph.adjacency.nnz >= _LARGE


def _attribute_models(graph: Graph) -> dict[str, Estimator]:
    features = encoder_for(graph).transform(graph)
    trees: dict[str, Estimator] = {"trees": Trees(hops=0, learning_rate=0.15)} if features.dense.size else {}
    return trees | {"lr": Logistic()} if features.width else {}


def _on_attributes_alone(run: CrossFit) -> np.ndarray | None:
    if not (models := _attribute_models(run.graph)):
        return None
    baseline = CrossFit(run.graph, run.folds, run.seed, at_once=run.at_once)
    baseline.extend(models)
    nodes, evidences = baseline.held_out(list(models))
    return cross_pooled(evidences, run.graph.labels[nodes])


def _draw_folds(graph: Graph, plan: Plan, rng: np.random.Generator, every_label: bool) -> list[np.ndarray]:
    if not can_hold_out(graph):
        return []
    known, labels = graph.known, graph.labels[graph.known]
    if every_label or not is_large(graph):
        return splits.folds(known, labels, plan.folds, rng)[: None if every_label else plan.runs]
    folds = splits.folds(known, labels, max(plan.folds, len(known) // _AMPLE_LABELS), rng)
    return folds[: min(plan.runs, round(_AMPLE_LABELS / len(folds[0])) or 1)]


def describe(run: CrossFit, name: str, share: float) -> Member:
    nodes, evidences = run.held_out([name], len(run.fits[name]))
    labels = run.graph.labels[nodes]
    proba = fit_pool(evidences, labels).proba(evidences)
    loss = -safe_log(proba[np.arange(len(labels)), labels]).mean()
    return Member(name, share, float(loss), float(np.mean(proba.argmax(axis=1) == labels)))


def _mean_evidence(graph: Graph, bag: list[Estimator]) -> np.ndarray:
    return sum(
        (evidence(model.predict_proba(graph)) for model in bag[1:]), evidence(bag[0].predict_proba(graph))
    ) / len(bag)
