"""Bring an older model file's manifest up to date. A step rewrites data alone, and never imports a model."""

from collections.abc import Callable
from typing import Any

Manifest = dict[str, Any]  # in the notation of `packing`


def migrated(manifest: Manifest, format: int) -> Manifest:
    for step in _STEPS[format - 1 :]:
        step(manifest)
    return manifest


def _from_format_1(manifest: Manifest) -> None:
    for record in manifest["objects"]:
        state = record["state"]
        state.pop("fingerprint", None)
        state.pop("held_out_", None)
        if record["class"] == "Predictor":
            options = {
                name: {"tuple": value} if isinstance(value, list) else value
                for name, value in state.pop("reading")["dict"]
            }
            state["schema"] = {"object": {"class": "Schema", "state": options}}


_STEPS: list[Callable[[Manifest], None]] = [_from_format_1]
FORMAT = len(_STEPS) + 1
