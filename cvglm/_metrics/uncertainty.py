"""Standard errors of a cross-validated metric, and of the difference between two.

Each allows for the way in which the held-out losses depend on each other: rows of one group, a row
that is held out more than once, and rows that follow each other in time.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._metrics.metric import Metric
from cvglm._splits.splits import Splits

# A cosine of the series is used only while its frequency is this far below that at which the
# spectrum of a first-order autoregression has fallen by half. Higher ones see too little variance.
_SHARE_OF_HALF_POWER = 0.3


class Spread(NamedTuple):
    se: float
    degrees_of_freedom: float  # infinite where the normal distribution applies

    def margin(self, level: float) -> float:
        """Half the width of an interval."""
        from scipy.special import ndtri, stdtrit

        share, df = (1 + level) / 2, self.degrees_of_freedom
        return float(self.se * (ndtri(share) if df == np.inf else stdtrit(df, share)))


@dataclass(frozen=True)
class Contributions:
    """For each repeat, a value for each entry, whose mean is the metric to first order."""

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

    def spread(self) -> Spread:
        splits, values = self.repeats[0], self.values[0]
        if splits.time_of_row is not None:
            most = np.inf if self.is_by_row else splits.count - 1
            return _over_time(values, splits.at_entries(splits.time_of_row), most)
        if not self.is_by_row:
            spreads = [_by_split(*pair) for pair in zip(self.values, self.repeats, strict=True)]
            return Spread(float(np.mean([own.se for own in spreads])), splits.count - 1)
        if len(self.values) > 1:  # repeats reuse the same rows, so they add no information on them
            with np.errstate(invalid="ignore"):
                values = np.nansum(self.values, axis=0) / np.sum(~np.isnan(self.values), axis=0)
        if self.groups is not None:
            return _clustered(values, splits.at_entries(self.groups))
        rows = None if splits.is_partition else splits.row_of_entry
        return Spread(_clustered(values, rows).se, np.inf)


def _centred_totals(values: Floats, clusters: Ints | None) -> tuple[Floats, int]:
    """Each cluster's total deviation from the mean, and the number of scored entries."""
    is_scored = ~np.isnan(values)
    totals = values[is_scored] - values[is_scored].mean()
    if clusters is not None:
        clusters = clusters[is_scored]
        totals = np.bincount(clusters, totals)[np.bincount(clusters) > 0]
    return totals, int(is_scored.sum())


def _clustered(values: Floats, clusters: Ints | None) -> Spread:
    """Clusters are independent, and their entries need not be. With None, each stands alone."""
    totals, size = _centred_totals(values, clusters)
    count = len(totals)
    se = np.sqrt(totals @ totals * count / (count - 1)) / size if count > 1 else np.nan
    return Spread(float(se), count - 1)


def _by_split(values: Floats, splits: Splits) -> Spread:
    """From the spread of the splits' values, which is too small if their rows overlap.

    For equal random splits this is the correction of Nadeau and Bengio (2003), "Inference for the
    generalization error", Machine Learning 52.
    """
    is_scored = ~np.isnan(values)
    times_held_out = np.bincount(splits.row_of_entry[is_scored])
    overlap = times_held_out @ times_held_out / times_held_out.sum()  # 1 if no row comes twice
    apart = _clustered(values, splits.split_of_entry)
    count = apart.degrees_of_freedom + 1
    if count <= overlap:
        return Spread(np.nan, count - 1)
    return Spread(apart.se * float(np.sqrt(overlap * (count - 1) / (count - overlap))), count - 1)


def _over_time(values: Floats, times: Ints, most_cosines: float) -> Spread:
    """The long-run variance of the losses, from their slowest cosine waves.

    This is the equal-weighted cosine estimate of Lazarus, Lewis, Stock and Watson (2018), "HAR
    inference: recommendations for practice", Journal of Business and Economic Statistics 36. We
    use fewer cosines than their rule where the losses are persistent.
    """
    from scipy.fft import dct

    totals, size = _centred_totals(values, times)
    periods = len(totals)
    if periods < 2 or most_cosines < 1:
        return Spread(np.nan, 1)
    squares = dct(totals, norm="ortho")[1:] ** 2
    count = int(np.clip(0.4 * periods ** (2 / 3), 1, most_cosines))
    # Noise from row to row can hide a slow drift, so persistence is judged from the slow waves
    # alone: they are the series of its means over blocks of time.
    slow = squares[: 4 * count]
    frequencies = np.pi * np.arange(1, len(slow) + 1) / (len(slow) + 1)
    correlation = slow @ np.cos(frequencies) / (slow.sum() + 1e-300)
    if correlation > 0:
        half_power = (1 - correlation) / np.sqrt(correlation) * (len(slow) + 1) / np.pi
        count = int(np.clip(_SHARE_OF_HALF_POWER * half_power, 1, count))
    return Spread(float(np.sqrt(periods * squares[:count].mean()) / size), count)
