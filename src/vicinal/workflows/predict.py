"""Fit a model, label the rest of the graph, and say how good the answer is."""

import time
from functools import partial
from typing import Any

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.features.coders.base import unused_notes
from vicinal.features.drift.profile import Profile
from vicinal.graph import Graph
from vicinal.graph.excerpts import own_rows
from vicinal.io.formats.files import PathLike
from vicinal.io.loading import load_graph
from vicinal.io.parts.loading import opened_graph
from vicinal.io.s3 import reads_s3
from vicinal.models.base import Estimator
from vicinal.models.ensemble.blend import calibrated
from vicinal.models.registry import MODELS, make_model
from vicinal.models.settings import clone
from vicinal.models.timed.backtested import backtested
from vicinal.objectives.base import Objective
from vicinal.objectives.registry import objective_for
from vicinal.persistence.predictor import Predictor
from vicinal.runtime.cluster import connected
from vicinal.runtime.memory import capped
from vicinal.scoring.decision import read_cost
from vicinal.scoring.held_out import HeldOut
from vicinal.scoring.prevalence import read_prevalence
from vicinal.workflows.explain import with_reasons
from vicinal.workflows.output import takes_output
from vicinal.workflows.placement import placement_for
from vicinal.workflows.results.answers import taught
from vicinal.workflows.results.estimate import run_trial, track_record, why_not
from vicinal.workflows.results.parted import parted_result
from vicinal.workflows.results.queue import check_costed, check_top
from vicinal.workflows.results.result import Result, result_of


