"""Bring an older model file's manifest up to date. A step rewrites data alone, and never imports a model."""

from collections.abc import Callable
from typing import Any

Manifest = dict[str, Any]  # in the notation of `packing`


def migrated(manifest: Manifest, format: int) -> Manifest:
    for step in _STEPS[format - 1 :]:
        step(manifest)
    return manifest


def _from_format_1(manifest: Manifest) -> None:
    """Classes and their decision rule move into an objective, and the reader's options into a schema."""
    classes = {}
    for position, record in enumerate(manifest["objects"]):
        state = record["state"]
        state.pop("fingerprint", None)
        state.pop("held_out_", None)
        state.pop("baseline", None)
        if "classes_" in state:
            classes[position] = {"task": "class", "names": state.pop("classes_")}
            state["objective_"] = _new("Classes", classes[position])
        elif record["class"] == "Pool":
            state["slopes"] = 1.0
        elif record["class"] == "Member":
            state["scores"] = {"dict": [[name, state.pop(name)] for name in ("log_loss", "accuracy")]}
        elif record["class"] == "Predictor":
            decision = {name: state.pop(name) for name in ("rule", "sets")}
            state["objective"] = _new("Classes", classes[state["model"]["object"]] | decision)
            options = {
                name: {"tuple": value} if isinstance(value, list) else value
                for name, value in state.pop("reading")["dict"]
            }
            options |= {name: {"dict": []} for name in ("layout", "notation", "spellings")}
            state["schema"] = _new("Schema", options | {"task": "class"})


def _new(name: str, state: dict[str, Any]) -> dict[str, Any]:
    return {"object": {"class": name, "state": state}}


_STEPS: list[Callable[[Manifest], None]] = [_from_format_1]
FORMAT = len(_STEPS) + 1
