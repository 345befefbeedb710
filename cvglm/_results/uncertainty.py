"""Standard errors of a cross-validated cost, and of the difference between two."""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._metrics.costs import Cost
from cvglm._validation.run import Run


@dataclass(frozen=True)
class Contributions:
    """For each repeat, values whose mean is the cost, and the independent unit of each."""

    values: list[Floats]  # NaN where a row is not scored
    units: list[Ints | None]  # None where every row is its own

    @classmethod
    def of(cls, runs: list[Run], cost: Cost, groups: Ints | None) -> "Contributions":
        # To first order, a root changes by the change in its square over twice the root.
        values = [
            run.losses / (2 * np.sqrt(run.raw) or 1) if cost.is_root else run.losses for run in runs
        ]
        if cost.function is not None and not runs[0].folds.partition.is_leave_one_out:
            return cls(values, [run.folds.partition.fold_of_row for run in runs])
        if len(runs) > 1:  # repeats reuse the same rows, so they add no units
            with np.errstate(invalid="ignore"):
                values = [np.nansum(values, axis=0) / np.sum([run.scored for run in runs], axis=0)]
        return cls(values, [groups])

    def minus(self, other: "Contributions") -> "Contributions":
        return Contributions(
            [a - b for a, b in zip(self.values, other.values, strict=True)], self.units
        )

    def standard_error(self) -> float:
        return float(
            np.mean([_standard_error(*pair) for pair in zip(self.values, self.units, strict=True)])
        )

    def multiplier(self, level: float) -> float:
        """An interval's half-width in standard errors: normal for rows, t for groups."""
        from scipy.special import ndtri, stdtrit

        units, share = self.units[0], (1 + level) / 2
        return float(ndtri(share) if units is None else stdtrit(units.max(), share))


def _standard_error(values: Floats, units: Ints | None) -> float:
    is_scored = ~np.isnan(values)
    values = values[is_scored]
    totals = values - values.mean()
    if units is not None:
        totals = np.bincount(units[is_scored], totals)[np.bincount(units[is_scored]) > 0]
    count = len(totals)
    return (
        float(np.sqrt(totals @ totals * count / (count - 1)) / len(values)) if count > 1 else np.nan
    )