@takes_output
@reads_s3
def predict(
    nodes: Any,
    edges: Any = None,
    *,
    label: str | None = None,
    model: str | Estimator = "auto",
    settings: dict[str, Any] | None = None,
    effort: str = "standard",
    top: int | None = None,
    positive: Any = None,
    cost: Any = None,
    explain: bool = False,
    balance: bool = False,
    coverage: float | None = None,
    prevalence: Any = None,
    holdout_by: str | None = None,
    estimate: bool = True,
    every_label: bool = False,
    seed: int = 0,
    device: str = "auto",
    jobs: int | None = None,
    cluster: str | None = None,
    memory: int | str | None = None,
    scratch: PathLike | None = None,
    resume: bool = False,
    **reading: Any,
) -> Result:
    """Predict the missing labels of a graph.

    Args:
        nodes, edges: paths, or pandas or Polars frames. `nodes` may be a whole-graph file or a `Graph`.
        label: the node column to predict; an empty cell means no label.
        model: a model's name, or an estimator, which is copied and left unfitted.
        settings: keyword arguments for the model.
        effort: how hard `auto` tries: "quick", "standard" or "thorough".
        top: keep this many unlabelled rows: those likeliest to be `positive`, or with the highest number.
        positive: the class or tag that is sought; by default, the rarer of two classes.
        cost: those of a false positive and a false negative, such as (1, 20). They set the cut-off.
        explain: add a column of `reasons`, as `vicinal.explain` gives them.
        balance: decide as if the classes mattered equally.
        coverage: add sets of candidates that hold each class at this rate, such as 0.9.
        prevalence: the classes' true shares of the nodes, where the labels are out of proportion: a dict
            such as {"fraud": 0.02}, or one share where there are two classes.
        holdout_by: estimate on whole groups of this node column, or on its latest dates.
        estimate: whether to estimate the quality of the predictions.
        every_label: hold out each known label, even where a sample would do for the estimate.
        seed: the same seed gives the same result. At 0, an estimator keeps its own `random_state`.
        device: "auto", "cpu" or "cuda".
        jobs: the most cores to use; by default, all.
        cluster: the address of a Ray cluster to fit on.
        memory: the most that the run may take, such as "8GiB"; by default, what the machine or its container
            has. A graph that does not fit is kept in parts on disk.
        scratch: the folder for those parts. A cluster's machines must all share it.
        resume: go on from the parts that a killed run left there.
        output, output_table: a file to write the predictions to; or a database, and a new table's name.
        reading: the options of `Graph.from_tables`, such as `id`, `weight` and `directed`.
    """
    started = time.perf_counter()
    if coverage is not None and not 0 < coverage < 1:
        raise InputError(f"coverage is a rate between 0 and 1, such as 0.9, not {coverage:g}.")
    if label is None and not isinstance(nodes, Graph) and not {"labels", "schema"} & reading.keys():
        raise InputError(
            "Name the node column to predict with --label, as in label='topic', or pass --labels."
        )
    if seed < 0:
        raise InputError(f"seed must be a whole number from 0 up, not {seed}.")
    if holdout_by is not None and not estimate:
        raise InputError("--holdout-by chooses how to estimate, and --no-estimate skips that. Leave one out.")
    if cost is not None and balance:
        raise InputError("--cost and --balance each set the cut-off. Leave one out.")
    check_top(top)
    cost = read_cost(cost)
    name, chosen = _choose(model, settings, effort=effort, random_state=seed, device=device)
    fitted: Any = calibrated(
        chosen,
        name,
        estimate=estimate,
        every_label=every_label,
        holdout_by=holdout_by,
        random_state=chosen.random_state,
    )
    prevalence = read_prevalence(prevalence)
    if holdout_by is not None:
        reading["set_aside"] = holdout_by

    reading["label"] = label
    work = (fitted, top, positive, cost, balance, coverage, prevalence)
    placement = placement_for(fitted, name, explain, memory, scratch, resume, work)
    load = partial(load_graph, nodes, edges, **reading)

    with (
        runtime.using(jobs=jobs),
        capped(memory),
        connected(cluster),
        opened_graph(nodes, edges, reading, placement, load) as graph,
    ):
        labels = own_rows(graph).labelling
        objective = objective_for(labels)
        objective.aimed(positive, cost, top)  # a fault in these is found before the wait
        check_costed(objective, cost, prevalence)
        if graph.moments is not None:
            fitted = backtested(fitted)
        if objective.corrects_shift and prevalence is not None:
            fitted, prevalence = fitted.set_params(prevalence=prevalence), None
        fitted.fit(graph)
        proba = fitted.predict_proba(graph) if fitted.proba_ is None else fitted.proba_

        held_out = fitted.held_out_ or HeldOut.none(graph.labels, proba)

        def teach(plain: Objective, *basis: Any) -> Objective:
            answering = plain.with_decision(*basis, balance=balance, coverage=coverage, prevalence=prevalence)
            return answering.aimed(positive, cost, top)

        objective, earlier = taught(teach, objective, fitted, graph, proba, held_out)
        obstacle = why_not(objective, labels, held_out)
        trial, notes = None if obstacle else run_trial(objective, labels, held_out), list(fitted.notes_)
        predictor = Predictor(
            model=fitted,
            name=name,
            label_name=labels.names.name,
            schema=graph.schema,
            objective=objective,
            earlier=earlier,
            record=track_record(objective, trial) if trial else None,
            profile=Profile.of(graph, fitted.encoder_, objective, proba),
        )
        if encoder := getattr(fitted, "encoder_", None):
            notes += unused_notes(column for column in encoder.columns if column.name not in graph.derived)
        if estimate and obstacle:
            notes.append(f"There are too few labels to estimate how good the predictions are: {obstacle}.")
        result = (parted_result if graph.is_sample else result_of)(
            predictor, graph, proba, started, trial, notes, held_out, top
        )
    return with_reasons(result, jobs) if explain else result


def _choose(
    model: str | Estimator, settings: dict[str, Any] | None, **if_taken: Any
) -> tuple[str, Estimator]:
    """Return the model's name, and an unfitted estimator of our own."""
    if isinstance(model, str):
        return model, make_model(model, settings, **if_taken)
    if not isinstance(model, Estimator):
        raise InputError(
            f"model must be a name or an estimator, such as 'dci' or vicinal.DCI(), not {model!r}."
        )
    own = clone(model).set_params(**settings or {})
    if own.random_state is None or if_taken["random_state"]:
        own.set_params(random_state=if_taken["random_state"])
    kind = type(model).__name__
    return next((name for name, (path, _) in MODELS.items() if path.endswith(f".{kind}")), kind), own
