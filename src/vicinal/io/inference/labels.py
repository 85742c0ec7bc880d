"""From a column of labels to classes and their codes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from vicinal.errors import InputError, flag
from vicinal.graph.labels import Labels
from vicinal.io.inference.ids import few, in_order, plain, positions_in

MAX_CLASSES = 1_000
_TEXT = (pl.String, pl.Categorical, pl.Enum)
_MAY_MEAN_NO_LABEL = re.compile(
    r"None|(?i:[(<\[]?(#?n[/.]?a\.?|nan|null|\?+|\.|-+|tb[acd]|to ?do|unk(nown)?|missing|pending|blank"
    r"|undefined|(un|not[ _](yet[ _])?)(labell?ed|known|assigned|classified|reviewed|determined|specified"
    r"|available)|no[ _](label|data)|to be (determined|confirmed))[)>\]]?)"
)
_SQL_NULL = "\\n"  # as database dumps write it, in lower case


def read_classes(
    column: pl.Series,
    unlabelled: Iterable[Any] = (),
    name: str = "The table",
    settled: Mapping[str, str] | None = None,
) -> tuple[Labels, list[str]]:
    """Return the classes in `column`, and notes. Empty cells, and the values in `unlabelled`, have none.

    `settled` maps spellings to the classes that they stood for in an earlier reading.
    """
    where, settled = f"{name}: the label column {column.name!r}", settled or {}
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
    spellings = spellings.filter(~is_unlabelled(spellings["plain"], unlabelled))
    _check_count(
        spellings.filter(~pl.col("text").is_in(list(settled)))["plain"].unique(maintain_order=True), where
    )
    usual, notes = _usual_spellings(spellings, settled if column.dtype in _TEXT else {})
    new = set(usual.values()) - set(settled.values())
    notes += ask_about(sorted(placeholders(set(usual.values())) & new), unlabelled, where)
    names = in_order(pl.Series(column.name, list(set(usual.values())), pl.String))
    codes = positions_in(text.replace_strict(usual, default=None, return_dtype=pl.String), names)
    if column.dtype == pl.String:
        classes = names
    elif column.dtype in (pl.Categorical, pl.Enum):
        classes = names if (typed := names.cast(column.dtype, strict=False)).has_nulls() else typed
    else:
        classes = column.gather(positions_in(names, text))
    return Labels(codes, classes), notes


def spellings_of(column: pl.Series, labels: Labels) -> dict[str, str]:
    """Return the class that each spelling in `column` was read as."""
    if column.dtype.is_nested() or labels.task != "class":
        return {name: name for name in labels.names.cast(pl.String)} if labels.task == "tags" else {}
    pairs = (
        pl.DataFrame({"text": column.cast(pl.String), "code": labels.values}).filter(labels.is_known).unique()
    )
    return dict(sorted(zip(pairs["text"], labels.names.cast(pl.String).gather(pairs["code"]), strict=True)))


def is_unlabelled(column: pl.Series, unlabelled: Iterable[Any]) -> pl.Series:
    """Flag the cells that are empty, or that the user has said mean no label."""
    answers = plain(pl.Series([str(value) for value in unlabelled], dtype=pl.String)).str.to_lowercase()
    if column.dtype.is_numeric():
        numbers = column.cast(pl.Float64).fill_nan(None)
        return numbers.is_in(answers.cast(pl.Float64, strict=False).drop_nulls().to_list()).fill_null(True)
    return plain(column.cast(pl.String)).str.to_lowercase().is_in([*answers, "", _SQL_NULL]).fill_null(True)


def ask_about(doubtful: list[str], unlabelled: Iterable[Any], where: str, kind: str = "class") -> list[str]:
    """Ask whether these labels mean no label. If the user has answered for others, return a note instead."""
    answers = [str(value).strip() for value in unlabelled]
    if not doubtful or "" in answers:
        return []
    listed, advice = (
        " and ".join(map(repr, doubtful)),
        " ".join(flag("unlabelled", value) for value in doubtful),
    )
    if not answers:
        raise InputError(
            f'{where} has {listed}. Does that mean "no label"? '
            f"If so, pass {advice}. If it is a real {kind}, pass --unlabelled ''."
        )
    return [f'The label {listed} is read as a {kind}. If it means "no label", pass {advice}.']


def placeholders(classes: set[str]) -> set[str]:
    """Return the classes that may mean "no label". Beside a plus sign, a dash is a minus."""
    signed = any(set(name) == {"+"} for name in classes)
    words = {
        name for name in classes if _MAY_MEAN_NO_LABEL.fullmatch(name) and not (signed and name[0] == "-")
    }
    # -1 and -999 are fillers if they are the only negative number, and two classes remain without them.
    negative = {name for name in classes if re.match(r"-\d", name)}
    fillers = {name for name in negative if re.fullmatch(r"-(1|9+)(\.0+)?", name)}
    return words | (fillers if fillers == negative and len(classes - words - fillers) > 1 else set())


def _one_a_cell(column: pl.Series, where: str) -> pl.Series:
    if column.dtype in (pl.List, pl.Array):
        column = column.arr.to_list() if column.dtype == pl.Array else column
        if len(several := column.filter(column.list.len() > 1)):
            raise InputError(
                f"{where} has several labels in a cell, such as {several[0].to_list()!r}. Pass --task tags."
            )
        column = column.list.first()
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(f"{where} holds {column.dtype} values. Labels must be words, numbers or flags.")
    return column.fill_nan(None) if column.dtype.is_float() else column


def _check_count(values: pl.Series, where: str) -> None:
    if len(values) > MAX_CLASSES:
        raise InputError(
            f"{where} has {len(values):,} classes ({few(values, 3)}), and the limit is {MAX_CLASSES:,}. "
            "Merge the rare ones. If it holds names, not classes, name another column with --label."
        )


def _usual_spellings(spellings: pl.DataFrame, settled: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Map each spelling, given commonest first, to that of its class, and describe the merges."""
    usual: dict[str, str] = {}
    heads: dict[str, list[tuple[str, str, int]]] = defaultdict(list)
    strays, codes = [], _codes(spellings)
    counts = dict(spellings.select("text", "count").iter_rows())
    earlier = [(head, counts.get(head, 0), head) for head in dict.fromkeys(settled.values())]
    for text, count, bare in [*earlier, *spellings.iter_rows()]:
        rivals = heads[" ".join(bare.casefold().split()).removesuffix(".")]
        same = [head for head, spelled, many in rivals if _is_stray(bare, spelled, count, many)]
        if text in settled or text in codes:
            same = [head for head in [settled.get(text, text)] if head != text]
        if same and same[0] != text:
            strays.append(f"{text!r} as {same[0]!r} ({count:,})")
        else:
            rivals.append((text.strip(), bare, count))
        if text in counts:
            usual[text] = same[0] if same else text.strip()
    more = ", ..." if len(strays) > 8 else "."
    notes = [f"Stray spellings of a label were merged: {', '.join(strays[:8])}{more}"] if strays else []
    if codes := [code for code in codes if code not in settled]:
        notes.append(
            f"The labels {few(pl.Series(codes))} are equal as numbers, but each is common, so is a class."
        )
    return usual, notes


