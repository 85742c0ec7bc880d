"""The result for a network in parts. Each part is predicted and written by a job of its own."""

import time
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from vicinal import runtime
from vicinal.features.drift.changes import Change
from vicinal.graph import Graph
from vicinal.graph.excerpts import own_rows
from vicinal.graph.labels import Labels
from vicinal.graph.parts import Network
from vicinal.objectives.base import Objective
from vicinal.persistence.predictor import Predictor
from vicinal.runtime.parted import by_rows
from vicinal.runtime.scratch import get, put
from vicinal.scoring.footing import TWINS
from vicinal.scoring.held_out import HeldOut, Trial
from vicinal.workflows.results.queue import Queue, queue_of
from vicinal.workflows.results.result import Result
from vicinal.workflows.results.summary import cost_entry, summarize
from vicinal.workflows.results.table import answered

if TYPE_CHECKING:
    from vicinal.io.parts.timed.cases import CaseParts


@dataclass(frozen=True, eq=False)
class _Files:
    """Each part's table. They are removed with this object."""

    paths: list[Path]

    def scan(self) -> pl.LazyFrame:
        """The query holds a method of this object, and so does every query that is built on it."""
        return pl.scan_parquet(self.paths, glob=False, hive_partitioning=False).map_batches(
            self._pass_on, predicate_pushdown=True, projection_pushdown=True, slice_pushdown=True,
            validate_output_schema=False, streamable=True,
        )  # fmt: skip

    def _pass_on(self, batch: pl.DataFrame) -> pl.DataFrame:
        return batch


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PartedResult(Result):
    """`graph`, `proba` and `predicted` are a sample's. The tables are read from `files` on first use."""

    predictions: pl.DataFrame = field(init=False)
    table: pl.DataFrame = field(init=False)
    files: _Files
    queued: pl.DataFrame | None

    @property
    def rows(self) -> pl.DataFrame | pl.LazyFrame:
        return self.files.scan() if self.queued is None else self.queued

    def __getattr__(self, name: str) -> pl.DataFrame:
        if name == "predictions":
            return self.table if self.queued is None else self.queued
        if name != "table":
            raise AttributeError(name)
        return vars(self).setdefault(name, self.files.scan().collect())


class _Answers(NamedTuple):
    """What one part adds to the summary: counts by class, costs, and its best rows with their `proba`."""

    known: np.ndarray
    predicted: np.ndarray
    cost: dict[str, Any]
    best: np.ndarray
    proba: np.ndarray


def parted_result(
    predictor: Predictor, sample: Graph, proba: np.ndarray, started: float, trial: Trial | None = None,
    notes: Sequence[str] = (), held_out: HeldOut | None = None, top: int | None = None,
    drift: list[Change] | None = None,
) -> Result:  # fmt: skip
    """As `result_of`, given the probabilities of the sample."""
    network, objective, proba = _whole_of(sample, predictor), predictor.objective, proba[: sample.n_rows]
    scratch = network.division.scratch
    predicted = answered(predictor, own_rows(sample), proba, sample.moments)[1]
    folder = scratch.place(("answers",))
    folder.mkdir(exist_ok=True)
    queue, queued = queue_of(predictor, sample, proba, top, drift or []), None
    best = top or (objective.usual_top(proba) if queue and objective.lacks_negatives else None)
    light = replace(predictor, model=_light(predictor.model))
    with runtime.tracking("Predicting each part"):
        answers = network.division.each(partial(_answer, light, network, sample.ids.dtype, best, folder))
    files, unknown = (
        [folder / f"{part}.parquet" for part in range(len(answers))],
        network.n_nodes - network.n_known,
    )
    if objective.lacks_negatives:
        files = network.division.each(partial(_ranked_among_all, files))
    if queue and best:
        queue, queued = _best_rows(queue, network, answers, files, best)
    elif queue:
        size = round(queue.size * unknown / max(len(queue.ranking), 1))
        queue = replace(queue, counts=(size, unknown - size))

    def recount(summary: dict[str, Any]) -> None:
        summary |= {"nodes": network.n_nodes, "known": network.n_known, "predicted": unknown}
        if not isinstance(network, Network):
            summary["database"]["tables"] |= network.heights
        if summary["shift"]:
            summary["shift"]["other_kind"] = round(
                summary["shift"]["other_kind"] * unknown / max(sample.n_rows - len(sample.known), 1)
            )
        summary["parts"] = {
            "count": len(files),
            "trained_on": _labels_taught(sample, held_out) if drift is None and held_out else None,
        }
        for key in ("known", "predicted"):
            for row, count in zip(
                summary["per_class"] or (),
                np.sum([getattr(each, key) for each in answers], axis=0),
                strict=False,
            ):
                row[key] = int(count)
        for key in ("flagged", "expected", "without_model") if objective.cost else ():
            summary["cost"][key] = sum(each.cost[key] for each in answers)

    summary = summarize(predictor, sample, proba, predicted, trial, notes, held_out, queue, drift, recount)
    result = PartedResult(
        files=_Files(files),
        queued=queued if top else None,
        queue=queue,
        summary=summary | {"seconds": round(time.perf_counter() - started, 3)},
        graph=_on_its_own(sample),
        proba=proba,
        predicted=predicted,
        predictor=predictor,
        trial=trial,
    )
    scratch.hand_over(folder, result.files)
    return result


