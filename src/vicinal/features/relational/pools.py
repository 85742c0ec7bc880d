"""The words, categories and vectors of a row's children, pooled into one cell that the encoder reads."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from vicinal.features.coders.base import as_text, converted
from vicinal.features.coders.vectors import vector_size, vector_table
from vicinal.features.operators import row_normalized
from vicinal.features.relational.batches import down_name
from vicinal.features.relational.values import ITEMS, VECTOR, WORDS, Values
from vicinal.graph.database import NO_ROW, Database
from vicinal.graph.derived import Derived

_MOST_LETTERS = 1000  # of each child's text
_STATISTICS = {WORDS: "words of", ITEMS: "every", VECTOR: "average"}


def pools(database: Database, values: Values, table: str) -> Iterator[tuple[Derived, pl.Series]]:
    height = database.tables[table].height
    for link in database.links_to(table):
        for column in database.tables[link.child].columns:
            source = f"{link.child}.{column.name}"
            for reading in filter(_STATISTICS.__contains__, values.readings(source)):
                meaning = Derived(down_name(database, link), _STATISTICS[reading], column.name, source=source)
                is_held = (link.rows != NO_ROW) & column.is_not_null().to_numpy()
                cells, owners = column.filter(is_held).alias(source), link.rows[is_held]
                pool = (
                    _mean(cells, owners, height)
                    if reading == VECTOR
                    else _all(cells, owners, height, reading)
                )
                yield meaning, pool.alias(meaning.name)


def _all(cells: pl.Series, owners: np.ndarray, height: int, reading: str) -> pl.Series:
    cell = pl.col("cell")
    if reading == WORDS:  # sorted, since a text model would notice the rows' order
        cells, pooled = as_text(cells).str.head(_MOST_LETTERS), cell.sort().str.join("\n ")
    elif cells.dtype.is_nested():
        cells, pooled = (
            converted(cells, pl.List(pl.String), "lists"),
            cell.explode(empty_as_null=False).drop_nulls(),
        )
    else:
        cells, pooled = as_text(cells), cell
    groups = pl.DataFrame({"owner": owners, "cell": cells}).group_by("owner").agg(pooled)
    places = np.full(height, NO_ROW)
    places[groups["owner"].to_numpy()] = np.arange(groups.height)
    return groups["cell"].gather(pl.Series(places).replace(NO_ROW, None))


def _mean(cells: pl.Series, owners: np.ndarray, height: int) -> pl.Series:
    lists = converted(cells, pl.List(pl.Float32), "lists of numbers")
    if not (size := vector_size(lists)):
        return lists.clear(height)
    members = csr_array(
        (np.ones(len(owners), np.float32), (owners, np.arange(len(owners)))), (height, len(owners))
    )
    means = pl.Series((row_normalized(members) @ np.nan_to_num(vector_table(lists, size))).astype(np.float32))
    return means.gather(
        pl.Series(np.where(np.diff(members.indptr), np.arange(height), NO_ROW)).replace(NO_ROW, None)
    )
