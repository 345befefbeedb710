"""Works out how leaving out each unit changes the losses of the others, with no more split fits.

A unit's displacement of the coefficients is the inverse Hessian on all rows times its *held-out*
score. That is exact for a linear model, and the first order for the rest. So it takes only the fit
on all rows and the predictions that a result already has, however the splits were fitted.
"""

from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._glm.shortcuts.anchor import anchor_at
from cvglm._metrics.dependence import Influence
from cvglm._metrics.metric import Metric
from cvglm._metrics.predictions import Predictions
from cvglm._metrics.uncertainty import Contributions, unit_totals
from cvglm._validation.outcome import Validation

# Slopes are differences over this many standard errors of a prediction on each side, which smooths
# a step in a loss. With a whole one, a useless model's error rate was covered only 92% of the time.
_BANDWIDTH = 0.5
_MOST_LEVERAGE = 1 - 1e-6  # nearer to 1, a sum over pairs is lost in the rounding of its diagonal


@dataclass(frozen=True)
class Linearisation:
    """The first repeat's scored predictors, as linear functions of the whitened coefficients."""

    Z: Floats  # (p, entries): the whitened design
    scores: Floats  # (entries,) as are the next four: weighted, at the held-out predictors
    leverages: Floats
    link_slopes: Floats  # of the mean in the predictor
    predictor_se: Floats
    times_held_out: Floats  # of the entry's row
    coefficient_se: float  # the length of the error in the whitened coefficients

    @classmethod
    def of(cls, validation: Validation) -> "Linearisation | None":
        """None if the fit on all rows has no coefficients, or is no ordinary maximum."""
        predictions = validation.runs[0].predictions
        splits, cases = predictions.splits, predictions.scored
        if (anchor := validation.full_fit.anchor) is None:
            whole = validation.procedure.fit_all_rows(splits)
            anchor = anchor_at(whole.problem, whole.fit, whole.eta, whole.leading)
        if anchor is None or not len(anchor.Z):
            return None
        family, rows = anchor.family, splits.row_of_entry[predictions.is_scored]
        is_whole = splits.is_partition and len(rows) == splits.n
        Z, eta = anchor.Z if is_whole else anchor.Z.take(rows, axis=1), cases.predictors
        scores = _finite(anchor.weights[rows] * family.score(cases.y, eta))
        squared_norms = anchor.squared_norms[rows]
        variance = scores**2 @ squared_norms * splits.n / len(rows)  # the sandwich's trace
        return cls(
            Z,
            scores,
            anchor.curvature[rows] * squared_norms,
            _finite(family.link.slope(eta, cases.means)),
            np.sqrt(squared_norms * variance / len(Z)),
            np.bincount(rows)[rows],
            float(np.sqrt(variance)),
        )

    def influence(self, validation: Validation, contributions: Contributions) -> Influence:
        """For the metric of ``validation``, which has these predictions and ``contributions``."""
        predictions, metric = validation.runs[0].predictions, validation.settings.metric
        units = contributions.units
        if contributions.is_by_row:  # a row leaves training once, however often it is held out
            displacements = unit_totals(self.Z * (-self.scores / self.times_held_out), units)
            gradients = unit_totals(self.Z * self._slopes(metric, predictions), units)
        else:
            displacements = unit_totals(self.Z * -self.scores, units)
            gradients = self._split_gradients(metric, predictions, units)
        # The metric is the mean of the entries, or else the root of that.
        scale = 1 / len(self.scores) / ((2 * validation.raw or 1) if metric.is_root else 1)
        optimism = scale * float(np.einsum("ij,ij->", displacements, gradients))
        # Training rows flatter a loss by as much as new rows exceed its limit. But calibration,
        # which has no direction, is perfect on them, as it is in the limit.
        excess = optimism if metric.direction is None else optimism / 2
        # A unit is scored by a fit without it, which the others move further than the full fit.
        leverages = unit_totals(self.leverages, units) / unit_totals(
            np.ones(len(self.scores)), units
        )
        gradients *= scale / (1 - np.minimum(leverages, _MOST_LEVERAGE))
        return Influence(displacements, gradients, excess)

    def _slopes(self, metric: Metric, predictions: Predictions) -> Floats:
        """(entries,): of each entry's contribution in its own predictor."""
        widths = _BANDWIDTH * self.predictor_se * np.abs(self.link_slopes)
        slopes = metric.slopes(predictions.scored, widths)
        if slopes is None:  # a user's function, on splits of one row
            slopes = _half_change(metric, predictions, widths) / widths
        return _finite(slopes * self.link_slopes)

    def _split_gradients(
        self, metric: Metric, predictions: Predictions, units: Ints | None
    ) -> Floats:
        """(p, splits): for a function of whole splits, by moving one coefficient at a time."""
        step = _BANDWIDTH * self.coefficient_se
        changes = (_half_change(metric, predictions, step * z * self.link_slopes) for z in self.Z)
        return _finite(np.array([unit_totals(own, units) for own in changes]) / step)


def _half_change(metric: Metric, predictions: Predictions, moves: Floats) -> Floats:
    """Of each scored entry's contribution, as the means go from ``-moves`` to ``moves``.

    They stay within the range of the predictions, which a user's function is known to take.
    """
    held_out = predictions.scored.means

    def at(means: Floats) -> Floats:
        means = predictions.at_entries(means.clip(held_out.min(), held_out.max()))
        moved = replace(predictions, cases=replace(predictions.cases, means=means))
        assessment = metric.assess(moved)
        return assessment.losses * (1 if assessment.weights is None else assessment.weights)

    return (at(held_out + moves) - at(held_out - moves))[predictions.is_scored] / 2


def _finite(values: Floats) -> Floats:
    """Zero where a prediction is on the edge of its range, or beyond, and has no derivative."""
    return np.where(np.isfinite(values), values, 0.0)
