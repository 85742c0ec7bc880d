"""The package as a stranger gets it."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run(*arguments, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_main_job_runs_from_a_wheel_outside_the_checkout(tmp_path):
    run("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    [wheel] = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    run("-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    assert (site / "vicinal" / "py.typed").exists()
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in run("-c", "import vicinal; print(vicinal.__file__)", **outside)
    run("-m", "vicinal", "example", ".", "--nodes", 400, **outside)
    options = ("--label", "label", "--model", "sgc", "--report", "report.html")
    run("-m", "vicinal", "predict", "nodes.csv", "edges.csv", *options, **outside)
    scores = run(
        "-m", "vicinal", "score", "predictions.csv", "truth.csv", "--label", "label", "--json", **outside
    )
    assert json.loads(scores)["roc_auc"] > 0.8
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_bare_import_gives_the_runtime_and_changes_no_global_setting():
    code = """
import csv, warnings, vicinal
import sklearn.tree, polars
before = list(warnings.filters), csv.field_size_limit()
with vicinal.runtime.using(jobs=1):
    vicinal.ExtraTrees, vicinal.predict
added = [new for new in warnings.filters if new not in before[0] and "sklearn" in str(new)]
print(added, csv.field_size_limit() == before[1])
"""
    assert run("-c", code).strip() == "[] True"


def test_predicting_and_applying_need_no_slow_library_and_no_openmp(tmp_path):
    code = f"""
import sys, vicinal
sys.modules["numba.np.ufunc.omppool"] = None
from vicinal.workflows.example import example_tables
nodes, edges, _ = example_tables(300).values()
vicinal.save(vicinal.predict(nodes, edges, label="label"), {str(tmp_path / "m.vicinal")!r})
vicinal.apply({str(tmp_path / "m.vicinal")!r}, nodes, edges)
print(sorted(sys.modules.keys() & {{"sklearn", "scipy.stats", "pandas", "torch", "lightgbm"}}))
"""
    assert run("-c", code).strip() == "[]"
