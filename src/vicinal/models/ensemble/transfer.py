"""Calibrating a blend for the rows that are to be predicted, where the held-out rows are unlike them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vicinal.features.matrix import Features
from vicinal.models.ensemble.folds import CrossFit
from vicinal.models.ensemble.novelty import Contrast, Novelty, contrast
from vicinal.models.training.selection import Tempering
from vicinal.scoring.footing import Footing
from vicinal.scoring.held_out import Shift
from vicinal.scoring.losses import SOFTMAX
from vicinal.scoring.population import beside_known, unreached
from vicinal.scoring.prevalence import (
    Prevalence,
    among_unlabelled,
    are_equal_by_design,
    inferred_shares,
    stated_shares,
)
from vicinal.scoring.shift import FEWEST_COMPARED, SURE, gap, matching_weights, places, separation
from vicinal.scoring.splitters import hidden_in_turn

_KEPT_DRAWS = 16
_CLEAR, _LIKELY = 1e-3, 0.2  # p-values: equal numbers of labels are strong evidence in themselves


class Transfer(NamedTuple):
    """
    Attributes:
        counts: how much each held-out row counts when a pool is fitted.
        weights: the same when it is scored, which also allows for the classes' shares.
        novelty: finds the rows that have no like among the labelled.
    """

    counts: np.ndarray
    weights: np.ndarray
    shift: Shift
    novelty: Novelty | None


@dataclass(frozen=True)
class Sides:
    """The held-out `nodes`, and the unlabelled `others` that they are to stand for."""

    run: CrossFit
    footing: Footing
    features: Features
    nodes: np.ndarray
    others: np.ndarray

    def transfer(
        self, held_out: np.ndarray, unlabelled: np.ndarray, prevalence: Prevalence | None
    ) -> Transfer:
        """Find how the two sides differ, given a first pool's outputs for each.

        Other class shares are believed if they are stated, if the labels were drawn by class, or if they
        explain every difference. Under any other shift, and among twins, predictions move for reasons that
        mimic them.
        """
        counts = self.footing.counts_of(self.nodes)
        draws, is_certain = self._shares(counts, held_out, unlabelled, prevalence)
        ways, found = self._differences(self._by_class(counts, draws))
        if draws is not None and not is_certain and (set(ways) - {"distance"} or (counts < 1).any()):
            draws, (ways, found) = None, self._differences(counts)
        shift = Shift()
        if found and ways:
            weights = self._by_class(counts, draws)
            shift = Shift(ways, self.run.graph.behind(found.columns), self._separation(weights, found))
            counts = counts * matching_weights(
                self._held_out_places(), places(self.run.graph, self.others), weights
            )
        if draws is not None:
            rivals = [self._by_class(counts, draw[None]) for draw in draws[:_KEPT_DRAWS]]
            shift = replace(
                shift, shares=draws.mean(axis=0), are_stated=prevalence is not None, other_weights=rivals
            )
        return Transfer(counts, self._by_class(counts, draws), shift, found.novelty if found else None)

    @property
    def targets(self) -> np.ndarray:
        return self.run.objective.targets(self.run.graph.labels[self.nodes])

    def tempering(self, counts: np.ndarray, shift: Shift, by_fold: np.ndarray) -> Tempering | None:
        """Return one that has the other side's base rates, if they are not those of the labels."""
        loss = self.run.objective.loss
        if shift.shares is not None:
            totals = counts @ self.targets + 0.5
            return Tempering(loss.scores(totals / totals.sum())).tilted_to(loss, shift.shares)
        return Tempering(loss.scores(loss.link(by_fold.mean(axis=0)).mean(axis=0))) if shift.ways else None

    def tell_blanks_apart(self, held_out: np.ndarray, columns: list[str]) -> bool:
        """Return whether enough held-out nodes that nothing reaches do no worse than by the prior."""
        graph, loss, is_blank = self.run.graph, self.run.objective.loss, np.zeros(len(self.nodes), bool)
        for fold in self.run.folds:
            if fold.tests:
                is_blank[np.searchsorted(self.nodes, fold.nodes)] = unreached(
                    graph.hide(fold.nodes), columns
                )[fold.nodes]
        prior, targets = loss.constant(self.targets)[None], self.targets[is_blank]
        gains = (
            loss.each(loss.scores(prior), targets)[0] - loss.each(loss.scores(held_out[is_blank]), targets)[0]
        ).sum(axis=1)
        return bool(len(gains) >= FEWEST_COMPARED and gains.mean() > -gains.std() / np.sqrt(len(gains)))

    def _shares(
        self, counts: np.ndarray, held_out: np.ndarray, unlabelled: np.ndarray, prevalence: Prevalence | None
    ) -> tuple[np.ndarray | None, bool]:
        """Return draws of the other side's class shares, if in doubt, and whether they surely differ."""
        objective, labels = self.run.objective, self.run.graph.labelling
        if objective.loss is not SOFTMAX or not (self.footing.compares or prevalence):
            return None, False
        known = objective.known_targets(labels).sum(axis=0)
        draws, chance = inferred_shares(self.targets, held_out, counts, unlabelled)
        if prevalence:
            shares = stated_shares(prevalence, objective.names, draws.mean(axis=0))
            return among_unlabelled(
                shares, known, beside_known(self.run.graph, len(self.footing.population))
            )[None], True
        by_design = are_equal_by_design(known)
        return (draws if chance < (_LIKELY if by_design else _CLEAR) else None), by_design

    def _by_class(self, counts: np.ndarray, draws: np.ndarray | None) -> np.ndarray:
        """Return the weights under which the held-out rows have the mean of these class shares."""
        if draws is None:
            return counts
        totals = counts @ self.targets + 0.5
        return counts * (self.targets @ (draws.mean(axis=0) * totals.sum() / totals))

    def _differences(self, weights: np.ndarray) -> tuple[list[str], Contrast | None]:
        """Return the ways in which the sides differ under these weights, and their contrast in attributes."""
        if not self.footing.compares:
            return [], None
        degrees, ways = np.log1p(self.run.graph.degrees), list(self.footing.ways)
        # Twins would lie in both halves of a cross-fitted line, and count twice in a test.
        firsts = self.footing.firsts_of(self.nodes)
        nodes, weights = self.nodes[firsts], (weights / self.footing.counts_of(self.nodes))[firsts]
        if abs(gap(degrees[nodes], degrees[self.others], weights)) > SURE and "degree" not in ways:
            ways.append("degree")
        found = contrast(
            self.features.of(nodes), self.features.of(self.others), weights, self.footing.splitter.column
        )
        return [*ways, *(["attributes"] if found.novelty or found.columns else [])], found

    def _separation(self, weights: np.ndarray, found: Contrast) -> float:
        if "date" in self.footing.ways:
            return 1.0
        firsts = self.footing.firsts_of(self.nodes)
        # The last of the places is left out: a label comes back to its own node in two steps.
        own, other = (places(self.run.graph, side)[:, :-1] for side in (self.nodes[firsts], self.others))
        return separation(np.c_[own, found.own], np.c_[other, found.other], weights[firsts])

    def _held_out_places(self) -> np.ndarray:
        """Return `places` as each node had them while it was predicted."""
        nodes, found = [], []
        for fold in (fold for fold in self.run.folds if fold.tests):
            scene = fold.scene(fold.without_peers(self.run.graph))
            for rows in hidden_in_turn(scene, fold.nodes, fold.groups):
                nodes.append(fold.nodes[rows])
                found.append(places(scene.hide(nodes[-1]), nodes[-1]))
        return np.vstack(found)[np.argsort(np.concatenate(nodes))]
