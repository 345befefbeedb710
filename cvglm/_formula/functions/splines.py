"""R's B-splines and natural splines, with knots learned from the training rows."""

from typing import Any, NamedTuple

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._formula.functions import settings
from cvglm._formula.functions.bases import HIGHEST_DEGREE
from cvglm._formula.functions.registry import builtin
from cvglm._formula.functions.training import Ends, KnotRule, Training
from cvglm._formula.functions.values import one_column
from cvglm._formula.memory import check_memory
from cvglm.exceptions import CVGLMError

_CUBIC = 3
_UNBOUNDED = np.array([-np.inf, np.inf])


class _Knots(NamedTuple):
    interior: Floats
    low: float
    high: float
    # The knots on or beyond the boundary add columns that are zero on the training rows.
    zero_columns: int
    # As in R, a knot on the left boundary gives up its zero column in place of the intercept's.
    first_column: int


@builtin("bs")
def bs(
    training: Training,
    x: Any,
    df: Any = None,
    knots: Any = None,
    degree: Any = _CUBIC,
    intercept: Any = False,
    boundary_knots: Any = None,
    *,
    include_intercept: Any = False,
    lower_bound: Any = None,
    upper_bound: Any = None,
) -> Floats:
    """B-splines that carry on beyond the boundary. The last three arguments are patsy's."""
    x = one_column(x)
    degree = settings.count("degree", degree, 0, HIGHEST_DEGREE, truncates=True)
    intercept = settings.flag("intercept", intercept)
    intercept |= settings.flag("include_intercept", include_intercept)
    limits = _boundary(boundary_knots)
    for side, (name, bound) in enumerate(
        [("lower_bound", lower_bound), ("upper_bound", upper_bound)]
    ):
        if bound is not None:
            limits[side] = settings.number(name, bound)
    inner_count = 0 if df is None else settings.count("df", df, 1) - degree - intercept
    placed = _knots(training, x, knots, inner_count, limits, intercept, degree, Ends.FREE)
    check_memory(len(x), len(placed.interior) + degree)
    return _padded(_b_splines(placed, degree)(x), x, placed.zero_columns)


@builtin("ns")
def ns(
    training: Training,
    x: Any,
    df: Any = None,
    knots: Any = None,
    intercept: Any = False,
    boundary_knots: Any = None,
) -> Floats:
    """Cubic splines that are linear beyond the boundary."""
    x, intercept = one_column(x), settings.flag("intercept", intercept)
    inner_count = 0 if df is None else settings.count("df", df, 1) - 1 - intercept
    limits = _boundary(boundary_knots)
    placed = _knots(training, x, knots, inner_count, limits, intercept, _CUBIC, Ends.NATURAL)
    check_memory(len(x), len(placed.interior) + 1)
    splines = _b_splines(placed, _CUBIC)
    # Keep the combinations whose second derivative is zero at both boundary knots.
    curvatures = splines([placed.low, placed.high], nu=2)
    splines.c = splines.c @ np.linalg.qr(curvatures.T, mode="complete")[0][:, 2:]
    nearest = np.clip(x, placed.low, placed.high)
    basis, beyond = splines(nearest), np.flatnonzero(x != nearest)
    basis[beyond] += splines(nearest[beyond], nu=1) * (x - nearest)[beyond, None]
    return _padded(basis, x, placed.zero_columns)


def _boundary(boundary_knots: Any) -> Floats:
    """The lower and the upper boundary knot. An infinite one is still to be learned."""
    if boundary_knots is None:
        return _UNBOUNDED.copy()
    limits = np.sort(settings.vector("Boundary.knots", boundary_knots))
    if len(limits) != 2 or np.isinf(limits).any():
        raise settings.refusal("Boundary.knots", "two finite numbers", boundary_knots)
    return limits


def _knots(
    training: Training,
    x: Floats,
    knots: Any,
    inner_count: int,
    limits: Floats,
    intercept: bool,
    degree: int,
    ends: Ends,
) -> _Knots:
    """Knots that are not given are ``inner_count`` quantiles of the values within ``limits``."""
    is_given = np.isfinite(limits)
    low, high = (
        limits if is_given.all() else np.where(is_given, limits, training.quantiles(x, [0, 1]))
    )
    if not low < high:
        raise CVGLMError("a spline needs at least two distinct values")
    inside, shares = x, None
    if knots is None:
        inside = np.where((x >= limits[0]) & (x <= limits[1]), x, np.nan)
        shares = np.linspace(0, 1, max(inner_count, 0) + 2)[1:-1]
        knots = training.quantiles(inside, shares) if len(shares) else []
    knots = np.sort(settings.vector("knots", knots))
    interior = knots[(knots > low) & (knots < high)]
    if degree and not intercept and len(np.unique(interior)) == len(knots):
        learned = tuple(np.array([low, high])[~is_given])
        training.knot_rule = KnotRule(x, degree, ends, knots, shares, inside, (low, high), learned)
    is_spared = not intercept and bool(np.any(knots == low))
    zero_columns = len(knots) - len(interior) - is_spared
    return _Knots(interior, low, high, zero_columns, first_column=int(not (intercept or is_spared)))


def _b_splines(knots: _Knots, degree: int) -> Any:
    """A function from values, shape (n,), to all the basis functions, shape (n, columns)."""
    from scipy.interpolate import BSpline  # slow to import, and most formulas have no spline

    ends = np.ones(degree + 1)
    sequence = np.concatenate([knots.low * ends, knots.interior, knots.high * ends])
    columns = np.eye(len(sequence) - degree - 1)[:, knots.first_column :]
    if not columns.size:
        raise CVGLMError("a spline of degree 0 needs knots or df")
    return BSpline.construct_fast(sequence, np.ascontiguousarray(columns), degree)


def _padded(basis: Floats, x: Floats, zero_columns: int) -> Floats:
    """``x - x`` is zero, but stays missing where ``x`` is."""
    if not zero_columns:
        return basis
    return np.column_stack([basis, np.outer(x - x, np.ones(zero_columns))])
