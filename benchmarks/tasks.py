"""Numbers, tags and positives: `auto` against the best peer and all their time. `seconds` omits imports."""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, r2_score

import vicinal
from benchmarks.common import SCRATCH, SHARED, command, fastest, python, show

KINDS = ("numbers", "tags", "positives")


def tasks(names=()):
    folders = sorted(path for kind in KINDS for path in SHARED.glob(f"tasks/{kind}/*"))
    return [path for path in folders if not names or {path.name, path.parent.name} & set(names)]


def hidden_score(folder, predictions):
    """Return the peers' metric in percent, by scikit-learn."""
    truth = pl.read_parquet(folder / "truth.parquet")["label"].filter(~predictions["given"])
    predictions = predictions.filter(~pl.col("given"))
    if folder.parent.name == "numbers":
        return 100 * r2_score(truth, predictions["label"])
    if folder.parent.name == "positives":
        return 100 * average_precision_score(truth, -predictions["rank"].cast(int))
    tags = truth.explode().drop_nulls().unique()
    return 100 * np.mean(
        [average_precision_score(truth.list.contains(tag), predictions[f"p_{tag}"]) for tag in tags]
    )


def row(folder):
    output = Path(SCRATCH.name) / "out.parquet"
    python(SHARED / "tasks" / "task_peers.py", output.with_suffix(".csv"), folder)
    peers = pl.read_csv(output.with_suffix(".csv"))
    summary, inputs = output.with_suffix(".json"), (folder / "nodes.parquet", folder / "edges.parquet")
    run = command("predict", *inputs, "--label", "label", "-o", output, "--summary", summary, "-q")
    score = hidden_score(folder, pl.read_parquet(output))
    return {
        "kind": folder.parent.name,
        "task": folder.name,
        "score": score,
        "best peer": peers["score"].max(),
        "gain": score - peers["score"].max(),
        "process, s": run.seconds,
        "seconds": json.loads(summary.read_text())["seconds"],
        "peers, s": peers["seconds"].sum(),
    }


def covered(folder, seeds=10):
    """Return the share of hidden values within their 90% interval, with a new fifth known for each seed."""
    truth, shares = pl.read_parquet(folder / "truth.parquet")["label"], []
    for seed in range(seeds):
        table = _predicted(folder, truth, 0.2, seed).predictions
        shares.append(((table["low"] <= truth) & (truth <= table["high"])).filter(~table["given"]).mean())
    return {
        "task": folder.name,
        "covered, %": 100 * np.mean(shares),
        "least": 100 * min(shares),
        "most": 100 * max(shares),
    }


def micro_f1(folder):
    """With half the labels known, give each node its true number of tags, as the literature does."""
    truth = pl.read_parquet(folder / "truth.parquet")["label"]
    result = _predicted(folder, truth, 0.5, 0)
    hidden = ~result.graph.labelling.is_known
    flags = np.column_stack([truth.list.contains(tag) for tag in result.graph.classes])[hidden]
    called = (-result.proba[hidden]).argsort(axis=1).argsort(axis=1) < flags.sum(axis=1, keepdims=True)
    return {"task": folder.name, "micro F1": 100 * flags[called].mean()}


def cost_of_tags(folder):
    truth = pl.read_parquet(folder / "truth.parquet")["label"]
    tags = truth.explode().drop_nulls().value_counts(sort=True)["label"]
    few = truth.list.eval(pl.element().filter(pl.element().is_in(tags.head(5).implode())))
    seconds = fastest(*(partial(_predicted, folder, each, 0.2, 0) for each in (few, truth)), repeats=2)
    return {"task": folder.name, "tags": len(tags), "time, over that of five": seconds[1] / seconds[0]}


def _predicted(folder, truth, share, seed):
    known = pl.Series(np.random.default_rng(seed).random(len(truth)) < share)
    nodes = pl.read_parquet(folder / "nodes.parquet").with_columns(label=pl.when(known).then(truth))
    return vicinal.predict(nodes, folder / "edges.parquet", label="label", seed=seed)


def main(graphs=()):
    table = show(map(row, tasks(graphs)))
    share = (pl.sum("seconds") / pl.sum("peers, s")).alias("share of the peers' time")
    show(table.group_by("kind", maintain_order=True).agg(pl.mean("gain"), share).iter_rows(named=True))
    for check, names in ((covered, ["numbers"]), (micro_f1, ["blogcatalog"]), (cost_of_tags, ["ppi"])):
        show(check(folder) for folder in tasks(names) if folder in tasks(graphs))


if __name__ == "__main__":
    main(sys.argv[1:])
