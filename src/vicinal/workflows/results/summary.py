"""The summary of a run, as plain JSON values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vicinal.graph import Graph
from vicinal.persistence.predictor import Predictor
from vicinal.scoring.held_out import HeldOut, Trial
from vicinal.workflows.results import wording
from vicinal.workflows.results.estimate import estimates, shift_entry

_NULL_UNLESS_SET = (
    *("estimate", "estimated_from", "calibration_error", "beats_guessing", "attributes_only", "graph_gain"),
    *("classes", "rule", "coverage", "per_class"),
)


def summarize(
    predictor: Predictor, graph: Graph, proba: np.ndarray, predicted: np.ndarray, trial: Trial | None,
    notes: Sequence[str], held_out: HeldOut | None,
) -> dict[str, Any]:  # fmt: skip
    """Return every entry of the summary but `seconds`. docs/outputs.md describes them."""
    objective, labels = predictor.objective, graph.labelling
    summary: dict[str, Any] = {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "known": len(labels.known),
        "predicted": graph.n_nodes - len(labels.known),
        "label": labels.names.name,
        "task": objective.task,
        "model": predictor.name,
        **dict.fromkeys(_NULL_UNLESS_SET),
        **(estimates(objective, labels, trial) if trial else {}),
        "shift": shift_entry(labels, held_out) if held_out else None,
        "members": [
            {"name": each.name, "weight": each.weight, **each.scores} for each in predictor.model.members_
        ],
        "warnings": [*graph.notes, *notes],
    }
    objective.add_facts(summary, labels, proba, predicted, trial)
    summary["warnings"] += wording.doubts(summary)
    return summary | {"findings": wording.findings(summary, objective)}
