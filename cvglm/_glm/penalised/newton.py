"""Newton's method for one penalised fit, with step halving and if need be a log barrier.

Reference: Lee, Sun and Saunders (2014), "Proximal Newton-type methods for minimizing composite
functions", SIAM Journal on Optimization 24.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._glm import tolerances
from cvglm._glm.descent import Objective
from cvglm._glm.linalg import gram
from cvglm._glm.newton import is_at_edge
from cvglm._glm.penalised.hessians import Hessians, MatrixHessians
from cvglm._glm.penalised.net import Strengths
from cvglm._glm.penalised.quadratic import minimise
from cvglm._glm.penalised.wide import RowHessians, Rows, is_wide
from cvglm._glm.single import Status

_CONVERGED_MOVE = 1e-11  # such a step is still taken, which leaves only rounding
_STALLED_MOVE = 1e-8  # moves below this that have stopped shrinking are rounding
# A barrier's curvature is about one over its weight. With less weight than these, the damping of
# that curvature would hold back every other direction.
_BARRIER_WEIGHTS = tuple(weight for weight in tolerances.BARRIER_WEIGHTS if weight > 5e-11)
# With many columns, lambda comes down in steps of this ratio, so that few signs change in each.
_LAMBDA_RATIO = 0.5
_MOST_LAMBDA_STEPS = 20


@dataclass(frozen=True)
class Newton:
    likelihood: Objective  # only its rows and its barrier are used
    strengths: Strengths

    def solve(self, beta: Floats, free_status: Status) -> tuple[Floats, Floats, Status]:
        """The coefficients, the slopes there, and how it ended."""
        likelihood, start = self.likelihood, beta
        if not len(beta):
            return beta, beta, Status.CONVERGED
        if free_status == Status.CONVERGED:
            for factor in self._larger_lambdas(beta):
                beta = replace(self, strengths=self.strengths.times(factor))._iterate(beta)[0]
            beta, slopes, is_converged = self._iterate(beta)
            if is_converged or not likelihood.family.is_bounded:
                return beta, slopes, Status.CONVERGED if is_converged else Status.FAILED
        return self._behind_barrier(start)

    def _larger_lambdas(self, beta: Floats) -> Floats:
        """Multiples of lambda to pass through, from the one at which no column is used."""
        likelihood, l1 = self.likelihood, self.strengths.l1
        if not is_wide(*likelihood.Z.shape) or not l1.any():
            return np.empty(0)
        score, _ = likelihood.derivatives(self._predictors(beta), observed=True)
        largest = np.max(np.abs(score @ likelihood.Z)[l1 > 0] / l1[l1 > 0])
        factors = largest * _LAMBDA_RATIO ** np.arange(1, _MOST_LAMBDA_STEPS)
        return factors[factors > 1]

    def _behind_barrier(self, beta: Floats) -> tuple[Floats, Floats, Status]:
        """Approach a minimum at the edge of the valid means from inside."""
        likelihood, slopes, reached = self.likelihood, beta, np.inf
        scale = np.full(len(likelihood.y), self._value(beta) / len(likelihood.y))
        for weight in _BARRIER_WEIGHTS:
            fenced = replace(self, likelihood=replace(likelihood, barrier=weight * scale))
            *outcome, is_converged = fenced._iterate(beta)
            if is_converged:
                (beta, slopes), reached = outcome, weight
        if reached > tolerances.ACCURATE_BARRIER:
            return beta, slopes, Status.FAILED
        is_on_edge = is_at_edge(likelihood.family, self._predictors(beta), tolerances.ON_BOUNDARY)
        return beta, slopes, Status.BOUNDARY if is_on_edge else Status.CONVERGED

    def _iterate(self, beta: Floats) -> tuple[Floats, Floats, bool]:
        likelihood, strengths, family = self.likelihood, self.strengths, self.likelihood.family
        last_move, hessians = np.inf, None
        may_hit_edge = family.is_bounded and not likelihood.barrier.size
        # Behind a barrier a move is relative to a distance from the edge, which has few digits.
        stalled = tolerances.SHORT_MOVE if likelihood.barrier.size else _STALLED_MOVE
        for _ in range(tolerances.MOST_ITERATIONS):
            eta = self._predictors(beta)
            score, curvature = likelihood.derivatives(eta, observed=True)
            slopes = score @ likelihood.Z - strengths.l2 * beta
            if may_hit_edge and is_at_edge(family, eta, tolerances.STUCK_AT_EDGE):
                break
            if hessians is None or not family.is_linear:
                hessians = self._hessians(np.maximum(curvature, 0))
            minima = minimise(hessians, beta[None], slopes[None], strengths.l1[None])
            step = minima.beta[0] - beta
            move = float(np.abs(likelihood.Z @ step / self._linear_range(eta)).max())
            if not (minima.is_found[0] and np.isfinite(move)):
                break
            if move < _CONVERGED_MOVE or last_move <= move < stalled:
                return minima.beta[0], minima.slopes[0], True
            length = 1.0 if family.is_linear else self._step_length(beta, step, eta, move)
            beta, last_move = minima.beta[0] if length == 1 else beta + length * step, move
        return beta, slopes, False

    def _step_length(self, beta: Floats, step: Floats, eta: Floats, move: float) -> float:
        """Capped and halved as in ``Objective.advance``."""
        if move < tolerances.SHORT_MOVE:
            return 1.0
        allowed = np.maximum(tolerances.LONGEST_MOVE * self._linear_range(eta), np.abs(eta))
        length = min(1.0, float((allowed / np.abs(self.likelihood.Z @ step)).min()))
        value = self._value(beta)
        while length * move >= tolerances.SHORT_MOVE and not (
            self._value(beta + length * step) <= value
        ):
            length /= 2
        return length

    def _predictors(self, beta: Floats) -> Floats:
        return self.likelihood.Z @ beta + self.likelihood.offset

    def _linear_range(self, eta: Floats) -> Floats:
        likelihood = self.likelihood
        if likelihood.family.is_linear:  # it has no scale of its own
            sizes = np.abs(likelihood.y).mean() + np.abs(likelihood.offset).mean()
            return np.full(len(eta), sizes or 1.0)
        return likelihood.family.linear_range(eta)

    def _value(self, beta: Floats) -> float:
        at_predictors = replace(
            self.likelihood, Z=self.likelihood.Z[:, :0], offset=self._predictors(beta)
        )
        return at_predictors.at(beta[:0]).value / 2 + float(self.strengths.value(beta))

    @cached_property
    def _rows(self) -> Rows:
        return Rows(self.likelihood.Z.T)

    def _hessians(self, curvature: Floats) -> Hessians:
        Z, ridges = self.likelihood.Z, self.strengths.l2[None]
        if is_wide(*Z.shape):
            return RowHessians(ridges, self._rows, np.zeros(1, dtype=int), curvature[None])
        return MatrixHessians(ridges, gram(Z, curvature)[None])
