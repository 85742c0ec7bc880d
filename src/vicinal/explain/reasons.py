"""Why a row has its score.

A regression imitates the model from inputs that can be put into words, and proposes a few pieces of evidence
for each row. The model then judges them: each is taken away, and is a reason if the score falls.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from vicinal import runtime
from vicinal.explain.clues import Clues, Question, only, rows_of
from vicinal.explain.cohorts import Cohort, cohorts
from vicinal.explain.occlusion import occluded
from vicinal.explain.proposals import proposers
from vicinal.explain.summaries import Summaries
from vicinal.graph import Graph
from vicinal.models.base import Estimator
from vicinal.models.ensemble.blend import is_large

MOST_REASONS = 3
_TRIALS, _CUTTING_TRIALS = 4, 2  # each costs a prediction, and one on other edges costs most
_LEAST_EFFECT = 0.1  # in log odds, or in a number's standard deviations
_TRIED_SHARE, _CITED_SHARE = 0.1, 0.25  # of the row's strongest guess, and of its strongest effect
_MOST_SURPRISE = 3  # an effect counts up to this many times its guess; more is likely another row's doing
_OVERWHELMING = 10  # a guess, in least effects
# Linked rows that lose their evidence together disturb one another, so only a share of them do at a time.
_AT_ONCE, _FEWEST_AT_ONCE, _UNLINKED_AT_ONCE = 0.2, 250, 100_000


@dataclass(frozen=True, slots=True)
class Reason:
    """A row's entry among `clues`, and how far its score fell without it."""

    clues: Clues
    row: int
    effect: float

    def __str__(self) -> str:
        return self.clues.say(self.row)


def find_reasons(
    model: Estimator, graph: Graph, proba: np.ndarray, question: Question, caution: np.ndarray | float = 1
) -> Iterator[tuple[int, list[Reason]]]:
    """Yield each row of the question, in no order, with its reasons, the strongest first.

    `proba` holds the model's predictions for `graph`. The nodes asked about are distinct and unlabelled.
    `caution` multiplies the least effect that counts.
    """
    summaries = Summaries(graph, model.objective_, np.sort(question.nodes))
    least = _LEAST_EFFECT * np.broadcast_to(caution, len(question))
    size = max(_FEWEST_AT_ONCE, int(_AT_ONCE * graph.n_rows)) if graph.n_edges else _UNLINKED_AT_ONCE
    for cohort in cohorts(model, graph, proba, question.nodes):
        with runtime.one_blas_thread():
            sources = proposers(cohort, summaries)
        turns = -(-len(cohort.rows) // size)
        for rows in (cohort.rows[turn::turns] for turn in range(turns)):
            asked = replace(question.of(rows), nodes=np.searchsorted(cohort.places, question.nodes[rows]))
            with runtime.one_blas_thread():
                clues = [each for source, weights in sources for each in source.clues(asked, weights)]
            scores = cohort.panel.scores_of(proba[question.nodes[rows]])
            yield from zip(rows.tolist(), _judged(cohort, asked, scores, clues, least[rows]), strict=True)


def _judged(
    cohort: Cohort, question: Question, scores: np.ndarray, clues: list[Clues], least: np.ndarray
) -> Iterator[list[Reason]]:
    """Yield each row's reasons: those of its likeliest clues without which its score falls by `least`."""
    panel, graph, nodes = cohort.panel, cohort.graph, question.nodes
    guesses = np.array([each.guesses for each in clues]).reshape(len(clues), len(nodes))
    guesses[guesses < np.maximum(least / _MOST_SURPRISE, _TRIED_SHARE * guesses.max(axis=0, initial=0))] = 0
    trials = _trials(guesses, np.array([each.form == "ties" for each in clues], bool))
    if not len(trials):
        yield from ([] for _ in nodes)
        return

    def scored(_: None, trial: np.ndarray | None) -> np.ndarray:
        scene = graph if trial is None else occluded(graph, panel.encoders, nodes, **_taken(clues, trial))
        return panel.scores(scene, nodes)

    at_once = 1 if is_large(graph) else None
    *afters, before = runtime.run_jobs(scored, None, [*trials, None], "Explaining", at_once=at_once)
    start, rows = question.picked(panel.one_against_rest(scores)), np.arange(len(nodes))
    falls = [start - question.picked(panel.one_against_rest(scores + after - before)) for after in afters]
    discounts = np.array([np.broadcast_to(each.discount, len(nodes)) for each in clues])
    guessed = guesses[trials, rows] * (trials >= 0)
    effects = np.minimum(np.array(falls) * discounts[trials, rows], _MOST_SURPRISE * guessed)
    counts = effects >= np.maximum(least, _CITED_SHARE * effects.max(axis=0))
    # Where the evidence is overwhelming, the score hardly falls without any one piece of it.
    is_saturated = effects.max(axis=0) < _CITED_SHARE * guessed.max(axis=0)
    counts |= is_saturated & (effects > 0) & (guessed >= _OVERWHELMING * least)
    # Where it is spread thin, several weak pieces count together.
    is_fair = effects >= least / 2
    counts |= ~counts.any(axis=0) & is_fair & ((effects * is_fair).sum(axis=0) >= 1.5 * least)
    order = np.argsort(-effects * counts, axis=0, kind="stable")[:MOST_REASONS].T.tolist()
    for row, best in enumerate(order):
        yield [Reason(clues[trials[at, row]], row, effects[at, row]) for at in best if counts[at, row]]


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


def _taken(clues: list[Clues], trial: np.ndarray) -> dict[str, csr_array]:
    """Return, in each form, what the rows lose in one trial."""
    taken: dict[str, csr_array] = {}
    for at in np.unique(trial[trial >= 0]):
        form, part = clues[at].form, only(clues[at].taken, trial[rows_of(clues[at].taken)] == at)
        taken[form] = taken[form] + part if form in taken else part
    return taken
