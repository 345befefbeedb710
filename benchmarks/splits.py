"""Splits that are no partition, beside the quickest exact way to do each by hand."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from statsmodels.regression.rolling import RollingOLS

from cvglm import Holdout, RollingOrigin, cv_glm

from . import peers
from .inputs import formula_of, simulate
from .races import Race, difference
from .timing import timed


def _arrays(data: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    X = np.column_stack([np.ones(len(data)), data.drop(columns="y")])
    return np.ascontiguousarray(X), data.y.to_numpy(dtype=float)


def _one_step_logistic() -> Race:
    data, first = simulate(20_000, 10, "binomial"), 1000
    X, y = _arrays(data)

    def peer() -> np.ndarray:
        beta, eta = np.zeros(X.shape[1]), []
        for origin in range(first, len(y)):
            beta = peers.newton_logistic(X[:origin], y[:origin], beta)
            eta.append(X[origin] @ beta)
        return 1 / (1 + np.exp(-np.array(eta)))

    folds = RollingOrigin(first)
    ours, result = timed(lambda: cv_glm(data, formula_of(data), "binomial", folds=folds))
    theirs, predictions = timed(peer)
    job = "One step ahead, logistic, 20,000 × 10"
    gap = difference(result.predictions, predictions)
    return Race(job, "warm numpy Newton loop", ours, theirs, 20, gap)


def _one_step_gaussian() -> Race:
    data, window = simulate(100_000, 10, "gaussian"), 500
    X, y = _arrays(data)

    def peer() -> np.ndarray:
        coefficients = RollingOLS(y, X, window).fit(params_only=True).params
        return np.einsum("ij,ij->i", X[window:], coefficients[window - 1 : -1])

    folds = RollingOrigin(window, window=window)
    ours, result = timed(lambda: cv_glm(data, formula_of(data), folds=folds))
    theirs, predictions = timed(peer)
    job = "One step ahead, Gaussian, window 500, 100,000 × 10"
    return Race(job, "RollingOLS", ours, theirs, 3, difference(result.predictions, predictions))


def _random_splits() -> Race:
    data, name = simulate(100_000, 10, "binomial"), "scikit-learn newton-cholesky"
    X, y = np.ascontiguousarray(data.drop(columns="y")), data.y.to_numpy()
    options = {"folds": Holdout(0.8), "repeats": 100, "seed": 1}
    ours, result = timed(lambda: cv_glm(data, formula_of(data), "binomial", **options))
    tests = result.predictions.index.to_numpy().reshape(100, -1)
    trains = [np.delete(np.arange(len(y)), test) for test in tests]

    def peer() -> np.ndarray:
        fits = (peers.LOGISTIC_SOLVERS[name]().fit(X[train], y[train]) for train in trains)
        pairs = zip(fits, tests, strict=True)
        return np.concatenate([fit.predict_proba(X[test])[:, 1] for fit, test in pairs])

    theirs, predictions = timed(peer)
    job = "100 random 80/20 splits, logistic, 100,000 × 10"
    return Race(job, name, ours, theirs, 4, difference(result.predictions, predictions), 1e-5)


def races() -> Iterator[Race]:
    yield _one_step_logistic()
    yield _one_step_gaussian()
    yield _random_splits()
