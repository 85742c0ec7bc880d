"""A deep residual network of GraphSAGE blocks (Hamilton et al. 2017; Platonov et al. 2023)."""

from scipy.sparse import csr_array

from vicinal.graph import Graph
from vicinal.models.layered.compiled import Array
from vicinal.models.layered.network import Backward, Flow, Network, Shapes, Weights
from vicinal.models.settings import settings


@settings
class ResidualSAGE(Network):
    """Each block adds ReLU(N W + M N V + b) to the state, where N is the state with its rows normalised.

    M averages over neighbours. Each direction and type of edge has an M and a V of its own.
    See `Network` for the settings.
    """

    hidden: int = 32
    layers: int = 4
    dropout: float = 0.2
    show_labels: float | None = 0.5
    weight_decay: float = 0.0
    averaging: int = 10
    max_epochs: int = 600

    def _shapes(self, graph: Graph) -> tuple[int, Shapes]:
        square, row = (self.hidden, self.hidden), (1, self.hidden)
        shapes = {"bias in": row, "out": (self.hidden, graph.n_classes), "bias out": (1, graph.n_classes)}
        for layer in range(self.layers):
            shapes[f"bias {layer}"] = row
            shapes |= {f"block {layer} {part}": square for part in range(1 + len(self._operators(graph)))}
        return self.hidden, shapes

    def _operators(self, graph: Graph) -> list[csr_array]:
        return self.links_.means(graph)

    def _forward(self, flow: Flow, weights: Weights) -> tuple[Array, Backward]:
        steps, tape = flow.steps, []
        state = first = flow.activate(flow.read(weights), weights["bias in"], self.layers)
        for layer in range(self.layers):
            own, scales = steps.normalize(state)
            parts, change = [own, *(steps.product(mean, own) for mean in flow.operators)], None
            for index, part in enumerate(parts):
                change = steps.product(part, weights[f"block {layer} {index}"], change)
            change = flow.activate(change, weights[f"bias {layer}"], layer)
            state = state + change
            tape.append((parts, scales, change))
        last, last_scales = steps.normalize(state)

        def backward(errors: Array, gradients: Weights) -> None:
            errors = flow.linear_backward(errors, last, weights["out"], gradients["out"])
            errors = steps.normalize_backward(errors, last, last_scales, steps.zeros(*last.shape))
            for layer in reversed(range(self.layers)):
                parts, scales, change = tape.pop()
                inner = steps.activate_backward(errors, change, flow.dropout, gradients[f"bias {layer}"])
                names = [f"block {layer} {index}" for index in range(len(parts))]
                own, *others = (
                    flow.linear_backward(inner, part, weights[name], gradients[name])
                    for part, name in zip(parts, names, strict=True)
                )
                for mean, other in zip(flow.operators, others, strict=True):
                    steps.transposed_product(mean, other, own)
                steps.normalize_backward(own, parts[0], scales, errors)
            flow.read_backward(
                steps.activate_backward(errors, first, flow.dropout, gradients["bias in"]), gradients
            )

        return steps.product(last, weights["out"]), backward
