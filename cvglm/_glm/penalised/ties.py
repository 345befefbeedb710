"""What to do where the lasso has many solutions, because the columns that it may use are dependent.

They all fit the training rows alike, but may differ at other rows. The one of least norm is taken,
which is the limit of the elastic net as its ridge vanishes. It shares an effect equally between
duplicated columns, and puts a new level midway between two that tie.

Reference: Tibshirani (2013), "The lasso problem and uniqueness", Electronic Journal of
Statistics 7.
"""

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._glm.penalised.hessians import DAMPING, LEAST_DIAGONAL, Hessians, MatrixHessians
from cvglm._glm.penalised.quadratic import minimise

_TIED = 1e-7  # a slope within this share of its penalty equals it, but for the solvers' tolerance
# An eigenvalue of a Hessian with a unit diagonal is zero below this, which allows for its rounding.
NULL_EIGENVALUE = 1e-13
_ROUNDING = 1e-9  # relative to the largest coefficient: what a projection leaves of an exact zero


def usable_columns(beta: Floats, slopes: Floats, l1: Floats) -> Bools:
    """Those that some solution may use: their slope is as steep as their penalty allows."""
    return (beta != 0) | (np.abs(slopes) >= l1 * (1 - _TIED))


def damped_shares(hessians: Hessians, faces: Bools, probes: Floats) -> Floats:
    """(B, r): how much of each solve for the (B, p, r) ``probes`` is decided by the damping.

    It is near 1 if a probe has a part along a null direction of the face. Otherwise it is the
    damping over the least eigenvalue that the probe meets.
    """
    solutions = hessians.solve(faces, probes)
    damped = DAMPING * np.einsum("ij,ijk->ik", hessians.diagonals + LEAST_DIAGONAL, solutions**2)
    return np.abs(damped / (np.einsum("ijk,ijk->ik", solutions, probes) + 1e-300))


def least_norm(gram: Floats, beta: Floats, signs: Floats, sizes: Floats) -> Floats:
    """The solution with the least norm of ``sizes * beta``, given any one.

    All arguments are for the usable columns only. ``gram`` is their cross-products on the training
    rows. The free columns have a size of zero, and are independent of each other.
    """
    scales = np.sqrt(gram.diagonal())
    values, vectors = np.linalg.eigh(gram / scales / scales[:, None])
    null = vectors[:, values < NULL_EIGENVALUE * len(values)]
    if not null.size:
        return beta
    null = np.where(np.abs(null) > _ROUNDING, null, 0) / scales[:, None]
    # In these coordinates each penalised coefficient must stay positive, and the norm is plain.
    oriented = signs * sizes
    directions, triangle = np.linalg.qr(null * oriented[:, None])
    start = beta * oriented
    move = -directions.T @ start
    nearest, tiny = start + directions @ move, _ROUNDING * start.max()
    if nearest.min() < -tiny:
        move += _into_orthant(nearest, directions)
    is_zero = (sizes > 0) & (start + directions @ move <= tiny)
    return np.where(is_zero, 0.0, beta + null @ np.linalg.solve(triangle, move))


def _into_orthant(point: Floats, directions: Floats) -> Floats:
    """The shortest move along orthonormal ``directions`` that leaves no coordinate negative.

    Its dual has a positive multiplier for each coordinate. An absolute-value penalty that is much
    steeper than the slopes on one side, and is cancelled on the other, keeps them so.
    """
    wall = np.abs(point).max() * len(point)
    ones = np.ones((1, len(point)))
    hessians = MatrixHessians(0 * ones, (directions @ directions.T)[None])
    multipliers = minimise(hessians, 0 * ones, wall - point[None], wall * ones).beta[0]
    return directions.T @ multipliers
