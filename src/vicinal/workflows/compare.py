"""Score several models on the same splits of the known labels."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product
from typing import Any

import joblib
import numpy as np
import polars as pl
from scipy.sparse import issparse

from vicinal import runtime
from vicinal.errors import InputError, suggest
from vicinal.features.encoder import encoder_for
from vicinal.graph import Graph
from vicinal.graph.schema import as_list
from vicinal.io.formats.files import PathLike
from vicinal.io.journal import Journal, Row
from vicinal.io.leaks import leaking_columns, without_columns
from vicinal.io.loading import load_graph
from vicinal.io.s3 import reads_s3
from vicinal.models.base import Estimator
from vicinal.models.ensemble.blend import calibrated, is_large
from vicinal.models.registry import make_model
from vicinal.models.settings import clone
from vicinal.models.timed.backtested import Backtested
from vicinal.models.timed.eras import taught_labels
from vicinal.objectives.base import Objective
from vicinal.objectives.registry import metrics_of, objective_for, objective_named
from vicinal.runtime.cluster import connected
from vicinal.scoring.divisions import (
    Division,
    given_division,
    per_class_division,
    period_divisions,
    random_division,
)
from vicinal.scoring.metrics import Metric
from vicinal.scoring.top_metrics import TOP_METRICS
from vicinal.workflows.results.queue import check_top

FRACTIONS = (0.2, 0.5, 0.8)
_KEYS = {"model": pl.String, "fraction": pl.Float64, "trial": pl.Int64, "seconds": pl.Float64}


@dataclass(frozen=True, eq=False)
class Comparison:
    """The scores of every fit, and their summaries.

    Attributes:
        results: a row a model, fraction and trial, with `seconds` and the metrics.
        split: the column that divided the nodes, or None if they were drawn at random.
    """

    results: pl.DataFrame
    graph: Graph
    split: str | None = None

    @property
    def metrics(self) -> dict[str, Metric]:
        """Those to show, starting with the one that ranks the models."""
        objective, scored = objective_named(self.graph.labelling.task), self.scored
        of_queue = ["average_precision", *TOP_METRICS] if "top" in self.results else []
        shown = [*(objective.compared or objective.metrics), *of_queue]
        return {name: scored[name] for name in shown if name in scored}

    @property
    def scored(self) -> dict[str, Metric]:
        """Every metric in `results`."""
        return {
            name: each for name, each in metrics_of(self.graph.labelling.task).items() if name in self.results
        }

    @property
    def error(self) -> pl.Expr:
        """How far the metric that ranks the models lies from perfect: for classes, the BAE."""
        name, metric = next(iter(self.metrics.items()))
        return (pl.col(name) - metric.perfect).abs().alias("error")

    @property
    def error_title(self) -> str:
        metric = next(iter(self.metrics.values()))
        return f"1 - {metric.title}" if metric.perfect else metric.title

    @property
    def means(self) -> pl.DataFrame:
        """A row a model and fraction: each metric's mean over the trials, and in `_se` its standard error."""
        summaries = [pl.len().alias("trials"), pl.col("seconds").mean()]
        for name in self.scored:
            scores = pl.col(name)
            summaries += [scores.mean(), (scores.std() / scores.count().sqrt()).alias(f"{name}_se")]
        return self.results.group_by("model", "fraction", maintain_order=True).agg(summaries)

    @property
    def reductions(self) -> pl.DataFrame:
        """A row a model: 1 - its `error` / another's, under that one's name, and their `average`.

        Each is a mean over the fractions. It is null against the model itself, or against an error of zero.
        """
        errors = (
            self.means.with_columns(self.error)
            .pivot("model", index="fraction", values="error")
            .drop("fraction")
        )
        names = errors.columns
        against = {
            rival: [
                None
                if name == rival or not errors[rival].min()
                else (1 - errors[name] / errors[rival]).mean()
                for name in names
            ]
            for rival in names
        }
        table = pl.DataFrame(against, dict.fromkeys(names, pl.Float64))
        return table.select(pl.Series("model", names), pl.all(), average=pl.mean_horizontal(pl.all()))


@dataclass(frozen=True)
class _Fit:
    name: str
    fraction: float
    trial: int
    seed: int
    model: Estimator
    division: Division
    objective: Objective
    top: int | None


