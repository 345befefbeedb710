"""Data for the leave-pair-out AUC, and its definition in numpy, which shares no code with cvglm."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

# For each link, the mean and its slope in the predictor.
LINKS = {
    "logit": lambda eta: (expit(eta), expit(eta) * expit(-eta)),
    "probit": lambda eta: (ndtr(eta), np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)),
    "cloglog": lambda eta: (-np.expm1(-np.exp(eta)), np.exp(eta - np.exp(eta))),
}


def binary(n, seed=0, slope=0.5, intercept=0.0):
    """A response ``y`` that depends on ``a`` alone, and columns for each option."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "o"])
    return data.assign(
        y=(intercept + slope * data.a + rng.logistic(size=n) > 0) * 1.0,
        g=rng.choice(["p", "q", "r"], n),
        w=rng.integers(1, 4, n) * 1.0,
        s=rng.uniform(0, 2, n) * (rng.random(n) > 0.1),
    )


def fits_without(pairs, X, y, weights=1.0, offset=0.0, penalty=0.0, link="logit"):
    """(count, p): by Fisher scoring from zero, each pair's rows having no weight."""
    counts = np.ones((len(pairs), len(y)))
    np.put_along_axis(counts, pairs, 0.0, axis=1)
    p = X.shape[1]
    products, betas = (X[:, :, None] * X[:, None]).reshape(len(y), -1), np.zeros((len(pairs), p))
    for _ in range(200):
        means, slopes = LINKS[link](betas @ X.T + offset)
        factors = counts * weights * slopes / np.maximum(means * (1 - means), 1e-16)
        hessians = ((factors * slopes) @ products).reshape(-1, p, p) + np.eye(p) * penalty
        gradients = (factors * (y - means)) @ X - penalty * betas
        steps = np.linalg.solve(hessians, gradients[:, :, None])[:, :, 0]
        betas += steps
        if np.abs(steps).max() < 1e-11:
            return betas
    raise AssertionError("Some pair leaves the other rows separated.")


def wins_by_brute_force(X, y, offset=0.0, **options):
    """(n, n): 1 where the fit without rows i and j ranks i higher, and a half for a tie."""
    pairs = np.argwhere(np.outer(y > 0, y < 1))
    (i, j), offset = pairs.T, offset + np.zeros(len(y))
    parts = np.array_split(pairs, len(pairs) // 200 + 1)
    betas = np.vstack([fits_without(own, X, y, offset=offset, **options) for own in parts])
    gaps = np.sum((X[i] - X[j]) * betas, axis=1) + offset[i] - offset[j]
    wins = np.zeros((len(y), len(y)))
    wins[i, j] = np.where(np.abs(gaps) < 1e-9, 0.5, gaps > 0)
    return wins


def with_narrow_gaps(data, X, gaps, **options):
    """Sets the offset ``o`` so that some pairs, each under its own fit, have these ``gaps``."""
    y, offset = data.y.to_numpy(), np.zeros(len(data))
    pairs = np.column_stack([np.flatnonzero(y == own)[: len(gaps)] for own in (1, 0)])
    for _ in range(100):  # each offset moves the other pairs' fits a little
        betas = fits_without(pairs, X, y, offset=offset, **options)
        wanted = gaps - np.sum((X[pairs[:, 0]] - X[pairs[:, 1]]) * betas, axis=1)
        change, offset[pairs[:, 0]] = np.abs(wanted - offset[pairs[:, 0]]).max(), wanted
        if change < 1e-13:
            return data.assign(o=offset), pairs
    raise AssertionError("The offsets do not settle.")
