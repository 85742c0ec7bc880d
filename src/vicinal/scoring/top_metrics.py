"""Metrics of the best-ranked rows alone. For `predicted`, they take how far each row is among those."""

from dataclasses import replace

import numpy as np

from vicinal.scoring.metrics import Measure, Metric, mean_of


def _mean(finds: np.ndarray, _: np.ndarray, in_top: np.ndarray, weights: np.ndarray) -> Measure:
    return mean_of(finds, weights * in_top)


def recall(finds: np.ndarray, _: np.ndarray, in_top: np.ndarray, weights: np.ndarray) -> Measure | None:
    if not (found := finds == 1).any():
        return None
    share, influence = mean_of(in_top[found], weights[found]), np.zeros(len(finds))
    influence[found] = share.influence
    return replace(share, influence=influence)


TOP_METRICS = {
    "precision_at_top": Metric("precision at the top", _mean),
    "recall_at_top": Metric("recall at the top", recall),
    "mean_at_top": Metric("mean at the top", _mean),
}


def top_scores(finds: np.ndarray, priority: np.ndarray, top: int) -> dict[str, float | None]:
    """Return the precision and recall of the `top` rows, if `finds` are flags; or else their mean."""
    rows = finds, priority, places_taken(priority, priority, top), np.ones(len(finds))
    names = ("precision_at_top", "recall_at_top") if finds.dtype == bool else ("mean_at_top",)
    found = {name: TOP_METRICS[name].measure(*rows) for name in names}
    return {name: measure.value if measure else None for name, measure in found.items()}


def places_taken(scores: np.ndarray, rivals: np.ndarray, places: int) -> np.ndarray:
    """Return 1 for each score among the best `places` of `rivals`. Those that tie for the last share them."""
    last = np.sort(rivals)[-places] if places else -np.inf
    share = (places - (rivals > last).sum()) / max((rivals == last).sum(), 1)
    return (scores > last) + share * (scores == last)
