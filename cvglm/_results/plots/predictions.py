"""Plots of predictions, from plain tables."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cvglm._results.plots.canvas import BLUE, GREY, axes, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 20_000  # more are drawn as a density


def plot_held_out(
    frame: pd.DataFrame,
    repeats: float,
    kind: str,
    response: str,
    success: Any,
    title: str,
    ax: "Axes | None",
) -> "Axes":
    """``repeats`` is how many times the average row appears in the frame."""
    frame, ax = frame.dropna(subset="prediction"), axes(ax)
    observed, predicted = frame["observed"].to_numpy(), frame["prediction"].to_numpy()
    if kind == "calibration":
        _draw_calibration(ax, observed, predicted, repeats)
        target = response if success is None else f"{response} = {success}"
        ax.set(xlabel=plain_text(f"Held-out prediction of {target}"), ylabel="Observed mean")
    else:
        if len(frame) > _MOST_POINTS:
            ax.hexbin(
                observed,
                predicted,
                gridsize=70,
                bins="log",
                cmap="viridis_r",
                mincnt=1,
                linewidths=0,
            )
        else:
            opacity = float(np.clip(300 / len(frame), 0.12, 0.75))
            ax.scatter(observed, predicted, s=16, color=BLUE, alpha=opacity, linewidths=0)
        ax.set(xlabel=plain_text(f"Observed {response}"), ylabel="Held-out prediction")
    centre = float(observed.mean())
    ax.axline((centre, centre), slope=1, color=GREY, linestyle="--", linewidth=1)
    ax.set_title(plain_text(title))
    return ax


def _draw_calibration(ax: "Axes", observed: Any, predicted: Any, repeats: float) -> None:
    """Bins of equal count, and narrower ones at the top, where a rare outcome's story is."""
    count = len(observed) / repeats
    shares = np.linspace(0, 1, int(np.clip(count // 20, 2, 10)) + 1)[1:-1]
    tail = [
        1 - share
        for share in (0.05, 0.025, 0.0125, 0.006)
        if share * count >= 50 and observed.mean() < 0.2
    ]
    bins = np.searchsorted(np.quantile(predicted, [*shares, *tail]), predicted)
    groups = pd.DataFrame({"x": predicted, "y": observed}).groupby(bins)
    means, errors = groups.mean(), groups["y"].sem().fillna(0) * np.sqrt(repeats)
    ax.errorbar(
        means["x"],
        means["y"],
        yerr=errors,
        fmt="o-",
        color=BLUE,
        capsize=3,
        label="Bin mean ± 1 SE",
    )
    ax.legend(frameon=False)
