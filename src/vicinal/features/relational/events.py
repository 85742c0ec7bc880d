"""A case's last events in order, as the steps of a sequence."""

from itertools import islice

import numpy as np

from vicinal.features.relational.routes import Routes
from vicinal.graph.database import Events

_MOST_STEPS, _MOST_VALUES, _MOST_ROUTES = 24, 12, 6


def last_events(routes: Routes, cases: np.ndarray, until: int, past_labels: bool) -> Events:
    """Merge the cases' dated children and past labels by time. Categories not common by `until` are gaps."""
    children = map(routes.children, routes.database.links_to(routes.cases.table))
    chosen = [*islice((route for route in (*routes.labels(), *children) if route.is_dated), _MOST_ROUTES)]
    moments, picked = routes.queries().moments[cases], []
    for kind, route in enumerate(chosen):
        past = routes.past(route)
        owners, places = past.last(_MOST_STEPS // 2 if route.link or past_labels else 0, cases)
        picked.append([owners, past.stream.times[places], np.full(len(places), kind), places])
    owners, times, kinds, places = np.concatenate([np.empty((4, 0), np.int64), *picked], axis=1)
    order = np.lexsort((times, owners))
    ends = np.cumsum(np.bincount(owners, minlength=len(cases)))
    order = order[ends[owners[order]] - np.arange(len(order)) <= _MOST_STEPS]
    owners, times, kinds, places = owners[order], times[order], kinds[order], places[order]

    values = [sorted(route.values, key=lambda value: value.is_flag)[:_MOST_VALUES] for route in chosen]
    steps = np.full((1 + len(chosen) + sum(map(len, values)), len(order)), np.nan, np.float32)
    steps[0], columns = np.log((moments[owners] - times) / routes.unit + 0.02), iter(steps[1:])
    for kind, own in enumerate(values):
        rows = np.flatnonzero(kinds == kind)
        next(columns)[:] = kinds == kind
        for value, column in zip(own, columns, strict=False):
            if value.since is None or value.since <= until:
                column[rows] = np.arcsinh(routes.read(chosen[kind], value)[places[rows]])
    return Events(np.r_[0, np.cumsum(np.bincount(owners, minlength=len(cases)))], steps.T)
