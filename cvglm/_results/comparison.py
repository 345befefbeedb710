"""What a comparison of models returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cvglm._common.pickling import PickledByValue
from cvglm._common.public import public
from cvglm._common.wording import warn
from cvglm._results.comparison_table import comparison_table
from cvglm._results.display import Facts, as_html, as_text
from cvglm._results.facts import row_facts
from cvglm._results.nested import NestedResult
from cvglm._results.plots import plot_comparison
from cvglm._results.result import CVResult
from cvglm._results.selection import result_of
from cvglm._results.shortlist import extent, short_names, shortlist
from cvglm._splits.r_random import RRandom
from cvglm._splits.reading import read_outer_scheme
from cvglm._splits.scheme import Scheme
from cvglm._validation.comparing import Ranking
from cvglm._validation.loop import validate
from cvglm._validation.outcome import Settings, Validation
from cvglm._validation.review import review

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDEST_PRINTED_NAME = 60  # characters


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(PickledByValue):
    """Candidates that were scored on the same rows and splits.

    See Also
    --------
    compare_models, compare_degrees, compare_sizes
    """

    _ranking: Ranking
    _scheme: Scheme
    _settings: Settings
    _dropped: pd.Index
    _label_name: str

    @cached_property
    def results(self) -> Mapping[Any, CVResult]:
        """Each candidate's own result, by its label."""
        validations = self._ranking.validations
        return {label: result_of(own, self._dropped) for label, own in validations.items()}

    @property
    def best(self) -> Any:
        """The label of the best raw value: the least, unless the cost rates higher as better."""
        return self._ranking.best

    @property
    def best_1se(self) -> Any:
        """The label of the simplest candidate within one standard error of the best."""
        return self._ranking.best_1se

    @property
    def _winner(self) -> Validation:
        return self._ranking.validations[self.best]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Both deltas, the standard error, and how far each falls short of the best."""
        return comparison_table(self._ranking, self._label_name)

    @public
    def nested(
        self,
        K: int | None = 10,
        seed: int | RRandom | np.random.Generator | None = None,
    ) -> NestedResult:
        """Estimate the error of the whole procedure, picking the best included.

        Each outer split runs this comparison on its training rows, with the same scheme and seed,
        and predicts its held-out rows with the winner.

        Parameters
        ----------
        K : int or None
            The number of outer folds, or None for one row or group at a time. If the comparison
            forecasts, they are ``K`` blocks of time, each trained on what precedes it.
        seed : int, RRandom or numpy Generator, optional
            For the outer folds.

        Returns
        -------
        NestedResult
            Its ``picks`` say which candidate each outer split picked.
        """
        procedure = self._ranking.as_procedure(self._scheme, self._settings)
        outer = read_outer_scheme(self._scheme.sample, procedure.timeline, K, seed)
        draw = outer.draw(procedure.model.response.y)
        validation = validate(procedure, draw, self._settings)
        for note in draw.notes + review(validation):
            warn(note)
        return NestedResult(validation, self._dropped)

    @public
    def predict(self, new: Any, interval: float | None = None) -> Any:
        """Predict new rows with the best candidate.

        Parameters
        ----------
        new, interval
            As in :meth:`CVResult.predict`.

        Returns
        -------
        Series or DataFrame
        """
        return self.results[self.best].predict(new, interval)

    @public
    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Plot each candidate's error with its standard error.

        A sweep of numbers or penalties is a curve. Of many named candidates it shows the best few.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The default is those of a new figure.

        Returns
        -------
        matplotlib Axes
        """
        return plot_comparison(self._ranking, self._label_name, ax)

    def _picks(self) -> Facts:
        return [("best", str(self.best)), ("best_1se", str(self.best_1se))]

    def _summary(self) -> tuple[str, Facts, pd.DataFrame]:
        direction = " (higher is better)" * self._ranking.is_higher_better
        facts = [
            *row_facts(self._winner, self._dropped),
            ("cost", self._settings.metric.name + direction),
            *self._picks(),
        ]
        labels = shortlist(self._ranking)
        if part := extent(self._ranking, labels):
            facts.append(("shown", f"{part}; .table has them all"))
        table = comparison_table(self._ranking, self._label_name, labels) if part else self.table
        names, base = short_names(self._ranking, labels, _WIDEST_PRINTED_NAME)
        if base is not None:
            facts.append(("base", base))
            table = table.set_axis(pd.Index(names, name=self._label_name))
        if table["adjusted"].isna().all():
            table = table.drop(columns="adjusted")
        return f"{self._winner.draw.title} comparison", facts, table

    def __repr__(self) -> str:
        return as_text(*self._summary())

    def _repr_html_(self) -> str:
        return as_html(*self._summary())
