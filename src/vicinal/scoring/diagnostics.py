"""Where predictions go wrong: by class, and by confidence."""

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csr_array


def confusion(
    labels: np.ndarray, predicted: np.ndarray, classes: int, weights: np.ndarray | None = None
) -> csr_array:
    """Return (classes, classes) counts: a row for each true class, a column for each predicted one."""
    counts = np.ones(len(labels), np.int64) if weights is None else weights
    return coo_array((counts, (labels, predicted)), shape=(classes, classes)).tocsr()


def class_scores(counts: csr_array) -> pl.DataFrame:
    """Return each class's `tested`, `precision`, `recall` and `f1` from a confusion matrix.

    A share of no nodes is null.
    """
    return rates(counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0))


def rates(hits: np.ndarray, members: np.ndarray, calls: np.ndarray) -> pl.DataFrame:
    """Return the same from each class's or tag's counts."""
    totals = pl.DataFrame({"right": hits, "tested": members, "called": calls})
    right, tested, called = pl.col("right"), pl.col("tested"), pl.col("called")
    return totals.select(
        tested, precision=right / called, recall=right / tested, f1=2 * right / (tested + called)
    ).fill_nan(None)


def reliability(confidence: np.ndarray, right: np.ndarray, groups: int = 10) -> pl.DataFrame:
    """Group nodes of like confidence; return each group's `nodes`, mean `confidence` and `accuracy`.

    The groups start at equal size, about 25 nodes at least, and those too close to tell apart are merged.
    """
    groups = int(np.clip(len(confidence) // 25, 1, groups))
    edges = np.quantile(confidence, np.arange(1, groups) / groups)
    edges = edges[np.unique(edges // 0.04, return_index=True)[1]]
    return (
        pl.DataFrame({"group": np.searchsorted(edges, confidence), "confidence": confidence, "right": right})
        .group_by("group")
        .agg(pl.len().alias("nodes"), pl.mean("confidence"), accuracy=pl.mean("right"))
        .sort("group")
        .drop("group")
    )


def accuracy_kept(confidence: np.ndarray, right: np.ndarray, thresholds: np.ndarray) -> pl.DataFrame:
    """Return, for each `threshold`, the share of nodes `kept` at that confidence or more, and their
    `accuracy`. A threshold that keeps no node is left out."""
    order = np.argsort(confidence)
    kept = len(order) - np.searchsorted(confidence[order], thresholds)
    right_among_surest = np.cumsum(right[order[::-1]])
    thresholds, kept = thresholds[kept > 0], kept[kept > 0]
    return pl.DataFrame(
        {"threshold": thresholds, "kept": kept / len(order), "accuracy": right_among_surest[kept - 1] / kept}
    )
