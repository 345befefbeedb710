import threading
import time

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from problems import assert_same, simulate
from threadpoolctl import threadpool_info, threadpool_limits

from cvglm import CVGLMWarning, compare_degrees, cv_glm
from cvglm._common import threads
from cvglm._common.workers import Stage
from cvglm._validation import runner as _runner


@pytest.fixture
def data():
    return simulate(np.random.default_rng(0), "binomial", 600, outliers=3)


@pytest.mark.parametrize("backend", ["threading", "loky"])
@pytest.mark.parametrize(
    "options", [{}, {"method": "naive", "K": 60, "seed": 1}, {"K": 5, "seed": 1, "repeats": 3}]
)
def test_any_worker_count_gives_the_same_answer(data, backend, options):
    expected = cv_glm(data, "y ~ ns(a, 2) + g", "binomial", **options)
    with joblib.parallel_config(backend=backend):
        result = cv_glm(data, "y ~ ns(a, 2) + g", "binomial", n_jobs=2, **options)
    assert_same(result, expected, rtol=1e-13)


def test_candidates_spread_over_workers(data):
    tables = [
        compare_degrees(data, "y ~ poly(b, {degree})", [1, 2, 3], n_jobs=k).table for k in (1, 2)
    ]
    np.testing.assert_allclose(*tables, rtol=1e-12)


def test_workers_get_one_blas_thread_each():
    def threads(shared, task):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        found = list(_runner.Runner(2).map(threads, None, [1, 2], Stage.REPEATS))
    assert all(own <= {1} for own in found)


def test_dask_cluster_receives_the_data_once(data, monkeypatch):
    sent = []
    monkeypatch.setattr(
        _runner._Parcel, "__getstate__", lambda self: sent.append(self) or vars(self), raising=False
    )
    options = {"family": "binomial(link=probit)", "adjust": False}
    formula = "y ~ poly(a, b, degree=3) * g"
    expected = cv_glm(data, formula, **options)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        result = cv_glm(data, formula, **options)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert_same(result, expected, rtol=1e-12)
    assert sum(executed.values()) > 1
    assert len(sent) == len(set(map(id, sent))) > 0


def test_progress_bar(data, capsys):
    cv_glm(data, "y ~ a", "binomial", method="naive", K=40, seed=1)
    assert not capsys.readouterr().err
    cv_glm(data, "y ~ a", "binomial", method="naive", K=40, seed=1, progress=True)
    assert "Fitting folds" in capsys.readouterr().err


def test_quadratic_work_is_announced_before_it_starts():
    data = simulate(np.random.default_rng(0), "gaussian", 100_000)
    with pytest.raises(CVGLMWarning, match="adjust=False"):  # these tests make warnings errors
        cv_glm(data, "y ~ a", cost=lambda y, p: 0.0)
    with pytest.raises(CVGLMWarning, match="K=10"):
        cv_glm(data, "y ~ I((a - mean(a))^2)")


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interrupt_stops_the_work(data, n_jobs):
    calls = []

    def cost(y, p):
        calls.append(None)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return 0.0

    with pytest.raises(KeyboardInterrupt):
        cv_glm(data, "y ~ a", cost=cost, method="naive", n_jobs=n_jobs)
    assert len(calls) < 300


def test_passes_take_threads_only_where_blas_would():
    def names(*_):
        def name(item):
            time.sleep(0.003)
            return threading.current_thread().name

        return set(threads.spread(name, range(8)))

    with threadpool_limits(2):
        has_two = threads._blas_threads() == 2
        assert (len(names()) > 1) == has_two
        assert (threads._blas_threads() == 2) == has_two
        assert all(
            len(own) == 1 for own in _runner.Runner(2).map(names, None, [1, 2], Stage.REPEATS)
        )
    with threadpool_limits(1):
        assert len(names()) == 1
