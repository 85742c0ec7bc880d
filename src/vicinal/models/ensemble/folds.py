"""Cross-fitting: each known label is held out once, to calibrate, blend and score the models."""

from dataclasses import dataclass, field

import numpy as np
from sklearn.base import clone

from vicinal import runtime
from vicinal.graph import Graph
from vicinal.models.base import Estimator
from vicinal.objectives.base import Objective
from vicinal.scoring.pooling import Pool, cross_pooled, evidence, fit_pool

_FOLDS_WITHOUT_LABELS = 2  # these folds are also predicted with no label shown


@dataclass
class CrossFit:
    """Models fitted fold by fold on one graph.

    Attributes:
        folds: the nodes that each fit holds out. They may overlap.
        scoring: whether the held-out predictions must be blind to their own labels. If not, the folds
            are simply validation nodes.
        at_once: how many fits memory allows together.
    """

    graph: Graph
    folds: list[np.ndarray]
    objective: Objective
    seed: int
    scoring: bool = True
    at_once: int | None = None
    fits: dict[str, list["FoldFit"]] = field(default_factory=dict)

    def extend(self, models: dict[str, Estimator], folds: int | None = None) -> None:
        """Fit each model on those of the first `folds` folds that it lacks. List the slow ones first."""
        jobs = [
            (name, number)
            for name in models
            for number in range(len(self.fits.setdefault(name, [])), len(self.folds[:folds]))
        ]
        items = [
            (
                clone(models[name]).set_params(random_state=self.seed + number),
                self.folds[number],
                self.objective,
                self.scoring,
                number,
            )
            for name, number in jobs
        ]
        fits = runtime.run_jobs(_fit_fold, self.graph, items, "Fitting", at_once=self.at_once)
        for (name, _), fit in zip(jobs, fits, strict=True):
            self.fits[name].append(fit)

    def held_out(
        self, names: list[str], folds: int | None = None, *, labelled: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the nodes of the first `folds` folds, and (models, nodes, outputs) of evidence on them."""
        chosen = self.folds[: folds if labelled else _FOLDS_WITHOUT_LABELS]
        nodes, counts = np.unique(np.concatenate(chosen), return_counts=True)
        sums = np.zeros((len(names), len(nodes), self.objective.width), np.float32)
        for row, name in enumerate(names):
            for fold, fit in zip(chosen, self.fits[name], strict=False):
                sums[row, np.searchsorted(nodes, fold)] += (
                    fit.evidence if labelled else fit.unlabelled_evidence
                )
        return nodes, sums / counts[:, None].astype(np.float32)

    def pool(self, names: list[str], folds: int | None = None, *, labelled: bool = True) -> Pool:
        nodes, evidences = self.held_out(names, folds, labelled=labelled)
        return fit_pool(self.objective.loss, evidences, self.objective.targets(self.graph.labels[nodes]))

    def pooled(self, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the held-out nodes, and their predictions from pools that were fitted without them."""
        objective, (nodes, evidences) = self.objective, self.held_out(names)
        labels = self.graph.labels[nodes]
        proba = cross_pooled(objective.loss, evidences, objective.targets(labels), objective.strata(labels))
        return nodes, objective.decoded(proba)

    def calibrated(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels that one model has held out so far, and its calibrated outputs for them."""
        folds = len(self.fits[name])
        nodes, evidences = self.held_out([name], folds)
        return self.graph.labels[nodes], self.objective.loss.link(self.pool([name], folds).scores(evidences))


@dataclass(frozen=True)
class FoldFit:
    """A fitted model, and its evidence on its fold: with the other labels shown, and with none."""

    model: Estimator
    evidence: np.ndarray
    unlabelled_evidence: np.ndarray


def _fit_fold(graph: Graph, job: tuple[Estimator, np.ndarray, Objective, bool, int]) -> FoldFit:
    model, fold, objective, scoring, number = job
    if scoring:
        proba = model.fit_without(graph, fold)
    else:
        proba = model.fit(graph, validation=fold).predict_nodes(graph.hide(fold), fold)
    unlabelled = proba
    if model.reads_labels() and number < _FOLDS_WITHOUT_LABELS:
        unlabelled = model.predict_nodes(graph.hide(graph.known), fold)
    return FoldFit(
        model, *(evidence(objective.loss, objective.encoded(part)) for part in (proba, unlabelled))
    )
