"""Polynomial and spline bases, learned from the training rows and evaluated on all."""

from itertools import product
from math import comb
from typing import Any

import numpy as np

from .._columns import Factor, numbers
from .._errors import CVGLMError
from .._types import Floats
from .mathematics import count
from .registry import builtin
from .training import Training

MOST_COLUMNS = 10_000


def _vector(x: Any) -> Floats:
    values: Floats = numbers(x)
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim != 1:
        raise CVGLMError("it needs one column of numbers")
    return values


def orthogonal_powers(training: Training, x: Floats, degree: int) -> tuple[Floats, int]:
    """Polynomials of degree 1 and up that are orthonormal on the training rows, by Arnoldi's method.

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
        values, degree = values[:1], values[1]
    degree = count("the degree", 1 if degree is None else degree, 1)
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


def _knots(
    training: Training, x: Floats, knots: Any, inner_count: int, bounds: list[Any]
) -> tuple[Floats, int, float, float]:
    """The interior knots, how many others fall on or beyond the boundary, and the boundary."""
    inside = x
    if any(bound is not None for bound in bounds):
        low, high = (
            edge if bound is None else bound
            for bound, edge in zip(bounds, (-np.inf, np.inf), strict=True)
        )
        inside = np.where((x >= low) & (x <= high), x, np.nan)
    if any(bound is None for bound in bounds):
        ends = training.quantiles(x, [0, 1])
        bounds = [end if bound is None else bound for bound, end in zip(bounds, ends, strict=True)]
    low, high = map(float, bounds)
    if not low < high:
        raise CVGLMError("a spline needs at least two distinct values")
    if knots is None:
        shares = np.linspace(0, 1, max(inner_count, 0) + 2)[1:-1]
        knots = training.quantiles(inside, shares) if len(shares) else []
    knots = np.sort(np.atleast_1d(numbers(knots)))
    interior = knots[(knots > low) & (knots < high)]
    return interior, len(knots) - len(interior), low, high


def _boundary(boundary_knots: Any) -> list[Any]:
    if boundary_knots is not None and np.size(boundary_knots) != 2:
        raise CVGLMError("Boundary.knots must be two numbers")
    return [None, None] if boundary_knots is None else sorted(numbers(boundary_knots))


def _b_splines(interior: Floats, low: float, high: float, degree: int) -> Any:
    from scipy.interpolate import BSpline

    knots = np.concatenate([[low] * (degree + 1), interior, [high] * (degree + 1)])
    return BSpline.construct_fast(knots, np.eye(len(knots) - degree - 1), degree)


def _padded(basis: Floats, x: Floats, idle: int) -> Floats:
    """A knot with no training row beyond it adds a column that is zero."""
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
    """B-splines whose end pieces carry on beyond the boundary. The last three are patsy's arguments."""
    x, degree = _vector(x), count("the degree", degree, 0)
    intercept = bool(intercept or include_intercept)
    inner_count = 0 if df is None else count("df", df, 1) - degree - intercept
    bounds = [lower_bound, upper_bound] if boundary_knots is None else _boundary(boundary_knots)
    interior, idle, low, high = _knots(training, x, knots, inner_count, bounds)
    return _padded(_b_splines(interior, low, high, degree)(x)[:, 1 - intercept :], x, idle)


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
    x, first = _vector(x), 1 - bool(intercept)
    inner_count = 0 if df is None else count("df", df, 1) - 2 + first
    interior, idle, low, high = _knots(training, x, knots, inner_count, _boundary(boundary_knots))
    splines = _b_splines(interior, low, high, 3)
    bends = splines([low, high], nu=2)[:, first:]
    natural = np.linalg.qr(bends.T, mode="complete")[0][:, 2:]
    splines.c = np.ascontiguousarray(splines.c[:, first:] @ natural)
    nearest = np.clip(x, low, high)
    basis, beyond = splines(nearest), np.flatnonzero(x != nearest)
    basis[beyond] += splines(nearest[beyond], nu=1) * (x - nearest)[beyond, None]
    return _padded(basis, x, idle)
