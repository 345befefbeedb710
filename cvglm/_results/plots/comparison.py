"""The plot of a comparison: a row for each candidate, unless they are a sweep of one number."""

from typing import TYPE_CHECKING

import numpy as np

from cvglm._results.plots.candidates import HELD_OUT, ONE_SE_LINE, Errors, add_legend, name_at_edge
from cvglm._results.plots.canvas import BLUE, GREY, axes, plain_text
from cvglm._results.plots.sweep import find_sweep, plot_sweep
from cvglm._results.shortlist import extent, short_names, shortlist
from cvglm._validation.comparing import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAME_WIDTH = 36  # characters


def plot_comparison(ranking: Ranking, label_name: str, ax: "Axes | None") -> "Axes":
    if sweep := find_sweep(ranking, label_name):
        return plot_sweep(ranking, sweep, ax)
    errors = Errors.of(ranking, shortlist(ranking))
    names, base = short_names(ranking, errors.labels, _NAME_WIDTH, minus="−")
    names = [plain_text(name, _NAME_WIDTH, 3) for name in names]
    footnote = "" if base is None else "\n" + plain_text(f"base: {base}", 60, 3)
    row_inches = 0.17 + 0.15 * max(name.count("\n") + 1 for name in names)
    ax = axes(ax, (7.5, 1.5 + row_inches * max(len(names), 3) + 0.17 * footnote.count("\n")))
    _draw_rows(ax, errors)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel=errors.axis_label + footnote, ylim=(len(names) - 0.5, -0.5))
    ax.set_title("\n".join(filter(None, [errors.title, extent(ranking, errors.labels)])), pad=24)
    tight = {"borderaxespad": 0, "columnspacing": 0.8, "handletextpad": 0.3}
    add_legend(ax, ncols=4, loc="lower right", bbox_to_anchor=(1, 1), **tight)
    return ax


def _draw_rows(ax: "Axes", errors: Errors) -> None:
    raw, is_off_scale, rows = errors.raw, errors.is_off_scale, np.arange(len(errors.labels))
    bars = np.where(is_off_scale, 0, errors.se)
    ax.errorbar(raw, rows, xerr=bars, fmt="o", color=BLUE, ms=5, capsize=3, label=HELD_OUT)
    ax.plot(errors.training, rows, "s", color=GREY, ms=3.5, label="Training", zorder=3)
    ax.axvline(errors.one_se_limit, **ONE_SE_LINE)
    for row, style in errors.picks:
        ax.plot(raw[row], row, **style)
    ax.locator_params(axis="x", nbins=6)
    if is_off_scale.any():
        low, high = errors.limits
        ax.set_xlim(low, high)
        edge, side = (high, "right") if errors.sign > 0 else (low, "left")
        for row in rows[is_off_scale]:
            name_at_edge(ax, (edge, row), raw[row], side)
