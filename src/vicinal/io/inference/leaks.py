"""Find columns that give the label away.

Such a column nearly settles a class on the labelled rows, and is distributed otherwise on the rest. A model
would lean on it, score well in every test, and have nothing to go on where it is needed.
"""

import numpy as np
import polars.selectors as cs
from scipy.sparse import csr_array

from vicinal.graph import Graph
from vicinal.graph.labels import Labels
from vicinal.io.inference.binning import (
    BEYOND_CHANCE,
    COMMON,
    EMPTY,
    Bins,
    Calls,
    binned,
    calls,
    evidence,
    flattened,
    telling_words,
)

_FEW_ROWS, _FIRST_ROWS = 5, 20
_NEARLY_ALL = 0.9
_SAMPLE_CELLS, _WORD_ROWS, _CLASS_ROWS = 200_000, 300, 30

_COPY, _DOUBTFUL, _LEAK = 1, 2, 3  # verdicts, from the mildest; an honest column has 0


def suspects(graph: Graph, shown: Labels) -> list[list[str]]:
    """Return the names of the copies, of the doubtful columns and of the plain leaks.

    A derived attribute goes by the name of the column or table behind it. Under `--as-of`, the first rows
    to be predicted must bear a suspicion out, so that later ones cannot change their predictions.
    """
    described = min(graph.n_rows, graph.n_nodes - graph.counts.get("added_nodes", 0))  # the others are blank
    described = graph.n_rows if {*graph.attributes.columns} == graph.derived.keys() else described
    rest = np.flatnonzero(~graph.labelling.is_known[:described])
    worst = _verdicts(graph, shown, rest)
    if graph.moments is not None and max(worst.values(), default=0) > _COPY:
        moments = graph.moments[rest]
        if len(firsts := np.sort(moments[moments >= graph.moments[shown.known].max()])[:_FIRST_ROWS]):
            early = _verdicts(graph, shown, np.resize(rest[moments <= firsts[-1]], len(rest)))
            worst = {name: verdict for name, verdict in worst.items() if early.get(name, 0) > _COPY}
    # Every column of a table is blank where it has no row, so then the table itself is the cause.
    worst = {
        name: verdict
        for name, verdict in worst.items()
        if worst.get(_table_of(graph, name), 0) < max(verdict, 1)
    }
    return [[name for name in worst if worst[name] == verdict] for verdict in (_COPY, _DOUBTFUL, _LEAK)]


