"""Declaring and checking an estimator's settings, which may have been typed at a command line."""

import math
from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from inspect import signature
from numbers import Integral, Real
from typing import Any, Self, TypeVar, dataclass_transform

from vicinal.errors import InputError, suggest

Model = TypeVar("Model")
_signature = cache(signature)  # slow, beside a small fit


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
def settings(model: type[Model]) -> type[Model]:
    """Give a class a keyword-only constructor that stores its annotated attributes, and does no more."""
    return dataclass(eq=False, repr=False, kw_only=True)(model)


class Configurable:
    """The interface of scikit-learn's `BaseEstimator`, whose import takes longer than a small fit."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings. With `deep`, those of an inner model follow, as `model__setting`."""
        own = {name: getattr(self, name) for name in defaults_of(type(self))}
        return own | {
            f"{name}__{key}": value
            for name, inner in own.items()
            if deep and isinstance(inner, Configurable)
            for key, value in inner.get_params().items()
        }

    def set_params(self, **values: Any) -> Self:
        names = defaults_of(type(self))
        for key in sorted(values):  # an inner model comes before its own settings
            name, _, inner = key.partition("__")
            if name not in names:
                raise InputError(f"{type(self).__name__} has no setting {name!r}. {suggest(name, names)}")
            if inner:
                getattr(self, name).set_params(**{inner: values[key]})
            else:
                setattr(self, name, values[key])
        return self

    def __repr__(self) -> str:
        defaults = defaults_of(type(self))
        shown = {name: repr(value) for name, value in self.get_params(deep=False).items()}
        changed = (f"{name}={text}" for name, text in shown.items() if text != repr(defaults[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.base import BaseEstimator

        return BaseEstimator().__sklearn_tags__()


def defaults_of(kind: type) -> dict[str, Any]:
    """Return the default of each of a class's settings, in the order of their names."""
    return {name: each.default for name, each in sorted(_signature(kind).parameters.items())}


def clone(model: Model) -> Model:
    """Return an unfitted model with the same settings."""
    if not isinstance(model, Configurable):
        return deepcopy(model)
    return type(model)(**{name: clone(value) for name, value in model.get_params(deep=False).items()})


def check_choice(model: Any, name: str, choices: Collection[Any]) -> None:
    if (value := getattr(model, name)) not in choices:
        raise InputError(f"{name} cannot be {value!r}. {suggest(str(value), map(str, choices))}")


def check_number(
    model: Any, name: str, low: float, high: float = math.inf, *, whole: bool = False, optional: bool = False
) -> None:
    value = getattr(model, name)
    if optional and value is None:
        return
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and math.isfinite(value)):
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a {'whole ' * whole}number {span}, not {value!r}.")


def check_counts(model: Any, *names: str) -> None:
    for name in names:
        check_number(model, name, 1, whole=True)
