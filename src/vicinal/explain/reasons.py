"""Why a row has its score.

A regression imitates the model from inputs that can be put into words, and proposes a few pieces of evidence
for each row. The model then judges them: each is taken away, and is a reason if the score falls.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from vicinal import runtime
from vicinal.explain.clues import Clues, Question, Source, only, rows_of
from vicinal.explain.columns import Columns
from vicinal.explain.links import Degree, KnownLabels, NeighboursColumns
from vicinal.explain.occlusion import Panel, occluded
from vicinal.explain.phrases import Names
from vicinal.explain.words import Terms
from vicinal.graph import Graph
from vicinal.models.base import Estimator
from vicinal.models.ensemble.blend import is_large
from vicinal.models.linear.design import Design
from vicinal.models.linear.regression import Regression
from vicinal.scoring.losses import SOFTMAX, SQUARED
from vicinal.scoring.pooling import evidence

MOST_REASONS = 3
_TRIALS, _CUTTING_TRIALS = 4, 2  # each costs a prediction, and one on other edges costs most
_LEAST_EFFECT = 0.1  # in log odds, or in a number's standard deviations
_TRIED_SHARE, _CITED_SHARE = 0.1, 0.25  # of the row's strongest guess, and of its strongest effect
_MOST_SURPRISE = 3  # an effect counts up to this many times its guess; more is likely another row's doing
_OVERWHELMING = 10  # a guess, in least effects
_PEERS = 2000
_FEWEST_EXAMPLES, _MOST_EXAMPLES, _EXAMPLE_CELLS = 1000, 20_000, 200_000
_PENALTY, _TOLERANCE = 2.0, 3e-3
# Rows that lose their evidence together disturb one another, so only a share of the graph does at a time.
_AT_ONCE, _FEWEST_AT_ONCE = 0.2, 250


@dataclass(frozen=True, slots=True)
class Reason:
    """A row's entry among `clues`, and how far its score fell without it."""

    clues: Clues
    row: int
    effect: float

    def __str__(self) -> str:
        return self.clues.say(self.row)


