"""Predict, then propagate (Gasteiger, Bojchevski and Günnemann 2019)."""

from vicinal.models.layered.compiled import Array
from vicinal.models.layered.gcn import GCN
from vicinal.models.layered.network import Flow
from vicinal.models.settings import check_counts, check_number, settings


@settings
class APPNP(GCN):
    """A perceptron whose logits H are smoothed `hops` times by Z <- (1 - restart) S Z + restart H.

    See `Network` for the other settings.
    """

    hops: int = 5
    restart: float = 0.2
    show_labels: float | None = 0.5

    def _check_settings(self) -> None:
        super()._check_settings()
        check_counts(self, "hops")
        check_number(self, "restart", 0, 0.99)

    def _spread(self, flow: Flow, values: Array, layer: int) -> Array:
        if layer < self.layers - 1:
            return values
        smoothed = values
        for _ in range(self.hops):
            smoothed = flow.steps.product(
                flow.operators[0], smoothed * (1 - self.restart), values * self.restart
            )
        return smoothed
