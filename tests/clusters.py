"""A real Ray cluster that talks over loopback alone, and a way to lose its workers at chosen moments."""

import importlib
import inspect
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from vicinal.runtime.cluster import RayCluster

STAGES = {"propagation": "__matmul__", "a DCI round": "_slots_after"}  # the functions that send their jobs


@contextmanager
def loopback_ray():
    # Ray's sockets need a shorter path than pytest's folders have.
    with (
        pytest.MonkeyPatch.context() as patch,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
    ):
        patch.setenv("HOME", home)
        patch.setenv("RAY_TMPDIR", home)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system: use the loopback address
        patch.setenv("RAY_worker_niceness", "0")  # else they starve beside other tests
        module = pytest.importorskip("ray")
        patch.setattr(
            "ray._private.ray_constants.ENABLE_RAY_CLUSTER", False
        )  # in case it was imported before
        # Even with the dashboard and usage statistics off, this server calls cloud metadata addresses.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        yield module


@contextmanager
def loopback_cluster(workers):
    """Yield a head and so many machines of one CPU. Enter `loopback_ray` first."""
    started = importlib.import_module("ray.cluster_utils").Cluster()
    try:
        quick_to_notice = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
        started.add_node(num_cpus=0, include_dashboard=False, _system_config=quick_to_notice)
        for _ in range(workers):
            started.add_node(num_cpus=1)
        assert started.address.startswith("127.0.0.1:")
        yield started
    finally:
        started.shutdown()


@contextmanager
def losing_workers(kill):
    """At each of the `STAGES`, call `kill(machine's id, process id)` on a worker that has begun a part.

    Yield a list of the stages at which that has happened.
    """
    lost, run, waiting = [], RayCluster.run, dict(STAGES)

    def kill_when_stalled(stage, mark):
        while not mark.exists():
            time.sleep(0.02)
        machine, process = mark.read_text().split()
        lost.append(stage)
        kill(machine, int(process))

    def run_and_lose(cluster, job, shared, items):
        callers = {frame.function for frame in inspect.stack(0)}
        stage = next((stage for stage, sender in waiting.items() if sender in callers), None)
        if stage is None:
            return run(cluster, job, shared, items)
        mark = Path(folder, waiting.pop(stage))

        def stall_once(shared, item):
            import os

            import ray

            if item == len(items) // 2 and not mark.exists():
                draft = mark.with_suffix(".draft")
                draft.write_text(f"{ray.get_runtime_context().get_node_id()} {os.getpid()}")
                draft.rename(mark)
                time.sleep(1000)
            return job(shared, item)

        threading.Thread(target=kill_when_stalled, args=(stage, mark), daemon=True).start()
        return run(cluster, stall_once, shared, items)

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(RayCluster, "run", run_and_lose)
        yield lost
