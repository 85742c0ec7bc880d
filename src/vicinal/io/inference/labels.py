"""From a column of labels to classes and their codes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import polars as pl

from vicinal.errors import InputError
from vicinal.graph.labels import Labels
from vicinal.io.inference.ids import few, in_order, plain, positions_in

MAX_CLASSES = 1_000
_MAY_MEAN_NO_LABEL = re.compile(
    r"None|(?i:#?n/?a|<na>|nan|null|\\n|\?+|\.|-+|tbd|unknown|(un|not )labell?ed|missing)"
)


def read_classes(
    column: pl.Series, unlabelled: Iterable[Any] = (), name: str = "The table"
) -> tuple[Labels, list[str]]:
    """Return the classes in `column`, and notes. Empty cells, and the values in `unlabelled`, have none."""
    where = f"{name}: the label column {column.name!r}"
    column = _one_a_cell(column, where)
    text = column.cast(pl.String)
    spellings = (
        text.drop_nulls()
        .rename("text")
        .value_counts()
        .sort(-pl.col("count").cast(int), pl.col("text").str.len_chars(), "text")
    )
    visible = spellings["text"].str.normalize("NFKC").str.replace_all(r"[\u{200b}\u{feff}]", "")
    spellings = spellings.with_columns(plain=plain(visible))
    answers = plain(pl.Series([str(value) for value in unlabelled], dtype=pl.String)).str.to_lowercase()
    spellings = spellings.filter(~pl.col("plain").str.to_lowercase().is_in([*answers, ""]))
    _check_are_classes(spellings, len(column), where)
    usual, notes = _usual_spellings(spellings)
    _check_single(set(usual.values()), where)
    if doubtful := _placeholders(set(usual.values())):
        listed = " and ".join(map(repr, doubtful))
        mend = " ".join(f"--unlabelled {value!r}" for value in doubtful)
        if answers.is_empty() and spellings["count"].sum() == len(column):
            raise InputError(
                f'{where} has no empty cell, but has {listed}. Does that mean "no label"? '
                f"If so, pass {mend}. If it is a real class, pass --unlabelled ''."
            )
        if "" not in answers:
            notes.append(f'The label {listed} is read as a class. If it means "no label", pass {mend}.')
    names = in_order(pl.Series(column.name, list(set(usual.values())), pl.String))
    codes = positions_in(text.replace_strict(usual, default=None, return_dtype=pl.String), names)
    if column.dtype == pl.String:
        classes = names
    elif column.dtype in (pl.Categorical, pl.Enum):
        classes = names if (typed := names.cast(column.dtype, strict=False)).has_nulls() else typed
    else:
        classes = column.gather(positions_in(names, text))
    return Labels(codes, classes), notes


def _placeholders(classes: set[str]) -> list[str]:
    """Return the classes that may mean "no label". Beside a plus sign, a dash is a minus."""
    signed = any(set(name) == {"+"} for name in classes)
    return sorted(
        name for name in classes if _MAY_MEAN_NO_LABEL.fullmatch(name) and not (signed and name[0] == "-")
    )


def _one_a_cell(column: pl.Series, where: str) -> pl.Series:
    if column.dtype in (pl.List, pl.Array):
        column = column.arr.to_list() if column.dtype == pl.Array else column
        if len(several := column.filter(column.list.len() > 1)):
            raise _several_labels(where, several[0].to_list())
        column = column.list.first()
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(f"{where} holds {column.dtype} values. Labels must be words, numbers or flags.")
    return column.fill_nan(None) if column.dtype.is_float() else column


def _check_are_classes(spellings: pl.DataFrame, rows: int, where: str) -> None:
    """Refuse measurements and names, which are no classes."""
    values = spellings["plain"].unique(maintain_order=True)
    distinct, known = len(values), int(spellings["count"].sum())
    numbers = (
        values.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).drop_nulls().drop_nans()
    )
    if len(numbers) > max(0.9 * distinct, 4 * values.str.contains(",").any()):  # "1,2" may be two labels
        most = min(30, max(2, known / 2)) if (numbers % 1 != 0).any() else max(30, known / 2)
        if distinct > most:
            raise InputError(
                f"{where} holds continuous numbers ({distinct:,} values, such as {few(values, 3)}), and "
                "vicinal predicts classes. Cut the numbers into a few ranges, or name another column."
            )
    if distinct > max(20, 0.9 * known, rows / 2):
        raise InputError(
            f"{where} differs on nearly every row ({few(values, 3)}), so it holds names, not classes. "
            "Name the column of classes with --label."
        )
    if distinct > MAX_CLASSES:
        raise InputError(
            f"{where} has {distinct:,} classes, and the limit is {MAX_CLASSES:,}. Merge the rare ones."
        )


def _usual_spellings(spellings: pl.DataFrame) -> tuple[dict[str, str], list[str]]:
    """Map each spelling, given commonest first, to that of its class, and describe the merges."""
    usual: dict[str, str] = {}
    heads: dict[str, list[tuple[str, str, int]]] = defaultdict(list)
    strays = []
    for text, count, bare in spellings.iter_rows():
        rivals = heads[" ".join(bare.casefold().split()).removesuffix(".")]
        same = [head for head, spelled, many in rivals if _is_stray(bare, spelled, count, many)]
        if same:
            strays.append(f"{text!r} as {same[0]!r} ({count:,})")
        else:
            rivals.append((text.strip(), bare, count))
        usual[text] = same[0] if same else text.strip()
    more = ", ..." if len(strays) > 8 else "."
    return usual, [f"Stray spellings of a label were merged: {', '.join(strays[:8])}{more}"] if strays else []


def _is_stray(spelling: str, commoner: str, count: int, commoner_count: int) -> bool:
    """Say whether two labels that differ at most in case, spacing or a full stop name one class."""
    if spelling.split() == commoner.split():
        return True
    folded = spelling.casefold()
    if re.fullmatch(r"(([^\W\d])\2+[\W\d]*)+", folded):  # genotypes and ratings: AA, Aa, AaBb, Aaa
        return False
    is_word = len({letter for letter in folded if letter.isalpha()}) >= 3 or folded in ("no", "ok", "bad")
    return is_word or count <= max(min(3, commoner_count / 5), commoner_count / 50)


def _check_single(classes: set[str], where: str) -> None:
    """Refuse cells such as "a;b". A comma alone proves nothing: "Food, drink" may be one class."""
    parts = {
        name: [part.strip(" '\"") for part in re.split(r"[;|,]", name.strip("[]{}"))] for name in classes
    }
    uses = Counter(part for split in parts.values() for part in set(split))
    alone = {split[0] for split in parts.values() if len(split) == 1}
    for name, split in sorted(parts.items()):
        is_range = re.fullmatch(r"[\[(][^,]*\d[^,]*,[^,]*[\])]", name) and (name[0] == "(" or name[-1] == ")")
        if len(split) == 1 or is_range or re.fullmatch(r"-?\d+,(5|25|75)", name):
            continue
        is_list = re.fullmatch(r"\[['\"].*\]", name)
        shares_a_class = re.search("[;|]", name) and alone.intersection(split)
        if is_list or shares_a_class or all(uses[part] > 1 for part in split):
            raise _several_labels(where, name)


def _several_labels(where: str, cell: object) -> InputError:
    return InputError(
        f"{where} has several labels in a cell, such as {cell!r}, and vicinal gives each node one class. "
        "Make a yes/no column for each label, and predict them one at a time."
    )
