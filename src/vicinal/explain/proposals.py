"""A regression that imitates the model, from inputs that can be put into words."""

import numpy as np

from vicinal.explain.clues import Source
from vicinal.explain.cohorts import Cohort
from vicinal.explain.columns import Columns
from vicinal.explain.links import Degree, FarLabels, KnownLabels, NeighboursColumns
from vicinal.explain.summaries import Summaries
from vicinal.explain.words import Terms
from vicinal.graph import Graph
from vicinal.models.linear.design import Design
from vicinal.models.linear.regression import Regression
from vicinal.scoring.losses import SQUARED

_FEWEST_EXAMPLES, _MOST_EXAMPLES, _CELLS = 2000, 20_000, 200_000
_PENALTY, _TOLERANCE = 2.0, 3e-3


def proposers(cohort: Cohort, summaries: Summaries) -> list[tuple[Source, np.ndarray]]:
    """Return each kind of evidence, with its weights in the regression."""
    if not (taught := _sources(cohort, cohort.shown, summaries)):
        return []
    targets, encoders = cohort.panel.one_against_rest(cohort.scores), cohort.panel.encoders
    width = encoders[0].transform(cohort.graph).dense.shape[1] if encoders else 0
    half = int(np.clip(_CELLS // max(width, 1), _FEWEST_EXAMPLES, _MOST_EXAMPLES)) // 2
    # Half of the examples are the most extreme, so that a rare class has some.
    order = np.argsort(-np.abs(targets - targets.mean(axis=0)).max(axis=1), kind="stable")
    chosen = np.sort(np.r_[order[:half], np.random.default_rng(0).permutation(order[half:])[:half]])
    blocks = [source.inputs(cohort.examples[chosen]) for source in taught]
    design = Design(*(block for own in blocks for block in own))
    weights = Regression(design, targets[chosen], SQUARED, _TOLERANCE).solve(_PENALTY).weights
    sources = taught if cohort.shown is cohort.graph else _sources(cohort, cohort.graph, summaries)
    ends = np.cumsum([Design(*own).width for own in blocks])
    return list(zip(sources, np.split(weights, ends[:-1]), strict=True))


def _sources(cohort: Cohort, graph: Graph, summaries: Summaries) -> list[Source]:
    names, panel, sources = summaries.names, cohort.panel, list[Source]()
    has_links = graph.n_edges and not panel.needs_its_graph
    # In a database, the counts and the columns of linked rows are among a row's own attributes already.
    is_summarised = graph.database is not None
    for encoder in panel.encoders[:1]:
        features = encoder.transform(graph)
        columns = (
            Columns(graph, encoder, cohort.peers, summaries, cohort.places) if features.dense.size else None
        )
        terms = Terms(graph, encoder) if features.sparse.shape[1] else None
        sources += filter(None, (columns, terms))
        if has_links and (terms or (columns and not is_summarised)):
            sources.append(
                NeighboursColumns(graph, features, None if is_summarised else columns, terms, names)
            )
    if has_links and len(graph.known):
        sources.append(KnownLabels(graph, panel.objective, cohort.peers, names))
        if (graph.adjacency[graph.n_rows :].indices >= graph.n_rows).any():
            sources.append(FarLabels(graph, panel.objective, cohort.peers, names))
    if has_links and not is_summarised:
        sources.append(Degree(graph, cohort.peers))
    return sources
