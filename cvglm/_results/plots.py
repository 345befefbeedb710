"""Plots of predictions and of comparisons, from plain tables."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cvglm._results.canvas import BLUE, GREEN, GREY, ORANGE, axes, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 20_000  # more are drawn as a density
_OFF_SCALE = 5  # times the typical error: beyond this a model would flatten the rest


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


def plot_comparison(
    table: pd.DataFrame,
    training: list[float],
    best: Any,
    best_1se: Any,
    sign: int,
    cost: str,
    title: str,
    ax: "Axes | None",
) -> "Axes":
    """Degrees run along the bottom. Named models run down the side, where names have room."""
    is_degrees = table.index.name == "degree" and pd.api.types.is_numeric_dtype(table.index)
    ax = axes(ax, 4.2 if is_degrees else max(3.0, 1.6 + 0.45 * len(table)))
    order = np.argsort(table.index) if is_degrees else np.arange(len(table))
    table, training_errors = table.iloc[order], np.array(training)[order]
    places = table.index.to_numpy(dtype=float) if is_degrees else np.arange(len(table))
    raw, se = table["raw"].to_numpy(), np.nan_to_num(table["se"].to_numpy())
    labels = table.index.tolist()

    def point(place: Any, value: Any) -> tuple[Any, Any]:
        return (place, value) if is_degrees else (value, place)

    line = "-" if is_degrees else ""
    is_off_scale = (raw > _OFF_SCALE * np.quantile(raw, 0.3, method="lower")) & (raw.min() > 0)
    is_off_scale &= sign > 0  # where higher is better, the largest value is the one to show
    spread: dict[str, Any] = {"yerr" if is_degrees else "xerr": np.where(is_off_scale, 0, se)}
    ax.errorbar(
        *point(places, raw),
        fmt=f"o{line}",
        color=BLUE,
        capsize=3,
        label="Cross-validation ± 1 SE",
        **spread,
    )
    ax.plot(
        *point(places, training_errors),
        f"s{line}",
        color=GREY,
        markersize=4,
        linewidth=1,
        label="Training",
    )
    for label, marker, size, colour, name in (
        (best, "o", 13, ORANGE, "Best"),
        (best_1se, "D", 14, GREEN, "Simplest within 1 SE"),
    ):
        at = labels.index(label)
        ax.plot(
            *point(places[at], raw[at]),
            marker,
            markersize=size,
            fillstyle="none",
            color=colour,
            markeredgewidth=1.8,
            label=name,
        )
    at = labels.index(best)
    (ax.axhline if is_degrees else ax.axvline)(
        raw[at] + sign * se[at], color=GREEN, linestyle=":", linewidth=1
    )

    if is_off_scale.any():
        low = min((raw - se)[~is_off_scale].min(), training_errors.min())
        high = (raw + se)[~is_off_scale].max()
        low, high = low - 0.08 * (high - low), high + 0.25 * (high - low)
        (ax.set_ylim if is_degrees else ax.set_xlim)(low, high)
        for place, value in zip(places[is_off_scale], raw[is_off_scale], strict=True):
            text = f"{value:.3g} {'↑' if is_degrees else '→'}"
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
            align: dict[str, Any] = (
                {"ha": "center", "va": "top"} if is_degrees else {"ha": "right", "va": "center"}
            )
            ax.text(*point(place, high), text, color=BLUE, fontsize=9, bbox=box, **align)
    if is_degrees:
        ax.set(xlabel="Degree", ylabel=plain_text(cost), xticks=places[:: len(places) // 20 + 1])
        ax.legend(frameon=False, fontsize=9, labelspacing=0.9)
    else:
        ax.set_yticks(places, [plain_text(label, 34) for label in labels], fontsize=9)
        ax.set(xlabel=plain_text(cost), ylim=(len(table) - 0.5, -0.5))
        ax.legend(
            frameon=False,
            fontsize=9,
            ncols=2,
            loc="upper center",
            bbox_to_anchor=(0.5, -0.9 / (1.6 + 0.45 * max(len(table), 3))),
            labelspacing=0.9,
        )
    ax.set_title(plain_text(title))
    return ax
