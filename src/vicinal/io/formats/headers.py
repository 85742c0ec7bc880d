"""Find the header row, and the columns that play each part."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence

from vicinal.errors import InputError, suggest
from vicinal.io.formats.vocabulary import is_column_name, names_a_kind

MAX_COLUMNS = 100_000
MAX_TITLE_ROWS = 30
CERTAIN = 100  # evidence that nothing outweighs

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
    *((f"{stem}1", f"{stem}2") for stem in ("node", "id", "nodeid", "protein")),
    ("u", "v"),
)
PANDAS_INDEX = "index"
ROW_NUMBERS = ("column_1", "Unnamed: 0", "__index_level_0__", PANDAS_INDEX, "SUID")
WEIGHTS = ("weight", "weights", "edgeweight", "combinedscore")
_RELATIONS = ("relation", "relationship", "relationtype")
EDGE_TYPES = (":type", "~label", "edgetype", *_RELATIONS, "labele", "kind", "type")

_ROLE = re.compile(r"(?i).*(:(id|start_id|end_id|type|label|ignore))(\(.*\))?(\{.*\})?")
_DECLARED_TYPE = re.compile(
    r"(?i):(int|long|short|byte|float|double|bool|boolean|string|char|\w*date\w*)\b.*"
)
_POLARS_PATTERN = re.compile(r"\*|\^.*\$")  # such a name would select other columns
_NUMBER = re.compile(r"[+-]?(\d+|\d*[.,]\d+)([eE][+-]?\d+)?")

_GAPS = ("na", "n/a", "nan", "null", "none", "?", "-")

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


def twin_ends(columns: Sequence[str]) -> tuple[str, str] | None:
    """Return two columns of ids that had one name, which `column_names` told apart."""
    twins = ((name, f"{name}_2") for name in columns if f"{name}_2" in columns)
    return next((pair for pair in twins if len(columns) == 2 or _names_nodes(pair[0])), None)


def _names_nodes(name: str) -> bool:
    return is_named_like_ids(name) or names_a_kind(name)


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


def listed_columns(columns: Sequence[str], typed: object) -> list[str]:
    """Return the columns that `typed` names between commas, if it names several and is no name itself."""
    if not isinstance(typed, str) or "," not in typed or matching_columns(columns, typed):
        return []
    matches = [matching_columns(columns, part) for part in typed.split(",")]
    return [found[0] for found in matches] if all(matches) else []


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


def are_results(columns: Sequence[str]) -> bool:
    """Say whether these are the columns of a table that vicinal wrote."""
    own = " ".join(column.rstrip("_") for column in columns[2:12])
    is_study = list(columns[:4]) == ["model", "fraction", "trial", "seconds"]
    return is_study or bool(
        re.search(r"(^| )(given (confidence|low|score|rank|p_)|reason suspicion likeliest)", own)
    )


def unnamed(position: int) -> str:
    return f"column_{position + 1}"


def column_names(header: Cells, name: str) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise InputError(
            f"{name} has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Put them in one column of lists, or pass a sparse matrix to Graph.from_arrays."
        )
    names = [cell.strip().strip("\ufeff") or unnamed(position) for position, cell in enumerate(header)]
    for position, column in enumerate(names[:10]):  # the two ends of an edge may go by one name
        if column in names[:position] and (len(names) == 2 or _names_nodes(column)):
            names[position] = f"{column}_2"
    if repeated := [column for column, count in Counter(names).items() if count > 1]:
        raise InputError(f"{name} has two columns named {repeated[0]!r}. Rename or delete one.")
    return [f"{column} " if _POLARS_PATTERN.fullmatch(column) else column for column in names]


def first_table_row(rows: Sequence[Cells]) -> int:
    """Return the position of the first row that is not blank or a title. No title looks like data."""
    spans = [span(row) for row in rows]
    filled = sorted(filter(None, spans))
    wide = 2 if is_ragged(rows) else filled[(len(filled) - 1) * 3 // 4] if len(filled) > 4 else filled[-1]
    first_wide = next(position for position, cells in enumerate(spans) if cells >= wide)
    for position, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if not spans[position]:
            continue
        others = [*rows[:position], *rows[position + 1 :]]
        evidence, above = (
            header_evidence(row, others),
            [_filled(other) for other in rows[:position] if span(other)],
        )
        if evidence < 0 and (spans[position] > 1 or any(row[0] in other[:2] for other in others)):
            return min(position, first_wide)
        stands_apart = max(above, default=0) < _filled(row) or not spans[position - 1]
        is_under_groups = 1 < max(above, default=0) < _filled(row) and any(map(is_named_like_ids, row))
        has_name = _has_usual_name(row) or is_under_groups
        is_named = spans[position] > 1 and evidence > (2 if position > first_wide else 0) and has_name
        if is_named and (stands_apart or (evidence == CERTAIN and len(above) <= 3)):
            return position
    return first_wide


def is_ragged(rows: Sequence[Cells]) -> bool:
    """Say whether rows have no usual width, as in an adjacency list."""
    widths = Counter(len(row) for row in rows if span(row))
    return widths.total() > 8 and max(widths.values()) < 0.6 * widths.total() and len(widths) > 3


def is_header(row: Cells, body: Sequence[Cells]) -> bool:
    return header_evidence(row, body) >= 0


def header_evidence(row: Cells, body: Sequence[Cells], known: Collection[str] = ()) -> int:
    """Weigh whether `row` names the columns of `body` (above 0) or is one more row of it (below 0).

    `known` are those of its cells that are ids in another table.
    """
    row, ends = _clipped(row), usual_ends(row[:1000])
    if not row[0] or (ends and ends != ("u", "v")) or usual_column(row[2:], WEIGHTS):
        return CERTAIN
    body = [other for other in map(_clipped, body) if other != row]
    ids = {cell for other in body for cell in other[:2]}
    are_ids = [cell in known or (cell in ids and not is_number(cell)) for cell in row[:2]]
    if ends:
        return 0 if any(are_ids) else 1  # u and v are usual names, but also likely ids
    no_ids = [cell for cell in row if cell not in ids and cell not in known]
    votes = {"usual name": 3 * _has_usual_name(no_ids), "number first": -3 * is_number(row[0])}
    if row[1:] and len(row[0]) > 4 and row[1].startswith(row[0][:4]):  # InteractorA and InteractorB
        votes["one stem"] = not any(cell.startswith(row[0][:3]) for cell in ids)
    for position, cell in enumerate(row):
        below = [other[position] for other in body if position < len(other) and other[position]]
        if not cell or is_number(cell):
            continue
        place = min(position, 2)  # the first two columns hold the ids, and the others vote together
        is_id = position < 2 and are_ids[position]
        if is_id or cell in below or _digits_masked(cell) in map(_digits_masked, below):
            votes[f"like the data {place}"] = -2
        elif below and all(map(is_number, below)) and cell.casefold() not in _GAPS:
            votes["above numbers"] = 3
        elif place < 2 and _stands_out(cell, below):
            votes["spelled unlike the data"] = 1
        if is_column_name(cell):
            votes[f"column name {place}"] = 1
    total = sum(votes.values()) - 2 * any(cell in known and is_number(cell) for cell in row[:2])
    return min(total, 0) if sum(are_ids) == 2 else total


def _clipped(row: Cells) -> list[str]:
    """Return as much of a row as it takes to tell a header."""
    return [cell.strip()[:60] for cell in row[:20]]


def _digits_masked(cell: str) -> str:
    return re.sub(r"\d+", "9", cell)


def _stands_out(cell: str, below: Cells) -> bool:
    """Say whether the cells below follow a pattern, such as "Ab-12", that this one breaks."""
    patterns = [
        re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]+", "A", _digits_masked(text))) for text in [cell, *below]
    ]
    counts = Counter(patterns[1:])
    is_uniform = len(below) > 2 and sum(count == 1 for count in counts.values()) <= len(below) / 20
    return is_uniform and patterns[0] not in counts


def span(row: Cells) -> int:
    """Return the number of cells up to the last that is filled."""
    return next((position for position in range(len(row), 0, -1) if row[position - 1].strip()), 0)


def _filled(row: Cells) -> int:
    return sum(bool(cell.strip()) for cell in row)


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
