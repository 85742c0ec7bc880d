"""Forks, limits, signals and full disks, each in a process of its own."""

import signal
import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and sets Linux's limits")


def python(script, folder):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300, check=False)


def test_a_fork_works_before_polars_is_used_and_is_refused_after(tmp_path):
    ran = python(
        """
        import multiprocessing, networkx, vicinal
        from vicinal import LabelPropagation, inspect, load, predict, score
        from vicinal.runtime import process

        network = networkx.karate_club_graph()
        network.nodes[3]["club"] = None

        def fit():
            return predict(network, label="club", model="lp", estimate=False)

        def attempt(work):
            try:
                work()
                print("worked")
            except vicinal.InputError as error:
                print("spawn" if "get_context('spawn')" in str(error) else error)

        def in_fork(*works):
            child = multiprocessing.get_context("fork").Process(target=lambda: list(map(attempt, works)))
            child.start()
            child.join(60)
            child.kill()

        in_fork(fit)
        result, model = fit(), LabelPropagation()
        vicinal.save(result, "model")
        model.fit(graph := result.graph)
        process._PATIENCE_SECONDS = 0.2
        in_fork(
            fit,
            lambda: model.fit(graph),
            lambda: model.predict(graph),
            lambda: inspect(network),
            lambda: vicinal.Graph.from_arrays([[0, 1]], labels=["a", "b"]),
            lambda: score(result, result.predictions, label="club"),
            lambda: vicinal.apply("model", graph),
            lambda: load("model"),
        )
        """,
        tmp_path,
    )
    assert ran.stdout.split() == ["worked", *["spawn"] * 8], ran.stderr


@pytest.mark.parametrize(("mebibytes", "status"), [(700, 2), (1300, 0)])
def test_a_limit_on_address_space_is_met_or_refused(tmp_path, mebibytes, status):
    (tmp_path / "nodes.csv").write_text("id,x,label\n1,0.5,a\n2,1.5,b\n3,0.1,\n")
    ran = python(
        f"""
        import resource
        resource.setrlimit(resource.RLIMIT_AS, ({mebibytes} * 2**20,) * 2)
        from vicinal.cli import main
        main("predict nodes.csv --label label --model sgc --jobs 64 -q".split())
        """,
        tmp_path,
    )
    assert (ran.returncode, "ulimit -v" in ran.stderr) == (status, status == 2), ran.stderr


def test_a_full_disk_gets_a_message_and_sigterm_leaves_nothing(tmp_path):
    ran = python(
        """
        import os, resource, signal, tempfile, numpy, polars
        from vicinal import InputError
        from vicinal.io.databases.adding import destination
        from vicinal.io.writing import atomic_path, write_table

        tempfile.tempdir = "."
        frame = polars.DataFrame({"x": numpy.random.default_rng(0).random(5000)})
        write_table(frame.head(1), destination("old.db", "t"))
        os.symlink("/dev/full", "full.xlsx")
        files = ["full.xlsx", "a.csv", "a.csv.gz", "a.jsonl", "a.parquet", "a.xlsx"]
        for place in [*files, destination("old.db", "u")]:
            try:
                write_table(frame, place)
            except InputError as error:
                print("cannot be written" in str(error), flush=True)
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        with atomic_path("a.txt") as one, atomic_path("b.txt") as other:
            one.touch(), other.touch()
            signal.raise_signal(signal.SIGTERM)
        """,
        tmp_path,
    )
    assert (ran.stdout.split(), ran.stderr, ran.returncode) == (["True"] * 7, "", -signal.SIGTERM)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["full.xlsx", "old.db"]
