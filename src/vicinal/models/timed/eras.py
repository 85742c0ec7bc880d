"""One fit at one time. It is handed the labels known by then, and reads no other row."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError
from vicinal.features.rows import row_chunks
from vicinal.graph import Graph
from vicinal.graph.database import NEVER
from vicinal.graph.excerpts import subgraph
from vicinal.graph.labels import Labels
from vicinal.models.base import Estimator
from vicinal.models.settings import clone
from vicinal.models.timed.members import RECENT, Budget
from vicinal.models.timed.screening import most_telling
from vicinal.models.training.search import Search
from vicinal.objectives.base import Objective
from vicinal.objectives.registry import objective_for
from vicinal.scoring.losses import SOFTMAX, SQUARED
from vicinal.scoring.periods import cases_of, known_times
from vicinal.scoring.pooling import Pool, even_pool, evidence
from vicinal.scoring.splitters import Splitter

_FEWEST_LABELS, _FEWEST_TO_VALIDATE = 10, 100
_MOST_SCREENED = 8000
_VALIDATION_PARTS, _RECENT_PARTS = 7, 3


@dataclass(frozen=True, eq=False)
class Era:
    """What predicts the moments from `start` on, until a later era starts.

    Attributes:
        objective: fitted to its own labels.
        prior: the prediction if there were too few of those for `models`.
        columns: the attributes that they read.
    """

    start: int
    objective: Objective
    prior: np.ndarray
    columns: list[str]
    models: list[Estimator]
    pool: Pool

    def each(self, graph: Graph, nodes: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        """Return (models, nodes, outputs) of predictions. Those not `among` the flagged give the prior."""
        proba = np.tile(self.prior, (len(self.models), len(nodes), 1))
        for rows in row_chunks(len(nodes), 10):
            part = self.view(graph, nodes[rows])
            for at, model in enumerate(self.models):
                if among is None or among[at]:
                    proba[at, rows] = model.predict_proba(part)
        return proba

    def view(self, graph: Graph, nodes: np.ndarray) -> Graph:
        """Return these nodes as its models read them."""
        part = _excerpt(graph, self.columns, nodes)
        return part.hide(part.known)

    def predict_proba(self, graph: Graph) -> np.ndarray:
        """Predict every node of a `view`."""
        return self.pooled(np.array([model.predict_proba(graph) for model in self.models]))

    def evidences(self, each: np.ndarray) -> np.ndarray:
        return np.array([evidence(self.objective.loss, self.objective.encoded(proba)) for proba in each])

    def pooled(self, each: np.ndarray) -> np.ndarray:
        if not self.models:
            return np.tile(self.prior, (each.shape[1], 1))
        # Summed in one order, so that no row's last digit depends on how many are predicted with it.
        terms = zip(self.pool.weights, self.evidences(each).astype(np.float64), strict=True)
        scores = self.pool.slopes * sum(weight * term for weight, term in terms) + self.pool.offsets
        return self.objective.decoded(self.objective.loss.link(scores))


def known_by(graph: Graph, time: int) -> Graph:
    return graph.hide(np.flatnonzero(known_times(cases_of(graph)) > time))


def taught_labels(graph: Graph) -> Labels:
    """Return the labels, with the cases that count as negatives among positives alone."""
    labels = graph.labelling
    if labels.task != "positive":
        return labels
    is_due = known_times(cases_of(graph)) < NEVER
    return replace(labels, values=np.where(is_due, labels.values.clip(0), labels.values))


def fit_era(
    graph: Graph,
    start: int,
    members: Callable[[int], dict[str, Estimator]],
    budget: Budget,
    seed: int,
    past_labels: bool = True,
) -> Era:
    """Fit the members on the labels known at `start`. They are pooled evenly."""
    whole, graph = objective_for(graph.labelling), known_by(graph, start)
    graph = graph.with_labels(taught_labels(graph))
    past = graph.known
    pool, labels, rng = (
        even_pool(len(members(1)), whole.width),
        graph.labelling.of(past),
        np.random.default_rng(seed),
    )
    try:
        objective = objective_for(labels) if len(past) >= _FEWEST_LABELS else None
    except InputError:  # they are all alike
        objective = None
    if objective is None:
        return Era(start, whole, _bare_prior(whole, labels), [], [], pool)

    if graph.cases and graph.cases.whole and graph.context:  # a sample, with more of its rare classes
        graph = known_by(replace(graph, labelling=graph.cases.labels, context=0), start)
    nodes = _sampled(objective, graph, graph.known, budget.labels, rng)
    tilt = _tilt(objective, graph.labels[nodes], labels.values)
    derived = [
        name
        for name, each in graph.derived.items()
        if (each.since is None or each.since <= start) and (past_labels or not each.is_of_labels)
    ]
    columns = _columns(objective, graph, nodes, derived, budget.columns, rng)
    parts = {False: nodes, True: np.sort(_by_moment(graph, nodes)[-max(len(nodes) // _RECENT_PARTS, 300) :])}
    excerpts, models = dict[bool, Graph](), []
    for name, member in members(len(nodes)).items():
        is_recent = name.endswith(RECENT) and len(np.unique(graph.labels[parts[True]], axis=0)) > 1
        if is_recent not in excerpts:
            excerpts[is_recent] = _excerpt(graph, columns, parts[is_recent])
        model = clone(member).set_params(random_state=seed)
        model.set_params(
            **{"until": start, "past_labels": past_labels} if "until" in model.get_params() else {}
        )
        owners = cases_of(graph).rows[parts[is_recent]]
        model.fit(excerpts[is_recent], validation=_validation(model, excerpts[is_recent], owners, rng))
        if tilt is not None:
            model.tempering_ = replace(model.tempering_, tilt=tilt)
        models.append(model)
    prior = objective.decoded(objective.prior(labels)[None].astype(np.float64))[0]
    return Era(start, objective, prior, columns, models, pool)


def _bare_prior(objective: Objective, labels: Labels) -> np.ndarray:
    """With no label at all, the classes are alike, and a number is unknown."""
    if objective.loss is SQUARED:
        return np.array([labels.values.mean() if len(labels.values) else np.nan])
    return objective.loss.constant(objective.targets(labels.values), smoothing=0.5).astype(np.float64)


def _sampled(
    objective: Objective, graph: Graph, past: np.ndarray, most: int, rng: np.random.Generator
) -> np.ndarray:
    """Return at most `most` of the nodes: all of a rare class, if they fit; of other labels, the latest."""
    if len(past) <= most:
        return past
    if objective.loss is not SOFTMAX:
        return np.sort(_by_moment(graph, past)[-most:])
    counts = np.bincount(graph.labels[past], minlength=objective.width)
    ordered = np.sort(counts)
    ceiling = ((most - np.cumsum(ordered) + ordered) / np.arange(len(counts), 0, -1)).max()
    kept = np.minimum(counts, int(ceiling))
    return Splitter(past, graph.labels[past]).take((counts - kept)[counts > 0], rng)[0]


def _tilt(objective: Objective, taught: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """Return what moves a model of the `taught` classes to the base rates of all the `values`."""
    if objective.loss is not SOFTMAX or np.array_equal(taught, values):
        return None
    kept, counts = (np.bincount(own, minlength=objective.width).clip(1) for own in (taught, values))
    return -np.log(kept / counts)


def _columns(
    objective: Objective,
    graph: Graph,
    nodes: np.ndarray,
    derived: list[str],
    count: int,
    rng: np.random.Generator,
) -> list[str]:
    """Return the rows' own attributes, and the most telling of these derived ones."""
    own = [name for name in graph.attributes.columns if name not in graph.derived]
    derived = sorted(derived)  # later categories shift the others' order
    if len(derived) > count:
        sample = _sampled(objective, graph, nodes, _MOST_SCREENED, rng)
        table = np.array([graph.attributes[name].to_numpy()[sample] for name in derived]).T
        derived = [derived[at] for at in most_telling(objective, table, graph.labels[sample], count, rng)]
    return [*own, *derived]


