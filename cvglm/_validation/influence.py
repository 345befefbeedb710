"""Works out how leaving out each unit changes the losses of the others, with no more split fits.

A unit's displacement of the coefficients is the inverse Hessian on all rows times its *held-out*
score. That is exact for a linear model, and the first order for the rest. So it takes only the fit
on all rows and the predictions that a result already has, however the splits were fitted.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._glm.shortcuts.coded.anchor import CodedAnchor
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

    Z: Any  # (p, entries): the whitened design, or a coded one as a sparse array
    whitening: tuple[Any, ...]  # which that one still needs, as in ``Influence``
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
        anchor = validation.full_fit.anchor or validation.procedure.fit_all_rows(splits).anchor()
        if anchor is None or not len(anchor.beta):
            return None
        family, rows = anchor.family, splits.row_of_entry[predictions.is_scored]
        is_whole = splits.is_partition and len(rows) == splits.n
        eta, whitening = cases.predictors, tuple[Any, ...]()
        if isinstance(anchor, CodedAnchor):
            Z, whitening = anchor.X[rows].sparse().T, anchor.root.parts()
        else:
            Z = anchor.Z if is_whole else anchor.Z.take(rows, axis=1)
        scores = _finite(anchor.weights[rows] * family.score(cases.y, eta))
        squared_norms = anchor.squared_norms[rows]
        variance = scores**2 @ squared_norms * splits.n / len(rows)  # the sandwich's trace
        return cls(
            Z,
            whitening,
            scores,
            anchor.curvature[rows] * squared_norms,
            _finite(family.link.slope(eta, cases.means)),
            np.sqrt(squared_norms * variance / Z.shape[0]),
            np.bincount(rows)[rows],
            float(np.sqrt(variance)),
        )

    def influence(self, validation: Validation, contributions: Contributions) -> Influence:
        """For the metric of ``validation``, which has these predictions and ``contributions``."""
        predictions, metric = validation.runs[0].predictions, validation.settings.metric
        units = contributions.units
        if contributions.is_by_row:  # a row leaves training once, however often it is held out
            displacements = self._totals(-self.scores / self.times_held_out, units)
            gradients = self._totals(self._slopes(metric, predictions), units)
            unscaled = Influence(displacements, gradients, 0.0, self.whitening)
        else:
            displacements = np.array([unit_totals(z * -self.scores, units) for z in self._rows()])
            unscaled = Influence(
                displacements, self._split_gradients(metric, predictions, units), 0.0
            )
        # The metric is the mean of the entries, or else the root of that.
        scale = 1 / len(self.scores) / ((2 * validation.raw or 1) if metric.is_root else 1)
        optimism = scale * float(unscaled.on_itself.sum())
        # Training rows flatter a loss by as much as new rows exceed its limit. But calibration,
        # which has no direction, is perfect on them, as it is in the limit.
        excess = optimism if metric.direction is None else optimism / 2
        # A unit is scored by a fit without it, which the others move further than the full fit.
        leverages = unit_totals(self.leverages, units) / unit_totals(
            np.ones(len(self.scores)), units
        )
        gradients = _scale_columns(
            unscaled.gradients, scale / (1 - np.minimum(leverages, _MOST_LEVERAGE))
        )
        return replace(unscaled, gradients=gradients, excess=excess)

    def _totals(self, values: Floats, units: Ints | None) -> Any:
        """(p, units): the sum of each unit's entries of ``Z``, each times its one of ``values``."""
        if not self.whitening:
            return unit_totals(self.Z * values, units)
        from scipy.sparse import csr_array

        entries = np.arange(len(values))
        places = entries if units is None else np.unique(units, return_inverse=True)[1]
        return self.Z @ csr_array((values, (entries, places)))

    def _rows(self) -> Iterator[Floats]:
        """(entries,) for each whitened coordinate."""
        if not self.whitening:
            return iter(self.Z)
        of_levels, common = self.whitening
        by_level = (of_levels.T @ self.Z).tocsr()
        levels = (by_level[[level]].toarray()[0] for level in range(by_level.shape[0]))
        return chain(levels, (self.Z.T @ column for column in common.T))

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
        moves = (step * z * self.link_slopes for z in self._rows())
        changes = (_half_change(metric, predictions, own) for own in moves)
        return _finite(np.array([unit_totals(own, units) for own in changes]) / step)


def _scale_columns(matrix: Any, factors: Floats) -> Any:
    """An array is changed in place."""
    if isinstance(matrix, np.ndarray):
        return np.multiply(matrix, factors, out=matrix)
    return (matrix * factors).tocsc()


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
