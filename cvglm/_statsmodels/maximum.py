"""Checks that a fit's coefficients are those that maximum likelihood gives on its own arrays.

Each fold is fitted by maximum likelihood. If that does not reproduce the fit on all rows, something
else was done to it, and the folds would belong to another model.
"""

from typing import Any

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._common.wording import warn
from cvglm._families import Family
from cvglm._glm.dispatch import fit_model
from cvglm._glm.problem import Problem
from cvglm._glm.single import Status
from cvglm._statsmodels.record import Record
from cvglm.exceptions import CVGLMError

# A deviance that is higher by this share of one row's puts the coefficients about a tenth of a
# standard error from the maximum. That is well beyond what an optimiser leaves.
_SHARE_OF_A_ROW = 0.01
_ROUNDING = 1e-7  # for a perfect fit, where one row's deviance is no yardstick
_RELIABLE_METHODS = (None, "IRLS", "newton")  # the others also report convergence when they stall


def check_is_maximum(fitted: Any, record: Record) -> None:
    """Refuse a fit that is not at the maximum, or warn if statsmodels only failed to reach it."""
    if not hasattr(fitted, "model"):
        return  # a model that has not been fitted
    parameters, p = np.asarray(fitted.params, dtype=float), record.X.shape[1]
    family, weights = record.family, record.weights * record.trials
    if family.estimates_theta:
        family = family.with_alpha(float(np.fmax(parameters[p], 0)))
    rows = weights > 0
    problem = Problem(record.X, record.y, weights, record.offset, np.zeros(p), family, None)
    problem = problem.restricted(rows)
    if rows.sum() < 2 or not family.variance.accepts(problem.y).all():
        return  # these are refused later, with a better message
    fit = fit_model(problem, np.ones(len(problem.y), dtype=bool))
    theirs, ours = problem.X @ parameters[:p] + problem.offset, fit.predictor(problem)
    if fit.status == Status.FAILED or _are_as_good(problem, theirs, ours):
        return
    if _left_the_valid_means(fitted, family, theirs, rows):
        warn(
            f"The fitted model has means outside the family's range ({record.family}), which "
            "statsmodels allows. Each fold is fitted with valid ones."
        )
        return
    deviances = (
        f"its deviance is {_deviance(problem, theirs):.6g}, where maximum likelihood "
        f"({record.family}) gives {_deviance(problem, ours):.6g}"
    )
    if not _stopped_early(fitted):
        raise CVGLMError(
            f"The model's fitted values cannot be reproduced: {deviances}. Its coefficients, "
            "family, link, variance or arrays changed after the fit, or statsmodels lost "
            "precision. Fit it again, or pass the formula as text."
        )
    warn(f"The fitted model did not converge: {deviances}. Each fold is fitted to convergence.")


def _deviance(problem: Problem, eta: Floats) -> float:
    return float(problem.weights @ problem.family.deviance(problem.y, eta))


def _are_as_good(problem: Problem, theirs: Floats, ours: Floats) -> bool:
    family = problem.family
    if np.allclose(family.predict(theirs), family.predict(ours), rtol=_ROUNDING, atol=0):
        return True
    mean = np.full(len(ours), np.average(problem.y, weights=problem.weights))
    null, least = _deviance(problem, family.link.predictor(mean)), _deviance(problem, ours)
    allowed = _SHARE_OF_A_ROW * least / len(ours) + _ROUNDING * np.nan_to_num(null)
    return bool(abs(_deviance(problem, theirs) - least) <= allowed)


def _left_the_valid_means(fitted: Any, family: Family, eta: Floats, rows: Bools) -> bool:
    """Whether the fit itself ended there, as a GLM's stored means show, and no later change."""
    stored = getattr(fitted.model, "mu", None)
    if stored is None or family.is_valid(eta).all():
        return False
    return bool(np.allclose(family.link.mean(eta), stored[rows], rtol=_ROUNDING, atol=0))


def _stopped_early(fitted: Any) -> bool:
    settings, outcome = getattr(fitted, "mle_settings", {}), getattr(fitted, "mle_retvals", {})
    method = settings.get("optimizer") or getattr(fitted, "method", None)
    has_converged = outcome.get("converged", getattr(fitted, "converged", True))
    return not has_converged or method not in _RELIABLE_METHODS
