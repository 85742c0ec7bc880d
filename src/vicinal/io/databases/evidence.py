"""Which table a column points at, as far as its name and its values show."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from vicinal.errors import InputError, flag
from vicinal.io.databases import names
from vicinal.io.databases.drafts import NONE, Draft, Drafts, spelled
from vicinal.io.databases.keys import can_be_ids, is_unique
from vicinal.io.formats import headers
from vicinal.io.formats.cells import GAPS, lossless
from vicinal.io.inference.ids import few, plain
from vicinal.io.inference.weighing import are_among, best_fits
from vicinal.text import listed

_SAMPLE_ROWS = 20_000
_CONTAINED = 0.9  # of a column's distinct values, where its name is little help
_FEW = 10  # so few small integers fit any table
_LONG = 100_000  # smaller numbers need a name like an id's
_MOST_OTHER_KEYS = 5


@dataclass(frozen=True)
class Fit:
    """How a column's distinct values lie among a key's.

    Attributes:
        share: of the values, those that the key has.
        reach: of the key's values, those up to the column's greatest. A true link reaches about all.
        is_telling: chance would not give such a share, as it does for small integers.
    """

    share: float
    count: int
    reach: float = 1.0
    is_telling: bool = False


class Ids:
    """A column's ids that are not blank, as sorted `codes`: whole numbers themselves, or hashes of text."""

    def __init__(self, column: pl.Series) -> None:
        if column.dtype.is_numeric():
            cells = column.cast(pl.Int64, strict=False).drop_nulls()
        else:
            text = column.cast(pl.String).str.strip_chars()
            cells = text.filter(~text.is_in(GAPS))
            if cells.head(100).str.contains(r"^-?\d").all():
                cells = lossless(plain(cells))
        self.is_text = not cells.dtype.is_integer()
        self.cells = cells.cast(pl.String) if self.is_text else cells
        self.codes = np.sort((self.cells.hash() if self.is_text else cells).to_numpy())


@dataclass(eq=False)
class Target:
    """A column that others may point at."""

    draft: Draft
    column: str

    @property
    def is_key(self) -> bool:
        return self.draft.key == (self.column,)

    @property
    def name(self) -> str:
        return self.draft.name if self.is_key else spelled(self.draft.name, (self.column,))

    @cached_property
    def ids(self) -> Ids:
        return Ids(self.draft.frame[self.column])

    def fit(self, values: Ids, loosely: bool) -> Fit:
        """`values` are distinct. `loosely` accepts any spelling, which takes longer."""
        size, count = len(values.codes), 0
        if not size or not len(ids := self.ids.codes):
            return Fit(0, size)
        if values.is_text == self.ids.is_text:
            places = np.searchsorted(ids, values.codes).clip(max=len(ids) - 1)
            found = ids[places] == values.codes
            if not values.is_text:
                return _fit_of_numbers(values.codes, ids, places[found], found)
            count = int(found.sum())
        if loosely and count < size / 2:
            count = int(are_among(values.cells, self.ids.cells).sum())
        return Fit(count / size, size, is_telling=count > 2)


def _fit_of_numbers(values: np.ndarray, ids: np.ndarray, places: np.ndarray, found: np.ndarray) -> Fit:
    count = int((found | ((values != 0) & (values != -1))).sum())  # those two often stand for "none"
    if not len(places):
        return Fit(0, count)
    first, last = int(places[0]), int(places[-1])
    density = (last - first + 1) / (int(ids[last]) - int(ids[first]) + 1)
    is_far = len(places) > _FEW and ids[0] >= 10 * len(ids) + 10_000  # a range of its own
    is_telling = is_far or (density < 0.5 and (len(places) - 2) * math.log10(density) < -6)
    return Fit(len(places) / count, count, (last + 1) / len(ids), bool(is_telling))


def targets_in(drafts: Drafts) -> list[Target]:
    """Return the keys, and other columns of unique text, such as a code or an email address."""
    targets = []
    for draft in drafts.values():
        texts = [name for name in draft.free if draft.frame[name].dtype == pl.String]
        unique = [name for name in texts[:_MOST_OTHER_KEYS] if is_unique(draft.frame[name].to_frame())]
        numbers = [
            name for name in draft.free if names.closeness(name, draft.name) == 3 and name not in texts
        ]
        unique += [
            name for name in numbers if can_be_ids(draft.frame[name]) and is_unique(draft.frame[[name]])
        ]
        own = draft.key if len(draft.key) == 1 else ()
        targets += [Target(draft, name) for name in dict.fromkeys([*own, *unique])]
    return targets


