"""Data and formulas that are awkward for a penalty, each small enough to refit in every fold."""

import numpy as np
import pandas as pd


def simulated(n=60, p=5, seed=0):
    """Correlated columns on unequal scales, two factors, and a response for each family."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) / 2
    eta = X[:, :3] @ np.array([0.8, -0.6, 0.3])
    data = pd.DataFrame(X * 10.0 ** rng.integers(-2, 3, p) + 5, columns=[f"x{k}" for k in range(p)])
    mean = np.exp(eta / 2)
    return data.assign(
        g=rng.choice(list("abc"), n),
        balanced=np.array(list("pqrs"))[np.arange(n) % 4],
        w=rng.integers(0, 4, n) / 2,
        o=rng.normal(size=n) / 3,
        y=eta + rng.normal(size=n),
        yes=(rng.random(n) < 1 / (1 + np.exp(-eta))) * 1,
        count=rng.poisson(2 * mean),
        amount=rng.gamma(4, mean / 4),
    )


def awkward():
    data = simulated(48)
    rows = np.arange(len(data))
    return data.assign(
        twin=data.x0,
        mirror=3 - 2 * data.x1,
        constant=7.0,
        once=(rows == 3) * 1.0,
        # The two are the same column in the fold that holds out row 6.
        first=(rows == 5) * 1.0,
        second=np.isin(rows, [5, 6]) * 1.0,
        rare=np.where(rows == 9, "z", np.where(rows % 2, "u", "v")),
        outlier=np.where(rows == 11, 1e7, data.x2),
        stamp=1.7e9 + 86400.0 * rows,
        pure=np.where((data.yes == 1) & (rows < 12), "all", "mixed"),
        y=data.y + 4 * (rows == 5) + (rows % 2),
    )


X = "x0 + x1 + x2 + x3 + x4"

# A formula, a family, and further arguments of compare_penalties.
CASES = {
    "lasso": (f"y ~ {X} + g", "gaussian", {}),
    "ridge": (f"y ~ {X} + g", "gaussian", {"l1_ratio": 0}),
    "mix, weights and offset": (
        f"y ~ {X} + g",
        "gaussian",
        {"l1_ratio": 0.4, "weights": "w", "offset": "o"},
    ),
    "not standardised": (f"y ~ {X}", "gaussian", {"standardize": False, "l1_ratio": 0.7}),
    "no intercept": ("y ~ 0 + x0 + x1 + x2 + g", "gaussian", {"l1_ratio": 0.5}),
    "kept terms": (f"y ~ {X} + g", "gaussian", {"keep": ["x3", "g"]}),
    "kept twins": (f"y ~ {X} + twin", "gaussian", {"keep": ["x0", "twin"]}),
    "twins and constants": (f"y ~ {X} + twin + mirror + constant + once", "gaussian", {}),
    "balanced levels": ("y ~ x0 + balanced", "gaussian", {}),
    "twins in one fold": ("y ~ x0 + first + second", "gaussian", {}),
    "new level": ("y ~ x0 + rare", "gaussian", {}),
    "outlier and timestamp": ("y ~ x0 + outlier + stamp", "gaussian", {"l1_ratio": 0.9}),
    "raw powers": ("y ~ poly(x0, 4, raw=True) + x1", "gaussian", {}),
    "learned columns": ("y ~ ns(x0, 3) + poly(x1, 2) + scale(x2)", "gaussian", {}),
    "scaled": ("y ~ scale(x0) + scale(x1) + x2", "gaussian", {"l1_ratio": 0.5}),
    "learned response": ("scale(y) ~ x0 + x1", "gaussian", {}),
    "more columns than rows": (f"y ~ ({X} + g + balanced)^3", "gaussian", {}),
    "wide mix": (f"y ~ ({X} + g + balanced)^3", "gaussian", {"l1_ratio": 0.05}),
    "wide logistic ridge": (f"yes ~ ({X} + g + balanced)^3", "binomial", {"l1_ratio": 0}),
    "logistic": (f"yes ~ {X} + g + twin + once", "binomial", {"cost": "logloss"}),
    "kept separation": ("yes ~ x0 + x1 + pure", "binomial", {"keep": "pure"}),
    "probit": (f"yes ~ {X}", "binomial(link=probit)", {"weights": "w", "l1_ratio": 0.5}),
    "cloglog": (f"yes ~ {X} + rare", "binomial(link=cloglog)", {}),
    "log binomial": ("yes ~ x0 + x1", "binomial(link=log)", {}),
    "poisson": (f"count ~ {X} + balanced", "poisson", {"offset": "o", "cost": "deviance"}),
    "poisson, identity": ("count ~ x0 + x1", "poisson(link=identity)", {}),
    "negative binomial": (f"count ~ {X}", "negative.binomial(3)", {"cost": "nll"}),
    "gamma": (f"amount ~ {X}", "Gamma", {"l1_ratio": 0.5}),
    "gamma, log": (f"amount ~ {X} + twin", "Gamma(link=log)", {"cost": "nll"}),
    "inverse gaussian": ("amount ~ x3 + x4 + g", "inverse.gaussian", {}),
}
