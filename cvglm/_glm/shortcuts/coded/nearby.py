"""Any one split, iterated from the fit on all rows without the safeguarded solver's upkeep.

Rare levels move far, so each pass brings the levels' diagonal up to date, which costs one sum. The
rest of the Hessian is kept for as long as the steps shrink quickly.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._glm.arrow import Elimination
from cvglm._glm.linalg import cholesky_root, gram
from cvglm._glm.shortcuts.coded.anchor import CodedAnchor
from cvglm._glm.shortcuts.downdate import LEAST_EIGENVALUE
from cvglm._glm.shortcuts.newton import TOLERANCE
from cvglm._glm.single import Fit

_MOST_PASSES = 20
_SLOW_RATE = 0.1  # a new Hessian costs about as much as the passes that it then saves
_SETTLED_MOVE = 1e-3  # in linear ranges, as are the next two: the diagonal changes no more
_LONGEST_MOVE = 5.0  # a split that runs further may be separated
_LONGEST_NON_CONVEX_MOVE = 0.5  # further off, a cold start may find another maximum


def fit_nearby(anchor: CodedAnchor, whole: Fit, counts: Ints) -> Fit | None:
    """The fit that trains on each row ``counts`` times, or None if it is not near ``whole``."""
    change = _converge(anchor, counts)
    return None if change is None else _moved(whole, change)


def _moved(fit: Fit, change: Floats) -> Fit:
    if fit.finite is not None:
        return replace(fit, finite=_moved(fit.finite, change))
    return replace(fit, beta=fit.beta + change, hessian=None)


def _converge(anchor: CodedAnchor, counts: Ints) -> Floats | None:
    """(p,): the change in the coefficients."""
    X, family, levels = anchor.X, anchor.family, anchor.levels
    weights, changed = anchor.weights * counts, np.flatnonzero(counts != 1)
    unused = np.flatnonzero(weights == 0)  # whose means need not be valid
    removed = anchor.curvature[changed] * (counts[changed] - 1.0)
    elimination = (anchor.hessian + gram(X[changed], removed)).eliminated()
    if not (solve_schur := _checked_solver(anchor, elimination)):
        return None
    score, eta, change = anchor.score * counts, anchor.eta.copy(), np.zeros(X.shape[1])
    per_range, travelled, last = 1 / anchor.linear_range, 0.0, np.inf
    longest = _LONGEST_MOVE if anchor.is_convex else _LONGEST_NON_CONVEX_MOVE
    for index in range(_MOST_PASSES):
        gradient = X.T @ score - anchor.penalty_gradient - anchor.penalty @ change
        change += (step := elimination.solve(gradient, solve_schur))
        eta += (moves := X @ step)
        move = float(np.abs(np.multiply(moves, per_range, out=moves), out=moves).max())
        travelled, rate, last = travelled + move, move / last, move + 1e-300
        # What is left after a step is about its length times the rate, which may be twice as high.
        if index and move * min(4 * rate, 100) <= TOLERANCE * anchor.residual_size:
            is_valid = np.delete(family.is_valid(eta), unused).all() if family.is_bounded else True
            return change if is_valid and _checked_solver(anchor, elimination) else None
        if not family.is_linear and not travelled < longest:
            return None
        if family.is_linear or (move < _SETTLED_MOVE and rate < _SLOW_RATE):
            score = weights * family.score(anchor.y, eta)
            score[unused] = 0
            continue
        score, curvature = (
            weights * own for own in family.derivatives(anchor.y, eta, observed=True)
        )
        score[unused] = curvature[unused] = 0
        if index > 1 and rate >= _SLOW_RATE:
            elimination = (gram(X, curvature) + anchor.penalty).eliminated()
            if not (solve_schur := _checked_solver(anchor, elimination)):
                return None
        else:
            diagonal = levels.sums(levels.scaled(levels.scaled(curvature))) + anchor.penalty.levels
            elimination = replace(elimination, pivots=np.abs(diagonal))
    return None


def _checked_solver(anchor: CodedAnchor, own: Elimination) -> Callable[[Floats], Floats] | None:
    """For the Schur complement. None if in some direction little is left of the anchor's Hessian.

    The split has then lost a level or a dimension, or is separated.
    """
    whitening = anchor.root.common[len(own.pivots) :]
    root = cholesky_root(whitening.T @ own.schur @ whitening)
    if root is None or not np.all(own.pivots > LEAST_EIGENVALUE * anchor.hessian.levels):
        return None
    inverse = np.linalg.inv(root)
    if np.sum(inverse**2) > len(inverse) + 1 / LEAST_EIGENVALUE:  # the eigenvalues' reciprocals
        return None
    half = whitening @ inverse
    return lambda values: half @ (half.T @ values)
