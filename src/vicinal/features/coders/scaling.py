"""Numbers on any scale to numbers on a scale of about one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

LIMIT = 8.0  # no scaled value lies further from zero
_MAX_SKEW = 2.0  # that of an exponential distribution
_MAX_PILE = 0.1  # the share of a column's values that may equal its least, or its greatest
_NORMAL_SCORES = np.linspace(-4, 4, 65)
_LARGEST = 1e307  # the difference of two such values is still finite


@dataclass(frozen=True, eq=False)
class Curve:
    """A rising, piecewise linear map from a column's values to the normal scores of their ranks."""

    position: int
    values: np.ndarray
    scores: np.ndarray

    @classmethod
    def fit(cls, position: int, ordered: np.ndarray) -> Self:
        ranks = np.rint(ndtr(_NORMAL_SCORES) * (len(ordered) - 1)).astype(int)
        ranks[[0, -1]] = 0, -1
        values, tied = np.unique(ordered[ranks], return_inverse=True)
        # Tied values share the score of their typical rank, and most ranks lie near the middle.
        density = np.exp(-(_NORMAL_SCORES**2) / 2)
        return cls(position, values, np.bincount(tied, density * _NORMAL_SCORES) / np.bincount(tied, density))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self.values, self.scores)


@dataclass(frozen=True, eq=False)
class Scaling:
    """Scales each column of a table, in which NaN is a gap.

    A column of two values becomes 0 and 1. Any other is standardised: linearly if it is well behaved,
    by rank if it has a heavy tail, outliers or a pile at one end. A gap takes the column's mean.

    Attributes:
        varying: the positions of the columns that are not constant. The rest are dropped, and the other
            attributes count from the columns that remain.
        fill: the scaled value of a gap.
        gapped: the columns whose gaps get an indicator. Columns that have the same gaps share one.
    """

    varying: np.ndarray
    curves: tuple[Curve, ...]
    center: np.ndarray
    spread: np.ndarray
    fill: np.ndarray
    gapped: np.ndarray

    @classmethod
    def fit(cls, sample: np.ndarray, extremes: np.ndarray | None = None) -> Self:
        """Learn from (rows, columns) values. `extremes` holds the whole table's minima and maxima."""
        varying: list[int] = []
        curves, lines = [], []
        gapped: dict[bytes, int] = {}
        for position, column in enumerate(sample.T):
            gaps = np.isnan(column)
            values = column[np.isfinite(column)]
            if extremes is not None and (values == values[:1]).all():  # the sample may miss a rare value
                values = np.append(values, extremes[np.isfinite(extremes[:, position]), position])
            values = np.sort(values).clip(-_LARGEST, _LARGEST)
            if not len(values) or (values[0] == values[-1] and not gaps.any()):
                continue
            if gaps.any():
                gapped.setdefault(np.packbits(gaps).tobytes(), len(varying))
            if _needs_curve(values):
                curves.append(Curve.fit(len(varying), values))
                values = curves[-1](values)
            lines.append(_line(values))
            varying.append(position)
        center, spread, fill = np.reshape(lines, (-1, 3)).T.copy()
        marked = np.array([*gapped.values()], int)
        return cls(np.array(varying, int), tuple(curves), center, spread, fill, marked)

    @classmethod
    def identity(cls, means: np.ndarray) -> Self:
        """Return the scaling that only fills gaps and clips."""
        width = len(means)
        return cls(np.arange(width), (), np.zeros(width), np.ones(width), means, np.empty(0, int))

    @property
    def origins(self) -> np.ndarray:
        """For each feature, the position of the column that it comes from."""
        return np.concatenate([self.varying, self.varying[self.gapped]])

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return (rows, features) float32: the scaled columns, then the gap indicators."""
        return self.of_varying(values[:, self.varying].astype(np.float64, copy=False))

    def of_varying(self, values: np.ndarray) -> np.ndarray:
        """The same, given only the varying columns, as float64 that may be overwritten."""
        gaps = np.isnan(values)
        for curve in self.curves:
            values[:, curve.position] = curve(values[:, curve.position])
        with np.errstate(over="ignore"):
            values -= self.center
            values /= self.spread
        np.copyto(values, self.fill, where=gaps)
        return np.hstack([values.clip(-LIMIT, LIMIT, out=values), gaps[:, self.gapped]], dtype=np.float32)


def _line(ordered: np.ndarray) -> tuple[float, float, float]:
    """Return a column's centre, its spread, and the scaled value of its mean."""
    low, extent = ordered[0], ordered[-1] - ordered[0]
    if not extent:
        return low, max(abs(low), 1), 0
    unit = (ordered - low) / extent  # so that no square overflows
    if _n_distinct(ordered) == 2:
        return low, extent, unit.mean()
    return low + unit.mean() * extent, unit.std() * extent, 0


def _needs_curve(ordered: np.ndarray) -> bool:
    if (distinct := _n_distinct(ordered)) <= 2:
        return False
    center, spread, _ = _line(ordered)
    scores = (ordered - center) / spread
    pile = max(np.mean(ordered == ordered[0]), np.mean(ordered == ordered[-1]))
    return bool(
        max(-scores[0], scores[-1]) > LIMIT
        or abs(np.mean(scores * scores * scores)) > _MAX_SKEW
        or (pile > _MAX_PILE and distinct > 3 / _MAX_PILE)
    )


def _n_distinct(ordered: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(np.diff(ordered)))
