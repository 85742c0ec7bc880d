"""Scoring predictions whose rows are named by several columns, such as an id and a moment."""

import numpy as np
import polars as pl

from vicinal.graph.database import NO_ROW
from vicinal.io.databases.keys import rows_named
from vicinal.io.formats.base import FrameTable, Table
from vicinal.io.formats.opening import read_table

_ROW = "row of the predictions"


def keys_and_label(predictions: Table) -> list[str]:
    """Return the columns before `given`; none if the table lacks it."""
    given = [at for at, name in enumerate(predictions.columns) if name.rstrip("_") == "given"]
    return predictions.columns[: given[-1]] if given else []


def under_one_id(predictions: Table, truth: Table, label: str) -> tuple[Table, Table]:
    """Return both tables with one column of ids in place of the keys, if those are several."""
    keys = keys_and_label(predictions)[:-1]
    if len(keys) < 2:
        return predictions, truth
    own, name = read_table(predictions, predictions.columns[: len(keys) + 1]), truth.find(label, "--label")
    others = [truth.find(key, "the predictions' key") for key in keys]
    ours, theirs = (_comparable(table.read(names)) for table, names in ((predictions, keys), (truth, others)))
    rows = rows_named(theirs, ours, truth.name)
    if ours.is_duplicated().any():  # such as edges that repeat: they are matched in order
        firsts = rows_named(ours, ours, predictions.name)
        rows = rows_named(_with_turns(rows), _with_turns(firsts), truth.name)
    labels = truth.read([name], verbatim=[name]).insert_column(0, pl.Series(_ROW, rows))
    joined = FrameTable(labels.filter(rows != NO_ROW), truth.name)
    joined.text_only = truth.text_only
    return FrameTable(own.drop(keys).with_row_index(_ROW), predictions.name), joined


def _comparable(keys: pl.DataFrame) -> pl.DataFrame:
    """A day and its midnight are one key, as files may write either for the other."""
    return keys.with_columns(column.dt.epoch("ms") for column in keys if column.dtype.is_temporal())


def _with_turns(rows: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"row": rows}).with_columns(turn=pl.int_range(pl.len()).over("row"))
