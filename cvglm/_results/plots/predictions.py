"""Each observed value against its held-out prediction."""

from typing import TYPE_CHECKING

import numpy as np

from cvglm._results.plots.canvas import BLUE, ORANGE, axes, plain_text
from cvglm._results.plots.held_out import HeldOut
from cvglm._validation.outcome import Validation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 20_000  # more are drawn as a density


def plot_predictions(validation: Validation, title: str, ax: "Axes | None") -> "Axes":
    held_out, ax = HeldOut.of(validation), axes(ax, (5.6, 4.6))
    x, y, weights = held_out.predicted, held_out.observed, held_out.weights
    if len(x) > _MOST_POINTS:
        density = ax.hexbin(
            x, y, weights, gridsize=60, reduce_C_function=np.sum, norm="log", cmap="GnBu", lw=0
        )
        label = "Predictions" if np.all(weights == 1) else "Weight"
        ax.figure.colorbar(density, ax=ax, label=label, shrink=0.7)
    else:
        areas = np.clip(18 * weights / weights.mean(), 3, 250)
        opacity = float(np.clip(300 / len(x), 0.12, 0.7))
        ax.scatter(x, y, s=areas, color=BLUE, alpha=opacity, linewidths=0)
    centre = float(x.mean())
    ax.axline((centre, centre), slope=1, color=ORANGE, linestyle="--", linewidth=1)
    ylabel = plain_text(f"Observed {held_out.target}", 40)
    ax.set(xlabel="Held-out prediction", ylabel=ylabel, title=title)
    return ax
