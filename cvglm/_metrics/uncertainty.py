"""Standard errors of a cross-validated metric, and of the difference between two.

Each allows for the way in which the held-out losses depend on each other: rows of one group, a row
that is held out more than once, and rows that follow each other in time.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._metrics.metric import Metric
from cvglm._splits.splits import Splits

# A cosine of the series is used only while its frequency is this far below that at which the
# spectrum of a first-order autoregression has fallen by half. Higher ones see too little variance.
_SHARE_OF_HALF_POWER = 0.6
_FEWEST_COSINES = 3  # with fewer, the standard error is mostly noise and its t quantile is huge


class Spread(NamedTuple):
    se: float
    degrees_of_freedom: float


@dataclass(frozen=True)
class Contributions:
    """For each repeat, a value for each entry, whose mean is the metric to first order.

    A *unit* is a set of entries whose values may depend on each other in any way: those of one row,
    of one group or of one time, or of one split if the metric has no value for a single row.
    """

    values: list[Floats]  # NaN where an entry is not scored
    repeats: list[Splits]
    groups: Ints | None
    is_by_row: bool  # otherwise all of a split's entries have that split's value

    @classmethod
    def of(
        cls, losses: list[Floats], repeats: list[Splits], metric: Metric, groups: Ints | None
    ) -> "Contributions":
        if metric.is_root:  # a root changes by the change in its square over twice the root
            losses = [own / (2 * np.sqrt(np.nanmean(own)) or 1) for own in losses]
        is_by_row = metric.is_by_row or repeats[0].entry_count == repeats[0].count
        return cls(losses, repeats, groups, is_by_row)

    def minus(self, other: "Contributions") -> "Contributions":
        values = [a - b for a, b in zip(self.values, other.values, strict=True)]
        return Contributions(values, self.repeats, self.groups, self.is_by_row)

    @cached_property
    def _time_of_row(self) -> Ints | None:
        return self.repeats[0].time_with_whole_groups(self.groups)

    @cached_property
    def _unit_of_entry(self) -> Ints | None:
        splits = self.repeats[0]
        if not self.is_by_row:
            return splits.split_of_entry
        for of_row in (self._time_of_row, self.groups):
            if of_row is not None:
                return splits.at_entries(of_row)
        return None if splits.is_partition else splits.row_of_entry

    @property
    def units(self) -> Ints | None:
        """The unit of each scored entry of the first repeat, or None if each is its own."""
        units = self._unit_of_entry
        return None if units is None else units[~np.isnan(self.values[0])]

    @property
    def first_deviations(self) -> Floats:
        """(units,): ``deviations`` in the first repeat alone."""
        return _deviations(self.values[0], self._unit_of_entry)

    @cached_property
    def deviations(self) -> Floats:
        """(units,): what each unit adds to the metric, beyond its share of the mean."""
        values = self.values[0]
        # Repeats reuse the same rows, so they add no information on them.
        if self.is_by_row and len(self.values) > 1:
            with np.errstate(invalid="ignore"):
                totals = sum(np.where(np.isnan(own), 0, own) for own in self.values)
                values = np.divide(totals, sum(~np.isnan(own) for own in self.values))
        return _deviations(values, self._unit_of_entry)

    def spread(self) -> Spread:
        splits = self.repeats[0]
        if self._time_of_row is not None:
            periods = np.count_nonzero(np.bincount(splits.at_entries(self._time_of_row)))
            return _over_time(self.deviations, int(periods))
        if self.is_by_row:
            return _independent(self.deviations)
        spreads = [_by_split(*pair) for pair in zip(self.values, self.repeats, strict=True)]
        return Spread(float(np.mean([own.se for own in spreads])), spreads[0].degrees_of_freedom)


def unit_totals(values: Floats, units: Ints | None) -> Floats:
    """Sums along the last axis for each unit that occurs. With None, each entry stands alone."""
    if units is None:
        return values
    occurs = np.bincount(units) > 0
    totals = [np.bincount(units, own)[occurs] for own in np.atleast_2d(values)]
    return np.reshape(totals, (*values.shape[:-1], int(occurs.sum())))


def _deviations(values: Floats, units: Ints | None) -> Floats:
    is_scored = ~np.isnan(values)
    scored = values[is_scored]
    centred = (scored - scored.mean()) / len(scored) if len(scored) else scored
    return unit_totals(centred, None if units is None else units[is_scored])


def _independent(deviations: Floats) -> Spread:
    count = len(deviations)
    se = np.sqrt(deviations @ deviations * count / (count - 1)) if count > 1 else np.nan
    return Spread(float(se), count - 1)


def _by_split(values: Floats, splits: Splits) -> Spread:
    """From the spread of the splits' values, which is too small if their rows overlap.

    For equal random splits this is the correction of Nadeau and Bengio (2003), "Inference for the
    generalization error", Machine Learning 52.
    """
    times_held_out = np.bincount(splits.row_of_entry[~np.isnan(values)])
    overlap = times_held_out @ times_held_out / times_held_out.sum()  # 1 if no row comes twice
    apart = _independent(_deviations(values, splits.split_of_entry))
    count = apart.degrees_of_freedom + 1
    if count <= overlap:
        return Spread(np.nan, count - 1)
    return Spread(apart.se * float(np.sqrt(overlap * (count - 1) / (count - overlap))), count - 1)


def _over_time(deviations: Floats, periods: int) -> Spread:
    """The long-run variance of a series that spans ``periods``, from its slowest cosine waves.

    This is the equal-weighted cosine estimate of Lazarus, Lewis, Stock and Watson (2018), "HAR
    inference: recommendations for practice", Journal of Business and Economic Statistics 36. Where
    the losses are persistent we use fewer cosines than their rule, and scale each one up by what a
    first-order autoregression loses at its frequency.
    """
    from scipy.fft import dct

    if len(deviations) < 2:
        return Spread(np.nan, 0)
    squares = dct(deviations, norm="ortho")[1:] ** 2
    count = max(int(0.4 * periods ** (2 / 3)), _FEWEST_COSINES)
    # Noise from row to row can hide a slow drift, so persistence is judged from the slow waves
    # alone: they are the series of its means over blocks of time.
    half_power = _half_power(squares[: 4 * count])
    used = squares[: int(np.clip(_SHARE_OF_HALF_POWER * half_power, _FEWEST_COSINES, count))]
    restored = used * (1 + (np.arange(1, len(used) + 1) / half_power) ** 2)
    return Spread(float(np.sqrt(len(deviations) * restored.mean())), len(used))


def _half_power(squares: Floats) -> float:
    """The number of the cosine at which an autoregression fitted to them has half its power."""
    step = np.pi / (len(squares) + 1)
    covariance = squares @ np.cos(step * np.arange(1, len(squares) + 1))
    if not covariance > 0:
        return np.inf
    correlation = covariance / squares.sum()
    # A trend looks endlessly persistent, and would be scaled up without limit.
    return max(float((1 - correlation) / np.sqrt(correlation) / step), _FEWEST_COSINES)
