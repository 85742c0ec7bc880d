"""Find the header row, and the columns that play each part."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from vicinal.errors import InputError, suggest

MAX_COLUMNS = 100_000
MAX_TITLE_ROWS = 30

# Usual names as `bare` spells them, the likeliest first. A colon marks Neo4j's, a tilde Gremlin's.
IDS = (":id", "~id", "id", "nodeid", "node", "vertexid", "vertex")
_END_WORDS = (
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("src", "dest"),
    ("from", "to"),
    ("sender", "receiver"),
    ("sender", "recipient"),
)
ENDS = (
    (":startid", ":endid"),
    ("~from", "~to"),
    *((one + tail, other + tail) for one, other in _END_WORDS for tail in ("", "id", "node", "nodeid")),
    *((f"start{tail}", f"end{tail}") for tail in ("id", "node", "nodeid")),
    *((f"{stem}1", f"{stem}2") for stem in ("node", "id", "nodeid")),
    ("u", "v"),
)
PANDAS_INDEX = "index"
ROW_NUMBERS = ("column_1", "Unnamed: 0", "__index_level_0__", PANDAS_INDEX)
WEIGHTS = ("weight", "weights", "edgeweight")
_RELATIONS = ("relation", "relationship", "relationtype")
EDGE_TYPES = (":type", "~label", "edgetype", *_RELATIONS, "labele", "kind", "type")

_ROLE = re.compile(r"(?i).*(:(id|start_id|end_id|type|label|ignore))(\(.*\))?(\{.*\})?")
_DECLARED_TYPE = re.compile(
    r"(?i):(int|long|short|byte|float|double|bool|boolean|string|char|\w*date\w*)\b.*"
)
_POLARS_PATTERN = re.compile(r"\*|\^.*\$")  # such a name would select other columns
_NUMBER = re.compile(r"[+-]?(\d+|\d*[.,]\d+)([eE][+-]?\d+)?")

Cells = Sequence[str]


def bare(name: str) -> str:
    """Return what matters of a name: "nodeid" for "Node ID", "age" for "age:int", ":id" for "key:ID"."""
    role = _ROLE.fullmatch(name.strip())
    return re.sub(r"[\s_.#-]", "", role[1] if role else _DECLARED_TYPE.sub("", name)).casefold()


def usual_column(columns: Iterable[str], names: Sequence[str]) -> str | None:
    """Return the column with the likeliest of these usual names."""
    by_name = {bare(column): column for column in reversed(list(columns))}
    return next((by_name[name] for name in names if name in by_name), None)


def usual_ends(columns: Sequence[str]) -> tuple[str, str] | None:
    by_name = {bare(column): column for column in reversed(columns)}
    return next(
        ((by_name[one], by_name[other]) for one, other in ENDS if {one, other} <= by_name.keys()), None
    )


def matching_columns(columns: Sequence[str], typed: str) -> list[str]:
    """Return the columns that `typed` names exactly, or else ever more loosely."""
    for key in (
        str,
        str.strip,
        lambda name: name.strip().casefold(),
        _property_name,
        lambda name: bare(name).lstrip(":~"),
    ):
        if matches := [column for column in columns if key(column) == key(str(typed))]:
            return matches
    return []


def find_column(columns: Sequence[str], typed: str, name: str, option: str) -> str:
    """Return the one column of the table `name` that the user means by `typed`."""
    if not isinstance(typed, Hashable):
        raise InputError(f"{name}: {option} takes the name of a column, not its values.")
    matches = matching_columns(columns, typed)
    if not matches:
        raise InputError(f"{name} has no column {typed!r} (for {option}). {suggest(str(typed), columns)}")
    if len(matches) > 1:
        raise InputError(
            f"{name}: {option} {typed!r} could be {matches[0]!r} or {matches[1]!r}. Spell it exactly."
        )
    return matches[0]


def unnamed(position: int) -> str:
    return f"column_{position + 1}"


def column_names(header: Cells, name: str) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise InputError(
            f"{name} has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Put them in one column of lists, or pass a sparse matrix to Graph.from_arrays."
        )
    names = [cell.strip().strip("\ufeff") or unnamed(position) for position, cell in enumerate(header)]
    if repeated := [column for column, count in Counter(names).items() if count > 1]:
        raise InputError(f"{name} has two columns named {repeated[0]!r}. Rename or delete one.")
    return [f"{column} " if _POLARS_PATTERN.fullmatch(column) else column for column in names]


def first_table_row(rows: Sequence[Cells]) -> int:
    """Return the position of the first row that is not blank or a title."""
    spans = [span(row) for row in rows]
    filled = sorted(filter(None, spans))
    wide = filled[(len(filled) - 1) * 3 // 4] if len(filled) > 4 else filled[-1]
    for position, row in enumerate(rows[:MAX_TITLE_ROWS]):
        stands_apart = max(spans[:position], default=0) < spans[position] or not spans[position - 1]
        if usual_ends(row) or (spans[position] > 1 and stands_apart and _has_usual_name(row)):
            return position
    return next(
        position
        for position, row in enumerate(rows)
        if spans[position] >= wide or (spans[position] > 1 and is_number(row[0]))
    )


def is_header(row: Cells, body: Sequence[Cells]) -> bool:
    """Say whether `row` names the columns of `body`, or is one more row of it."""
    if _has_usual_name(row) or not row[0].strip():
        return True
    for position, cell in enumerate(row):
        below = [other[position] for other in body[:50] if position < len(other) and other[position].strip()]
        if cell.strip() and below and not is_number(cell) and all(map(is_number, below)):
            return not any(cell in other[:2] for other in body)
    return not (is_number(row[0]) or any(row[0] in other[:2] for other in body))


def span(row: Cells) -> int:
    """Return the number of cells up to the last that is filled."""
    return next((position for position in range(len(row), 0, -1) if row[position - 1].strip()), 0)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _has_usual_name(row: Cells) -> bool:
    return bool(usual_column(row, (*IDS, "label")) or usual_ends(row))


def _property_name(name: str) -> str:
    return bare(name.partition(":")[0] or name)


def is_named_like_ids(name: str) -> bool:
    return bool(re.search(r"(?i:(^|[\W_])(id|key|uuid|name))$|[a-z](Id|ID)$|(?i:user(id|name))$", name))


def kind_of(id_column: str) -> str:
    """Return what a column of ids is about: "shop" for "shop_id", and for ":END_ID(Shop)"."""
    space = re.search(r"ID\((.+)\)", id_column)
    return (space[1] if space else re.sub(r"(?<=\w)([ _](?i:id)|Id|ID)$", "", id_column)).casefold()
