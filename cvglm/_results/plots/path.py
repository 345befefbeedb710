"""The two plots of a comparison of lambdas: the error, and the coefficients' paths."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cvglm._common.arrays import Floats
from cvglm._glm.penalised.net import means_and_spreads
from cvglm._results.plots.candidates import add_legend
from cvglm._results.plots.canvas import GREEN, GREY, ORANGE, SMALL, axes, plain_text
from cvglm._results.plots.sweep import Sweep, plot_sweep, use_log_scale
from cvglm._validation.comparing_lambdas import PathRanking

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_COUNTS = 12  # on the top axis
_MOST_NAMED = 7  # the largest get a name and a colour; the next of the default colours is grey


def plot_path_errors(ranking: PathRanking, coefficients: pd.DataFrame, ax: "Axes | None") -> "Axes":
    sweep = Sweep("Lambda", {label: label for label in ranking.raws}, is_logarithmic=True)
    ax = plot_sweep(ranking, sweep, ax)
    # The curve may be anywhere in the axes, and a legend's marker beside it would read as data.
    add_legend(ax, ncols=4, loc="upper center", bbox_to_anchor=(0.5, -0.15), columnspacing=1)
    _add_counts(ax, _penalised(ranking, coefficients))
    return ax


def plot_coefficients(
    ranking: PathRanking, coefficients: pd.DataFrame, ax: "Axes | None"
) -> "Axes":
    """Each is times its column's standard deviation, so that their sizes can be compared."""
    problem, ax = ranking.path.design[0], axes(ax)
    spreads = means_and_spreads(problem.X, problem.weights / problem.weights.sum())[1]
    paths = (coefficients * spreads).loc[:, (coefficients * spreads).any()]
    paths = paths.iloc[:, np.argsort(-paths.abs().max().to_numpy(), kind="stable")]
    lambdas = paths.index.to_numpy()
    marker = "o" if len(lambdas) == 1 else None
    if paths.shape[1] > _MOST_NAMED:
        ax.plot(lambdas, paths.iloc[:, _MOST_NAMED:], color=GREY, alpha=0.35, lw=0.7, marker=marker)
    lines = [ax.plot(lambdas, path, marker=marker)[0] for path in paths.to_numpy().T[:_MOST_NAMED]]
    names = [plain_text(name, 24, 2) for name in paths.columns[:_MOST_NAMED]]
    ax.axhline(0, color=GREY, lw=0.6)
    lines.append(ax.axvline(ranking.best, color=ORANGE, ls="--", lw=1))
    lines.append(ax.axvline(ranking.best_1se, color=GREEN, ls=":", lw=1))
    use_log_scale(ax, lambdas[::-1])
    ax.set(xlabel="Lambda", ylabel="Standardised coefficient")
    labels = [*names, "Best", "Simplest within 1 SE"]
    ax.legend(lines, labels, frameon=False, fontsize=SMALL, loc="upper left", bbox_to_anchor=(1, 1))
    _add_counts(ax, _penalised(ranking, coefficients))
    return ax


def _penalised(ranking: PathRanking, coefficients: pd.DataFrame) -> pd.DataFrame:
    return coefficients.loc[:, ~ranking.path.wholes[0].is_free]


def _add_counts(ax: "Axes", coefficients: pd.DataFrame) -> None:
    """Along the top, at lambdas that are far enough apart on the axis to be read."""
    lambdas, counts = coefficients.index.to_numpy(), np.count_nonzero(coefficients, axis=1)
    places: Floats = ax.xaxis.get_transform().transform(lambdas)
    shown = [0]
    for k, place in enumerate(places):
        if places[shown[-1]] - place > np.ptp(places) / _MOST_COUNTS:
            shown.append(k)
    top = ax.secondary_xaxis("top")
    top.set_xticks(lambdas[shown], [str(count) for count in counts[shown]])
    top.set_xticks([], minor=True)
    top.set_xlabel("Non-zero coefficients", fontsize=SMALL)
    top.tick_params(labelsize=SMALL)
