"""The other ways to get the same answers."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LogisticRegression


def boot(path: Path, formulas: list[str], family: str) -> tuple[float, np.ndarray]:
    """Seconds and deltas for R's leave-one-out, without R's start-up or reading the file."""
    fits = ", ".join(f"cv.glm(d, glm({formula}, {family}, d))$delta" for formula in formulas)
    script = (
        "library(boot); library(splines); d <- read.csv(commandArgs(TRUE), stringsAsFactors=TRUE);"
        f"s <- system.time(delta <- c({fits}))[['elapsed']]; cat(sprintf('%.15g', c(s, delta)))"
    )
    command = ["Rscript", "-e", script, str(path)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, *deltas = map(float, printed.split())
    return seconds, np.array(deltas)


def newton_logistic(
    X: np.ndarray, y: np.ndarray, beta: np.ndarray, without: int | None = None
) -> np.ndarray:
    """Newton's method from ``beta``, until a step moves no predictor by 1e-7."""
    weights = np.ones(len(y))
    if without is not None:
        weights[without] = 0
    eta = X @ beta
    while True:
        mu = 1 / (1 + np.exp(-eta))
        root = X * np.sqrt(weights * mu * (1 - mu))[:, None]
        beta = beta + np.linalg.solve(root.T @ root, X.T @ (weights * (y - mu)))
        before, eta = eta, X @ beta
        if np.abs(eta - before).max() < 1e-7:
            return beta


def newton_refits(X: np.ndarray, y: np.ndarray, beta: np.ndarray, rows: np.ndarray) -> np.ndarray:
    eta = [X[row] @ newton_logistic(X, y, beta, row) for row in rows]
    return 1 / (1 + np.exp(-np.array(eta)))


def k_fold(make: Callable[[], Any], X: np.ndarray, y: np.ndarray, folds: np.ndarray) -> np.ndarray:
    predictions = np.empty(len(y))
    for fold in np.unique(folds):
        out = folds == fold
        model = make().fit(X[~out], y[~out])
        is_classifier = hasattr(model, "predict_proba")
        predictions[out] = (
            model.predict_proba(X[out])[:, 1] if is_classifier else model.predict(X[out])
        )
    return predictions


LOGISTIC_SOLVERS: dict[str, Callable[[], Any]] = {
    "scikit-learn lbfgs": lambda: LogisticRegression(C=np.inf, tol=1e-8),
    "scikit-learn newton-cholesky": lambda: LogisticRegression(
        C=np.inf, solver="newton-cholesky", tol=1e-8
    ),
    "glum": lambda: GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=1e-8),
}


def loose_logistic() -> Any:
    """scikit-learn at its default tolerance, which stops short of the maximum."""
    return LogisticRegression(C=np.inf)
