"""A deep residual network of GraphSAGE blocks (Hamilton et al. 2017; Platonov et al. 2023)."""

from scipy.sparse import csr_array

from vicinal.features.edges import EdgeProfile, neighbor_means
from vicinal.graph import Graph
from vicinal.graph.store import Stored
from vicinal.models.layered.compiled import Array
from vicinal.models.layered.network import Backward, Flow, Network, Shapes, Weights
from vicinal.models.settings import check_choice, check_number, settings

_FIRST_DEPTH = 4


@settings
class ResidualSAGE(Network):
    """Each block adds ReLU(N W + M N V + b) to the state, where N is the state with its rows normalised.

    M averages over neighbours. Each direction and type of edge has an M and a V of its own.

    Args:
        tied: all blocks share one set of weights.
        deepen_every: start with four blocks, and add one after each so many epochs, up to `layers`. Shallow
            epochs are cheaper, and tied weights learn faster in them. None starts with all.

    See `Network` for the other settings.
    """

    hidden: int = 32
    layers: int = 4
    tied: bool = False
    deepen_every: int | None = None
    dropout: float = 0.3
    show_labels: float | None = 0.5
    weight_decay: float | None = 5e-4
    max_epochs: int = 400
    patience: int = 48

    reads_degree = True  # a mean over neighbours hides how many there are

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice(self, "tied", (False, True))
        check_number(self, "deepen_every", 1, whole=True, optional=True)

    def _depth(self) -> int:
        added = self.epochs_ // self.deepen_every if self.deepen_every else self.layers
        return min(self.layers, _FIRST_DEPTH + added)

    def _shapes(self, graph: Graph) -> tuple[int, Shapes]:
        square, row = (self.hidden, self.hidden), (1, self.hidden)
        shapes = {
            "bias in": row,
            "out": (self.hidden, self.objective_.width),
            "bias out": (1, self.objective_.width),
        }
        for layer in range(1 if self.tied else self.layers):
            shapes[f"bias {layer}"] = row
            shapes |= {
                f"block {layer} {part}": square
                for part in range(1 + len(neighbor_means(graph, self.edge_profile_)))
            }
        return self.hidden, shapes

    def _operators(self, graph: Graph) -> list[csr_array]:
        """Return the means, and then their transposes."""
        return neighbor_means(graph, self.edge_profile_) + _transposed_means(graph, self.edge_profile_)

    def _forward(self, flow: Flow, weights: Weights) -> tuple[Array, Backward]:
        steps, tape, kinds = flow.steps, [], len(flow.operators) // 2
        means, transposes = flow.operators[:kinds], flow.operators[kinds:]
        state = first = flow.activate(flow.read(weights), weights["bias in"], self.layers)
        for layer in range(self._depth()):
            block = 0 if self.tied else layer
            own, scales = steps.normalize(state)
            parts, change = [own, *(steps.product(mean, own) for mean in means)], None
            for index, part in enumerate(parts):
                change = steps.product(part, weights[f"block {block} {index}"], change)
            change = flow.activate(change, weights[f"bias {block}"], layer)
            state = steps.sum(state, change)
            tape.append((block, parts, scales, change))
        last, last_scales = steps.normalize(state)

        def backward(errors: Array, gradients: Weights) -> None:
            errors = flow.linear_backward(errors, last, weights["out"], gradients["out"])
            errors = steps.normalize_backward(errors, last, last_scales, steps.zeros(*last.shape))
            while tape:
                block, parts, scales, change = tape.pop()
                inner = steps.activate_backward(errors, change, flow.dropout, gradients[f"bias {block}"])
                names = [f"block {block} {index}" for index in range(len(parts))]
                own, *others = (
                    flow.linear_backward(inner, part, weights[name], gradients[name])
                    for part, name in zip(parts, names, strict=True)
                )
                for transpose, other in zip(transposes, others, strict=True):
                    steps.product(transpose, other, own)
                steps.normalize_backward(own, parts[0], scales, errors)
            flow.read_backward(
                steps.activate_backward(errors, first, flow.dropout, gradients["bias in"]), gradients
            )

        return steps.product(last, weights["out"]), backward


@Stored
def _transposed_means(graph: Graph, profile: EdgeProfile) -> list[csr_array]:
    return [mean.T.tocsr() for mean in neighbor_means(graph, profile)]
