"""A synthetic network of accounts, a few of them bots or fraudsters."""

import filecmp
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import coo_array

from vicinal.errors import InputError, suggest
from vicinal.io.databases.adding import add_tables
from vicinal.io.databases.address import Address, s3_url
from vicinal.io.formats.files import PathLike
from vicinal.io.writing import atomic_path, write_table
from vicinal.objectives.columns import lists_of
from vicinal.runtime.memory import require_memory
from vicinal.workflows import bank

MAX_CSV_NODES = 50_000
_CLASSES = pl.Series(["genuine", "bot", "fraud"])
_SHARES = np.array([0.75, 0.17, 0.08])
_KNOWN_SHARE = 0.2
_WITHIN_CLASS = 0.6  # the share of edges drawn inside a class; the rest ignore classes
_WORDS = pl.Series(
    "coffee hiking family music student garden runner teacher "  # noqa: SIM905
    "follow daily news updates trending click auto feed "
    "crypto prize invest urgent bonus winner loan profit".split()
)


def write_example(
    folder: PathLike,
    nodes: int | None = None,
    edges: int | None = None,
    features: int | None = None,
    seed: int = 0,
    task: str = "class",
) -> list[Path]:
    """Write `example_tables` into `folder`, and return the paths of the nodes, edges and truth."""
    tables = example_tables(nodes, edges, features, seed, task)
    return _write_together(folder, _writers(tables))


def write_bank(
    folder: PathLike, accounts: int | None = None, payments: int | None = None, seed: int = 0
) -> list[Path]:
    """Write `bank.make_bank` into `folder`: a SQLite database with declared keys, and files of labels."""
    made = bank.make_bank(accounts, payments, seed)

    def write_database(path: Path) -> None:
        add_tables(made.tables, Address("sqlite", str(path)), bank.KEYS, bank.LINKS)

    labels = {"truth": made.truth, "cases": made.cases, "cases_truth": made.cases_truth}
    return _write_together(folder, {"bank.db": write_database, **_writers(labels)})


def _writers(tables: dict[str, pl.DataFrame]) -> dict[str, Callable[[Path], None]]:
    extension = "csv" if tables["truth"].height <= MAX_CSV_NODES else "parquet"
    return {f"{name}.{extension}": partial(write_table, table) for name, table in tables.items()}


def _write_together(folder: PathLike, writers: dict[str, Callable[[Path], None]]) -> list[Path]:
    """Write all the files or none, and replace none that holds anything else."""
    if s3_url(folder):
        raise InputError(
            "An example is written on this machine. Name a folder, and copy it to S3 from there."
        )
    folder = Path(folder).expanduser()
    paths = [folder / name for name in writers]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be made a folder: {error.strerror}. Choose another.") from error
    with ExitStack() as written_together:
        for write, path in zip(writers.values(), paths, strict=True):
            temporary = written_together.enter_context(atomic_path(path))
            write(temporary)
            if path.exists() and not filecmp.cmp(path, temporary, shallow=False):
                raise InputError(
                    f"{path} exists and is not this example. Choose another folder, or delete it."
                )
    return paths


def example_tables(
    nodes: int | None = None,
    edges: int | None = None,
    features: int | None = None,
    seed: int = 0,
    task: str = "class",
) -> dict[str, pl.DataFrame]:
    """Return the tables "nodes", "edges" and "truth". The default has 2,000 nodes and 6 attributes."""
    nodes = 2_000 if nodes is None else nodes
    most_edges = nodes * (nodes - 1) // 2
    edges = min(5 * nodes, most_edges) if edges is None else edges
    features = 6 if features is None else features
    if nodes < 10 or features < 0 or seed < 0 or not 0 <= edges <= most_edges:
        raise InputError(
            "An example needs at least 10 nodes, no more edges than pairs of nodes, and no negative number."
        )
    if task not in _LABELS:
        raise InputError(f"There is no example for the task {task!r}. {suggest(task, _LABELS)}")
    require_memory(nodes * (100 + 4 * features) + 50 * edges, "This example", "Ask for a smaller one.")
    class_rng, edge_rng, attribute_rng = np.random.default_rng(seed).spawn(3)
    classes = class_rng.choice(len(_SHARES), nodes, p=_SHARES)
    known = class_rng.random(nodes) < _KNOWN_SHARE
    # So that even a tiny graph can be learnt.
    seeded = class_rng.choice(nodes, 2 * len(_SHARES), replace=False)
    classes[seeded], known[seeded] = np.arange(len(seeded)) % len(_SHARES), True
    links, attributes = _edges(classes, edges, edge_rng), _attributes(classes, features, attribute_rng)
    truth = pl.DataFrame(
        {"id": np.arange(nodes, dtype=np.int32), "label": _LABELS[task](classes, links, class_rng)}
    )
    shown = truth.with_columns(
        label=pl.when(pl.Series(known) & (truth["label"] if task == "positive" else True)).then("label")
    )
    return {"nodes": shown.hstack(attributes), "edges": links, "truth": truth}