def parent_of(child: Draft, column: str, targets: list[Target]) -> Target | None:
    """Return what a column evidently points at. Ask if it fits several tables alike."""
    if not can_be_ids(child.frame[column]) or names.is_amount(column) or column in headers.ROW_NUMBERS:
        return None
    values = sample_of_ids(child.frame[column])
    targets = [one for one in targets if (one.draft, one.column) != (child, column)]
    if child.key == (column,) and (not names.stem(column) or names.closeness(column, child.name) == 3):
        # Its own ids point elsewhere only if they are too distinctive to be a count of its rows.
        keys = [one for one in targets if one.is_key and _outranks(one.draft, child)]
        return _one_of([one for one in keys if _is_plain_from_values(one.fit(values, False))], child, column)
    return _by_name(child, column, values, targets) or _by_values(child, column, values, targets)


def sample_of_ids(column: pl.Series) -> Ids:
    filled = column.drop_nulls()
    return Ids(filled.gather_every(len(filled) // _SAMPLE_ROWS + 1).unique(maintain_order=True))


def _outranks(parent: Draft, child: Draft) -> bool:
    """Of two tables with one key, the parent has more rows, or else the shorter name."""
    one, other = ((-draft.frame.height, len(draft.name), draft.name) for draft in (parent, child))
    return one < other


def closeness(child: Draft, column: str, target: Target) -> int:
    """Say how plainly a column's name points at a target, from 4 down to 0."""
    close, own = names.closeness(column, target.draft.name), names.stem(column)
    theirs = names.stem(target.column)
    is_same = "".join(names.words(column)) == "".join(names.words(target.column))
    if not target.is_key and target.draft is child:
        return 0
    if not target.is_key:
        is_code = names.may_be_id(column) or names.words(column) in (("email",), ("username",), ("sku",))
        is_spelled_out = names.words(column) == names.table_words(target.draft.name) + names.words(
            target.column
        )
        return 2 if is_spelled_out else int(close == 3 or bool(is_same and own and is_code))
    if target.draft is child:
        return 2 * (close == 2 or bool(theirs and own != theirs and own[-len(theirs) :] == theirs))
    if is_same and own and own != ("name",):
        is_shared = child.key == (column,) and not close and not _outranks(target.draft, child)
        return 0 if is_shared else 3 + (close == 3)
    ends_alike = theirs and names.may_be_id(target.column) and own[-1:] == theirs[-1:] and len(theirs[-1]) > 1
    return max(close, int(bool(ends_alike and names.may_be_id(column))))


def _by_name(child: Draft, column: str, values: Ids, targets: list[Target]) -> Target | None:
    close = {target: level for target in targets if (level := closeness(child, column, target))}
    fits = {target: target.fit(values, loosely=target.is_key) for target in close}

    def is_plain(target: Target) -> bool:
        fit = fits[target]
        if not fit.count or not len(target.ids.codes):
            return names.says_id(column) or close[target] > 2
        if names.says_id(column) or close[target] == 4:
            return fit.share >= (0.1 if close[target] > 2 else 0.5)
        is_likely = fit.is_telling or fit.reach >= 0.5 or (close[target] > 1 and fit.count > _FEW)
        return fit.share >= (0.5 if fit.is_telling or names.may_be_id(column) else _CONTAINED) and is_likely

    def rank(target: Target) -> tuple[int, int]:  # "order_item_id" names order_items rather than items
        return close[target], len(names.table_words(target.draft.name)) * (close[target] == 2)

    if likely := [target for target in close if is_plain(target)]:
        best = [target for target in likely if rank(target) == max(map(rank, likely))]
        best = [
            target for target in best if fits[target].share >= max(fits[one].share for one in best) - 0.02
        ]
        if len({target.column for target in best}) == 1 and names.stem(best[0].column):
            best = [target for target in best if not any(_outranks(one.draft, target.draft) for one in best)]
        return _one_of(best, child, column)
    named = [target for target in close if close[target] > 2 and names.says_id(column)]
    if named and not any(_is_plain_from_values(target.fit(values, False)) for target in targets):
        where = spelled(child.name, (column,))
        raise InputError(
            f"{where} is named after {named[0].name}, but they share almost no id: it has "
            f"{few(values.cells)}, and {named[0].column!r} has {few(named[0].ids.cells)}. Spell the ids "
            f"alike. If it is no link, pass {flag('link', f'{where}={NONE}')}."
        )
    return None


def _is_plain_from_values(fit: Fit) -> bool:
    return fit.is_telling and fit.share >= _CONTAINED


def _by_values(child: Draft, column: str, values: Ids, targets: list[Target]) -> Target | None:
    own = {*names.words(column)}
    has_role = bool(own & (names.SELF_ROLES | names.PERSON_ROLES | names.ENDS | {"via"}))
    is_id, is_text = names.may_be_id(column), values.is_text
    is_long = len(values.codes) > _FEW and values.codes[-1] > _LONG
    if not len(values.codes) or not (is_text or is_id or has_role or is_long):
        return None
    fits = {target: target.fit(values, False) for target in targets if target.ids.is_text == is_text}
    fits = {target: fit for target, fit in fits.items() if fit.share >= _CONTAINED}
    is_unique_here = child.frame.height > 1 and len(values.codes) == min(
        child.frame[column].count(), _SAMPLE_ROWS
    )

    def is_distinctive(target: Target) -> bool:
        if not target.is_key:
            return (is_id or has_role or fits[target].count > 2 * _FEW) and not is_unique_here
        return child.key != (column,) or _outranks(target.draft, child)

    if telling := [target for target in fits if fits[target].is_telling and is_distinctive(target)]:
        telling = [target for target in telling if target.is_key] or telling
        return _one_of(best_fits({target: 1 / len(target.ids.codes) for target in telling}), child, column)
    fits = {target: fit for target, fit in fits.items() if target.is_key}
    if child.key == (column,) or not (is_id or _is_only_a_role(column)):
        return None
    if has_role:
        return _by_role(child, column, fits)
    return _by_range(child, column, fits) if names.says_id(column) else None


def _is_only_a_role(column: str) -> bool:
    """Accept "ReportsTo", "source" and "created_by", but not "home_score" or "days_to_pay"."""
    own, roles = names.words(column), names.SELF_ROLES | names.PERSON_ROLES | names.ENDS
    return all(word in roles or word.isdigit() for word in own) or own[-1:] in (("by",), ("via",))


def _by_role(child: Draft, column: str, fits: dict[Target, Fit]) -> Target | None:
    """Small integers fit many tables, so the part that a column plays must single one out."""
    own = {*names.stem(column)}
    if names.stem(column)[-1] in names.THINGS - names.PERSON_ROLES:  # "source_type_id"
        return None

    def among(kinds: frozenset[str]) -> list[Target]:
        return [target for target in fits if kinds & {*names.table_words(target.draft.name)[-1:]}]

    itself = [target for target in fits if target.draft is child]
    is_person = bool(own & names.PERSON_ROLES or own & names.PEOPLE)
    if itself and own & names.SELF_ROLES and (not is_person or itself[0] in among(names.PEOPLE)):
        return itself[0]
    if "via" in own:
        verb = names.words(column)[0]
        return _one_of([one for one in fits if one.draft.name.casefold().startswith(verb)], child, column)
    if people := (own & names.STAFF and among(names.STAFF)) or (is_person and among(names.PEOPLE)):
        return _one_of(best_fits({target: fits[target].reach for target in people}), child, column)
    others = {one: fit.reach for one, fit in fits.items() if one.draft is not child and not own & names.STAFF}
    has_partner = sum(map(_is_only_a_role, child.frame.columns)) > 1
    likely = [
        one for one in best_fits(others) if fits[one].count > _FEW or (has_partner and others[one] > 0.5)
    ]
    return _one_of(likely, child, column)


def _by_range(child: Draft, column: str, fits: dict[Target, Fit]) -> Target | None:
    """Ids that name no table point at one whose range they fill, or else at one that is absent."""
    kind = {*names.stem(column)[-1:]}
    filled = [
        target
        for target, fit in fits.items()
        if target.draft is not child and fit.count > 2 * _FEW and fit.reach > 1 - 3 / fit.count - 0.01
    ]
    kinds = {target: {*names.table_words(target.draft.name)[-1:]} for target in filled}
    if people := [target for target in filled if kind & names.PEOPLE and kinds[target] & names.PEOPLE]:
        return _one_of(people, child, column)
    known = names.PEOPLE | names.THINGS | names.EVENTS
    if doubtful := [target for target in filled if not (kind & known and kinds[target] & known)]:
        raise _question(doubtful, child, column)
    return None


def _one_of(targets: list[Target], child: Draft, column: str) -> Target | None:
    if len(targets) > 1:
        raise _question(targets, child, column)
    return targets[0] if targets else None


def _question(targets: list[Target], child: Draft, column: str) -> InputError:
    where = spelled(child.name, (column,))
    return InputError(
        f"The values of {where} fit the ids of {listed([target.name for target in targets])}, and its name "
        f"does not settle it. Say what it points at, as in {flag('link', f'{where}={targets[0].name}')}. "
        f"If it is no link, pass {flag('link', f'{where}={NONE}')}."
    )
