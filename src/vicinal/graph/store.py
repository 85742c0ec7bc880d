"""Values that are derived from a graph without its labels, computed once for all its folds and trials."""

import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from vicinal.runtime.digests import digest
from vicinal.runtime.memory import total_memory

Value = TypeVar("Value")

_MOST_VALUES = 32  # `auto` uses about 15
_digests: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


class FeatureStore:
    """A bounded cache that threads share. A pickled copy starts empty.

    Past `most_bytes`, by default half the memory, the least recently used dense matrices move to unnamed
    temporary files, and other values are dropped. Those in `given` are always kept.
    """

    def __init__(self, most_bytes: float | None = None) -> None:
        self.most_bytes = total_memory() / 2 if most_bytes is None else most_bytes
        self.given: dict[Hashable, Any] = {}
        self._values: OrderedDict[Hashable, Any] = OrderedDict()
        self._computing: dict[Hashable, threading.Lock] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key in self.given:
            return self.given[key]
        with self._computing.setdefault(key, threading.Lock()):
            with self._lock:
                if key in self._values:
                    self._values.move_to_end(key)
                    return self._values[key]
            value = compute()
            with self._lock:
                self._values[key] = value
                self._make_room()
            return value

    def borrow(self, other: "FeatureStore", changed: Iterable[Any]) -> None:
        """Take the values of `other` that were derived without any of the `changed` arguments."""
        contents = {*map(_content, changed)}
        with other._lock:
            values: list[tuple[Any, Any]] = [*other._values.items()]
        self._values.update((key, value) for key, value in values if contents.isdisjoint(key))

    def _make_room(self) -> None:
        excess = sum(map(_bytes_held, self._values.values())) - self.most_bytes
        for key, value in list(self._values.items())[:-1]:
            is_surplus, size = len(self._values) > _MOST_VALUES, _bytes_held(value)
            if is_surplus or (excess > 0 and size):
                excess -= size
                if is_surplus or not isinstance(value, np.ndarray):
                    del self._values[key]
                    self._computing.pop(key, None)
                else:
                    self._values[key] = _on_disk(value)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return FeatureStore, ()


class Stored(Generic[Value]):
    """Decorates a function of a graph that reads no label, to keep its value in the graph's store.

    The key is the content of the other arguments, so a model that is loaded again finds the same values.
    """

    def __init__(self, compute: Callable[..., Value]) -> None:
        self._compute = compute

    def __call__(self, graph: Any, *arguments: Any) -> Value:
        return graph.store.get(self.key(*arguments), lambda: self._compute(graph, *arguments))

    def key(self, *arguments: Any) -> Hashable:
        return (self, *map(_content, arguments))


class NetworkWide(Stored[Value]):
    """The same, for a function that gives values for the whole network. In parts, they are kept on disk."""

    def __call__(self, graph: Any, *arguments: Any) -> Value:
        if graph.window is None:
            return super().__call__(graph, *arguments)
        key = (self._compute.__qualname__, *arguments)
        return graph.store.get(
            self.key(*arguments), lambda: graph.window.kept(key, lambda _: self._compute(graph, *arguments))
        )


def _content(argument: Any) -> Hashable:
    """Return `argument` if it compares by value, and else a digest of it."""
    if argument is None or type(argument).__eq__ is not object.__eq__:
        return argument
    if argument not in _digests:
        _digests[argument] = digest(argument)
    return _digests[argument]


def _bytes_held(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return 0 if isinstance(value, np.memmap) else value.nbytes
    return sum(
        map(_bytes_held, value if isinstance(value, list) else getattr(value, "__dict__", {}).values())
    )


def _on_disk(matrix: np.ndarray) -> np.memmap:
    with tempfile.TemporaryFile() as file:
        matrix.tofile(file)
        return np.memmap(file, matrix.dtype, "r+", shape=matrix.shape)
