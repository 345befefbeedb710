"""Polynomial and spline bases, learned from the training rows and evaluated on all."""

from itertools import product
from math import comb
from typing import Any, NamedTuple

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._data.columns import Factor, numbers
from cvglm._formula.functions.registry import builtin, count
from cvglm._formula.functions.training import Training
from cvglm.exceptions import CVGLMError

MOST_COLUMNS = 10_000
HIGHEST_DEGREE = 50


def _vector(x: Any) -> Floats:
    values: Floats = numbers(x)
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim != 1:
        raise CVGLMError("it needs one column of numbers")
    return values


def orthogonal_powers(training: Training, x: Floats, degree: int) -> tuple[Floats, int]:
    """Polynomials from degree 1, orthonormal on the training rows, by Arnoldi's method.

    Also how many of them those rows determine. The next is zero there, and the rest everywhere.
    """
    is_training = training.mask(x)
    rows = slice(None) if is_training.all() else np.flatnonzero(is_training)
    values = x[rows]
    distinct = np.unique(values[: 20 * degree])
    if len(distinct) <= degree:
        distinct = np.unique(values)
    determined = min(degree, len(distinct) - 1)
    centred = x - values.mean()
    basis = np.zeros((degree + 1, len(x)))
    basis[0] = len(values) ** -0.5
    for k in range(1, determined + 1):
        column, known = centred * basis[k - 1], basis[:k, rows]
        for _ in range(2):
            column -= (known @ column[rows]) @ basis[:k]
        basis[k] = column / np.sqrt(column[rows] @ column[rows])
    if determined < degree:
        basis[determined + 1] = np.where(np.isfinite(x), ~np.isin(x, distinct), np.nan)
    return basis[1:].T, determined


@builtin("poly", "polym", is_affine=True)
def poly(
    training: Training, *values: Any, degree: Any = None, raw: bool = False, simple: bool = False
) -> Floats:
    if (
        len(values) == 2
        and not isinstance(values[1], Factor)
        and np.size(values[1]) == 1
        and degree is None
    ):
        *first, degree = values
        values = tuple(first)
    degree = count("the degree", 1 if degree is None else degree, 1, HIGHEST_DEGREE)
    arrays = [numbers(value) for value in values]
    if any(array.ndim == 0 for array in arrays):
        raise CVGLMError("name its settings, as in poly(x, z, degree=2, raw=TRUE)")
    variables = [column for array in arrays for column in np.atleast_2d(array.T)]
    if comb(degree + len(variables), degree) > MOST_COLUMNS:
        raise CVGLMError(f"it has too many columns: the limit is {MOST_COLUMNS:,}")
    powers = []
    for x in variables:
        if raw:
            powers.append(x[:, None] ** np.arange(1, degree + 1))
            continue
        basis, determined = orthogonal_powers(training, x, degree)
        if determined < degree and training.rows is None:
            raise CVGLMError(
                f"the degree must be less than the number of unique values, {determined + 1}"
            )
        powers.append(basis)
    columns: list[tuple[int, Any]] = [(0, 1.0)]
    if len(powers) == 1:
        return powers[0]
    for basis in powers:  # the first variable's power changes fastest, as in R
        columns = [
            (total + k, column * basis[:, k - 1] if k else column)
            for k, (total, column) in product(range(degree + 1), columns)
            if total + k <= degree
        ]
    return np.column_stack([column for _, column in columns[1:]])


@builtin("scale", is_affine=True)
def scale(
    training: Training,
    x: Any,
    center: Any = True,
    scale: Any = True,
    *,
    rescale: Any = None,
    ddof: int = 1,
) -> Floats:
    """``rescale`` and ``ddof`` are patsy's arguments."""
    values: Floats = numbers(x)
    scale = scale if rescale is None else rescale
    if center is not False:
        values = values - (
            training.select(values).mean(axis=0) if center is True else numbers(center)
        )
    if scale is not True:
        return values if scale is False else values / numbers(scale)
    known = training.select(values)
    spread = np.sqrt((known**2).sum(axis=0) / max(1, len(known) - ddof))
    is_constant = (np.ptp(known, axis=0) == 0) & (center is True)
    return values / np.where(is_constant | (spread == 0), 1, spread)


