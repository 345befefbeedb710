"""Factors with hundreds or thousands of levels, beside the solvers that take them sparse."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor
from scipy import sparse
from sklearn.linear_model import PoissonRegressor
from sklearn.preprocessing import OneHotEncoder

from cvglm import cv_glm

from .inputs import formula_of
from .races import Race, difference
from .timing import timed

_FACTORS = ["shop", "brand"]
_SCIKIT_LEARN = "scikit-learn sparse newton-cholesky"
_PEERS_ERROR = 1e-4  # they stop on the mean gradient, which leaves a rare level this far off
_MOST_BYTES = 1e9


def simulate(n: int, levels: int) -> pd.DataFrame:
    """Counts, with three normal predictors and two text columns whose levels follow Zipf's law."""
    rng = np.random.default_rng(2027)
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x0", "x1", "x2"])
    eta = data.to_numpy() @ rng.normal(0, 0.2, 3) - 0.5
    for name, count in zip(_FACTORS, (levels, 40), strict=True):
        shares = 1 / np.arange(1, count + 1)
        codes = rng.choice(count, n, p=shares / shares.sum())
        data[name] = np.array([f"{name} {k:04}" for k in range(count)])[codes]
        eta += rng.normal(0, 0.3, count)[codes]
    return data.assign(y=rng.poisson(np.exp(eta)))


def _sparse_design(data: pd.DataFrame) -> sparse.csr_matrix:
    dummies = OneHotEncoder().fit_transform(data[_FACTORS])
    return sparse.hstack([data.filter(like="x").to_numpy(), dummies]).tocsr()


def _scikit_learn(X: sparse.csr_matrix, y: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The peers penalise the mean deviance, so their ``alpha`` is the ridge over the rows."""
    model = PoissonRegressor(alpha=1 / np.sum(~test), solver="newton-cholesky", tol=1e-8)
    return model.fit(X[~test], y[~test]).predict(X[test])


def _glum(X: pd.DataFrame, y: np.ndarray, test: np.ndarray) -> np.ndarray:
    options = {"family": "poisson", "l1_ratio": 0, "gradient_tol": 1e-8}
    model = GeneralizedLinearRegressor(alpha=1 / np.sum(~test), **options)
    return model.fit(X[~test], y[~test]).predict(X[test])


def _ours(data: pd.DataFrame, K: int | None):
    return cv_glm(data, formula_of(data), "poisson", K, ridge=1, seed=K and 1)


def _hundreds_of_levels() -> Iterator[Race]:
    data, job = simulate(20_000, 500), "Poisson ridge, 20,000 rows, 500 and 40 levels"
    X, y = _sparse_design(data), data.y.to_numpy()
    ours, result = timed(lambda: _ours(data, 10))
    tests = [result.folds.to_numpy() == fold for fold in range(1, 11)]
    expected = np.concatenate([result.predictions[test] for test in tests])
    categories = data.drop(columns="y").astype(dict.fromkeys(_FACTORS, "category"))
    peers = {_SCIKIT_LEARN: partial(_scikit_learn, X, y), "glum": partial(_glum, categories, y)}
    times = {}
    for name, peer in peers.items():
        times[name], predictions = timed(lambda peer=peer: np.concatenate([*map(peer, tests)]))
        gap = difference(expected, predictions)
        yield Race(f"K = 10 {job}", name, ours, times[name], 5, gap, _PEERS_ERROR)

    ours, result = timed(lambda: _ours(data, None))
    row = int(np.argmax(y / result.predictions))  # its fold moves far
    gap = difference(result.predictions[row], _scikit_learn(X, y, np.arange(len(y)) == row))
    name = min(times, key=times.get)
    yield Race(f"Leave-one-out {job}", f"{name}, K = 10", ours, times[name], 1, gap, _PEERS_ERROR)


def _thousands_of_levels() -> Race:
    data = simulate(500_000, 3000)
    ours, result = timed(lambda: _ours(data, 10))
    tracemalloc.start()
    _ours(data, 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    if peak > _MOST_BYTES:
        raise SystemExit(f"3,000 levels took {peak / 1e9:.1f} GB.")
    X, test = _sparse_design(data), result.folds.to_numpy() == 1
    one_fold, predictions = timed(lambda: _scikit_learn(X, data.y.to_numpy(), test))
    job = f"K = 10 Poisson ridge, 500,000 rows, 3,000 and 40 levels, in {peak / 1e6:.0f} MB"
    gap = difference(result.predictions[test], predictions)
    return Race(job, _SCIKIT_LEARN, ours, 10 * one_fold, 10, gap, _PEERS_ERROR, True)


def races() -> Iterator[Race]:
    yield from _hundreds_of_levels()
    yield _thousands_of_levels()
