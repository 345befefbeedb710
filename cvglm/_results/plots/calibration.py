"""Whether the response averages what was predicted, at each level of the prediction."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._common.wording import plural
from cvglm._families import Family
from cvglm._metrics.catalogue import resolve_metric
from cvglm._results.plots.canvas import (
    BAND,
    BLUE,
    GREY,
    ORANGE,
    REFERENCE,
    SMALL,
    SQUARE,
    axes,
    label_log_axis,
    plain_text,
)
from cvglm._results.plots.held_out import HeldOut
from cvglm._results.plots.smoothing import (
    LEVEL,
    calibration_curve,
    smoothing_family,
    to_link_scale,
)
from cvglm._validation.outcome import Validation
from cvglm._validation.pair_out import is_by_pairs, pairs_of
from cvglm._validation.rescoring import held_out_value
from cvglm.exceptions import CVGLMError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_LOG_RANGE = 20  # positive predictions that span a larger ratio get log axes
_TAIL = 0.0005  # the share at each end that is too sparse to draw a curve through
_STRIP = 0.14  # the share of the height that the distribution of the predictions takes
_BARS = 50
_RARE = 0.3  # an axis of probabilities runs from 0 to 1 unless all are this near one end
_MOST_WORK_ON_PAIRS = 3e8  # a few seconds of separate fits for the leave-pair-out AUC


def plot_calibration(validation: Validation, title: str, ax: "Axes | None") -> "Axes":
    held_out = HeldOut.of(validation).in_order()
    family = smoothing_family(validation.full_fit.family, held_out.predicted[0])
    bulk = _bulk(held_out, family)
    predicted, observed = held_out.predicted[bulk], held_out.observed[bulk]
    weights = held_out.weights[bulk]
    curve = calibration_curve(family, predicted, observed, weights, held_out.clusters[bulk])

    ax = axes(ax, SQUARE)
    if curve is None:
        x, heights = _bin_means(predicted, observed, weights)
        ax.plot(x, heights, "o", color=BLUE, label="Observed mean")
    else:
        x, heights = curve.predicted, np.append(curve.low, curve.high)
        label = f"Smoothed, with {LEVEL:.0%} band"
        ax.plot(x, curve.mean, color=BLUE, linewidth=2, label=label)
        ax.fill_between(x, curve.low, curve.high, **BAND)
    is_log = family.link.name == "log" and predicted[-1] > _LEAST_LOG_RANGE * predicted[0]
    across = _span(predicted, family, is_log)
    ax.plot(across, across, label="Perfect calibration", **REFERENCE)
    _frame(ax, across, heights, family, is_log)
    _draw_distribution(ax, held_out, (np.geomspace if is_log else np.linspace)(*across, _BARS + 1))

    is_beyond = (held_out.predicted < across[0]) | (held_out.predicted > across[1])
    note = f"\n({plural(is_beyond.sum(), 'prediction')} beyond the axis)" * bool(is_beyond.any())
    ax.set_xlabel(plain_text(f"Held-out prediction of {held_out.target}") + note)
    ax.set(ylabel=f"Observed {'proportion' if family.is_binomial else 'mean'}", title=title)
    names = {"calibration_slope": "Slope", "calibration_intercept": "Intercept"}
    names |= {"auc": "AUC"} if family.is_binomial else {}
    lines = _score_lines(validation, names) if predicted[0] < predicted[-1] else []
    ax.legend(
        title="\n".join(lines),
        loc="upper left",
        alignment="left",
        frameon=False,
        fontsize=SMALL,
        title_fontsize=SMALL + 1,
    )
    return ax


def _score_lines(validation: Validation, names: dict[str, str]) -> list[str]:
    """A line of a legend for each metric, from its name in ``score`` and its name in words.

    The plot is of use without one that is undefined, or that would take long.
    """
    lines = []
    for name, words in names.items():
        metric = resolve_metric(name)
        with suppress(CVGLMError):
            if is_by_pairs(validation, metric):
                pairs_of(validation, _MOST_WORK_ON_PAIRS)
            value = round(held_out_value(validation, metric), 3) + 0.0  # with no sign on a zero
            lines.append(f"{words} {value:.3f}".replace("-", "−"))
    return lines


def _bulk(held_out: HeldOut, family: Family) -> slice:
    """All but the thin tails and any wild predictions, which would set the curve and the axes."""
    eta = to_link_scale(family, held_out.predicted)
    least, low, high, most = np.quantile(eta, [_TAIL, 0.05, 0.95, 1 - _TAIL], method="nearest")
    if high > low:
        least, most = max(least, low - 2 * (high - low)), min(most, high + 2 * (high - low))
    return slice(np.searchsorted(eta, least), np.searchsorted(eta, most, side="right"))


def _bin_means(predicted: Floats, observed: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """In ten bins of equal width, for predictions that no curve can be fitted to."""
    bins = np.searchsorted(np.linspace(predicted[0], predicted[-1], 11)[1:-1], predicted)
    bins = np.unique(bins, return_inverse=True)[1]
    totals = np.bincount(bins, weights)
    x, y = (np.bincount(bins, weights * own) / totals for own in (predicted, observed))
    return x, y


def _span(predicted: Floats, family: Family, is_log: bool) -> tuple[float, float]:
    """The range of the x axis."""
    low, high = float(predicted[0]), float(predicted[-1])
    if is_log:
        return low / (high / low) ** 0.03, high * (high / low) ** 0.03
    margin = 0.03 * (high - low) or 0.5 * abs(high) or 1
    if not family.is_binomial:
        return low - margin, high + margin
    start, end = 0 if low < 1 - _RARE else low - margin, 1 if high > _RARE else high + margin
    return min(start, low), max(end, high)


def _frame(
    ax: "Axes", across: tuple[float, float], heights: Floats, family: Family, is_log: bool
) -> None:
    """Set the limits, with a strip at the bottom for the distribution."""
    forward, back = (np.log, np.exp) if is_log else (np.asarray, np.asarray)
    left, right = forward(across)
    width = right - left
    # The band may leave the square of the diagonal, but not so far that the diagonal lies flat.
    least, most = back([left - (0.25 if is_log else 1) * width, right + width])
    low = forward(np.clip(heights.min(), least, across[0]))
    high = forward(np.clip(heights.max(), across[1], most))
    floor = low - (high - low) * (_STRIP + 0.04) / (1 - _STRIP - 0.04)
    if is_log:
        ax.set(xscale="log", yscale="log")
        for axis in (ax.xaxis, ax.yaxis):
            label_log_axis(axis, *across)
    ax.set(xlim=back([left - 0.01 * width, right + 0.01 * width]))
    ax.set_ylim(*back([floor, high + 0.01 * width]))
    first_tick = max(back(low - 0.02 * width), family.means[0])  # none beside the strip
    for is_minor in (False, True):
        ticks = ax.get_yticks(minor=is_minor)
        ax.set_yticks(ticks[(ticks >= first_tick) & (ticks <= ax.get_ylim()[1])], minor=is_minor)


def _draw_distribution(ax: "Axes", held_out: HeldOut, edges: Floats) -> None:
    """A histogram. That of a binomial has successes above failures, each to its own scale."""

    def draw(weights: Floats, base: float, height: float, colour: str, label: str) -> None:
        counts = np.histogram(held_out.predicted, edges, weights=weights)[0]
        # A bar that is not empty stays visible, however much taller the others are.
        shares = np.maximum(counts / (counts.max() or 1), 0.04 * (counts > 0))
        style: dict[str, Any] = {"fill": True, "color": colour, "alpha": 0.6, "label": label}
        transform = ax.get_xaxis_transform()  # x is a prediction, and y a share of the height
        ax.stairs(base + height * shares, edges, baseline=base, transform=transform, lw=0, **style)

    if held_out.model.family.is_binomial:
        middle, successes = 0.01 + _STRIP / 2, held_out.weights * held_out.observed
        draw(successes, middle, _STRIP / 2, ORANGE, "Predictions for successes")
        draw(held_out.weights - successes, middle, -_STRIP / 2, GREY, "Predictions for failures")
    else:
        draw(held_out.weights, 0, _STRIP, GREY, "Predictions")
