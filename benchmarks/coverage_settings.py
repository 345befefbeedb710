"""The simulated populations of the coverage benchmark, and the true metric of a fit to each.

Predictors are independent and standard normal. So a linear fit's true squared error has a closed
form, and a logistic fit's true metrics are integrals over two normal variables.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit, ndtri

from cvglm import CVResult, Holdout, RollingOrigin, Stepwise

GROUP_SIZE = 10
Errors = Callable[[np.random.Generator, int], np.ndarray]
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
QUANTILES = ndtri((np.arange(1000) + 0.5) / 1000)


def normal(rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.normal(size=n)


def autoregression(rng: np.random.Generator, n: int, correlation: float) -> np.ndarray:
    """Stationary from its start, with variance 1."""
    shocks = rng.normal(size=n)
    shocks[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks)


@dataclass(frozen=True)
class Linear:
    errors: Errors = normal
    variance: float = 1.0  # of the errors
    slopes: tuple[float, ...] = (1, -0.5, 0, 0)
    family = "gaussian"

    def draw(self, rng: np.random.Generator, n: int) -> pd.DataFrame:
        X = rng.normal(size=(n, len(self.slopes)))
        columns = {f"x{j}": x for j, x in enumerate(X.T)}
        y = self.response(rng, X @ self.slopes)
        return pd.DataFrame(columns | {"group": np.arange(n) // GROUP_SIZE, "y": y})

    def response(self, rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
        return eta + self.errors(rng, len(eta))

    def truth(self, X: np.ndarray, y: np.ndarray, cost: Any) -> float:
        intercept, *fitted = np.linalg.lstsq(X, y, rcond=None)[0]
        misses = np.array(self.slopes, dtype=float)
        misses[: len(fitted)] -= fitted
        return self.variance + intercept**2 + misses @ misses


@dataclass(frozen=True)
class Logistic(Linear):
    family = "binomial"

    def response(self, rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
        return (rng.random(len(eta)) < expit(eta)) * 1

    def truth(self, X: np.ndarray, y: np.ndarray, cost: Any) -> float:
        beta = np.zeros(X.shape[1])
        for _ in range(8):
            p = expit(X @ beta)
            beta += np.linalg.solve(X.T * (p * (1 - p)) @ X, X.T @ (y - p))
        # The true predictor has a part along the fitted one, and an independent rest.
        slopes, length = np.array(self.slopes), np.linalg.norm(beta[1:])
        along = slopes[: len(beta) - 1] @ beta[1:] / length
        rest = np.sqrt(max(slopes @ slopes - along**2, 0))
        chance = (
            expit(along * QUANTILES[:, None] + rest * NODES) @ NODE_WEIGHTS / NODE_WEIGHTS.sum()
        )
        p = expit(beta[0] + length * QUANTILES)
        if cost == "auc":
            failures_below = (1 - chance).cumsum() - (1 - chance) / 2
            return chance @ failures_below / chance.sum() / (1 - chance).sum()
        if cost == "sensitivity":
            return chance @ (p > 0.5) / chance.sum()
        p = p > 0.5 if cost == "misclass" else p
        return np.mean(chance * (1 - p) ** 2 + (1 - chance) * p**2)


@dataclass(frozen=True)
class Setting:
    name: str
    population: Linear
    n: int
    options: dict[str, Any] = field(default_factory=dict)
    predictors: int = 3  # the model has the first so many
    rival: int | None = None  # the same, for the other model of a comparison

    @staticmethod
    def formula(predictors: int) -> str:
        return "y ~ " + " + ".join(f"x{j}" for j in range(predictors))

    def truth(self, data: pd.DataFrame, result: CVResult) -> float:
        """Of the model that ``result`` fits on all rows."""
        terms = getattr(result, "selected", None)
        used = range(result.n_params - 1) if terms is None else [int(term[1:]) for term in terms]
        # The population takes its first columns for the model's, so the slopes are reordered.
        slopes = self.population.slopes
        order = [*used, *(j for j in range(len(slopes)) if j not in used)]
        population = replace(self.population, slopes=tuple(slopes[j] for j in order))
        values = data.to_numpy()
        X = np.column_stack([np.ones(len(data)), values[:, list(used)]])
        return population.truth(X, values[:, -1], self.options.get("cost"))


def own_mse(y: np.ndarray, predictions: np.ndarray) -> float:
    errors = y - predictions
    return errors @ errors / len(y)


def autocorrelated(correlation: float) -> Linear:
    return Linear(lambda rng, n: autoregression(rng, n, correlation))


def volatile(correlation: float) -> Linear:
    """The log of the errors' variance is an autoregression, with standard deviation 0.7."""
    return Linear(
        lambda rng, n: rng.normal(size=n) * np.exp(0.35 * autoregression(rng, n, correlation)),
        np.exp(0.7**2 / 2),
    )


def fourth(slope: float) -> Linear:
    return Linear(slopes=(1, -0.5, 0, slope))


