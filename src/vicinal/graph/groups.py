"""Groups of linked nodes among a chosen few, such as the rings in a queue of suspect accounts."""

import numpy as np
from scipy.sparse import block_array, csr_array
from scipy.sparse.csgraph import connected_components

NO_GROUP = 0

_PRIVATE = 4  # a thing that this few rows share is no hub
_LEAST_SHARE = 0.25  # nor is one of whose rows this many are chosen, if that is twice the overall share
_MOST_IN_TRIANGLES = 100  # neighbours, since finding triangles takes the square of their number


def linked_groups(links: csr_array, shared: csr_array, count: int) -> np.ndarray:
    """Return a number for each of the first `count` nodes, from 1 in order of appearance, or `NO_GROUP`.

    `links` joins the nodes, and `shared` is (nodes, things) of what they have in common. The nodes after
    `count` only connect the others. Plain components would let one chance link merge two rings. So a group
    is a core, held together by triangles and shared things, with its neighbours; what is left forms chains.
    """
    size, links, shared = links.shape[0], links.sign(), shared.sign()
    modest = np.diff(links.indptr) <= _MOST_IN_TRIANGLES
    among_modest = csr_array(links * modest * modest[:, None])
    firm = block_array([[among_modest * (among_modest @ among_modest), shared], [shared.T, None]])
    cores = _components(firm)[:size]
    in_core = np.bincount(cores)[cores] > 1
    members = _membership(cores, in_core)
    cores = _components(members.T @ links @ members > 1)[cores]  # two links between cores are no chance
    votes = links @ _membership(cores, in_core)
    joins = ~in_core & (np.diff(votes.indptr) > 0)
    if joins.any():
        cores[joins] = votes[joins].argmax(axis=1)
    loose = ~in_core & ~joins
    codes = np.where(loose, size + _components(links * loose * loose[:, None]), cores)[:count]
    _, firsts, codes, sizes = np.unique(codes, return_index=True, return_inverse=True, return_counts=True)
    numbers, several = np.full(len(sizes), NO_GROUP), np.flatnonzero(sizes > 1)
    numbers[several[np.argsort(firsts[several])]] = 1 + np.arange(len(several))
    return numbers[codes]


def without_hubs(shared: csr_array, users: np.ndarray, chosen_share: float) -> csr_array:
    """Drop the things that link everybody, such as a large merchant. `users` counts each one's rows."""
    chosen = shared.sign().sum(axis=0)
    is_telling = chosen >= users * max(_LEAST_SHARE, 2 * chosen_share)
    return shared[:, (chosen > 1) & ((users <= _PRIVATE) | is_telling)]


def _components(links: csr_array) -> np.ndarray:
    return connected_components(csr_array(links) > 0, directed=False)[1]


def _membership(codes: np.ndarray, counted: np.ndarray) -> csr_array:
    nodes = np.flatnonzero(counted)
    return csr_array((np.ones(len(nodes)), (nodes, codes[nodes])), shape=(len(codes), codes.max() + 1))
