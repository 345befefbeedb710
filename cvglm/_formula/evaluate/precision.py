"""Comparisons at the precision in which the data are stored.

Arithmetic in a formula is in doubles. That is too fine for float32, whose 0.1 would exceed the 0.1
in the formula, and too coarse for 64-bit ids, of which neighbours would be equal.
"""

import operator
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from cvglm._data.columns import logical, missing
from cvglm._data.integers import LARGEST_EXACT, from_objects, has_long_integers
from cvglm._formula.functions.operators import BINARY, RELATIONS
from cvglm.exceptions import CVGLMError

_LONGEST_ID = 2**64
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    **dict.fromkeys(["%%", "%"], operator.mod),
    **dict.fromkeys(["%/%", "//"], operator.floordiv),
}
_CONSTANT_ARITHMETIC = {**_ARITHMETIC, "*": operator.mul, "^": operator.pow}


def to_single_precision(value: Any) -> Any:
    """Floats rounded to the nearest float32, if it has their size. Anything else stays as it is."""
    if not _is_numbers(value) or np.asarray(value).dtype.kind != "f":
        return value
    doubles = np.asarray(value, dtype=float)
    limits = np.finfo(np.float32)
    is_in_range = (np.abs(doubles) >= limits.tiny) & (np.abs(doubles) <= limits.max)
    return np.where(is_in_range, np.where(is_in_range, doubles, 0).astype(np.float32), doubles)[()]


def fold_exactly(operators: tuple[str, ...], first: Any, *rest: Any) -> Any:
    """A run of operators from the left, in Python's integers where doubles would round."""
    for name, value in zip(operators, rest, strict=True):
        exact = _on_long_column(name, first, value)
        first = _in_doubles(name, first, value) if exact is None else exact
    return first


def _in_doubles(name: str, x: Any, y: Any) -> Any:
    """A constant such as ``2^60 + 1`` is then worked out again, since it may be an id."""
    result = BINARY[name](x, y)
    is_whole = isinstance(x, int) and isinstance(y, int) and name in _CONSTANT_ARITHMETIC
    if is_whole and abs(result) < _LONGEST_ID and max(abs(result), abs(x)) >= LARGEST_EXACT:
        return _CONSTANT_ARITHMETIC[name](x, y) if y > 0 else result
    return result


def _on_long_column(name: str, x: Any, y: Any) -> Any:
    """The result if one side is a column of long integers and it can be exact, or else None."""
    if name not in (*_ARITHMETIC, *RELATIONS, "%in%"):
        return None
    has_column = any(isinstance(v, np.ndarray) and has_long_integers(v) for v in (x, y))
    if not (has_column and _is_numbers(x) and _is_numbers(y)) or max(np.ndim(x), np.ndim(y)) > 1:
        return None
    if name in ("==", "!=", "%in%") and any(map(_is_rounded, (x, y))):
        raise CVGLMError(
            "it compares integers beyond 2^53 with floats, which lack their last digits; give "
            "both as integers, with every digit written out"
        )
    x, y = _exact(x), _exact(y)
    if name == "%in%":
        wanted = set(np.ravel(y))
        return logical([value in wanted for value in x])
    if x.ndim and y.ndim and len(x) != len(y):
        return None
    if name in RELATIONS:
        return logical(np.where(missing(x) | missing(y), np.nan, RELATIONS[name](x, y)))
    return None if np.any(y == 0) and name not in "+-" else from_objects(_ARITHMETIC[name](x, y))


def _is_numbers(value: Any) -> bool:
    if isinstance(value, list | tuple | range) or getattr(value, "dtype", None) == np.dtype(object):
        return all(isinstance(item, Real) for item in np.ravel(np.asarray(value, dtype=object)))
    return isinstance(value, Real) or (isinstance(value, np.ndarray) and value.dtype.kind in "fiu")


def _is_rounded(value: Any) -> bool:
    items = np.ravel(np.asarray(value, dtype=object))
    return any(not isinstance(v, Integral) and LARGEST_EXACT < abs(v) < np.inf for v in items)


def _exact(value: Any) -> Any:
    """An array of objects, in which whole numbers are Python's integers."""
    whole = np.frompyfunc(lambda v: int(v) if float(v).is_integer() else float(v), 1, 1)
    return np.asarray(whole(np.asarray(value, dtype=object)), dtype=object)
