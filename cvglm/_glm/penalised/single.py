"""The safeguarded solver for one penalised fit, on columns that its own rows standardise."""

from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._glm.descent import Objective
from cvglm._glm.dispatch import fit_model
from cvglm._glm.linalg import gram
from cvglm._glm.penalised.fit import PenalisedFit, on_all_columns
from cvglm._glm.penalised.net import ElasticNet, Strengths, means_and_spreads, response_spread
from cvglm._glm.penalised.newton import Newton
from cvglm._glm.penalised.ties import least_norm, usable_columns
from cvglm._glm.problem import Problem
from cvglm._glm.single import Fit, Status, directions_along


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
    found, slopes, status = Newton(likelihood, strengths).solve(start, free_fit.status)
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
