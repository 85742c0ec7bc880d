"""What a run asks of memory, and whether it could run in parts."""

from typing import Any

from vicinal.io.formats.files import PathLike
from vicinal.io.parts.placement import Placement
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
    needs_rows = "--explain" if explain else "A review" if getattr(model, "every_label", False) else None
    needs_edges = (
        "An auto model that was trained on a small graph" if name == "auto" else f"The model {name!r}"
    )
    weight = 1.0 if name == "auto" else _SINGLE_MODEL
    return Placement(
        memory is not None,
        scratch,
        resume,
        work,
        weight,
        needs_rows,
        None if model.runs_in_parts() else needs_edges,
        at,
    )
