import gc
import tracemalloc

import numpy as np
from graphs import planted

import vicinal
from vicinal.graph.store import FeatureStore


def test_applying_a_saved_model_again_adds_nothing_to_the_graph(tmp_path):
    vicinal.save(vicinal.predict(planted(200)[0], effort="quick", estimate=False), tmp_path / "model")
    graph = planted(5000, seed=1)[0]
    vicinal.apply(tmp_path / "model", graph)
    held = list(graph.store._values)
    vicinal.apply(tmp_path / "model", graph)
    assert set(graph.store._values) == set(held)


def test_the_least_recently_used_values_go_first():
    store, computed = FeatureStore(), []
    for key in [*(key for other in range(1, 100) for key in (0, other)), 1]:
        store.get(key, lambda key=key: computed.append(key))
    assert computed == [*range(100), 1]


def test_past_its_budget_it_keeps_matrices_on_disk():
    store = FeatureStore(most_bytes=1e6)
    tracemalloc.start()
    for key in range(10):
        store.get(key, lambda key=key: np.full((1000, 100), key, float))
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 1e6
    assert [store.get(key, lambda: None)[7, 7] for key in range(10)] == list(range(10))