@reads_s3
def compare(
    nodes: Any,
    edges: Any = None,
    *,
    label: str | None = None,
    models: str | Iterable[str],
    fractions: float | Iterable[float] | None = None,
    per_class: int | Iterable[int] | None = None,
    split: str | None = None,
    trials: int | None = None,
    validation: Sequence[float] | None = None,
    top: int | None = None,
    positive: Any = None,
    settings: dict[str, Any] | None = None,
    effort: str = "standard",
    seed: int = 0,
    device: str = "auto",
    jobs: int | None = None,
    cluster: str | None = None,
    journal: PathLike | None = None,
    resume: bool = False,
    **reading: Any,
) -> Comparison:
    """Show each model the same labels, and score its raw probabilities on the others.

    Args:
        models: their names.
        fractions: the shares of the labelled nodes to reveal; by default 0.2, 0.5 and 0.8.
        per_class: instead, how many labels of each class to reveal.
        split: instead, a node column of train, val and test. The val labels only stop, select and blend.
        trials: how often to repeat each fit, with a new seed and, without `split`, new nodes. By default
            10; under `as_of`, where each of the latest periods is predicted from its past, 1.
        validation: DCI's two validation sets, as shares of all labelled nodes; its paper has (0.12, 0.03).
        top, positive: also score this many of the hidden rows, those likeliest to be this class or tag.
        settings: each key goes to the models that have it, and "model.key" to that one alone.
        journal: a file that records each fit as it ends. It is left in place.
        resume: skip the fits that `journal` holds. The graph and the settings must be the same.
        The others are those of `predict`.
    """
    names = list(dict.fromkeys(models.split(",") if isinstance(models, str) else models))
    if not names:
        raise InputError("Name the models to compare, such as --models dci,gcn,lp.")
    is_timed = bool(reading.get("as_of")) or (isinstance(nodes, Graph) and nodes.moments is not None)
    trials = (1 if is_timed else 10) if trials is None else trials
    if trials < 1 or seed < 0:
        raise InputError(f"trials must be at least 1 and seed at least 0, not {trials} and {seed}.")
    check_top(top)
    if resume and journal is None:
        raise InputError("resume continues from a journal. Name the file in `journal`.")
    if split is not None and (fractions is not None or validation is not None):
        raise InputError(
            "--split fixes the nodes to train and validate on. Leave out --fractions and --validation."
        )
    counts: list[Any] = sorted(set(as_list(per_class)))
    if counts and (fractions is not None or split is not None or validation is not None):
        raise InputError(
            "--per-class says how many labels to reveal. Leave out --fractions, --split and --validation."
        )
    if not all(isinstance(count, int | np.integer) and count > 0 for count in counts):
        raise InputError(f"per_class takes whole numbers from 1 up, such as 2,20, not {per_class}.")
    shares = _checked_fractions(fractions, validation)
    chosen = _make_models(names, settings or {}, effort=effort, device=device, estimate=False)

    with runtime.using(jobs=jobs):
        graph = load_graph(nodes, edges, label=label, set_aside=split, find_leaks=False, **reading)
        objective = objective_for(graph.labelling).aimed(positive, top=top)
        periods = {} if graph.moments is None else period_divisions(graph)
        if periods and (counts or any(option is not None for option in (fractions, split, validation))):
            raise InputError(
                "--as-of compares on the latest periods. Leave out --fractions, --per-class, --split and "
                "--validation."
            )
        for name, model in chosen.items():
            if periods:
                chosen[name] = model = Backtested(model=model, name=name, estimate=False, early=False)
            model.check(objective)
            if objective.lacks_negatives and not periods:  # only a blend draws stand-ins for them
                chosen[name] = calibrated(model, name, estimate=False)
        if counts and not len(objective.names):
            raise InputError(f"The task {objective.task!r} has no classes for --per-class. Use --fractions.")
        given = None if split is None else given_division(graph.set_aside[split], graph.labelling)
        shares = [len(given.train) / len(graph.known)] if given else [*periods] or shares
        splitter, fits = objective.splitter(graph.labelling), []
        for size, trial in product(counts or shares, range(trials)):
            nodes_seed, model_seed = np.random.default_rng([seed, trial]).integers(2**30, size=2).tolist()
            division = (
                given
                or periods.get(size)
                or (per_class_division if counts else random_division)(splitter, size, nodes_seed)
            )
            share = len(division.train) / len(graph.known) if counts else size
            fits += [
                _Fit(
                    name,
                    share,
                    trial,
                    model_seed,
                    _with_validation(model, validation, share),
                    division,
                    objective,
                    top,
                )
                for name, model in chosen.items()
            ]
        fits.sort(key=lambda fit: names.index(fit.name))
        record = None
        if journal is not None:
            description = {
                "version": version("vicinal"),
                "graph": _digest(graph, given, chosen.values()),
                "models": names,
                "settings": {name: model.get_params() for name, model in chosen.items()},
                **{"fractions": counts or shares, "trials": trials, "validation": validation, "seed": seed},
                **{"top": top, "positive": objective.sought},
            }
            record = Journal(journal, description, resume)
        with connected(cluster):
            rows, leaks = _run(graph, fits, record)
    at_top = {
        name: pl.Int64 if name == "top" else pl.Float64 for name in ("top", *TOP_METRICS) if name in rows[0]
    }
    results = pl.DataFrame(rows, _KEYS | dict.fromkeys(objective.metrics, pl.Float64) | at_top)
    return Comparison(results, without_columns(graph, leaks), split)


