"""`auto`: a blend of varied models, weighted by their held-out predictions."""

from vicinal.graph import Graph
from vicinal.models.crossfit import FEWEST_LABELS, Blend, Plan
from vicinal.models.devices import check_device
from vicinal.models.registry import make_model
from vicinal.models.settings import check_choice, settings


@settings
class Auto(Blend):
    effort: str = "standard"
    device: str = "auto"

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice(self, "effort", ("quick", "standard", "thorough"))
        check_device(self.device)

    def _plan(self, graph: Graph) -> Plan:
        names = ["trees", "gcn", "cs"] if self.effort == "quick" else ["sage", "dci", "trees", "gcn", "cs"]
        if len(graph.known) < FEWEST_LABELS:
            names = ["lp", "sgc"]
        return Plan({name: make_model(name, device=self.device) for name in names})
