"""Read `--set KEY=VALUE` by the types that the models declare."""

from collections.abc import Iterable
from contextlib import suppress
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from vicinal.errors import InputError
from vicinal.models.registry import MODELS, load_class

_WORDS: dict[Any, dict[str, Any]] = {
    NoneType: {"none": None, "null": None},
    bool: {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False},
}
_EXPECTED = {NoneType: "none", bool: "true or false", int: "a whole number", float: "a number"}


def parse_settings(pairs: Iterable[str] | None, models: Iterable[str]) -> dict[str, Any]:
    """Return the settings in `pairs`. One that none of `models` has stays text, for them to refuse."""
    settings = {}
    for pair in pairs or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as --set hidden=32, not {pair!r}.")
        # In a comparison, "model.key" is for one model alone.
        model, dot, name = key.rpartition(".")
        name = name.replace("-", "_")
        takers = [load_class(MODELS[one][0]) for one in ([model] if dot else models) if one in MODELS]
        declared = [get_type_hints(taker.__init__) for taker in takers]
        kinds = [kind for hints in declared if name in hints for kind in _alternatives(hints[name])]
        settings[model + dot + name] = _first_reading(key, text, kinds or [str])
    return settings


def _alternatives(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _first_reading(key: str, text: str, kinds: list[Any]) -> Any:
    # Text fits anything, so it comes last.
    for kind in sorted(kinds, key=lambda kind: kind is str or get_origin(kind) is dict):
        with suppress(KeyError, ValueError):
            return _read(text, kind)
    raise InputError(f"--set {key} takes {' or '.join(dict.fromkeys(map(_expected, kinds)))}, not {text!r}.")


def _read(text: str, kind: Any) -> Any:
    if kind in _WORDS:
        return _WORDS[kind][text.lower()]
    if get_origin(kind) is Literal:
        return {str(choice): choice for choice in get_args(kind)}[text]
    if get_origin(kind):
        return tuple(_read(item.strip(), get_args(kind)[0]) for item in text.split(","))
    return kind(text)


def _expected(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return " or ".join(map(str, get_args(kind)))
    return _EXPECTED.get(kind, "values between commas")
