"""Seeded problems that strain a single fit, as arrays."""

import numpy as np
from problems import FAMILIES

from cvglm._families import resolve_family
from cvglm._glm.dispatch import fit_model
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


def hard_counts(seed, link="log"):
    """Counts with theta from 0.005 to 1e10, means up to 1e9, and up to two miscoded rows."""
    rng = np.random.default_rng(seed)
    n, p = rng.choice([8, 15, 30, 60, 150]), int(rng.integers(1, 3))
    x = rng.normal(size=(n, p))
    log_thetas = [(-2.3, -1), (-1, 1), (-0.5, 0.5), (1, 3), (3, 10)]
    theta = 10 ** rng.choice([rng.uniform(*ends) for ends in log_thetas])
    level = rng.choice([rng.uniform(*ends) for ends in [(-1, 3), (0, 3), (3, 8), (18, 22)]])
    offset = rng.normal(size=n) * rng.choice([0, 0, 1, 3]) * (link == "log")
    weights = [1, 1, rng.integers(1, 5, n), np.exp(2 * rng.normal(size=n))][rng.integers(4)]
    columns = [x]
    if rng.random() < 0.3:
        columns.append(np.eye(3)[rng.choice(3, n, p=[0.15, 0.6, 0.25])][:, 1:])
    mean = np.exp(level + offset + x @ rng.uniform(-1, 1, p) * (1 if link == "log" else 0.3))
    y = rng.poisson(np.minimum(mean * rng.gamma(theta, 1 / theta, n), 1e15)) * 1.0
    for row in range(rng.choice([0, 1, 1, 1, 2])):
        fault = rng.integers(4)
        if fault != 2:
            x[row, 0] = rng.choice([-1, 1]) * rng.choice([5, 10, 30, 99, 999, 99999])
        if fault >= 2:
            y[row] = np.round((y.mean() + 1) * 10 ** rng.uniform(0.5, 4))
    ridge = float(rng.random() < 0.1)
    return problem_of(f"negbin({link})", y, *columns, weights=weights, offset=offset, ridge=ridge)


def fit_all(problem, start=None):
    return fit_model(problem, np.ones(len(problem.y), dtype=bool), start=start)
