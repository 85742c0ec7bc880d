"""How columns of numbers go with one another, and with the labels. A mix-up changes that, if no spread."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from vicinal.features.drift.changes import Change
from vicinal.features.drift.spreads import FEWEST

_MOST_COLUMNS = 100
_MOST_ROWS = 1500
_LEAST = 0.3  # in rank correlation, and in its change
_SURE = 5.0  # standard errors


@dataclass(frozen=True)
class Pairing:
    """The rank correlation over `rows` rows of a column with another, or with one output of the labels."""

    name: str
    partner: str | int
    correlation: float
    rows: int


def pairings_of(numbers: dict[str, pl.Series], targets: np.ndarray) -> tuple[Pairing, ...]:
    """Return each column's closest other column and output. `targets` has NaN where there is no label."""
    return tuple(
        Pairing(name, partners[closest], round(float(row[closest]), 2), rows)
        for partners, table, rows in _correlations(numbers, targets)
        for name, row in zip(numbers, np.nan_to_num(table), strict=False)
        if abs(row[closest := int(np.abs(row).argmax())]) >= _LEAST
    )


def unpaired(
    pairings: tuple[Pairing, ...], numbers: dict[str, pl.Series], targets: np.ndarray
) -> Iterator[Change]:
    names = [*numbers]
    for partners, table, rows in _correlations(numbers, targets):
        for old in (each for each in pairings if each.partner in partners):
            now = table[names.index(old.name), partners.index(old.partner)]
            gap = np.ptp(np.arctanh(np.clip([old.correlation, now], -0.99, 0.99)))
            if abs(now - old.correlation) >= _LEAST and gap >= _SURE * np.sqrt(1 / old.rows + 1 / rows):
                others = [old.partner] if isinstance(old.partner, str) else []
                yield Change(
                    (old.name, *others),
                    "pairing",
                    f"The column {old.name!r} no longer goes with "
                    f"{repr(old.partner) if others else 'the known labels'} as it did: their rank "
                    f"correlation is {now:z.2f}, against {old.correlation:.2f} in training.",
                )


def _correlations(
    numbers: dict[str, pl.Series], targets: np.ndarray
) -> Iterator[tuple[list, np.ndarray, int]]:
    """Yield partners, (columns, partners) correlations and the number of rows: among columns, then labels."""
    if len(targets) < FEWEST or not (names := [*numbers][:_MOST_COLUMNS]):
        return
    table = pl.DataFrame({name: numbers[name] for name in names})
    own = _ranks(table.gather_every(len(table) // _MOST_ROWS + 1))
    yield names, (own.T @ own) * (1 - np.eye(len(names))), len(own)
    if len(known := np.flatnonzero(~np.isnan(targets[:, 0]))) >= FEWEST:
        known = known[:: len(known) // _MOST_ROWS + 1]
        outputs = _ranks(pl.DataFrame(targets[known, :_MOST_COLUMNS], orient="row"))
        yield [*range(outputs.shape[1])], _ranks(table[known]).T @ outputs, len(known)


def _ranks(table: pl.DataFrame) -> np.ndarray:
    """Return centred ranks of length one; NaN for a constant column. A gap takes the middle rank."""
    ranks = table.select(pl.all().fill_nan(None).rank()).to_numpy()
    centred = np.nan_to_num(ranks - (np.isfinite(ranks).sum(axis=0) + 1) / 2)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, np.nan)
