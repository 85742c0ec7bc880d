"""The models that can keep to the past, and how each is set to."""

from dataclasses import dataclass

from vicinal.errors import InputError
from vicinal.models.base import Estimator
from vicinal.models.ensemble.auto import Auto
from vicinal.models.recurrent.dci import DCI
from vicinal.models.recurrent.history import HistoryDCI
from vicinal.models.registry import MODELS, load_class, make_model
from vicinal.models.settings import clone
from vicinal.scoring.losses import SQUARED, Loss

KEEP_TO_THE_PAST = ("auto", "dci", "trees", "extra-trees", "lr", "mlp")
RECENT = "-recent"  # ends the name of a member that learns from the latest labels alone


@dataclass(frozen=True)
class Budget:
    """The most periods that are tested, labels that a fit learns from, and derived attributes it reads."""

    periods: int
    labels: int
    columns: int


_BUDGETS = {
    "quick": Budget(3, 20_000, 64),
    "standard": Budget(4, 60_000, 96),
    "thorough": Budget(6, 300_000, 200),
}


def budget_of(model: Estimator) -> Budget:
    return _BUDGETS[model.effort if isinstance(model, Auto) else "standard"]


def members_of(model: Estimator, name: str, loss: Loss, labels: int = 1) -> dict[str, Estimator]:
    """Return the unfitted models that stand for this one on so many labels, or refuse it."""
    if isinstance(model, Auto):
        quick = model.effort == "quick"
        leaves = min(max(labels // 2000, 8), 24)
        shape = {"leaves": leaves, "column_share": 0.15, "learning_rate": 0.15 if quick else 0.06}
        trees = make_model("trees", {"hops": 0, "random_splits": True, **shape})
        # Validation on past rows would choose a weak penalty, whose weights do not outlast a drift.
        linear = make_model("lr", {"C": (2.5 if loss is SQUARED else 10) / labels, "tolerance": 1e-4})
        members = {
            "trees": trees,
            "extra-trees": make_model(
                "extra-trees", {"hops": 0, "trees": 16 if quick else 48, "column_share": 0.1}
            ),
            "lr": linear,
        }
        if not quick:
            members |= {
                "dci": HistoryDCI(device=model.device),
                "trees-exact": make_model("trees", {"hops": 0, **shape}),
                f"trees{RECENT}": trees,
                f"lr{RECENT}": linear,
            }
        return {name: member for name, member in members.items() if loss in member.losses}
    if isinstance(model, DCI):
        usual, taken = DCI().get_params(), HistoryDCI().get_params()
        own = {
            key: value for key, value in model.get_params().items() if key in taken and value != usual[key]
        }
        return {name: HistoryDCI(**own)}
    kinds = (HistoryDCI, *(load_class(MODELS[name][0]) for name in KEEP_TO_THE_PAST))
    if type(model) not in kinds or getattr(model, "node2vec", False):
        raise InputError(
            f"The model {name!r} reads the whole graph at once, so it cannot keep to --as-of. "
            f"These can: {', '.join(KEEP_TO_THE_PAST)}."
        )
    return {name: clone(model).set_params(**{"hops": 0} if "hops" in model.get_params() else {})}
