"""The safeguarded solver: one fit, from a cold start, that says how it ended."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._families import Family
from cvglm._families.links import Logit
from cvglm._glm.basis import Basis, find_basis
from cvglm._glm.descent import Objective, Point
from cvglm._glm.linalg import gram
from cvglm._glm.problem import Problem

_R_ITERATIONS, _R_EPSILON = 25, 1e-8  # glm.control()
_MOST_ITERATIONS = 200
_STALE_DRIFT = 0.02
_CONVERGED = 1e-10  # in units: what is left after a step, unless rounding stalls it first
_BARRIERS = 10.0 ** -np.arange(2, 13)
_WARM_UP_ROWS = 20_000


class Status(IntEnum):
    CONVERGED = 0
    SEPARATED = 1  # some predictors are infinite at the maximum
    BOUNDARY = 2  # some training means are at the edge of their range
    FAILED = 3


@dataclass(frozen=True)
class Fit:
    family: Family
    basis: Basis
    beta: Floats
    status: Status
    # Under quasi-separation: the fit of the rows that stay finite, and the direction in its
    # null space along which the others leave. ``beta`` is then where R would stop.
    finite: "Fit | None" = None
    escape: Floats | None = None
    hessian: Floats | None = None  # kept for a linear model, where it is constant

    def predictor(self, problem: Problem) -> Floats:
        if self.finite is None:
            parts = chunks(len(problem.y), TILE)
            eta = np.concatenate([self.basis.apply(problem.X[rows]) @ self.beta for rows in parts])
            return eta + problem.offset
        directions = self.directions(problem.X)
        return np.where(directions, self.family.limit(directions), self.finite.predictor(problem))

    def coefficients(self, problem: Problem) -> Floats:
        """On the problem's columns. An infinite one is just large enough to reach the limit."""
        if self.finite is None or self.escape is None:
            return self.basis.coefficients(self.basis.transform @ self.beta, problem.intercept)
        basis, finite = self.finite.basis, self.finite.coefficients(problem)
        heading = basis.coefficients(basis.null @ self.escape, problem.intercept)
        directions = self.directions(problem.X)
        X = problem.X[directions != 0]
        gaps = (self.family.limit(directions) - problem.offset)[directions != 0] - X @ finite
        return finite + heading * (gaps / (X @ heading)).max()

    def directions(self, X: Floats) -> Floats:
        """+1 or -1 for the rows whose predictor is infinite, and 0 for the rest."""
        if self.finite is None or self.escape is None:
            return np.zeros(len(X))
        escapes = self.finite.basis.escapes(X)
        moves = escapes @ self.escape
        return np.sign(moves) * (np.abs(moves) > 1e-6 * (np.abs(escapes) @ np.abs(self.escape)))


def fit_fixed_family(
    problem: Problem, training: Bools, leading: Ints | None = None, start: Fit | None = None
) -> Fit:
    """Fit the ``training`` rows. The other arguments are as in ``fit_model``."""
    problem = problem.restricted(training & (problem.weights > 0))
    family = problem.family
    basis = find_basis(problem, problem.weights, leading)
    Z = basis.apply(problem.X)
    objective = Objective(
        Z, problem.y, problem.weights, problem.offset, basis.penalty(problem), family
    )
    fit = Fit(family, basis, np.zeros(Z.shape[1]), Status.FAILED)
    if family.is_linear:
        is_known = basis.is_identity and np.all(problem.weights == 1)
        hessian = (basis.cross if is_known else gram(Z, problem.weights)) + objective.penalty
        return replace(
            fit, beta=objective.least_squares(hessian), status=Status.CONVERGED, hessian=hessian
        )
    directions = family.escape_directions(problem.y)
    if start is not None and (given := _given_start(objective, problem, basis, start)):
        _, ending = _newton(objective, given, problem, directions, fit, leading)
        if ending is not None and ending.status == Status.CONVERGED:
            return ending
    warm = _warm_start(objective)
    cold = warm or objective.start()
    if cold is None:
        return fit
    may_climb = bool(directions.all()) and not family.is_bounded  # it may separate completely
    point = warm or _score_as_r_does(objective, cold, may_climb=may_climb)
    point, ending = _newton(
        objective, point, problem, directions, replace(fit, beta=point.beta), leading
    )
    if ending is not None:
        return ending
    if not family.is_bounded:
        return fit
    return _fit_on_boundary(objective, cold, problem, directions, fit, leading)


