"""The safeguarded solver for one penalised fit: Newton's method with step halving.

Reference: Lee, Sun and Saunders (2014), "Proximal Newton-type methods for minimizing composite
functions", SIAM Journal on Optimization 24.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._glm import tolerances
from cvglm._glm.descent import Objective
from cvglm._glm.dispatch import fit_model
from cvglm._glm.linalg import gram
from cvglm._glm.newton import is_at_edge
from cvglm._glm.penalised.fit import PenalisedFit, on_all_columns
from cvglm._glm.penalised.hessians import Hessians, MatrixHessians
from cvglm._glm.penalised.net import ElasticNet, Strengths, means_and_spreads, response_spread
from cvglm._glm.penalised.quadratic import minimise
from cvglm._glm.penalised.ties import least_norm, usable_columns
from cvglm._glm.penalised.wide import RowHessians, Rows, is_wide
from cvglm._glm.problem import Problem
from cvglm._glm.single import Fit, Status, directions_along

_CONVERGED_MOVE = 1e-11  # such a step is still taken, which leaves only rounding
_STALLED_MOVE = 1e-8  # moves below this that have stopped shrinking are rounding
# A barrier's curvature is about one over its weight. With less weight than these, the damping of
# that curvature would hold back every other direction.
_BARRIER_WEIGHTS = tuple(weight for weight in tolerances.BARRIER_WEIGHTS if weight > 5e-11)
# With many columns, lambda comes down in steps of this ratio, so that few signs change in each.
_LAMBDA_RATIO = 0.5
_MOST_LAMBDA_STEPS = 20


def fit_free_columns(problem: Problem, net: ElasticNet, training: Bools) -> tuple[Problem, Fit]:
    """The fit at an infinite lambda, and its own problem."""
    X = np.asfortranarray(problem.X[:, net.is_free])
    free = replace(problem, X=X, penalty=np.zeros(X.shape[1]))
    return free, fit_model(free, training)


def fit_penalised(problem: Problem, net: ElasticNet, lam: float, training: Bools) -> PenalisedFit:
    """Fit the ``training`` rows, from the fit of the free columns alone."""
    problem = problem.restricted(training & (problem.weights > 0))
    total = problem.weights.sum()
    means, spreads = means_and_spreads(problem.X, problem.weights / total)
    scales, response = np.where(spreads > 0, spreads, 1.0), 1.0
    if problem.family.is_linear:
        residuals, has_intercept = problem.y - problem.offset, problem.intercept is not None
        response = response_spread(residuals, problem.weights / total, has_intercept=has_intercept)
    columns = _Columns(
        net,
        np.where(net.is_free | (problem.intercept is None), 0.0, means),
        scales,
        net.sizes(spreads / scales, scales),
        net.strengths(spreads / scales, response, scales).times(lam * total),
    )
    _, free_fit = fit_free_columns(problem, net, np.ones(len(problem.y), dtype=bool))
    return _fit_from(free_fit, problem, columns)


@dataclass(frozen=True)
class _Columns:
    """How the training rows standardise the columns, and the penalty on them after that."""

    net: ElasticNet
    centres: Floats
    scales: Floats
    sizes: Floats
    strengths: Strengths


def _fit_from(free_fit: Fit, problem: Problem, columns: _Columns) -> PenalisedFit:
    """Only the free columns can separate rows, so their own fit shows which rows those are."""
    is_free = columns.net.is_free
    beta, status, finite = np.zeros(len(is_free)), free_fit.status, None
    free = replace(problem, X=problem.X[:, is_free])
    if free_fit.finite is not None and free_fit.escape is not None:
        staying = problem.restricted(
            directions_along(free_fit.finite.basis.escapes(free.X), free_fit.escape) == 0
        )
        finite = _fit_from(free_fit.finite, staying, columns)
        status = Status.FAILED if finite.status == Status.FAILED else status
    elif status in (Status.CONVERGED, Status.BOUNDARY):
        beta, status = _coefficients(free_fit, problem, columns)
    else:
        beta[is_free] = free_fit.coefficients(free)
    return PenalisedFit(
        problem.family,
        on_all_columns(free_fit.basis, is_free),
        beta,
        status,
        finite=finite,
        escape=free_fit.escape,
        is_free=is_free,
        ridges=columns.strengths.l2 * columns.scales * columns.scales,
    )


def _coefficients(free_fit: Fit, problem: Problem, columns: _Columns) -> tuple[Floats, Status]:
    """Solves on the free columns' basis, followed by the penalised columns, standardised."""
    is_free, basis, rank = columns.net.is_free, free_fit.basis, len(free_fit.beta)
    shrunk = np.flatnonzero(~is_free & ~columns.strengths.is_excluded)
    Z = np.empty((len(problem.y), rank + len(shrunk)), order="F")
    Z[:, :rank] = basis.apply(problem.X[:, is_free])
    np.subtract(problem.X.T[shrunk].T, columns.centres[shrunk], out=Z[:, rank:])
    Z[:, rank:] /= columns.scales[shrunk]

    def after_free(values: Floats) -> Floats:
        return np.append(np.zeros(rank), values[shrunk])

    strengths = Strengths(after_free(columns.strengths.l1), after_free(columns.strengths.l2))
    unused = np.empty((0, 0))
    likelihood = Objective(Z, problem.y, problem.weights, problem.offset, unused, problem.family)
    start = np.append(free_fit.beta, np.zeros(len(shrunk)))
    found, slopes, status = _Newton(likelihood, strengths).solve(start, free_fit.status)
    if status != Status.FAILED and not strengths.l2.any():
        usable = np.flatnonzero(usable_columns(found, slopes, strengths.l1))
        cross, sizes = gram(Z[:, usable], problem.weights), after_free(columns.sizes)[usable]
        found[usable] = least_norm(cross, found[usable], np.sign(slopes[usable]), sizes)
    beta = np.zeros(len(is_free))
    beta[is_free] = basis.coefficients(basis.transform @ found[:rank], problem.intercept)
    beta[shrunk] = found[rank:] / columns.scales[shrunk]
    if problem.intercept is not None:
        beta[problem.intercept] -= columns.centres @ beta
    return beta, status


@dataclass(frozen=True)
class _Newton:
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
