import pytest

import vicinal
from vicinal.io.databases.sources import is_database, open_database

torch = pytest.importorskip("torch")
geometric = pytest.importorskip("torch_geometric")


def test_types_become_tables_with_no_hidden_label_and_no_edge_twice():
    data = geometric.data.HeteroData()
    data["paper"].x = torch.arange(6.0).reshape(3, 2)
    data["paper"].y = torch.tensor([4, 5, 6])
    data["paper"].time = torch.tensor([2001, 2002, 2003])
    data["paper"].train_mask = torch.tensor([True, False, False])
    data["paper"].val_mask = torch.tensor([False, True, False])
    data["paper"].test_mask = torch.tensor([False, False, True])
    data["author"].num_nodes = 2
    data["author", "writes", "paper"].edge_index = torch.tensor([[0, 1, 1], [2, 0, 1]])
    data["author", "writes", "paper"].edge_attr = torch.tensor([[0.5], [1.0], [2.0]])
    data = geometric.transforms.ToUndirected()(data)
    data["paper", "by", "author"].edge_index = torch.tensor([[1, 0, 2], [1, 1, 0]])
    data["paper", "thanks", "author"].edge_index = torch.tensor([[0, 1, 2], [0, 0, 1]])
    data["paper", "in", "venue"].edge_index = torch.tensor([[0], [1]])
    assert is_database(data)
    opened = open_database(data)
    assert {name: table.read().rows() for name, table in opened.tables.items()} == {
        "author": [(0,), (1,)],
        "paper": [(0, [0, 1], 4, 2001), (1, [2, 3], 5, 2002), (2, [4, 5], None, 2003)],
        "venue": [(0,), (1,)],
        "author_writes_paper": [(0, 2, 0.5), (1, 0, 1.0), (1, 1, 2.0)],
        "paper_thanks_author": [(0, 0), (1, 0), (2, 1)],
        "paper_in_venue": [(0, 1)],
    }
    assert opened.keys == dict.fromkeys(["author", "paper", "venue"], ("id",))
    assert ("paper_in_venue", ("target",), "venue", ("id",)) in opened.links
    assert data.node_types == ["paper", "author"]
    predictions = vicinal.predict(data, label="y", model="lp", estimate=False).predictions
    assert predictions["id", "given"].rows() == [(0, True), (1, True), (2, False)]
