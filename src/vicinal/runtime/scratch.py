"""The private folder in which a run keeps what does not fit in memory."""

import errno
import mmap
import os
import pickle
import secrets
import shutil
import sqlite3
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.runtime.digests import digest

Value = TypeVar("Value")

PASSING = "passing-"
_ALIGNMENT = 64
_PROBES = 32
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LOCK, _INTACT = "lock", "intact"
_locks: dict[Path, sqlite3.Connection | None] = {}
_spared: dict[Path, Path] = {}
_ending: ContextVar[ExitStack | None] = ContextVar("ending", default=None)
_computing: dict[Path, threading.Lock] = defaultdict(threading.Lock)


@dataclass(frozen=True)
class Scratch:
    """What is `kept` is named by what it was made from, so that a resumed run or a worker finds it."""

    folder: Path

    def place(self, key: Any) -> Path:
        return self.folder / digest(key)

    def kept(self, key: Any, compute: Callable[[Path], Value]) -> Value:
        """Return the value for `key`. The first call computes it, given a folder for any further files."""
        folder = self.place(key)
        with _computing[folder]:
            if not (folder / "value").exists():
                folder.mkdir(exist_ok=True)
                put(compute(folder), folder / "value")
        return get(folder / "value")

    def check_shared(self) -> None:
        """Refuse a folder that a cluster's workers do not see."""
        if not all(runtime.run_on_parts(lambda _: os.access(self.folder, os.R_OK | os.W_OK), _PROBES)):
            raise InputError(
                f"Not every worker of the cluster can use {self.folder.parent}. Name a folder on storage "
                "that they all share with --scratch, and run them as the same user."
            )

    def new_folder(self, prefix: str = "") -> Path:
        return Path(tempfile.mkdtemp(prefix=prefix, dir=self.folder))

    def passing(self, owner: object) -> Path:
        """Return a new folder, which is removed with `owner`."""
        folder = self.new_folder(PASSING)
        weakref.finalize(owner, shutil.rmtree, folder, True)
        return folder

    def hand_over(self, folder: Path, owner: object) -> None:
        """Let `folder` outlast the run, and remove it with `owner`."""
        _spared[self.folder] = folder
        weakref.finalize(owner, _tidy, self.folder)


def put(value: Any, path: Path) -> None:
    """Write `value` whole or not at all: a job may be killed, or run twice."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, 5, buffer_callback=arrays.append)
    temporary = path.with_name(f".{secrets.token_hex(6)}")
    with temporary.open("wb") as file:
        pickle.dump((rest, [array.raw().nbytes for array in arrays]), file)
        for array in arrays:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(array.raw())
    temporary.replace(path)


def get(path: Path) -> Any:
    """Read what `put` wrote. Its arrays are mapped, so only the pages that are touched take memory.

    joblib does the same, but takes ten times as long to open a file, and a product opens hundreds.
    """
    with path.open("rb") as file:
        (rest, sizes), end, arrays = pickle.load(file), file.tell(), []
        mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    for size in sizes:
        start = end + -end % _ALIGNMENT
        arrays.append(mapped[start : (end := start + size)])
    return pickle.loads(rest, buffers=arrays)


@contextmanager
def scratch_for(run: Any, root: str | os.PathLike[str] | None, resume: bool) -> Iterator[Scratch]:
    """Yield a folder under `root`, and remove it afterwards. `run` describes the work.

    A killed run leaves its folder. The next like it takes that over if it is to `resume`, or else removes it.
    """
    root = Path(root).expanduser().resolve() if root else _usual_root()
    prefix = f"vicinal-{digest((run, str(root)))[:16]}-"  # its files name each other by their full paths
    with resumable() as ending:
        try:
            folder = _taken_over(root, prefix, resume) or Path(tempfile.mkdtemp(prefix=prefix, dir=root))
        except OSError as error:
            raise InputError(
                f"{root} cannot hold scratch files: {error.strerror}. Name another folder with --scratch."
            ) from error
        ending.push(lambda failure, *_: _tidy(folder, None if failure else _spared.get(folder)))
        try:
            _locks[folder] = _locks.get(folder) or _locked(folder)
            (folder / _INTACT).touch()
            yield Scratch(folder)
        except Exception as error:
            if not is_full_disk(error):
                raise
            raise InputError(
                f"There is no room left for scratch files in {root}. Make room, or name a larger folder with "
                "--scratch."
            ) from error


@contextmanager
def resumable() -> Iterator[ExitStack]:
    """Keep the block's scratch folders until it ends, so that a kill while it writes loses no work."""
    with ExitStack() as ending:
        if _ending.get() is None:
            ending.callback(_ending.reset, _ending.set(ending))
        yield _ending.get() or ending


def remove_all() -> None:
    """Remove this process's folders, just before it ends abruptly."""
    for folder in list(_locks):
        _tidy(folder)


def _tidy(folder: Path, spared: Path | None = None) -> None:
    """In this order, a kill leaves nothing that would be resumed, and a lock for the next run to find."""
    with suppress(OSError):
        (folder / _INTACT).unlink()
    _remove({*folder.glob("*/")} - {spared})
    if spared is None:
        if lock := _locks.get(folder):
            lock.close()
        _remove([folder, folder])  # a job that was being cancelled may have written one more file
        _locks.pop(folder, None)
        _spared.pop(folder, None)


def _remove(folders: Iterable[Any]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def _taken_over(root: Path, prefix: str, resume: bool) -> Path | None:
    """Remove what killed runs have left; but if it is to `resume`, return one folder."""
    taken = None
    for folder in sorted(filter(_is_private, root.glob(f"{prefix}*"))):
        if (folder / _LOCK).exists() and (lock := _locked(folder)):
            _locks[folder] = lock
            if resume and not taken and (folder / _INTACT).exists():
                _remove(folder.glob(f"{PASSING}*"))
                taken = folder
            else:
                _tidy(folder)
    return taken


def _locked(folder: Path) -> sqlite3.Connection | None:
    """Return None if a live run has the folder. Unlike a process id, a lock shows that on any machine.

    SQLite has the standard library's only portable file lock.
    """
    try:
        lock = sqlite3.connect(folder / _LOCK, timeout=0, check_same_thread=False)
    except sqlite3.Error:
        return None
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error:
        lock.close()
        return None
    return lock


def _usual_root() -> Path:
    """Linux often keeps /tmp in memory."""
    is_free = not {"TMPDIR", "TEMP", "TMP"} & os.environ.keys() and os.access("/var/tmp", os.W_OK)
    return Path("/var/tmp" if is_free else tempfile.gettempdir())


def _is_private(folder: Path) -> bool:
    """Its files are pickles, so a folder that anyone else could have written is never read."""
    try:
        status = folder.lstat()
    except OSError:
        return False
    return not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o077)


def is_full_disk(error: Exception) -> bool:
    """Polars and DuckDB pass on only the system's words."""
    return not isinstance(error, InputError) and any(os.strerror(code) in str(error) for code in _FULL)
