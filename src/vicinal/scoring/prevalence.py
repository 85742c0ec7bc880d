"""The classes' shares among the rows to be predicted: as the data show them, or as the user states them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.special import chdtrc

from vicinal.errors import InputError, suggest
from vicinal.scoring.shift import FEWEST_COMPARED

Prevalence = float | dict[str, float]

_LABELS_A_CLASS = 10  # with fewer, the covariance below cannot be estimated
_DRAWS = 400
_SLACK = 1e-6


def read_prevalence(stated: Any) -> Prevalence | None:
    """Take a share, shares by class, or the texts of `--prevalence`."""
    if isinstance(stated, Mapping):
        pairs = [(str(name), share) for name, share in stated.items()]
    else:
        items = stated if isinstance(stated, Iterable) and not isinstance(stated, str) else [stated]
        pairs = [str(item).rpartition("=")[::2] for item in items if item is not None]
    shares = {name: _share(share) for name, share in pairs}
    if len(shares) < len(pairs) or ("" in shares and len(shares) > 1):
        raise InputError(
            "Give --prevalence once for each class, as in --prevalence a=0.1 --prevalence b=0.3."
        )
    if sum(shares.values()) > 1 + 0.005 * len(shares):  # each may have been rounded up
        raise InputError(f"The shares of --prevalence add up to {sum(shares.values()):g}, which is over 1.")
    return shares.get("", shares or None)


def stated_shares(stated: Prevalence, names: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Return every class's share. Those that are not stated divide the rest as in `guess`.

    A bare share is that of true or 1, and among other pairs of classes that of the one nearer to it.
    """
    spelled = [str(name) for name in names.tolist()]
    if not isinstance(stated, dict):
        is_flag = names.tolist() == [0, 1]
        if len(names) != 2 or (guess[0] == guess[1] and stated != 0.5 and not is_flag):
            raise InputError(
                f"Say which class --prevalence is for, as in --prevalence {spelled[0]}={stated:g}."
            )
        stated = {spelled[1 if is_flag else np.abs(guess - stated).argmin()]: stated}
    shares = np.zeros(len(names))
    for name, share in stated.items():
        found = [code for code, own in enumerate(spelled) if own.lower() == name.lower()]
        if name not in spelled and len(found) != 1:
            raise InputError(f"--prevalence names {name!r}, which is not a class. {suggest(name, spelled)}")
        shares[spelled.index(name) if name in spelled else found[0]] = share
    rest, spare = shares == 0, 1 - shares.sum()
    if not rest.any() and spare > 0.005 * len(names):
        raise InputError(f"--prevalence names every class, and the shares add up to {shares.sum():g}, not 1.")
    shares[rest] = max(spare, _SLACK) * (guess[rest] + _SLACK) / (guess[rest] + _SLACK).sum()
    return shares / shares.sum()


def among_unlabelled(shares: np.ndarray, counts: np.ndarray, unlabelled: int) -> np.ndarray:
    """Take the known labels' `counts` out of the `shares` of all the nodes.

    A stated share is rough, so this is done only where most nodes are unlabelled, and leaves each class at
    least a quarter of its share.
    """
    if unlabelled < counts.sum():
        return shares
    left = np.maximum((shares * (counts.sum() + unlabelled) - counts) / unlabelled, shares / 4)
    return left / left.sum()


def are_equal_by_design(counts: np.ndarray) -> bool:
    """Return whether most classes have just the same number of labels, as a random sample seldom has."""
    return bool(counts.max() >= _LABELS_A_CLASS and (counts == counts.max()).sum() > max(1, len(counts) / 2))


def inferred_shares(
    targets: np.ndarray, held_out: np.ndarray, weights: np.ndarray, unlabelled: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return (draws, classes) of the shares behind the `unlabelled` outputs, and the p-value of no change.

    If only the shares differ, the mean prediction is the mixture of each class's `held_out` mean: black-box
    shift estimation. It is solved under Gaussian noise, and a prior with the spread of a flat Dirichlet.
    """
    counts, classes = weights @ targets, targets.shape[1]
    size, shares = counts.sum(), (counts + 0.5) / (counts + 0.5).sum()
    if size < _LABELS_A_CLASS * classes or len(unlabelled) < FEWEST_COMPARED:
        return shares[None], 1.0
    means = (targets.T * weights) @ held_out / np.maximum(counts, _SLACK)[:, None]
    errors = held_out - targets @ means
    noise = (errors.T * weights) @ errors / size**2 + np.cov(unlabelled.T, bias=True) / len(unlabelled)
    noise += np.eye(classes) / size**2
    change, spread = (
        unlabelled.mean(axis=0) - counts @ means / size,
        np.diag(shares) - np.outer(shares, shares),
    )
    by_chance = change @ np.linalg.solve(noise + means.T @ spread @ means / size, change)
    prior = spread / (classes + 1)
    gain = np.linalg.solve(noise + means.T @ prior @ means, means.T @ prior).T
    draws = np.random.default_rng(0).multivariate_normal(
        shares + gain @ change, prior - gain @ means.T @ prior, _DRAWS, check_valid="ignore", method="eigh"
    )
    draws = np.maximum(np.abs(draws), 0.5 / size)  # a share under zero is folded back
    return draws / draws.sum(axis=1, keepdims=True), float(chdtrc(classes - 1, by_chance))


def _share(text: Any) -> float:
    try:
        share = float(text[:-1]) / 100 if str(text).endswith("%") else float(text)
    except (TypeError, ValueError):
        share = np.nan
    if not 0 < share < 1:
        raise InputError(f"--prevalence takes a share between 0 and 1, as in fraud=0.02, not {text!r}.")
    return share