def _verdicts(graph: Graph, shown: Labels, rest: np.ndarray) -> dict[str, int]:
    sources = {name: _source(graph, name) for name in graph.attributes.columns}
    counts, kept = _counts_on_the_way(graph), {None, *graph.schema.keep}
    causes = {name: {name, sources[name], *map(sources.get, counts.get(name, ()))} for name in sources}
    cells = graph.attributes.drop(cs.by_name([name for name in sources if causes[name] & kept]))
    if not cells.width or not len(shown.known):
        return {}
    known = shown.known
    count, judge = min(4000, max(200, _SAMPLE_CELLS // cells.width)), _judge
    if shown.task == "positive":  # the unlabelled rows stand in for a second class
        known, count, judge = np.r_[known, rest], 5 * count, _judge_positives
    rng = np.random.default_rng(0)
    members = _members(shown.values[known], shown.task)
    prior = members.sum(axis=0) / len(known)
    if not (prior < 1).any():
        return {}
    sample, for_words = _sample(members, count, rng)
    members, rest = members[sample], rng.choice(rest, min(count, len(rest)), replace=False)
    cells = flattened(cells[np.r_[known[sample], rest]])
    bins = binned(cells, members)
    verdicts = dict(zip(cells.columns, judge(bins, calls(bins, prior), shown.task).tolist(), strict=True))
    if (words := telling_words(cells, members[:for_words])).width:
        is_blank = dict(zip(cells.columns, _is_constant_on_rest(bins), strict=True))
        bins = binned(words, members)
        for name, verdict in zip(words.columns, judge(bins, calls(bins, prior), shown.task), strict=True):
            if verdict >= _DOUBTFUL:  # where the rest have text, its other words may be of use
                verdicts[name] = max(verdicts[name], verdict if is_blank[name] else _DOUBTFUL)
    worst: dict[str, int] = {}
    for name, verdict in verdicts.items():
        if not any(verdicts.get(count, 0) >= verdict for count in counts.get(name, ())):
            source = sources[name] or name
            worst[source] = max(worst.get(source, 0), verdict)
    return worst


def _counts_on_the_way(graph: Graph) -> dict[str, list[str]]:
    """Return, for each summary, the counts of the rows that it is reached through.

    If having such rows gives the label away, so does all that lies beyond them, however honest.
    """
    tables = graph.database.tables if graph.database else ()
    counts = {
        name: f"{each.route} > "
        for name, each in graph.derived.items()
        if tables and _source(graph, name) and (each.source in tables or each.statistic == "count")
    }
    return {
        name: [
            count
            for count, way in counts.items()
            if (each.route if name in counts else f"{each.route} > ").startswith(way)
        ]
        for name, each in graph.derived.items()
    }


def _source(graph: Graph, name: str) -> str | None:
    """Return what the user would call an attribute; None for one made from dated rows, which cannot leak."""
    if name not in graph.derived:
        return name
    source = graph.derived[name].source
    if graph.moments is None or not graph.database:
        return source
    table = graph.database.tables.get(_table_of(graph, source) or source)
    return source if table and table.times is None else None


def _table_of(graph: Graph, source: str) -> str:
    tables = graph.database.tables if graph.database else ()
    return max((name for name in tables if source.startswith(f"{name}.")), key=len, default="")


def _members(values: np.ndarray, task: str) -> csr_array:
    """Return a (rows, classes) indicator. Each tag is a class, and numbers are low, middling or high."""
    if task == "number":
        edges = np.quantile(values, [1 / 3, 2 / 3])
        values = np.searchsorted(edges, values) + 3 * (values == values.max()) * (edges[1] == values.max())
    if values.ndim == 1:
        codes = values < 0 if task == "positive" else values
        members = csr_array((np.ones(len(codes)), codes.astype(np.int32), np.arange(len(codes) + 1)))
    else:
        members = csr_array(values, dtype=np.float64)
    return members[:, np.flatnonzero(members.sum(axis=0))]


def _sample(members: csr_array, count: int, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """Return `count` rows and a few of each class, and how many of the first make a small such sample."""
    rows = rng.choice(members.shape[0], min(count, members.shape[0]), replace=False)
    by_class = members.tocsc()
    each = np.split(by_class.indices, by_class.indptr[1:-1])
    few = int(np.clip(4 * count // len(each), 4, _CLASS_ROWS))
    first = np.unique(
        np.r_[rows[:_WORD_ROWS], *(rng.choice(c, min(few, len(c)), replace=False) for c in each)]
    )
    return np.r_[first, np.setdiff1d(rows, first)], len(first)


def _judge(bins: Bins, called: Calls, task: str) -> np.ndarray:
    """Return each column's verdict."""
    share, is_empty = bins.rest_share, bins.value == EMPTY
    is_copy = called.exact[:, bins.sizes > 1].all(axis=1) & ((bins.sizes > 1).sum() > 1) & (task == "class")
    is_copy &= bins.total(bins.known > 0) <= 2 * len(bins.sizes) + 1
    is_plain = (
        is_copy & (bins.total(share * is_empty) >= _NEARLY_ALL) & (bins.total(bins.known * is_empty) == 0)
    )
    is_doubtful = np.zeros_like(is_plain)
    if bins.n_rest >= _FEW_ROWS:
        is_filler, has_fillers = _fillers(bins)
        faded = _faded(bins, called)
        is_zero = (bins.value == 0) & (share >= 0.99) & (bins.n_rest >= 100)  # a few rows may share a true 0
        is_blank = bins.total(share * (is_filler | is_empty | is_zero)) >= _NEARLY_ALL
        is_plain |= is_blank & (called.settled & has_fillers | faded & (called.left <= 0.02)).any(axis=1)
        differs = called.settled & has_fillers | faded & _beyond_class_shares(bins, called, task)
        differs |= is_blank[:, None] & faded & (called.left <= 0.1)
        is_doubtful = (differs & (called.recall >= (0.75 if task == "number" else 0.5))).any(axis=1)
    return np.select([is_plain, is_doubtful, is_copy & (bins.n_known >= 20)], [_LEAK, _DOUBTFUL, _COPY])


def _fillers(bins: Bins) -> tuple[np.ndarray, np.ndarray]:
    """Flag the values that are commoner on the rest than in any class, and the columns with much of them."""
    share, sizes = bins.rest_share, bins.sizes
    common = np.flatnonzero(bins.is_value & (share >= COMMON))
    counts = bins.by_class[:, common].toarray()
    # A small class may well be empty throughout by chance, but hardly agree on a value.
    counted = (sizes[:, None] >= 10) | (counts > 1) & (bins.value[common] != EMPTY)
    in_class = counted * counts / sizes[:, None]
    ceiling = np.ones(len(share))
    ceiling[common] = np.vstack([in_class, bins.known[common] / bins.n_known]).max(axis=0)
    is_filler = share > 1.25 * ceiling
    has_much = bins.total(is_filler * (share - ceiling)) >= 0.4
    return is_filler, (has_much & (_rise(bins, is_filler) >= BEYOND_CHANCE))[:, None]


def _rise(bins: Bins, chosen: np.ndarray) -> np.ndarray:
    """Return each column's evidence that its `chosen` bins hold a larger share of the rest."""
    on_rest, on_known = bins.total(bins.rest * chosen), bins.total(bins.known * chosen)
    return evidence(on_rest, bins.n_rest, on_known, bins.n_known)


def _faded(bins: Bins, called: Calls) -> np.ndarray:
    """Flag the settled classes that are called at most half as often on the rest, and not by chance."""
    fell = (
        evidence(called.expected * bins.n_known, bins.n_known, called.on_rest, bins.n_rest) >= BEYOND_CHANCE
    )
    # Each of many classes is too small to show a fall, but the value that replaces them all is not.
    piled_up = _rise(bins, bins.is_value & (bins.rest_share >= _NEARLY_ALL)) >= BEYOND_CHANCE / 2
    return called.settled & (called.left <= 0.5) & (fell | piled_up[:, None])


def _beyond_class_shares(bins: Bins, called: Calls, task: str) -> np.ndarray:
    """Flag the falls that a class labelled out of proportion, as it often is, would hardly explain."""
    left, wrong, others = called.left, called.wrong, bins.n_known - bins.sizes
    # Labels on the busiest nodes or the largest numbers may use up one end of an honest scale.
    is_discrete = bins.total(bins.rest_share * bins.is_value)[:, None] >= 0.5
    is_sharp = is_discrete | called.exact & (task != "number")
    others_gain = (called.settled & (left >= 1)).sum(axis=1, keepdims=True) > 1
    vanishes = (left <= np.where(wrong, 0.02, 0.05)) & (~others_gain | (wrong + called.on_rest == 0))
    under_errors = (left <= 0.1) & (evidence(wrong, others, called.on_rest, bins.n_rest) >= BEYOND_CHANCE / 2)
    never_errs = is_discrete & (wrong == 0) & (others >= 100) & (called.recall >= 0.75) & (task != "number")
    never_errs &= (np.ptp(bins.sizes) > 1) | (left <= 0.1)  # equal classes were drawn so on purpose
    filled = bins.total(bins.known * (bins.value != EMPTY))[:, None]
    tells_by_filling = filled <= called.recall * bins.sizes + (1 - _NEARLY_ALL) * others
    return is_sharp & (vanishes | under_errors) | ~others_gain & (never_errs | tells_by_filling)


def _judge_positives(bins: Bins, called: Calls, task: str) -> np.ndarray:
    """The hidden positives share an honest sign, so one that hardly any unlabelled row has is suspect."""
    is_blank = _is_constant_on_rest(bins)
    settled, is_unique = called.settled[:, 0], called.lift[:, 0] >= _NEARLY_ALL
    is_doubtful = settled & (is_unique | is_blank) & (called.recall[:, 0] >= 0.5)
    return np.select([settled & is_unique & is_blank, is_doubtful], [_LEAK, _DOUBTFUL])


def _is_constant_on_rest(bins: Bins) -> np.ndarray:
    return bins.total(bins.is_value & (bins.rest_share >= 0.95)) > 0
