"""Score a saved model on nodes that it never saw, beside a run that had them.

Usage: apply_to_grown.py GRAPH_DIR... [--seeds 3] [--model auto] [--effort standard]

Each folder holds nodes.parquet (id, label, attributes), edges.parquet (source, target) and truth.parquet.
A random fifth of the nodes is withheld, with its edges and labels. A model is trained on the rest, saved,
and applied to the whole graph. The other run trains on the whole graph. Both see every known label when they
predict, and are scored on the withheld nodes that have none.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import vicinal

WITHHELD = 0.2


def trial(folder: Path, seed: int, **options: str) -> dict[str, object]:
    nodes, edges, truth = (
        pl.read_parquet(folder / f"{name}.parquet") for name in ("nodes", "edges", "truth")
    )
    # A stream of its own: a bare seed may be the very one that chose the known labels.
    withheld = np.random.default_rng([seed, 1]).permutation(len(nodes)) < WITHHELD * len(nodes)
    old_nodes = nodes.filter(~withheld)
    old_edges = edges.filter(pl.all_horizontal(pl.col("source", "target").is_in(old_nodes["id"].implode())))
    scored = truth.join(nodes.filter(withheld).filter(pl.col("label").is_null()), on="id", how="semi")

    def accuracy(predictions: pl.DataFrame) -> float:
        pairs = scored.drop_nulls("label").join(predictions, on="id")
        return 100 * (pairs["label"] == pairs["label_right"]).sum() / len(pairs)

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.vicinal"
        vicinal.save(vicinal.predict(old_nodes, old_edges, label="label", seed=seed, **options), path)
        applied = accuracy(vicinal.apply(path, nodes, edges).predictions)
    retrained = accuracy(vicinal.predict(nodes, edges, label="label", seed=seed, **options).predictions)
    return {"graph": folder.name, "applied": applied, "retrained": retrained, "behind": retrained - applied}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--effort", default="standard")
    given = parser.parse_args()
    trials = pl.DataFrame(
        trial(folder, seed, model=given.model, effort=given.effort)
        for folder in given.folders
        for seed in range(given.seeds)
    )
    means = trials.group_by("graph", maintain_order=True).agg(pl.all().mean(), worst=pl.col("behind").max())
    print(means.write_csv(float_precision=2), end="")