NORMAL, BINARY = Linear(), Logistic()
WIDE = Linear(slopes=(1, -0.5, *[0] * 18))
WIDEST = Linear(slopes=(1, -0.5, *[0] * 28))
WIDE_BINARY = Logistic(slopes=(1, -0.5, *[0] * 8))
NO_SIGNAL = Logistic(slopes=(0, 0, 0))
SKEWED = Linear(lambda rng, n: rng.exponential(size=n) - 1)
HEAVY = Linear(lambda rng, n: rng.standard_t(3, n), 3)
GROUPED = Linear(lambda rng, n: normal(rng, n) + normal(rng, n // GROUP_SIZE).repeat(GROUP_SIZE), 2)
TEN = {"K": 10}
ONE_STEP = {"folds": RollingOrigin(100)}

METRICS = [
    Setting("Normal errors, 50 rows", NORMAL, 50),
    Setting("Normal errors, 200 rows", NORMAL, 200),
    Setting("The same, K = 10", NORMAL, 200, TEN),
    Setting("The same, K = 10 with 5 repeats", NORMAL, 200, TEN | {"repeats": 5}),
    Setting("Normal errors, 100 rows, 20 predictors", WIDE, 100, predictors=20),
    Setting("The same, K = 5", WIDE, 100, {"K": 5}, predictors=20),
    Setting("Normal errors, 60 rows, 30 predictors", WIDEST, 60, predictors=30),
    Setting("Skewed errors (exponential), 100 rows", SKEWED, 100),
    Setting("Heavy-tailed errors (t with 3 df), 200 rows", HEAVY, 200),
    Setting("Logistic, 200 rows, mse", BINARY, 200),
    Setting("Logistic, 200 rows, misclass", BINARY, 200, {"cost": "misclass"}),
    Setting("Logistic, 200 rows, sensitivity, K = 5", BINARY, 200, {"cost": "sensitivity", "K": 5}),
    Setting("Logistic, 100 rows, leave-pair-out auc", BINARY, 100, {"cost": "auc"}),
    Setting("Logistic, 200 rows, auc, K = 5", BINARY, 200, {"cost": "auc", "K": 5}),
    Setting("Logistic, 100 rows, 10 predictors, mse", WIDE_BINARY, 100, predictors=10),
    Setting("Logistic, 100 rows, no signal, misclass", NO_SIGNAL, 100, {"cost": "misclass"}),
    Setting("40 groups of 10 correlated rows, with `groups`", GROUPED, 400, {"groups": "group"}),
    Setting("The same, without `groups`", GROUPED, 400),
    Setting("10 such groups, with `groups`", GROUPED, 100, {"groups": "group"}),
]
DIFFERENCES = [
    Setting("One useless extra predictor, 200 rows", NORMAL, 200, rival=4),
    Setting("A weak one (slope 0.15)", fourth(0.15), 200, rival=4),
    Setting("A moderate one (slope 0.3)", fourth(0.3), 200, rival=4),
    Setting("The same, K = 10", fourth(0.3), 200, TEN, rival=4),
]
WEAK = Linear(slopes=(*[0.3] * 6, *[0] * 24))
BY_BIC = {"select": Stepwise("forward", "bic")}
SELECTION = [
    Setting("Backward by AIC, 100 rows, 10 terms", WEAK, 100, {"select": Stepwise()}, 10),
    Setting("Forward by BIC, 100 rows, 30 terms", WEAK, 100, BY_BIC, 30),
    Setting("The same, K = 5", WEAK, 100, BY_BIC | {"K": 5}, 30),
    Setting("The difference from the same on 10 terms", WEAK, 100, BY_BIC, 30, rival=10),
    Setting(
        "The best 5 of 100 useless terms, going forward, 50 rows",
        Linear(slopes=(0,) * 100),
        50,
        {"select": Stepwise("forward", size=5)},
        100,
    ),
]
SPLITS = [
    Setting("One `Holdout(0.7)`, 200 rows", NORMAL, 200, {"folds": Holdout(0.7)}),
    Setting("The same, 20 repeats", NORMAL, 200, {"folds": Holdout(0.7), "repeats": 20}),
    Setting(
        "The same, with a function as the cost",
        NORMAL,
        200,
        {"folds": Holdout(0.7), "repeats": 20, "cost": own_mse},
    ),
    Setting("K = 10, with a function as the cost", NORMAL, 200, TEN | {"cost": own_mse}),
    Setting("`RollingOrigin(100)`, 500 rows, independent errors", NORMAL, 500, ONE_STEP),
    Setting("The same, AR(1) errors at 0.5", autocorrelated(0.5), 500, ONE_STEP),
    Setting("The same, AR(1) errors at 0.9", autocorrelated(0.9), 500, ONE_STEP),
    Setting("The same, AR(1) volatility at 0.5", volatile(0.5), 500, ONE_STEP),
    Setting("The same, AR(1) volatility at 0.9", volatile(0.9), 500, ONE_STEP),
    Setting(
        "Overlapping horizons (12, with step 3), AR(1) errors at 0.5",
        autocorrelated(0.5),
        500,
        {"folds": RollingOrigin(100, horizon=12, step=3)},
    ),
    Setting(
        "A panel: 60 times of 10 correlated rows, from time 20",
        GROUPED,
        600,
        {"folds": RollingOrigin(20, time="group")},
    ),
]
