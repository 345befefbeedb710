"""Our fits as statsmodels results, for ``summary()`` and all that goes with it."""

from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod.generalized_linear_model import GLMResultsWrapper

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.lock import CONVERSION
from cvglm._formula import Coding, Design
from cvglm._glm.dispatch import fit_model
from cvglm._glm.linalg import gram
from cvglm._glm.penalised.fit import PenalisedFit
from cvglm._glm.penalised.single import fit_penalised
from cvglm._glm.problem import Problem
from cvglm._glm.single import Fit, Status
from cvglm._procedures.model import Model
from cvglm._procedures.penalty import Penalty, in_words, on_columns
from cvglm._statsmodels.classes import GLM, FormulaResults, Origin
from cvglm._statsmodels.families import is_quasi, reporting_family
from cvglm._statsmodels.penalised import PenalisedResults
from cvglm._statsmodels.prediction import Predictor, Rows
from cvglm.exceptions import CVGLMError


def statsmodels_fit(model: Model, training: Bools, penalty: Penalty | None = None) -> Any:
    """statsmodels does no fitting: it is handed our coefficients, without the aliased columns.

    Rows of weight zero are left out, so that they count in no degrees of freedom, as in R.
    """
    with CONVERSION, np.errstate(all="ignore"):  # separated rows overflow on the way to a limit
        return GLMResultsWrapper(_results(model, training, penalty))


def _results(model: Model, training: Bools, penalty: Penalty | None) -> FormulaResults:
    design = model.design
    # statsmodels needs the dense design, and with its own copies takes twice what a fit does.
    design.coding_on_all_rows().check_size(model.n, design.factor_names, fits=2)
    whole, coding = model.problem(training, as_written=True)
    rows = training & (whole.weights > 0)
    problem, penalty_text = whole.restricted(rows), f"ridge {model.ridge:g}" if model.ridge else ""
    if penalty is None:
        fit = fit_model(whole, training)
    else:
        net, penalty_text = on_columns(penalty, model.design, coding), in_words(penalty)
        fit = fit_penalised(whole, net, penalty.lam, training)
    kept, index = fit.basis.kept, model.design.index[rows]
    if not len(kept):
        raise CVGLMError("The model has no coefficients, so statsmodels cannot hold its fit.")
    if fit.status == Status.FAILED:
        raise CVGLMError(f"The fit ({model.family}) found no maximum on these rows.")
    names = np.array(coding.column_names(model.design.factor_names), dtype=object)[kept].tolist()
    # As in R, a proportion without counts has its weight for its number of trials.
    trials = whole.weights if model.response.trials is None else model.response.trials
    glm = GLM(
        pd.Series(problem.y, index=index, name=model.design.response_name, copy=True),
        pd.DataFrame(problem.X[:, kept], index=index, columns=names),
        family=reporting_family(fit.family, trials[rows]),
        var_weights=None if np.all(problem.weights == 1) else problem.weights.copy(),
        offset=problem.offset.copy() if problem.offset.any() else None,
    )
    glm.origin = origin = Origin(
        Predictor(model, training, fit.basis, names, Rows(glm.exog, problem.offset, index)),
        fit.family,
        fit.status,
        coefficients=_coefficients(fit, problem),
        term_columns=_term_columns(model.design, coding, kept),
        is_quasi=is_quasi(fit.family),
        estimates_theta=model.family.estimates_theta,
        penalty=penalty_text,
    )

    eta = fit.predictor(problem)
    glm.mu = fit.family.predict(eta)
    glm.weights = problem.weights * fit.family.derivatives(problem.y, eta, observed=False)[1]
    # The trace of the hat matrix, which without a penalty is the number of coefficients.
    if isinstance(fit, PenalisedFit):
        covariance, degrees = None, fit.degrees_of_freedom(problem, eta)
    else:
        covariance = _covariance(fit, problem, glm.weights)
        degrees = len(kept) - (problem.penalty[kept] @ covariance.diagonal() if model.ridge else 0)
    glm.df_model, glm.df_resid = degrees - 1, len(eta) - degrees
    glm.scaletype = origin.scale_rule
    glm.scale = glm.estimate_scale(glm.mu)

    kind = PenalisedResults if penalty_text else FormulaResults
    results = kind(glm, origin.coefficients.copy(), covariance, glm.scale)
    results._cache["mu"] = glm.mu  # statsmodels' links overflow on separated rows
    results.method, results.converged = "cvglm", fit.status != Status.SEPARATED
    results.fit_history, results.mle_settings = {"iteration": 0}, {"optimizer": "cvglm"}
    return results


def _term_columns(design: Design, coding: Coding, kept: Ints) -> dict[str, Ints]:
    names = np.array([design.term_name(coding.term_of(column)) for column in kept], dtype=object)
    return {name: np.flatnonzero(names == name) for name in dict.fromkeys(names)}


def _coefficients(fit: Fit, problem: Problem) -> Floats:
    """(rank,): the coefficients of the columns that are not aliased."""
    basis, coefficients = fit.basis, fit.coefficients(problem)
    null = basis.coefficients(basis.null, problem.intercept)
    shift = np.linalg.solve(null[basis.aliased], coefficients[basis.aliased])
    return (coefficients - null @ shift)[basis.kept]  # the same fit, with none on aliased columns


def _covariance(fit: Fit, problem: Problem, weights: Floats) -> Floats:
    """(rank, rank): the inverse of the expected information, found on the well-conditioned basis.

    ``weights`` are the working weights. Separated rows have almost none, so no direction may be cut
    off as rounding: a huge standard error is the right answer there.
    """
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
