"""Classes and tags, as the outputs spell them."""

import numpy as np
import polars as pl

from vicinal.errors import InputError, suggest


def probability_columns(names: pl.Series, proba: np.ndarray) -> list[pl.Series]:
    return [pl.Series(f"p_{name}", proba[:, code]) for code, name in enumerate(names.cast(pl.String))]


def lists_of(names: pl.Series, flags: np.ndarray) -> pl.Series:
    """Return the names that each row of `flags` marks."""
    ends = np.cumsum(counts := flags.sum(axis=1))
    marked = pl.lit(names.gather(np.nonzero(flags)[1]).implode())
    return (
        pl.select(start=ends - counts, count=counts).select(marked.list.slice("start", "count")).to_series()
    )


def plain_names(names: pl.Series) -> list:
    """Return the names as JSON values."""
    is_plain = names.dtype.is_integer() or names.dtype.is_float() or names.dtype == pl.Boolean
    return (names if is_plain else names.cast(pl.String)).to_list()


def position_named(own: np.ndarray, typed: object) -> int:
    """Return where the class or tag of `--positive` stands. Case counts only where it has to."""
    names, typed = [*map(str, own.tolist())], str(typed)
    alike = [code for code, name in enumerate(names) if _loosely(name) == _loosely(typed)]
    if typed not in names and len(alike) != 1:
        raise InputError(
            f"--positive names {typed!r}, which is not among the labels. {suggest(typed, names)}"
        )
    return names.index(typed) if typed in names else alike[0]


def _loosely(name: str) -> str:
    return {"true": "1", "false": "0"}.get(name.lower(), name.lower().removesuffix(".0"))


def positions_among(own: np.ndarray, given: pl.Series) -> list[int]:
    """Return where each of a new graph's classes or tags stands among a model's own."""
    codes = {str(name): code for code, name in enumerate(own.tolist())}
    if foreign := [str(name) for name in given if str(name) not in codes]:
        raise InputError(
            f"The graph has the label {foreign[0]!r}, and the model knows only "
            f"{', '.join(map(repr, codes))}. Empty those labels, or train a new model."
        )
    return [codes[str(name)] for name in given]
