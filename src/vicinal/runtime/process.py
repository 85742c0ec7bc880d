"""What a fork and a signal do to this process."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from vicinal.errors import InputError

_FIRST_PROCESS = os.getpid()
_PATIENCE_SECONDS = 3  # for a query that takes a millisecond
_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def is_forked() -> bool:
    """Say whether this process is a copy of another, and so has none of the threads that it started."""
    is_worker = multiprocessing.parent_process() is not None
    return os.getpid() != _FIRST_PROCESS or (is_worker and multiprocessing.get_start_method() != "spawn")


def check_fork() -> None:
    """Refuse to work in a fork of a process that had used Polars, whose queries would wait for ever."""
    if is_forked() and not _polars_answers(os.getpid()):
        raise InputError(
            "This process was forked from one that had used Polars, whose threads do not survive a fork. "
            "Start workers with spawn, as in multiprocessing.get_context('spawn').Pool()."
        )


@cache
def _polars_answers(_process: int) -> bool:
    import polars as pl

    query = pl.LazyFrame({"x": [1, 2]}).group_by("x").len()
    probe = threading.Thread(target=query.collect, kwargs={"engine": "streaming"}, daemon=True)
    probe.start()
    probe.join(_PATIENCE_SECONDS)
    return not probe.is_alive()


@contextmanager
def tidy_on_termination() -> Iterator[None]:
    """Let the block's `finally` clauses run before SIGTERM ends the process. A caller's own handler stays."""
    received = []

    def unwind(number: int, _frame: Any) -> None:
        received.append(number)
        raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _ENDINGS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
