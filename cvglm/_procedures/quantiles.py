"""Each split's quantiles of its training values, without sorting them again for each."""

from collections.abc import Callable

import numpy as np

from cvglm._common.arrays import Floats, Ints, order_by_class
from cvglm._formula.functions.training import Training, between, quantile_places
from cvglm._splits.splits import Splits
from cvglm._splits.windows import Windows

_FEW_SPLITS = 2  # are quicker to sort one by one
# From a place among each wanted split's sorted training values to its place among all values.
_Lookup = Callable[[Ints], Ints]


def training_quantiles(x: Floats, probabilities: Floats, splits: Splits, wanted: Ints) -> Floats:
    """(len(probabilities), len(wanted)): to the last bit as ``Training.quantiles`` gives them."""
    if len(wanted) <= _FEW_SPLITS or not (splits.is_partition or isinstance(splits, Windows)):
        learned = [Training().quantiles(x[splits.training_rows(k)], probabilities) for k in wanted]
        return np.reshape(learned, (len(wanted), len(probabilities))).T
    is_known = np.isfinite(x)
    order = np.argsort(np.where(is_known, x, np.inf))
    if isinstance(splits, Windows):
        among_all = _in_windows(order, splits, wanted)
    else:
        among_all = _outside_folds(order, splits, wanted)
    counts = splits.training_sums(is_known.astype(float))[wanted].astype(int)
    counts = np.maximum(counts, 1)  # a split with no values fails in its own fit
    ordered, quantiles = x[order], np.empty((len(probabilities), len(wanted)))
    for own, probability in zip(quantiles, probabilities, strict=True):
        below, above, share = quantile_places(counts, probability)
        own[:] = between(ordered, among_all(below), among_all(above), share)
    return quantiles


def _outside_folds(order: Ints, splits: Splits, wanted: Ints) -> _Lookup:
    """A training value's place moves up by one for each left-out value that comes before it."""
    folds, firsts, n = splits.split_of_entry[order].astype(np.int64), splits.first_entries, splits.n
    # Fold after fold, each left-out value's key says how many training values come before it.
    ranks = order_by_class(folds, splits.count)
    folds = folds[ranks]
    keys = folds * n + ranks - (np.arange(n) - firsts[folds])
    starts, skipped_earlier = wanted.astype(np.int64) * n, firsts[wanted]
    return lambda places: places + keys.searchsorted(starts + places, "right") - skipped_earlier


def _in_windows(order: Ints, windows: Windows, wanted: Ints) -> _Lookup:
    """The ranks are partitioned by one bit after another, and each window follows its own.

    This is the wavelet matrix of Claude, Navarro and Ordonez (2015), Information Systems 47.
    """
    ranks, levels = np.argsort(order)[windows.order], []
    for bit in reversed(range(windows.n.bit_length())):
        is_low = (ranks >> bit) & 1 == 0
        levels.append(np.append(0, is_low.cumsum()).astype(np.min_scalar_type(-windows.n - 1)))
        ranks = np.concatenate([ranks[is_low], ranks[~is_low]])

    def among_all(places: Ints) -> Ints:
        ends = np.array([windows.starts[wanted], windows.stops[wanted]])
        for lows_before in levels:
            lows = lows_before[ends]
            is_high = places >= lows[1] - lows[0]
            places = places - is_high * (lows[1] - lows[0])
            ends = np.where(is_high, ends - lows + lows_before[-1], lows)
        return ranks[ends[0]]

    return among_all
