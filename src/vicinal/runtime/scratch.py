"""The private folder in which a run keeps what does not fit in memory."""

import errno
import mmap
import os
import pickle
import secrets
import shutil
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import psutil

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.runtime.digests import digest

Value = TypeVar("Value")

PASSING = "passing-"
_ALIGNMENT = 64
_PROBES = 32
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_open: set[Path] = set()
_handed_over: set[Path] = set()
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
        if not all(runtime.run_on_parts(lambda _: (self.folder / "owner").exists(), _PROBES)):
            raise InputError(
                f"Not every worker of the cluster can read {self.folder.parent}. Name a folder on storage "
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
        """Remove all but `folder` now, and the rest with `owner`."""
        for other in {*self.folder.glob("*/")} - {folder}:
            shutil.rmtree(other, ignore_errors=True)
        _handed_over.add(self.folder)
        weakref.finalize(owner, _remove, self.folder)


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
    prefix = f"vicinal-{digest(run)[:16]}-"
    abandoned = sorted(filter(_is_abandoned, root.glob(f"{prefix}*")), key=lambda one: one.stat().st_mtime)
    try:
        folder = abandoned.pop() if resume and abandoned else Path(tempfile.mkdtemp(prefix=prefix, dir=root))
    except OSError as error:
        raise InputError(
            f"{root} cannot hold scratch files: {error.strerror}. Name another folder with --scratch."
        ) from error
    _open.add(folder)
    try:
        put(_process(), folder / "owner")
        for stale in [*abandoned, *folder.glob(f"{PASSING}*")]:
            shutil.rmtree(stale, ignore_errors=True)
        yield Scratch(folder)
    except Exception as error:
        if not _is_full_disk(error):
            raise
        raise InputError(
            f"There is no room left for scratch files in {root}. Make room, or name a larger folder with "
            "--scratch."
        ) from error
    finally:
        if folder not in _handed_over:
            _remove(folder)


def remove_all() -> None:
    """Remove this process's folders, just before it ends abruptly."""
    for folder in list(_open):
        _remove(folder)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # a job that was being cancelled wrote one more file
        shutil.rmtree(folder, ignore_errors=True)
    _open.discard(folder)
    _handed_over.discard(folder)


def _usual_root() -> Path:
    """Linux often keeps /tmp in memory."""
    is_free = not {"TMPDIR", "TEMP", "TMP"} & os.environ.keys() and os.access("/var/tmp", os.W_OK)
    return Path("/var/tmp" if is_free else tempfile.gettempdir())


def _process(number: int | None = None) -> tuple[int, float]:
    process = psutil.Process(number)
    return process.pid, process.create_time()


def _is_abandoned(folder: Path) -> bool:
    """Its files are pickles, so a folder that anyone else could have written is never read."""
    try:
        status = folder.lstat()
        if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o077):
            return False
        owner = get(folder / "owner")
    except OSError:
        return False
    try:
        return _process(owner[0]) != owner or psutil.Process(owner[0]).status() == psutil.STATUS_ZOMBIE
    except psutil.Error:
        return True


def _is_full_disk(error: Exception) -> bool:
    """Polars and DuckDB pass on only the system's words."""
    return not isinstance(error, InputError) and any(os.strerror(code) in str(error) for code in _FULL)
