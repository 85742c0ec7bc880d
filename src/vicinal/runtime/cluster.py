"""Running the jobs of `runtime.run_jobs` and `runtime.run_on_parts` on a Ray cluster."""

import logging
import pickle
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from types import ModuleType
from typing import Any, Protocol, runtime_checkable
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from vicinal import runtime
from vicinal.errors import InputError, import_extra
from vicinal.runtime.memory import LEAST_CAP, capped, total_memory

_RETRIES = 5  # of a job whose worker was lost
_CONNECT_SECONDS = 10
_INLINE_BYTES = 50_000  # a task carries this much sooner than the object store does


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Run the block's jobs on the Ray cluster at `address`, or here if it is None.

    A connection that the caller has made already is used as it is, and left open.
    """
    with ExitStack() as stack:
        if address is not None:
            ray = _import_ray()
            if not ray.is_initialized():
                stack.callback(ray.shutdown)
                _connect(ray, address)
            stack.enter_context(runtime.using(cluster=RayCluster()))
        yield


@runtime_checkable
class Divisible(Protocol):
    """An input whose bulk is the same from call to call, and so is sent to the workers once."""

    def for_workers(self) -> tuple[Any, Any, Callable[[Any], Any]]:
        """Return an object that stands for the bulk, the bulk, and a function that makes the input of it."""


class RayCluster:
    """A `runtime.Cluster` that gives each job one of Ray's CPUs."""

    def __init__(self) -> None:
        self._placed: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        self._task = _import_ray().remote(num_cpus=1, max_retries=_RETRIES)(_work)

    def run(
        self, job: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]
    ) -> Iterator[tuple[int, Any]]:
        ray = _import_ray()
        placed = self._place(shared)
        pending = {self._task.remote(job, *placed, item): position for position, item in enumerate(items)}
        try:
            while pending:
                for finished in ray.wait(list(pending), timeout=0.5)[0]:
                    yield pending.pop(finished), pickle.loads(ray.get(finished))
                runtime.checkpoint()
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            raise InputError(
                f"The cluster could not finish a job ({error}). Check that every machine has vicinal "
                "installed, and memory for a job on each of its CPUs."
            ) from error
        finally:
            for unfinished in pending:
                ray.cancel(unfinished, force=True)

    def _place(self, shared: Any) -> tuple[Any, list[Any]]:
        """Put `shared` in the object store."""
        ray = _import_ray()
        if callable(shared):  # a job on parts, of which a run has thousands
            packed = _Packed(ray.cloudpickle.dumps(shared), max(total_memory(), LEAST_CAP))
            return packed if len(packed.job) < _INLINE_BYTES else ray.put(packed), []
        if not isinstance(shared, Divisible):
            return ray.put(shared), []
        key, bulk, rebuild = shared.for_workers()
        if key not in self._placed:
            self._placed[key] = ray.put(bulk)
        return ray.put(rebuild), [self._placed[key]]  # in a list, Ray passes the reference on


@dataclass(frozen=True)
class _Packed:
    """A job that is pickled once for all its parts. Its arrays arrive writable, as the kernels expect."""

    job: bytes
    memory: int

    def __call__(self, part: int) -> Any:
        with capped(self.memory):
            return pickle.loads(self.job)(part)


def _work(job: Callable[[Any, Any], Any], shared: Any, bulk: list[Any], item: Any) -> bytes:
    shared = shared(_fetch(*bulk)) if bulk else shared
    with runtime.using(jobs=1, is_worker=True):
        return pickle.dumps(job(shared, item))  # Ray's own transport would make the arrays read-only


@lru_cache(maxsize=1)
def _fetch(reference: Any) -> Any:
    """Keep the bulk between a worker's jobs, and with it the features that a graph stores."""
    return _import_ray().get(reference)


def _import_ray() -> ModuleType:
    return import_extra("ray", extra="cluster", needed_for="--cluster")


def _connect(ray: ModuleType, address: str) -> None:
    try:
        if address != "auto":
            # Ray would keep trying a wrong address for minutes, and would start a cluster for "local".
            parts = urlsplit(address if "://" in address else f"//{address}")
            if not (parts.hostname and parts.port):
                raise ValueError("it needs a host and a port")
            socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(
            f"No Ray cluster answers at {address!r} ({error}). Start one with `ray start --head`, "
            "and pass the HOST:PORT that it prints."
        ) from error