def _given_start(objective: Objective, problem: Problem, basis: Basis, start: Fit) -> Point | None:
    """The coefficients of another fit, if they are a safe start and beat the constant fit."""
    if start.status != Status.CONVERGED:
        return None
    centred = start.basis.transform @ start.beta
    if problem.intercept is not None:
        centred[problem.intercept] += (basis.centre - start.basis.centre) @ centred
    point = objective.at(np.linalg.solve(basis.transform[basis.kept], centred[basis.kept]))
    family, y, weights = objective.family, objective.y, objective.weights
    level = family.link.predictor(np.array([weights @ y / weights.sum()]))
    if not point.value < 2 * weights @ family.deviance(y, level):
        return None
    # On few rows, a likelihood that is not concave may have another maximum than the nearest.
    if len(y) < 100 and objective.derivatives(point.eta, observed=True)[1].min() < 0:
        return None
    return point


def _warm_start(objective: Objective) -> Point | None:
    """On many rows, the early iterations need only a sample of them."""
    stride = len(objective.y) // _WARM_UP_ROWS
    if stride < 5 or objective.family.is_bounded:
        return None
    o = objective
    share = np.zeros(len(o.y))
    share[::stride] = stride
    for column in np.flatnonzero(np.count_nonzero(o.Z[::stride], axis=0) < 200):
        share[o.Z[:, column] != 0] = 1  # a rare level is taken whole
    rows = np.flatnonzero(share)
    Z, weights = o.Z.T.take(rows, axis=1).T, (o.weights * share)[rows]
    sample = replace(o, Z=Z, y=o.y[rows], weights=weights, offset=o.offset[rows])
    start = sample.start() if 2 * len(rows) < len(share) else None
    if start is None:
        return None
    rough = _score_as_r_does(sample, start)
    point = objective.at(rough.beta)
    # A sample that is separated, or that misses something important, is no guide.
    if rough.value < 1e-3 * start.value or not point.value < 2 * rough.value:
        return None
    step, _ = objective.step(point, observed=False, hessian=sample.step(rough, observed=False)[1])
    better = objective.at(point.beta + step)
    return better if better.value < point.value else point


def _score_as_r_does(objective: Objective, start: Point, *, may_climb: bool = False) -> Point:
    """Fisher scoring to R's stop rule: where separated data have no maximum, this is the answer.

    R takes a step even if it is uphill. With ``may_climb`` so do we, if the path ends lower.
    """
    point, lowest = start, start.value
    for _ in range(_R_ITERATIONS - 1):
        seen = replace(point, eta=_saturated(objective.family, point.eta)) if may_climb else point
        step, _ = objective.step(seen, observed=False)
        move = objective.move(point, step)
        after = (
            objective.at(point.beta + step) if may_climb else objective.advance(point, step, move)
        )
        if after is None:
            break
        before, point, lowest = point, after, min(lowest, after.value)
        change = abs(point.value - before.value)
        if move < 0.01 or not change >= _R_EPSILON * (abs(point.value) + 0.1) or change == np.inf:
            break
    return _score_as_r_does(objective, start) if may_climb and point.value > lowest else point


def _saturated(family: Family, eta: Floats) -> Floats:
    """Under the logit, R weighs a row that is all but certain as if it were at the limit."""
    return np.where(np.abs(eta) > 30, family.limit(eta), eta) if family.link == Logit() else eta


