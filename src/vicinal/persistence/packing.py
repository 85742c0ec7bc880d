"""Objects to JSON and arrays, and back. docs/model-file.md gives the notation."""

import hashlib
import json
import math
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, issparse

State = dict[str, Any]

_NUMERIC = "biuf"  # NumPy's kinds
# Values that JSON lacks, each with the function that reads its `str`. Any of them may be a class label.
_SPELLED: dict[str, Callable[[str], Any]] = {
    "float": float,
    "Decimal": Decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
}
_SERIES_TYPES = {str(dtype): dtype for dtype in (pl.String, pl.Boolean, pl.Date, pl.Float32, pl.Float64)} | {
    name: getattr(pl, name) for bits in (8, 16, 32, 64) for name in (f"Int{bits}", f"UInt{bits}")
}


def pack(root: Any, take_apart: Callable[[Any], tuple[str, State]]) -> tuple[Any, dict[str, np.ndarray]]:
    """Return a JSON manifest and the arrays that it names. Equal objects and arrays are stored once.

    `take_apart` gives the class name and the state of any object that is not a plain value.
    """
    records: dict[str, int] = {}
    arrays: dict[str, np.ndarray] = {}
    seen: dict[int, tuple[Any, Any]] = {}  # holds each object too, so that its id is not reused

    def packed(value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if id(value) not in seen:
            seen[id(value)] = value, compound(value)
        return seen[id(value)][1]

    def compound(value: Any) -> Any:
        kind = type(value)
        if kind is list:
            return [*map(packed, value)]
        if kind is tuple:
            return {"tuple": [*map(packed, value)]}
        if kind is dict:
            return {"dict": [[packed(key), packed(item)] for key, item in value.items()]}
        if kind in (float, Decimal, date, datetime, time):
            return {kind.__name__: str(value)}
        if isinstance(value, np.str_):
            return str(value)
        if isinstance(value, np.generic) and value.dtype.kind in _NUMERIC:
            return {"scalar": [value.dtype.name, packed(value.item())]}
        if isinstance(value, np.ndarray) and value.dtype.kind in _NUMERIC:
            # The order is kept, since a product's last digits depend on it.
            return {"transposed": packed(value.T)} if np.isfortran(value) else {"array": stored(value)}
        if isinstance(value, np.ndarray) and value.dtype.kind in "UO":
            return {"strings" if value.dtype.kind == "U" else "values": packed(value.tolist())}
        if issparse(value):
            rows = csr_array(value)
            return {"csr": packed([rows.data, rows.indices, rows.indptr, *rows.shape])}
        if isinstance(value, pl.Series) and str(value.dtype) in _SERIES_TYPES:
            return {"series": packed([value.name, str(value.dtype), value.to_list()])}
        name, state = take_apart(value)
        record = json.dumps({"class": name, "state": {key: packed(item) for key, item in state.items()}})
        return {"object": records.setdefault(record, len(records))}

    def stored(array: np.ndarray) -> str:
        array = np.asarray(array, order="C")
        digest = hashlib.sha256(f"{array.dtype.name}{array.shape}".encode())
        digest.update(array.data)
        arrays[name := digest.hexdigest()[:24]] = array
        return name

    return {"root": packed(root), "objects": [*map(json.loads, records)]}, arrays


def unpack(manifest: Any, arrays: dict[str, np.ndarray], build: Callable[[str, State], Any]) -> Any:
    """Undo `pack`, with `build` to undo `take_apart`. A malformed manifest raises a built-in error."""
    objects: list[Any] = []

    def unpacked(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(unpacked, value)]
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        if tag == "object":  # a migration writes a new object in place
            return built(content) if isinstance(content, dict) else objects[content]
        return readers[tag](unpacked(content))

    def built(record: dict[str, Any]) -> Any:
        return build(record["class"], {key: unpacked(item) for key, item in record["state"].items()})

    readers: dict[str, Callable[[Any], Any]] = {
        **_SPELLED,
        "tuple": tuple,
        "dict": dict,
        "scalar": _scalar,
        "array": arrays.__getitem__,
        "transposed": np.transpose,
        "strings": lambda values: np.array(values, str),
        "values": lambda values: np.array(values, object),
        "csr": _sparse,
        "series": lambda parts: pl.Series(parts[0], parts[2], _SERIES_TYPES[parts[1]]),
    }
    for record in manifest["objects"]:  # each refers only to those before it
        objects.append(built(record))
    return unpacked(manifest["root"])


def _scalar(parts: list) -> np.generic:
    dtype, value = np.dtype(parts[0]), parts[1]
    if dtype.kind not in _NUMERIC:
        raise ValueError(f"{dtype} is not a type of number")
    return dtype.type(value)


def _sparse(parts: list) -> csr_array:
    matrix = csr_array(tuple(parts[:3]), shape=tuple(parts[3:]))
    matrix.check_format(full_check=True)
    return matrix
