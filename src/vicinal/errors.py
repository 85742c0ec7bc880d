"""Errors in the user's input, and helpers for their messages."""

import difflib
import importlib
import re
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """A fault in what the user supplied. The message names the cause and how to fix it."""

    def __init__(self, message: str) -> None:
        super().__init__(without_password(message))


class NeedsMemoryError(InputError):
    """Says why some input cannot be kept in parts."""


def without_password(text: str) -> str:
    """Hide the password in any URL, even one that was taken for a path."""
    text = re.sub(r"(\w\w:[/\\]{1,2}[^\s:/@]*):\S*@", r"\1:***@", text)
    return re.sub(r"(?i)([?&]\w*(password|passwd|pwd)=)[^\s&]+", r"\1***", text)


def suggest(typed: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the choice nearest to `typed`, or else lists the first few."""
    names = list(choices)
    by_folded = {name.casefold(): name for name in names}
    if near := difflib.get_close_matches(typed.casefold(), by_folded):
        # Of the close ones, prefer the same letters: swapping two is the commonest slip.
        nearest = max(near, key=lambda name: sorted(name) == sorted(typed.casefold()))
        return f"Did you mean {by_folded[nearest]!r}?"
    return f"Choose from {', '.join(map(repr, names[:30]))}{', ...' if len(names) > 30 else '.'}"


def flag(option: str, value: str) -> str:
    """Write an option as a shell takes it, for advice that works when pasted."""
    return "--{} '{}'".format(option, value.replace("'", "'\\''"))


def import_extra(module: str, *, extra: str, needed_for: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{needed_for} needs the '{extra}' extra. In vicinal's folder, run: pip install \".[{extra}]\""
        ) from error
