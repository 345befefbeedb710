"""Integers too long for a float, such as 64-bit ids, which must not be rounded into each other."""

import sys
from decimal import Decimal
from numbers import Integral
from typing import Any

import numpy as np

from cvglm.exceptions import CVGLMError

LARGEST_EXACT = 2**53  # beyond this, floats skip some whole numbers


def has_long_integers(value: Any) -> bool:
    """Whether a number or an array holds an integer that a float may not."""
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.dtype(object):
        return any(map(_is_long, np.ravel(np.asarray(value, dtype=object))))
    if isinstance(value, np.ndarray):
        is_integer = value.dtype.kind in "iu" and value.size
        return bool(is_integer) and (_is_long(value.min()) or _is_long(value.max()))
    return _is_long(value)


def _is_long(value: Any) -> bool:
    return isinstance(value, Integral) and abs(int(value)) > LARGEST_EXACT


def from_objects(values: Any) -> Any:
    """Python's numbers as floats, or if some are long integers, as objects that stay exact."""
    try:
        floats = values.astype(float)
    except OverflowError:
        raise CVGLMError(
            f"it holds a number beyond {sys.float_info.max:.1e}, the largest that can be modelled; "
            "rescale it, or if it is a label, make it text"
        ) from None
    is_large = np.isfinite(floats) & (np.abs(floats) >= LARGEST_EXACT)
    if not any(isinstance(value, Integral | Decimal) for value in values[is_large]):
        return floats
    exact = floats.astype(object)
    is_whole = np.isfinite(floats) & (floats == np.round(floats))
    exact[is_whole] = [int(value) for value in values[is_whole]]
    return exact
