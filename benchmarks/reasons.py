"""Reasons: whether they name the true cause, whether the model depends on them, and what they cost.

`columns`, `words` and `links` are what a row's reasons cite, on average. `cited` is how far the whole blend's
prediction falls when that is taken from the one row. The controls take as much from the same row at random:
from `any` of its columns, words and links, or as many of each kind (`alike`).
"""

import time
from functools import partial

import numpy as np
from scipy.sparse import csr_array

import vicinal
from benchmarks.common import SHARED, show
from tests.graphs import rings_and_refunds
from vicinal.explain.cohorts import cohorts
from vicinal.explain.columns import Columns
from vicinal.explain.occlusion import occluded
from vicinal.explain.reasons import find_reasons
from vicinal.workflows.explain import question


def _graph(folder, **options):
    return [SHARED / folder / f"{table}.parquet" for table in ("nodes", "edges")], options


def _database(folder, task, **options):
    return [SHARED / "tasks" / folder / "tables"], {
        "labels": SHARED / "tasks" / folder / f"{task}.parquet",
        **options,
    }


TASKS = {
    "cora": _graph("data/cora", positive=0),
    "twitch_en": _graph("data/twitch_en"),
    "tolokers": _graph("data/tolokers"),
    "reddit": _graph("data/reddit"),
    "election": _graph("tasks/numbers/election"),
    "dblp": _database("tables/dblp", "area", positive="AI"),
    "bitcoin": _database("timed/bitcoin", "distrusted", as_of="as_of", horizon="90d"),
    "f1": _database("timed/f1", "dnf", as_of="as_of", horizon="30d", positive=True),
}
FORMS = {"donors": "columns", "words": "words", "ties": "links"}
QUEUE = 200


def true_causes(seed):
    nodes, edges, causes = rings_and_refunds(seed=seed)
    frauds = int((nodes["fraud"].is_null().to_numpy() & (causes != "")).sum())
    result = vicinal.predict(nodes, edges, label="fraud", top=frauds, explain=True)
    first, causes = result.reasons.list.first(), causes[result.queue.nodes]
    named = np.select(
        [first.str.starts_with("refunds is"), first.str.contains("^(linked to|shares) .* labelled fraud")],
        ["refunds", "ring"],
        "other",
    )
    return {
        "seed": seed,
        "queue": frauds,
        "frauds in it": int((causes != "").sum()),
        "true cause first, % of the queue": 100 * float((named == causes).mean()),
    }


class Evidence:
    """One row's columns, words and links, each of which can be taken away."""

    def __init__(self, result, node):
        self.result, self.model = result, result.predictor.model
        [self.cohort] = cohorts(self.model, result.graph, result.proba, np.array([node]))
        graph, encoder = self.cohort.graph, self.cohort.panel.encoders[0]
        self.node, features = np.searchsorted(self.cohort.places, [node]), encoder.transform(graph)
        self.pieces, self.donors = np.zeros(0, int), np.zeros((1, 0), int)
        if features.dense.size:
            columns = Columns(graph, encoder, self.cohort.peers, None, self.cohort.places)
            self.pieces, self.donors = columns.pieces, columns.donors(features.dense[self.node])[0] + 1
        # A column that has its stand-in's value already cannot be taken away.
        differs = (
            features.dense[self.donors[0] - 1, np.arange(len(self.pieces))] != features.dense[self.node[0]]
        )
        self.widths = {"words": features.sparse.shape[1], "ties": graph.n_nodes}
        self.items = [
            *(("donors", piece) for piece in np.unique(self.pieces[differs]).tolist()),
            *(("words", word) for word in features.sparse[self.node].indices.tolist()),
            *(("ties", other) for other in graph.adjacency[self.node].indices.tolist()),
        ]

    def cited_by(self, reasons):
        cited = {
            (reason.clues.form, int(self.pieces[at]) if reason.clues.form == "donors" else at)
            for reason in reasons
            for at in reason.clues.taken[[reason.row]].indices.tolist()
        }
        return [item for item in self.items if item in cited]

    def score_without(self, items):
        """Ask every model of the blend."""
        of = {form: [what for own, what in items if own == form] for form in FORMS}
        taken = {form: np.isin(np.arange(width), of[form])[None] for form, width in self.widths.items()}
        taken["donors"] = self.donors * np.isin(self.pieces, of["donors"])
        taken = {form: csr_array(cells) for form, cells in taken.items() if of[form]}
        scene = occluded(self.cohort.graph, self.cohort.panel.encoders, self.node, **taken)
        is_timed = self.result.graph.moments is not None
        proba = (self.model.eras_[-1] if is_timed else self.model).predict_proba(scene)[self.node]
        return float(self.result.predictor.objective.priority(proba)[0])


