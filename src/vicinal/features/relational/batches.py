"""Choosing derived attributes within a budget, and computing those that are chosen."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import TypeVar

import numpy as np
import polars as pl

from vicinal import runtime
from vicinal.graph.database import Database, Link
from vicinal.graph.derived import Derived
from vicinal.kernels.threads import spread
from vicinal.runtime.memory import require_memory

Item = TypeVar("Item")

MOST_COLUMNS, _FEWEST_COLUMNS = 640, 100
_MOST_CELLS = 250_000_000


@dataclass(frozen=True)
class Batch:
    """Attributes that one pass gives: `compute` returns a float32 row for each of `meanings`."""

    meanings: Sequence[Derived]
    compute: Callable[[], np.ndarray]


def in_turn(sources: Iterable[Iterable[Item]]) -> Iterator[Item]:
    """Take an item from each source in turn, so that no wide table uses up a budget."""
    return (item for item in chain.from_iterable(zip_longest(*sources)) if item is not None)


def most_columns(counted: int) -> int:
    return min(max(_MOST_CELLS // max(counted, 1), _FEWEST_COLUMNS), MOST_COLUMNS)


def chosen_of(batches: Iterable[Batch], counted: int, wanted: Collection[str] | None) -> list[Batch]:
    """Return the first batches: fewer as the `counted` rows grow, or those that hold a `wanted` name."""
    budget = MOST_COLUMNS if wanted is not None else most_columns(counted)
    chosen, seen = list[Batch](), set[str]()
    for batch in batches:
        names = [meaning.name for meaning in batch.meanings]
        if len(seen) >= budget:
            break
        if seen.isdisjoint(names) and (wanted is None or any(name in wanted for name in names)):
            chosen.append(batch)
        seen.update(names)
    return chosen


def columns_of(
    batches: Iterable[Batch], rows: int, counted: int, wanted: Collection[str] | None
) -> tuple[list[pl.Series], dict[str, Derived]]:
    """Compute the batches that `chosen_of` takes."""
    chosen = chosen_of(batches, counted, wanted)
    derived = {meaning.name: meaning for batch in chosen for meaning in batch.meanings}
    require_memory(4 * rows * len(derived), "Summarising the tables", "Leave columns out with --ignore.")
    # Batches of one route share what they read, so they run together.
    queue = iter(sorted(chosen, key=lambda batch: batch.meanings[0].route))
    columns = {}

    def compute(_start: int, _stop: int) -> None:
        for batch in queue:
            runtime.checkpoint()
            for meaning, values in zip(batch.meanings, batch.compute(), strict=True):
                columns[meaning.name] = pl.Series(meaning.name, values)

    spread(compute, len(chosen), 10 * rows * len(derived))
    return [columns[name] for name in derived], derived


def down_name(database: Database, link: Link) -> str:
    """Name the rows that point here, such as "payments", or "ratings by source" if they can in two ways."""
    is_plain = _is_only(database, link) and link.child != "labels"  # which names the past labels
    return link.child if is_plain else f"{link.child} by {'+'.join(link.columns)}"


def up_name(database: Database, link: Link) -> str:
    return link.parent if _is_only(database, link) else "+".join(link.columns)


def _is_only(database: Database, link: Link) -> bool:
    alike = [other for other in database.links if {other.child, other.parent} == {link.child, link.parent}]
    return len(alike) == 1 and link.child != link.parent
