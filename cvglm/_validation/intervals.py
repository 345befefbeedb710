"""Confidence intervals for a validation's metrics, and for the differences between candidates."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cvglm._common.wording import show
from cvglm._metrics.dependence import Influence
from cvglm._metrics.margins import Margins, margins
from cvglm._metrics.uncertainty import Contributions, unit_totals
from cvglm._procedures.selection.selected import Selected
from cvglm._validation.influence import Linearisation
from cvglm._validation.outcome import Validation
from cvglm.exceptions import CVGLMError

_AT_BOUND = 1e-12  # a share this near to 0 or 1 is there, but for rounding


def intervals(validations: list[Validation], level: float) -> list[tuple[float, float]]:
    """An interval around each raw value. The validations differ only in their metric."""
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise CVGLMError(f"level must be between 0 and 1, such as 0.95, not {show(level)}.")
    linearisation = Linearisation.of(validations[0]) if validations else None
    return [_interval(own, linearisation, level) for own in validations]


def differences(validations: Iterable[Validation], best: Validation, level: float) -> list[Margins]:
    """The margins of each raw value less that of ``best``, which has the same splits."""
    with np.errstate(all="ignore"):
        of_best = best.contributions
        best_influence = _influence(best, of_best, Linearisation.of(best))
        return [
            Margins(0.0, 0.0, 0.0)
            if own is best
            else _difference(own, of_best, best_influence, level)
            for own in validations
        ]


def _influence(
    validation: Validation, contributions: Contributions, linearisation: Linearisation | None
) -> Influence:
    if linearisation is None:
        return Influence.none(len(contributions.first_deviations))
    influence = linearisation.influence(validation, contributions)
    return replace(influence, selecting=_cost_of_selecting(validation))


def _cost_of_selecting(validation: Validation) -> float:
    """How many more times the covariance term a procedure has than its selected model.

    A row can also change which terms the others are scored with, and no derivative shows that. In
    simulations the effect is about that of two coefficients for each that is open to choice.
    """
    procedure, rank = validation.procedure, validation.full_fit.n_params
    if not isinstance(procedure, Selected):
        return 0.0
    worth = min(2 * procedure.selector.open_coefficients(procedure.answer), procedure.model.n)
    return max(worth / max(rank, 1) - 1, 0.0)


def _difference(
    validation: Validation, of_best: Contributions, best_influence: Influence, level: float
) -> Margins:
    own = validation.contributions
    influence, paired = (
        _influence(validation, own, Linearisation.of(validation)),
        own.minus(of_best),
    )
    return margins(paired, influence.dependence(paired, best_influence), level)


def _interval(
    validation: Validation, linearisation: Linearisation | None, level: float
) -> tuple[float, float]:
    value, metric = validation.raw, validation.settings.metric
    if np.isnan(value) or np.isnan(validation.spread.se):
        return np.nan, np.nan
    contributions = validation.contributions
    influence = _influence(validation, contributions, linearisation)
    # A root's contributions are those of its square, over twice the root.
    mean = value / (1 + metric.is_root) if metric.bounds == (0, np.inf) else np.inf
    _, below, above = margins(contributions, influence.dependence(contributions), level, mean)
    if metric.bounds == (0, 1) and min(value, 1 - value) < _AT_BOUND:
        below = above = max(below, above, _margin_if_unanimous(validation, level))
    ends = np.array([value - below, value + above])
    if metric.is_root:  # the margins were carried over from the square, so its ends are exact
        ends = np.sqrt(np.maximum(value * (2 * ends - value), 0))
    low, high = np.clip(ends, *metric.bounds)
    return float(low), float(high)


def _margin_if_unanimous(validation: Validation, level: float) -> float:
    """Clopper and Pearson's margin for a share of 0 or 1, whose standard error is zero."""
    cases, metric = validation.runs[0].predictions.scored, validation.settings.metric
    # The most that each unit can do to the share is one over the number that it is a share of. So
    # a sensitivity counts only the successes.
    never, always = (
        metric.losses(cases, replace(cases, means=np.full(len(cases.y), mean), complements=None))
        for mean in (0.0, 1.0)
    )
    weights = metric.weights(cases)
    shares = 1 / len(cases.y) if weights is None else weights / weights.sum()
    swings = unit_totals(np.abs(always - never) * shares, validation.contributions.units)
    return float(1 - ((1 - level) / 2) ** (swings @ swings / (swings.sum() or 1)))
