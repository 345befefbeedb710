"""The parameter besides the mean that a family's distribution needs, for one fit or for many.

It is Pearson's estimate for a continuous response, as R's ``summary.glm`` gives it. For counts it
is the negative binomial's ``alpha = 1 / theta``, which is zero for the Poisson.
"""

from enum import IntEnum

import numpy as np

from cvglm._common.arrays import Floats, Ints, chunks
from cvglm._common.workers import Workers
from cvglm._families import Family
from cvglm._families.variances import Binomial, NegativeBinomial, Power, Variance
from cvglm._glm.linalg import gram, quadratic_forms
from cvglm._glm.shortcuts import totals
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._splits.splits import Splits
from cvglm._splits.windows import Windows

# On the bound for a Pearson statistic, relative. The error itself is far smaller than its bound.
_TOLERANCE = 1e-8
# A statistic below this share of that on all rows has lost digits by subtraction, as when the split
# holds out a gross outlier. It is summed again, over the training rows alone.
_LEAST_SHARE = 0.05
_WINDOWS_PER_BLOCK = 256  # balances one pass over their shared rows against the rows that differ


class Distribution(IntEnum):
    """The distributions that have a closed form. The Poisson counts as a negative binomial."""

    BINOMIAL = 0
    NEGATIVE_BINOMIAL = 1
    GAUSSIAN = 2
    GAMMA = 3
    INVERSE_GAUSSIAN = 4

    @property
    def is_continuous(self) -> bool:
        return self >= Distribution.GAUSSIAN


_BY_VARIANCE: dict[Variance, Distribution] = {
    Binomial(): Distribution.BINOMIAL,
    Power(0): Distribution.GAUSSIAN,
    Power(1): Distribution.NEGATIVE_BINOMIAL,
    Power(2): Distribution.GAMMA,
    Power(3): Distribution.INVERSE_GAUSSIAN,
}


def distribution_of(family: Family) -> Distribution | None:
    """None for a quasi family, which has none, and for a Tweedie family with no closed form."""
    if family.name.startswith("quasi") or family.name == "tweedie(1)":
        return None
    if isinstance(family.variance, NegativeBinomial):
        return Distribution.NEGATIVE_BINOMIAL
    return _BY_VARIANCE.get(family.variance)


def _fixed_dispersion(family: Family) -> float | None:
    """None if it has to be estimated from the residuals."""
    if isinstance(family.variance, NegativeBinomial):
        return family.variance.alpha
    distribution = distribution_of(family)
    return None if distribution is None or distribution.is_continuous else 0.0


def pearson_terms(family: Family, y: Floats, weights: Floats, eta: Floats) -> Floats:
    means = family.predict(eta)
    terms = weights * (y - means) ** 2 / family.variance.value(means, 1 - means)
    return np.where(weights > 0, terms, 0)  # a row with no weight need not have a valid mean


def dispersion_of(family: Family, y: Floats, weights: Floats, eta: Floats, rank: int) -> float:
    """From one fit's training rows. NaN if it has no residual degrees of freedom."""
    if (fixed := _fixed_dispersion(family)) is not None:
        return fixed
    df = np.count_nonzero(weights) - rank
    return float(pearson_terms(family, y, weights, eta).sum() / df) if df > 0 else np.nan


def dispersions_of(
    fits: SplitFits, splits: Splits, y: Floats, weights: Floats, rank: int | Ints, workers: Workers
) -> Floats:
    """(B,): the same for each of many splits. Under leave-one-out it takes linear time."""
    if fits.dispersions is not None:
        return fits.dispersions
    if (fixed := _fixed_dispersion(fits.family)) is not None:
        return np.full(len(fits.which), fixed)

    def terms(rows: Ints | slice, eta: Floats) -> Floats:
        return pearson_terms(fits.family, y[rows], weights[rows], eta)

    whole = float(terms(slice(None), fits.eta).sum())
    if fits.family.is_linear and splits.is_partition:
        statistics = totals.squared_error_totals(fits, y, weights)
        statistics -= totals.held_out_totals(fits, splits, terms)
    elif fits.family.is_linear and isinstance(splits, Windows):
        statistics = _squared_errors_of_windows(fits, splits, y, weights)
    else:
        statistics = totals.training_totals(fits, splits, terms, _TOLERANCE * whole, workers)
    if splits.is_partition:
        again = np.flatnonzero(fits.solved & ~(statistics > _LEAST_SHARE * whole))
        statistics[again] = totals.direct_totals(fits, terms, again, workers, trained_by=splits)
    df = splits.training_sums((weights > 0).astype(float))[fits.which] - rank
    return np.where(df > 0, statistics / df, np.nan)


def _squared_errors_of_windows(
    fits: SplitFits, windows: Windows, y: Floats, weights: Floats
) -> Floats:
    """(B,): neighbouring windows share most of their rows, whose cross-products serve them all."""
    order = windows.order
    columns, weights = np.vstack([fits.eta - y, fits.Z]).T[order], weights[order]  # (n, 1 + p)
    coefficients = np.vstack([np.ones(len(fits.which)), fits.D]).T  # they turn those into errors
    sums = np.empty(len(fits.which))
    for block in chunks(len(sums), _WINDOWS_PER_BLOCK):
        own = coefficients[block]
        starts, stops = windows.starts[fits.which[block]], windows.stops[fits.which[block]]
        shared = slice(starts[-1], max(starts[-1], stops[0]))
        sums[block] = quadratic_forms(own, gram(columns[shared], weights[shared]))
        others = np.r_[starts[0] : shared.start, shared.stop : stops[-1]]
        for rows in (others[part] for part in chunks(len(others), _WINDOWS_PER_BLOCK)):
            is_training = (rows >= starts[:, None]) & (rows < stops[:, None])
            sums[block] += np.where(is_training, own @ columns[rows].T, 0) ** 2 @ weights[rows]
    return sums
