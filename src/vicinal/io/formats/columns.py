"""Give a column of text the type that most of its cells have."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import polars as pl

from vicinal.errors import InputError
from vicinal.io.formats import dates, lists, numerals
from vicinal.io.formats.cells import GAPS, TEXT, flag
from vicinal.io.formats.dates import ORDERS
from vicinal.io.formats.numerals import MARKS
from vicinal.text import counted

_SLIP_SHARE = 0.02
_FEW_CATEGORIES = 32
_PROBED_CELLS = 60
_CHOICES = {"numbers": MARKS, "dates": ORDERS}


@dataclass(frozen=True)
class Reading:
    """A column as one kind of value, with null for the cells that are not of it.

    Attributes:
        rival: the values under the other notation, if the cells leave that open.
    """

    kind: str
    values: pl.Series
    notation: str | None = None
    rival: pl.Series | None = None


@dataclass
class Typist:
    """Types the columns of one table, and adds to its `notation` and `remarks`.

    Attributes:
        untyped: text may stand for numbers and flags. Dates and lists are looked for in any table.
        lenient: cells that misfit become gaps. Otherwise one of them keeps its column as text.
    """

    name: str
    notation: dict[str, str]
    remarks: dict[str, str]
    untyped: bool
    semicolons: bool
    lenient: bool

    def typed(self, columns: list[pl.Series]) -> list[pl.Series]:
        """Return those of the text columns that have a better type."""
        texts = {}
        for column in columns:
            if lists.is_declared(column.name) and not column.dtype.is_nested():
                column = column.cast(pl.String)  # arrays of one item each look like plain values
            if column.dtype == pl.String and self.notation.get(column.name) != TEXT:
                texts[column.name] = column
            elif self.semicolons and column.dtype.is_float() and (column % 1 != 0).any():
                self.notation.setdefault(column.name, MARKS[0])
        found = {name: reading for name, text in texts.items() if (reading := self._best(text))}
        shown = {one.notation for one in found.values() if one.rival is None} | {*self.notation.values()}
        return [self._settled(texts[name], reading, shown) for name, reading in found.items()]

    def _best(self, column: pl.Series) -> Reading | None:
        if lists.is_declared(column.name):
            return Reading("lists", lists.declared(_without_gaps(column)))
        readers = list(self._likely_readers(column))
        if not readers:
            return None
        text = _without_gaps(column)
        slips = _slips(text)
        best = None
        for read in readers:
            reading = read(text)
            if best is None or reading.values.count() > best.values.count():
                best = reading
            if best.values.count() >= max(text.count() - slips, text.count() / 2 + 0.5):
                break
        assert best is not None
        fitting = best.values.count()
        misfits = text.count() - fitting
        if misfits and not self.lenient:
            return None
        if fitting and self.notation.get(column.name) in _CHOICES.get(best.kind, ()):
            return best
        is_category = misfits > slips and text.n_unique() <= min(
            _FEW_CATEGORIES, text.count() / 2
        )  # 1, 2, 3+
        is_code = best.kind == "numbers" and (
            numerals.are_codes(text) or (misfits and numerals.are_named_codes(best.values.alias(text.name)))
        )
        return None if fitting <= misfits or is_category or is_code else best

    def _likely_readers(self, column: pl.Series) -> Iterator[Callable[[pl.Series], Reading]]:
        """Yield the readers that a glance at a few cells does not rule out."""
        probe = Counter(_probe(column))
        stated = self.notation.get(column.name)
        for read, pattern, may_apply, is_stated in (
            (_numbers, r"\W*([A-Za-z]{0,3}\W*|[\w.]+\(\W*)\d[^:]*$", self.untyped, stated in MARKS),
            (_flags, r"(?i)(true|false)$", self.untyped, False),
            (_dates, r"([A-Za-z]+\W+){0,2}\d+\w*\W+(of )?\w+(\W+\d|$)", True, stated in ORDERS),
            (_times, r"(\d+ days?,? )?\d+:\d\d", True, False),
            (
                _vectors,
                r"[\[({]|[\w.]+\(|[-+.\d][-+.\deE]*[\s,;|]+[-+.\d]",
                not numerals.is_named_like_codes(column.name),
                False,
            ),
            (_words, r"\[", True, False),
        ):
            if may_apply and (
                is_stated
                or 4 * sum(probe[cell] for cell in filter(re.compile(pattern).match, probe)) > probe.total()
            ):
                yield read

    def _settled(self, column: pl.Series, reading: Reading, shown: set[str | None]) -> pl.Series:
        """Return the values, once any doubt is settled. `shown` has the notations of the other columns."""
        name, values, text = column.name, reading.values, _without_gaps(column)
        if reading.rival is not None:
            choices = _CHOICES[reading.kind]
            chosen = self.notation.get(name)
            chosen = chosen if chosen in choices else self._likelier(text, reading, shown)
            values = values if chosen == reading.notation else reading.rival
            self.notation[name] = chosen
        elif reading.notation:
            if self.notation.get(name, reading.notation) != reading.notation:
                self.remarks[name] = (
                    f"The column {name!r} was read as {reading.notation!r}, since its cells rule out "
                    f"{self.notation[name]!r}."
                )
            self.notation[name] = reading.notation
        if reading.kind == "lists of numbers":
            values = self._whole_vectors(text, values)
        if len(odd := text.filter(values.is_null()).drop_nulls()):
            examples = ", ".join(repr(cell[:60]) for cell in odd.unique(maintain_order=True).head(4))
            self.remarks[name] = (
                f"The column {name!r} holds {reading.kind}, so {counted(len(odd), 'other cell')} "
                f"became empty: {examples}{' and more' * (odd.n_unique() > 4)}."
            )
        return values.alias(name)

    def _likelier(self, text: pl.Series, reading: Reading, shown: set[str | None]) -> str:
        """Choose between two notations that both fit a column, or ask."""
        choices = _CHOICES[reading.kind]
        doubtful = text.filter(reading.values != reading.rival)
        if choices == ORDERS:
            if doubtful.str.contains(r"^\d+\.\d+\.").all():  # where dates have dots, the day comes first
                return ORDERS[0]
            if len(others := shown.intersection(ORDERS)) == 1:
                return str(others.pop())
            question = "may have the day or the month first"
        else:
            if mark := self._likelier_mark(text, doubtful, shown):
                return mark
            question = "may have a decimal point or a dot between thousands"
        first, second = (
            f"notation.{json.dumps(text.name, ensure_ascii=False)} = {json.dumps(choice)}"
            for choice in choices
        )
        raise InputError(
            f"{self.name}: in the column {text.name!r}, {doubtful[0]!r} {question}. Pass --schema a file "
            f"with the line {first} or {second}, or pass --ignore {text.name!r}."
        )

    def _likelier_mark(self, text: pl.Series, doubtful: pl.Series, shown: set[str | None]) -> str | None:
        has_dots = "." in doubtful[0]
        if MARKS[1] in shown and (self.semicolons or MARKS[0] not in shown):
            return MARKS[1]
        if not has_dots:
            return MARKS[self.semicolons and MARKS[0] not in shown]
        whole = text.filter(text.str.contains(r"^\D*[1-9]\d*\D*$"))
        if whole.is_empty() or whole.str.contains(r"\d{4}").any() or MARKS[0] in shown:
            return MARKS[0]
        if not self.semicolons:
            return None if min(whole.n_unique(), doubtful.n_unique()) >= 5 else MARKS[0]
        # Whoever writes 864 and not 864.000 would not write 63.510 for 63.51.
        if not doubtful.str.contains(r"0\D*$").any():
            return None
        self.remarks[text.name] = (
            f"In the column {text.name!r}, a dot as in {doubtful[0]!r} was taken to mark thousands."
        )
        return MARKS[1]

    def _whole_vectors(self, text: pl.Series, values: pl.Series) -> pl.Series:
        """Empty the odd vector of another length than the rest."""
        if text.str.contains(lists.CUT_SHORT).any():
            self.remarks[text.name] = (
                f"The lists in the column {text.name!r} were saved with '...' for most of their numbers. "
                "Save them in full, or as Parquet."
            )
        lengths = values.list.len().replace(0, None)
        if not (self.lenient and values.dtype == pl.List(pl.Float64) and lengths.count() >= 10):
            return values
        is_odd = (lengths != lengths.drop_nulls().mode()[0]).fill_null(False)
        if is_odd.sum() > _slips(lengths):
            return values
        return pl.select(pl.when(~is_odd).then(values)).to_series()


def _probe(column: pl.Series) -> list[str]:
    """Return the start of a few filled cells, from all over a column."""
    step = len(column) // _PROBED_CELLS + 1
    cells = [cell.strip()[:60] for cell in column.gather_every(step) if cell and cell.strip() not in GAPS]
    if (
        len(cells) < _PROBED_CELLS / 4
        and step > 1
        and len(filled := _without_gaps(column).drop_nulls()) < len(column)
    ):
        return _probe(filled)
    return cells


def _without_gaps(column: pl.Series) -> pl.Series:
    text = column.str.strip_chars()
    return text.set(text.is_in(GAPS), None)


def _slips(column: pl.Series) -> float:
    """Return how many odd cells are no more than typing errors."""
    return max(1, _SLIP_SHARE * column.count())


def _either(kind: str, both: pl.DataFrame) -> Reading:
    """Return the reading under the notation that fits more cells."""
    best, other = sorted(both, key=lambda values: -values.count())
    if best.equals(other):
        return Reading(kind, best)
    dissent = (other.is_not_null() & best.is_null()).sum()
    is_open = (best != other).any() and (best.count() == other.count() or dissent > _slips(best))
    # A cell that only the other notation fits, such as 0,5 among 1.5 and 2.5, is itself beyond doubt.
    return Reading(kind, best.fill_null(other), best.name, other.fill_null(best) if is_open else None)


def _numbers(text: pl.Series) -> Reading:
    reading = _either("numbers", numerals.readings(text))
    is_whole = text.filter(reading.values.is_not_null()).str.contains(r"^-?\d{1,15}$").all()
    return replace(reading, values=reading.values.cast(pl.Int64)) if is_whole else reading


def _flags(text: pl.Series) -> Reading:
    return Reading("true and false", pl.select(flag(pl.lit(text))).to_series())


def _dates(text: pl.Series) -> Reading:
    return _either("dates", dates.readings(text))


def _times(text: pl.Series) -> Reading:
    return Reading("times", dates.times_of_day(text))


def _vectors(text: pl.Series) -> Reading:
    return Reading("lists of numbers", lists.vectors(text))


def _words(text: pl.Series) -> Reading:
    return Reading("lists", lists.words(text))
