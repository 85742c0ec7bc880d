"""Reasons: whether they name the true cause, whether the model depends on them, and what they cost.

`columns`, `words` and `links` are what a row's reasons cite, on average. `cited` is how far the whole blend's
prediction falls when that is taken from the one row. The controls take as much from the same row at random:
from `any` of its columns, words and links, or as many of each kind (`alike`).
"""

import time

import numpy as np
from scipy.sparse import csr_array

import vicinal
from benchmarks.common import SHARED, show
from tests.graphs import rings_and_refunds
from vicinal.explain.columns import Columns
from vicinal.explain.occlusion import occluded
from vicinal.explain.phrases import Names
from vicinal.explain.reasons import find_reasons
from vicinal.workflows.explain import question

# Each task's folder, and the class that is sought if there are more than two.
TASKS = {
    "cora": ("data/cora", 0),
    "twitch_en": ("data/twitch_en", None),
    "tolokers": ("data/tolokers", None),
    "reddit": ("data/reddit", None),
    "election": ("tasks/numbers/election", None),
}
QUEUE, TESTED = 200, 20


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

    def __init__(self, result, columns, node):
        self.result, self.node, self.model = result, node, result.predictor.model
        features = self.model.encoder_.transform(result.graph)
        self.width, self.dense_width = features.width, features.dense.shape[1]
        self.titles = np.array(columns.titles if columns else [])
        words = features.sparse[[node]]
        self.change = np.zeros(self.width)
        self.change[self.dense_width + words.indices] = -words.data
        if columns:
            self.change[: self.dense_width] = columns.replacements(features.dense[[node]])[0][0]
            self.change[: self.dense_width] -= features.dense[node]
        self.items = [
            *(("columns", title) for title in dict.fromkeys(self.titles.tolist())),
            *(("words", self.dense_width + word) for word in words.indices.tolist()),
            *(("links", other) for other in result.graph.adjacency[[node]].indices.tolist()),
        ]

    def cited_by(self, reasons):
        cited = set()
        for reason in reasons:
            if reason.clues.ties is not None:
                cited |= {("links", other) for other in reason.clues.ties[[reason.row]].indices.tolist()}
                continue
            for at in reason.clues.change[[reason.row]].indices.tolist():
                cited.add(("columns", str(self.titles[at])) if at < self.dense_width else ("words", at))
        return [item for item in self.items if item in cited]

    def fall_without(self, items):
        graph, kept = self.result.graph, np.zeros(self.width, bool)
        of = {kind: [what for own, what in items if own == kind] for kind in ("columns", "words", "links")}
        kept[: self.dense_width], kept[of["words"]] = np.isin(self.titles, of["columns"]), True
        ties = csr_array(np.isin(np.arange(graph.n_nodes), of["links"])[None])
        change = csr_array((self.change * kept)[None])
        scene = occluded(graph, self.model.encoder_, np.array([self.node]), change, ties)
        rows = self.result.proba[[self.node]], self.model.predict_proba(scene)[[self.node]]
        return float(np.subtract(*map(self.result.predictor.objective.priority, rows))[0])


def faithfulness(name, result):
    """Test every tenth row of the queue, each on its own."""
    graph, model, nodes = result.graph, result.predictor.model, result.queue.nodes
    found = dict(find_reasons(model, graph, result.proba, question(result, nodes)))
    has_columns = model.encoder_.transform(graph).dense.size
    columns = Columns(graph, model.encoder_, np.arange(graph.n_rows), Names(graph)) if has_columns else None
    rng, falls, counts = np.random.default_rng(0), [], []
    for row in range(0, len(nodes), QUEUE // TESTED):
        evidence = Evidence(result, columns, nodes[row])
        cited = evidence.cited_by(found[row])
        counts.append({kind: sum(own == kind for own, _ in cited) for kind in ("columns", "words", "links")})
        shuffled = [evidence.items[at] for at in rng.permutation(len(evidence.items))]
        alike = [
            item
            for kind, count in counts[-1].items()
            for item in [item for item in shuffled if item[0] == kind][:count]
        ]
        falls.append(
            [*map(evidence.fall_without, (cited, shuffled[: len(cited)], alike))] if cited else [0] * 3
        )
    cited, pooled, alike = np.mean(falls, axis=0).tolist()
    return {
        "task": name,
        **{kind: float(np.mean([count[kind] for count in counts])) for kind in counts[0]},
        "cited": cited,
        "any": pooled,
        "alike": alike,
        "cited / any": cited / pooled,
        "cited / alike": cited / alike,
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
    started = time.perf_counter()
    for node in nodes.tolist():
        near, links, place, _ = k_hop_subgraph(node, 2, edges, relabel_nodes=True, num_nodes=graph.n_nodes)
        explainer(x[near], links, index=place)
    return time.perf_counter() - started


def cost(name, result):
    started = time.perf_counter()
    vicinal.explain(result)
    seconds = time.perf_counter() - started
    peer = gnn_explainer_seconds(result, result.queue.nodes) if name == "cora" else None
    return {
        "task": name,
        "predict, s": result.summary["seconds"],
        "200 reasons, s": seconds,
        "added, %": 100 * seconds / result.summary["seconds"],
        "GNNExplainer, s": peer or "",
        "times faster": peer / seconds if peer else "",
    }


def main(graphs):
    show(map(true_causes, range(3)))
    results = {}
    for name in graphs or TASKS:
        folder, positive = SHARED / TASKS[name][0], TASKS[name][1]
        if folder.is_dir():
            files = folder / "nodes.parquet", folder / "edges.parquet"
            results[name] = vicinal.predict(*files, label="label", top=QUEUE, positive=positive)
    show(cost(*each) for each in results.items())
    show(faithfulness(*each) for each in results.items())
