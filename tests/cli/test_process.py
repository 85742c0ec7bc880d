"""What only a whole process can show."""

import os
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


def test_version():
    assert python("-m", "vicinal", "--version").stdout == f"vicinal {version('vicinal')}\n"


def test_help_loads_no_heavy_library():
    lines = python("-X", "importtime", "-m", "vicinal", "predict", "--help").stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & {"torch", "numba", "sklearn", "scipy", "polars", "numpy"}


def test_jobs_bounds_the_libraries_threads():
    script = """
from vicinal.cli.running import running
with running("", jobs=1):
    import numba, polars, threadpoolctl
    print({polars.thread_pool_size(), numba.config.NUMBA_NUM_THREADS,
           *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())})
"""
    assert python("-c", script).stdout == "{1}\n"


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize(
    "work",
    [
        # In short sleeps: a signal that comes just before one begins is only seen when it ends.
        "with atomic_path('out.csv') as path, interrupt.writing: "
        "path.touch(); ready(); [time.sleep(0.1) for _ in range(6000)]",
        "threading.Timer(0.2, ready).start(); hashlib.pbkdf2_hmac('sha512', b'', b'', 2**31 - 1)",
    ],
    ids=["while writing", "within one long compiled call"],
)
def test_ctrl_c_ends_the_run_and_leaves_no_file(demo, work):
    script = f"""
import hashlib, signal, threading, time
from vicinal.cli import interrupt, main
from vicinal.io.writing import atomic_path
signal.signal(signal.SIGINT, signal.default_int_handler)
def ready():
    print(flush=True)
def stalled(*_, **__):
    {work}
import vicinal.workflows.score
vicinal.workflows.score.score = stalled
main("score a b --label c".split())
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        try:
            run.stdout.readline()
            run.send_signal(signal.SIGINT)
            assert run.communicate(timeout=60)[1] == b""
        finally:
            run.kill()
    assert run.returncode == 130
    assert sorted(path.name for path in demo.iterdir()) == ["edges.csv", "nodes.csv", "truth.csv"]
