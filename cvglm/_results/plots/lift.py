"""How far the response rises from the lowest predictions to the highest."""

from typing import TYPE_CHECKING

import numpy as np

from cvglm._common.arrays import Bools, Ints
from cvglm._families.family import EPSILON
from cvglm._results.plots.canvas import BLUE, ORANGE, REFERENCE, SMALL, axes, plain_text
from cvglm._results.plots.held_out import HeldOut
from cvglm._validation.outcome import Validation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BINS = 10
_ROWS_FOR_A_BIN = 10
_TOTALS_FOR_A_BIN = 4  # rows that each sum many trials or much exposure are less noisy


def plot_lift(validation: Validation, title: str, ax: "Axes | None") -> "Axes":
    held_out = HeldOut.of(validation).as_rates().in_order()
    bins, weights = _bins(held_out), held_out.weights
    totals = np.bincount(bins, weights)
    observed = np.bincount(bins, weights * held_out.observed) / totals
    predicted = np.bincount(bins, weights * held_out.predicted) / totals
    se = [_standard_error(held_out, bins == own) for own in range(len(totals))]
    edges = 100 * np.append(0, totals.cumsum()) / totals.sum()
    centres, overall = (edges[1:] + edges[:-1]) / 2, np.average(observed, weights=totals)

    ax = axes(ax)
    handles = [
        ax.errorbar(centres, observed, se, fmt="o", color=BLUE, capsize=3, label="Observed ± 1 SE"),
        ax.stairs(predicted, edges, baseline=None, color=ORANGE, lw=1.6, label="Predicted"),
        ax.axhline(overall, label="Overall", **REFERENCE),
    ]
    if overall > 0 and held_out.observed.min() >= 0:  # otherwise a ratio has no meaning
        ax.set_ylim(bottom=min(0, predicted[0]) - 0.02 * ax.get_ylim()[1])
        ratio = (lambda mean: mean / overall, lambda lift: lift * overall)
        ax.secondary_yaxis("right", functions=ratio).set_ylabel("Lift (ratio to overall)")
    unit = "Exposure" if held_out.is_rate else "Rows" if np.ptp(weights) == 0 else "Weight"
    noun = "Mean" if held_out.model.response.success is None else "Proportion with"
    ax.set(xlim=(0, 100), xticks=range(0, 101, 10), title=title)
    ax.set_xlabel(f"{unit} from the lowest held-out prediction to the highest (%)")
    ax.set_ylabel(plain_text(f"{noun} {held_out.target}", 40))
    ax.legend(handles=handles, frameon=False, fontsize=SMALL)
    return ax


def _bins(held_out: HeldOut) -> Ints:
    """Bins of about equal weight, numbered without gaps. Equal predictions stay together."""
    rows = np.count_nonzero(np.bincount(held_out.rows))
    are_totals = held_out.is_rate or held_out.model.response.trials is not None
    least = _TOTALS_FOR_A_BIN if are_totals else _ROWS_FOR_A_BIN
    count = int(np.clip(rows // least, 2, _MOST_BINS))
    levels = np.append(0, (np.diff(held_out.predicted) > 0).cumsum())
    totals = np.bincount(levels, held_out.weights)
    middles = (totals.cumsum() - totals / 2) / totals.sum()
    bins = np.minimum(middles * count, count - 1).astype(int)
    return np.unique(bins, return_inverse=True)[1][levels]


def _standard_error(held_out: HeldOut, is_in_bin: Bools) -> float:
    """Of the bin's mean, by the jackknife over its clusters. NaN if it has only one.

    Unlike the plain standard error, this stays honest where one row has most of the weight.
    """
    weights, observed = held_out.weights[is_in_bin], held_out.observed[is_in_bin]
    clusters = np.unique(held_out.clusters[is_in_bin], return_inverse=True)[1]
    shares, count = weights / weights.sum(), clusters.max() + 1
    if count < 2:
        return np.nan
    residuals = np.bincount(clusters, shares * (observed - shares @ observed))
    moves = residuals / np.maximum(1 - np.bincount(clusters, shares), EPSILON)
    return float(np.sqrt(moves @ moves * (count - 1) / count))
