"""A comparison whose candidates vary one number, drawn as a curve."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cvglm._common.arguments import is_number
from cvglm._common.arrays import Floats
from cvglm._results.plots.candidates import HELD_OUT, ONE_SE_LINE, Errors, add_legend, name_at_edge
from cvglm._results.plots.canvas import (
    BAND,
    BLUE,
    GREY,
    axes,
    label_log_axis,
    plain_text,
    short_number,
)
from cvglm._validation.comparing import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 30  # a longer sweep has a band in place of bars
_MOST_TICKS = 12  # up to this many values each get a tick, if they are spaced well
_MOST_NAMED = 4  # values that are off the scale
_LEAST_LOG_RANGE = 16  # the ratio of the largest value to the smallest


class Sweep(NamedTuple):
    name: str
    values: dict[Any, float]  # by label
    is_logarithmic: bool = False  # otherwise the values decide


def find_sweep(ranking: Ranking, label_name: str) -> Sweep | None:
    """The ridge or lambda, if one model has several, or else the labels, if they are numbers."""
    models = {label: own.full_fit.model for label, own in ranking.validations.items()}
    ridges = {label: model.ridge for label, model in models.items()}
    has_one_form = len({(model.design.formula, model.family) for model in models.values()}) == 1
    if has_one_form and len(set(ridges.values())) == len(ridges) > 1:
        return Sweep("ridge", ridges)
    penalties = [own.full_fit.penalty for own in ranking.validations.values()]
    if has_one_form and len({own and replace(own, lam=0) for own in penalties}) == 1:
        lambdas = {label: own.lam for label, own in zip(models, penalties, strict=True) if own}
        if len(set(lambdas.values())) == len(lambdas) > 1:
            return Sweep("Lambda", lambdas)
    if all(is_number(label) and abs(label) < np.inf for label in models):
        return Sweep(label_name, {label: float(label) for label in models})
    return None


def plot_sweep(ranking: Ranking, sweep: Sweep, ax: "Axes | None") -> "Axes":
    errors = Errors.of(ranking, sorted(sweep.values, key=sweep.values.__getitem__))
    ax, values, raw, se = axes(ax), np.sort(list(sweep.values.values())), errors.raw, errors.se
    if len(values) > _MOST_BARS:
        ax.plot(values, raw, color=BLUE, label=HELD_OUT)
        ax.fill_between(values, raw - se, raw + se, **BAND)
        ax.plot(values, errors.training, color=GREY, lw=1, label="Training")
    else:
        bars = np.where(errors.is_off_scale, 0, se)
        ax.errorbar(values, raw, bars, fmt="o-", color=BLUE, ms=5, capsize=3, label=HELD_OUT)
        ax.plot(values, errors.training, "s-", color=GREY, ms=3.5, lw=1, label="Training")
    ax.axhline(errors.one_se_limit, **ONE_SE_LINE)
    for place, style in errors.picks:
        ax.plot(values[place], raw[place], **style)
    (use_log_scale if sweep.is_logarithmic else _scale_values)(ax, values)
    if errors.is_off_scale.any():
        _scale_errors(ax, values, errors)
    name = "Degree" if sweep.name == "degree" else plain_text(sweep.name)
    ax.set(xlabel=name, ylabel=errors.axis_label, title=errors.title)
    add_legend(ax, labelspacing=0.8)
    return ax


def _scale_values(ax: "Axes", values: Floats) -> None:
    """A log axis if that spreads the values more evenly."""
    positive, places = values[values > 0], values
    is_wide = len(positive) > 2 and positive[-1] >= _LEAST_LOG_RANGE * positive[0]
    if values[0] >= 0 and is_wide and _widest_gap(np.log(positive)) < _widest_gap(positive):
        places = np.log(positive)
        use_log_scale(ax, values)
    elif np.all(values == np.round(values)):
        ax.locator_params(axis="x", integer=True)
    texts = [short_number(value) for value in values]
    is_round = all(len(text) <= 6 for text in texts) and len(set(texts)) == len(texts)
    if is_round and np.all(np.diff(places) >= np.ptp(places) / _MOST_TICKS):
        ax.set_xticks(values, texts)
        ax.set_xticks([], minor=True)


def use_log_scale(ax: "Axes", values: Floats) -> None:
    """For rising values. A zero gets a place at the left end."""
    positive = values[values > 0]
    if values[0] > 0:
        ax.set_xscale("log")
        label_log_axis(ax.xaxis, positive[0], positive[-1])
    else:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive[0])))
        ax.autoscale_view()


def _widest_gap(ordered: Floats) -> float:
    return float(np.diff(ordered).max() / np.ptp(ordered))


def _scale_errors(ax: "Axes", values: Floats, errors: Errors) -> None:
    """Name a few huge errors at the edge. For many, a log scale shows the whole curve."""
    far, least = np.flatnonzero(errors.is_off_scale), min(errors.raw.min(), errors.training.min())
    if len(far) > _MOST_NAMED and errors.sign > 0 and least > 0:
        ax.set_yscale("log")
        label_log_axis(ax.yaxis, least, errors.raw.max())
        return
    low, high = errors.limits
    ax.set_ylim(low, high)
    edge, side = (high, "top") if errors.sign > 0 else (low, "bottom")
    for place in far[:: -(-len(far) // _MOST_NAMED)]:
        name_at_edge(ax, (values[place], edge), errors.raw[place], side)
