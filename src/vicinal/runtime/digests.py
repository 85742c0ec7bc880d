"""A name for a value that depends on its content alone, in any process."""

import hashlib
import pickle
from types import SimpleNamespace
from typing import Any

import numpy as np


class _Digester(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):  # whatever its order in memory, and whether it is mapped
            cells = value.tolist() if value.dtype.hasobject else value.tobytes()
            return tuple, ((value.dtype.str, value.shape, cells),)
        if type(value).__name__ == "Series":
            return tuple, ((str(value.dtype), value.to_list()),)
        return NotImplemented


def digest(value: Any) -> str:
    hashed = hashlib.sha256()
    pickler = _Digester(SimpleNamespace(write=hashed.update), 4)
    pickler.fast = True  # else the bytes would depend on which equal parts are one object
    pickler.dump(value)
    return hashed.hexdigest()[:32]
