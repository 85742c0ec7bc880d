"""The models by name. Adding one takes a line here; its module is imported only when asked for."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from vicinal.errors import InputError, suggest
from vicinal.models.training.devices import check_device

if TYPE_CHECKING:
    from vicinal.models.base import Estimator
    from vicinal.scoring.losses import Loss

_TOP_TEN = {"balance": "none", "max_neighbors": 10}
_ALL_VIEWS = {"position": 0.45, "role": 0.3, "attributes": 0.5, "region": 0.7}
_ON_LINKS = {"links": True, "rounds": 2, "smoothing": 0.0, "pseudocount": 0.3}
_DEEP = {
    "layers": 8, "tied": True, "dropout": 0.15, "show_labels": 0.7, "averaging": 20, "max_epochs": 600,
    "patience": 80,
}  # fmt: skip
_WIDE = {
    "hidden": 16, "dropout": 0.5, "fresh_orders": True, "balance": "none", "feedback": "probability",
    "max_neighbors": 32, "final_orders": 2, "batch_size": 50, "max_rounds": 2, "max_epochs": 60,
    "patience": 5, "validation_share": 0.15,
}  # fmt: skip

# name: ("module.Class" under vicinal.models, the settings that make the preset)
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "auto": ("ensemble.auto.Auto", {}),
    "dci": ("recurrent.dci.DCI", {}),
    "dri": ("recurrent.dci.DRI", {}),
    "rncc": ("recurrent.rncc.RNCC", {}),
    "gcn": ("layered.gcn.GCN", {}),
    "sgc": ("linear.sgc.SGC", {}),
    "mlp": ("layered.mlp.MLP", {}),
    "sage": ("layered.sage.ResidualSAGE", {}),
    "appnp": ("layered.appnp.APPNP", {}),
    "trees": ("trees.boosted.Trees", {}),
    "extra-trees": ("trees.extra.ExtraTrees", {}),
    "wide": ("linear.wide.WideLinear", {}),
    "paths": ("linear.paths.PathLinear", {}),
    "gp": ("linear.gaussian_process.GaussianProcess", {}),
    "kernel": ("linear.kernel.KernelRidge", {}),
    "prototypes": ("linear.prototypes.Prototypes", {}),
    "bayes": ("linear.naive_bayes.NaiveBayes", {}),
    "residuals": ("linear.residuals.ResidualPropagation", {}),
    "walk": ("linear.proximity.RestartWalk", {}),
    "connectivity": ("linear.proximity.Connectivity", {}),
    "cs": ("linear.correct_smooth.CorrectAndSmooth", {}),
    "lp": ("linear.propagation.LabelPropagation", {}),
    "lr": ("linear.logistic.Logistic", {}),
    "lr+n2v": ("linear.logistic.Logistic", {"node2vec": True}),
    "plem": ("linear.plem.PLEM", {}),
    "plem+n2v": ("linear.plem.PLEM", {"node2vec": True}),
    "kernel-all": ("linear.kernel.KernelRidge", _ALL_VIEWS),
    "kernel-role": ("linear.kernel.KernelRidge", {"position": 0.3, "role": 1.0, "landmarks": 200}),
    "bayes-links": ("linear.naive_bayes.NaiveBayes", _ON_LINKS),
    "sage-deep": ("layered.sage.ResidualSAGE", _DEEP),
    "dci-wide": ("recurrent.dci.DCI", _WIDE),
    "dci-s": ("recurrent.dci.DCI", {"balance": "swap"}),
    "dci-b": ("recurrent.dci.DCI", {"balance": "loss"}),
    "dci-wsb": ("recurrent.dci.DCI", {"balance": "none"}),
    "dci-st": ("recurrent.dci.DCI", {"balance": "none", "feedback": "probability"}),
    "dci-a": ("recurrent.dci.DCI", {**_TOP_TEN, "order": "ppr-ascending"}),
    "dci-d": ("recurrent.dci.DCI", {**_TOP_TEN, "order": "ppr-descending"}),
    "dci-10": ("recurrent.dci.DCI", {"max_neighbors": 10, "max_rounds": 10}),
    "dci-10-wsb": ("recurrent.dci.DCI", _TOP_TEN),
    "dci-r": ("recurrent.dci.DCI", {"start": "prior"}),
    "dci-s-r": ("recurrent.dci.DCI", {"balance": "swap", "start": "prior"}),
    "dci-b-r": ("recurrent.dci.DCI", {"balance": "loss", "start": "prior"}),
    "dci-wsb-r": ("recurrent.dci.DCI", {"balance": "none", "start": "prior"}),
    "dri-wsb": ("recurrent.dci.DRI", {"balance": "none"}),
    "rncc-10": ("recurrent.rncc.RNCC", {"max_neighbors": 10}),
}

# The name of each estimator class, and where it is.
CLASSES = {path.rpartition(".")[2]: path for path, _ in MODELS.values()}


def load_class(path: str) -> type[Estimator]:
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(f"vicinal.models.{module}"), name)


def models_for(loss: Loss) -> list[str]:
    """Return the first name of each estimator that serves the objectives with this loss."""
    first = {path: name for name, (path, _) in reversed(MODELS.items())}
    return [
        name for name, (path, _) in MODELS.items() if first[path] == name and loss in load_class(path).losses
    ]


def make_model(name: str, settings: dict[str, Any] | None = None, **if_taken: Any) -> Estimator:
    """Return the unfitted model called `name`.

    It must take every one of `settings`. Of `if_taken` (a seed, a device), it gets those that it has.
    """
    if name not in MODELS:
        raise InputError(f"There is no model {name!r}. {suggest(name, MODELS)}")
    check_device(if_taken.get("device", "auto"))
    path, preset = MODELS[name]
    model = load_class(path)(**preset)
    taken = model.get_params(deep=False)
    for key in settings or {}:
        if key not in taken:
            raise InputError(f"The model {name!r} has no setting {key!r}. {suggest(key, taken)}")
    return model.set_params(**({key: if_taken[key] for key in if_taken if key in taken} | (settings or {})))
