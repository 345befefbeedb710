"""Seeded random problems, for the tests that hold one path against another."""

import warnings

import numpy as np
import pandas as pd

from cvglm import CVGLMWarning, cv_glm

FAMILIES = [
    "gaussian",
    "gaussian(link=log)",
    "gaussian(link=inverse)",
    "binomial",
    "binomial(link=probit)",
    "binomial(link=cloglog)",
    "binomial(link=cauchit)",
    "binomial(link=loglog)",
    "binomial(link=log)",
    "poisson",
    "poisson(link=sqrt)",
    "poisson(link=identity)",
    "Gamma",
    "Gamma(link=log)",
    "Gamma(link=identity)",
    "inverse.gaussian",
    "inverse.gaussian(link=log)",
    "negative.binomial(2)",
    "tweedie(var.power=1.5, link.power=0)",
    "negbin",
]
FORMULAS = [
    "y ~ a + b",
    "y ~ a + b + g",
    "y ~ a * g",
    "y ~ poly(a, 2) + g",
    "y ~ ns(a, 3) + b",
    "y ~ g + scale(b) - 1",
]


def simulate(rng, family, n, levels=(0.5, 0.3, 0.2), outliers=0):
    a, b = rng.normal(size=n), rng.uniform(-1, 1, n)
    g = rng.choice(len(levels), n, p=np.divide(levels, np.sum(levels)))
    signal = 0.4 * np.tanh(a) - 0.3 * b + 0.2 * np.cos(g)
    mean = np.exp(1.2 + signal)
    if family.startswith("binomial"):
        y = rng.random(n) < 1 / (1 + np.exp(0.5 - 2 * signal))
    elif family.startswith("gaussian"):
        y = mean + 0.5 * rng.normal(size=n)
    elif family.startswith("poisson"):
        y = rng.poisson(mean)
    elif family.startswith("neg"):
        y = rng.poisson(mean * rng.gamma(2, 0.5, n))
    elif family.startswith("tweedie"):
        y = rng.gamma(rng.poisson(mean / 2) * 2.0, 1.0)
    else:
        y = mean * rng.gamma(8, 1 / 8, n)
    a[:outliers] *= 6
    return pd.DataFrame(
        {
            "y": y * 1.0,
            "a": a,
            "b": b,
            "g": [f"level {k}" for k in g],
            "w": rng.integers(1, 4, n) * 1.0,
            "o": rng.uniform(0, 0.02, n),
            "team": rng.integers(0, max(4, n // 3), n),
        }
    )


def random_problem(seed, sizes=(30, 60, 120)):
    """Data, and the arguments of ``cv_glm``."""
    rng = np.random.default_rng(seed)
    family = FAMILIES[seed % len(FAMILIES)]
    data = simulate(rng, family, int(rng.choice(sizes)), outliers=int(rng.random() < 0.3))
    costs = ["mse", "mae", "deviance"] + ["misclass", "logloss"] * family.startswith("binomial")
    options = {
        "formula": str(rng.choice(FORMULAS)),
        "family": family,
        "cost": str(rng.choice(costs)),
        "unseen": "skip",
    }
    for name, value in (("weights", "w"), ("offset", "o"), ("ridge", 0.7)):
        if rng.random() < 0.3:
            options[name] = value
    if rng.random() < 0.2:
        data.loc[rng.integers(0, len(data), 3), "w"] = 0
    scheme = [{}, {}, {"K": 5, "seed": seed}, {"folds": "team"}][rng.integers(4)]
    return data, options | scheme


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CVGLMWarning)
        return function(*arguments, **options)


def assert_same(result, expected, rtol=1e-7):
    np.testing.assert_allclose(result.delta, expected.delta, rtol=rtol)
    np.testing.assert_allclose(result.predictions, expected.predictions, rtol=rtol, atol=rtol)


def assert_auto_is_naive(data, *arguments, **options):
    result = quietly(cv_glm, data, *arguments, **options)
    assert_same(result, quietly(cv_glm, data, *arguments, **options, method="naive"))
    return result
