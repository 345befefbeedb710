"""Polynomials and standardised columns, learned from the training rows and evaluated on all."""

from collections.abc import Sized
from itertools import product
from math import comb
from typing import Any

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._formula.functions import settings
from cvglm._formula.functions.registry import builtin
from cvglm._formula.functions.training import Standardised, Training
from cvglm._formula.functions.values import as_numbers, check_lengths, is_logical, is_single, items
from cvglm._formula.memory import MOST_COLUMNS, check_memory
from cvglm.exceptions import CVGLMError

HIGHEST_DEGREE = 50

# R takes a lone extra argument as the degree whatever its name, so these spellings work there.
_DEGREE_SPELLINGS = dict.fromkeys(["d", "de", "deg", "degr", "degre", "df"], "degree")


def orthogonal_powers(training: Training, x: Floats, degree: int) -> tuple[Floats, int]:
    """Polynomials from degree 1, orthonormal on the training rows, by Arnoldi's method.

    Returns the basis, shape (n, degree), and how many of its columns those rows determine. The
    column after these is zero on the training rows, and any later ones are zero everywhere.
    """
    is_training = training.mask(x)
    rows = slice(None) if is_training.all() else np.flatnonzero(is_training)
    values = x[rows]
    # The first few values nearly always show that there are enough distinct ones, without a sort.
    distinct = np.unique(values[: 20 * degree])
    if len(distinct) <= degree:
        distinct = np.unique(values)
    determined = min(degree, len(distinct) - 1)
    centred = x - values.mean()
    basis = np.zeros((degree + 1, len(x)))
    basis[0] = len(values) ** -0.5
    for k in range(1, determined + 1):
        column, known = centred * basis[k - 1], basis[:k, rows]
        for _ in range(2):  # the second pass removes the first one's rounding error
            column -= (known @ column[rows]) @ basis[:k]
        basis[k] = column / np.sqrt(column[rows] @ column[rows])
    if determined < degree:
        basis[determined + 1] = np.where(np.isfinite(x), ~np.isin(x, distinct), np.nan)
    return basis[1:].T, determined


@builtin("poly", "polym", aliases=_DEGREE_SPELLINGS, is_affine=True)
def poly(
    training: Training,
    *values: Any,
    x: Any = None,
    degree: Any = None,
    coefs: Any = None,
    raw: Any = False,
    simple: Any = False,
) -> Floats:
    """``simple`` only leaves out attributes in R, so it changes nothing here."""
    raw, _ = settings.flag("raw", raw), settings.flag("simple", simple)
    if coefs is not None:
        raise CVGLMError("coefs is not supported; leave it out, which changes no prediction")
    columns = [*values] if x is None else [x, *values]
    if len(columns) == 2 and degree is None and _has_one_element(columns[1]):
        degree = settings.number("degree", columns.pop())
    degree = 1 if degree is None else degree
    degree = settings.count("degree", degree, 1, HIGHEST_DEGREE, truncates=True)
    if not columns or any(map(_has_one_element, columns)):
        raise CVGLMError(
            "it takes columns and named settings, as in poly(x, z, degree=2, raw=TRUE)"
        )
    variables = [vector for given in columns for vector in np.atleast_2d(as_numbers(given).T)]
    check_lengths(*map(len, variables))
    width = comb(degree + len(variables), degree) - 1
    if width >= MOST_COLUMNS:
        raise CVGLMError(f"it has too many columns: the limit is {MOST_COLUMNS:,}")
    check_memory(len(variables[0]), width)
    powers = [_powers(training, variable, degree, is_raw=raw) for variable in variables]
    if len(powers) == 1 and not raw:
        training.standardised = Standardised.LENGTH
    return powers[0] if len(powers) == 1 else _products(powers, degree)


def _has_one_element(value: Any) -> bool:
    return is_single(value) or (isinstance(value, Sized) and len(value) == 1)


def _powers(training: Training, x: Floats, degree: int, *, is_raw: bool) -> Floats:
    if is_raw:
        return x[:, None] ** np.arange(1, degree + 1)
    basis, determined = orthogonal_powers(training, x, degree)
    # A fold may lack a value that the whole data have. Its fit then has an aliased column.
    if determined < degree and training.rows is None:
        raise CVGLMError(
            f"the degree must be less than the number of unique values, {determined + 1}"
        )
    return basis


def _products(powers: list[Floats], degree: int) -> Floats:
    """Each product of one power of each variable, up to a total degree."""
    columns: list[tuple[int, Any]] = [(0, 1.0)]  # each with its total degree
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
    ddof: Any = 1,
) -> Floats:
    """``rescale`` and ``ddof`` are patsy's arguments."""
    values: Floats = as_numbers(x)
    width = values.shape[1] if values.ndim == 2 else 1
    center = _flag_or_numbers("center", center, width)
    scale = _flag_or_numbers("scale", scale if rescale is None else rescale, width)
    if center is not False:
        values = values - (training.select(values).mean(axis=0) if center is True else center)
    if scale is not True:
        return values if scale is False else values / scale
    known = training.select(values)
    spread = np.sqrt((known**2).sum(axis=0) / max(1, len(known) - settings.number("ddof", ddof)))
    if center is True and width == 1 and ddof == 1:
        training.standardised = Standardised.VARIANCE
    # A column that is constant in one fold stays zero there, where R would divide zero by zero.
    is_constant = (np.ptp(known, axis=0) == 0) & (center is True)
    return values / np.where(is_constant | (spread == 0), 1, spread)


def _flag_or_numbers(name: str, value: Any, width: int) -> Any:
    """Here R takes 1 and 0 as numbers, and not as TRUE and FALSE."""
    elements = items(value)
    if len(elements) == 1 and is_logical(elements[0]):
        return bool(elements[0])
    if len(elements) not in (1, width) or any(map(is_logical, elements)):
        raise settings.refusal(name, "TRUE, FALSE or one number for each column", value)
    return settings.vector(name, value)
