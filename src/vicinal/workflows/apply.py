"""Label a new or grown graph with a model that is already fitted."""

import os
import time
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.features.drift.changes import Change
from vicinal.features.encoder import Encoder
from vicinal.graph import Graph
from vicinal.graph.labels import UNKNOWN, Labels
from vicinal.graph.schema import Schema
from vicinal.io.formats.cells import TEXT
from vicinal.io.formats.files import PathLike
from vicinal.io.formats.headers import matching_columns
from vicinal.io.inference.ids import NOT_FOUND, as_text, match_ids, plain
from vicinal.io.parts.loading import opened_graph
from vicinal.io.repeating import given_options, read_alike
from vicinal.io.s3 import reads_s3
from vicinal.models.base import Estimator
from vicinal.objectives.base import Objective
from vicinal.objectives.classes import Classes
from vicinal.persistence.predictor import Predictor
from vicinal.persistence.saving import load
from vicinal.runtime.cluster import connected
from vicinal.runtime.memory import capped
from vicinal.runtime.parted import by_rows
from vicinal.scoring.decision import Cost, read_cost
from vicinal.scoring.held_out import HeldOut, Shift
from vicinal.scoring.population import beside_known, to_predict
from vicinal.scoring.prevalence import Prevalence, among_unlabelled, read_prevalence, stated_shares
from vicinal.workflows.explain import with_reasons
from vicinal.workflows.output import takes_output
from vicinal.workflows.placement import placement_for
from vicinal.workflows.results.parted import parted_result
from vicinal.workflows.results.queue import check_costed, check_top
from vicinal.workflows.results.result import Result, result_of
from vicinal.workflows.results.wording import in_brief
from vicinal.workflows.save import fitted


@takes_output
@reads_s3
def apply(
    model: PathLike | Result | Predictor | Estimator,
    nodes: Any,
    edges: Any = None,
    *,
    top: int | None = None,
    positive: Any = None,
    cost: Any = None,
    explain: bool = False,
    prevalence: Any = None,
    at: Any = None,
    allow_drift: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    memory: int | str | None = None,
    scratch: PathLike | None = None,
    resume: bool = False,
    **reading: Any,
) -> Result:
    """Predict the missing labels of a graph, with no training. The labels that it brings inform the rest.

    Args:
        model: a model file, the result of `predict` or its predictor, or a fitted estimator.
        nodes, edges: as for `predict`. The label column may be absent.
        top, positive, cost: as for `predict`. The last two default to the model's.
        explain: add a column of `reasons`.
        prevalence: the classes' true shares of this graph's nodes, as for `predict`.
        at: for a model trained with `as_of`, score every row that exists at this date or time.
        allow_drift: predict even from input that seems broken, such as a column in another unit.
        jobs: the most cores to use; by default, all.
        cluster, memory, scratch, resume: as for `predict`. A cluster serves only a graph in parts.
        reading: the options of `Graph.from_tables`. They default to those of the training graph.
    """
    started = time.perf_counter()
    check_top(top)
    cost = read_cost(cost)
    model = load(model) if isinstance(model, str | os.PathLike) else fitted(model)
    saved, estimator = (_schema_of(model), model.model) if isinstance(model, Predictor) else (None, model)
    reading["task"] = (
        reading.get("task") or (model.objective if isinstance(model, Predictor) else model.objective_).task
    )
    name, work = getattr(model, "name", type(model).__name__), (model, top, positive, cost, prevalence)
    placement = placement_for(estimator, name, explain, memory, scratch, resume, work, at)
    options = given_options(reading) | {"find_leaks": False}
    read = partial(read_alike, saved, nodes, edges, reading | {"at": at})
    with (
        runtime.using(jobs=jobs),
        capped(memory),
        connected(cluster),
        opened_graph(nodes, edges, options, placement, read, saved) as graph,
    ):
        predictor = model if isinstance(model, Predictor) else _predictor_of(model, graph.classes.name)
        predictor = _aimed(predictor, positive, cost, top)
        unread = _unread_labels(graph, predictor)
        graph = _in_its_terms(predictor, graph)
        predictor = replace(predictor, model=predictor.model.suited_to(graph))
        profile, encoder = predictor.profile, predictor.model.encoder_
        drift = profile.changes(graph, encoder, predictor.objective) if profile else []
        if not allow_drift:
            _refuse_broken(drift)
        proba, basis = predictor.model.predict_proba(graph), None
        drift += profile.score_changes(graph, predictor.objective, proba) if profile else []
        if (stated := read_prevalence(prevalence)) is not None:
            predictor, proba, basis = _at_prevalence(predictor, graph, proba, stated)
        check_costed(predictor.objective, cost, getattr(predictor.objective, "prevalence", None))
        finish = parted_result if graph.is_sample else result_of
        result = finish(
            predictor, graph, proba, started, held_out=basis, top=top, drift=drift if profile else None
        )
    if predictor.schema.source and not graph.n_edges and not graph.database:
        result.summary["warnings"].append(
            "The model was trained on a graph with edges, and this one has none. Pass its edge table too."
        )
    if unread:
        result.summary["warnings"].append(
            f"There is no column {predictor.label_name!r}, so every node was predicted. "
            f"If {unread!r} holds the known labels, pass --label {unread!r}."
        )
    return with_reasons(result, jobs) if explain else result


def _refuse_broken(drift: list[Change]) -> None:
    if broken := [change.text for change in drift if change.is_broken]:
        raise InputError(
            f"This input is plainly unlike what the model learnt from. {' '.join(in_brief(broken))} "
            "Correct the data, or train a new model. To predict from them as they are, pass --allow-drift."
        )


