"""What all plots share: the axes, the colours, and users' text and numbers made fit to print."""

import textwrap
from typing import TYPE_CHECKING, Any

from cvglm.exceptions import CVGLMError, MissingDependency

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# From the palette of Okabe and Ito, which readers with any colour vision can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"
REFERENCE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}
BAND: dict[str, Any] = {"color": BLUE, "alpha": 0.18, "linewidth": 0}
SMALL = 9  # points, for legends and notes
WIDE, SQUARE = (6.8, 4.2), (5.2, 5.0)  # inches


def axes(ax: "Axes | None", size: tuple[float, float] = WIDE) -> "Axes":
    """The caller's axes, or those of a new figure."""
    if ax is not None:
        if not hasattr(ax, "errorbar"):
            raise CVGLMError(
                f"ax must be one matplotlib Axes, not a {type(ax).__name__}. A kind of plot goes "
                "by name, as in result.plot(kind='roc')."
            )
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError:
        raise MissingDependency(
            "Plots need matplotlib. Install it with: pip install matplotlib"
        ) from None
    ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain_text(text: Any, width: int = 52, lines: int = 2) -> str:
    """Users' text, wrapped, with nothing that matplotlib would read as mathematics."""
    parts = textwrap.wrap(str(text), width, break_on_hyphens=False)
    if len(parts) > lines == 1:  # a term's start names its function, and its end its variable
        parts = [f"{str(text)[: width // 2 - 1]}…{str(text)[-(width // 2) :]}"]
    elif len(parts) > lines:  # similar formulas differ at the end, so the middle goes
        ending = " ".join(parts[lines - 1 :])[2 - width :]
        parts = [*parts[: lines - 1], "… " + (ending.partition(" ")[2] or ending)]
    return "\n".join(parts).replace("$", r"\$")


def short_number(value: float) -> str:
    """Four digits, or a whole number with its thousands marked."""
    text = f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"
    return text.replace("-", "−")


def label_log_axis(axis: "Axis", low: float, high: float) -> None:
    """On a log axis that spans few decades, 20 and 50 read better than powers of ten."""
    from matplotlib.ticker import LogLocator, NullFormatter

    if high / low < 3e4:
        multiples = range(1, 10) if high / low < 6 else (1, 2, 5) if high / low < 500 else (1,)
        axis.set_major_locator(LogLocator(subs=multiples))
        axis.set_major_formatter(lambda value, _: short_number(value))
        axis.set_minor_formatter(NullFormatter())
