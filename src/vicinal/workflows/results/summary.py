"""The summary of a run, as plain JSON values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from vicinal.features.drift.changes import Change
from vicinal.graph import Graph
from vicinal.graph.database import Database
from vicinal.objectives.base import Objective
from vicinal.persistence.predictor import Predictor
from vicinal.scoring.decision import Cost, cut_off
from vicinal.scoring.held_out import HeldOut, Trial
from vicinal.scoring.top_metrics import TOP_METRICS
from vicinal.workflows.results import wording
from vicinal.workflows.results.estimate import estimates, shift_entry
from vicinal.workflows.results.queue import Queue

_NULL_UNLESS_SET = (
    *("estimate", "estimated_from", "calibration_error", "beats_guessing", "attributes_only", "graph_gain"),
    *("classes", "rule", "coverage", "per_class", "queue", "cost", "drift", "periods", "database"),
    "parts",
)


def summarize(
    predictor: Predictor, graph: Graph, proba: np.ndarray, predicted: np.ndarray, trial: Trial | None,
    notes: Sequence[str], held_out: HeldOut | None, queue: Queue | None, drift: list[Change] | None,
    recount: Callable[[dict[str, Any]], None] = lambda _: None,
) -> dict[str, Any]:  # fmt: skip
    """Return every entry of the summary but `seconds`. docs/outputs.md describes them.

    If `graph` is a sample, `recount` puts the whole network's counts in place of its own.
    """
    objective, labels = predictor.objective, graph.labelling.of(np.arange(graph.n_rows))
    summary: dict[str, Any] = {
        "nodes": graph.n_rows,
        "edges": graph.n_edges,
        "known": len(labels.known),
        "predicted": graph.n_rows - len(labels.known),
        "label": labels.names.name,
        "task": objective.task,
        "model": predictor.name,
        **dict.fromkeys(_NULL_UNLESS_SET),
        **(estimates(objective, labels, trial) if trial else {}),
        **({"database": _database_entry(graph, graph.database)} if graph.database else {}),
        "shift": shift_entry(labels, held_out) if held_out else None,
        "members": [
            {"name": each.name, "weight": each.weight, **each.scores} for each in predictor.model.members_
        ],
        "warnings": [*graph.notes, *notes],
    }
    if drift is not None:
        summary["drift"] = [
            {"names": [*each.names], "kind": each.kind, "broken": each.is_broken, "text": each.text}
            for each in drift
        ]
    if queue:
        summary["queue"] = entry = queue.entry(summary["estimate"])
        if trial and (queue.is_asked or not objective.lacks_negatives):
            at_top = {key: entry[key.removesuffix("_at_top")] for key in TOP_METRICS}
            summary["estimate"] |= {key: span for key, span in at_top.items() if span}
    if objective.cost:
        summary["cost"] = cost_entry(objective, objective.cost, proba[~labels.is_known])
    objective.add_facts(summary, labels, proba, predicted, trial)
    recount(summary)
    summary["warnings"] += wording.doubts(summary)
    return summary | {"findings": wording.findings(summary, objective)}


def _database_entry(graph: Graph, database: Database) -> dict[str, Any]:
    is_timed = graph.moments is not None
    return {
        "table": graph.cases.table if graph.cases else None,
        "tables": {name: table.height for name, table in database.tables.items()},
        "links": {link.name: link.parent for link in database.links},
        "as_of": graph.schema.as_of,
        "always_known": [name for name, table in database.tables.items() if is_timed and table.times is None],
    }


def cost_entry(objective: Objective, cost: Cost, proba: np.ndarray) -> dict[str, Any]:
    """Return the cut-off, and by these rows' probabilities what it will cost."""
    chances = objective.expected_finds(proba)[
        :, slice(None) if objective.sought is None else [objective.sought]
    ]
    flagging, passing = cost[0] * (1 - chances.astype(np.float64)), cost[1] * chances.astype(np.float64)
    return {
        "false_positive": cost[0],
        "false_negative": cost[1],
        "cut_off": cut_off(cost),
        "flagged": int((chances > cut_off(cost)).sum()),
        "expected": float(np.minimum(flagging, passing).sum()),
        "without_model": float(np.minimum(flagging.sum(axis=0), passing.sum(axis=0)).sum()),
    }
