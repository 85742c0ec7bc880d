"""Where a run may keep its input, and what tells it from another run."""

import os
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from vicinal.io.formats.files import table_files
from vicinal.io.parts.budget import spare_memory

_MOST_GROWTH = 300  # from the bytes of a file to those of a run


@dataclass(frozen=True)
class Placement:
    """Where a run may keep its graph.

    Attributes:
        is_capped: whether the user set the memory. If not, what cannot run in parts is tried in memory.
        scratch, resume: see `scratch_for`.
        work: all that decides the result, but for the input. A run resumes only one with the same.
        weight: the memory that the work takes, as a share of what `auto` would.
        needs_rows: the option, if any, for which every row must be in memory.
        needs_edges: the model, if it needs all of a graph's edges there.
        at: the moment that `apply` is to predict for.
    """

    is_capped: bool
    scratch: str | os.PathLike[str] | None
    resume: bool
    work: Any
    weight: float = 1.0
    needs_rows: str | None = None
    needs_edges: str | None = None
    at: Any = None


def fits(needed_bytes: float) -> bool:
    return needed_bytes < spare_memory()


def run_of(sources: dict[str, Any], *choices: Any) -> Any:
    """Return what a run must share with a killed one, to resume it."""
    return version("vicinal"), [_state_of(source) for source in sources.values()], *choices


def surely_fits(sources: dict[str, Any]) -> bool:
    tables = sources.get("nodes")
    given = [*sources.values(), *(tables.values() if isinstance(tables, dict) else ())]
    if any(isinstance(source, pl.LazyFrame) for source in given):
        return False
    frames = sum(source.estimated_size() for source in given if isinstance(source, pl.DataFrame))
    files = sum(size for source in given for _, size, _ in _files_of(source))
    return fits((frames + files) * _MOST_GROWTH)


def _files_of(source: Any) -> list[tuple[str, int, int]]:
    if not (isinstance(source, str | os.PathLike) and os.path.exists(path := Path(source).expanduser())):  # noqa: PTH110
        return []
    files = table_files(path) if path.is_dir() else [path]
    return [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _state_of(source: Any) -> Any:
    """Return what shows whether an input has changed. Nothing shows it of a frame, so it never resumes."""
    return _files_of(source) or os.urandom(8)
