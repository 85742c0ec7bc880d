"""Models that use validation labels for one choice, and never see them."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from vicinal import runtime
from vicinal.graph import Graph
from vicinal.models.base import Estimator, Task
from vicinal.models.training.selection import Selector
from vicinal.scoring.splitters import halves, hidden_in_turn

Fitted = dict[str, Any]  # fitted attributes by name


class Candidate(NamedTuple):
    """An epoch, a round or a setting.

    Attributes:
        proba: its predictions for the validation nodes.
        state: gives its fitted attributes. It is called, if at all, before the next candidate is drawn.
        refit: gives them anew for a graph that shows the validation labels too.
    """

    proba: np.ndarray
    state: Callable[[], Fitted]
    refit: Callable[[Graph], Fitted] | None = None


class Search(Estimator):
    """A subclass writes `_candidates` instead of `_fit`, and this class picks the best.

    So a fold can both stop the model and score it, with no label set aside: each half of the fold chooses
    the candidate on which the other half is scored.
    """

    def _candidates(
        self, graph: Graph, validation: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Candidate]:
        raise NotImplementedError

    def _patience(self) -> int | None:
        """Return how many candidates in a row may fail to gain."""
        return None

    def _is_sharpened(self) -> bool:
        """Return whether the validation nodes also set how confident the chosen candidate is."""
        return True

    def fit(self, graph: Graph, *, validation: np.ndarray | None = None) -> Self:
        task = self._start(graph, validation)
        with runtime.one_blas_thread():
            [selector] = self._search(task, [np.arange(len(task.validation))])
            refit = self._take(selector)
            if refit and validation is None and len(task.validation):
                self._assign(refit(graph))
        return self

    def fit_without(
        self, graph: Graph, held_out: np.ndarray, groups: np.ndarray | None = None, scene: Graph | None = None
    ) -> np.ndarray:
        task, parts = self._start(graph, held_out), halves(len(held_out), groups)
        with runtime.one_blas_thread():
            whole, *by_half = self._search(task, [np.arange(len(held_out)), *parts])
        proba = np.empty((len(held_out), self.objective_.width))
        scene = scene or graph
        if scene.window and len(hidden_in_turn(scene, held_out, groups)) == 1:
            scene = scene.hide(held_out)  # as in training, so what was worked out then serves again
        for scored, selector in zip(parts, reversed(by_half), strict=True):
            chosen, own_groups = copy(self), None if groups is None else groups[scored]
            chosen._take(selector)
            proba[scored] = chosen._predict_hidden(scene, held_out[scored], own_groups)
        self._take(whole)
        return proba

    def _search(self, task: Task, parts: list[np.ndarray]) -> list[Selector]:
        """Let each part of the validation nodes choose for itself."""
        selectors = [task.selector(self._patience(), rows) for rows in parts]
        for proba, state, refit in self._candidates(task.graph, task.validation, task.rng):
            kept = cache(lambda state=state, refit=refit: (state(), refit))
            going_on = [
                selector.offer(proba[rows], kept) for selector, rows in zip(selectors, parts, strict=True)
            ]
            if not any(going_on):
                break
        return selectors

    def _take(self, selector: Selector) -> Callable[[Graph], Fitted] | None:
        state, refit = selector.best
        self._assign(state)
        if self._is_sharpened() and selector.proba is not None and len(selector.targets):
            self.tempering_ = self.tempering_.fitted(self.objective_.loss, selector.proba, selector.targets)
        return refit

    def _assign(self, fitted: Fitted) -> None:
        for name, value in fitted.items():
            setattr(self, name, value)
