"""Results for a penalised fit: coefficients and predictions, but no inference.

A penalty biases the coefficients by an amount that is not known, so no standard error, test or
interval of the usual kind holds for them.
"""

from typing import Any, NoReturn

from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

from cvglm._statsmodels.classes import FormulaResults
from cvglm.exceptions import CVGLMError


class _NotAvailable(CVGLMError, AttributeError):
    """Also an ``AttributeError``, so that ``hasattr`` answers and does not raise."""


class _Refused:
    """A member that only an unpenalised fit has."""

    def __init__(self, what: str) -> None:
        self._what = what

    def __get__(self, results: Any, kind: type | None = None) -> "_Refused":
        return self if results is None else self._refuse()

    def __set__(self, results: Any, value: Any) -> None:
        """statsmodels' constructor sets some of these members."""

    def _refuse(self) -> NoReturn:
        raise _NotAvailable(
            f"A penalised fit has no {self._what}, since the penalty biases its coefficients. "
            "Judge it by its cross-validation error, or fit the model without the penalty."
        )


class PenalisedResults(FormulaResults):
    """Its degrees of freedom are the effective ones: the trace of the hat matrix."""

    # cov_params() and conf_int() are reached without this class, and stop at these two.
    normalized_cov_params = bse = _Refused("standard errors or intervals")
    tvalues = pvalues = _Refused("p-values")
    t_test = f_test = wald_test = score_test = _Refused("tests or p-values")
    wald_test_terms = t_test_pairwise = _Refused("tests or p-values")  # type: ignore[assignment]
    get_prediction = _Refused("intervals for its predictions")  # type: ignore[assignment]
    get_margeff = _Refused("standard errors for marginal effects")
    get_influence = _Refused("influence measures")  # type: ignore[assignment]
    get_hat_matrix_diag = _Refused("influence measures")  # type: ignore[assignment]
    plot_added_variable = plot_ceres_residuals = _Refused("plots that rest on unpenalised refits")
    aic = bic_llf = bic_deviance = _Refused("information criteria")
    bic = info_criteria = _Refused("information criteria")  # type: ignore[assignment]

    def summary(
        self, yname: Any = None, xname: Any = None, title: Any = None, *args: Any, **options: Any
    ) -> Any:
        """The model and its coefficients."""
        facts = {
            "Dep. Variable:": yname or self.model.endog_names,
            "Model Family:": str(self._origin.family),
            "Penalty:": self._origin.penalty,
            "No. Observations:": str(self.nobs),
            "Effective Df:": f"{self.df_model + 1:.4g}",
            "Deviance:": f"{self.deviance:.5g}",
        }
        summary = Summary()
        summary.tables += [
            SimpleTable(
                [[value] for value in facts.values()],
                stubs=list(facts),
                title=title or "Penalised GLM Results",
            ),
            SimpleTable(
                [[f"{value:.6g}"] for value in self.params],
                headers=["coef"],
                stubs=list(xname or self.model.exog_names),
            ),
        ]
        summary.add_extra_txt(["The penalty biases the coefficients, so they have no tests."])
        return summary

    summary2 = summary
