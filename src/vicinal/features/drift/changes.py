"""Whether a spread has moved, and whether so far that the input is plainly broken.

A change counts only if it is both large and beyond chance, so that neither a few rows nor a million raise a
false alarm.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, xlogy

from vicinal.features.drift.spreads import FEWEST, Spread

LEAST_MOVE = 0.2  # of the rows
_LEAST_NEW = 0.05  # of the rows, that are unlike any in training
_BROKEN_MOVE = 0.4
_NEXT_TO_NONE = 0.02
# By kind, the factor in size from which a plain move is a change of unit. The other kinds grow by nature.
_RESCALED = {"number": 5.0, "vector": 5.0, "weight": 30.0}
_SURELY_RESCALED = 30.0

_SUBJECTS = {
    "degree": "The number of neighbours",
    "weight": "The edge weight {!r}",
    "link": "The link {!r}",
    "edge type": "The edge type {!r}",
    "activity": "The table {!r}",
}


@dataclass(frozen=True)
class Change:
    """One thing that moved: the user's `names` for it, and a sentence."""

    names: tuple[str, ...]
    kind: str
    text: str
    is_broken: bool = False


def change_of(old: Spread, new: Spread, level: float) -> Change | None:
    """Return the plainest difference that chance gives less often than `level`."""
    if old.kind == "activity":  # it rises and falls by nature, but does not stop
        has_stopped = not new.binned and _rose(0, new.filled, old.binned, old.filled, _LEAST_NEW, level)
        found = ("had recent rows in training, and now has none", False) if has_stopped else None
    else:
        found = _unseen(old, new, level) or _resized(old, new, level) or _gaps(old, new, level)
    if found is None:
        return None
    subject = _SUBJECTS.get(old.kind, "The column {!r}").format(old.name)
    return Change((old.name,), old.kind, f"{subject} {found[0]}.", found[1] and new.filled >= FEWEST)


def distance(old: Spread, new: Spread) -> float:
    """Return the largest share of rows that any range of bins gained or lost: Kuiper's statistic."""
    return float(np.ptp(_lead(old, new))) if old.binned and new.binned else 0.0


def _lead(old: Spread, new: Spread) -> np.ndarray:
    return np.r_[0, np.cumsum(np.divide(old.counts, old.binned) - np.divide(new.counts, new.binned))]


def _unseen(old: Spread, new: Spread, level: float) -> tuple[str, bool] | None:
    shares = old.apart, old.filled, new.apart, new.filled
    if old.kind not in ("category", "terms") or not _rose(*shares, 2 * _LEAST_NEW, level):
        return None
    what = "a value that was rare or unseen" if old.kind == "category" else "no word that was learnt"
    is_lost = new.binned <= _NEXT_TO_NONE * new.filled and 2 * old.binned >= old.filled
    return f"holds {what} in training, in {_shares(*shares)}", is_lost


def _resized(old: Spread, new: Spread, level: float) -> tuple[str, bool] | None:
    moved = distance(old, new)
    reach = moved**2 * old.binned * new.binned / max(old.binned + new.binned, 1)
    is_plain = moved >= LEAST_MOVE and reach > 1 and 2 * (4 * reach - 1) * np.exp(-2 * reach) < level
    if is_plain and old.kind == "category":
        most = int(np.abs(np.diff(_lead(old, new))).argmax())
        shares = old.counts[most], old.filled, new.counts[most], new.filled
        return f"has moved: it is {old.marks[most][:60]!r} in {_shares(*shares)}", False
    ratio = new.size / old.size if old.size and new.size else 1.0
    if is_plain and (factor := max(ratio, 1 / ratio)) >= 2:
        limit = max(_RESCALED.get(old.kind, np.inf), 0 if moved >= _BROKEN_MOVE else _SURELY_RESCALED)
        times = f"{float(f'{factor:.2g}'):,g} times {'larger' if ratio > 1 else 'smaller'}"
        return f"is about {times} than in training", factor >= limit and new.binned >= FEWEST
    if is_plain:
        lead = _lead(old, new)
        way = "higher" if lead.max() > 0.7 * moved else "lower" if -lead.min() > 0.7 * moved else None
        return f"runs {way} than in training" if way else "is spread otherwise than in training", False
    if _rose(*(shares := (old.far_out, old.binned, new.far_out, new.binned)), _LEAST_NEW, level):
        return f"lies far outside its usual range in {_shares(*shares)}", False
    return None


def _gaps(old: Spread, new: Spread, level: float) -> tuple[str, bool] | None:
    zero = {"link": "finds no row for", "edge type": "is missing for"}.get(old.kind, "is zero in")
    tests = {"is empty in": (old.blank, old.rows, new.blank, new.rows)}
    if old.kind not in ("category", "terms"):
        tests[zero] = old.apart, old.filled, new.apart, new.filled
    for verb, (before, total, now, rows) in tests.items():
        # Whichever of two values is the rarer can vanish, or spread, by fewer points than `LEAST_MOVE`.
        least = LEAST_MOVE if 0 < now < rows else _LEAST_NEW
        if _rose(before, total, now, rows, least, level) or _rose(now, rows, before, total, least, level):
            return f"{verb} {_shares(before, total, now, rows)}", False
    return None


def _rose(before: int, total: int, now: int, rows: int, least: float, level: float) -> bool:
    """Return whether a share rose by `least`, and beyond chance by the G-test."""
    if not total or now < 3 or now / rows - before / total < least:
        return False
    table = np.array([[before, total - before], [now, rows - now]], float)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return bool(chdtrc(1, 2 * xlogy(table, table / expected).sum()) < level)


def _shares(before: int, total: int, now: int, rows: int) -> str:
    return f"{now / rows:.0%} of the rows, against {before / total:.0%} before"
