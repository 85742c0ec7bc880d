"""What cases have in common, where a graph under `--as-of` has no edges to show it."""

import numpy as np
from scipy.sparse import csr_array, hstack

from vicinal.features.relational.routes import Routes
from vicinal.features.relational.values import Values
from vicinal.graph import Graph
from vicinal.graph.database import DAY, Database
from vicinal.graph.store import Stored
from vicinal.scoring.periods import cases_of

_LAST_CHILDREN = 50


def ties(graph: Graph, nodes: np.ndarray) -> csr_array:
    """Return (nodes, things): 1 for a node's own row, its parents, and those of its last children.

    All are as they stood at the node's moment. The things are the rows of every table; see `first_things`.
    """
    routes = _routes(graph)
    own = routes.own_rows()[nodes]
    found = {routes.cases.table: [(np.flatnonzero(own >= 0), own[own >= 0])]}
    for link, through in routes.shared():
        found.setdefault(link.parent, []).append(routes.ties(link, through, _LAST_CHILDREN, nodes))
    blocks = []
    for name, table in routes.database.tables.items():
        cases, rows = np.concatenate([np.empty((2, 0), np.int64), *found.get(name, [])], axis=1)
        blocks.append(csr_array((np.ones(len(cases), np.float32), (cases, rows)), (len(nodes), table.height)))
    return hstack(blocks, format="csr").sign()


def first_things(database: Database) -> dict[str, int]:
    """Return, by table, the column of `ties` that stands for its first row."""
    starts = np.cumsum([0, *(table.height for table in database.tables.values())])
    return dict(zip(database.tables, starts.tolist(), strict=False))


@Stored
def _routes(graph: Graph) -> Routes:
    assert graph.database
    return Routes(graph.database, cases_of(graph), Values({}), DAY)
