"""Fill in the missing labels of a network."""

import importlib
import sys
from types import ModuleType
from typing import Any

from vicinal.errors import InputError
from vicinal.models.registry import CLASSES

# Each public name is imported on first use, so that `import vicinal` and `--help` stay quick.
_HOMES = {
    "Graph": "graph",
    "apply": "workflows.apply",
    "compare": "workflows.compare",
    "explain": "workflows.explain",
    "inspect": "workflows.inspect",
    "load": "persistence.saving",
    "predict": "workflows.predict",
    "review": "workflows.review",
    "save": "workflows.save",
    "score": "workflows.score",
    "write_report": "report.writing",
    **{name: f"models.{path.rpartition('.')[0]}" for name, path in CLASSES.items()},
}

__all__ = ["InputError", "runtime", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "runtime":
        return importlib.import_module("vicinal.runtime")
    if name not in _HOMES:
        raise AttributeError(f"module 'vicinal' has no attribute {name!r}")
    importlib.import_module("vicinal.runtime.limits").most_threads()  # before the libraries start theirs
    return getattr(importlib.import_module(f"vicinal.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        """Importing the subpackage `explain` would bind it here, and hide the function of that name."""
        if name not in _HOMES or not isinstance(value, ModuleType):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
