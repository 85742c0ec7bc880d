"""Cross-fitting: each known label is held out once, to calibrate, blend and score the models."""

import pickle
from dataclasses import dataclass, field, replace

import numpy as np

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.features.encoder import encoder_for
from vicinal.graph import Graph
from vicinal.models.base import Estimator
from vicinal.models.ensemble.stand_ins import seeded
from vicinal.objectives.base import Objective
from vicinal.objectives.registry import objective_for
from vicinal.scoring.footing import Footing, footing_for
from vicinal.scoring.pooling import Pool, cross_pooled, evidence, fit_pool
from vicinal.scoring.shift import FEWEST_COMPARED
from vicinal.scoring.splitters import Fold, Splitter

_FOLDS_WITHOUT_LABELS = 2  # these folds are also predicted with no label shown


@dataclass
class CrossFit:
    """Models fitted fold by fold on one graph.

    Attributes:
        folds: what each fit holds out, those that test first. They may overlap.
        scoring: whether the held-out predictions must be blind to their own labels. If not, the folds
            are simply validation nodes.
        at_once: how many fits memory allows together.
        counts: how much each node of the graph counts when a pool is fitted; by default, 1.
    """

    graph: Graph
    folds: list[Fold]
    objective: Objective
    seed: int
    scoring: bool = True
    at_once: int | None = None
    fits: dict[str, list["FoldFit"]] = field(default_factory=dict)
    counts: np.ndarray | None = None

    def extend(self, models: dict[str, Estimator], folds: int | None = None) -> None:
        """Fit each model on those of the first `folds` folds that it lacks. List the slow ones first."""
        jobs = [
            (name, number)
            for name in models
            for number in range(len(self.fits.setdefault(name, [])), len(self.folds[:folds]))
        ]
        graph, drawn = self._for_training()
        items = [
            (
                seeded(models[name], self.seed + number, self.objective),
                drawn[number],
                self.objective,
                self.scoring,
                number,
            )
            for name, number in jobs
        ]
        fits = runtime.run_jobs(_fit_fold, graph, items, "Fitting", at_once=self.at_once)
        for (name, _), fit in zip(jobs, fits, strict=True):
            self.fits[name].append(fit)

    def held_out(
        self, names: list[str], folds: int | None = None, *, labelled: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the nodes of the first `folds` folds, and (models, nodes, outputs) of evidence on them."""
        chosen = [
            fold.nodes for fold in self.folds[: folds if labelled else _FOLDS_WITHOUT_LABELS] if fold.tests
        ]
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
        targets = self.objective.targets(self.graph.labels[nodes])
        return fit_pool(self.objective.loss, evidences, targets, self._counts(nodes))

    def pooled(self, names: list[str], footing: Footing) -> np.ndarray:
        """Return the held-out nodes' outputs, from pools that were fitted without them or their twins."""
        objective, (nodes, evidences) = self.objective, self.held_out(names)
        labels, groups = self.graph.labels[nodes], footing.twins_of(nodes)
        rows = Splitter(np.arange(len(nodes)), objective.strata(labels), groups=groups)
        parts = rows.parts(5, np.random.default_rng(0))
        return cross_pooled(objective.loss, evidences, objective.targets(labels), parts, self._counts(nodes))

    def calibrated(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels that one model has held out so far, and its calibrated outputs for them."""
        folds = len(self.fits[name])
        nodes, evidences = self.held_out([name], folds)
        return self.graph.labels[nodes], self.objective.loss.link(self.pool([name], folds).scores(evidences))

    def pooled_loss(self, names: list[str]) -> float:
        """Return the loss on the first fold of a pool that was fitted to it, or of the base rates."""
        loss, (nodes, evidences) = self.objective.loss, self.held_out(names, 1)
        targets = self.objective.targets(self.graph.labels[nodes])
        scores = self.pool(names, 1).scores(evidences) if names else loss.scores(loss.constant(targets)[None])
        return float(loss.each(scores, targets)[0].sum()) / len(nodes)

    def _for_training(self) -> tuple[Graph, list[Fold]]:
        """Return the richer window if there is one, unless it may hold twins of held-out nodes.

        Its classes are out of proportion, which the pools' offsets correct.
        """
        window = self.graph.window
        is_grouped = any(
            fold.tests and not fold.is_hidden_whole and fold.groups is not None for fold in self.folds
        )
        if is_grouped or not (window and window.richer and (own := window.richer.window)):
            return self.graph, self.folds
        moved = (replace(fold, nodes=own.nodes.searchsorted(window.nodes[fold.nodes])) for fold in self.folds)
        return window.richer, [*moved]

    def _counts(self, nodes: np.ndarray) -> np.ndarray:
        return np.ones(len(nodes)) if self.counts is None else self.counts[nodes]


@dataclass(frozen=True)
class FoldFit:
    """A fitted model, and its evidence on its fold: with the other labels shown, and with none."""

    model: Estimator
    evidence: np.ndarray
    unlabelled_evidence: np.ndarray


def draw_folds(
    graph: Graph,
    objective: Objective,
    column: str | None,
    compares: bool,
    sizes: tuple[int, int],
    rng: np.random.Generator,
) -> tuple[Footing, list[Fold]]:
    """Return folds by the user's `column`, or else, if it `compares`, ones like the unlabelled nodes.

    `sizes` holds how many folds to divide the labels into, and how many of those to run.
    """
    plain = objective.splitter(graph.labelling)
    if column is not None and column not in graph.set_aside:
        raise InputError(f"holdout_by needs a graph that was read with set_aside={column!r}.")
    footing = Footing(plain if column is None else plain.by(graph.set_aside[column]))
    if objective.corrects_shift:
        footing = footing_for(graph, footing.splitter, compares=compares and column is None)
    folds = footing.folds(graph, *sizes, rng)
    if footing.splitter is plain:
        return footing, folds
    tested = graph.labels[np.concatenate([graph.known[:0], *(fold.nodes for fold in folds if fold.tests)])]
    is_telling = len(tested) >= FEWEST_COMPARED and (tested != tested[0]).any()
    if _leave_enough(graph, folds) and (is_telling or column is not None):
        return footing, folds
    if column is not None:
        raise InputError(
            f"Holding out by {column!r} would leave one class only to learn from. Label nodes of each "
            "class in more of its groups or dates, or leave out --holdout-by."
        )
    footing = replace(footing, splitter=plain)
    return footing, footing.folds(graph, *sizes, rng)


def _leave_enough(graph: Graph, folds: list[Fold]) -> bool:
    """Return whether something can be learnt without any one of the folds."""
    try:
        return all(objective_for(graph.labelling.hide(fold.nodes)) for fold in folds)
    except InputError:
        return False


def _fit_fold(graph: Graph, job: tuple[Estimator, Fold, Objective, bool, int]) -> FoldFit:
    if graph.window is None:
        return _fitted(graph, job)
    # A resumed run finds it. As bytes, none of its arrays is mapped from a scratch file.
    return pickle.loads(graph.window.kept(("fit", job), lambda _: pickle.dumps(_fitted(graph, job))))


def _fitted(graph: Graph, job: tuple[Estimator, Fold, Objective, bool, int]) -> FoldFit:
    model, fold, objective, scoring, number = job
    graph = fold.without_peers(graph)
    scene = (replace(fold, cut=None) if model.needs_its_graph() else fold).scene(graph)
    if model.reads_attributes and scene.store is not graph.store:
        encoder = encoder_for(graph)
        encoder.assign(scene, encoder.transform(graph))
    if scoring and fold.tests:
        proba = model.fit_without(graph, fold.nodes, fold.groups, scene)
    else:
        proba = model.fit(graph, validation=fold.nodes).predict_nodes(graph.hide(fold.nodes), fold.nodes)
    unlabelled = proba
    if model.reads_labels() and number < _FOLDS_WITHOUT_LABELS:
        unlabelled = model.predict_nodes(scene.hide(graph.known), fold.nodes)
    return FoldFit(
        model, *(evidence(objective.loss, objective.encoded(part)) for part in (proba, unlabelled))
    )
