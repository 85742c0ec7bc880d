"""Choosing between the compiled CPU kernels and the portable PyTorch path."""

import re
from importlib.util import find_spec

from vicinal import runtime
from vicinal.errors import InputError, import_extra, suggest

_NAMES = ("auto", "cpu", "cuda", "torch")


def check_device(device: str) -> None:
    """Refuse a device that is misspelt or not here. "torch" is the portable path, on the CPU."""
    if device not in _NAMES and not re.fullmatch(r"cuda:\d+", str(device)):
        raise InputError(f"There is no device {device!r}. {suggest(str(device), _NAMES)}")
    if device.startswith("cuda") and runtime.is_clustered():
        raise InputError("A cluster's workers would all take the same GPU. Leave out --device or --cluster.")
    if device not in ("auto", "cpu"):
        import_extra("torch", extra="gpu", needed_for=f"The device {device!r}")
    if device.startswith("cuda") and not _has_gpu(device):
        raise InputError(f"PyTorch finds no GPU for the device {device!r}. Use the device 'cpu' or 'auto'.")


def torch_device(device: str) -> str | None:
    """Return the PyTorch device to run on, or None for the compiled kernels.

    "auto" is the CPU, since the GPU path has not been measured. A model that was trained on a GPU predicts
    on the CPU where there is none.
    """
    if device in ("auto", "cpu") or find_spec("torch") is None:
        return None
    if device == "torch":
        return "cpu"
    return device if _has_gpu(device) else None


def _has_gpu(device: str) -> bool:
    import torch

    return torch.cuda.is_available() and int(device.partition(":")[2] or 0) < torch.cuda.device_count()
