"""Our fits as statsmodels results, for ``summary()`` and all that goes with it."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod.generalized_linear_model import GLM, GLMResults, GLMResultsWrapper

from ._families import as_statsmodels
from ._model import Model
from ._solvers.linalg import gram
from ._solvers.theta import fit_model
from ._types import Bools


def statsmodels_fit(model: Model, training: Bools) -> Any:
    """statsmodels does no fitting here: it is handed our coefficients. Aliased columns are left out."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        whole, coding = model.problem(training, as_written=True)
        rows = training & (whole.weights > 0)
        problem = whole.restricted(rows)
        fit = fit_model(whole, training)
        basis, family = fit.basis, fit.family
        coefficients = fit.coefficients(problem)
        if basis.null.size:  # shift any weight off the aliased columns
            null = np.column_stack(
                [basis.coefficients(column, problem.intercept) for column in basis.null.T]
            )
            coefficients = (
                coefficients
                - null
                @ np.linalg.lstsq(null[basis.aliased], coefficients[basis.aliased], rcond=None)[0]
            )
        names = np.array(coding.column_names(model.design.factor_names), dtype=object)
        index = model.design.index[rows]
        glm = GLM(
            pd.Series(problem.y, index=index, name=model.design.response.node.span.text),
            pd.DataFrame(problem.X[:, basis.kept], index=index, columns=names[basis.kept]),
            family=as_statsmodels(family),
            var_weights=problem.weights,
            offset=problem.offset if problem.offset.any() else None,
        )
        eta = fit.predictor(problem)
        curvature = problem.weights * family.derivatives(problem.y, eta, observed=False)[1]
        information = gram(basis.apply(problem.X), curvature) + basis.penalty(problem)
        change = np.column_stack(
            [basis.coefficients(column, problem.intercept) for column in basis.transform.T]
        )
        covariance = (
            change[basis.kept] @ np.linalg.pinv(information, hermitian=True) @ change[basis.kept].T
        )
        glm.df_model, glm.df_resid = len(basis.kept) - 1, len(eta) - len(basis.kept)
        glm.scaletype = "X2" if family.name.startswith("quasi") else None
        glm.mu = family.predict(eta)
        glm.scale = glm.estimate_scale(glm.mu)
        glm.weights = curvature
        results = GLMResults(glm, coefficients[basis.kept], covariance, glm.scale)
    results.method, results.converged = "cvglm", True
    results.fit_history, results.mle_settings = {"iteration": 0}, {"optimizer": "cvglm"}
    return GLMResultsWrapper(results)
