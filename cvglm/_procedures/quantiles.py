"""Each split's quantiles of its training values, without sorting them again for each."""

import numpy as np

from cvglm._common.arrays import Floats, Ints, order_by_class
from cvglm._formula.functions.training import Training, between, quantile_places
from cvglm._splits.splits import Splits


def training_quantiles(x: Floats, probabilities: Floats, splits: Splits, wanted: Ints) -> Floats:
    """(len(probabilities), len(wanted)): to the last bit as ``Training.quantiles`` gives them."""
    if not splits.is_partition:
        learned = [Training().quantiles(x[splits.training_rows(k)], probabilities) for k in wanted]
        return np.reshape(learned, (len(wanted), -1)).T
    rows = np.flatnonzero(np.isfinite(x))
    rows = rows[np.argsort(x[rows])]
    ordered, folds = x[rows], splits.split_of_entry[rows].astype(np.int64)
    sizes = np.bincount(folds, minlength=splits.count)
    firsts = sizes.cumsum() - sizes
    # Fold after fold, each left-out value's key says how many training values come before it.
    ranks = order_by_class(folds, splits.count)
    folds, stride = folds[ranks], len(rows) + 1
    keys = folds * stride + ranks - (np.arange(len(ranks)) - firsts[folds])

    def among_all(places: Ints) -> Ints:
        """From a place among a fold's training values, by skipping the left-out ones before it."""
        skipped = keys.searchsorted(wanted.astype(np.int64) * stride + places, "right")
        return np.minimum(places + skipped - firsts[wanted], len(rows) - 1)

    counts = np.maximum(len(rows) - sizes[wanted], 1)  # a fold with no values fails in its own fit
    quantiles = np.empty((len(probabilities), len(wanted)))
    for own, probability in zip(quantiles, probabilities, strict=True):
        below, above, share = quantile_places(counts, probability)
        own[:] = between(ordered, among_all(below), among_all(above), share)
    return quantiles
