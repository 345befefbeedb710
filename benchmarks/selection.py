"""Selection inside the folds, beside loops over ``MASS::stepAIC`` and ``leaps::regsubsets``."""

import subprocess
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cvglm import Stepwise, compare_sizes, cv_glm

from .inputs import data_set
from .races import Race, difference
from .timing import timed

# Each gives a matrix of held-out predictions, from the rows `d` and the mask `out`.
_STEP_AIC = (
    "predict(MASS::stepAIC(do.call(glm, list(y ~ ., binomial, d[!out, ])), trace=0), d[out, ], "
    "type='response')"
)
_REGSUBSETS = (
    "{s <- leaps::regsubsets(y ~ ., d[!out, ], nvmax=ncol(d) - 1);"
    "sapply(coef(s, 2:ncol(d) - 1), function(b) x[out, names(b), drop=FALSE] %*% b)}"
)


def weak_terms(n: int, p: int, family: str, seed: int = 2027) -> pd.DataFrame:
    """Correlated predictors, in thirds: strong, doubtful and useless."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    sizes = np.resize([0.5, 2.5 / np.sqrt(n), 0], p) * rng.choice([-1, 1], p)
    eta = X @ sizes
    y = rng.random(n) < 1 / (1 + np.exp(-eta)) if family == "binomial" else rng.standard_t(5, n)
    return pd.DataFrame(X).add_prefix("x").assign(y=y * 1 if family == "binomial" else y + eta)


def _r_loop(data: pd.DataFrame, fold: np.ndarray, body: str) -> tuple[float, np.ndarray]:
    """Seconds and predictions. The first fold is run once before, to load and compile R's code."""
    script = (
        "d <- read.csv(file('stdin'), stringsAsFactors=TRUE); fold <- d$fold; d$fold <- NULL;"
        f"x <- model.matrix(y ~ ., d); one <- function(k) {{out <- fold == k; {body}}};"
        "p <- matrix(0, nrow(d), length(one(fold[1])) / sum(fold == fold[1]));"
        "s <- system.time(for (k in unique(fold)) p[fold == k, ] <- one(k))[['elapsed']];"
        "cat(sprintf('%.15g', c(s, p)))"
    )
    command, rows = ["Rscript", "-e", script], data.assign(fold=fold).to_csv(index=False)
    printed = subprocess.run(command, input=rows, capture_output=True, text=True, check=True).stdout
    seconds, *values = map(float, printed.split())
    return seconds, np.array(values)


def _folds(n: int, K: int | None) -> tuple[np.ndarray, Any]:
    """For R, and for cvglm."""
    fold = np.arange(n) % (K or n)
    return fold, fold if K else None


def _stepwise(job: str, data: pd.DataFrame, K: int | None, target: float) -> Race:
    fold, folds = _folds(len(data), K)
    ours, result = timed(lambda: cv_glm(data, "y ~ .", "binomial", folds=folds, select=Stepwise()))
    theirs, means = _r_loop(data, fold, _STEP_AIC)
    gap = difference(result.predictions, means)  # R stops at its default tolerance
    job = f"Backward stepwise, logistic, {job}"
    return Race(job, "A stepAIC loop", ours, theirs, target, gap, allowed=1e-6)


def _sizes(job: str, data: pd.DataFrame, K: int | None, target: float | None) -> Race:
    fold, folds = _folds(len(data), K)
    ours, sizes = timed(lambda: compare_sizes(data, "y ~ .", folds=folds))
    theirs, means = _r_loop(data, fold, _REGSUBSETS)
    gap = difference([result.predictions for result in sizes.results.values()], means)
    return Race(f"Best subset of each size, {job}", "A regsubsets loop", ours, theirs, target, gap)


def races() -> Iterator[Race]:
    yield _stepwise("leave-one-out, Mroz", data_set("mroz").rename(columns={"lfp": "y"}), None, 200)
    yield _stepwise("leave-one-out, 200 × 7", weak_terms(200, 7, "binomial"), None, 100)
    yield _stepwise("K = 10, 5,000 × 15", weak_terms(5_000, 15, "binomial"), 10, 20)
    yield _sizes("leave-one-out, 263 × 19", weak_terms(263, 19, "gaussian"), None, 2)
    yield _sizes("K = 10, 263 × 19", weak_terms(263, 19, "gaussian"), 10, None)


def large_jobs() -> Iterator[tuple[str, float]]:
    """Where R's loop would take hours or more."""
    for n, p, family, K, search in [
        (1_000, 100, "gaussian", None, Stepwise("forward", "bic")),
        (1_000, 100, "binomial", 10, Stepwise("forward", "bic")),
        (100_000, 15, "binomial", None, Stepwise("backward")),
        (100_000, 15, "binomial", 10, Stepwise("backward")),
        (100_000, 100, "gaussian", 10, Stepwise("forward", "bic")),
    ]:
        data, scheme = weak_terms(n, p, family), f"K = {K}" if K else "leave-one-out"
        run = partial(cv_glm, data, "y ~ .", family, K, seed=1, select=search)
        job = f"{search.direction.title()} by {str(search.criterion).upper()}, {family}"
        yield f"{job}, {scheme}, {n:,} × {p}", timed(run)[0]
    data = weak_terms(100_000, 15, "gaussian")
    job = "Best subset of each size, gaussian, leave-one-out, 100,000 × 15"
    yield job, timed(partial(compare_sizes, data, "y ~ ."))[0]
