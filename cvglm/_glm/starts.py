"""Where the iterations start: from the responses, from a sample of rows, or from another fit."""

from dataclasses import replace

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._common.coded import CodedMatrix, take_rows
from cvglm._glm.descent import Objective, Point
from cvglm._glm.fisher import fisher_scoring
from cvglm._glm.linalg import gram, solve_downhill
from cvglm._glm.single import Fit, Status
from cvglm._glm.tolerances import (
    MANY_ROWS,
    POOR_START,
    ROWS_FOR_ONE_MAXIMUM,
    SAME_MAXIMUM_MOVE,
    WILD_DEVIANCE,
)
from cvglm._glm.training import TrainingSet

_LEAST_STRIDE = 5  # a larger share of the rows would save less than it costs
_RARE_COLUMN = 200  # sampled rows; with fewer, the column's coefficient would be a poor guess


def cold_start(objective: Objective) -> Point | None:
    """R's first iterate if it is valid and not wild, else a point near the constant fit.

    ``None`` means that no coefficients give valid means.
    """
    family, Z, offset = objective.family, objective.Z, objective.offset
    eta = family.link.predictor(family.variance.starting_means(objective.y, objective.weights))
    level = _typical_predictor(objective)
    # Regress the working response on the columns, under the working weights. A response that the
    # link cannot take makes these coefficients NaN, and their deviance infinite.
    score, curvature = objective.derivatives(eta, observed=False)
    hessian = gram(Z, curvature) + objective.penalty
    first = objective.at(solve_downhill(hessian, Z.T @ (score + curvature * (eta - offset))))
    if first.value < WILD_DEVIANCE * _deviance_at(objective, level):
        return first
    nearest = solve_downhill(gram(Z, np.ones(len(Z))), Z.T @ (level - offset))
    points = [first, objective.at(nearest)]
    if family.is_bounded and all(point.value == np.inf for point in points):
        points.append(objective.at(_deepest_coefficients(objective, float(level[0]))))
    best = min(points, key=lambda point: point.value)
    return best if best.value < np.inf else None


def _typical_predictor(objective: Objective) -> Floats:
    """(1,): the predictor of the average starting mean, among those that the link accepts."""
    family, weights = objective.family, objective.weights
    means = family.variance.starting_means(objective.y, weights)
    weights = weights * ((means > family.means[0]) & (means < family.means[1]))
    typical = weights @ means / weights.sum() if weights.any() else 0.5
    return family.link.predictor(np.array([typical]))


def _deviance_at(objective: Objective, level: Floats) -> float:
    return float(objective.weights @ objective.family.deviance(objective.y, level))


def _deepest_coefficients(objective: Objective, level: float) -> Floats:
    """The coefficients that keep all predictors furthest inside the domain, up to ``level``.

    This is a linear programme in the coefficients and the margin. Both are scaled to be near 1,
    because the programme's solver has absolute tolerances.
    """
    from scipy.optimize import linprog
    from scipy.sparse import csr_array, hstack, vstack

    Z, (n, rank) = objective.Z, objective.Z.shape
    Z = Z.sparse() if isinstance(Z, CodedMatrix) else csr_array(Z)
    edges = zip((-1, 1), objective.family.domain, strict=True)
    sides = [(sign, edge) for sign, edge in edges if np.isfinite(edge)]
    depth = min(abs(level - edge) for _, edge in sides)
    scale = abs(Z).max(axis=0).toarray().ravel() if rank else np.empty(0)
    scale[scale == 0] = 1  # a penalised column stays in the basis even if these rows lack it
    solution = linprog(
        -np.eye(1, rank + 1, rank)[0],
        vstack([hstack([Z.multiply(sign / scale), np.ones((n, 1))]) for sign, _ in sides]),
        np.concatenate([sign * (edge - objective.offset) / depth for sign, edge in sides]),
        bounds=[(None, None)] * rank + [(None, 1)],
    )
    return np.zeros(rank) if solution.x is None else solution.x[:rank] * depth / scale


def start_from_sample(objective: Objective) -> Point | None:
    """On very many rows, a rough fit to a systematic sample, which saves the early iterations."""
    stride = len(objective.y) // MANY_ROWS
    if stride < _LEAST_STRIDE or isinstance(objective.Z, CodedMatrix):  # most levels are rare
        return None
    stands_for = np.zeros(len(objective.y))  # how many rows each sampled row represents
    stands_for[::stride] = stride
    for column in np.flatnonzero(np.count_nonzero(objective.Z[::stride], axis=0) < _RARE_COLUMN):
        stands_for[objective.Z[:, column] != 0] = 1  # a rare level is taken whole
    rows = np.flatnonzero(stands_for)
    sample = replace(
        objective,
        Z=take_rows(objective.Z, rows),
        y=objective.y[rows],
        weights=(objective.weights * stands_for)[rows],
        offset=objective.offset[rows],
    )
    start = cold_start(sample) if 2 * len(rows) < len(stands_for) else None
    if start is None:
        return None
    rough = fisher_scoring(sample, start)
    point = objective.at(rough.beta)
    if not point.value < POOR_START * rough.value:  # the sample missed something important
        return None
    _, hessian = sample.step(rough, observed=False)
    step, _ = objective.step(point, observed=False, hessian=hessian)
    return objective.advance(point, step, objective.move(point, step))


def start_from_fit(training: TrainingSet, fit: Fit) -> Point | None:
    """The coefficients of a fit to similar rows of the same problem, if they are a safe start."""
    if fit.status != Status.CONVERGED:
        return None
    objective = training.objective
    if fit.basis is training.basis:  # the same rows, at another value of theta
        point, worst = objective.at(fit.beta), np.inf
    else:
        point = objective.at(_on_own_basis(training, fit))
        worst = POOR_START * _deviance_at(objective, _typical_predictor(objective))
    return point if point.value < worst else None


def is_the_cold_maximum(objective: Objective, start: Point, beta: Floats) -> bool:
    """Whether a cold start would reach the same maximum, ``beta``, as another fit's ``start`` did.

    A likelihood that is not concave may have several. The answer is then the cold one, as in R.
    """
    if len(start.eta) >= ROWS_FOR_ONE_MAXIMUM and (
        objective.family.is_convex_for(objective.y)
        or objective.move(start, beta - start.beta) < SAME_MAXIMUM_MOVE
    ):
        return True
    ends = (start.eta, objective.Z @ beta + objective.offset)
    return all(objective.derivatives(eta, observed=True)[1].min() >= 0 for eta in ends)


def _on_own_basis(training: TrainingSet, fit: Fit) -> Floats:
    """(rank,): the fit's coefficients on the training set's basis, less any on aliased columns."""
    basis, centred = training.basis, fit.basis.transform @ fit.beta
    if (intercept := training.problem.intercept) is not None:
        centred[intercept] += (basis.centre - fit.basis.centre) @ centred
    return basis.coordinates(centred)
