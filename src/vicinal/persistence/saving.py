"""Store a fitted model in one file, and load it without running anything that the file chooses."""

import dataclasses
import re
from pkgutil import resolve_name
from typing import Any

from vicinal.errors import InputError
from vicinal.io.formats.files import PathLike
from vicinal.io.s3 import reads_s3
from vicinal.models.base import Estimator
from vicinal.models.registry import CLASSES
from vicinal.models.settings import defaults_of
from vicinal.objectives.registry import OBJECTIVES
from vicinal.persistence.container import damaged, read_model_file, write_model_file
from vicinal.persistence.names import STORED
from vicinal.persistence.packing import State, pack, unpack
from vicinal.persistence.predictor import Predictor

_FITTED = re.compile(r"[^\W_]\w*_")


def store(model: Predictor | Estimator, path: PathLike) -> None:
    write_model_file(path, *pack(model, _take_apart))


@reads_s3
def load(path: PathLike) -> Predictor | Estimator:
    """Return the predictor or the estimator that `save` wrote."""
    manifest, arrays = read_model_file(path)
    try:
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


class _Unknown(Exception):
    """A class or an attribute that a file names, and this version lacks."""


def _paths() -> dict[str, str]:
    """Return each stored name's class. A registered one that `STORED` lacks goes by its own name."""
    registered = {name: "models." + ":".join(path.rsplit(".", 1)) for name, path in CLASSES.items()}
    registered |= {path.partition(":")[2]: f"objectives.{path}" for path in OBJECTIVES.values()}
    return registered | {name: path for name, (path, _) in STORED.items()}


def _attributes(name: str, kind: Any, present: Any) -> dict[str, str]:
    """Return the attribute behind each stored name, for an object that has those `present`."""
    fitted = sorted(filter(_FITTED.fullmatch, present))
    own = STORED[name][1].split() if name in STORED else fitted
    if issubclass(kind, Estimator):
        own = [*defaults_of(kind), *(own if fitted else ())]
    elif name not in STORED:
        own = [field.name for field in dataclasses.fields(kind)]
    return {entry.partition("=")[0]: entry.rpartition("=")[2] for entry in own}


def _take_apart(value: Any) -> tuple[str, State]:
    kind = type(value)
    names = {f"vicinal.{path}": name for name, path in _paths().items()}
    if (name := names.get(f"{kind.__module__}:{kind.__qualname__}")) is None:
        raise InputError(
            f"A model file cannot hold a {kind.__name__}: only vicinal's own models, with plain settings."
        )
    return name, {key: getattr(value, own) for key, own in _attributes(name, kind, vars(value)).items()}


def _build(name: str, state: State) -> Any:
    """Make an instance by setting its attributes: not even its constructor runs."""
    if (path := _paths().get(name)) is None:
        raise _Unknown(f"a {name[:60]!r}")
    kind = resolve_name(f"vicinal.{path}")
    instance, attributes = object.__new__(kind), _attributes(name, kind, state)
    for key, value in state.items():
        if key not in attributes:
            raise _Unknown(f"a {name} with {key[:60]!r}")
        object.__setattr__(instance, attributes[key], value)
    # An attribute that is newer than the file takes its default, which the class holds.
    if missing := [key for key, own in attributes.items() if not hasattr(instance, own)]:
        raise _Unknown(f"a {name} without {missing[0]!r}")
    return instance
