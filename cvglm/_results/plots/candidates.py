"""The candidates' errors, and the marks that both plots of a comparison put on them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._results.plots.canvas import BLUE, GREEN, ORANGE, SMALL, plain_text
from cvglm._validation.comparing import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes

HELD_OUT = "Held out ± 1 SE"
ONE_SE_LINE: dict[str, Any] = {"color": GREEN, "linestyle": ":", "linewidth": 1}
_OFF_SCALE = 4  # a candidate worse than a typical one by this many times its size flattens the rest


@dataclass(frozen=True)
class Errors:
    """The candidates that are drawn. Each array is (candidates,)."""

    ranking: Ranking
    labels: list[Any]
    raw: Floats
    se: Floats
    training: Floats

    @classmethod
    def of(cls, ranking: Ranking, labels: list[Any]) -> "Errors":
        validations = (ranking.validations[label] for label in labels)
        rows = [(own.raw, own.spread.se, own.training_error) for own in validations]
        raw, se, training = np.array(rows).T
        return cls(ranking, labels, raw, np.nan_to_num(se), training)

    @property
    def title(self) -> str:
        return f"{self.ranking.validations[self.ranking.best].draw.title} cross-validation"

    @property
    def axis_label(self) -> str:
        name = self.ranking.validations[self.ranking.best].settings.metric.name
        return plain_text(name + " (higher is better)" * self.ranking.is_higher_better)

    @property
    def sign(self) -> int:
        """The direction in which values get worse."""
        return -1 if self.ranking.is_higher_better else 1

    @property
    def one_se_limit(self) -> float:
        best = self.labels.index(self.ranking.best)
        return float(self.raw[best] + self.sign * self.se[best])

    @property
    def is_off_scale(self) -> Bools:
        # A score that rises with merit is mostly a share, whose error is its distance from 1.
        errors = 1 - self.raw if self.ranking.is_higher_better else self.raw
        typical = np.argsort(errors)[int(0.3 * (len(errors) - 1))]
        size = max(abs(errors[typical]), self.se[typical])
        return (errors > errors[typical] + _OFF_SCALE * size) & (size > 0)

    @property
    def limits(self) -> tuple[float, float]:
        """A range for the candidates that are on the scale, with room to name the others."""
        shown = np.array([self.raw - self.se, self.raw + self.se, self.training])
        shown = shown[:, ~self.is_off_scale]
        span = np.ptp(shown) or abs(shown.max())
        below, above = (0.08, 0.25)[:: self.sign]
        return float(shown.min() - below * span), float(shown.max() + above * span)

    @property
    def picks(self) -> list[tuple[int, dict[str, Any]]]:
        """The place of each pick, and the hollow marker that goes around its point."""
        hollow = {"linestyle": "", "fillstyle": "none", "markeredgewidth": 1.6}
        best = {"marker": "o", "markersize": 11, "color": ORANGE, "label": "Best"}
        simple = {"marker": "D", "markersize": 12, "color": GREEN, "label": "Simplest within 1 SE"}
        return [
            (self.labels.index(self.ranking.best), hollow | best),
            (self.labels.index(self.ranking.best_1se), hollow | simple),
        ]


def name_at_edge(ax: "Axes", point: tuple[float, float], value: float, side: str) -> None:
    """Write a value that is off the scale just inside that side of the axes."""
    form, inward, across, up = {
        "top": ("{} ↑", (0, -3), "center", "top"),
        "bottom": ("{} ↓", (0, 3), "center", "bottom"),
        "right": ("{} →", (-3, 0), "right", "center"),
        "left": ("← {}", (3, 0), "left", "center"),
    }[side]
    ax.annotate(
        form.format(f"{value:.3g}".replace("-", "−")),
        point,
        inward,
        textcoords="offset points",
        annotation_clip=False,
        color=BLUE,
        fontsize=SMALL,
        bbox={"facecolor": "white", "edgecolor": "none", "pad": 1},
        ha=across,
        va=up,
    )


def add_legend(ax: "Axes", **placement: Any) -> None:
    """With the held-out error first, where matplotlib would put error bars last."""
    entries = zip(*ax.get_legend_handles_labels(), strict=True)
    handles, labels = zip(*sorted(entries, key=lambda entry: entry[1] != HELD_OUT), strict=True)
    ax.legend(handles, labels, frameon=False, fontsize=SMALL, **placement)
