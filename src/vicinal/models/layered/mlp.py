"""A multilayer perceptron on the attributes alone."""

from scipy.sparse import csr_array

from vicinal.graph import Graph
from vicinal.models.layered.compiled import Array
from vicinal.models.layered.network import Backward, Flow, Network, Shapes, Weights


class MLP(Network):
    """`layers` linear maps with ReLU between them. It ignores the edges. See `Network` for the settings."""

    compacts = False  # it reads few rows
    reads_links = False

    def _shapes(self, graph: Graph) -> tuple[int, Shapes]:
        widths = [self.hidden] * (self.layers - 1) + [self.objective_.width]
        shapes = {"bias out": (1, self.objective_.width)}
        for layer in range(1, self.layers):
            shapes[f"bias {layer}"] = (1, self.hidden)
            shapes[f"layer {layer}"] = (self.hidden, widths[layer])
        return widths[0], shapes

    def _operators(self, graph: Graph) -> list[csr_array]:
        return []

    def _spread(self, flow: Flow, values: Array, layer: int) -> Array:
        """Move a layer's outputs along the edges. Subclasses use a symmetric map: it is its own adjoint."""
        return values

    def _forward(self, flow: Flow, weights: Weights) -> tuple[Array, Backward]:
        hidden = {}
        values = self._spread(flow, flow.read(weights), 0)
        for layer in range(1, self.layers):
            hidden[layer] = flow.activate(values, weights[f"bias {layer}"], layer)
            values = self._spread(flow, flow.steps.product(hidden[layer], weights[f"layer {layer}"]), layer)

        def backward(errors: Array, gradients: Weights) -> None:
            for layer in reversed(hidden):
                name, errors = f"layer {layer}", self._spread(flow, errors, layer)
                errors = flow.linear_backward(errors, hidden[layer], weights[name], gradients[name])
                errors = flow.steps.activate_backward(
                    errors, hidden[layer], flow.dropout, gradients[f"bias {layer}"]
                )
            flow.read_backward(self._spread(flow, errors, 0), gradients)

        return values, backward
