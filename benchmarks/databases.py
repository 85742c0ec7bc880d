"""Databases, with and without time: `auto` against the best peer. `seconds` omits imports, as theirs do."""

import json
import sys
from datetime import datetime
from pathlib import Path

import polars as pl

import vicinal
from benchmarks.common import SCRATCH, SHARED, command, python, show

FROZEN = datetime(2010, 1, 1)


def folders(names=()):
    found = sorted(path for kind in ("tables", "timed") for path in SHARED.glob(f"tasks/{kind}/*"))
    return [path for path in found if not names or {path.name, path.parent.name} & set(names)]


def horizons(folder):
    """Only the horizons are taken from the folder's schema: the keys, links and times must be found."""
    tasks = json.loads((folder / "schema.json").read_text())["tasks"]
    return {name: about["horizon_days"] for name, about in tasks.items()}


def predicted(folder, task, *options):
    output, days = Path(SCRATCH.name) / "out.parquet", horizons(folder)[task]
    options += ("--as-of", "as_of", "--horizon", f"{days}d") if days else ()
    labels = ("--labels", folder / f"{task}.parquet", "--label", "label")
    summary = output.with_suffix(".json")
    run = command("predict", folder / "tables", *labels, *options, "-o", output, "--summary", summary, "-q")
    return run, json.loads(summary.read_text()), scored(output, folder, task)


def scored(predictions, folder, task):
    return vicinal.score(predictions, folder / f"{task}.truth.parquet", label="label")


def rows(folder):
    output = Path(SCRATCH.name) / "peers.csv"
    python(SHARED / "tasks" / "task_peers.py", output, folder)
    for task, days in horizons(folder).items():
        peers = pl.read_csv(output).filter(task=f"{folder.name}/{task}")
        run, summary, scores = predicted(folder, task)
        metric = "r2" if scores["task"] == "number" else "roc_auc" if days else "accuracy"
        stated = summary["estimate"][metric]
        yield {
            "kind": folder.parent.name,
            "task": f"{folder.name}/{task}",
            "score": 100 * scores[metric],
            "gain": 100 * scores[metric] - peers["score"].max(),
            "MAE": scores.get("mae"),
            "stated": f"{100 * stated['low']:.1f} to {100 * stated['high']:.1f}",
            "process, s": run.seconds,
            "seconds": summary["seconds"],
            "quick, s": predicted(folder, task, "--effort", "quick")[1]["seconds"]
            if folder.name == "stack"
            else None,
            "peers, s": peers["seconds"].sum(),
        }


def frozen(folder, task):
    """Cut every table at one date, as RelBench does."""
    tables = {path.stem: pl.read_parquet(path) for path in folder.glob("tables/*.parquet")}
    tables = {name: t.filter(pl.col("date") < FROZEN) if "date" in t else t for name, t in tables.items()}
    options = {"label": "label", "as_of": "as_of", "horizon": f"{horizons(folder)[task]}d"}
    scores = scored(vicinal.predict(tables, labels=folder / f"{task}.parquet", **options), folder, task)
    return {"task": task, "frozen ROC AUC or MAE": scores.get("mae") or 100 * scores["roc_auc"]}


def main(graphs=()):
    table = show(row for folder in folders(graphs) for row in rows(folder))
    share = (pl.sum("seconds") / pl.sum("peers, s")).alias("share of the peers' time")
    show(table.group_by("kind", maintain_order=True).agg(pl.mean("gain"), share).iter_rows(named=True))
    for folder in {*folders(["f1"])} & {*folders(graphs)}:
        show(frozen(folder, task) for task in horizons(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
