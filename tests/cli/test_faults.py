"""A run in parts that is killed, interrupted, or out of room."""

import errno
import gc
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from parts import in_parts

from vicinal.io.parts.numbering import Numbering
from vicinal.runtime import parted
from vicinal.workflows.predict import predict

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

RUN = "predict nodes.csv edges.csv --label label --scratch scratch --no-estimate --jobs 1 -q --model"
DCI = f"{RUN} dci --set max_rounds=2 --set max_epochs=2 --set balance=none"
STAGES = {
    "reading": "vicinal.io.parts.numbering.Numbering.sorted_edges",
    "tiling": "vicinal.io.parts.tiling.Tiling._write",
    "sampling": "vicinal.io.parts.sampling.checked",
    "fitting": "vicinal.models.recurrent.reader.Trainer.new_order",
    "answering": "vicinal.workflows.results.parted.put",
    "writing": "vicinal.io.writing._batches",
}


@pytest.fixture(autouse=True)
def scratch(demo):
    (demo / "scratch").mkdir()
    with in_parts(rows=150, records=5000):
        yield demo / "scratch"


def interrupt():
    raise KeyboardInterrupt


@contextmanager
def struck(stage, fault):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(STAGES[stage], lambda *_: fault())
        yield


@pytest.fixture
def computed(monkeypatch):
    """The parts that are computed to be kept, and not found on disk."""
    paths, put = [], parted.put

    def note(value, path):
        paths.extend([] if path.parent.name.startswith(parted.PASSING) else [path])
        put(value, path)

    monkeypatch.setattr(parted, "put", note)
    return paths


def killed(stage, line):
    script = f"""
import os, sys, pytest, parts
from vicinal.cli import main
pytest.MonkeyPatch().setattr({STAGES[stage]!r}, lambda *_: os.kill(os.getpid(), 9))
with parts.in_parts(rows=150, records=5000):
    main(sys.argv[1:])
"""
    paths = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    run = subprocess.run(
        [sys.executable, "-c", script, *line.split()], env=os.environ | {"PYTHONPATH": paths}, check=False
    )
    assert run.returncode == -signal.SIGKILL


def test_a_run_that_is_killed_again_and_again_goes_on(vicinal, scratch, computed):
    assert vicinal(DCI, "-o", "unbroken.csv").status == 0
    whole, kept = len(computed), []
    for stage in ("tiling", "fitting", "writing"):
        killed(stage, f"{DCI} --resume")
        [folder] = scratch.iterdir()
        kept.append({(path, path.stat().st_mtime_ns) for path in folder.glob("*/value")})
    assert set() == kept[0] < kept[1] < kept[2]
    assert vicinal(DCI, "--resume").status == 0
    assert len(computed) == whole > 0
    assert Path("predictions.csv").read_bytes() == Path("unbroken.csv").read_bytes()
    assert not list(scratch.iterdir())


def test_a_changed_input_or_option_never_resumes(vicinal, scratch, computed, demo):
    def keep_a_copy():
        [folder] = scratch.iterdir()
        shutil.copytree(folder, demo / "copy" / folder.name)
        interrupt()

    def resumes(*more):
        computed.clear()
        with struck("sampling", interrupt):
            assert vicinal(f"{RUN} sgc --resume", *more).status == 130
        return not any(path.parent.name == "degrees" for path in computed)

    with struck("sampling", keep_a_copy):
        vicinal(f"{RUN} sgc")
    shutil.copytree(demo / "copy", scratch, dirs_exist_ok=True)
    for more in (["--seed", "1"], ["--directed"], ["--top", "5"], ["--ignore", "account_age_days"]):
        assert not resumes(*more)
    before = (edges := demo / "edges.csv").stat()
    edges.touch()
    assert not resumes()
    os.utime(edges, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert resumes()


@pytest.mark.parametrize("stage", STAGES)
def test_ctrl_c_and_a_full_disk_leave_nothing(vicinal, demo, stage):
    def fill():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    line = DCI if stage == "fitting" else f"{RUN} lr"
    with struck(stage, interrupt):
        assert vicinal(line).status == 130
    with struck(stage, fill):
        run = vicinal(line)
    assert (run.status, "Make room" in run.err) == (2, True)
    assert sorted(path.name for path in demo.rglob("*")) == ["edges.csv", "nodes.csv", "scratch", "truth.csv"]


@pytest.mark.parametrize("writer", ["Python", "Polars", "DuckDB", "spilling"])
def test_each_library_reports_a_full_disk(vicinal, scratch, monkeypatch, writer):
    import resource

    name = {"Python": "check_distinct", "Polars": "add", "DuckDB": "sorted_edges", "spilling": "sorted_edges"}
    method, limits = getattr(Numbering, name[writer]), resource.getrlimit(resource.RLIMIT_FSIZE)

    def without_room(numbering, *arguments, **options):
        if writer == "spilling":
            numbering._query(
                "SET threads = 1; SET memory_limit = '20MB'; SET max_temp_directory_size = '1MB'"
            )
            numbering._query("SELECT count(DISTINCT range) FROM range(5000000)")
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
        try:
            if writer == "Python":
                parted.put(bytes(100), numbering._folder / "file")
            return method(numbering, *arguments, **options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(Numbering, name[writer], without_room)
    run = vicinal(f"{RUN} sgc")
    assert (run.status, "no room left for scratch files" in run.err) == (2, True)
    assert not list(scratch.iterdir())


def test_ctrl_c_within_a_query(vicinal, scratch, monkeypatch):
    def endless(numbering):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        numbering._query("SELECT count(*) FROM range(100000000000000) WHERE range % 7 = 3")

    monkeypatch.setattr(Numbering, "sorted_edges", endless)
    monkeypatch.setattr("vicinal.cli.interrupt._watch", lambda _: None)  # it would end the test run
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        run = vicinal(f"{RUN} sgc")
    finally:
        signal.signal(signal.SIGINT, before)
    assert (run.status, run.err.strip()) == (130, "")
    assert not list(scratch.iterdir())


def test_the_files_last_as_long_as_a_result_or_a_query_on_it(scratch):
    result = predict("nodes.csv", "edges.csv", label="label", model="sgc", estimate=False, scratch=scratch)
    query, expected = result.rows.filter(~pl.col("given")), result.summary["predicted"]
    assert len(list(scratch.glob("*/*/"))) == 1
    del result
    gc.collect()
    assert query.collect().height == expected
    del query
    assert not list(scratch.iterdir())
