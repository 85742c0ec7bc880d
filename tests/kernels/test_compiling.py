"""The cache of machine code, tried on a package of two tiny kernels."""

import importlib
import os
import shutil
import sys
import tempfile

import pytest
from numba import config

from vicinal.kernels import compiling


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "tiny"
    folder.mkdir()
    shutil.copy(compiling.__file__, folder)
    (folder / "inner.py").write_text("import numba\n@numba.njit\ndef one(): return 1\n")
    (folder / "outer.py").write_text(
        "from tiny.compiling import cached_jit\nfrom tiny.inner import one\n"
        "@cached_jit()\ndef twice(): return 2 * one()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(config, "CACHE_DIR", "")
    return folder


def run():
    """Return the answer as a new process would get it, and whether its code came from the cache."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "tiny"]:
        del sys.modules[name]
    kernel = importlib.import_module("tiny.outer").twice
    return kernel(), bool(kernel.stats.cache_hits)


def test_a_change_in_a_helper_recompiles_its_callers_and_clears_the_old_code(package):
    assert [run(), run()] == [(2, False), (2, True)]
    inner = package / "inner.py"
    inner.write_text(inner.read_text().replace("1", "3"))
    assert [run(), run()] == [(6, False), (6, True)]
    files = list((package / "__pycache__").iterdir())
    assert len(files) == 2
    for file in files:
        file.write_bytes(b"")
    assert [run(), run()] == [(6, False), (6, True)]


@pytest.mark.skipif(sys.platform != "linux", reason="sets where Linux keeps caches")
def test_with_no_writable_package_or_home_only_a_private_folder_is_used(package, tmp_path, monkeypatch):
    (package / "__pycache__").touch()  # a file in the way stops even root
    monkeypatch.setenv("XDG_CACHE_HOME", str(package / "__pycache__"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert [run(), run()] == [(2, False), (2, True)]
    (tmp_path / f"vicinal-kernels-{os.getuid()}").chmod(0o777)
    assert run() == (2, False)
    monkeypatch.setattr(tempfile, "tempdir", str(package / "__pycache__"))
    assert run() == (2, False)
