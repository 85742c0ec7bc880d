"""Save a fitted model to one file, and load it without running anything that the file chooses."""

import dataclasses
import importlib
import pkgutil
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any

from vicinal.errors import InputError
from vicinal.io.files import PathLike
from vicinal.io.model_file import damaged, read_model_file, write_model_file
from vicinal.io.packing import State, pack, unpack
from vicinal.models.base import Estimator
from vicinal.models.registry import CLASSES, load_class
from vicinal.workflows.result import Predictor, Result

# A file names a class by its bare name, so a class may move anywhere within these packages.
_PACKAGES = ("vicinal.features", "vicinal.scoring", "vicinal.models")
_FITTED = re.compile(r"[^\W_]\w*_")


def save(model: Result | Predictor | Estimator, path: PathLike) -> None:
    """Write a fitted model to `path`. Of a result, its predictor is saved, and not its graph."""
    write_model_file(path, *pack(fitted(model), _take_apart))


def load(path: PathLike) -> Predictor | Estimator:
    """Return the predictor or the estimator that `save` wrote."""
    manifest, arrays = read_model_file(path)
    try:
        _import_models({record["class"] for record in manifest["objects"]})
        model = unpack(manifest, arrays, _build)
    except _Unknown as error:
        raise InputError(
            f"{path} holds {error}, which this version of vicinal does not know. "
            "Load it with the version that saved it, or train the model again."
        ) from error
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise damaged(path, error) from error
    if not isinstance(model, Predictor | Estimator):
        raise damaged(path, ValueError("it holds no model"))
    return model


def fitted(model: Any) -> Predictor | Estimator:
    """Return a result's predictor, or `model` itself, having checked that it can label a graph."""
    model = model.predictor if isinstance(model, Result) else model
    if isinstance(model, Estimator) and not hasattr(model, "classes_"):
        raise InputError(f"This {type(model).__name__} is not fitted. Call its fit method first.")
    if not isinstance(model, Predictor | Estimator):
        raise InputError(
            f"A {type(model).__name__} is not a model. Pass the result of predict, or a fitted estimator."
        )
    return model


class _Unknown(Exception):
    """A class or a setting that a file names, and this version lacks."""


def _take_apart(value: Any) -> tuple[str, State]:
    kind = type(value)
    if not kind.__module__.startswith("vicinal.") or _class_named(kind.__name__) is not kind:
        raise InputError(
            f"A model file cannot hold a {kind.__name__}: only vicinal's own models, with plain settings."
        )
    state = {name: getattr(value, name) for name in _declared(kind)}
    if isinstance(value, Estimator):
        state |= {
            name: None if name in value.unsaved else learnt
            for name, learnt in sorted(vars(value).items())
            if _FITTED.fullmatch(name)
        }
    return kind.__name__, state


def _build(name: str, state: State) -> Any:
    """Make an instance by setting its attributes: not even its constructor runs."""
    if (kind := _class_named(name)) is None:
        raise _Unknown(f"a {name[:60]!r}")
    declared = _declared(kind)
    instance: Any = object.__new__(kind)
    for key, value in state.items():
        if key not in declared and not (issubclass(kind, Estimator) and _FITTED.fullmatch(key)):
            raise _Unknown(f"a {name} with {key[:60]!r}")
        object.__setattr__(instance, key, value)
    # A setting that is newer than the file takes its default, which the class holds.
    if missing := [key for key in declared if not hasattr(instance, key)]:
        raise _Unknown(f"a {name} without {missing[0]!r}")
    return instance


def _declared(kind: Any) -> list[str]:
    """Return the names of an estimator's settings, or of a dataclass's fields."""
    if issubclass(kind, Estimator):
        return kind._get_param_names()
    return [field.name for field in dataclasses.fields(kind)]


@cache
def _class_named(name: str) -> type | None:
    """Return the estimator or dataclass of this name, if a model may be made of it."""
    if name == Predictor.__name__:
        return Predictor
    for module in _modules():
        kind = vars(module).get(name)
        if not isinstance(kind, type) or kind.__module__ != module.__name__:
            continue
        if issubclass(kind, Estimator) or dataclasses.is_dataclass(kind):
            return kind
    return None


def _import_models(names: set[str]) -> None:
    """Import the modules of these estimators, which spares `_class_named` a search through all."""
    importlib.import_module("vicinal.models.crossfit")
    for name in names.intersection(CLASSES):
        load_class(CLASSES[name])


def _modules() -> Iterator[ModuleType]:
    """Yield the modules of `_PACKAGES`: first those that cost no import."""
    yield from [module for name, module in list(sys.modules.items()) if name.startswith(_PACKAGES)]
    for package in _PACKAGES:
        for found in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            with suppress(ImportError):  # it needs an extra
                yield importlib.import_module(found.name)