def faithfulness(name, result):
    """Test every second row of the queue, each on its own; where a prediction is slow, every tenth."""
    graph, model, nodes = result.graph, result.predictor.model, result.queue.nodes
    found = dict(find_reasons(model, graph, result.proba, question(result, nodes)))
    rng, falls, counts = np.random.default_rng(0), [], []
    for row in range(0, len(nodes), 2 if graph.n_edges < 6000 else 10):
        evidence, score = (
            Evidence(result, nodes[row]),
            result.queue.objective.priority(result.proba[nodes])[row],
        )
        cited = evidence.cited_by(found[row])
        counts.append({form: sum(own == form for own, _ in cited) for form in FORMS})
        shuffled = [evidence.items[at] for at in rng.permutation(len(evidence.items))]
        of_form = {form: [item for item in shuffled if item[0] == form] for form in FORMS}
        alike = [item for form, count in counts[-1].items() for item in of_form[form][:count]]
        losses = (cited, shuffled[: len(cited)], alike)
        falls.append([score - evidence.score_without(items) if items else 0 for items in losses])
    cited, pooled, alike = np.mean(falls, axis=0).tolist()
    return {
        "task": name,
        **{title: float(np.mean([count[form] for count in counts])) for form, title in FORMS.items()},
        "cited": cited,
        "any": pooled,
        "alike": alike,
        "cited / any": cited / pooled if pooled > 0 else "control rose",
        "cited / alike": cited / alike if alike > 0 else "control rose",
    }


def gnn_explainer_seconds(result, nodes):
    """Time PyG's GNNExplainer at its defaults, on each node's two hops. Training its GCN is not counted."""
    import torch
    from torch_geometric.explain import Explainer, GNNExplainer
    from torch_geometric.nn import GCN
    from torch_geometric.utils import k_hop_subgraph

    graph, features = result.graph, result.predictor.model.encoder_.transform(result.graph)
    x = torch.tensor(np.hstack([features.dense, features.sparse.toarray()]))
    edges, labels = (
        torch.tensor(np.array(graph.adjacency.nonzero())).long(),
        torch.tensor(graph.labels).long(),
    )
    network = GCN(x.shape[1], 16, 2, graph.n_classes)
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(50):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(x, edges), labels, ignore_index=-1).backward()
        optimizer.step()
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(network, GNNExplainer(), "model", config, "attributes", "object")

    def explain_each():
        for node in nodes.tolist():
            near, links, place, _ = k_hop_subgraph(
                node, 2, edges, relabel_nodes=True, num_nodes=graph.n_nodes
            )
            explainer(x[near], links, index=place)

    return timed(explain_each)[1]


def timed(call):
    """Return the outcome, and the seconds on the clock and on the processors."""
    started = np.array([time.perf_counter(), time.process_time()])
    return call(), np.array([time.perf_counter(), time.process_time()]) - started


def cost(name, result, predicting):
    explaining = timed(partial(vicinal.explain, result))[1]
    added = (100 * explaining / predicting).tolist()
    lead = (
        (gnn_explainer_seconds(result, result.queue.nodes) / explaining).tolist() if name == "cora" else "--"
    )
    return {
        "task": name,
        "predict, s": float(predicting[0]),
        "200 reasons, s": float(explaining[0]),
        "added, %": added[0],
        "in CPU time": added[1],
        "times faster than GNNExplainer": lead[0],
        "by CPU time": lead[1],
    }


def main(graphs):
    show(map(true_causes, range(3)))
    runs = {
        name: timed(partial(vicinal.predict, *inputs, label="label", top=QUEUE, **options))
        for name, (inputs, options) in TASKS.items()
        if name in (graphs or TASKS) and inputs[0].exists()
    }
    show(cost(name, *run) for name, run in runs.items())
    show(faithfulness(name, result) for name, (result, _) in runs.items())
