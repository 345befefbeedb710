"""statsmodels' GLM classes, with the members replaced that would be wrong for one of our fits."""

import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod import generalized_linear_model

from cvglm._common.arrays import Floats, Ints
from cvglm._families import Family
from cvglm._glm.dispatch import fit_model
from cvglm._glm.problem import Problem
from cvglm._glm.single import Status
from cvglm._statsmodels.prediction import Predictor
from cvglm.exceptions import CVGLMError

_NOTES = {
    Status.SEPARATED: "The data are separated, so the likelihood has no maximum. Some coefficients "
    "are infinite, and their printed values, standard errors and tests mean nothing.",
    Status.BOUNDARY: "The maximum is at the edge of the valid means, where standard errors and "
    "tests do not hold.",
}


@dataclass(frozen=True)
class Origin:
    """What cvglm knows about a fit, and statsmodels does not."""

    predictor: Predictor
    family: Family  # with the theta that was found
    status: Status
    coefficients: Floats
    term_columns: dict[str, Ints]  # by each term's name, the places of its coefficients
    is_quasi: bool
    estimates_theta: bool
    penalty: str  # in words, or empty if there is none

    @property
    def scale_rule(self) -> str | None:
        """statsmodels' name for Pearson's estimate of the dispersion, or None for its default."""
        return "X2" if self.is_quasi else None


class GLM(generalized_linear_model.GLM):  # type: ignore[misc]
    """A GLM whose refits, such as ``fit(cov_type="HC1")``, are ``FormulaResults`` too."""

    # None for the models that statsmodels makes from this class, with other columns.
    origin: Origin | None = None

    def fit(self, start_params: Any = None, *args: Any, **options: Any) -> Any:
        if self.origin is None:
            return super().fit(start_params, *args, **options)
        self._refuse_if_penalised(self.origin)
        if len(args) < 4:  # the scale is not among them
            options.setdefault("scale", self.origin.scale_rule)
        start = self.origin.coefficients if start_params is None else start_params
        # Fitting changes the model, which the first results still read.
        wrapper = super(GLM, copy.copy(self)).fit(start, *args, **options)
        results = wrapper._results
        results.__class__ = FormulaResults
        if self.origin.status == Status.SEPARATED:
            results.converged = False
        return wrapper

    def fit_constrained(self, constraints: Any, start_params: Any = None, **options: Any) -> Any:
        if self.origin is not None:
            self._refuse_if_penalised(self.origin)
            options.setdefault("scale", self.origin.scale_rule)
        return super().fit_constrained(constraints, start_params, **options)

    def fit_regularized(self, *args: Any, **options: Any) -> Any:
        raise CVGLMError(
            "fit_regularized would know nothing of the formula, and would misread new data. "
            "Pass penalty= or ridge= to cv_glm, or make a statsmodels model of your own."
        )

    @staticmethod
    def _refuse_if_penalised(origin: Origin) -> None:
        if origin.penalty:
            raise CVGLMError(
                "statsmodels would refit this model without its penalty. For that fit, call cv_glm "
                "without ridge or penalty."
            )