def _mood(links: pl.DataFrame, size: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Return (size, width) standard normal values that neighbours partly share."""
    own = rng.normal(size=(size, width))
    pairs = coo_array((np.ones(len(links)), (links["source"], links["target"])), shape=(size, size)).tocsr()
    for _ in range(2):
        own = (own + pairs @ own + pairs.T @ own) / (1 + pairs.sum(axis=0) + pairs.sum(axis=1))[:, None]
    return (own - own.mean(axis=0)) / own.std(axis=0)


def _spending(classes: np.ndarray, links: pl.DataFrame, rng: np.random.Generator) -> pl.Series:
    logs = np.array([4, 3, 5])[classes] + 0.4 * _mood(links, len(classes), 1, rng)[:, 0].clip(-2.5, 2.5)
    return pl.Series(rng.lognormal(logs, 0.2).round(2))


def _interests(classes: np.ndarray, links: pl.DataFrame, rng: np.random.Generator) -> pl.Series:
    names = _WORDS.gather_every(4)
    liking = _mood(links, len(classes), len(names), rng) + 1.5 * (
        classes[:, None] == np.arange(len(names)) // 2
    )
    return lists_of(names, (liking > 1.3) | (liking == liking.max(axis=1, keepdims=True))).list.join(";")


_LABELS: dict[str, Callable[[np.ndarray, pl.DataFrame, np.random.Generator], pl.Series]] = {
    "class": lambda classes, *_: _CLASSES.gather(classes),
    "number": _spending,
    "tags": _interests,
    "positive": lambda classes, *_: _CLASSES.gather(classes) == "fraud",
}


def _attributes(classes: np.ndarray, count: int, rng: np.random.Generator) -> list[pl.Series]:
    """Return `count` columns, each of which says a little about the class."""
    size = len(classes)

    def by_class(*values: float) -> np.ndarray:
        return np.array(values, np.float32)[classes]

    def favouring(names: pl.Series, chance: float) -> pl.Series:
        each = len(names) // len(_SHARES)
        group = np.where(rng.random(size) < chance, classes, rng.integers(len(_SHARES), size=size))
        return names.gather(group * each + rng.integers(each, size=size))

    readable: dict[str, Callable[[], Any]] = {
        "account_age_days": lambda: rng.lognormal(by_class(6.4, 5.8, 5.5), 0.9).astype(np.int32),
        "posts_per_day": lambda: rng.lognormal(by_class(0.3, 1.1, 0.4), 0.9).round(2).astype(np.float32),
        "verified": lambda: rng.random(size) < by_class(0.5, 0.25, 0.2),
        "signup": lambda: favouring(pl.Series(["ios", "android", "api", "web", "referral", "email"]), 0.2),
        "reply_rate": lambda: rng.beta(by_class(3, 2.2, 3.8), 4).round(3).astype(np.float32),
        "bio": lambda: (
            favouring(_WORDS, 0.15) + " " + favouring(_WORDS, 0.15) + " " + favouring(_WORDS, 0.15)
        ),
    }
    columns = [pl.Series(name, draw()) for name, draw in list(readable.items())[:count]]
    extra = count - len(columns)
    for number in range(1, extra + 1):
        centres = rng.normal(scale=0.7 / np.sqrt(extra), size=len(_SHARES))
        values = by_class(*centres) + rng.standard_normal(size, np.float32)
        columns.append(pl.Series(f"activity_{number}", values.round(3)))
    return columns


def _edges(classes: np.ndarray, count: int, rng: np.random.Generator) -> pl.DataFrame:
    """Return `count` distinct pairs, whose ends are drawn by a power law of popularity."""
    size = len(classes)
    by_class = np.argsort(classes, kind="stable").astype(np.int32)
    sizes = np.bincount(classes)
    starts = np.cumsum(sizes) - sizes

    def members(groups: np.ndarray, skew: float) -> np.ndarray:
        return by_class[starts[groups] + (rng.random(len(groups)) ** skew * sizes[groups]).astype(np.int64)]

    def pairs(number: int, skew: float, within: float) -> np.ndarray:
        first, second = rng.choice(classes, number), rng.choice(classes, number)
        one, other = members(first, skew), members(np.where(rng.random(number) < within, first, second), skew)
        return (np.minimum(one, other).astype(np.int64) * size + np.maximum(one, other))[one != other]

    keys, skew, within = np.empty(0, np.int64), 2.2, _WITHIN_CLASS
    while (missing := count - len(keys)) > 0:
        wanted = missing + missing // 8 + 100
        keys = np.concatenate(
            [keys, *(pairs(min(2**21, wanted - at), skew, within) for at in range(0, wanted, 2**21))]
        )
        keys.sort()
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
        skew, within = (skew + 1) / 2, within * 0.8  # a dense graph runs out of popular pairs
    keys = np.delete(keys, rng.choice(len(keys), len(keys) - count, replace=False))
    return pl.DataFrame({"source": (keys // size).astype(np.int32), "target": (keys % size).astype(np.int32)})
