"""Numba's compiler, with a cache that follows all of this package and needs no writable home."""

import hashlib
import os
import pickle
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import config, njit
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys


def cached_jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator for kernels, which release the GIL and are compiled once on each machine."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = njit(nogil=True, error_model="numpy", **options)(function)
        if not config.DISABLE_JIT and (store := _cache_for(function)):
            dispatcher._cache = store
        return dispatcher

    return compiled


class _Cache(FunctionCache):
    """Numba watches a kernel's own file alone, though its machine code holds helpers from the others."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = f"{self._impl.filename_base}.{_digest()}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, _digest())

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, which takes longer than a small prediction.
        # Finished machine code needs only the allocator.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except (OSError, EOFError, pickle.UnpicklingError):  # a crash cut a file short
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):  # a full disk costs only time
            for file in Path(self.cache_path).glob("*.nb[ic]"):
                if _digest() not in file.name:
                    file.unlink(missing_ok=True)
            super().save_overload(*arguments)


@cache
def _digest() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def _cache_for(function: Callable[..., Any]) -> _Cache | None:
    with suppress(RuntimeError):  # neither the package nor the home folder is writable
        return _Cache(function)
    usual = config.CACHE_DIR
    try:
        config.CACHE_DIR = str(_private_folder())
        return _Cache(function)
    except (OSError, RuntimeError):
        return None
    finally:
        config.CACHE_DIR = usual


def _private_folder() -> Path:
    """Return a folder for temporary files that no other user can write to, since what it holds is run."""
    user = os.getuid() if hasattr(os, "getuid") else None  # on Windows, each user has a temporary folder
    folder = Path(tempfile.gettempdir()) / f"vicinal-kernels-{user or 0}"
    folder.mkdir(0o700, exist_ok=True)
    if user is not None and (folder.lstat().st_uid != user or folder.lstat().st_mode & 0o077):
        raise PermissionError(folder)
    return folder