def _aimed(predictor: Predictor, positive: Any, cost: Cost | None, top: int | None) -> Predictor:
    objective = predictor.objective
    if isinstance(objective, Classes) and objective.sought is None:  # a file of format 1 does not say
        objective = objective.seeking_the_rarer(predictor.model.tempering_.base_rates(objective.loss))
    objective = objective.aimed(positive, cost, top)
    if positive is None and cost is None:
        return replace(predictor, objective=objective)
    aim = partial(replace, sought=objective.sought, cost=objective.cost)
    return replace(
        predictor, objective=objective, earlier=tuple((end, aim(own)) for end, own in predictor.earlier)
    )


def _at_prevalence(
    predictor: Predictor, graph: Graph, proba: np.ndarray, stated: Prevalence
) -> tuple[Predictor, np.ndarray, HeldOut]:
    """Return the predictor and its probabilities for other shares of the classes, and a record of those."""
    objective, model, basis = predictor.objective, copy(predictor.model), HeldOut.none(graph.labels, proba)
    if not (isinstance(objective, Classes) and objective.corrects_shift):
        return (
            replace(predictor, objective=objective.with_decision(graph, proba, basis, prevalence=stated)),
            proba,
            basis,
        )
    shares = stated_shares(stated, objective.names, proba.mean(axis=0))
    shares = among_unlabelled(shares, graph.class_counts, beside_known(graph, len(to_predict(graph))))
    ratios = shares / model.tempering_.base_rates(objective.loss)
    model.tempering_, proba = (
        model.tempering_.tilted_to(objective.loss, shares),
        objective.decoded(proba * ratios),
    )
    objective = objective.at_shares(shares, ratios, proba[~graph.labelling.is_known])
    basis = replace(basis, shift=Shift(shares=shares, are_stated=True))
    return replace(predictor, model=model, objective=objective), proba, basis


def _schema_of(predictor: Predictor) -> Schema:
    """Return the training schema. No column that was learnt is left out, and one of text stays text."""
    columns = getattr(getattr(predictor.model, "encoder_", None), "columns", ())
    texts = {column.name: TEXT for column in columns if column.kind in ("category", "text")}
    learnt = tuple(column.name for column in columns)
    return replace(
        predictor.schema, notation=predictor.schema.notation | texts, keep=(*predictor.schema.keep, *learnt)
    )


def _unread_labels(graph: Graph, predictor: Predictor) -> str | None:
    """In a graph read without labels, return a column that is new to the model and holds only its classes."""
    encoder = predictor.model.encoder_
    if len(graph.classes) or graph.schema.label or encoder is None:
        return None
    familiar = [column.name for column in encoder.columns]
    classes = plain(as_text(pl.Series(predictor.model.classes_.tolist()))).to_list()
    for column in graph.attributes.select(~cs.nested()):
        is_new = column.count() and not matching_columns(familiar, column.name)
        if is_new and plain(as_text(column.drop_nulls().unique())).is_in(classes).all():
            return column.name
    return None


def _predictor_of(model: Estimator, label_name: str) -> Predictor:
    return Predictor(
        model=model,
        name=type(model).__name__,
        label_name=label_name,
        schema=Schema(task=model.objective_.task),
        objective=model.objective_,
    )


def _in_its_terms(predictor: Predictor, graph: Graph) -> Graph:
    """Return `graph` in the model's spelling: "age" for a column "Age", and 1 for a label 1.0."""
    relabel = partial(_relabelled, predictor.objective, predictor.label_name)
    renames = _renames(predictor.model.encoder_, graph.attributes.columns)
    if window := graph.window:
        columns, labels = window.network.columns, by_rows(relabel, window.network.labels).saved()
        if renames:
            columns = by_rows(lambda own: own | {"attributes": own["attributes"].rename(renames)}, columns)
        graph = replace(
            graph, window=replace(window, network=replace(window.network, columns=columns, labels=labels))
        )
    if graph.cases and (whole := graph.cases.whole):
        whole = replace(whole, spell=partial(_respelled, relabel, renames))
        graph = replace(graph, cases=replace(graph.cases, whole=whole))
    return _respelled(relabel, renames, graph)


def _respelled(relabel: Callable[[Labels], Labels], renames: dict[str, str], graph: Graph) -> Graph:
    if renames:
        graph = replace(graph, attributes=graph.attributes.rename(renames))
    return graph.with_labels(relabel(graph.labelling))


def _renames(encoder: Encoder | None, present: list[str]) -> dict[str, str]:
    if encoder is None:
        return {}
    spare = sorted(set(present) - {column.name for column in encoder.columns})
    matches = {name: matching_columns(spare, name) for name in set(encoder.needs).difference(present)}
    return {found[0]: name for name, found in sorted(matches.items()) if len(found) == 1}


def _relabelled(objective: Objective, name: str, labels: Labels) -> Labels:
    own = pl.Series(name, objective.names.tolist())
    if labels.task == "class" and len(labels.names) and labels.names.to_list() != own.to_list():
        codes = match_ids(labels.names, own, "The model's classes")
        if (codes != NOT_FOUND).all():  # or else the model will name the label that it does not know
            labels = Labels(np.append(codes, np.int32(UNKNOWN))[labels.values], own, labels.task)
    labels = objective.aligned(labels)
    return replace(labels, names=labels.names.alias(name))