def _checked_fractions(fractions: Any, validation: Sequence[float] | None) -> list[float]:
    shares = sorted(set(map(float, FRACTIONS if fractions is None else as_list(fractions))))
    if not shares or not all(0 < share < 1 for share in shares):
        raise InputError(f"fractions are shares between 0 and 1, such as 0.2,0.5, not {fractions}.")
    if validation is not None:
        if len(as_list(validation)) != 2 or not (validation[0] > 0 and validation[1] >= 0):
            raise InputError(f"validation takes two shares, such as 0.12,0.03, not {validation}.")
        if sum(validation) > 0.99 * shares[0]:
            raise InputError(
                f"Validation takes {sum(validation):g} of the labels, so a fraction of {shares[0]:g} leaves "
                "none to train on. Choose larger fractions, or smaller validation sets."
            )
    return shares


def _make_models(names: list[str], settings: dict[str, Any], **if_taken: Any) -> dict[str, Estimator]:
    taken = {name: make_model(name).get_params(deep=False) for name in names}
    own: dict[str, dict[str, Any]] = {name: {} for name in names}
    for typed in sorted(settings, key=lambda key: "." in key):  # a setting for one model has the last word
        target, _, key = typed.rpartition(".")
        if key == "random_state":
            raise InputError("Each trial has its own random_state. Set --seed instead.")
        if target and target not in names:
            raise InputError(
                f"The setting {typed!r} names no model of this comparison. {suggest(target, names)}"
            )
        takers = [target] if target else [name for name in names if key in taken[name]]
        if not takers:
            every = sorted(set().union(*taken.values()))
            raise InputError(f"None of the models has a setting {key!r}. {suggest(key, every)}")
        for name in takers:
            own[name][key] = settings[typed]
    models = {name: make_model(name, own[name], **if_taken) for name in names}
    for name, model in models.items():
        try:
            model.check()
        except InputError as error:
            raise InputError(f"For the model {name!r}: {error}") from None
    return models


def _with_validation(model: Estimator, validation: Sequence[float] | None, fraction: float) -> Estimator:
    """Restate shares of all the labels as shares of those revealed, for the models that take them."""
    if validation is None:
        return model
    shares = {"validation_share": sum(validation) / fraction, "second_share": validation[1] / sum(validation)}
    return clone(model).set_params(**{key: shares[key] for key in shares if key in model.get_params()})


def _digest(graph: Graph, given: Division | None, models: Iterable[Estimator]) -> str:
    """Return a digest of all that the models and the splits depend on."""
    parts: list[Any] = [graph.labels, graph.adjacency, graph.outgoing, graph.edge_types]
    parts += vars(given).values() if given else ()
    if graph.moments is not None:
        parts += [graph.moments, graph.attributes.hash_rows().to_numpy()]
    elif any(model.reads_attributes for model in models):
        features = encoder_for(graph).transform(graph)
        parts += [features.dense, features.sparse]
    return joblib.hash([(part.indptr, part.indices, part.data) if issparse(part) else part for part in parts])


def _run(graph: Graph, fits: list[_Fit], journal: Journal | None) -> tuple[list[Row], list[str]]:
    """Return a row for each fit, from the journal or by fitting, and the columns that any left out."""
    done = {(row["model"], row["fraction"], row["trial"]): row for row in (journal.rows if journal else [])}
    rows = [done.get((fit.name, fit.fraction, fit.trial), {}) for fit in fits]
    # Which columns give the label away is judged by the labels that a fit is shown, and by no others.
    leaks = {
        division: tuple(leaking_columns(graph, division.shown(graph).labelling))
        for division in {fit.division for fit in fits}
    }
    with runtime.tracking("Comparing", rows.count({})) as advance:
        for columns in sorted(set(leaks.values())):
            missing = [at for at, fit in enumerate(fits) if not rows[at] and leaks[fit.division] == columns]
            pending, at_once = [fits[at] for at in missing], 1 if is_large(graph) else None
            for at, row in runtime.finished_jobs(
                _score, without_columns(graph, columns), pending, at_once=at_once
            ):
                rows[missing[at]] = row
                if journal:
                    journal.add(row)
                advance()
    return rows, sorted(set().union(*leaks.values()))


def _score(graph: Graph, fit: _Fit) -> Row:
    given, (validation, test) = fit.division.shown(graph), (fit.division.validation, fit.division.test)
    started = time.perf_counter()
    model = clone(fit.model).set_params(random_state=fit.seed)
    model.fit(given, validation=validation if len(validation) else None)
    values = graph.labels
    if graph.moments is not None:
        values = taught_labels(graph).values
    elif model.objective_.lacks_negatives:  # the hidden positives are ranked among the unlabelled nodes
        test, values = (
            np.union1d(test, np.flatnonzero(~graph.labelling.is_known[: graph.n_rows])),
            values.clip(0),
        )
    proba = model.predict_nodes(given.hide(validation), test)
    seconds = time.perf_counter() - started
    scores = fit.objective.scores(values[test], proba) | fit.objective.top_scores(
        values[test], proba, fit.top
    )
    return {"model": fit.name, "fraction": fit.fraction, "trial": fit.trial, "seconds": seconds, **scores}
