"""`auto`: a blend of varied models, weighted by their held-out predictions."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vicinal.graph import Graph
from vicinal.models.base import Estimator
from vicinal.models.ensemble.blend import Blend, Plan, is_large
from vicinal.models.ensemble.folds import CrossFit
from vicinal.models.registry import MODELS, load_class, make_model
from vicinal.models.settings import check_choice, settings
from vicinal.models.training.devices import check_device
from vicinal.models.training.relevance import is_noise

EFFORTS = ("quick", "standard", "thorough")


@dataclass(frozen=True)
class _Prospect:
    """A model, the least effort that tries it, and what it needs of a graph.

    Attributes:
        needs_words: it reads the sparse features alone.
        smooths: it takes neighbours to be alike.
        costly: it is dropped if it earns nothing on the first fold.
        most_size: the most nodes plus entries of the adjacency, at standard effort.
        most_nodes: for a model that holds hundreds of numbers a node.
        most_cells: the most nodes times classes.
        most_labels: the most known labels to a class, on average.
        tasks: where it earns its time, if not everywhere. At thorough effort, a model for classes serves all.
    """

    effort: str
    settings: dict[str, Any] = field(default_factory=dict)
    needs_edges: bool = True
    needs_attributes: bool = False
    needs_words: bool = False
    smooths: bool = False
    costly: bool = True
    most_size: float = np.inf
    most_nodes: float = np.inf
    most_labels: float = np.inf
    most_cells: float = 5e7
    tasks: tuple[str, ...] | None = None

    def affords(self, graph: Graph, outputs: int, thorough: bool = False) -> bool:
        size = graph.size / (4 if thorough else 1)
        return size <= self.most_size and graph.n_nodes <= min(self.most_nodes, self.most_cells / outputs)

    def is_for(self, task: str, thorough: bool) -> bool:
        return self.tasks is None or task in self.tasks or (thorough and "class" in self.tasks)


_NARROW = {"hidden": 32}
_KERNEL = _Prospect("quick", smooths=True, costly=False, most_size=3e6, most_nodes=3e5, tasks=("class",))
_DEEP = "sage-deep"
# The slowest come first, so that the cores finish together.
_PROSPECTS = {
    _DEEP: _Prospect("standard", most_size=1.5e6, tasks=("class",)),
    "sage": _Prospect("thorough", most_size=1.5e6),
    "gp": _Prospect("quick", needs_edges=False, most_size=3e6, tasks=("number", "tags", "positive")),
    "dci-wide": _Prospect("quick", most_cells=np.inf, tasks=("class", "number")),
    "trees": _Prospect("quick", needs_edges=False, tasks=("class", "number", "positive")),
    "appnp": _Prospect("thorough", _NARROW, needs_attributes=True, smooths=True, most_size=3e6),
    "gcn": _Prospect("thorough", _NARROW, smooths=True, most_size=3e6),
    "kernel-all": replace(_KERNEL, needs_attributes=True),
    "kernel": _KERNEL,
    "kernel-role": _KERNEL,
    "prototypes": replace(_KERNEL, needs_edges=False, most_size=2e7, most_nodes=5e5, most_labels=30),
    "extra-trees": _Prospect("quick", needs_edges=False, most_size=3e6, tasks=("class", "tags", "positive")),
    "mlp": _Prospect(
        "quick", _NARROW, needs_edges=False, needs_attributes=True, most_size=3e6, tasks=("class", "number")
    ),
    "paths": _Prospect("quick", costly=False, tasks=()),
    "sgc": _Prospect("quick", smooths=True, most_cells=np.inf),
    "bayes": _Prospect(
        "quick", needs_edges=False, needs_words=True, smooths=True, most_size=3e6, tasks=("class",)
    ),
    "bayes-links": _Prospect("quick", smooths=True, costly=False, most_size=3e6, tasks=("class",)),
    "wide": _Prospect("quick", costly=False),
    "residuals": _Prospect("quick", smooths=True, costly=False, tasks=("number",)),
    "walk": _Prospect("quick", smooths=True, costly=False, tasks=("positive",)),
    "connectivity": _Prospect("quick", smooths=True, costly=False, tasks=("positive",)),
    "cs": _Prospect("quick", smooths=True, costly=False, most_cells=np.inf),
    "lp": _Prospect("quick", {"prior_weight": None}, smooths=True, costly=False, most_cells=np.inf),
    "lr": _Prospect("quick", needs_edges=False, needs_attributes=True, costly=False, most_cells=np.inf),
}
# Most nodes of a database are of other tables. Paths pass over them, where a network must compute each.
_FOR_TABLES: dict[str, dict[str, Any]] = {
    "trees": {"words": 0, "random_splits": True, "learning_rate": 0.15},
    **{name: {} for name in ("extra-trees", "sgc", "lp", "residuals", "walk", "connectivity")},
}
_FOR_FEW_LABELS = ("lp", "sgc")  # they need no validation, and learn from one label a class
_FEW_TO_A_CLASS = 8
_FOR_FEW_POSITIVES = ("walk", "connectivity", "sgc")
_QUICKER: dict[str, dict[str, dict[str, Any]]] = {
    "quick": {"trees": {"learning_rate": 0.2}, "extra-trees": {"trees": 32}, "dci-wide": {"max_rounds": 1}},
    "standard": {
        _DEEP: {"hidden": 16, "layers": 16, "deepen_every": 25, "show_labels": 0.55, "max_epochs": 400}
    },
    "thorough": {},
}

_LEAST_SHARE = {"quick": 0.1, "standard": 0.04, "thorough": 0.0}
_DEEP_SHARE = 0.15
_LABELS_TO_DROP, _LABELS_TO_DEEPEN = 300, 100  # in the first fold; fewer cannot tell
_MANY = 10  # outputs; among more, a label tells more, and a member costs more
_SOLVED = 0.005  # of the loss of the base rates: costly members would train long, for nothing
_CLEAR_GAIN = 0.08  # in relative log loss


@settings
class Auto(Blend):
    """Cross-fits a varied set of models, and blends them by their held-out predictions.

    What runs depends on the graph, its labels and `effort` ("quick", "standard" or "thorough"), never on
    the clock. See `Blend` for the other settings and the fitted attributes.
    """

    effort: str = "standard"
    device: str = "auto"

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice(self, "effort", EFFORTS)
        check_device(self.device)

    def _can_hold_out(self, graph: Graph) -> bool:
        """Nor can it where a fit that lacks one label is far worse. `prototypes` then uses them all."""
        is_scarce = self._suits_prototypes(graph) and self.objective_.why_unscorable(graph.labelling)
        return super()._can_hold_out(graph) and not (is_scarce and not self.every_label)

    def _suits_prototypes(self, graph: Graph) -> bool:
        width = self.objective_.width
        is_few = self.objective_.task == "class" and len(graph.known) <= _FEW_TO_A_CLASS * width
        return is_few and not graph.window and _PROSPECTS["prototypes"].affords(graph, width)

    def _plan(self, graph: Graph, *, validated: bool) -> Plan:
        if not validated and not self._can_hold_out(graph):
            if self._suits_prototypes(graph):
                spare = self._make("sgc").set_params(identity=False)
                return Plan({"prototypes": self._make("prototypes"), "sgc": spare}, spare="sgc")
            names = _FOR_FEW_POSITIVES if self.objective_.lacks_negatives else _FOR_FEW_LABELS
            return Plan({name: self._make(name) for name in names if self._fits_in(graph, name)})
        features, thorough = self._features(graph), self.effort == "thorough"
        has_attributes = features.width > 0 and not is_noise(features, graph, self.objective_)
        suited = [
            name
            for name, prospect in _PROSPECTS.items()
            if EFFORTS.index(prospect.effort) <= EFFORTS.index(self.effort)
            and (graph.n_edges or not prospect.needs_edges)
            and self.objective_.loss in load_class(MODELS[name][0]).losses
            and prospect.is_for(self.objective_.task, thorough)
            and (has_attributes or not prospect.needs_attributes)
            and ((has_attributes and features.sparse.shape[1]) or not prospect.needs_words)
            and len(graph.known) <= prospect.most_labels * self.objective_.width
        ]
        own = _FOR_TABLES if graph.database and graph.context else {}
        if own and not thorough:
            reads_edges = graph.edge_values is not None and self.effort != "quick"
            suited = [name for name in suited if name in own or (name == "dci-wide" and reads_edges)]
        suited += ["paths"] * bool(own)
        too_costly = [
            name
            for name in suited
            if not (
                _PROSPECTS[name].affords(graph, self.objective_.width, thorough)
                and self._fits_in(graph, name)
            )
        ]
        members = {
            name: self._make(name).set_params(**own.get(name, {}))
            for name in suited
            if name not in too_costly
        }
        # On the identity, sgc slowly learns what positions hold.
        if "sgc" in members and members.keys() & {"gp", "kernel"} and not thorough:
            members["sgc"].set_params(identity=False)
            if not has_attributes:
                del members["sgc"]
        if "kernel-all" in members and not thorough:  # which has the positions too
            del members["kernel"]
        notes = []
        if too_costly and (is_large(graph) or too_costly != [_DEEP]):
            notes.append(
                f"For the graph's size or its number of classes, auto left out {', '.join(too_costly)}."
            )
        folds = 10 if thorough else 5
        return Plan(members or {"lr": self._make("lr")}, folds, folds, 2 if is_large(graph) else None, notes)

    def _fits_in(self, graph: Graph, name: str) -> bool:
        if graph.window is None:
            return True
        return self._make(name).runs_in_parts() and (name != "sgc" or bool(self._features(graph).width))

    def _make(self, name: str) -> Estimator:
        quicker = _QUICKER[self.effort].get(name, {})
        return make_model(name, _PROSPECTS[name].settings | quicker, device=self.device)

    def _choose(self, run: CrossFit, plan: Plan) -> tuple[dict[str, Estimator], np.ndarray]:
        """Try the members on the first fold alone, if it has labels enough to judge them."""
        members = {name: model for name, model in plan.members.items() if name != _DEEP}
        pilot, nobody = run.folds[0].nodes, run.folds[0].nodes[:0]
        if self.effort == "thorough":
            return plan.members, nobody
        may_deepen = _DEEP in plan.members and len(pilot) >= _LABELS_TO_DEEPEN
        may_drop = len(pilot) >= (_LABELS_TO_DEEPEN if self.objective_.width > _MANY else _LABELS_TO_DROP)
        if len(run.folds) == 1 or not (may_deepen or may_drop):
            return members, nobody
        run.extend(members, folds=1)
        cheap = {name: model for name, model in members.items() if not _PROSPECTS[name].costly}
        if cheap and run.pooled_loss(list(cheap)) < _SOLVED * run.pooled_loss([]):
            return cheap, pilot
        if may_deepen and _needs_more_than_smoothing(run):
            members = plan.members
            run.extend(members, folds=1)
        if may_drop:
            shares = run.pool(list(members), folds=1).shares
            members = {
                name: model
                for (name, model), share in zip(members.items(), shares, strict=True)
                if share >= (_DEEP_SHARE if name == _DEEP else _LEAST_SHARE[self.effort])
                or not _PROSPECTS[name].costly
            }
        return members or plan.members, pilot


def _needs_more_than_smoothing(run: CrossFit) -> bool:
    """Return whether the edges help in a way that no blend of attributes and alike neighbours explains.

    Only then is the deep network worth its cost. Trees are left out of this test: they can win on attributes
    alone.
    """
    plain = [name for name in run.fits if _PROSPECTS[name].smooths or _PROSPECTS[name].needs_attributes]
    relational = [name for name in run.fits if name not in plain and _PROSPECTS[name].needs_edges]
    if not plain or not relational:
        return False
    return min(run.pooled_loss([name]) for name in relational) < (1 - _CLEAR_GAIN) * run.pooled_loss(plain)
