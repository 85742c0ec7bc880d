"""Which rows of a queue belong together."""

import numpy as np
from scipy.sparse import csr_array

from vicinal.features.ties import first_things, ties
from vicinal.graph import Graph
from vicinal.graph.groups import linked_groups, without_hubs
from vicinal.scoring.periods import cases_of

_MOST_COUNTED = 100_000  # rows, on which the users of each thing are counted under `--as-of`


def groups_in_network(
    graph: Graph, queued: np.ndarray, positives: np.ndarray, is_row: np.ndarray
) -> np.ndarray:
    """Link rows by an edge, through known `positives`, or by a shared node of another kind."""
    suspects, links = np.r_[queued, positives], graph.adjacency
    rows, things = np.flatnonzero(is_row), np.flatnonzero(~is_row)
    shared = csr_array((len(suspects), 0))
    if len(things):
        uses = links[:, things].sign()
        # What one row alone has, such as an order, passes on its own links, such as the device used.
        uses = (uses[rows] + (uses[rows] * (uses[rows].sum(axis=0) == 1)) @ uses[things]).sign().tocsr()
        shared = without_hubs(uses[rows.searchsorted(suspects)], uses.sum(axis=0), len(suspects) / len(rows))
    # A positive with no queued neighbour can link rows only by what it shares, which spares much work.
    is_near = np.isin(suspects, np.r_[queued, links[queued].indices])
    among = csr_array(links[suspects][:, suspects] * is_near * is_near[:, None])
    among.eliminate_zeros()
    return linked_groups(among, shared, len(queued))


def groups_in_time(graph: Graph, queued: np.ndarray) -> np.ndarray:
    """Link rows by what each had touched by its moment. An id queued twice counts at its best rank."""
    assert graph.database
    assert graph.moments is not None
    cases = cases_of(graph)
    start = first_things(graph.database)[cases.table]
    firsts, same = np.unique(cases.rows[queued], return_index=True, return_inverse=True)[1:]
    suspects, place = queued[np.sort(firsts)], np.argsort(np.argsort(firsts))[same]
    from_latest = np.argsort(-graph.moments, kind="stable")
    everybody = from_latest[np.unique(cases.rows[from_latest], return_index=True)[1]]
    step = len(everybody) // _MOST_COUNTED + 1
    touched, users = ties(graph, suspects), step * ties(graph, everybody[::step]).sum(axis=0)
    direct = touched[:, start + cases.rows[suspects]].tolil()
    direct.setdiag(0)
    others = np.r_[:start, start + graph.database.tables[cases.table].height : touched.shape[1]]
    shared = without_hubs(touched[:, others], users[others], len(suspects) / len(everybody))
    return linked_groups(csr_array(direct + direct.T), shared, len(suspects))[place]
