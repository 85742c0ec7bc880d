"""Sort the cells of any column into bins, and count how well the bins tell each class.

Throughout, `members` is a sparse (labelled rows, classes) indicator. Any further rows are unlabelled.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import polars.selectors as cs
from scipy.sparse import csr_array
from scipy.special import rel_entr

EMPTY = -np.inf
BEYOND_CHANCE = 9  # a log likelihood ratio: about one chance in 50,000
COMMON = 0.1  # the share of a class that makes a word common, or of the unlabelled rows a value
_CLASS_WORDS = 4  # a verdict comes in a few wordings, while honest prose tells its topic in many


@dataclass(frozen=True)
class Bins:
    """The bins of several columns. A common value has its own, and the others share with those next in order.

    Attributes:
        column, value: each bin's column, and its value, or NaN if it has several.
        known, rest: its numbers of labelled and of unlabelled rows.
        by_class: sparse (classes, bins) numbers of labelled rows.
        sizes, n_known, n_rest: the numbers of rows in each class, with a label, and without.
    """

    column: np.ndarray
    value: np.ndarray
    known: np.ndarray
    rest: np.ndarray
    by_class: csr_array
    sizes: np.ndarray
    n_known: int
    n_rest: int

    @property
    def is_value(self) -> np.ndarray:
        return ~np.isnan(self.value)

    @property
    def rest_share(self) -> np.ndarray:
        return self.rest / max(self.n_rest, 1)

    def total(self, amounts: np.ndarray) -> np.ndarray:
        """Sum an amount a bin over each column."""
        return np.bincount(self.column, amounts)


@dataclass(frozen=True)
class Calls:
    """How well each column calls each class. Every attribute is (columns, classes).

    Attributes:
        settled: whether it nearly settles the class.
        lift: the precision, on a scale from 0 at the class's share to 1.
        wrong, on_rest: the numbers of other labelled rows, and of unlabelled rows, that are called the class.
        expected: the share of all labelled rows that are.
        left: that share on the unlabelled rows, over `expected`.
    """

    settled: np.ndarray
    recall: np.ndarray
    lift: np.ndarray
    wrong: np.ndarray
    on_rest: np.ndarray
    expected: np.ndarray
    left: np.ndarray

    @property
    def exact(self) -> np.ndarray:
        return np.minimum(self.recall, self.lift) >= 0.97


def calls(bins: Bins, prior: np.ndarray) -> Calls:
    """Call a row a class if the other labelled rows in its bin are at least halfway to all being of it.

    A row's own label has no vote, so ids and free text cannot pass by memorising. `prior` holds the classes'
    shares before sampling.
    """
    counts, sizes, others = bins.by_class.tocoo(), bins.sizes, bins.n_known - bins.sizes
    inside, known, bar = counts.data, bins.known[counts.col], (1 + sizes[counts.row] / bins.n_known) / 2
    needed, shape = bar * np.maximum(known - 1, 1), (bins.column.max() + 1, len(sizes))
    right, wrong, on_rest = (
        np.bincount(bins.column[counts.col] * len(sizes) + counts.row, rows, np.prod(shape)).reshape(shape)
        for rows in (
            inside * (inside - 1 >= needed),
            (known - inside) * (inside >= needed),
            bins.rest[counts.col] * (inside >= bar * known),
        )
    )
    recall, false_rate = right / sizes, wrong / np.maximum(others, 1)
    expected = np.maximum(recall * prior + false_rate * (1 - prior), 1e-12)
    lift = 1 - false_rate / expected
    settled = (recall >= 0.25) & (lift >= 1 - recall / 3) & (others > 0)
    # The evidence is summed over the classes, since each of many may have only a few rows.
    strength = np.maximum(evidence(right, sizes, wrong, others) - np.log(len(sizes)), 0)
    settled &= (settled * strength).sum(axis=1, keepdims=True) >= BEYOND_CHANCE / 2
    return Calls(settled, recall, lift, wrong, on_rest, expected, on_rest / expected / max(bins.n_rest, 1))


def binned(cells: pl.DataFrame, members: csr_array) -> Bins:
    numbers = cells.with_columns(
        (cs.string() | cs.by_dtype(pl.Int128, pl.UInt128)).rank("dense"), cs.temporal().to_physical()
    ).to_numpy()
    numbers = np.ascontiguousarray(numbers.T, np.float64)
    numbers = np.where(np.isnan(numbers), EMPTY, numbers)
    (width, height), n_known, sizes = numbers.shape, members.shape[0], members.sum(axis=0)
    # A few bins to a small class.
    step = int(sizes[sizes >= 8].min(initial=min(64, max(8, sizes.max()))) // 4)
    order = np.argsort(numbers)
    ordered, is_known = np.sort(numbers), (order < n_known).ravel()
    starts = np.flatnonzero(np.c_[np.ones(width, bool), ordered[:, 1:] != ordered[:, :-1]])
    value, column, length = ordered.ravel()[starts], starts // height, np.diff(starts, append=numbers.size)
    known = np.add.reduceat(is_known, starts, dtype=np.int64)
    is_common = (known >= min(step, 4)) | (length - known > max(2, COMMON * (height - n_known)))
    own = is_common | (value == EMPTY)
    most = n_known // step + 1
    shared = column * most + (np.cumsum(known) - known - column * n_known) // step
    bin_of = np.where(own, np.cumsum(own) - 1 + width * most, shared)
    count, rows = width * most + own.sum(), order.ravel()[is_known]
    holders = csr_array((np.ones(len(rows)), rows, np.r_[0, np.cumsum(known)]), (len(known), n_known))
    by_value = (holders @ members).tocoo()
    by_class = csr_array((by_value.data, (by_value.col, bin_of[by_value.row])), (len(sizes), count))
    return Bins(
        np.r_[np.repeat(np.arange(width), most), column[own]],
        np.r_[np.full(width * most, np.nan), value[own]],
        np.bincount(bin_of, known, count),
        np.bincount(bin_of, length - known, count),
        by_class,
        sizes,
        n_known,
        height - n_known,
    )


def flattened(cells: pl.DataFrame) -> pl.DataFrame:
    """Write a list of items as text. Of a vector or anything deeper, take the first entry."""
    while nested := cells.select(cs.nested()).get_columns():
        cells = cells.with_columns(_unnested(column).alias(column.name) for column in nested)
    return cells


def _unnested(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Struct:
        return column.struct.unnest().to_series()
    items = column.arr.to_list() if column.dtype == pl.Array else column
    if (
        (inner := items.explode(empty_as_null=False).dtype).is_nested()
        or inner.is_float()
        or inner.is_temporal()
    ):
        return items.list.first()
    if inner in (pl.Binary, pl.Object):
        return items.list.len()
    return items.cast(pl.List(pl.String)).list.join(" ").replace("", None)


def telling_words(cells: pl.DataFrame, members: csr_array) -> pl.DataFrame:
    """Number each cell of text by its most telling word, or 0. The words come from the rows of `members`."""
    numbered = []
    for text in cells.head(members.shape[0]).select(cs.string()):
        is_varied = text.n_unique() > max(2, len(text) / 16)  # a few phrases have a bin each already
        if is_varied and text.str.contains(r"[\W_]").any() and (words := _best_words(text, members)):
            found = _plain(cells[text.name]).str.extract_all(rf"\b(?:{'|'.join(words)})\b")
            ranks = pl.element().replace_strict(words, range(1, len(words) + 1), default=None)
            numbered.append(found.list.eval(ranks).list.min().fill_null(0))
    return pl.DataFrame(numbered)


def _plain(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().str.replace_all("_", " ", literal=True)


def _best_words(text: pl.Series, members: csr_array) -> list[str]:
    n_known, sizes = len(text), members.sum(axis=0)
    uses = (
        _plain(text)
        .str.extract_all(r"\w+")
        .to_frame("word")
        .with_row_index("row")
        .explode("word", empty_as_null=False)
        .drop_nulls()
    )
    uses = uses.with_columns(code=pl.col("word").hash().rank("dense").cast(pl.Int64) - 1)
    rows, codes = uses["row"].to_numpy(), uses["code"].to_numpy()
    holds = csr_array((np.ones(len(uses), bool), (rows, codes)), (n_known, codes.max(initial=0) + 1))
    counts = (members.T @ holds).tocoo()
    inside, size, holders = counts.data, sizes[counts.row], holds.sum(axis=0)[counts.col]
    strength = evidence(inside, size, holders - inside, n_known - size)
    is_pure = 1 - inside / holders <= (1 - size / n_known) / 3
    telling = is_pure & (inside >= COMMON * size) & (strength >= np.log(holds.shape[1]) + 3)
    found = pl.DataFrame(
        {"of": counts.row, "code": counts.col, "recall": inside / size, "strength": strength}
    )
    found = found.filter(telling).sort("strength", descending=True, maintain_order=True)
    found = found.filter(pl.int_range(pl.len()).over("of") < _CLASS_WORDS)
    if not (np.bincount(found["of"], found["recall"]) >= 0.5).any():
        return []
    spelt = np.unique(codes, return_index=True)[1][found["code"]]
    return uses["word"][spelt].unique(maintain_order=True).to_list()


def evidence(
    some: np.ndarray, of: np.ndarray | int, other: np.ndarray, of_other: np.ndarray | int
) -> np.ndarray:
    """Return the log likelihood ratio for two shares being unequal, negative if the first is the smaller."""
    share = (some + other) / np.maximum(of + of_other, 1)
    ratio = sum(
        rel_entr(count, rows * share) + rel_entr(np.maximum(rows - count, 0), rows * (1 - share))
        for count, rows in ((some, of), (other, of_other))
    )
    return np.where(some * of_other > other * of, ratio, -ratio)
