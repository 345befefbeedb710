"""cvglm beside a peer on the same job, with a check that the answers agree."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import patsy
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import RidgeCV

from cvglm import compare_degrees, cv_glm

from . import peers
from .inputs import MILLION, RARE_LEVELS, data_path, data_set, formula_of, simulate
from .timing import timed

_FAMILIES = {
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "Gamma(link=log)": sm.families.Gamma(sm.families.links.Log()),
}
_HEDONIC = (
    "age ~ mv + crim + zn + indus + chas + nox + rm + tax + dis + rad + ptratio + blacks + lstat"
)


@dataclass(frozen=True)
class Race:
    job: str
    peer: str
    ours: float
    theirs: float
    target: float | None  # the least ratio of their time to ours
    difference: float  # the largest between the two answers
    allowed: float = 1e-7
    is_extrapolated: bool = False

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def difference(ours: Any, theirs: Any) -> float:
    """Between predictions: absolute, and relative above 1."""
    return float(np.max(np.abs(np.ravel(ours) - theirs) / np.maximum(1, np.abs(theirs))))


def _against_one_fit(family: str, levels: np.ndarray | None, cost: str = "mse") -> Race:
    data = simulate(MILLION, 10, family, levels)
    formula = formula_of(data)
    ours, result = timed(lambda: cv_glm(data, formula, family, cost=cost))
    theirs, fit = timed(lambda: smf.glm(formula, data, family=_FAMILIES[family]).fit())
    # The row that moves most, of those whose fold has a finite maximum, is refitted in full.
    moves = (
        (result.predictions - fit.fittedvalues)
        .abs()
        .where(
            result.predictions.between(1e-4, 1 - 1e-4)
            | ((family != "binomial") & (result.predictions > 1e-4))
        )
    )
    row, X = moves.idxmax(), fit.model.exog
    refit = sm.GLM(np.delete(data.y, row), np.delete(X, row, axis=0), family=_FAMILIES[family])
    beta = refit.fit(start_params=fit.params, tol=0, maxiter=6).params
    gap = difference(result.predictions[row], refit.predict(beta, X[row]))
    job = f"Leave-one-out, 1e6 × 10, {family}"
    job += ", rare levels" * (levels is not None) + f", {cost}" * (cost != "mse")
    target = 1 / 1.4 if cost != "mse" else 4 if family == "binomial" and levels is None else 1
    return Race(job, "one smf.glm fit", ours, theirs, target, gap)


def _against_boot(job: str, name: str, formula: str, family: str, target: float) -> Race:
    data = data_set(name)
    ours, result = timed(lambda: cv_glm(data, formula, family))
    theirs, delta = peers.boot(data_path(name), [formula], family)
    return Race(job, "boot::cv.glm", ours, theirs, target, np.abs(result.delta / delta - 1).max())


def _degrees_against_boot() -> Race:
    data, template, degrees = data_set("auto"), "mpg ~ poly(horsepower, {degree})", range(1, 11)
    ours, table = timed(lambda: compare_degrees(data, template, degrees).table)
    theirs, deltas = peers.boot(
        data_path("auto"), [template.format(degree=d) for d in degrees], "gaussian"
    )
    gap = np.abs(table[["raw", "adjusted"]].to_numpy().ravel() / deltas - 1).max()
    return Race("Degrees 1 to 10, Auto", "boot::cv.glm loop", ours, theirs, 500, gap)


def _against_newton(job: str, data: pd.DataFrame, target: float, sample: int) -> Race:
    formula, n = formula_of(data), len(data)
    ours, result = timed(lambda: cv_glm(data, formula, "binomial"))
    y, X = (np.asarray(part) for part in patsy.dmatrices(formula, data))
    beta = peers.newton_logistic(X, y[:, 0], np.zeros(X.shape[1]))
    rows = np.arange(0, n, n // sample)
    theirs, predictions = timed(lambda: peers.newton_refits(X, y[:, 0], beta, rows))
    gap = difference(result.predictions[rows], predictions)
    return Race(
        job,
        "warm numpy Newton refits",
        ours,
        theirs * n / len(rows),
        target,
        gap,
        is_extrapolated=len(rows) < n,
    )


def _k_fold() -> Iterator[Race]:
    data, job = simulate(MILLION, 20, "binomial"), "K = 10 logistic, 1e6 × 20"
    ours, result = timed(lambda: cv_glm(data, formula_of(data), "binomial", K=10, seed=1))
    arrays = (
        np.ascontiguousarray(data.drop(columns="y")),
        data.y.to_numpy(),
        result.folds.to_numpy(),
    )

    def race(name: str, make: Any, target: float | None, allowed: float) -> Race:
        theirs, predictions = timed(partial(peers.k_fold, make, *arrays))
        return Race(
            job, name, ours, theirs, target, difference(result.predictions, predictions), allowed
        )

    for name, make in peers.LOGISTIC_SOLVERS.items():
        yield race(name, make, 5, 1e-5)
    yield race("scikit-learn lbfgs, default tolerance", peers.loose_logistic, None, 1e-2)


def _against_ridge_cv() -> Race:
    data = simulate(MILLION, 20, "gaussian")
    formula = formula_of(data)

    def peer() -> float:
        y, X = patsy.dmatrices(formula, data)
        return -RidgeCV([1e-8], fit_intercept=False).fit(X, y).best_score_

    (ours, result), (theirs, error) = timed(lambda: cv_glm(data, formula)), timed(peer)
    return Race(
        "Gaussian leave-one-out, 1e6 × 20",
        "patsy and RidgeCV",
        ours,
        theirs,
        2,
        abs(result.delta.raw / error - 1),
    )


def _against_press() -> Race:
    data = data_set("hedonic")
    ours, result = timed(lambda: cv_glm(data, _HEDONIC))
    theirs, residuals = timed(lambda: smf.ols(_HEDONIC, data).fit().get_influence().resid_press)
    gap = difference(result.predictions, data.age - residuals)
    return Race(
        "Gaussian leave-one-out, Hedonic", "smf.ols and resid_press", ours, theirs, 2.5, gap
    )


def races() -> Iterator[Race]:
    for levels in (None, RARE_LEVELS):
        yield from (_against_one_fit(family, levels) for family in _FAMILIES)
        yield _against_one_fit("binomial", levels, "misclass")
    job, default = "Leave-one-out logistic, Default", data_set("default")
    yield _against_boot(job, "default", "default ~ .", "binomial", 3000)
    yield _against_newton(job, default.assign(y=(default.pop("default") == "Yes") * 1), 50, 10_000)
    yield _against_newton(
        "Leave-one-out logistic, 5,000 × 200", simulate(5000, 200, "binomial"), 30, 100
    )
    yield _against_boot(
        "Leave-one-out logistic, Weekly", "weekly", "Direction ~ Lag1 + Lag2", "binomial", 300
    )
    yield from _k_fold()
    yield _against_ridge_cv()
    yield _against_press()
    splines = "wage ~ ns(age, 5) + ns(year, 2) + education"
    yield _against_boot("Leave-one-out splines, Wage", "wage", splines, "gaussian", 100)
    yield _degrees_against_boot()