class FormulaResults(generalized_linear_model.GLMResults):  # type: ignore[misc]
    """Results that, like those of ``smf.glm``, know the formula's variables and terms."""

    @property
    def _origin(self) -> Origin:
        return self.model.origin

    def predict(
        self,
        exog: Any = None,
        transform: bool = True,
        exposure: Any = None,
        offset: Any = None,
        which: str = "mean",
        **options: Any,
    ) -> Any:
        """Predict at a table, a dict or a Series of variables, or at an array of design columns.

        The formula's ``offset()`` terms are included. ``offset`` and ``exposure`` stand in for the
        arguments of ``cv_glm``, which otherwise come from the columns that those named.
        """
        rows = self._origin.predictor.rows(exog, exposure, offset, transform=transform)
        with np.errstate(over="ignore"):  # the mean of a separated row is at its limit
            values = self.model.predict(self.params, rows.X, None, rows.offset, which, **options)
        return values if exog is None or rows.labels is None else pd.Series(values, rows.labels)

    def get_prediction(
        self,
        exog: Any = None,
        exposure: Any = None,
        offset: Any = None,
        transform: bool = True,
        *args: Any,
        **options: Any,
    ) -> Any:
        """Predictions with standard errors and intervals, from the same input as ``predict``."""
        rows = self._origin.predictor.rows(exog, exposure, offset, transform=transform)
        X = pd.DataFrame(rows.X, index=rows.labels)
        with np.errstate(over="ignore"):
            prediction = super().get_prediction(X, None, rows.offset, False, *args, **options)
        if np.all(self._link_slopes < 0):
            prediction.conf_int = partial(_in_order, prediction.conf_int, prediction.predicted)
        return prediction

    @property
    def _link_slopes(self) -> Floats:
        """statsmodels takes every link to be increasing, which the Gamma's inverse is not."""
        return self.family.link.deriv(self.mu)

    def get_distribution(
        self,
        exog: Any = None,
        exposure: Any = None,
        offset: Any = None,
        var_weights: Any = 1.0,
        n_trials: Any = 1.0,
    ) -> Any:
        """The response's distribution at some rows, as a frozen scipy distribution."""
        if self._origin.is_quasi or not hasattr(self.family, "get_distribution"):
            raise CVGLMError(
                f"statsmodels has no distribution for the {self._origin.family.name} family. "
                "Fit one that has, such as 'negbin' for overdispersed counts."
            )
        mu = np.asarray(self.predict(exog, exposure=exposure, offset=offset))
        counts = {"n_trials": n_trials} if self._origin.family.is_binomial else {}
        return self.family.get_distribution(mu, self.scale, var_weights=var_weights, **counts)

    @cached_property
    def null(self) -> Floats:
        """The means of the model with only an intercept and the offset."""
        y, offset = self.model.endog, self._origin.predictor.fitted.offset
        family, weights = self._origin.family, self.model.var_weights
        problem = Problem(np.ones((len(y), 1)), y, weights, offset, np.zeros(1), family, 0)
        with np.errstate(all="ignore"):
            fit = fit_model(problem, np.ones(len(y), dtype=bool))
            mu = family.predict(fit.predictor(problem))
        return mu * np.nan if fit.status == Status.FAILED else mu

    @property
    def llf(self) -> float:
        """The log likelihood, or NaN for a quasi-family, which has none."""
        return np.nan if self._origin.is_quasi else float(self.llf_scaled())

    @property
    def llnull(self) -> float:
        return np.nan if self._origin.is_quasi else float(super().llnull)

    @property
    def bic(self) -> float:
        """From the log likelihood, as in R. Before 0.15, statsmodels took it from the deviance."""
        return float(self.bic_llf)

    def info_criteria(self, crit: str, scale: Any = None, dk_params: int = 0) -> float:
        """An estimated theta counts as a parameter."""
        return float(super().info_criteria(crit, scale, dk_params + self._origin.estimates_theta))

    def wald_test_terms(
        self,
        skip_single: bool = False,
        extra_constraints: Any = None,
        combine_terms: Any = None,
        scalar: bool = True,
    ) -> Any:
        """A Wald test for each term of the formula, of all its coefficients together."""
        terms = self._origin.term_columns
        tests = [(name, places) for name, places in terms.items() if len(places) > skip_single]
        for part in combine_terms or []:
            matches = [places for name, places in terms.items() if part in name]
            if not matches:
                raise CVGLMError(f"No term contains {part!r}. The terms are {', '.join(terms)}.")
            tests.append((part, np.concatenate(matches)))
        # In units of standard errors, so that a term's columns may differ in size by any factor.
        restrictions = np.diag(1 / np.where(self.bse > 0, self.bse, 1))
        constraints = [(name, restrictions[places]) for name, places in tests]
        # Skipping the single columns leaves statsmodels with only the tests that we give it.
        return super().wald_test_terms(
            True, constraints + list(extra_constraints or []), [], scalar
        )

    def t_test_pairwise(self, *args: Any, **options: Any) -> Any:
        raise CVGLMError(
            "t_test_pairwise needs a fit from statsmodels' own formulas. Use smf.glm, or compare "
            "two levels with t_test('f[T.b] = f[T.c]')."
        )

    def get_hat_matrix_diag(self, observed: bool = True) -> Floats:
        """The leverages. With ``observed=False`` they are R's ``hatvalues``."""
        if self._origin.status == Status.SEPARATED:
            raise CVGLMError(
                "The data are separated, so there is no finite fit for a row to have influence on. "
                "Merge or drop the levels or terms that separate them."
            )
        return super().get_hat_matrix_diag(observed=observed)

    def get_influence(self, observed: bool = True) -> Any:
        """Leverages, Cook's distances, and each row's effect on the coefficients."""
        with np.errstate(all="ignore"):  # separated rows overflow before they are refused
            influence = super().get_influence(observed=observed)
        # Without the link's sign, each change in a coefficient could point the wrong way.
        influence.exog = influence.exog * np.sign(self._link_slopes)[:, None]
        return influence

    def remove_data(self) -> None:
        raise CVGLMError(
            "This fit cannot give up its data, since its formula learns from them when it "
            "predicts. Keep its params, or save it with remove_data=False."
        )

    def summary(self, *args: Any, **options: Any) -> Any:
        """statsmodels' summary, with a note if there is no ordinary maximum."""
        summary = super().summary(*args, **options)
        if note := _NOTES.get(self._origin.status):
            summary.add_extra_txt([note])
        return summary


def _in_order(conf_int: Any, predicted: Floats, *args: Any, **options: Any) -> Floats:
    """(m, 2) intervals under a decreasing link, which turns their ends around."""
    with np.errstate(all="ignore"):
        low, high = np.sort(conf_int(*args, **options), axis=1).T
    # Where the predictor's interval takes in zero, the mean's has no upper end.
    is_unbounded = ~(high >= predicted) & ~np.isnan(predicted)
    return np.column_stack(
        [np.where(is_unbounded, np.fmax(low, high), low), np.where(is_unbounded, np.inf, high)]
    )
