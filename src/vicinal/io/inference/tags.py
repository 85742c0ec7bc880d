"""Several labels in a cell: lists, joined text, and indicators."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.graph.labels import UNKNOWN, Labels
from vicinal.io.formats.cells import lossless
from vicinal.io.formats.lists import words
from vicinal.io.inference.labels import is_unlabelled, read_classes

_RANGE = re.compile(r"\([^,]*\d[^,]*,[^,]*[\])]|\[[^,]*\d[^,]*,[^,]*\)")
_DECIMAL = re.compile(r"-?\d+,(5|25|75)")
_MOST_CELLS = 5000


def holds_tags(column: pl.Series) -> bool:
    if column.dtype in (pl.List, pl.Array):
        return bool((_as_lists(column).list.len() > 1).any())
    cells = _distinct_text(column)
    return bool(_separator(cells)) or any(re.fullmatch(r"\[['\"].*['\"], ?['\"].*\]", cell) for cell in cells)


def read_tags(
    column: pl.Series, unlabelled: Iterable[Any], name: str, settled: Mapping[str, str] | None = None
) -> tuple[Labels, list[str]]:
    """Return a row of flags a cell. An empty list means no tag beside empty cells, and else no label."""
    lists = _as_lists(column) if column.dtype.is_nested() else _split(column, unlabelled, settled or ())
    if (flags := _indicators(lists)) is not None:
        lists = listed_flags(
            pl.DataFrame(flags, orient="row").rename(lambda name: name.removeprefix("column_"))
        )
        lists = pl.select(pl.when(column.is_not_null()).then(lists.cast(pl.List(pl.Int64)))).to_series()
    items = lists.to_frame("item").with_row_index("row").explode("item", empty_as_null=False).drop_nulls()
    found, notes = read_classes(items["item"].alias(column.name), unlabelled, name, settled)
    values = np.zeros((len(column), max(1, len(found.names))), np.int8)
    values[items["row"].to_numpy()[found.known], found.values[found.known]] = 1
    is_empty = (lists.list.len() == 0).fill_null(False).to_numpy() & (lists.has_nulls() or "" in unlabelled)
    values[~(values.any(axis=1) | is_empty)] = UNKNOWN
    return Labels(values, found.names if column.dtype.is_nested() else lossless(found.names)), notes


def listed_flags(indicators: pl.DataFrame, name: str = "The table") -> pl.Series:
    """Return, for each row, the names of the columns that flag it; null if all its cells are empty."""
    cells = indicators.select(pl.all().cast(pl.String).str.strip_chars().str.to_lowercase().replace("", None))
    flags = cells.select(pl.all().str.contains(r"^(1(\.0*)?(e\+0+)?|true|yes|y|x)$"))
    for column, flagged in zip(cells, flags, strict=True):
        if len(odd := column.filter(~flagged & ~column.str.contains(r"^(0(\.0*)?(e\+0+)?|false|no|n|nan)$"))):
            raise InputError(
                f"{name}: the column {column.name!r} has {odd[0]!r}. To predict several columns as tags, "
                "each must hold flags, such as 0 and 1. Else name the one to predict with --label."
            )
    rows, codes = np.nonzero(flags.fill_null(False).to_numpy())
    pairs = pl.DataFrame({"row": rows, "label": pl.Series(indicators.columns).gather(codes)})
    lists = pl.DataFrame({"row": np.arange(len(flags))}).join(
        pairs.group_by("row").agg("label"), "row", "left", maintain_order="left"
    )
    is_filled = cells.select(pl.any_horizontal(pl.all() != "nan")).to_series()
    return lists.select(pl.when(is_filled).then(pl.col("label").fill_null([]))).to_series()


def _as_lists(column: pl.Series) -> pl.Series:
    return column.arr.to_list() if column.dtype == pl.Array else column


def _indicators(lists: pl.Series) -> np.ndarray | None:
    """Return lists of zeros and ones, all of one length past two, as a matrix."""
    lengths = lists.list.len().drop_nulls().unique()
    if len(lengths) != 1 or lengths[0] < 3 or lists.dtype.inner.is_nested():  # type: ignore[attr-defined]
        return None
    cells = lists.drop_nulls().explode(empty_as_null=False).cast(pl.Float64, strict=False)
    if cells.has_nulls() or not cells.is_in([0.0, 1.0]).all():
        return None
    flags = np.zeros((len(lists), lengths[0]), np.int8)
    flags[lists.is_not_null().to_numpy()] = cells.to_numpy().reshape(-1, lengths[0])
    return flags


def _distinct_text(column: pl.Series) -> list[str]:
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return []
    cells = (
        column.drop_nulls().cast(pl.String).str.strip_chars().unique(maintain_order=True).head(_MOST_CELLS)
    )
    return [cell for cell in cells if cell and not _RANGE.fullmatch(cell) and not _DECIMAL.fullmatch(cell)]


def _separator(cells: list[str]) -> str | None:
    """Return what joins tags in these distinct cells, if anything does.

    Tags recur, and move from place to place or stand alone. The parts of a name, such as "Salem, OR" or
    "very good", keep their places.
    """
    for separator, least_free in ((";", 1 / 3), ("|", 1 / 3), (",", 1 / 3), (" ", 0.8)):
        splits = [[part.strip(" '\"") for part in cell.strip("[]{}").split(separator)] for cell in cells]
        splits = [list(filter(None, split)) for split in splits]
        if not (joined := [split for split in splits if len(split) > 1]):
            continue
        uses = Counter(part for split in splits for part in set(split))
        alone = {split[0] for split in splits if len(split) == 1}
        places = Counter(
            part for part, _ in {(part, at) for split in splits for at, part in enumerate(split)}
        )
        recurring = [part for part in uses if uses[part] > 1]
        free = [part for part in recurring if places[part] > 1 or part in alone]
        if separator in ";|" and any(alone.intersection(split) for split in joined):
            return separator
        recombined = sum(all(uses[part] > 1 for part in split) for split in joined)
        if (
            recombined
            and len(free) >= least_free * len(uses)
            and (separator != " " or len(splits) > len(uses) > 2)
        ):
            return separator
    return None


def _split(column: pl.Series, unlabelled: Iterable[Any], settled: Collection[str]) -> pl.Series:
    """Return each cell's tags. One that was a whole tag in training stays whole."""
    text = column.cast(pl.String).set(is_unlabelled(column, unlabelled), None).str.strip_chars()
    cells = [cell for cell in _distinct_text(text) if cell not in settled]
    present = (mark for mark in ";|," if any(mark in cell for cell in cells))
    by_spaces = settled and all(set(cell.split()) <= set(settled) for cell in cells)
    separator = _separator(cells) or next(present, " " if by_spaces else ";")
    bare = text.str.replace(r"^[\[{](.*)[\]}]$", "${1}")
    quoted = pl.select(
        pl.when(text.str.contains(r"""^[\[{]\s*["']""")).then(words("[" + bare + "]"))
    ).to_series()
    lists = pl.select(
        pl.when(text.is_in(list(settled)))
        .then(pl.concat_list(pl.lit(text)))
        .otherwise(pl.coalesce(quoted, bare.str.split(separator)))
    ).to_series()
    return lists.list.eval(pl.element().str.strip_chars().filter(pl.element().str.contains(r"\S")))
