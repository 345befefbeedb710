"""What a comparison of lambdas returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cvglm._common.arguments import one_of
from cvglm._common.public import public
from cvglm._procedures.penalty import kind_in_words
from cvglm._results.comparison import Comparison
from cvglm._results.display import Facts, digits
from cvglm._results.plots.path import plot_coefficients, plot_path_errors
from cvglm._results.result import CVResult
from cvglm._validation.comparing_lambdas import PathRanking

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class _Results(Mapping[Any, CVResult]):
    """By lambda. Each is built when it is asked for."""

    ranking: PathRanking
    dropped: pd.Index

    def __getitem__(self, label: Any) -> CVResult:
        return CVResult(self.ranking.validations[label], self.dropped)

    def __contains__(self, label: object) -> bool:
        return label in self.ranking.raws

    def __iter__(self) -> Iterator[float]:
        return iter(self.ranking.raws)

    def __len__(self) -> int:
        return len(self.ranking.raws)

    def __repr__(self) -> str:
        return f"<results for {len(self)} lambdas>"


@dataclass(frozen=True, eq=False, repr=False)
class PenaltyComparison(Comparison):
    """A :class:`Comparison` whose labels are lambdas, from the largest down."""

    _ranking: PathRanking

    @cached_property
    def results(self) -> Mapping[Any, CVResult]:
        """Each lambda's own result, which is built when it is asked for."""
        return _Results(self._ranking, self._dropped)

    @property
    def raw(self) -> pd.Series:
        """The table's column ``raw``, which is ready at once while the others take some work."""
        return pd.Series(self._ranking.raws, name="raw").rename_axis(self._label_name)

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """Of the fits on all rows, on the original scale, with a row for each lambda."""
        path = self._ranking.path
        problem, coding = path.design
        with np.errstate(all="ignore"):
            rows = [whole.coefficients(problem) for whole in path.wholes]
        names = coding.column_names(path.model.design.factor_names)
        if 0 in self._ranking.raws:
            rows.append(self.results[0.0].fit.params.reindex(names, fill_value=0.0).to_numpy())
        index = pd.Index(list(self._ranking.raws), name=self._label_name)
        return pd.DataFrame(np.array(rows), index=index, columns=names)

    @public
    def plot(self, ax: "Axes | None" = None, kind: str = "error") -> "Axes":
        """Plot against lambda, on a log scale.

        The top axis counts the penalised coefficients that are not zero.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        kind : {"error", "coefficients"}
            The held-out error with its standard error, or each standardised coefficient's path.

        Returns
        -------
        matplotlib Axes
        """
        if one_of("kind", kind, ["error", "coefficients"]) == "error":
            return plot_path_errors(self._ranking, self.coefficients, ax)
        return plot_coefficients(self._ranking, self.coefficients, ax)

    def _picks(self) -> Facts:
        picks = [("best", digits(self.best)), ("best_1se", digits(self.best_1se))]
        return [("penalty", kind_in_words(self._ranking.path.penalty)), *picks]
