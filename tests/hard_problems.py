"""Seeded problems that strain a single fit, as arrays."""

import numpy as np
from problems import FAMILIES

from cvglm._families import resolve_family
from cvglm._glm.problem import Problem

FIXED_FAMILIES = [*FAMILIES[:-1], "negative.binomial(0.02)", "negative.binomial(0.5, identity)"]


def problem_of(family, y, *columns, weights=1.0, offset=0.0, ridge=0.0):
    """A model with an intercept and the given columns."""
    ones = np.ones(len(y))
    X = np.asfortranarray(np.column_stack([ones, *columns]))
    penalty = ridge * (np.arange(X.shape[1]) > 0)
    return Problem(X, y * ones, weights * ones, offset * ones, penalty, resolve_family(family), 0)


def hard_problem(seed):
    """Few rows, with some of: outliers, rare levels, huge means, uneven weights and offsets."""
    rng = np.random.default_rng(seed)
    family = FIXED_FAMILIES[seed % len(FIXED_FAMILIES)]
    n = rng.choice([8, 15, 40, 120])
    x = rng.normal(size=(n, 2))
    if rng.random() < 0.25:
        x = x.round()
    level = rng.choice(4, n, p=[0.1, 0.5, 0.3, 0.1])
    signal = x @ rng.normal(size=2) * rng.choice([0.3, 1.0]) + rng.normal(size=4)[level]
    mean = np.exp(signal + rng.choice([-1, 1, 1, 4, 20]))
    if family.startswith("binomial"):
        y = rng.random(n) < 1 / (1 + np.exp(-signal * rng.choice([1, 4])))
    elif family.startswith(("poisson", "tweedie")):
        y = rng.poisson(mean)
    elif family.startswith("negative"):
        theta = 1 / resolve_family(family).variance.alpha
        y = rng.poisson(mean * rng.gamma(theta, 1 / theta, n))
    else:
        y = mean * rng.gamma(4, 1 / 4, n)
    if rng.random() < 0.4:
        x[0, 0] = rng.choice([-1, 1]) * rng.choice([10, 99, 9999, 1e8])
    columns = [x, np.eye(4)[level][:, 1:]] if rng.random() < 0.5 else [x]
    weights = np.exp(rng.normal(size=n) * rng.choice([0, 0, 1, 3]))
    offset = rng.normal(size=n) * rng.choice([0, 0, 0.02, 1])
    if resolve_family(family).link.name in ("inverse", "1/mu^2"):
        offset *= resolve_family(family).link.predictor(y.mean())  # in scale with the predictor
    ridge = rng.choice([0, 0, 0, 0, 0.5])
    return problem_of(family, y, *columns, weights=weights, offset=offset, ridge=ridge)
