"""These tests start a real Ray cluster, a head and two workers, which talks over loopback alone."""

import importlib
import os
import signal
import socket
import threading
import time

import numpy as np
import pytest
from clusters import STAGES, loopback_cluster, loopback_ray, losing_workers
from graphs import planted
from parts import histories_in_parts, in_parts, tables
from polars.testing import assert_frame_equal
from shop import cases, shop

from vicinal import runtime
from vicinal.errors import InputError
from vicinal.runtime.cluster import RayCluster, connected
from vicinal.runtime.scratch import Scratch
from vicinal.workflows.apply import apply
from vicinal.workflows.compare import compare
from vicinal.workflows.predict import predict


@pytest.fixture(scope="module")
def ray():
    with loopback_ray() as module:
        yield module


@pytest.fixture(scope="module")
def cluster(ray):
    with loopback_cluster(2) as started:
        yield started


def test_an_address_that_does_not_answer_is_refused(ray):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{silent.getsockname()[1]}", "local", ""):
            with pytest.raises(InputError, match="No Ray cluster"), connected(address):
                pass
    assert not ray.is_initialized()


def test_auto_gives_the_same_answer_as_here(cluster):
    graph, _ = planted(200)
    here, there = (predict(graph, effort="quick", cluster=address) for address in (None, cluster.address))
    np.testing.assert_array_equal(there.proba, here.proba)
    assert there.summary["estimate"] == here.summary["estimate"]


def test_a_backtest_gives_the_same_answer_as_here(cluster):
    options = {"labels": cases(shop())[0], "as_of": "as_of", "horizon": "14d", "model": "lr"}
    here, there = (predict(shop(), cluster=address, **options) for address in (None, cluster.address))
    np.testing.assert_array_equal(there.proba, here.proba)


def test_histories_in_parts_give_the_same_answer_as_here(cluster):
    options = {
        "labels": cases(shop(), known=range(30, 220, 90))[0],
        "as_of": "as_of",
        "horizon": "14d",
        "model": "lr",
    }
    with histories_in_parts(sample=10**6):
        here, there = (predict(shop(), cluster=address, **options) for address in (None, cluster.address))
    assert there.summary["parts"]["count"] > 1
    assert_frame_equal(there.predictions, here.predictions, check_exact=True)


def test_a_graph_is_placed_once_and_its_cache_outlives_a_job(cluster):
    def visit(graph, _):
        return os.getpid(), graph.store.get("first visit", time.time_ns), len(graph.known)

    graph, _ = planted()
    with connected(cluster.address):
        first = runtime.run_jobs(visit, graph, range(6), "")
        second = runtime.run_jobs(visit, graph.hide(graph.known[5:]), range(6), "")
    visits = {(process, first_visit) for process, first_visit, _ in first + second}
    assert len(visits) == len(dict(visits)) < 12
    assert os.getpid() not in dict(visits)
    assert [known for *_, known in first + second] == [len(graph.known)] * 6 + [5] * 6


def test_a_fault_comes_back_as_it_is_and_cancels_the_other_jobs(ray, cluster):
    def refuse(message, seconds):
        time.sleep(seconds)
        raise InputError(message)

    with connected(cluster.address):
        with pytest.raises(InputError, match=r"^Mend this\.$"):
            runtime.run_jobs(refuse, "Mend this.", [0.5, 1000], "")
        for _ in range(600):
            if is_idle := ray.available_resources().get("CPU") == 2:
                break
            time.sleep(0.1)
    assert is_idle


def test_a_graph_in_parts_gives_the_same_answer_though_workers_are_lost(ray, cluster, monkeypatch):
    nodes, edges, _ = tables(300)
    settings = {"max_rounds": 2, "max_epochs": 2, "balance": "none"}
    jobs, place = [], RayCluster._place

    def both_runs(**where):
        options = {"label": "label", "estimate": False, **where}
        collective = predict(nodes, edges, model="dci", settings=settings, **options)
        return collective, apply(linear, nodes, edges, **where)

    linear = predict(nodes, edges, label="label", model="sgc", estimate=False)
    monkeypatch.setattr(RayCluster, "_place", lambda own, job: jobs.append(job) or place(own, job))
    with in_parts(rows=150, records=5000), connected(cluster.address):
        with losing_workers(lambda _, process: os.kill(process, signal.SIGKILL)) as lost:
            there = both_runs()
        sent = b"".join(map(ray.cloudpickle.dumps, jobs))
    with in_parts(rows=150, records=5000):
        here = both_runs()
    assert sorted(lost) == sorted(STAGES)
    for ours, theirs in zip(here, there, strict=True):
        assert_frame_equal(theirs.predictions, ours.predictions, check_exact=True)
    assert b"Network" in sent
    assert b"FeatureStore" not in sent  # which every graph has


def test_a_scratch_folder_that_the_workers_lack_is_refused(cluster, tmp_path):
    with connected(cluster.address), runtime.in_parts(), pytest.raises(InputError, match="all share"):
        Scratch(tmp_path / "elsewhere").check_shared()


def test_a_comparison_outlives_a_worker(cluster, tmp_path, monkeypatch):
    graph, _ = planted(200)
    study = {"models": ["lp", "sgc", "plem"], "fractions": [0.3, 0.6], "trials": 3}
    expected = compare(graph, **study).results.drop("seconds")
    score = importlib.import_module("vicinal.workflows.compare")._score

    def stall_once(graph, fit):
        if (fit.name, fit.fraction, fit.trial) == ("sgc", 0.3, 1) and not (tmp_path / "stalled").exists():
            (tmp_path / "node").write_text(importlib.import_module("ray").get_runtime_context().get_node_id())
            (tmp_path / "node").rename(tmp_path / "stalled")
            time.sleep(100)
        return score(graph, fit)

    def kill_the_stalled_worker():
        while not (tmp_path / "stalled").exists():
            time.sleep(0.05)
        node_id = (tmp_path / "stalled").read_text()
        [node] = [node for node in cluster.worker_nodes if node.node_id == node_id]
        cluster.remove_node(node, allow_graceful=False)

    killer = threading.Thread(target=kill_the_stalled_worker, daemon=True)
    killer.start()
    with monkeypatch.context() as patch:
        patch.setattr("vicinal.workflows.compare._score", stall_once)
        results = compare(graph, cluster=cluster.address, **study).results
    killer.join()
    assert len(cluster.worker_nodes) == 1
    assert_frame_equal(results.drop("seconds"), expected, check_exact=True)
