"""Our fits as statsmodels results, for ``summary()`` and all that goes with it."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod.generalized_linear_model import GLM, GLMResults, GLMResultsWrapper

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._data.frame import Frame
from cvglm._families import as_statsmodels
from cvglm._formula import Design, at_new_rows
from cvglm._glm.dispatch import fit_model
from cvglm._glm.linalg import gram
from cvglm._glm.problem import Problem
from cvglm._glm.single import Fit
from cvglm._procedures.model import Model
from cvglm.exceptions import CVGLMError


class FormulaResults(GLMResults):  # type: ignore[misc]
    """Results that, like those of ``smf.glm``, predict from a frame of the formula's columns."""

    _source: tuple[Design, Bools, Ints]  # the design, its training rows, and the columns in use

    def predict(self, exog: Any = None, transform: bool = True, *args: Any, **kwargs: Any) -> Any:
        if not (transform and _is_table(exog)):
            return super().predict(exog, False, *args, **kwargs)
        X, kwargs["offset"] = self._columns_at(exog, kwargs.get("offset"))
        return pd.Series(
            self.model.predict(np.asarray(self.params), X.to_numpy(), *args, **kwargs),
            index=X.index,
        )

    def get_prediction(self, exog: Any = None, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("transform", True) and _is_table(exog):
            exog, kwargs["offset"] = self._columns_at(exog, kwargs.get("offset"))
        return super().get_prediction(exog, *args, **kwargs)

    def _columns_at(self, data: Any, offset: Any) -> tuple[pd.DataFrame, Floats]:
        (design, training, kept), frame = self._source, Frame(data)
        with np.errstate(all="ignore"):
            X, own_offset = at_new_rows(design, training, frame)
        return pd.DataFrame(X[:, kept], index=frame.index), own_offset + np.asarray(
            0 if offset is None else offset
        )


def _is_table(data: Any) -> bool:
    return isinstance(data, Mapping) or hasattr(data, "columns")


def statsmodels_fit(model: Model, training: Bools) -> Any:
    """statsmodels does no fitting: it is handed our coefficients, without the aliased columns."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        whole, coding = model.problem(training, as_written=True)
        rows = training & (whole.weights > 0)
        problem, fit = whole.restricted(rows), fit_model(whole, training)
        kept, index = fit.basis.kept, model.design.index[rows]
        if not len(kept):
            raise CVGLMError("The model has no coefficients, so statsmodels cannot hold its fit.")
        names = pd.Index(coding.column_names(model.design.factor_names))
        glm = GLM(
            pd.Series(problem.y, index=index, name=model.design.response_name),
            pd.DataFrame(problem.X[:, kept], index=index, columns=names[kept]),
            family=as_statsmodels(fit.family),
            var_weights=problem.weights,
            offset=problem.offset if problem.offset.any() else None,
        )
        eta = fit.predictor(problem)
        glm.df_model, glm.df_resid = len(kept) - 1, len(eta) - len(kept)
        glm.mu = fit.family.predict(eta)
        glm.weights = problem.weights * fit.family.derivatives(problem.y, eta, observed=False)[1]
        glm.scaletype = "X2" if fit.family.name.startswith("quasi") else None
        glm.scale = glm.estimate_scale(glm.mu)
        covariance = _covariance(fit, problem, glm.weights)
        results = FormulaResults(glm, _coefficients(fit, problem), covariance, glm.scale)
    results._source = (model.design, training, kept)
    results.method, results.converged = "cvglm", True
    results.fit_history, results.mle_settings = {"iteration": 0}, {"optimizer": "cvglm"}
    return GLMResultsWrapper(results)


def _coefficients(fit: Fit, problem: Problem) -> Floats:
    basis, coefficients = fit.basis, fit.coefficients(problem)
    null = basis.coefficients(basis.null, problem.intercept)
    shift = np.linalg.solve(null[basis.aliased], coefficients[basis.aliased])
    return (coefficients - null @ shift)[basis.kept]  # the same fit, with none on aliased columns


def _covariance(fit: Fit, problem: Problem, weights: Floats) -> Floats:
    basis = fit.basis
    information = gram(basis.apply(problem.X), weights) + basis.penalty(problem)
    change = basis.coefficients(basis.transform, problem.intercept)[basis.kept]
    scale = np.sqrt(information.diagonal())
    change = change / scale
    return (
        change
        @ np.linalg.pinv(information / scale / scale[:, None], 1e-30, hermitian=True)
        @ change.T
    )
