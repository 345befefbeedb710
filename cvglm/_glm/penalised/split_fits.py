"""Penalised coefficients of many splits, in the form that the metrics read."""

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._glm.linalg import gram
from cvglm._glm.penalised.step import Step
from cvglm._glm.penalised.ties import NULL_EIGENVALUE
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.fits import SplitFits

# With no more than these, the columns as they are cost little more than new coordinates would.
_FEW_SPLITS, _FEW_COLUMNS = 20, 64
_FAR_OFF = 100.0  # in ranges of the column
_LEAST_EIGENVALUE = 1e-8  # coordinates along a smaller one are left less than white, to keep digits


def as_split_fits(problem: Problem, step: Step, which: Ints) -> SplitFits:
    """Displacements from the fit on all rows, in as few coordinates as will do."""
    changes = np.where(step.is_solved[:, None], step.beta - step.whole.beta, 0)  # (B, p)
    is_used = changes.any(axis=0) | (np.arange(changes.shape[1]) == problem.intercept)
    if len(which) <= _FEW_SPLITS and len(is_used) <= _FEW_COLUMNS and _is_near_zero(problem.X):
        Z, D, whitening = problem.X.T, changes.T, np.eye(len(is_used))
    elif len(which) <= is_used.sum():  # each split is a coordinate
        Z, D, whitening = changes @ problem.X.T, np.eye(len(which)), changes.T
    else:
        Z, D, whitening = _whitened(problem, changes, np.flatnonzero(is_used))
    eta = step.whole.predictor(problem)
    return SplitFits(problem.family, Z, eta, which, step.is_solved, D, whitening=whitening)


def _is_near_zero(X: Floats) -> bool:
    """Whether no column is so far off, for its spread, that its products would lose digits."""
    sample = X[:: len(X) // 100 + 1]
    sizes, ranges = np.abs(sample).max(axis=0), np.ptp(sample, axis=0)
    return bool(np.all(sizes <= np.where(ranges > 0, _FAR_OFF * ranges, 1)))


def _whitened(problem: Problem, changes: Floats, used: Ints) -> tuple[Floats, Floats, Floats]:
    """Orthonormal coordinates, in which the bounds of the bias adjustment are tight."""
    X, centres = _centred(problem, used)
    scales, values, vectors = _spectrum(gram(X, np.ones(len(X))))
    roots = np.sqrt(np.maximum(values, _LEAST_EIGENVALUE))
    forth, changes = vectors / scales[:, None] / roots, changes[:, used]
    whitening = np.zeros((problem.X.shape[1], len(used)))
    whitening[used] = forth
    if problem.intercept is not None:
        changes[:, 0] += changes @ centres
        whitening[problem.intercept] -= centres @ forth
    return forth.T @ X.T, (vectors * scales[:, None] * roots).T @ changes.T, whitening


def _centred(problem: Problem, used: Ints) -> tuple[Floats, Floats]:
    """These columns, and what was taken from each. An intercept is the first of them."""
    X, centres = problem.X.T[used].T, np.zeros(len(used))
    if problem.intercept is not None:
        centres[1:] = X[:, 1:].mean(axis=0)
        X -= centres
    return X, centres


def _spectrum(cross: Floats) -> tuple[Floats, Floats, Floats]:
    """The scales that give it a unit diagonal, and then its eigenvalues and eigenvectors."""
    scales = np.sqrt(np.where(cross.diagonal() > 0, cross.diagonal(), 1))
    values, vectors = np.linalg.eigh(cross / scales / scales[:, None])
    return scales, values, vectors


def ranks_of(problem: Problem, is_used: Bools) -> Ints:
    """(B,): how many of each fit's (B, p) columns are independent on the problem's rows.

    That is the lasso's degrees of freedom, and is the same for all its solutions.
    """
    is_used = is_used | (np.arange(is_used.shape[1]) == problem.intercept)
    union = np.flatnonzero(is_used.any(axis=0))
    cross = gram(_centred(problem, union)[0], np.sign(problem.weights))

    def rank(columns: Bools) -> int:
        values = _spectrum(cross[np.ix_(columns, columns)])[1]
        return int(np.count_nonzero(values > NULL_EIGENVALUE * len(values)))

    if rank(np.ones(len(union), dtype=bool)) == len(union):
        return is_used.sum(axis=1)
    patterns, places = np.unique(is_used[:, union], axis=0, return_inverse=True)
    return np.array([rank(pattern) for pattern in patterns])[places.ravel()]
