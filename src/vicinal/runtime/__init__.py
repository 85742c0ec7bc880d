"""How a run uses the machine: threads, progress and interruption.

Nothing here may change a result. The settings travel in a context variable, so that
estimators need no parameters for them.
"""

import threading
from collections.abc import Callable, Iterator, Sequence, Sized
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

from vicinal.errors import InputError
from vicinal.runtime.limits import most_threads
from vicinal.runtime.memory import give_back
from vicinal.runtime.process import check_fork

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

PARTS_AT_ONCE = 2  # on one machine. Parts are sized for this, and further cores share each part's work.


class Progress(Protocol):
    """The part of `rich.progress.Progress` that a run reports to."""

    def add_task(self, description: str, *, total: float | None) -> Any: ...
    def advance(self, task_id: Any) -> None: ...
    def remove_task(self, task_id: Any) -> None: ...


class Cluster(Protocol):
    """Runs the jobs of `run_jobs` on other machines."""

    def run(
        self, job: Callable[[Shared, Item], Outcome], shared: Shared, items: Sequence[Item]
    ) -> Iterator[tuple[int, Outcome]]: ...


@dataclass(frozen=True)
class _Settings:
    threads: int | None = None
    progress: Progress | None = None
    cluster: Cluster | None = None
    parts_cluster: Cluster | None = None
    at_once: int | None = None
    stops: tuple[threading.Event, ...] = ()
    is_worker: bool = False
    caller: "_Settings | None" = None
    unfinished: Sized = ()  # this job and its siblings


_DEFAULTS = _Settings()
_settings: ContextVar[_Settings] = ContextVar("settings", default=_DEFAULTS)


@contextmanager
def using(
    *,
    jobs: int | None = None,
    progress: Progress | None = None,
    cluster: Cluster | None = None,
    is_worker: bool = False,
) -> Iterator[None]:
    """Apply the given settings inside the block; those left out stay as they are."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}. Leave it out to use every core.")
    check_fork()
    given: dict[str, Any] = {
        "threads": jobs,
        "progress": progress,
        "cluster": cluster,
        "is_worker": is_worker,
    }
    token = _settings.set(replace(_settings.get(), **{name: one for name, one in given.items() if one}))
    try:
        yield
    finally:
        _settings.reset(token)


@contextmanager
def in_parts() -> Iterator[None]:
    """Inside the block, a cluster takes the jobs of `run_on_parts`, and all others stay here."""
    outer = _settings.get()
    token = _settings.set(replace(outer, cluster=None, parts_cluster=outer.cluster, at_once=PARTS_AT_ONCE))
    try:
        yield
    finally:
        _settings.reset(token)


def threads() -> int:
    """Return how many threads the calling code may use."""
    return min(_settings.get().threads or _cores(), most_threads())


@cache
def _cores() -> int:
    from joblib import cpu_count  # it heeds a container's share, but imports NumPy

    return cpu_count()


def is_clustered() -> bool:
    """Say whether the calling code sends jobs to a cluster, or is one of them."""
    return _settings.get().cluster is not None or _settings.get().is_worker


def checkpoint() -> None:
    """End this job if its run was interrupted or a sibling failed. Long loops call it."""
    if any(stop.is_set() for stop in _settings.get().stops):
        raise CancelledError


@contextmanager
def tracking(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Show a progress bar for the block, and yield the function that advances it."""
    progress = _settings.get().progress
    if progress is None:
        yield lambda: None
        return
    task = progress.add_task(description, total=total)
    try:
        yield lambda: progress.advance(task)
    finally:
        progress.remove_task(task)


def finished_jobs(
    job: Callable[[Shared, Item], Outcome],
    shared: Shared,
    items: Sequence[Item],
    *,
    at_once: int | None = None,
) -> Iterator[tuple[int, Outcome]]:
    """Run `job(shared, item)` for each item, and yield (position, outcome) as each one ends.

    Jobs run in threads, which share out the caller's, or on the cluster, for which `job` must be
    importable. `at_once` bounds how many run together.
    """
    settings = _settings.get()
    if settings.cluster is not None:
        yield from settings.cluster.run(job, shared, items)
        return
    workers = max(1, min(threads(), len(items), at_once or len(items), settings.at_once or len(items)))
    stop, positions = threading.Event(), dict[Future[Outcome], int]()
    inner = replace(
        settings,
        threads=threads() // workers,
        at_once=settings.at_once and settings.at_once // workers,
        stops=(*settings.stops, stop),
        caller=settings,
        unfinished=positions,
    )
    pool, context = ThreadPoolExecutor(workers), copy_context()
    context.run(_settings.set, inner)
    # threadpoolctl lets one thread alone change OpenBLAS's limit, so this one holds it for the workers.
    with one_blas_thread(), ExitStack() as ending:
        ending.callback(pool.shutdown, cancel_futures=True)
        ending.callback(stop.set)
        positions |= {
            pool.submit(context.copy().run, job, shared, item): position
            for position, item in enumerate(items)
        }
        while positions:
            # Polars' signal handler restarts a wait that has no timeout, and Ctrl-C would go unheard.
            done = wait(positions, timeout=0.2, return_when=FIRST_COMPLETED).done
            for future in sorted(done, key=positions.__getitem__):
                yield positions.pop(future), future.result()


def run_jobs(
    job: Callable[[Shared, Item], Outcome],
    shared: Shared,
    items: Sequence[Item],
    description: str,
    *,
    at_once: int | None = None,
) -> list[Outcome]:
    """Return the outcomes of `finished_jobs` in the order of `items`, with a progress bar."""
    outcomes = {}
    with tracking(description, len(items)) as advance:
        for position, outcome in finished_jobs(job, shared, items, at_once=at_once):
            outcomes[position] = outcome
            advance()
    return [outcomes[position] for position in range(len(items))]


def run_on_parts(job: Callable[[int], Outcome], count: int) -> list[Outcome]:
    """Return `job(part)` for each of `count` parts. A job may be run again, if its worker is lost."""
    settings = _settings.get()
    if settings.parts_cluster is not None:
        outcomes = dict(settings.parts_cluster.run(_on_part, job, range(count)))
        return [outcomes[part] for part in range(count)]
    if settings.caller and len(settings.unfinished) == 1:  # the last of several fits takes over their cores
        settings = replace(settings, threads=settings.caller.threads, at_once=settings.caller.at_once)
    token = _settings.set(settings)
    try:
        if settings.at_once == 1 or threads() == 1:
            return [_on_part(job, part) for part in range(count)]
        outcomes = dict(finished_jobs(_on_part, job, range(count)))
    finally:
        _settings.reset(token)
    return [outcomes[part] for part in range(count)]


def _on_part(job: Callable[[int], Outcome], part: int) -> Outcome:
    checkpoint()
    give_back(always=_settings.get().is_worker)  # which does not know the cap
    with one_blas_thread():
        return job(part)


def _blas_libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it loads a BLAS of its own)

    return ThreadpoolController()


class _BlasLimit:
    """The limit is the whole process's, so the first thread in sets it, and the last one out lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0
        self._libraries = cache(_blas_libraries)  # slow to find

    @contextmanager
    def held(self) -> Iterator[None]:
        """Run BLAS on one thread: it sums in an order that depends on its thread count."""
        check_fork()
        with self._lock:
            if not self._holders:
                self._limit = self._libraries().limit(limits=1, user_api="blas")
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.restore_original_limits()


one_blas_thread = _BlasLimit().held
