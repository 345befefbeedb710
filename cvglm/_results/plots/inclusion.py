"""How often each term was selected."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cvglm._results.plots.canvas import BLUE, GREY, SMALL, WIDE, axes, plain_text, short_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TERMS = 25


def plot_inclusion(
    inclusion: pd.Series,
    selected: list[str],
    scheme: str,
    errors: tuple[str, float, float],
    ax: "Axes | None",
) -> "Axes":
    """``errors`` has the cost's name, its honest value, and its value if selecting is ignored."""
    from_top = inclusion.sort_values(ascending=False, kind="stable")
    shown = from_top.iloc[:_MOST_TERMS]
    ax = axes(ax, (WIDE[0], 1.9 + 0.24 * max(len(shown), 4)))
    places, is_selected = np.arange(len(shown)), shown.index.isin(selected)
    for own, colour, label in (
        (is_selected, BLUE, "selected on all rows"),
        (~is_selected, GREY, "not selected"),
    ):
        if own.any():
            ax.barh(places[own], shown[own], color=colour, height=0.7, label=label)
    ax.set_yticks(places, [plain_text(term, 32, 1) for term in shown.index])
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter(lambda share, _: f"{share:.0%}")
    part = f" (top {len(shown)} of {len(from_top):,} terms)" * (len(shown) < len(from_top))
    ax.set_xlabel(f"Share of splits that chose the term{part}")
    cost, honest, as_given = errors
    beside = "" if np.isnan(as_given) else f"\n{short_number(as_given)} if selecting is ignored"
    title = plain_text(f"{scheme}: {cost} {short_number(honest)}", 60, 1) + beside
    ax.set_title(title, pad=22)
    ax.legend(
        loc="lower center", bbox_to_anchor=(0.5, 0.99), ncols=2, frameon=False, fontsize=SMALL
    )
    return ax
