"""The safeguarded solver: one fit of a family with no unknown shape, which says how it ended."""

import numpy as np

from cvglm._common.coded import CodedMatrix
from cvglm._glm.fisher import fisher_scoring
from cvglm._glm.linalg import gram
from cvglm._glm.newton import Outcome, newton, newton_behind_barrier
from cvglm._glm.separated_levels import separated_levels
from cvglm._glm.single import Fit, Status
from cvglm._glm.starts import cold_start, is_the_cold_maximum, start_from_fit, start_from_sample
from cvglm._glm.training import TrainingSet


def fit_coefficients(training: TrainingSet, start: Fit | None = None) -> Fit:
    """Maximise the penalised likelihood. ``start`` is as in ``fit_model``."""
    family, basis = training.problem.family, training.basis
    if family.is_linear:
        return _least_squares(training)
    if isinstance(training.problem.X, CodedMatrix):
        start = start and start.innermost  # some level is separated in most such fits
        if fit := _without_separated_levels(training, start):
            return fit
    if start is not None and (point := start_from_fit(training, start)):
        outcome = newton(training, point)
        is_interior = outcome.status == Status.CONVERGED
        if is_interior and is_the_cold_maximum(training.objective, point, outcome.beta):
            return Fit(family, basis, outcome.beta, outcome.status)
    outcome = _maximise(training)
    separation = outcome.separation
    if separation is None or separation.escape is None:
        return Fit(family, basis, outcome.beta, outcome.status)
    # In the limit the separated rows are fitted exactly, and have no say in the rest of the fit.
    staying = TrainingSet.select(training.problem, ~separation.leaving, training.leading)
    finite = fit_coefficients(staying)
    status = Status.FAILED if finite.status == Status.FAILED else Status.SEPARATED
    return Fit(family, basis, outcome.beta, status, finite, separation.escape)


def _without_separated_levels(training: TrainingSet, start: Fit | None) -> Fit | None:
    """Sends those levels to their limit at once, which spares the iterations that would show it.

    None if there are none, or if the separation is complete, so that R's path decides the answer.
    """
    problem, direction = training.problem, separated_levels(training)
    if not direction.any() or (leaving := problem.X @ direction != 0).all():
        return None
    finite = fit_coefficients(TrainingSet.select(problem, ~leaving, None), start)
    if finite.innermost.status == Status.SEPARATED:
        return None
    status = Status.FAILED if finite.status == Status.FAILED else Status.SEPARATED
    beta, escape = np.zeros(len(training.basis.kept)), direction[finite.basis.aliased]
    return Fit(problem.family, training.basis, beta, status, finite, escape)


def _least_squares(training: TrainingSet) -> Fit:
    basis, objective = training.basis, training.objective
    is_known = basis.is_identity and np.all(objective.weights == 1)
    hessian = (
        basis.cross if is_known else gram(objective.Z, objective.weights)
    ) + objective.penalty
    beta = objective.least_squares(hessian)
    return Fit(objective.family, basis, beta, Status.CONVERGED, hessian=hessian)


def _maximise(training: TrainingSet) -> Outcome:
    """Fisher scoring, which is steady far from the maximum, and then Newton's method."""
    objective, is_bounded = training.objective, training.problem.family.is_bounded
    if rough := start_from_sample(objective):
        outcome = newton(training, rough)
        is_limit = outcome.separation is not None and outcome.separation.escape is not None
        if outcome.status == Status.CONVERGED or is_limit:  # any other answer depends on the path
            return outcome
    start = cold_start(objective)
    if start is None:
        return Outcome(Status.FAILED, np.zeros(objective.Z.shape[1]))
    may_separate_completely = bool(training.escape_directions.all()) and not is_bounded
    outcome = newton(training, fisher_scoring(objective, start, may_climb=may_separate_completely))
    if outcome.status == Status.FAILED and is_bounded:
        return newton_behind_barrier(training, start)
    return outcome