def find_reasons(
    model: Estimator, graph: Graph, proba: np.ndarray, question: Question, caution: float = 1
) -> Iterator[tuple[int, list[Reason]]]:
    """Yield each row of the question, in no order, with its reasons, the strongest first.

    `proba` holds the model's predictions for `graph`. The nodes asked about are distinct and unlabelled.
    `caution` multiplies the least effect that counts.
    """
    if not len(question):
        return
    objective, panel = model.objective_, Panel.of(model, graph)
    scores = evidence(objective.loss, objective.encoded(proba))
    with runtime.one_blas_thread():
        proposers = _proposers(model, panel, graph, scores)
    size = max(_FEWEST_AT_ONCE, int(_AT_ONCE * graph.n_rows))
    turns = -(-len(question) // size)
    for turn in range(turns):
        rows = np.arange(turn, len(question), turns)
        asked = question.of(rows)
        clues = [each for source, weights in proposers for each in source.clues(asked, weights)]
        least = caution * _least_effects(model)[asked.outputs]
        yield from zip(rows.tolist(), _judged(model, panel, graph, scores, asked, clues, least), strict=True)


def _proposers(
    model: Estimator, panel: Panel, graph: Graph, scores: np.ndarray
) -> list[tuple[Source, np.ndarray]]:
    """Return each kind of evidence, with its weights in a regression on the model's scores."""
    rng = np.random.default_rng(0)
    peers = np.sort(rng.permutation(graph.n_rows)[:_PEERS])
    examples = np.flatnonzero(~graph.labelling.is_known[: graph.n_rows])
    sources = partial(_sources, model, panel, peers=peers)
    shown = graph
    if len(examples) < min(_FEWEST_EXAMPLES, len(graph.known) // 4):
        # A labelled row's score is no example, as it may echo the label.
        hidden = rng.permutation(graph.known)[: min(_FEWEST_EXAMPLES, len(graph.known) // 4)]
        shown, examples = graph.hide(hidden), np.union1d(examples, hidden)
        scores = scores.copy()
        scores[examples] = panel.scores(shown, examples)
    targets = _one_against_rest(model, scores[examples])
    width = model.encoder_.transform(graph).dense.shape[1] if model.encoder_ else 0
    most = int(np.clip(_EXAMPLE_CELLS // max(width, 1), 2 * _FEWEST_EXAMPLES, _MOST_EXAMPLES))
    # Half are the most extreme, so that a rare class has examples.
    extreme, rest = np.split(np.argsort(-np.abs(targets - targets.mean(axis=0)).max(axis=1)), [most // 2])
    chosen = np.sort(np.r_[extreme, rng.permutation(rest)[: most // 2]])
    teachers = sources(shown)
    if not teachers:
        return []
    blocks = [source.inputs(examples[chosen]) for source in teachers]
    design = Design(*(block for own in blocks for block in own))
    weights = Regression(design, targets[chosen], SQUARED, _TOLERANCE).solve(_PENALTY).weights
    ends = np.cumsum([Design(*own).width for own in blocks])
    return list(
        zip(teachers if shown is graph else sources(graph), np.split(weights, ends[:-1]), strict=True)
    )


def _sources(model: Estimator, panel: Panel, graph: Graph, peers: np.ndarray) -> list[Source]:
    names, encoder, columns, terms = Names(graph), model.encoder_, None, None
    if encoder and (features := encoder.transform(graph)).dense.shape[1]:
        columns = Columns(graph, encoder, peers, names)
    if encoder and features.sparse.shape[1]:
        terms = Terms(graph, encoder)
    sources: list[Source] = [source for source in (columns, terms) if source]
    if not graph.n_edges or panel.needs_its_graph:
        return sources
    if sources:
        sources.append(NeighboursColumns(graph, features, columns, terms, names))
    if len(graph.known):
        sources.append(KnownLabels(graph, model.objective_, peers, names))
    return [*sources, Degree(graph, peers)]


def _one_against_rest(model: Estimator, scores: np.ndarray) -> np.ndarray:
    """Return each class's log odds, where the outputs are classes. Other scores stand alone already."""
    if model.objective_.loss is not SOFTMAX:
        return scores
    logs = np.minimum(scores - logsumexp(scores.astype(np.float64), axis=1, keepdims=True), -1e-12)
    return logs - np.log(-np.expm1(logs))


def _judged(
    model: Estimator,
    panel: Panel,
    graph: Graph,
    scores: np.ndarray,
    question: Question,
    clues: list[Clues],
    least: np.ndarray,
) -> Iterator[list[Reason]]:
    """Yield each row's reasons: those of its likeliest clues without which its score falls by `least`."""
    nodes = question.nodes
    guesses = np.array([each.guesses for each in clues]).reshape(len(clues), len(nodes))
    guesses[guesses < np.maximum(least / _MOST_SURPRISE, _TRIED_SHARE * guesses.max(axis=0, initial=0))] = 0
    trials = _trials(guesses, np.array([each.ties is not None for each in clues], bool))
    if not len(trials):
        yield from ([] for _ in nodes)
        return

    def scored(_: None, trial: np.ndarray | None) -> np.ndarray:
        if trial is None:
            return panel.scores(graph, nodes)
        parts = (_gathered([getattr(each, part) for each in clues], trial) for part in ("change", "ties"))
        return panel.scores(occluded(graph, model.encoder_, nodes, *parts), nodes)

    at_once = 1 if is_large(graph) else None
    *afters, before = runtime.run_jobs(scored, None, [*trials, None], "Explaining", at_once=at_once)
    start, rows = question.picked(_one_against_rest(model, scores[nodes])), np.arange(len(nodes))
    falls = [
        start - question.picked(_one_against_rest(model, scores[nodes] + after - before)) for after in afters
    ]
    discounts = np.array([np.broadcast_to(each.discount, len(nodes)) for each in clues])
    guessed = guesses[trials, rows] * (trials >= 0)
    effects = np.minimum(np.array(falls) * discounts[trials, rows], _MOST_SURPRISE * guessed)
    counts = effects >= np.maximum(least, _CITED_SHARE * effects.max(axis=0))
    # Where the evidence is overwhelming, the score hardly falls without any one piece of it.
    is_saturated = effects.max(axis=0) < _CITED_SHARE * guessed.max(axis=0)
    counts |= is_saturated & (effects > 0) & (guessed >= _OVERWHELMING * least)
    order = np.argsort(-effects * counts, axis=0, kind="stable")[:MOST_REASONS].T.tolist()
    for row, best in enumerate(order):
        yield [Reason(clues[trials[at, row]], row, effects[at, row]) for at in best if counts[at, row]]


def _least_effects(model: Estimator) -> np.ndarray:
    """Return the least that counts, for each output. A class that nearly every row has needs more."""
    loss = model.objective_.loss
    if loss is SQUARED:
        return np.full(model.objective_.width, _LEAST_EFFECT)
    return _LEAST_EFFECT / np.clip(2 * (1 - model.tempering_.base_rates(loss)), 0.1, 1)


def _trials(guesses: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Return (trials, rows): the clue that each row loses in each trial, or -1.

    Clues that cut links fill the trials from the first, and the others from the last.
    """
    guesses, links, rows = guesses.copy(), np.flatnonzero(cuts), np.arange(guesses.shape[1])
    most = MOST_REASONS if cuts.all() else _CUTTING_TRIALS
    guesses[links[np.argsort(-guesses[links], axis=0, kind="stable")[most:]], rows] = 0
    best = np.argsort(-guesses, axis=0, kind="stable")[:_TRIALS]
    guessed = guesses[best, rows]
    order = np.argsort(np.where(cuts[best], -guessed, guessed), axis=0, kind="stable")
    trials = np.where(guessed > 0, best, -1)[order, rows]
    return trials[(trials >= 0).any(axis=1)]


def _gathered(matrices: Sequence[csr_array | None], choices: np.ndarray) -> csr_array | None:
    """Return each row from the matrix that is chosen for it."""
    parts = [
        only(matrix, choices[rows_of(matrix)] == at)
        for at, matrix in enumerate(matrices)
        if matrix is not None
    ]
    return sum(parts[1:], parts[0]) if parts else None
