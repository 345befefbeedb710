"""Fits many subsets at once by Newton's method, with no safeguards. It says which to trust."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._families import Family
from cvglm._glm.linalg import gram
from cvglm._selection.columns import TermColumns

_MOST_ITERATIONS = 12  # a fit that needs more is probably separated
_JITTER = 1e-13  # on a unit diagonal: it lets a singular Hessian through Cholesky's method
MOST_INFLATION = 1e7  # a larger variance inflation factor leaves too few digits


@dataclass(frozen=True)
class Rows:
    """The data, as these fits read them."""

    family: Family
    columns: Floats  # (p + 1, n), the last of which is zeros
    y: Floats  # (n,), as are the next two
    weights: Floats
    offset: Floats

    @classmethod
    def of(cls, terms: TermColumns) -> "Rows":
        problem = terms.problem
        y, weights, offset = problem.y, problem.weights, problem.offset
        if problem.family.is_linear:
            y, offset = y - offset, np.zeros(len(y))
            if problem.intercept is not None:
                y -= weights @ y / weights.sum()
        return cls(problem.family, terms.standardised(), y, weights, offset)

    def condensed(self) -> "Rows":
        """A few rows with the same cross-products, which are all that a linear model needs."""
        stacked = np.vstack([self.columns[:-1], self.y])
        cross = gram(stacked.T, self.weights)
        if len(self.y) <= len(cross) or not np.isfinite(cross).all():
            return self
        sizes = np.sqrt(cross.diagonal()) + 1e-300
        values, vectors = np.linalg.eigh(cross / sizes / sizes[:, None])
        root = vectors * np.sqrt(values.clip(0)) * sizes[:, None]
        zeros = np.zeros(len(root))
        return Rows(self.family, np.vstack([root[:-1], zeros]), root[-1], zeros + 1, zeros)

    @cached_property
    def cold_start(self) -> tuple[Floats, Floats]:
        means = self.family.variance.starting_means(self.y, self.weights)
        return self.normal_equations(self.family.link.predictor(means), slice(None))

    def normal_equations(self, eta: Floats, used: Ints | slice) -> tuple[Floats, Floats]:
        """Of a step of Fisher scoring from these predictors, on some of the columns."""
        score, curvature = self.family.derivatives(self.y, eta, observed=False)
        columns, working = self.columns[used], curvature * (eta - self.offset) + score
        return gram(columns.T, self.weights * curvature), columns @ (self.weights * working)


@dataclass(frozen=True)
class SubsetFits:
    """``B`` fits, each padded to ``q`` columns."""

    places: Ints  # (B, q): among the rows' columns
    X: Floats  # (B, q, n)
    beta: Floats  # (B, q)
    eta: Floats  # (B, n), as are the next two, which are weighted
    score: Floats
    curvature: Floats
    deviances: Floats
    whitening: Floats  # (B, q, q): the inverse root of the Hessian
    inflation: Floats  # (B,): the largest variance inflation factor
    step_length: Floats  # (B,): of the next Newton step, whitened

    @cached_property
    def Z(self) -> Floats:
        """(B, q, n): the whitened design."""
        return self.whitening @ self.X

    @cached_property
    def squared_norms(self) -> Floats:
        """(B, n): of the rows of the whitened design."""
        return np.einsum("bqn,bqn->bn", self.Z, self.Z)


def fit_subsets(
    rows: Rows, columns: Bools, weights: Floats, start: Floats | None, tolerance: float
) -> SubsetFits:
    """``columns`` is (B, p), ``weights`` (n,) or (B, n), and ``start`` has p + 1 coefficients.

    ``tolerance`` is on the whitened length of the next step, over a small dispersion's root.
    """
    family, p = rows.family, columns.shape[1]
    places = np.sort(np.where(columns, np.arange(p), p), axis=1)
    places = places[:, : max(1, columns.sum(axis=1).max())]
    is_padding, own = places == p, places
    if start is None or family.is_linear:
        cross, right = rows.cold_start
    else:
        used = np.flatnonzero(np.append(columns.any(axis=0), True))
        cross, right = rows.normal_equations(start @ rows.columns + rows.offset, used)
        own = np.searchsorted(used, places)
    whitening, inflation = whitenings(cross[own[:, :, None], own[:, None]], is_padding)
    X, beta = rows.columns[places], np.zeros(places.shape)
    step = (whitening @ right[own][:, :, None])[:, :, 0]
    for _ in range(_MOST_ITERATIONS):
        beta += (step[:, None] @ whitening)[:, 0]
        eta = (beta[:, None] @ X)[:, 0] + rows.offset
        if family.is_linear:
            score, curvature = (rows.y - eta) * weights, np.broadcast_to(weights, eta.shape)
        else:
            score, curvature = family.derivatives(rows.y, eta, observed=True)
            score, curvature = score * weights, np.maximum(curvature, 0) * weights
            weighted = X * np.sqrt(curvature)[:, None]
            whitening, inflation = whitenings(weighted @ weighted.swapaxes(1, 2), is_padding)
        step = (whitening @ (X @ score[:, :, None]))[:, :, 0]
        squared_length = np.einsum("bq,bq->b", step, step)
        if family.is_linear:
            break
        dispersion = np.einsum("bn,bn->b", score, score) / curvature.sum(axis=1)
        is_moving = squared_length > tolerance**2 * np.minimum(dispersion, 1)
        if not (is_moving & (inflation < MOST_INFLATION)).any():
            break
    deviances = family.deviance(rows.y, eta) * weights
    if family.is_bounded:
        inflation[~family.is_valid(eta).all(axis=1)] = np.inf
    return SubsetFits(
        places, X, beta, eta, score, curvature, deviances, whitening, inflation, squared_length**0.5
    )


def whitenings(hessians: Floats, is_padding: Bools | bool = False) -> tuple[Floats, Floats]:
    """``W`` with ``W.T @ W`` the inverse of each matrix, and its largest variance inflation."""
    diagonal = np.arange(hessians.shape[1])
    sizes = np.sqrt(hessians[:, diagonal, diagonal] + is_padding)
    hessians = hessians / (sizes[:, :, None] * sizes[:, None])
    is_finite = np.isfinite(hessians.sum(axis=(1, 2)))
    hessians[~is_finite] = 0  # one bad matrix would fail the whole stack
    hessians[:, diagonal, diagonal] = 1 + _JITTER * len(diagonal)
    inverses = np.linalg.inv(np.linalg.cholesky(hessians))
    inflation = np.einsum("bij,bij->bj", inverses, inverses).max(axis=1)
    return inverses / sizes[:, None], np.where(is_finite, inflation, np.inf)
