"""From a column of labels to classes and their codes."""

import re
from collections import Counter, defaultdict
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
    answers = plain(pl.Series([str(value) for value in unlabelled], dtype=pl.String)).str.to_lowercase()
    spellings = spellings.filter(~pl.col("plain").str.to_lowercase().is_in([*answers, "", _SQL_NULL]))
    _check_are_classes(spellings.filter(~pl.col("text").is_in(list(settled))), len(column), where)
    usual, notes = _usual_spellings(spellings, settled if column.dtype in _TEXT else {})
    new = set(usual.values()) - set(settled.values())
    _check_single(new, where)
    if (doubtful := sorted(_placeholders(set(usual.values())) & new)) and "" not in answers:
        listed = " and ".join(map(repr, doubtful))
        advice = " ".join(flag("unlabelled", value) for value in doubtful)
        if answers.is_empty():
            raise InputError(
                f'{where} has {listed}. Does that mean "no label"? '
                f"If so, pass {advice}. If it is a real class, pass --unlabelled ''."
            )
        notes.append(f'The label {listed} is read as a class. If it means "no label", pass {advice}.')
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
    if column.dtype.is_nested():
        return {}
    pairs = (
        pl.DataFrame({"text": column.cast(pl.String), "code": labels.values}).filter(labels.is_known).unique()
    )
    return dict(sorted(zip(pairs["text"], labels.names.cast(pl.String).gather(pairs["code"]), strict=True)))


def _placeholders(classes: set[str]) -> set[str]:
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
        are_numbered = set(numbers) in ({*range(distinct)}, {*range(1, distinct + 1)})  # as classes often are
        if distinct > most and not are_numbered:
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


def _check_single(classes: set[str], where: str) -> None:
    """Refuse cells such as "a;b". A comma alone proves nothing: "Food, drink" may be one class."""
    parts = {
        name: [part.strip(" '\"") for part in re.split(r"[;|,]", name.strip("[]{}"))] for name in classes
    }
    uses = Counter(part for split in parts.values() for part in set(split))
    alone = {split[0] for split in parts.values() if len(split) == 1}
    # In "Salem, OR", each part keeps its place. Labels in a list move, or also stand alone.
    places = Counter(
        part for part, _ in {(part, place) for split in parts.values() for place, part in enumerate(split)}
    )
    moving = [part for part in uses if places[part] > 1 or (part in alone and uses[part] > 1)]
    parts_move = 3 * len(moving) >= len(uses)
    for name, split in sorted(parts.items()):
        is_range = re.fullmatch(r"[\[(][^,]*\d[^,]*,[^,]*[\])]", name) and (name[0] == "(" or name[-1] == ")")
        if len(split) == 1 or is_range or re.fullmatch(r"-?\d+,(5|25|75)", name):
            continue
        is_list = re.fullmatch(r"\[['\"].*\]", name)
        shares_a_class = re.search("[;|]", name) and alone.intersection(split)
        if is_list or shares_a_class or (parts_move and all(uses[part] > 1 for part in split)):
            raise _several_labels(where, name)


def _several_labels(where: str, cell: object) -> InputError:
    return InputError(
        f"{where} has several labels in a cell, such as {cell!r}, and vicinal gives each node one class. "
        "Make a yes/no column for each label, and predict them one at a time."
    )
