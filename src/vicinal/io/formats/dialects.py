"""Split lines of text into cells."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.util import find_spec, module_from_spec
from typing import Any

from vicinal.io.formats import headers

# A private instance of the csv module's core: raising the shared one's cell limit would affect other code.
csv: Any = module_from_spec(find_spec("_csv"))  # type: ignore[arg-type]
csv.__loader__.exec_module(csv)
csv.field_size_limit(2**31 - 1)

MARKED = r"^\s*([#%]|```)"
PROSE = r"^\s*([#%]([\s#%]|$)|```)"  # "#1001" and "#tag" may well be ids
_NETWORKX_DATA = re.compile(r"\{('.*)?\}\s*$")
_NETWORKX_WEIGHT = re.compile(r"'weight': (?:[\w.]+\('?)?([^,')}]+)")  # also inside np.float64(0.5)


def split(
    lines: Iterable[str], separator: str, weighted: bool | None = None, **dialect: Any
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row, after the number of lines read so far.

    Unless `weighted` is None, lines end in NetworkX's dict of data: the weight replaces it, if there are any.
    """

    def weight(data: re.Match[str]) -> str:
        return found[1] if (found := _NETWORKX_WEIGHT.search(data[0])) else "1" if weighted else ""

    if weighted is not None:
        lines = (_NETWORKX_DATA.sub(weight, line) for line in lines)
    if separator == " ":
        lines = (line.replace("\t", " ").partition(" # ")[0].strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, **{"skipinitialspace": True} | dialect)
    return ((reader.line_num, row) for row in reader)


def networkx_weights(lines: list[str]) -> bool | None:
    """Say whether an edge list by NetworkX has weights; None for any other file."""
    lines = [line for line in lines if line.strip() and not re.match(PROSE, line)]
    is_networkx = lines and all(map(_NETWORKX_DATA.search, lines))
    return any(map(_NETWORKX_WEIGHT.search, lines)) if is_networkx else None


def likeliest_separator(lines: list[str], extension: str) -> str:
    """Return the separator under which most rows are equally wide."""
    lines = [line for line in lines if line.strip() and not re.match(PROSE, line)]
    if networkx_weights(lines) is not None:
        lines = [_NETWORKX_DATA.sub("1", line) for line in lines]

    def regularity(separator: str) -> float:
        widths = Counter(len(row) for _, row in split(lines, separator))
        width, rows = max(widths.items(), key=lambda item: (item[1], item[0]), default=(1, 0))
        return rows / widths.total() if width > 1 else 0

    # Commas come last: a row such as 1;0,5 splits evenly on them too.
    scores = {each: regularity(each) for each in "\t;|," if any(each in line for line in lines)}
    best = max(scores, key=scores.__getitem__, default=",")
    if scores.get(best, 1) < 0.6:  # ragged rows: take the separator that most of them have
        best = max(scores, key=lambda each: sum(len(row) > 1 for _, row in split(lines, each)))
    is_numbers = all(re.fullmatch(r"[\d\s.eE+-]+", line) for line in lines)
    if is_numbers and any(re.search(r"\d +\d", line) for line in lines):
        return " "  # which takes tabs too
    may_be_spaces = is_numbers or extension not in (".csv", ".tsv") or headers.usual_ends(lines[0].split())
    is_irregular = scores.get(best, 0) < 0.9
    return " " if may_be_spaces and is_irregular and regularity(" ") > scores.get(best, 0) else best
