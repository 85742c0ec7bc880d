"""What a run asks of memory, and whether it could run in parts."""

from typing import Any

from vicinal.io.formats.files import PathLike
from vicinal.io.parts.loading import Placement
from vicinal.models.base import Estimator

_SINGLE_MODEL = 0.6  # of the memory that `auto` takes


def placement_for(
    model: Estimator,
    name: str,
    explain: bool,
    memory: object,
    scratch: PathLike | None,
    resume: bool,
    work: Any,
    at: Any = None,
) -> Placement:
    obstacle = "--explain" if explain else None
    if not model.runs_in_parts():
        obstacle = (
            "An auto model that was trained on a small graph" if name == "auto" else f"The model {name!r}"
        )
    weight = 1.0 if name == "auto" else _SINGLE_MODEL
    return Placement(memory is not None, scratch, resume, work, weight, obstacle, explain, at)
