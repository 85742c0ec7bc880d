"""Which columns of an edge table are its two ends, and whether they name one kind of node or two."""

import re
from collections.abc import Sequence

import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError, flag
from vicinal.graph.schema import Schema
from vicinal.io.formats import headers
from vicinal.io.formats.base import FrameTable, Table
from vicinal.io.formats.vocabulary import PEOPLE, ROLES, THINGS, words_in
from vicinal.io.inference.ids import as_text, few
from vicinal.io.inference.weighing import are_among, best_fits, likeness, overlap, sample_of

_MOST_WEIGHED = 30  # columns
_FEWEST_NUMBERS = 10  # fewer small integers overlap the ids by chance
# Years, 20240131, and Unix times from 1980 to 2100 in seconds down to nanoseconds.
_TIMES = [(1900, 2100), (19000101, 21001231), *((3e8 * unit, 4.1e9 * unit) for unit in (1, 1e3, 1e6, 1e9))]
_CYTOSCAPE_NAME = r"^(?<source>.+?) \((?<edge_type>[^()]*)\) (?<target>.+)$"


def end_columns(
    table: Table, schema: Schema, ids: pl.Series, taken: Sequence[str | None] = ()
) -> tuple[list[str], bool]:
    """Return the columns of the two ends, and whether they were picked from several with no usual name."""
    typed = (schema.source, "--source"), (schema.target, "--target")
    named = [None if name is None else table.find(name, option) for name, option in typed]
    free = [name for name in table.columns if name not in taken]
    roles = (*headers.IDS, *headers.WEIGHTS, *headers.EDGE_TYPES)
    plain = [name for name in free if headers.bare(name) not in roles] if len(free) > 2 else free
    while len(plain) > 2 and numbers_records(plain[0], table):
        plain = plain[1:]
    usual = headers.usual_ends(free) or headers.twin_ends(free)
    like_ids = [name for name in plain if headers.is_named_like_ids(name)]
    spare = iter(name for name in usual or (like_ids if len(like_ids) == 2 else plain) if name not in named)
    source, target = (name or next(spare, None) for name in named)
    if source is None or target is None or source == target:
        raise InputError(
            f"{table.name} needs two columns of ids, one for each end of an edge, and has "
            f"{few(pl.Series(table.columns), 10)}. Name them with --source and --target."
        )
    if usual or None not in named or len(plain) <= 2:
        return [source, target], False
    sample = sample_of(table, list(dict.fromkeys([source, target, *plain[:_MOST_WEIGHED]])))
    by_name = len(like_ids) == 2 or named != [None, None] or bool(schema.bipartite)
    ends = _weighed(sample, ids, table, by_name)
    return ends, ends != [source, target] or (table.has_header and len(like_ids) != 2)


def _weighed(sample: pl.DataFrame, ids: pl.Series, table: Table, by_name: bool) -> list[str]:
    """Return the sample's first two columns, which names or position suggest, unless another rivals them."""
    ends = sample.columns[:2]
    columns = [column.drop_nulls() for column in sample.select(~cs.nested() - cs.object())]
    fits = dict.fromkeys(ends, 0.0) | {column.name: _fit(column, ids, columns, ends) for column in columns}
    weaker, stronger = sorted(ends, key=fits.__getitem__)
    best = best_fits({name: fit for name, fit in fits.items() if name != stronger})
    rivals = [name for name in best if name != weaker and fits[name] > max(fits.values()) / 2]
    times = [end for end in sample[ends] if holds_times(end)]
    is_time = len(times) == 1 and _is_unlisted(times[0], ids)
    is_misfit = not by_name and (is_time or any(_is_measure(end, ids) for end in columns if end.name in ends))
    may_be_weights = not table.has_header and all(sample[name].dtype.is_numeric() for name in rivals)
    # Two ends and a weight are by far the commonest list of numbers, so a tie is theirs.
    if may_be_weights and weaker in best and not _counts_records(sample.to_series(0)):
        rivals = []
    if not rivals and not is_misfit:
        return ends
    pair = sorted([stronger, max(rivals, key=fits.__getitem__, default=weaker)], key=table.columns.index)
    is_beaten = len(rivals) == 1 and fits[weaker] < fits[stronger] / 2 and _is_unlisted(sample[weaker], ids)
    is_type = sample[weaker].dtype == pl.String and sample[weaker].n_unique() < sample.height**0.5
    if is_beaten and not by_name and (weaker == table.columns[0] or is_type or not may_be_weights):
        return pair
    raise InputError(
        f"{table.name}: it is not clear which of {few(pl.Series(table.columns), 10)} hold the ids of an "
        "edge's two ends. Name them with --source and --target, as in "
        f"{flag('source', pair[0])} {flag('target', pair[1])}."
    )


