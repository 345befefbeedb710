"""Every leave-one-out fold at one lambda, from the fit on all rows at that lambda.

Each fold standardises by its own rows, which only changes the strength of the penalty on each
column. It steps on expanded slopes, and then on exact ones unless a bound shows that it is there.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._glm.linalg import quadratic_forms
from cvglm._glm.penalised.centred import Centred
from cvglm._glm.penalised.downdate import Downdates
from cvglm._glm.penalised.expansion import Neighbourhood, lengths
from cvglm._glm.penalised.hessians import DAMPING
from cvglm._glm.penalised.net import EXCLUDED, ElasticNet, Strengths, means_and_spreads
from cvglm._glm.penalised.ties import NULL_EIGENVALUE
from cvglm._glm.penalised.together import RATIO_MARGIN, have_usual_sizes, tolerance
from cvglm._glm.shortcuts.taylor import BOUND_TOLERANCE, RANGE

# A fold must keep this share of each column's variance, and of the Hessian in every direction.
# Otherwise what is left by subtracting its row has few digits, or its solutions may differ.
_LEAST_SHARE = 1e-3
_MOST_STEPS = 15

Slopes = Callable[[Ints, Floats], Floats]


class LeaveOneOut:
    def __init__(self, design: Centred, net: ElasticNet, aliased: Ints, rows: Ints) -> None:
        """``rows`` are those that the folds leave out."""
        problem = design.problem
        self.design, self.rows, self.weights = design, rows, problem.weights / problem.weights.sum()
        spreads, is_sound = self._spreads(design.Z.T, is_centred=True)
        response = np.ones((len(rows), 1))
        if problem.family.is_linear:
            residuals = (problem.y - design.offset)[:, None]
            response, keeps = self._spreads(residuals, is_centred=problem.intercept is not None)
            is_sound &= keeps
        self.is_sound = is_sound
        self.strengths = net.strengths(spreads, response).times(1 - self.weights[rows, None])
        self.strengths.l1[:, aliased] = EXCLUDED

    def _spreads(self, X: Floats, *, is_centred: bool) -> tuple[Floats, Bools]:
        """(B, columns): the standard deviations without each row, and whether they are sound."""
        means, spreads = means_and_spreads(X, self.weights)
        shares = self.weights[self.rows, None]
        if is_centred:
            squares, lost = spreads**2, shares / (1 - shares) * (X[self.rows] - means) ** 2
        else:
            squares, lost = spreads**2 + means**2, shares * X[self.rows] ** 2
        lost[:, squares == 0] = 0
        is_sound = np.all(lost <= (1 - _LEAST_SHARE) * squares, axis=1)
        is_sound &= have_usual_sizes(spreads[None])
        return np.sqrt(np.abs(squares - lost) / (1 - shares)), is_sound

    def solve(
        self, lam: float, beta: Floats, whole: Strengths, workers: Workers
    ) -> tuple[Floats, Bools]:
        """(B, p) coefficients, and which are certified. ``beta`` and ``whole`` are on all rows."""
        design, problem = self.design, self.design.problem
        eta = beta @ design.Z + design.offset
        near = Neighbourhood(problem.family, design.Z, problem.y, self.weights, eta)
        anchor = _Anchor(near, beta, whole)
        fits, is_solved = np.empty((len(self.rows), len(beta))), np.zeros(len(self.rows), bool)
        fits[:] = beta
        if np.isfinite(near.hessian).all():
            is_left_out = self.weights[self.rows] > 0  # without a weightless row, nothing changes
            is_solved[~is_left_out] = True
            is_tame = anchor.leverages[self.rows] < 1 - _LEAST_SHARE
            wanted = np.flatnonzero(is_left_out & is_tame & self.is_sound)
            blocks = [wanted[part] for part in chunks(len(wanted), max(256, TILE // len(beta)))]
            answers = workers.map(_solve_block, (self, anchor, lam), blocks, Stage.MOMENTS)
            for block, answer in zip(blocks, answers, strict=True):
                fits[block], is_solved[block] = answer
        return fits, is_solved


@dataclass(frozen=True)
class _Anchor:
    near: Neighbourhood
    beta: Floats
    strengths: Strengths

    @cached_property
    def hessian(self) -> Floats:
        return self.near.hessian + np.diag(self.strengths.l2)

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        """The eigenvalues on the columns that any fold may use, and a root of the inverse."""
        is_usable = ~self.strengths.is_excluded
        scales = is_usable / np.sqrt(self.hessian.diagonal() + 1e-200)
        values, vectors = np.linalg.eigh(self.hessian * scales * scales[:, None])
        return values, scales[:, None] * vectors / np.sqrt(np.abs(values) + DAMPING)

    @cached_property
    def least_rate(self) -> float:
        """The share of a step that the damping may hold back."""
        values = self._spectrum[0]
        return DAMPING / values[values > NULL_EIGENVALUE * len(values)].min(initial=1.0)

    @cached_property
    def inverse_diagonal(self) -> Floats:
        return np.square(self._spectrum[1]).sum(axis=1)

    @cached_property
    def squared_norms(self) -> Floats:
        """(n,): of the whitened rows."""
        Z, root = self.near.Z, self._spectrum[1]
        parts = (np.square(root.T @ Z[:, rows]).sum(axis=0) for rows in chunks(Z.shape[1]))
        return np.concatenate(list(parts))

    @cached_property
    def leverages(self) -> Floats:
        return self.near.derivatives[1] * self.squared_norms

    @cached_property
    def sensitivities(self) -> Floats:
        """(n,): how many linear ranges a displacement of length one can move each predictor.

        A linear model has no range of its own, so it takes the size of its residuals.
        """
        near = self.near
        if not near.family.is_linear:
            return np.sqrt(self.squared_norms) / near.linear_range
        size = np.abs(near.derivatives[0]).sum()
        return np.sqrt(self.squared_norms) / (min(size, 1.0) or 1.0)

    @cached_property
    def most_sensitive(self) -> float:
        return float(self.sensitivities[self.near.weights > 0].max())

    @cached_property
    def remainder(self) -> Floats:
        return self.near.remainder_matrix(self.squared_norms)


def _solve_block(shared: tuple[LeaveOneOut, _Anchor, float], block: Ints) -> tuple[Floats, Bools]:
    solver, anchor, lam = shared
    folds, near = (
        _Folds(anchor, solver.rows[block], solver.strengths[block].times(lam)),
        anchor.near,
    )
    every = np.arange(len(block))
    if near.family.is_linear:
        return folds.beta, folds.converge(near.first_order, every)
    folds.step(near.first_order, every)
    is_solved = np.zeros(len(block), dtype=bool)
    if near.is_worth_expanding:
        folds.step(near.second_order, every)
        if (is_near := folds.is_within_bound()).any():
            is_solved = folds.converge(near.second_order, every[is_near]) & folds.is_within_bound()
    return folds.beta, is_solved | folds.converge(near.exact, every[~is_solved])


class _Folds:
    """A block of folds on their way from the fit on all rows."""

    def __init__(self, anchor: _Anchor, rows: Ints, strengths: Strengths) -> None:
        near, whole = anchor.near, anchor.strengths
        self._anchor, self._rows, self._strengths = anchor, rows, strengths
        self.beta = np.tile(anchor.beta, (len(rows), 1))
        removed = near.Z.T[rows] * np.sqrt(near.derivatives[1][rows, None])
        face, signs = (anchor.beta != 0) | (whole.l1 == 0), np.sign(anchor.beta) * (whole.l1 > 0)
        self._downdates = Downdates(anchor.hessian, face, signs, removed)
        self._rests = 1 - anchor.leverages[rows]
        # How far the Hessian that the steps use is from a fold's own, apart from its displacement.
        self._mismatches = np.full(len(rows), anchor.least_rate)
        if whole.l2.any():
            gaps = np.abs(strengths.l2 - whole.l2)
            largest = (gaps / np.where(whole.l2 > 0, whole.l2, np.inf)).max(axis=1)
            self._mismatches += np.minimum(largest, gaps @ anchor.inverse_diagonal)

    def step(self, slopes_of: Slopes, folds: Ints) -> Floats:
        """Take one step, and give its length."""
        own = slice(None) if len(folds) == len(self._rows) else folds
        beta, strengths = self.beta[own], self._strengths[own]
        slopes = slopes_of(self._rows[own], beta - self._anchor.beta) - strengths.l2 * beta
        steps = self._downdates.steps(folds, beta, slopes, strengths.l1)
        self.beta[own] += steps
        return lengths(steps, self._anchor.hessian)

    def converge(self, slopes_of: Slopes, folds: Ints) -> Bools:
        """(B,): those of ``folds`` whose left-out row has under the tolerance still to move."""
        anchor, is_solved = self._anchor, np.zeros(len(self._rows), dtype=bool)
        last = np.zeros(len(folds))
        allowed = tolerance(anchor.near.family, len(anchor.near.y))
        for _ in range(_MOST_STEPS):
            if not len(folds):
                break
            sizes, rates = self.step(slopes_of, folds), self._mismatches[folds]
            if not anchor.near.family.is_linear:  # a row's curvature changes by about its move
                moved = lengths(self.beta[folds] - anchor.beta, anchor.hessian)
                rates = rates + moved * anchor.most_sensitive
            rates = np.fmin(rates / self._rests[folds], RATIO_MARGIN * sizes / last)
            moves = sizes * anchor.sensitivities[self._rows[folds]]
            is_done = moves * np.minimum(rates, 1) < allowed * np.maximum(1 - rates, 0.01)
            is_solved[folds] = is_done
            goes_on = ~is_done & ((sizes < last) | (last == 0)) & np.isfinite(sizes)
            folds, last = folds[goes_on], sizes[goes_on]
        return is_solved

    def is_within_bound(self) -> Bools:
        """(B,): whether what the expansion leaves out cannot show at the left-out row."""
        anchor = self._anchor
        D = self.beta - anchor.beta
        sizes = lengths(D, anchor.hessian)
        bounds = anchor.sensitivities[self._rows] * sizes * quadratic_forms(D, anchor.remainder)
        return (bounds < BOUND_TOLERANCE * self._rests) & (sizes * anchor.most_sensitive < RANGE)
