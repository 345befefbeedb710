"""What a cross-validation returns."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cvglm._common.pickling import PickledByValue
from cvglm._common.public import public
from cvglm._common.wording import listed, show, warn
from cvglm._families.variances import NegativeBinomial
from cvglm._metrics.catalogue import resolve_metric
from cvglm._metrics.classification import read_threshold
from cvglm._procedures.model import Model
from cvglm._procedures.penalty import Penalty, in_words
from cvglm._results import tables
from cvglm._results.bootstrap import optimism_table
from cvglm._results.display import Facts, as_html, as_text, digits
from cvglm._results.facts import cost_in_words, row_facts, skipped_rows
from cvglm._results.plots import plot_result
from cvglm._results.predicting import predict_new_rows
from cvglm._results.report import confusion_table, report_table
from cvglm._splits.r_random import RRandom
from cvglm._validation.fitting import fit_split
from cvglm._validation.intervals import intervals
from cvglm._validation.outcome import Validation
from cvglm._validation.rescoring import held_out_value
from cvglm._validation.review import notes_on_metric
from cvglm.exceptions import CVGLMError

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Delta(NamedTuple):
    """The cross-validation error, and the same with R's bias adjustment.

    Attributes
    ----------
    raw : float
        R's ``delta[1]``: the cost of the held-out predictions.
    adjusted : float
        R's ``delta[2]``, which allows for training on fewer than all rows.
    """

    raw: float
    adjusted: float

    def __repr__(self) -> str:
        return f"Delta(raw={digits(self.raw)}, adjusted={digits(self.adjusted)})"


@dataclass(frozen=True, eq=False, repr=False)
class CVResult(PickledByValue):
    """The outcome of :func:`cv_glm`. It is frozen, and keeps its own copy of the data that it used.

    Examples
    --------
    >>> import pandas as pd
    >>> from cvglm import cv_glm
    >>> result = cv_glm(pd.read_csv("data/auto.csv"), "mpg ~ weight + year")
    >>> round(result.delta.raw, 2), round(result.score("r2"), 3)
    (11.84, 0.805)
    """

    _validation: Validation
    dropped: pd.Index
    """The labels of the incomplete rows, which were left out."""

    @property
    def _model(self) -> Model:
        return self._validation.full_fit.model

    @cached_property
    def delta(self) -> Delta:
        """The raw and the bias-adjusted error: R's ``delta[1]`` and ``delta[2]``.

        The adjusted one is NaN unless the folds are a partition of the rows.
        """
        return Delta(self._validation.raw, self._validation.adjusted)

    @property
    def repeat_deltas(self) -> pd.DataFrame:
        """Both deltas for each repeat."""
        deltas = tables.deltas_by_repeat(self._validation)
        index = pd.RangeIndex(1, len(deltas) + 1, name="repeat")
        return pd.DataFrame(np.array(deltas), index=index, columns=list(Delta._fields))

    @property
    def training_error(self) -> float:
        """The cost of the fit on all rows, on those same rows."""
        return self._validation.training_error

    @property
    def K(self) -> int:
        """The number of folds in each repeat, or of splits."""
        return self._validation.draw.K

    @property
    def seed(self) -> int | RRandom | None:
        """Passed as ``seed``, this draws the same folds again."""
        return copy.deepcopy(self._validation.draw.seed)

    @property
    def n(self) -> int:
        """The number of complete rows."""
        return self._model.n

    @property
    def n_dropped(self) -> int:
        """The number of incomplete rows."""
        return len(self.dropped)

    @property
    def skipped(self) -> pd.Index:
        """The labels of the rows that ``unseen="skip"`` left out of the costs."""
        return skipped_rows(self._validation)

    @property
    def method(self) -> str:
        """``"leverage"`` for a linear model, ``"refit"`` for the rest, or ``"naive"``."""
        if self._validation.settings.is_naive:
            return "naive"
        is_linear = self._model.family.is_linear and self.penalty is None
        return "leverage" if is_linear else "refit"

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self._model.design.formula

    @property
    def family(self) -> str:
        """The family and its link, in words."""
        return str(self._model.family)

    @property
    def penalty(self) -> Penalty | None:
        """The penalty of the fit on all rows, if it has one."""
        return self._validation.full_fit.penalty

    @property
    def cost(self) -> str:
        """The name of the cost."""
        return self._validation.settings.metric.name

    @property
    def success(self) -> Any:
        """The level of a binary response whose probability is predicted."""
        return self._model.response.success

    @property
    def n_params(self) -> int:
        """The number of coefficients that are neither aliased nor zeroed by a penalty."""
        return self._validation.full_fit.n_params

    @property
    def aliased(self) -> list[str]:
        """The columns that were left out, because the others determine them."""
        return list(self._validation.full_fit.aliased)

    @property
    def theta(self) -> float | None:
        """The negative binomial's theta, as given or as estimated on all rows."""
        variance = self._validation.full_fit.family.variance
        if not isinstance(variance, NegativeBinomial):
            return None
        return 1 / variance.alpha if variance.alpha else np.inf

    @property
    def predictions(self) -> Any:
        """The held-out means, on the labels of their rows.

        A Series, or with repeats of K-fold a DataFrame with a column for each. Where the splits are
        no partition it runs split after split, as ``to_frame`` does, so a label may repeat.
        """
        return tables.by_repeat(self._validation, "prediction")

    @property
    def folds(self) -> Any:
        """The fold or split that made each prediction, in the shape of ``predictions``."""
        return tables.by_repeat(self._validation, "fold")

    def to_frame(self) -> pd.DataFrame:
        """The ``fold``, ``observed`` value, ``prediction`` and ``loss`` of each held-out row.

        A row appears once for each split that holds it out. Repeats of K-fold add a ``repeat``
        column, and ``RollingOrigin(time=...)`` a ``time`` column. Forecasts for several periods
        ahead add their ``horizon``. The loss is the squared error for ``"rmse"``, and the cost of
        the row's fold for a function of your own.

        Returns
        -------
        DataFrame
        """
        return tables.long_table(self._validation)

    @public
    def score(
        self, metric: str | Callable[..., float] = "mse", threshold: float | None = None
    ) -> float:
        """A metric of the held-out predictions.

        Parameters
        ----------
        metric : str or function
            A metric's name, or a function ``metric(y, yhat)``. It is applied to all held-out
            predictions together, but ``"auc"`` is the mean over folds, or under leave-one-out the
            leave-pair-out AUC. Repeats of K-fold are scored one by one and averaged.
        threshold : float, optional
            A success is predicted above this probability. The default is that of the call.

        Returns
        -------
        float
        """
        resolved = resolve_metric(metric, self._threshold(threshold))
        value = held_out_value(self._validation, resolved)
        for note in notes_on_metric(self._validation, resolved).values():
            warn(note)
        return value

    @public
    def report(self, threshold: float | None = None, level: float = 0.95) -> pd.DataFrame:
        """The metrics that suit the family, on the training rows and held out.

        Parameters
        ----------
        threshold : float, optional
            As in ``score``.
        level : float
            Of the confidence intervals.

        Returns
        -------
        DataFrame
            For each metric, its ``training`` value for the fit on all rows, its ``held_out`` value
            as ``score`` gives it, and the ``low`` and ``high`` ends of an interval around that. A
            value that is undefined for these data is NaN, and a warning says why.
        """
        return report_table(self._validation, self._threshold(threshold), level)

    @public
    def confusion(self, threshold: float | None = None) -> pd.DataFrame:
        """The confusion matrix: rows are observed and columns are predicted, with failure first.

        It counts trials, times any score weights, and is averaged over repeats of K-fold.

        Parameters
        ----------
        threshold : float, optional
            As in ``score``.

        Returns
        -------
        DataFrame
        """
        return confusion_table(self._validation, self._threshold(threshold))

    def _threshold(self, given: Any) -> float:
        return self._validation.settings.threshold if given is None else read_threshold(given)

    @property
    def se(self) -> float:
        """The standard error of ``delta.raw``. It allows for groups, repeated rows and time."""
        return self._validation.spread.se

    @public
    def ci(self, level: float = 0.95) -> tuple[float, float]:
        """A confidence interval around ``delta.raw``. It is seldom symmetric.

        It is for the cost, on new rows, of the model that is fitted to all rows.

        Parameters
        ----------
        level : float
            Between 0 and 1.

        Returns
        -------
        tuple of float
            The low and the high end.
        """
        return intervals([self._validation], level)[0]

    @public
    def bootstrap(
        self, B: int = 200, seed: int | RRandom | np.random.Generator | None = None
    ) -> pd.DataFrame:
        """The metrics of ``report``, corrected for optimism as ``rms::validate`` does.

        The whole procedure is fitted again on each resample. The optimism is the mean of a metric
        on the resample less that on the original rows.

        Parameters
        ----------
        B : int
            The number of resamples.
        seed : int, RRandom or numpy Generator, optional
            An int gives the resamples of R's ``set.seed(seed)`` and ``sample(n, replace=TRUE)``.

        Returns
        -------
        DataFrame
            The ``apparent`` value, the ``optimism`` and the ``corrected`` value of each metric.
        """
        return optimism_table(self._validation, B, seed)

    @public
    def predict(self, new: Any, interval: float | None = None) -> Any:
        """Predict new rows from the fit on all rows.

        Parameters
        ----------
        new : DataFrame or dict of columns
            With the formula's columns, and those of the offset and the exposure.
        interval : float, optional
            A level such as 0.9, for jackknife+ prediction intervals, or CV+ under K-fold.

        Returns
        -------
        Series or DataFrame
            The means, or with ``interval`` the columns ``prediction``, ``low`` and ``high``.
        """
        return predict_new_rows(self._validation, new, interval)

    @cached_property
    def fit(self) -> Any:
        """The fit on all rows, as a statsmodels ``GLMResults``."""
        from cvglm._statsmodels.results import statsmodels_fit

        return statsmodels_fit(self._model, np.ones(self.n, dtype=bool), self.penalty)

    @public
    def fold_fit(self, k: Any, repeat: int = 1) -> Any:
        """The fit that predicted one fold.

        Parameters
        ----------
        k : label
            Of the fold, as in ``folds``.
        repeat : int
            Counted from 1.

        Returns
        -------
        statsmodels GLMResults
        """
        from cvglm._statsmodels.results import statsmodels_fit

        repeats = self._validation.draw.repeats
        if repeat not in range(1, len(repeats) + 1):
            raise CVGLMError(f"repeat must be from 1 to {len(repeats)}, not {show(repeat)}.")
        splits = repeats[int(repeat) - 1]
        if not pd.api.types.is_hashable(k) or k not in splits.labels:
            raise CVGLMError(f"There is no fold {show(k)}. The folds are {listed(splits.labels)}.")
        split = int(splits.labels.get_indexer([k])[0])
        fitted, _ = fit_split(self._validation.procedure, splits, split)
        return statsmodels_fit(fitted.model, fitted.training, fitted.penalty)

    @public
    def plot(self, ax: "Axes | None" = None, kind: str | None = None) -> "Axes":
        """Plot the held-out predictions.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        kind : {"calibration", "roc", "lift", "predictions", "time"}, optional
            The default is the error over time where several splits move forward in time. Otherwise
            it is calibration for a binomial response, counts and amounts, and observed values
            against predictions for the rest.

        Returns
        -------
        matplotlib Axes
        """
        return plot_result(self._validation, self._title, ax, kind)

    @property
    def _title(self) -> str:
        return self._validation.draw.title

    def _model_facts(self) -> Facts:
        facts = [("formula", self.formula), ("family", self.family)]
        if self._model.family.estimates_theta and self.theta is not None:
            facts.append(("theta", digits(self.theta)))
        if self._model.ridge:
            facts.append(("ridge", digits(self._model.ridge)))
        if self.penalty is not None:
            facts.append(("penalty", in_words(self.penalty)))
        if self.success is not None:
            facts.append(("success", str(self.success)))
        if self.aliased:
            facts.append(("aliased", listed(self.aliased)))
        return facts

    def _summary(self) -> tuple[str, Facts]:
        raw, adjusted = self.delta
        beside = "" if np.isnan(adjusted) else f", {digits(adjusted)} adjusted"
        facts = [
            *self._model_facts(),
            *row_facts(self._validation, self.dropped),
            ("cost", cost_in_words(self._validation)),
            ("delta", f"{digits(raw)} raw{beside}"),
            ("se", f"{self.se:.4g}"),
        ]
        if len(raws := np.array(tables.deltas_by_repeat(self._validation))[:, 0]) > 1:
            low, high = digits(np.nanmin(raws)), digits(np.nanmax(raws))
            facts.append(("repeats", f"sd {np.nanstd(raws, ddof=1):.4g}, from {low} to {high}"))
        return f"{self._title} cross-validation ({self.method})", facts

    def __repr__(self) -> str:
        return as_text(*self._summary())

    def _repr_html_(self) -> str:
        return as_html(*self._summary())
