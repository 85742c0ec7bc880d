import numpy as np
import pandas as pd
import pytest
from graphs import SHARED, needs_shared
from inputs import labels, links
from scipy.sparse import csr_array, csr_matrix

from vicinal import Graph, InputError

PAIRS = np.array([[0, 1], [1, 2], [2, 3]])
PATH = {(0, 1): 1, (1, 2): 1, (2, 3): 1}
DENSE = np.eye(4, k=1) + np.eye(4, k=-1)


@pytest.mark.parametrize(
    "edges",
    [
        PAIRS,
        PAIRS.T,
        PAIRS.tolist(),
        PAIRS.astype(float),
        DENSE,
        DENSE > 0,
        csr_matrix(np.triu(DENSE)),
        csr_array(DENSE),
    ],
)
def test_every_form_of_edges(edges):
    graph = Graph.from_arrays(edges)
    assert links(graph) == PATH
    assert (graph.adjacency.dtype, graph.adjacency.indices.dtype) == (np.float32, np.int32)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ([1, None, 0, None], {}),
        (np.array([1, np.nan, 0, np.nan]), {}),
        (np.array([[1], [-1], [0], [-1]]), {"unlabelled": -1}),
        (np.array([1, 7, 0, 7]), {"known": [0, 2]}),
        (np.array([1, 7, 0, 7]), {"known": np.array([True, False, True, False])}),
        (np.array([1, 7, 0, 7]), {"known": [1, 0, 1, 0]}),
        (np.ma.masked_equal([1, 7, 0, 7], 7), {}),
        (np.array([[0, 1], [0, 0], [1, 0], [0, 0]]), {}),
        (pd.Series([1, None, 0, None], dtype="Int64"), {}),
        ({0: 1, 2: 0}, {}),
    ],
)
def test_every_form_of_labels(values, options):
    graph = Graph.from_arrays(PAIRS, None, values, **options)
    assert (labels(graph), graph.classes.to_list()) == ([1, None, 0, None], [0, 1])


def test_minus_one_is_a_class_with_a_note():
    graph = Graph.from_arrays(PAIRS, labels=[-1, 1, -1, 1])
    assert labels(graph) == [-1, 1, -1, 1]
    assert "unlabelled=-1" in graph.notes[0]


def test_features_stay_mapped_or_sparse(tmp_path):
    np.save(tmp_path / "x.npy", np.ones((4, 3), np.float32))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert Graph.from_arrays(PAIRS, mapped).matrix is mapped
    assert isinstance(Graph.from_arrays(PAIRS, csr_matrix(DENSE)).matrix, csr_array)
    assert Graph.from_arrays(PAIRS, pd.DataFrame({"x": list("abcd")})).attributes.columns == ["x"]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((PAIRS, np.ones((3, 2))), {}, "names the node 3"),
        ((DENSE, np.ones((5, 2))), {}, "features 5, the adjacency 4"),
        ((-DENSE,), {}, r"from 0 to 1\) has the weight -1"),
        ((PAIRS,), {"weights": [1, np.nan, 1]}, "Edge 1"),
        ((PAIRS,), {"weights": [1]}, "each of the 3 edges"),
        ((np.ones((4, 3)),), {}, "shape"),
        ((PAIRS, None, np.full((4, 2), 2)), {}, "must hold 0 and 1"),
        ((PAIRS,), {"ids": list("aabc")}, "all differ"),
        ((PAIRS, list("abcd")), {}, "must be numbers"),
    ],
)
def test_faults_are_named(arguments, options, message):
    with pytest.raises(InputError, match=message):
        Graph.from_arrays(*arguments, **options)


def test_pyg_data_hides_its_test_labels():
    torch = pytest.importorskip("torch")
    data = pytest.importorskip("torch_geometric.data").Data(
        x=torch.ones(3, 2, requires_grad=True),
        y=torch.tensor([0, 1, 1]),
        edge_index=torch.tensor([[0, 0], [1, 2]]),
        edge_weight=torch.tensor([2.0, 3.0]),
        edge_type=torch.tensor([0, 1]),
        train_mask=torch.tensor([True, False, False]),
        val_mask=torch.tensor([False, True, False]),
        test_mask=torch.tensor([False, False, True]),
    )
    graph = Graph.from_pyg(data)
    assert (links(graph), labels(graph)) == ({(0, 1): 2, (0, 2): 3}, [0, 1, None])
    assert (graph.matrix.shape, graph.edge_type_names) == ((3, 2), ("0", "1"))
    assert labels(Graph.from_pyg(data, known="train_mask")) == [0, None, None]


@needs_shared
def test_published_arrays():
    arrays = np.load(SHARED / "formats" / "minesweeper.npz")
    graph = Graph.from_arrays(arrays["edges"], arrays["node_features"], arrays["node_labels"])
    assert (graph.n_nodes, graph.n_edges, graph.n_classes) == (10_000, 39_402, 2)