def _validation(model: Estimator, past: Graph, owners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Set whole ids aside, as an id's moments are much alike. The latest labels are too useful to spare."""
    nodes = past.known
    is_set = getattr(model, "C", None) is not None
    if is_set or not isinstance(model, Search) or len(nodes) < _FEWEST_TO_VALIDATE:
        return nodes[:0]
    # Numbered as they come, since an id's position in its table depends on later rows.
    _, firsts, groups = np.unique(owners, return_index=True, return_inverse=True)
    rows = Splitter.of_rows(objective_for(past.labelling).strata(past.labels))
    if len(firsts) >= 3 * _VALIDATION_PARTS:
        rows = rows.together(np.argsort(np.argsort(firsts))[groups], "ids")
    part = rows.folds(_VALIDATION_PARTS, rng)[-1]
    return part if len(np.unique(np.delete(past.labels, part, axis=0), axis=0)) > 1 else nodes[:0]


def _by_moment(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    assert graph.moments is not None
    return nodes[np.argsort(graph.moments[nodes], kind="stable")]


def _excerpt(graph: Graph, columns: list[str], nodes: np.ndarray) -> Graph:
    chosen = graph.attributes.select(cs.by_name(columns, require_all=False)) if columns else pl.DataFrame()
    return subgraph(replace(graph, attributes=chosen), nodes)
