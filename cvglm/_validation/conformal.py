"""Prediction intervals from the splits' fits and their absolute held-out residuals.

Each held-out row offers an interval at a new row: the prediction there of the fit that held it out,
plus and minus its own residual. The limits are order statistics of those ends. This is jackknife+
under leave-one-out, CV+ under K-fold, and the split-conformal interval under a single split.

Reference: Barber, Candès, Ramdas and Tibshirani (2021), "Predictive inference with the jackknife+",
Annals of Statistics 49.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks
from cvglm._common.wording import counted, plural, warn
from cvglm._data.frame import Frame
from cvglm._procedures.best_of import BestOf
from cvglm._splits.outer import Timeline
from cvglm._validation.outcome import Run, Validation
from cvglm._validation.split_means import SplitMeans, split_means
from cvglm.exceptions import CVGLMError

_WHOLE = 1e-9  # a rank this near a whole number is that number: 0.07 * 100 is just above 7
_FEWEST_ROWS_AT_ONCE = 8  # with fewer, the product waits on memory for the displacements


@dataclass(frozen=True)
class _Residuals:
    """One repeat's absolute residuals in increasing order, with the split of each."""

    sizes: Floats
    splits: Ints
    place: int  # of the order statistic that the level asks for, from zero

    @classmethod
    def of(cls, run: Run, level: float) -> "_Residuals":
        splits, cases = run.predictions.splits, run.predictions.cases
        entries = np.flatnonzero(run.is_scored & (cases.weights > 0))
        # A row that several splits hold out is still one observation.
        rows = int(np.count_nonzero(np.bincount(splits.rows_of(entries))))
        if (rank := _rank(level, rows)) > rows:
            raise CVGLMError(
                f"Too few rows for interval={level:g}: it needs {_fewest(level):,} held-out rows, "
                f"and there are {rows:,}. Ask for a lower level, or hold out more rows."
            )
        sizes = np.abs(cases.y - cases.means)[entries]
        order = np.argsort(sizes)
        place = -(-rank * len(entries) // rows) - 1
        return cls(sizes[order], splits.split_of_entry[entries[order]], place)


def _rank(level: float, count: int) -> int:
    return max(1, ceil(level * (count + 1) - _WHOLE))


def _fewest(level: float) -> int:
    """The least count whose rank is within it."""
    return ceil((level - _WHOLE) / (1 - level))


def prediction_limits(validation: Validation, frame: Frame, means: Floats, level: float) -> Floats:
    """(2, m): the low and high limits at new rows, where the fit on all rows predicts ``means``."""
    design, splits = validation.full_fit.model.design, validation.draw.repeats[0]
    if design.response.learning:
        raise CVGLMError(
            f"interval needs one scale for the response, but each split learns its own for "
            f"{design.response_name}. Compute the response as a column."
        )
    repeats = [_Residuals.of(run, level) for run in validation.runs]
    _warn_of_few_groups(validation, level)
    if splits.time_of_row is not None and splits.count > 1:
        # The earlier origins' fits are out of date, so only their errors are used.
        _refuse_sliding_window(validation)
        margin = np.mean([own.sizes[own.place] for own in repeats])
        return np.array([means - margin, means + margin])
    limits = np.zeros((2, len(frame)))
    for repeat, rows, fits in split_means(validation, frame):
        limits[:, rows] += _plus_limits(fits, repeats[repeat]) / len(repeats)
    limits[:, np.isnan(means)] = np.nan
    if (is_unbounded := np.isinf(limits).any(axis=0)).any():
        warn(
            f"The interval is unbounded at {counted('row', frame.index[is_unbounded])}, which too "
            "many splits cannot predict, as with a level that their training rows lack. Merge rare "
            "levels, or use leave-one-out."
        )
    return limits


def _plus_limits(fits: SplitMeans, residuals: _Residuals) -> Floats:
    """(2, m). A split that cannot predict a row offers the whole line there."""
    sizes, place = residuals.sizes, residuals.place
    columns, limits = fits.columns_of(residuals.splits), np.empty((2, fits.row_count))
    for rows in chunks(fits.row_count, max(_FEWEST_ROWS_AT_ONCE, 2 * TILE // len(sizes))):
        means = fits.at(rows)
        # A residual that is further from the wanted one than the splits' means are from each other
        # stays on its side of it. So only those between need to be put in order.
        spread = np.ptp(means, axis=1).max()
        first, stop = 0, len(sizes)
        if np.isfinite(spread):
            first = int(sizes.searchsorted(sizes[place] - spread))
            stop = int(sizes.searchsorted(sizes[place] + spread, side="right"))
        near = means.take(columns[first:stop], axis=1)
        for side, sign in enumerate((-1, 1)):
            ends = sizes[first:stop] + sign * near
            ends[np.isnan(ends)] = np.inf
            ends.partition(place - first, axis=1)
            limits[side, rows] = sign * ends[:, place - first]
    return limits


def _warn_of_few_groups(validation: Validation, level: float) -> None:
    groups = validation.draw.sample.groups
    if groups is None:
        return
    count = len(np.unique(validation.draw.repeats[0].at_entries(groups)))
    if _rank(level, count) > count:
        warn(
            f"The interval rests on {plural(count, 'held-out group')}, and a level of {level:g} "
            f"needs {_fewest(level):,}. If groups differ much, it covers a new one less often."
        )


def _refuse_sliding_window(validation: Validation) -> None:
    procedure = validation.procedure
    inner = procedure.timeline if isinstance(procedure, BestOf) else None
    timeline = inner or Timeline.of(validation.draw.repeats[0])
    if timeline is not None and timeline.window is not None:
        raise CVGLMError(
            "interval cannot be used with a sliding window: its errors are those of fits on recent "
            "rows, and predict uses the fit on all rows. Validate with RollingOrigin without "
            "window, on the rows that the fit should use."
        )
