"""The model file's container: safetensors, with a JSON manifest, a format number and a checksum."""

import hashlib
import json
import zlib
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from vicinal.errors import InputError
from vicinal.io.formats.files import PathLike, existing_file
from vicinal.io.writing import atomic_path
from vicinal.persistence.migrations import FORMAT, migrated
from vicinal.runtime.process import check_fork

_STAMP = "vicinal"  # the one metadata key; with several, safetensors would write them in a random order
_MANIFEST = "manifest"


def write_model_file(path: PathLike, manifest: Any, arrays: dict[str, np.ndarray]) -> None:
    """Write a JSON value and C-ordered numeric arrays. The same content gives the same bytes."""
    text = json.dumps(manifest, allow_nan=False, separators=(",", ":"))
    packed = zlib.compress(text.encode(), level=3)
    tensors = {**arrays, _MANIFEST: np.frombuffer(packed, np.uint8)}
    stamp = {"format": FORMAT, "version": version("vicinal")}
    stamp["sha256"] = _checksum(stamp, tensors)
    with atomic_path(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(tensors, {_STAMP: json.dumps(stamp)}))


def read_model_file(source: PathLike) -> tuple[Any, dict[str, np.ndarray]]:
    """Return the manifest and the arrays of a whole model file, in the current format."""
    check_fork()
    path = existing_file(source)
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            if _STAMP not in (metadata := file.metadata() or {}):
                raise _foreign(path)
            stamp = json.loads(metadata[_STAMP])
            if stamp["format"] > FORMAT:
                raise InputError(
                    f"{path} was saved in format {stamp['format']} by a newer vicinal, and this one reads "
                    f"formats up to {FORMAT}. Upgrade vicinal, or train the model again."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not iterable)
        if _checksum(stamp, tensors) != stamp["sha256"]:
            raise ValueError("its checksum does not match")
        return migrated(json.loads(zlib.decompress(tensors.pop(_MANIFEST))), stamp["format"]), tensors
    except InputError:
        raise
    except Exception as error:  # safetensors, zlib and json each have errors of their own
        raise (damaged(path, error) if _is_stamped(path) else _foreign(path)) from error


def damaged(path: PathLike, cause: Exception) -> InputError:
    return InputError(f"{path} is a damaged model file ({cause}). Copy it again, or save the model anew.")


def _foreign(path: Path) -> InputError:
    return InputError(f"{path} is not a vicinal model file. Make one with vicinal predict --save.")


def _is_stamped(path: Path) -> bool:
    """Say whether a file that cannot be read at least starts as a model file does."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return f'"{_STAMP}"'.encode() in stream.read(64)


def _checksum(stamp: dict[str, Any], tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps([stamp["format"], stamp["version"]]).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, tensor.dtype.name, tensor.shape]).encode())
        digest.update(tensor.data)
    return digest.hexdigest()