def _newton(
    objective: Objective,
    point: Point,
    problem: Problem,
    directions: Floats,
    fit: Fit,
    leading: Ints | None,
) -> tuple[Point, Fit | None]:
    """Run to a maximum or to proof that there is none. Give no fit where neither is reached."""
    previous, drift, hessian, family = np.inf, np.inf, None, objective.family
    for _ in range(_MOST_ITERATIONS):
        # On many rows the Hessian is the dear part, and after short steps it has hardly changed.
        if drift > _STALE_DRIFT or len(point.eta) < _WARM_UP_ROWS:
            drift, hessian = 0.0, None
        step, hessian = objective.step(point, observed=True, hessian=hessian)
        move = objective.move(point, step)
        rate = max(drift, move / previous) if drift else 100 * move
        if move * rate < _CONVERGED or previous <= move < 1e-4:
            return point, replace(fit, beta=point.beta + step, status=Status.CONVERGED)
        if move > 1e-3 and directions.any():
            separated = _separation(objective, point, step, problem, directions, fit, leading)
            if separated is not None:
                return point, separated
        after = objective.advance(point, step, move)
        if after is None:
            break
        point, previous, drift = after, move, drift + move
        if family.is_bounded and not objective.barrier.size and _is_at_edge(family, point.eta):
            break
    else:
        if _only_perfect_rows_move(objective, point, step, directions):
            return point, replace(fit, beta=point.beta, status=Status.SEPARATED)
    return point, None


def _only_perfect_rows_move(
    objective: Objective, point: Point, step: Floats, directions: Floats
) -> bool:
    """Separated as far as floating point can tell, though no direction proves it."""
    moving = np.abs(objective.Z @ step) > 1e-6 * objective.family.linear_range(point.eta)
    deviances = objective.family.deviance(objective.y[moving], point.eta[moving])
    return bool(directions[moving].all() and np.all(deviances < 1e-8))


def _is_at_edge(family: Family, eta: Floats, closeness: float = 1e-11) -> bool:
    distances = np.minimum(eta - family.domain[0], family.domain[1] - eta)
    return bool(distances.min() < closeness * max(np.median(distances), np.abs(eta).mean()))


def _separation(
    objective: Objective,
    point: Point,
    step: Floats,
    problem: Problem,
    directions: Floats,
    fit: Fit,
    leading: Ints | None,
) -> Fit | None:
    """The limiting fit, if a direction improves some rows for ever and leaves the rest alone."""
    fit = replace(fit, status=Status.SEPARATED)
    if not problem.penalty.any() and np.all(directions * (point.eta - problem.offset) > 0):
        return fit
    moves = objective.Z @ step
    noise = 1e-6 * np.abs(moves).max()
    leaving = directions * moves > noise
    if np.any(np.abs(moves[~leaving]) > noise):
        return None
    if leaving.all():
        return fit if not problem.penalty.any() or np.ptp(moves) < noise else None
    escapes = find_basis(problem, ~leaving * 1.0, leading).escapes(problem.X[leaving])
    if not escapes.any(axis=1).all():
        return None  # a far outlier, on its way to a finite maximum
    scale = np.abs(escapes).max(axis=0) + 1e-300
    escape = np.linalg.lstsq(escapes / scale, moves[leaving], rcond=1e-12)[0] / scale
    if np.any(directions[leaving] * (escapes @ escape) <= 0):
        return None
    finite = fit_fixed_family(problem, ~leaving, leading)
    status = Status.FAILED if finite.status == Status.FAILED else Status.SEPARATED
    return replace(fit, status=status, finite=finite, escape=escape)


def _fit_on_boundary(
    objective: Objective,
    point: Point,
    problem: Problem,
    directions: Floats,
    fit: Fit,
    leading: Ints | None,
) -> Fit:
    """Approach a maximum at the edge of the valid means from inside, behind a fading barrier."""
    size = point.value / len(point.eta)
    for barrier in size * _BARRIERS:
        # It would drive a row that can escape to infinity there, and such a row needs no fence.
        fenced = replace(objective, barrier=barrier * (directions == 0))
        start = replace(fit, beta=point.beta)
        point, ending = _newton(fenced, fenced.at(point.beta), problem, directions, start, leading)
        if ending is None:  # rounding ends the approach early, with the last answer standing
            return fit if barrier < 1e-8 * size else replace(fit, status=Status.FAILED)
        if ending.status != Status.CONVERGED:
            return ending
        is_at_edge = _is_at_edge(objective.family, point.eta, 1e-5)
        fit = replace(ending, status=Status.BOUNDARY if is_at_edge else Status.CONVERGED)
    return fit
