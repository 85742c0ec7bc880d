"""Declaring and checking an estimator's settings, which may have been typed at a command line."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, TypeVar, dataclass_transform

from vicinal.errors import InputError, suggest

Model = TypeVar("Model")


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
def settings(model: type[Model]) -> type[Model]:
    """Give a class a keyword-only constructor that stores its annotated attributes, and does no more."""
    return dataclass(eq=False, repr=False, kw_only=True)(model)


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
