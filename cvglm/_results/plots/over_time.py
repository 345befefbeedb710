"""The held-out error against time."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cvglm._results.plots.canvas import BLUE, GREY, ORANGE, axes, plain_text
from cvglm._validation.outcome import Validation
from cvglm.exceptions import CVGLMError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 60  # with more periods, each point is the mean of several


def plot_over_time(validation: Validation, title: str, ax: "Axes | None") -> "Axes":
    run, metric = validation.runs[0], validation.settings.metric
    splits, times = run.predictions.splits, validation.draw.sample.labels.get("time")
    if splits.time_of_row is None:
        raise CVGLMError(
            "kind='time' needs splits that train on the past, such as folds=RollingOrigin(100)."
        )
    periods, losses = (
        splits.at_entries(splits.time_of_row)[run.is_scored],
        run.losses[run.is_scored],
    )
    tested, place = np.unique(periods, return_inverse=True)
    width = -(-len(tested) // _MOST_POINTS)
    bins = np.arange(len(tested)) * (len(tested) // width) // len(tested)
    sums, counts = np.bincount(bins[place], losses), np.bincount(bins[place])
    last_periods = tested[np.bincount(bins).cumsum() - 1]
    labels = validation.draw.sample.index if times is None else pd.Index(times.levels)
    x, x_name = _time_axis(labels, has_times=times is not None)

    ax, finish = axes(ax), np.vectorize(metric.finish)
    noun = "row" if times is None else "period"
    label = f"Each {noun}" if width == 1 else f"Mean over {width:,} {noun}s"
    ax.plot(x[last_periods], finish(sums / counts), "o-", color=BLUE, ms=3.5, lw=1, label=label)
    so_far = finish(sums.cumsum() / counts.cumsum())
    ax.plot(x[last_periods], so_far, color=ORANGE, linewidth=2, label="Mean so far")
    training = metric.finish(run.training_error)
    ax.axhline(training, color=GREY, linestyle="--", linewidth=1, label="Training, on all rows")
    ax.set(xlabel=plain_text(x_name), ylabel=plain_text(f"Held-out {metric.name}"))
    if isinstance(x, pd.DatetimeIndex):
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    elif x.dtype.kind in "iu":
        ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False, fontsize=9)
    ax.set_title(plain_text(title))
    return ax


def _time_axis(labels: pd.Index, *, has_times: bool) -> tuple[pd.Index, str]:
    """Dates or given numbers where there are any, and otherwise a count."""
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp()
    is_dates = isinstance(labels, pd.DatetimeIndex)
    if labels.is_monotonic_increasing and (is_dates or (has_times and labels.dtype.kind in "iuf")):
        return labels, "Time"
    return pd.RangeIndex(1, len(labels) + 1), "Period" if has_times else "Row"