def _codes(spellings: pl.DataFrame) -> list[str]:
    """Return common spellings of one number, such as 250 and 250.0, which are then different codes.

    If most classes have such a twin, the labels were rather saved once as integers and once as floats.
    """
    count = pl.col("count")
    numbers = spellings.filter(pl.col("text").str.contains(r"^-?\d+(\.0+)?$"))
    common = numbers.filter((count >= 5) & (10 * count >= count.max().over("plain")))
    twins = common.filter(pl.col("plain").is_duplicated())
    doubled = numbers.filter(pl.col("plain").is_duplicated())["plain"].n_unique()
    return [] if doubled > max(1, spellings["plain"].n_unique() / 2) else twins["text"].to_list()


def _is_stray(spelling: str, commoner: str, count: int, commoner_count: int) -> bool:
    """Say whether two labels that differ at most in case, spacing or a full stop name one class."""
    if spelling.split() == commoner.split():
        return True
    folded = spelling.casefold().removesuffix(".")
    if re.fullmatch(r"(([^\W\d])\2+[\W\d]*)+", folded):  # genotypes and ratings: AA, Aa, AaBb, Aaa
        return False
    is_word = len({letter for letter in folded if letter.isalpha()}) >= 3 or folded in ("no", "ok", "bad")
    return is_word or count <= max(min(3, commoner_count / 5), commoner_count / 50)
