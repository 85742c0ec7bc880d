"""The objectives by the name that `--task` gives them. Adding one takes a line here."""

from pkgutil import resolve_name

from vicinal.errors import InputError, suggest
from vicinal.graph.labels import Labels
from vicinal.objectives.base import Objective
from vicinal.scoring.metrics import Metric
from vicinal.scoring.top_metrics import TOP_METRICS

# name: "module:Class" under vicinal.objectives
OBJECTIVES = {
    "class": "classes:Classes",
    "number": "numbers:Quantities",
    "tags": "tags:Tags",
    "positive": "positives:Positives",
}


def objective_named(task: str) -> type[Objective]:
    if task not in OBJECTIVES:
        raise InputError(f"There is no task {task!r}. {suggest(task, OBJECTIVES)}")
    return resolve_name(f"vicinal.objectives.{OBJECTIVES[task]}")


def metrics_of(task: str) -> dict[str, Metric]:
    """Return every metric that a task can have, with those of a queue."""
    return objective_named(task).metrics | TOP_METRICS


def objective_for(labels: Labels) -> Objective:
    """Return the objective fitted to these labels, or say why nothing can be learnt from them."""
    if not len(labels.known):
        raise InputError("No node has a label. Label a few nodes of each kind, and leave the rest empty.")
    return objective_named(labels.task).fit(labels)
