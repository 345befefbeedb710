"""Penalised paths beside ``cv.glmnet`` and scikit-learn, on the same lambdas and folds.

The peers run at their default tolerances, which is what the differences show.
"""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import PredefinedSplit

from cvglm import compare_penalties

from .inputs import MILLION, simulate
from .races import Race
from .timing import timed

_GLMNET = """
suppressMessages(library(glmnet)); given <- commandArgs(TRUE); n <- as.integer(given[2])
x <- matrix(readBin(given[1], 'double', file.size(given[1]) / 8), n)
y <- x[, 1]; foldid <- x[, 2]; x <- x[, -(1:2)]; seconds <- c()
lambda <- glmnet(x, y, family = given[3])$lambda
while (!length(seconds) || (seconds[1] < 3 && (length(seconds) < 3 || sum(seconds) < 1))) {
  seconds <- c(seconds, system.time(gcFirst = FALSE, cv <- cv.glmnet(
    x, y, family = given[3], lambda = lambda, foldid = foldid, grouped = FALSE))[['elapsed']])
}
cat(sprintf('%.17g', c(median(seconds), lambda, cv$cvm)))
"""


def cv_glmnet(data: pd.DataFrame, family: str, folds: np.ndarray) -> tuple[float, np.ndarray]:
    """Seconds without R's start-up or reading, and then its own lambdas and their deviances."""
    with tempfile.NamedTemporaryFile() as file:
        np.column_stack([data.y, folds + 1, data.drop(columns="y")]).T.tofile(file.name)
        command = ["Rscript", "-", file.name, str(len(data)), family]
        done = subprocess.run(command, input=_GLMNET, capture_output=True, text=True, check=True)
    seconds, *values = map(float, done.stdout.split())
    return seconds, np.reshape(values, (2, -1))


def _ours(data: pd.DataFrame, family: str, **options: object) -> tuple[float, np.ndarray]:
    """Seconds from the data frame to both picks, and the errors."""

    def picks() -> tuple[object, ...]:
        path = compare_penalties(data, "y ~ .", family, cost="deviance", adjust=False, **options)
        return path.best, path.best_1se, path

    seconds, (*_, path) = timed(picks)
    return seconds, path.raw.to_numpy()


def _gap(ours: np.ndarray, theirs: np.ndarray) -> float:
    return float(np.abs(ours / theirs - 1).max())


def _sparse(n: int, p: int) -> pd.DataFrame:
    """Ten columns bear on the response, and the rest are noise."""
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(n, p - 10))).add_prefix("z")
    return pd.concat([simulate(n, 10, "gaussian"), noise], axis=1)


def _against_glmnet(job: str, data: pd.DataFrame, family: str, K: int, target: float) -> Race:
    folds = np.arange(len(data)) % K
    theirs, (lambdas, errors) = cv_glmnet(data, family, folds)
    ours, raw = _ours(data, family, lambdas=lambdas, folds=folds)
    return Race(job, "cv.glmnet", ours, theirs, target, _gap(raw, errors), allowed=2e-2)


def _against_lasso_cv() -> Race:
    """On columns with a standard deviation of 1, so that a fold's own is within 0.1% of that."""
    data, folds = simulate(MILLION, 20, "gaussian"), np.arange(MILLION) % 10
    X, lambdas = data.drop(columns="y").to_numpy(), np.geomspace(0.5, 5e-4, 100)
    ours, raw = _ours(data, "gaussian", lambdas=lambdas, folds=folds)
    peer = LassoCV(alphas=lambdas, cv=PredefinedSplit(folds))
    theirs, fit = timed(lambda: peer.fit(X, data.y.to_numpy()))
    job, gap = "Gaussian lasso path, K = 10, 1e6 × 20", _gap(raw, fit.mse_path_.mean(axis=1))
    return Race(job, "LassoCV", ours, theirs, 4, gap, allowed=1e-3)


def _against_ridge_cv() -> Race:
    """``RidgeCV`` keeps one penalty for all folds, where a fold's own response scales ours."""
    n, lambdas = 10_000, np.geomspace(10, 1e-3, 100)
    data = simulate(n, 20, "gaussian")
    X, y = data.drop(columns="y").to_numpy(), data.y.to_numpy()
    ours, raw = _ours(data, "gaussian", lambdas=lambdas, l1_ratio=0)
    peer = RidgeCV(lambdas * (n - 1) / y.std(), store_cv_results=True)
    theirs, fit = timed(lambda: peer.fit((X - X.mean(axis=0)) / X.std(axis=0), y))
    job, gap = "Ridge path, leave-one-out, 10,000 × 20", _gap(raw, fit.cv_results_.mean(axis=0))
    return Race(job, "RidgeCV", ours, theirs, None, gap, allowed=1e-3)


def _by_bbai(X: np.ndarray, y: np.ndarray, lambdas: np.ndarray) -> tuple[float, np.ndarray]:
    """Importing bbai starts a server that keeps a core busy, so this has a process of its own."""
    from bbai.glm import Lasso

    peer = Lasso(loo_mode="lambda")
    seconds, _ = timed(lambda: peer.fit(X, y))
    return seconds, np.array([peer.loo_squared_error_.evaluate_lambda(own) for own in lambdas])


def _against_bbai() -> Race:
    """bbai penalises the sum of squares on the columns as they are, and has no grid."""
    n, lambdas = 10_000, np.geomspace(0.5, 5e-4, 100)
    data = simulate(n, 20, "gaussian")
    X, y = data.drop(columns="y").to_numpy(), data.y.to_numpy()
    ours, raw = _ours(data, "gaussian", lambdas=lambdas, standardize=False)
    with ProcessPoolExecutor(1, get_context("spawn"), os.setsid) as pool:
        group = pool.submit(os.getpgrp).result()
        theirs, errors = pool.submit(_by_bbai, X, y, lambdas * (n - 1)).result()
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)  # the server outlives the process that started it
    job = "Gaussian lasso path, leave-one-out, 10,000 × 20"
    return Race(job, "bbai", ours, theirs, None, _gap(raw, errors / n))


def races() -> Iterator[Race]:
    job = "Logistic lasso path, leave-one-out, 2,000 × 30"
    yield _against_glmnet(job, simulate(2000, 30, "binomial"), "binomial", 2000, 10)
    job = "Logistic lasso path, K = 10, 100,000 × 50"
    yield _against_glmnet(job, simulate(100_000, 50, "binomial"), "binomial", 10, 3)
    yield _against_lasso_cv()
    job = "Gaussian lasso path, K = 10, 263 × 19"
    yield _against_glmnet(job, simulate(263, 19, "gaussian"), "gaussian", 10, 1)
    job = "Gaussian lasso path, K = 10, 200 × 5,000"
    yield _against_glmnet(job, _sparse(200, 5000), "gaussian", 10, 1)
    yield _against_ridge_cv()
    yield _against_bbai()
