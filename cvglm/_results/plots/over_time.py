"""The held-out error against time."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Floats, Ints
from cvglm._common.wording import plural
from cvglm._metrics.metric import weighted_mean
from cvglm._results.plots.canvas import (
    BLUE,
    GREY,
    ORANGE,
    REFERENCE,
    SMALL,
    axes,
    plain_text,
    short_number,
)
from cvglm._splits.splitter import Sample
from cvglm._validation.outcome import Validation
from cvglm.exceptions import CVGLMError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 60  # with more periods, each point stands for several
_ENTRIES_FOR_A_SHARE = 30  # a score such as R² or the error rate says nothing on fewer
_MOST_MARKED_SPLITS = 20
_SPIKE = 50  # an error this many times the median would flatten the rest, but for a log scale


def plot_over_time(validation: Validation, title: str, ax: "Axes | None") -> "Axes":
    run, metric = validation.runs[0], validation.settings.metric
    splits = run.predictions.splits
    if splits.time_of_row is None:
        raise CVGLMError(
            "kind='time' needs splits that train on the past, such as folds=RollingOrigin(100)."
        )
    period_of_entry = splits.at_entries(splits.time_of_row)
    entries = np.flatnonzero(run.is_scored)
    entries = entries[np.argsort(period_of_entry[entries], kind="stable")]
    tested, firsts = np.unique(period_of_entry[entries], return_index=True)
    count = min(len(tested), _MOST_POINTS)
    if metric.direction == 1 or metric.has_cut_off:
        count = int(np.clip(len(entries) // _ENTRIES_FOR_A_SHARE, 1, count))
    stretches = np.array_split(np.arange(len(tested)), len(tested) // -(-len(tested) // count))
    parts = np.split(entries, [firsts[own[0]] for own in stretches[1:]])
    middles = tested[[own[len(own) // 2] for own in stretches]]

    ax, width = axes(ax), round(len(tested) / len(stretches))
    times = _time_axis(ax, validation.draw.sample)
    noun = "period" if "time" in validation.draw.sample.labels else "row"
    label = f"Each {noun if width == 1 else plural(width, noun)}"
    values = _on_each(validation, parts)
    ax.plot(times[middles], values, "o-", color=BLUE, ms=3.5, lw=1, label=label)
    ax.axhline(validation.raw, color=ORANGE, label=f"Overall: {short_number(validation.raw)}")
    training = metric.finish(run.training_error)
    ax.axhline(training, label=f"Training: {short_number(training)}", **REFERENCE)
    if splits.count <= _MOST_MARKED_SPLITS and len(stretches) >= 3 * splits.count:
        # The error may grow with the horizon, and fall back at each new fit.
        starts = [period_of_entry[splits.entries(k)].min() for k in range(splits.count)]
        for k, start in enumerate(times[starts]):
            ax.axvline(start, color=GREY, lw=0.8, ls=":", label="New fit" if k == 0 else None)

    cost = f"Held-out {metric.name}" + " (higher is better)" * (metric.direction == 1)
    ax.set_ylabel(plain_text(cost, 40))
    if metric.direction != 1 and 0 < _SPIKE * np.median(values) < values.max() and values.min() > 0:
        ax.set_yscale("log")
    ax.set_title(title, pad=24)
    above: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
    ax.legend(frameon=False, fontsize=SMALL, ncols=4, columnspacing=1.2, **above)
    return ax


def _on_each(validation: Validation, parts: list[Ints]) -> Floats:
    """The metric on each set of entries. A user's function keeps the values of its splits."""
    run, metric = validation.runs[0], validation.settings.metric
    losses, weights = run.assessment.losses, run.assessment.weights
    with np.errstate(all="ignore"):  # an undefined value leaves a gap
        if metric.is_by_row:
            return np.array([metric.value(run.predictions.cases[part]) for part in parts])
        return np.array(
            [weighted_mean(losses[own], None if weights is None else weights[own]) for own in parts]
        )


def _time_axis(ax: "Axes", sample: Sample) -> pd.Index:
    """Label the axis with dates, numbers or names, or else count. Returns each period's place."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    given = sample.labels.get("time")
    labels = sample.index if given is None else pd.Index(given.levels, tupleize_cols=False)
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp()
    ax.set_xlabel("Time" if labels.name is None else plain_text(labels.name))
    if isinstance(labels, pd.DatetimeIndex) and labels.is_monotonic_increasing:
        locator = AutoDateLocator()
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
        return labels.tz_localize(None)  # the clock's own time, where matplotlib would show UTC
    has_meaning = given is not None or labels.name is not None
    if has_meaning and labels.dtype.kind in "iuf" and labels.is_monotonic_increasing:
        ax.locator_params(axis="x", integer=True, nbins=8)
        ax.ticklabel_format(axis="x", useOffset=False)
        return labels
    ax.locator_params(axis="x", integer=True, nbins=6)
    if given is None:
        ax.set_xlabel("Row")
    else:
        names: dict[float, Any] = dict(enumerate(labels, 1))
        ax.xaxis.set_major_formatter(lambda place, _: plain_text(names.get(place, ""), 12))
    return pd.RangeIndex(1, len(labels) + 1)
