"""The graph convolutional network (Kipf and Welling 2017)."""

from scipy.sparse import csr_array

from vicinal.features.operators import normalized_adjacency
from vicinal.graph import Graph
from vicinal.models.layered.compiled import Array
from vicinal.models.layered.mlp import MLP
from vicinal.models.layered.network import Flow


class GCN(MLP):
    """Each layer gives S H W + b, with S the normalised adjacency. See `Network` for the settings."""

    compacts = True
    reads_links = True

    def _operators(self, graph: Graph) -> list[csr_array]:
        return [normalized_adjacency(graph)]

    def _spread(self, flow: Flow, values: Array, layer: int) -> Array:
        return flow.steps.product(flow.operators[0], values)