class _Knots(NamedTuple):
    interior: Floats
    low: float
    high: float
    # The knots on or beyond the boundary add columns that are zero on the training rows.
    idle: int
    # As in R, a knot on the left boundary gives up its zero column in place of the intercept's.
    first_column: int


def _knots(
    training: Training, x: Floats, knots: Any, inner_count: int, bounds: list[Any], intercept: bool
) -> _Knots:
    is_given = np.array([bound is not None for bound in bounds])
    limits = np.where(is_given, bounds, [-np.inf, np.inf]).astype(float)
    low, high = (
        limits if is_given.all() else np.where(is_given, limits, training.quantiles(x, [0, 1]))
    )
    if not low < high:
        raise CVGLMError("a spline needs at least two distinct values")
    if knots is None:
        inside = np.where((x >= limits[0]) & (x <= limits[1]), x, np.nan)
        shares = np.linspace(0, 1, max(inner_count, 0) + 2)[1:-1]
        knots = training.quantiles(inside, shares) if len(shares) else []
    knots = np.sort(np.atleast_1d(numbers(knots)))
    interior = knots[(knots > low) & (knots < high)]
    is_spared = not intercept and bool(np.any(knots == low))
    idle = len(knots) - len(interior) - is_spared
    return _Knots(interior, low, high, idle, first_column=int(not (intercept or is_spared)))


def _boundary(boundary_knots: Any) -> list[Any]:
    if boundary_knots is not None and np.size(boundary_knots) != 2:
        raise CVGLMError("Boundary.knots must be two numbers")
    return [None, None] if boundary_knots is None else sorted(numbers(boundary_knots))


def _b_splines(knots: _Knots, degree: int) -> Any:
    from scipy.interpolate import BSpline

    ends = np.ones(degree + 1)
    sequence = np.concatenate([knots.low * ends, knots.interior, knots.high * ends])
    columns = np.eye(len(sequence) - degree - 1)[:, knots.first_column :]
    return BSpline.construct_fast(sequence, np.ascontiguousarray(columns), degree)


def _padded(basis: Floats, x: Floats, idle: int) -> Floats:
    return np.column_stack([basis, np.outer(x - x, np.ones(idle))]) if idle else basis


@builtin("bs")
def bs(
    training: Training,
    x: Any,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    intercept: bool = False,
    boundary_knots: Any = None,
    *,
    include_intercept: bool = False,
    lower_bound: Any = None,
    upper_bound: Any = None,
) -> Floats:
    """B-splines that carry on beyond the boundary. The last three arguments are patsy's."""
    x, degree = _vector(x), count("the degree", degree, 0, HIGHEST_DEGREE)
    intercept = bool(intercept or include_intercept)
    inner_count = 0 if df is None else count("df", df, 1) - degree - intercept
    bounds = [lower_bound, upper_bound] if boundary_knots is None else _boundary(boundary_knots)
    placed = _knots(training, x, knots, inner_count, bounds, intercept)
    return _padded(_b_splines(placed, degree)(x), x, placed.idle)


@builtin("ns")
def ns(
    training: Training,
    x: Any,
    df: Any = None,
    knots: Any = None,
    intercept: bool = False,
    boundary_knots: Any = None,
) -> Floats:
    """Cubic splines that are linear beyond the boundary."""
    x, intercept = _vector(x), bool(intercept)
    inner_count = 0 if df is None else count("df", df, 1) - 1 - intercept
    placed = _knots(training, x, knots, inner_count, _boundary(boundary_knots), intercept)
    splines = _b_splines(placed, 3)
    bends = splines([placed.low, placed.high], nu=2)
    splines.c = splines.c @ np.linalg.qr(bends.T, mode="complete")[0][:, 2:]
    nearest = np.clip(x, placed.low, placed.high)
    basis, beyond = splines(nearest), np.flatnonzero(x != nearest)
    basis[beyond] += splines(nearest[beyond], nu=1) * (x - nearest)[beyond, None]
    return _padded(basis, x, placed.idle)
