"""Measure `vicinal review`: does it find flipped labels, and is its batch worth more than a random one?

    python benchmarks/review_quality.py DATA/cora DATA/citeseer --seeds 10

Each folder holds nodes.parquet (`id`, `label`, attributes), edges.parquet and truth.parquet (`id`, `label`).
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import sem
from sklearn.metrics import roc_auc_score

from vicinal.explain.suggestions import worth_labelling
from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN
from vicinal.workflows.review import cross_checked, suspicion

FLIPPED_SHARE = 0.05


def load(folder: Path) -> tuple[Graph, np.ndarray]:
    """Return the graph, and each node's true class code."""
    graph = Graph.from_tables(folder / "nodes.parquet", folder / "edges.parquet", label="label")
    truth = pl.read_parquet(folder / "truth.parquet")
    labels = graph.ids.replace_strict(truth["id"], truth["label"], default=None)
    return graph, labels.replace_strict(graph.classes, range(graph.n_classes), default=UNKNOWN).to_numpy()


def flipped_auc(graph: Graph, seed: int, **options: str) -> float:
    """Give some known labels another class at random; return how well `suspicion` ranks them first."""
    rng, known, labels = np.random.default_rng(seed), graph.known, graph.labels.copy()
    flipped = rng.choice(known, round(FLIPPED_SHARE * len(known)), replace=False)
    labels[flipped] = (labels[flipped] + rng.integers(1, graph.n_classes, len(flipped))) % graph.n_classes
    scores = suspicion(cross_checked(graph.with_labels(labels), seed=seed, **options))
    return roc_auc_score(np.isin(known, flipped), np.nan_to_num(scores[known]))


def batch_gain(graph: Graph, truth: np.ndarray, size: int, known: float, seed: int, **options: str) -> float:
    """Return the points of accuracy by which labelling the suggested batch beats labelling a random one.

    Each seed draws its own known labels. Both batches are judged on the same nodes, which are in neither.
    """
    nodes = np.random.default_rng(seed).permutation(np.flatnonzero(truth != UNKNOWN))
    hidden = nodes[round(known * len(nodes)) :]
    start = graph.with_labels(truth).hide(hidden)
    result = cross_checked(start, seed=seed, **options)
    suggested = worth_labelling(
        start, result.proba, result.predictor.objective.doubt(start, result.proba), size
    )
    batches = suggested, hidden[:size]
    judged = np.setdiff1d(hidden, np.concatenate(batches))
    accuracies = []
    for batch in batches:
        grown = graph.with_labels(truth).hide(np.setdiff1d(hidden, batch))
        predicted = cross_checked(grown, seed=seed, **options).predicted
        accuracies.append(np.mean(predicted[judged] == truth[judged]))
    return 100 * (accuracies[0] - accuracies[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--only", choices=["flips", "batch"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--batch", type=int, default=50, help="how many nodes to label")
    parser.add_argument("--known", type=float, default=0.2, help="the share labelled before the batch")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--effort", default="standard")
    args = parser.parse_args()
    options, seeds = {"model": args.model, "effort": args.effort}, range(args.seeds)
    for folder in args.folders:
        graph, truth = load(folder)
        if args.only != "batch":
            aucs = [flipped_auc(graph, seed, **options) for seed in seeds]
            print(f"{folder.name}: flipped labels, ROC AUC {np.mean(aucs):.3f} ± {sem(aucs):.3f}", flush=True)
        if args.only != "flips":
            gains = np.array(
                [batch_gain(graph, truth, args.batch, args.known, seed, **options) for seed in seeds]
            )
            print(
                f"{folder.name}: suggested minus random batch, {gains.mean():+.2f} ± {sem(gains):.2f} points "
                f"of accuracy; ahead in {np.sum(gains > 0)} of {len(gains)} seeds",
                flush=True,
            )


if __name__ == "__main__":
    main()
