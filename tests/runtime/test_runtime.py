import threading
from concurrent.futures import CancelledError

import pytest
import scipy.linalg  # noqa: F401  (loads BLAS)
from threadpoolctl import threadpool_info

from vicinal import InputError, runtime
from vicinal.errors import suggest
from vicinal.runtime.memory import require_memory


def test_outcomes_keep_their_order_and_jobs_share_the_threads():
    with runtime.using(jobs=6):
        outcomes = runtime.run_jobs(lambda base, item: (base + item, runtime.threads()), 10, [3, 1, 2], "")
    assert outcomes == [(13, 2), (11, 2), (12, 2)]


def test_a_failure_stops_its_siblings():
    started, stopped = threading.Event(), []

    def job(_, fails):
        if fails:
            started.wait(30)
            raise InputError("bad")
        started.set()
        try:
            for _ in range(3000):
                runtime.checkpoint()
                threading.Event().wait(0.01)
        except CancelledError:
            stopped.append(True)

    with runtime.using(jobs=2), pytest.raises(InputError, match="bad"):
        runtime.run_jobs(job, None, [False, True], "")
    assert stopped == [True]


def test_work_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(InputError, match=r"This needs about 1048576\.0 GiB.* Shrink it\."):
        require_memory(2**50, "This", "Shrink it.")


def test_blas_keeps_one_thread_until_the_last_holder_leaves():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    before, first, second = counts(), runtime.one_blas_thread(), runtime.one_blas_thread()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert 1 in counts()
    second.__exit__(None, None, None)
    assert counts() == before


def test_jobs_get_one_blas_thread_after_the_caller_has_held_the_limit():
    def job(_, __):
        with runtime.one_blas_thread():
            return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    assert [job(None, None), *runtime.run_jobs(job, None, [1, 2], "")] == [1, 1, 1]


def test_swapped_letters_get_the_right_suggestion():
    assert suggest("gnc", ["sgc", "gcn", "rncc"]) == "Did you mean 'gcn'?"
