"""Labels and attributes, averaged along paths of edge types (as in SeHGNN, Yang et al. 2023)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from itertools import product as pairs

import numpy as np
from scipy.sparse import csr_array

from vicinal import runtime
from vicinal.features.encoder import Encoder
from vicinal.features.neighborhoods import as_shown, blind_to_own, shares
from vicinal.features.operators import row_normalized
from vicinal.features.reduction import Reduction, reduced
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.kernels.products import product

Path = tuple[str, ...]  # the types of its edges, from a labelled row on

_MOST_TRIED, _MOST_JOINED = 32, 3
_FOR_LABELS, _FOR_ATTRIBUTES = 10, 4
_MOST_CARRIED = 64  # dense features
_SMOOTHING = 0.02
_FEWEST, _BEYOND_CHANCE = 2, 3.0
_MOST_ENTRIES = 10_000_000  # of the adjacency, times the paths that bring labels


@dataclass(frozen=True)
class Paths:
    """Those that bring labels, and those that bring attributes. The most telling come first."""

    labels: tuple[Path, ...]
    attributes: tuple[Path, ...]

    @staticmethod
    def choose(graph: Graph, signal: np.ndarray, encoder: Encoder | None, reduction: Reduction) -> "Paths":
        """Judge a bounded number of paths by the known labels, and lengthen only the best."""
        known, walks = graph.known, _walks(graph)
        departures = signal[known, :-1] - signal[known, :-1].mean(axis=0)
        departures /= np.sqrt(np.square(departures).mean()) + 1e-9
        # Each half of the labels is shown to the other.
        side = np.random.default_rng(0).integers(2, size=len(known))
        halves = np.zeros((graph.n_nodes, 2, signal.shape[1]), np.float32)
        halves[known, 1 - side] = signal[known]
        spread = _along(graph, halves.reshape(graph.n_nodes, -1))

        def agreement(path: Path) -> float:
            """Return how far its labels agree or disagree with the rows' own, in about standard errors."""
            guesses = shares(
                spread(path)[known].reshape(len(known), 2, -1)[np.arange(len(known)), side], _SMOOTHING
            )
            return abs(float(np.vdot(guesses, departures))) / (float(np.linalg.norm(guesses)) + 1e-9)

        def separation(path: Path) -> float:
            block = attributes_along(graph, encoder, reduction, path)[known]
            block = (block - block.mean(axis=0)) / (block.std(axis=0) + 1e-6)
            return float(np.square(block.T @ departures).sum())

        short = [path for path, returns in walks.items() if returns]
        mirrored = [(*path, *path[::-1]) for path, returns in walks.items() if len(path) == 2 and not returns]
        loops = _ranked(short, agreement)
        joined = [
            one + other for one, other in pairs(list(loops)[:_MOST_JOINED], repeat=2) if len(one + other) <= 4
        ]
        loops |= _ranked(dict.fromkeys([*joined, *mirrored]), agreement)
        near = [path for path in walks if len(path) <= 2 and _carried(graph, encoder, reduction).size]
        bar = min(_BEYOND_CHANCE, 0.4 * np.sqrt(len(known)))  # a few labels cannot show so much
        affordable = max(_FEWEST, _MOST_ENTRIES // max(graph.adjacency.nnz, 1))
        count = min(sum(merit > bar for merit in loops.values()), _FOR_LABELS, affordable)
        return Paths(_best(loops, count), _best(_ranked(near[:8], separation), _FOR_ATTRIBUTES))

    def label_columns(
        self, graph: Graph, signal: np.ndarray, seed: int, nodes: np.ndarray | slice
    ) -> np.ndarray:
        """Return (rows, columns): the labels' shares along each path, and how much of it meets a label."""

        def columns(seen: Graph, scale: float, rows: np.ndarray | slice) -> np.ndarray:
            shown = as_shown(signal, graph, seen, scale)
            reached = [walked[: graph.n_rows][rows] for walked in map(_along(graph, shown), self.labels)]
            parts = [part for sums in reached for part in (shares(sums, _SMOOTHING), sums[:, -1:])]
            return np.hstack([shown[: graph.n_rows][rows, :0], *parts])

        return blind_to_own(graph, columns, seed, nodes)


@Stored
def attributes_along(graph: Graph, encoder: Encoder, reduction: Reduction, path: Path) -> np.ndarray:
    """Return the labelled table's rows of the mean, at the path's end, of what no summary covers."""
    return _along(graph, _carried(graph, encoder, reduction))(path)[: graph.n_rows].copy()


@Stored
def _carried(graph: Graph, encoder: Encoder, reduction: Reduction) -> np.ndarray:
    features = encoder.transform(graph)
    own = [
        at for at, name in enumerate(features.sources[: features.dense.shape[1]]) if name not in graph.derived
    ]
    return np.hstack([reduced(graph, encoder, reduction), features.dense[:, own[:_MOST_CARRIED]]])


@Stored
def _steps(graph: Graph) -> dict[str, csr_array]:
    """Return, by edge type, the matrix that averages over a node's neighbours of that type."""
    if graph.edge_types is None:
        return {"": row_normalized(graph.adjacency)}
    steps, by_type = {}, graph.edge_types.T.tocsr()
    for code, name in enumerate(graph.edge_type_names):
        entries = by_type.indices[by_type.indptr[code] : by_type.indptr[code + 1]]
        starts = np.searchsorted(entries, graph.adjacency.indptr).astype(np.int32)
        part = (graph.adjacency.data[entries], graph.adjacency.indices[entries], starts)
        steps[name] = row_normalized(csr_array(part, graph.adjacency.shape))
    return steps


@Stored
def _walks(graph: Graph) -> dict[Path, bool]:
    """Return paths of up to three steps from the labelled table, and whether each ends in it."""
    steps, is_row = _steps(graph), np.arange(graph.n_nodes) < graph.n_rows
    leaves = {name: np.diff(step.indptr) > 0 for name, step in steps.items()}
    level, walks = dict[Path, np.ndarray]({(): is_row}), dict[Path, bool]()
    for _ in range(3):
        onward = ((path, name) for path in level for name in steps if (level[path] & leaves[name]).any())
        level = {
            (*path, name): steps[name] @ level[path].astype(np.float32) > 0
            for path, name in islice(onward, _MOST_TRIED)
        }
        walks |= {path: bool(ends[: graph.n_rows].any()) for path, ends in level.items()}
    return walks


def _along(graph: Graph, values: np.ndarray) -> Callable[[Path], np.ndarray]:
    """Return a function that averages `values` back along a path. Paths that end alike share that work."""
    steps, tails = _steps(graph), dict[Path, np.ndarray]()

    def along(path: Path) -> np.ndarray:
        runtime.checkpoint()
        walked = values
        for start in reversed(range(len(path))):
            if (tail := path[start:]) not in tails:
                walked = product(steps[tail[0]], walked) if tail[0] in steps else np.zeros_like(values)
                if len(tail) <= 2 and len(tails) < 8:
                    tails[tail] = walked
            walked = tails.get(tail, walked)
        return walked

    return along


def _ranked(paths: Iterable[Path], merit: Callable[[Path], float]) -> dict[Path, float]:
    found = {path: merit(path) for path in islice(paths, _MOST_TRIED)}
    return dict(sorted(found.items(), key=lambda pair: -pair[1]))


def _best(merits: dict[Path, float], count: int) -> tuple[Path, ...]:
    return tuple(path for path in sorted(merits, key=lambda path: -merits[path])[:count] if merits[path] > 0)
