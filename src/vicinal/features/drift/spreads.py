"""The spread of one column, as counts in a few bins."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

FEWEST = 20  # rows, to learn a spread from or to refuse one on
_CUTS = np.array([0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_IN_A_BIN = 5  # rows at least, at either end, so that no bin describes one row
_MOST_CATEGORIES = 100
_FAR = 3  # spans of the middle 98%, beyond its ends
_LARGEST = 1e300


@dataclass(frozen=True)
class Spread:
    """
    Attributes:
        name: the user's, for the column or link.
        kind: what is counted. "category" has categories; every other kind has numbers.
        marks: the common categories; or cuts between the numbers, the outermost far from any of them.
        blank: how many rows have no value.
        apart: how many have zero, or none of those categories.
        counts: how many have each category, or lie below, between and above the cuts.
        size: the geometric mean of the magnitudes, without the zeros.
    """

    name: str
    kind: str
    marks: tuple = ()
    blank: int = 0
    apart: int = 0
    counts: tuple[int, ...] = ()
    size: float = 0.0

    @classmethod
    def of(cls, name: str, kind: str, values: pl.Series) -> Self:
        """Learn the bins from these values, which are text or floats, and count them."""
        if kind != "category":
            numbers = values.to_numpy()
            return cls(name, kind, _cuts(numbers[np.isfinite(numbers) & (numbers != 0)])).recounted(values)
        # Categories are chosen on one half and counted on the other: the chosen were partly lucky.
        values = values.shuffle(seed=0)
        seen = values[::2].drop_nulls().alias("value").value_counts().filter(pl.col("count") >= 3)
        common = seen.sort("count", "value", descending=[True, False])["value"].head(_MOST_CATEGORIES)
        return cls(name, kind, tuple(common)).recounted(values[1::2])

    def recounted(self, values: pl.Series) -> Self:
        """Return the spread of other values over the same bins."""
        if self.kind == "category":
            codes = values.cast(pl.Enum(self.marks), strict=False).to_physical().drop_nulls().cast(pl.Int64)
            counts = np.bincount(codes.to_numpy(), minlength=len(self.marks))
            blank, size = values.null_count(), 0.0
        else:
            numbers = values.to_numpy()
            blank, numbers = (
                int((~np.isfinite(numbers)).sum()),
                numbers[np.isfinite(numbers) & (numbers != 0)],
            )
            counts = np.bincount(np.searchsorted(self.marks, numbers), minlength=len(self.marks) + 1)
            size = (
                float(f"{np.exp(np.log(np.abs(numbers)).mean()):.2g}") if len(numbers) >= _IN_A_BIN else 0.0
            )
        apart = len(values) - blank - int(counts.sum())
        return replace(self, blank=blank, apart=apart, counts=tuple(counts.tolist()), size=size)

    @property
    def binned(self) -> int:
        return sum(self.counts)

    @property
    def filled(self) -> int:
        return self.binned + self.apart

    @property
    def rows(self) -> int:
        return self.filled + self.blank

    @property
    def far_out(self) -> int:
        return self.counts[0] + self.counts[-1] if self.marks and self.kind != "category" else 0


def _cuts(numbers: np.ndarray) -> tuple[float, ...]:
    """Return cuts that lie between the values, and so are no row's own."""
    if len(numbers) < FEWEST:
        return ()
    ordered = np.sort(numbers).clip(-_LARGEST, _LARGEST)
    ends = ordered[(_CUTS * len(ordered)).astype(int).clip(_IN_A_BIN - 1, len(ordered) - _IN_A_BIN - 1)]
    above = np.unique(np.searchsorted(ordered, ends, "right"))
    above = above[above <= len(ordered) - _IN_A_BIN]
    span = 2 ** np.ceil(np.log2(ends[-1] - ends[0] or abs(ends[0]) / 8))
    low, high = span * (np.floor(ends[0] / span) - _FAR), span * (np.ceil(ends[-1] / span) + _FAR)
    inner = (ordered[above - 1] + ordered[above]) / 2
    return tuple(np.unique([low, *inner, high]).tolist())
