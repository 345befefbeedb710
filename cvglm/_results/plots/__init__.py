"""Plots of results and comparisons, a file for each. matplotlib is imported only to draw one."""

from cvglm._results.plots.comparison import plot_comparison
from cvglm._results.plots.result import plot_result

__all__ = ["plot_comparison", "plot_result"]
