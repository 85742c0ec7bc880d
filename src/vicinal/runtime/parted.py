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

    def __getitem__(self, nodes: np.ndarray) -> Any:
        """Return these nodes' rows in memory. It is quickest if those of one part come together."""
        starts, parts = self.division.starts, self.division.parts_of(nodes)
        bounds = np.r_[0, np.flatnonzero(np.diff(parts)) + 1, len(nodes)]
        if len(bounds) > 2 * len(starts):
            order = np.argsort(parts.astype(np.uint16), kind="stable")
            return self[nodes[order]][np.argsort(order)]
        rows, pieces = None, []
        for first, last in pairwise(bounds):
            number = parts[first] if last else 0
            part, own = self.saved().part(number), nodes[first:last] - starts[number]
            if not isinstance(part, np.ndarray):
                pieces.append(part[own])
                continue
            rows = np.empty((len(nodes), *part.shape[1:]), part.dtype) if rows is None else rows
            np.take(part, own, axis=0, out=rows[first:last], mode="clip")  # the default mode would copy
        return vstack(pieces, format="csr") if pieces else rows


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


def _division_of(values: tuple[Any, ...]) -> Division | None:
    return next((each.division for each in values if isinstance(each, Parted)), None)


def _call(function: Callable[..., Outcome], values: tuple[Any, ...], part: int) -> Outcome:
    return function(*(each.part(part) if isinstance(each, Parted) else each for each in values))


def _write(values: Parted, folder: Path, part: int) -> None:
    if not (folder / str(part)).exists():
        put(values.part(part), folder / str(part))


def _read(folder: Path, part: int) -> Any:
    return get(folder / str(part))