def _fit(column: pl.Series, ids: pl.Series, columns: list[pl.Series], ends: list[str]) -> float:
    """Return how much a column is like the node table's ids; with no node table, like any other column."""
    others = [ids] if len(ids) else [other.unique() for other in columns if other.name != column.name]
    fit, shared = max(((likeness(column, other), overlap(column, other)) for other in others), default=(0, 0))
    is_dense = column.dtype.is_numeric() and (column < 50 * column.n_unique()).all()
    is_chance = is_dense and (shared <= _FEWEST_NUMBERS or (not len(ids) and fit < 0.5))
    return 0 if is_chance and column.name not in ends else fit


def _is_unlisted(column: pl.Series, ids: pl.Series) -> bool:
    return overlap(column, ids) <= column.n_unique() / 2


def _counts_records(column: pl.Series) -> bool:
    return len(column) > 20 and column.is_unique().all()


def _is_measure(column: pl.Series, ids: pl.Series) -> bool:
    """Say whether a column names few nodes, and is rather a time, an amount or the number of the record."""
    is_spelled_so = as_text(column.head(100)).str.contains(r"^-?\d+[.,]\d+$|^\d{4}-\d\d-\d\d").any()
    return len(ids) > 0 and (is_spelled_so or _counts_records(column)) and _is_unlisted(column, ids)


def holds_times(column: pl.Series) -> bool:
    if not column.dtype.is_numeric() or column.is_empty():
        return False
    is_whole = (column % 1 == 0).all()
    return any(
        column.cast(pl.Float64).is_between(*span).all() and (is_whole or span[0] > 1e8) for span in _TIMES
    )


def numbers_records(name: str, table: Table) -> bool:
    """Say whether a column only numbers the rows, as pandas, R, Gephi, Cytoscape and Gremlin do."""
    return table.has_header and (name in headers.ROW_NUMBERS or headers.bare(name) in ("id", "~id"))


def with_ends_from_names(table: Table) -> Table:
    """Cytoscape's edge table has no columns for the ends, but names each edge as "a (type) b"."""
    names = [name for name in ("shared name", "name") if name in table.columns]
    if not names or headers.usual_ends(table.columns) or not {"SUID", "interaction"} & {*table.columns}:
        return table
    frame = table.read(verbatim=table.columns)
    parts = frame[names[0]].cast(pl.String).str.extract_groups(_CYTOSCAPE_NAME).struct.unnest()
    if parts["source"].count() < frame[names[0]].count() / 2:
        return table
    own = [*names, "interaction", "shared interaction", "selected", *parts.columns]
    ended = FrameTable(parts.hstack(frame.drop(own, strict=False)), table.name, table.untyped)
    ended.text_only, ended.first_row = True, table.first_row
    return ended


def has_two_id_spaces(ends: Sequence[pl.Series]) -> bool:
    """Neo4j's headers say so when the two ends number their nodes apart: :START_ID(User), :END_ID(Shop)."""
    return len({space for end in ends for space in re.findall(r"_ID\((.+)\)", end.name)}) == 2


def _is_numbered_apart(sources: pl.Series, targets: pl.Series) -> bool:
    """Say whether the targets are the numbers from 0 or 1 up to a count that is far below the sources'."""
    count = targets.n_unique()
    return (
        count > _FEWEST_NUMBERS
        and targets.is_between(0, 1.05 * count).all()
        and sources.n_unique() > 2 * count
    )


def check_one_kind(ends: Sequence[pl.Series], ids: pl.Series, name: str) -> None:
    """Ask if the ends look like two kinds of thing, and some number would be taken for one of each."""
    names = [end.name for end in ends]
    if not all(end.dtype.is_integer() and len(end) for end in ends):
        return
    one, other = (words_in(name) - {"id", "key", "name", "column"} for name in names)
    words, nouns = one | other, PEOPLE | THINGS
    is_role = words & ROLES or any(re.search("(er|ee|or|ed|ing)$", word) for word in words - nouns)
    if one & other or is_role or headers.usual_ends(names):
        return
    are_like_ids = one and other and all(map(headers.is_named_like_ids, names))
    if not (words & THINGS if one & nouns and other & nouns else are_like_ids or _is_numbered_apart(*ends)):
        return
    kinds = [headers.kind_of(name) for name in names]
    own = kinds.index(kind) if (kind := headers.kind_of(ids.name)) in kinds else None
    rivals = ends[0].unique() if own is None else ids
    far = ends[1 if own is None else 1 - own].unique().sort()
    if len(shared := far.filter(are_among(far, rivals))):
        raise InputError(
            f"{name}: {names[0]!r} and {names[1]!r} share numbers, such as {shared[0]}. If they are two "
            "kinds of node, each numbered on its own, pass --bipartite. If a number is always one node, "
            "pass --no-bipartite."
        )
