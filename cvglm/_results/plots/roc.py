"""The ROC curve whose area is the AUC that ``score`` gives.

Predictions from different fits cannot be ranked against each other: leaving out a success lowers
the fit, so pooling them understates the AUC, down to 0 for a model with no predictors. So each
success is placed only among failures that the same fit predicts: those of its split, or under
leave-one-out each failure in turn, by the fit without both.

The ROC curve is the distribution function of the share of failures that outrank a success. Over
several splits, that makes it the vertical mean of their own curves.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._metrics.auc import AUC
from cvglm._metrics.ordering import Ordering
from cvglm._metrics.predictions import Cases
from cvglm._results.plots.canvas import REFERENCE, SMALL, SQUARE, axes
from cvglm._validation.outcome import Validation
from cvglm._validation.pair_out import is_by_pairs, pairs_of
from cvglm._validation.rescoring import held_out_value
from cvglm.exceptions import CVGLMError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_THIN_CURVES = 20
_MOST_CORNERS = 4_000  # more cannot be seen, and would only make a large file


class _Placements(NamedTuple):
    """A success outranks all failures but a share of ``above``, and ties with ``tied`` more."""

    above: Floats
    tied: Floats
    weights: Floats  # they sum to 1


def plot_roc(validation: Validation, title: str, ax: "Axes | None") -> "Axes":
    model = validation.full_fit.model
    if AUC.objection(model) is not None:
        raise CVGLMError(
            "A ROC curve needs a binary response, or successes out of trials, and "
            f"{model.design.response_name} is neither. Use kind='lift' or kind='calibration'."
        )
    auc = held_out_value(validation, AUC)  # it says why, if there is no AUC
    if is_by_pairs(validation, AUC):
        pairs, cases = pairs_of(validation), validation.runs[0].predictions.cases
        is_placed = ~np.isnan(pairs.success_placements)
        tied, weights = pairs.success_ties[is_placed], cases.successes[is_placed]
        above = 1 - pairs.success_placements[is_placed] - tied / 2
        by_split, name = [_Placements(above, tied, weights / weights.sum())], "Leave-pair-out"
    else:
        by_split = [
            _within(run.predictions.cases[run.predictions.scored_entries(split)])
            for run in validation.runs
            for split in np.flatnonzero(run.predictions.scored_sizes).tolist()
        ]
        name = "Held out" if len(by_split) == 1 else f"Mean of {len(by_split):,} splits"
    above, tied, weights = map(np.concatenate, zip(*by_split, strict=True))

    ax, label = axes(ax, SQUARE), f"{name}: AUC {auc:.3f}"
    corners = _corners(_Placements(above, tied, weights / len(by_split)))
    (curve,) = ax.plot(*corners, linewidth=2, label=label, zorder=3)
    if 1 < len(by_split) <= _MOST_THIN_CURVES:
        for placements in by_split:
            ax.plot(*_corners(placements), color=curve.get_color(), alpha=0.22, linewidth=0.8)
    ax.plot([0, 1], [0, 1], **REFERENCE)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), aspect="equal", title=title)
    ax.set(xlabel="1 − specificity", ylabel="Sensitivity")
    ax.legend(loc="lower right", edgecolor="none", fontsize=SMALL + 1)
    return ax


def _within(cases: Cases) -> _Placements:
    levels = Ordering(cases.means).levels
    successes, failures = (np.bincount(levels, own) for own in (cases.successes, cases.failures))
    tied, is_placed = failures / failures.sum(), successes > 0
    above = 1 - tied.cumsum()
    return _Placements(above[is_placed], tied[is_placed], successes[is_placed] / successes.sum())


def _corners(placements: _Placements) -> tuple[Floats, Floats]:
    """The curve rises by each success's weight: at once, or evenly across the failures it ties."""
    above, tied, weights = placements
    is_tied = tied > 1e-12  # shares are sums, so they carry rounding
    slopes = weights[is_tied] / tied[is_tied]
    x, place = np.unique(
        np.concatenate([above[~is_tied], above[is_tied], (above + tied)[is_tied], [0, 1]]),
        return_inverse=True,
    )
    steps = np.count_nonzero(~is_tied)
    jumps = np.bincount(place[:steps], weights[~is_tied], len(x))
    slope = np.bincount(place[steps:-2], np.append(slopes, -slopes), len(x)).cumsum()
    after = (jumps + np.append(0, slope[:-1] * np.diff(x))).cumsum()
    x, y = np.repeat(x, 2), np.column_stack([after - jumps, after]).ravel()
    if len(x) > _MOST_CORNERS:  # keep the corners on both sides of evenly spaced marks
        marks = np.searchsorted(x + y, np.linspace(0, 2, _MOST_CORNERS // 2))
        kept = np.unique(np.append(marks - 1, marks).clip(0, len(x) - 1))
        return x[kept], y[kept]
    return x, y
