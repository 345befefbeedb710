"""Means for trying a call that we know nothing about: rows to try it on, and equality of values."""

from typing import Any

import numpy as np

from cvglm._common.arrays import Ints
from cvglm._data.columns import Factor, Times, missing, numbers

ROUNDING = 1e-12  # the relative difference that another order of summation can make
_MOST_SHUFFLED = 10_000


def probes(whole: Any, count: int, *, singles: int) -> list[Ints]:
    """Shuffled parts of the rows, and single rows: the ends, the extremes, and some at random."""
    order = np.random.default_rng(0).permutation(count)
    rows = [0, count - 1, *order[:singles]]
    if isinstance(whole, np.ndarray):
        first = np.nan_to_num(numbers(whole).reshape(count, -1)[:, 0])
        rows += [first.argmin(), first.argmax()]
    halves = [half for half in np.array_split(order, 2) if len(half)]
    return [order[:_MOST_SHUFFLED], *halves, *(np.array([row]) for row in dict.fromkeys(rows))]


def agree(a: Any, b: Any, tolerance: float = ROUNDING) -> bool:
    """Whether two columns have the same labels, or numbers within a relative tolerance."""
    if isinstance(a, Factor) or isinstance(b, Factor):
        return np.array_equal(_labels(a), _labels(b))
    a, b = _magnitudes(a), _magnitudes(b)
    # A value that cancels to nearly zero keeps the rounding of the larger ones.
    floor = tolerance / 100 * np.abs(b[np.isfinite(b)]).max(initial=0.0)
    return a.shape == b.shape and np.allclose(a, b, rtol=tolerance, atol=floor, equal_nan=True)


def _labels(value: Any) -> Any:
    if isinstance(value, Factor):
        return value.labels()
    return np.where(missing(value), np.array(None), _magnitudes(value).T).T


def _magnitudes(value: Any) -> Any:
    """Times in seconds, since their own unit depends on which rows they have."""
    return value.numbers * value.seconds_per_unit if isinstance(value, Times) else numbers(value)
