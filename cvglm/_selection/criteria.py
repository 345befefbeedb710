"""From a subset's deviance and rank to the score that a search minimises.

Constants that all subsets share are left out. Where theta is estimated the deviances of two subsets
cannot be compared, so "deviance" then stands for minus twice the log likelihood.

Reference: Venables and Ripley (2002), Modern Applied Statistics with S, 4th edition, section 6.8.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._families import special
from cvglm._families.variances import NegativeBinomial
from cvglm._glm.dispersion import Distribution, distribution_of
from cvglm._glm.problem import Problem
from cvglm._selection.training_sets import TrainingSets

# From deviances and ranks, both (..., m). It never falls as either of them grows.
Score = Callable[[Floats, Ints], Floats]

TIE = 1e-7  # scores this close are equal but for rounding, and the first candidate wins
_PERFECT_FIT = 1e-26  # a deviance below this share of its terms' size is only rounding


@dataclass(frozen=True)
class Criterion:
    """``penalty`` is for each coefficient, or None for the log of the number of training rows."""

    problem: Problem
    sets: TrainingSets
    penalty: float | None

    @cached_property
    def _penalties(self) -> Floats | float:
        if self.penalty is None:
            return np.log(self.sets.sums(np.ones(self.sets.n)))
        return self.penalty

    @cached_property
    def _distribution(self) -> Distribution | None:
        return distribution_of(self.problem.family)

    @cached_property
    def _row_counts(self) -> Floats:
        """(m,): a Gaussian weight is a precision, and the other families count it as rows."""
        weights = self.problem.weights
        is_counted = self._distribution in (Distribution.GAMMA, Distribution.INVERSE_GAUSSIAN)
        return self.sets.sums(weights if is_counted else (weights > 0).astype(float))

    @cached_property
    def _least_deviance(self) -> float:
        y, weights = self.problem.y, self.problem.weights
        sizes = np.nan_to_num(y * y / self.problem.family.variance.value(y, 1 - y), posinf=1.0)
        return max(_PERFECT_FIT * float(weights @ sizes), np.finfo(float).tiny)

    def aic(self, deviances: Floats, ranks: Ints) -> Floats:
        """Minus twice the log likelihood, at R's estimate of the dispersion, plus the penalty."""
        if self._distribution is not None and not self._distribution.is_continuous:
            return deviances + self._penalties * ranks
        deviances = np.maximum(deviances, self._least_deviance)
        scores = np.log(deviances)
        if self._distribution == Distribution.GAMMA:
            errors = special.stirling_error((deviances / self._row_counts).ravel())
            scores += 2 * np.where(np.isfinite(errors), errors, 0).reshape(scores.shape)
        scores *= self._row_counts
        return scores if self.penalty == 0 else scores + self._penalties * ranks

    @property
    def steps_by_dispersion(self) -> bool:
        """Whether R ranks the steps from a model by ``scaled``, and not by ``aic``."""
        family = self.problem.family
        has_given_theta = isinstance(family.variance, NegativeBinomial)
        return (has_given_theta and not family.estimates_theta) or self._distribution in (
            Distribution.GAMMA,
            Distribution.INVERSE_GAUSSIAN,
        )

    def scaled(self, dispersions: Floats) -> Score:
        """The deviance over the current model's Pearson dispersion, (m,), plus the penalty."""
        # A model that leaves no residuals, or has no valid means, has no dispersion.
        dispersions = np.where((dispersions > 0) & (dispersions < np.inf), dispersions, 1.0)
        return lambda deviances, ranks: deviances / dispersions + self._penalties * ranks
