"""What all plots share. matplotlib is imported only when one is drawn."""

import textwrap
from typing import TYPE_CHECKING, Any

from cvglm.exceptions import MissingDependency

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREEN, GREY = "#1f6fb4", "#d9641e", "#2a8a4a", "#777777"


def axes(ax: "Axes | None", height: float = 4.2) -> "Axes":
    if ax is not None:
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError:
        raise MissingDependency(
            "Plots need matplotlib. Install it with: pip install matplotlib"
        ) from None
    ax = plt.subplots(figsize=(7, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain_text(text: Any, width: int = 60, lines: int = 2) -> str:
    """Users' text, wrapped, with nothing that matplotlib would read as mathematics."""
    parts = textwrap.wrap(str(text), width)
    if len(parts) > lines:  # similar formulas differ at the end
        parts = [*parts[: lines - 1], "… " + str(text)[-width:].partition(" ")[2]]
    return "\n".join(parts).replace("$", r"\$")
