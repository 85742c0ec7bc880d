"""Values with a row a node, kept in parts on disk. Code that uses `by_rows` serves arrays in memory too."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import vstack

from vicinal import runtime
from vicinal.runtime.scratch import PASSING, Scratch, get, put

Outcome = TypeVar("Outcome")


@dataclass(frozen=True, eq=False)
class Selection:
    """Some nodes, in `runs`: each a part, a slice of the nodes, and their rows in that part.

    If they had to be sorted for that, `places` says where each one went.
    """

    runs: list[tuple[int, slice, np.ndarray]]
    places: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Division:
    """Part i has the nodes from `starts[i]` up to `starts[i + 1]`."""

    scratch: Scratch
    starts: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    def nodes(self, part: int) -> np.ndarray:
        return np.arange(self.starts[part], self.starts[part + 1])

    def parts_of(self, nodes: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, nodes, "right") - 1

    def select(self, nodes: np.ndarray) -> Selection:
        """It is quickest if the nodes of one part come together."""
        parts = self.parts_of(nodes)
        bounds = np.r_[0, np.flatnonzero(np.diff(parts)) + 1, len(nodes)]
        if len(bounds) > 2 * len(self.starts):
            order = np.argsort(parts, kind="stable")
            return Selection(self.select(nodes[order]).runs, np.argsort(order))
        runs = [(parts[first] if last else 0, slice(first, last)) for first, last in pairwise(bounds)]
        return Selection([(part, run, nodes[run] - self.starts[part]) for part, run in runs])

    def each(self, job: Callable[[int], Outcome]) -> list[Outcome]:
        """Return `job(part)` for every part."""
        return runtime.run_on_parts(job, len(self))


class Parted:
    """`make(part)` gives a part's rows whenever they are needed, until they have been `saved`."""

    def __init__(self, division: Division, make: Callable[[int], Any], folder: Path | None = None) -> None:
        self.division, self._make, self._folder = division, make, folder
        self._saving = threading.Lock()

    @staticmethod
    def of_files(division: Division, folder: Path) -> Parted:
        return Parted(division, partial(_read, folder), folder)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parted, (self.division, self._make, self._folder)

    @property
    def is_lasting(self) -> bool:
        return self._folder is not None and not self._folder.name.startswith(PASSING)

    def part(self, number: int) -> Any:
        return self._make(number)

    def saved(self, folder: Path | None = None) -> Parted:
        """Write the parts to `folder`; or else, unless they are on disk, to one that goes with them."""
        if folder is not None:
            self.division.each(partial(_write, self, folder))
            return Parted.of_files(self.division, folder)
        with self._saving:
            if self._folder is None:
                files = self.saved(self.division.scratch.passing(self))
                self._make, self._folder = files._make, files._folder
        return self

    def __getitem__(self, nodes: np.ndarray | Selection) -> Any:
        """Return these nodes' rows in memory."""
        chosen = nodes if isinstance(nodes, Selection) else self.division.select(nodes)
        rows, pieces = None, []
        for number, run, own in chosen.runs:
            if not isinstance(part := self.saved().part(number), np.ndarray):
                pieces.append(part[own])
                continue
            rows = np.empty((chosen.runs[-1][1].stop, *part.shape[1:]), part.dtype) if rows is None else rows
            np.take(part, own, axis=0, out=rows[run], mode="clip")  # the default mode would copy
        found: Any = vstack(pieces, format="csr") if pieces else rows
        return found if chosen.places is None else found[chosen.places]


def by_rows(function: Callable[..., Any], *values: Any) -> Any:
    """Return `function(*values)`, where each row of the result depends only on that row of each value.

    For values in parts nothing is computed yet, so `function` must read no variable that is about to change.
    """
    if (division := _division_of(values)) is None:
        return function(*values)
    return Parted(division, partial(_call, function, values))


def for_parts(function: Callable[..., Outcome], *values: Any) -> list[Outcome]:
    """Return `function` of each part of the values. In memory there is one part."""
    if (division := _division_of(values)) is None:
        return [function(*values)]
    return division.each(partial(_call, function, values))


def saved(values: Any) -> Any:
    """Compute values in parts now, so that several later steps do not each compute them again."""
    return values.saved() if isinstance(values, Parted) else values


def side_by_side(*blocks: Any) -> Any:
    return by_rows(lambda *own: np.column_stack(own), *blocks)


def add_scaled(total: Any, weight: Any, change: np.ndarray) -> np.ndarray:
    return total + weight * change


def _division_of(values: tuple[Any, ...]) -> Division | None:
    return next((each.division for each in values if isinstance(each, Parted)), None)


def _call(function: Callable[..., Outcome], values: tuple[Any, ...], part: int) -> Outcome:
    return function(*(each.part(part) if isinstance(each, Parted) else each for each in values))


def _write(values: Parted, folder: Path, part: int) -> None:
    if not (folder / str(part)).exists():
        put(values.part(part), folder / str(part))


def _read(folder: Path, part: int) -> Any:
    return get(folder / str(part))