def _whole_of(sample: Graph, predictor: Predictor) -> "Network | CaseParts":
    if sample.window:
        return sample.window.network
    assert sample.cases
    return sample.cases.whole.with_only(predictor.model.encoder_)


def _on_its_own(sample: Graph) -> Graph:
    cases, labels = sample.cases and replace(sample.cases, whole=None), replace(sample.labelling, unsampled=0)
    return replace(sample, window=None, cases=cases, labelling=labels)


def _labels_taught(sample: Graph, held_out: HeldOut) -> int:
    richer = sample.window and held_out.splitter.method != TWINS and sample.window.richer
    return len((sample.cases.labels if sample.cases else richer or sample).known)


def _light(model: Any) -> Any:
    """Leave out what only the sample needs, since every job is sent the model."""
    model = copy(model)
    model.proba_ = model.held_out_ = None
    return model


def _answer(
    predictor: Predictor, network: "Network | CaseParts", id_type: pl.DataType, top: int | None,
    folder: Path, part: int,
) -> _Answers:  # fmt: skip
    if (folder / str(part)).exists():
        return get(folder / str(part))
    graph, objective = network.part(part), predictor.objective
    model, labels = predictor.model, graph.labelling
    # That all of one part's moments come before the first fit is no fault of the input.
    proba = model.predict_proba(graph) if graph.moments is None else model.predict_nodes(graph, slice(None))
    table, predicted = answered(predictor, replace(graph, ids=graph.ids.cast(id_type)), proba, graph.moments)
    table.write_parquet(folder / f"{part}.parquet", compression="lz4")
    rows = np.flatnonzero(~labels.is_known)
    if objective.lacks_negatives:
        put(np.sort(-objective.priority(proba[rows])), folder / f"{part}.order")
    best = rows[np.argsort(-objective.priority(proba[rows]), kind="stable")[:top]] if top else rows[:0]
    known, found = (
        objective.finds(values).sum(axis=0) for values in (labels.values[labels.known], predicted[rows])
    )
    cost = cost_entry(objective, objective.cost, proba[rows]) if objective.cost else {}
    answers = _Answers(known, found, cost, best + network.division.starts[part], proba[best])
    put(answers, folder / str(part))
    return answers


def _ranked_among_all(files: list[Path], part: int) -> Path:
    """Turn the ranks within a part into ranks in the network. Of equal scores, the earlier row leads."""
    table, own = (
        pl.read_parquet(files[part], glob=False, hive_partitioning=False),
        get(files[part].with_suffix(".order")),
    )
    ranks = 1 + np.arange(len(own))
    for other, path in enumerate(files):
        if other != part:
            ranks += np.searchsorted(
                get(path.with_suffix(".order")), own, "right" if other < part else "left"
            )
    name = [name for name in table.columns if name.rstrip("_") == "rank"][-1]
    table = table.with_columns(pl.Series(name, ranks, table[name].dtype).gather(table[name] - 1))
    table.write_parquet(path := files[part].with_name(f"ranked-{part}.parquet"), compression="lz4")
    return path


def _best_rows(
    queue: Queue, network: "Network | CaseParts", answers: list[_Answers], files: list[Path], top: int
) -> tuple[Queue, pl.DataFrame]:
    """Return the network's queue and its table. The sample's `queue` stands for the other rows."""
    objective, division = queue.objective, network.division
    nodes, proba = (
        np.concatenate([each.best for each in answers]),
        np.vstack([each.proba for each in answers]),
    )
    order = np.argsort(-objective.priority(proba), kind="stable")[:top]
    expected, own = objective.expected_finds(proba[order])[:, objective.sought or 0], np.sort(nodes[order])
    parts = division.parts_of(own)
    table = pl.concat(
        pl.read_parquet(path, glob=False, hive_partitioning=False)[own[parts == part] - division.starts[part]]
        for part, path in enumerate(files)
    )
    near, graph = _around(objective, network, own) if isinstance(network, Network) else network.around(own)
    rest = queue.expected[queue.expected < expected.min(initial=np.inf)]
    queue = replace(
        queue,
        graph=graph,
        ranking=np.searchsorted(near, nodes[order]),
        expected=np.r_[expected, rest],
        size=len(order),
        counts=(len(order), network.n_nodes - network.n_known - len(order)),
    )
    return queue, queue.rows_of(
        table[np.searchsorted(own, near).clip(0, len(own) - 1)] if len(own) else table
    )


def _around(objective: Objective, network: Network, own: np.ndarray) -> tuple[np.ndarray, Graph]:
    """Return these nodes with the known positives beside them, which can link them into groups."""
    is_find = by_rows(partial(_are_finds, objective), network.labels).saved()
    beside = (network.links(own[batch])[1] for batch in network.batches(own))
    near = np.union1d(own, np.concatenate([neighbors[is_find[neighbors]] for neighbors in beside]))
    return near, Graph(ids=pl.Series(near), adjacency=network.among(near), labelling=network.labels_of(near))


def _are_finds(objective: Objective, labels: Labels) -> np.ndarray:
    return np.isin(np.arange(len(labels.values)), objective.known_finds(labels))
