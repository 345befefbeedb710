"""Finds rows that are identical, so that the work for one of them serves all."""

from collections.abc import Sequence

import numpy as np

from cvglm._common.arrays import Floats, Ints


def representatives(columns: Sequence[Floats]) -> Ints:
    """(n,): for each row, one that equals it in every column, and the same one for all of those.

    Equal rows are brought together by sorting a random combination of the columns. If other rows
    happen to share that value, equal rows may get several representatives, which only costs time.
    """
    key = np.zeros(len(columns[0]))
    multipliers = np.random.default_rng(0).uniform(1, 2, len(columns))
    for column, multiplier in zip(columns, multipliers, strict=True):
        # A matrix product would not round equal rows equally.
        key += column * (multiplier / (np.abs(column).max() or 1.0))
    order = np.argsort(key)
    repeats = np.flatnonzero(np.diff(key[order]) == 0) + 1
    for column in columns:
        repeats = repeats[column[order[repeats]] == column[order[repeats - 1]]]
    first_of_run = np.arange(len(key))
    first_of_run[repeats] = 0
    found = np.empty_like(order)
    found[order] = order[np.maximum.accumulate(first_of_run)]
    return found
