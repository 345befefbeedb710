"""How held-out losses depend on each other because each row helps to fit the others' models.

Let ``h[u, v]`` be the change in the metric, through unit ``v``'s losses, when unit ``u`` is left
out of training. To first order it is the product of ``u``'s displacement of the coefficients and
the gradient of ``v``'s losses. The metric is then a U-statistic, and every sum over pairs of units
that its moments need is a product of small matrices.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cvglm._common.arrays import Floats, chunks
from cvglm._glm.linalg import row_dots
from cvglm._metrics.uncertainty import Contributions
from cvglm._splits.splits import Splits

_MOST_UNITS = 4096  # for a matrix over their pairs, which then takes 134 MB


class Dependence(NamedTuple):
    covariance: float  # to add to the plain variance
    skew: float  # the pairs' term in Edgeworth's expansion, over the plain variance
    bias: float  # of the metric, because the splits train on fewer rows than the final fit


@dataclass(frozen=True)
class Influence:
    """One model's ``h[u, v] = displacements[:, u] @ gradients[:, v]``. Both are (p, units).

    Those of a coded design are sparse, and to keep them so they are not yet whitened. The whitened
    coordinates come in parts: ``part.T @ displacements`` for each part of ``whitening``.
    """

    displacements: Any
    gradients: Any
    excess: float  # the metric on new rows, less what it would be with endless training rows
    whitening: tuple[Any, ...] = ()
    selecting: float = 0.0  # what a choice of terms adds to the covariance, as a multiple of it

    @classmethod
    def none(cls, unit_count: int) -> "Influence":
        """Of a model with no coefficient that a unit could move a little."""
        return cls(np.empty((0, unit_count)), np.empty((0, unit_count)), 0.0)

    def _whitened(self, values: Any) -> list[Any]:
        return [part.T @ values for part in self.whitening] or [values]

    def _pairs(self, first: Any, second: Any) -> Iterator[tuple[Any, Any]]:
        return zip(self._whitened(first), self._whitened(second), strict=True)

    @cached_property
    def on_itself(self) -> Floats:
        """(units,): the diagonal of ``h``, which sums over pairs leave out."""
        if not self.whitening:
            return row_dots(self.displacements.T, self.gradients.T)
        diagonal = np.zeros(self.gradients.shape[1])
        for units in chunks(len(diagonal)):
            for d, g in self._pairs(self.displacements[:, units], self.gradients[:, units]):
                diagonal[units] += np.ravel((d * g).sum(axis=0))
        return diagonal

    @cached_property
    def _matrix(self) -> Any:
        """(units, units): ``h`` itself."""
        return sum(d.T @ g for d, g in self._pairs(self.displacements, self.gradients))

    @cached_property
    def _covariance(self) -> float:
        return self._covariance_with(self)

    def _covariance_with(self, other: "Influence") -> float:
        """The sum of ``h[u, v] * other.h[v, u]`` over pairs of different units."""
        (p, units), diagonal = self.gradients.shape, self.on_itself @ other.on_itself
        if units < min(p, other.gradients.shape[0], _MOST_UNITS):
            return float((self._matrix * other._matrix.T).sum() - diagonal)
        forth = self.displacements @ other.gradients.T  # (p, other's p)
        back = forth.T if other is self else self.gradients @ other.displacements.T
        parts = (pair for f, b in self._pairs(forth, back) for pair in other._pairs(f.T, b.T))
        return float(sum((f * b).sum() for f, b in parts) - diagonal)

    def _skew(self, deviations: Floats) -> float:
        """Minus the sum of ``deviations[u] * h[u, v] * deviations[v]`` over such pairs."""
        sums = self._pairs(self.displacements @ deviations, self.gradients @ deviations)
        return float(self.on_itself @ deviations**2 - sum(d @ g for d, g in sums))

    def dependence(
        self, contributions: Contributions, less: "Influence | None" = None
    ) -> Dependence:
        """Of this model's metric, or of its difference from that of ``less``."""
        deviations, shortage = contributions.first_deviations, _shortage(contributions.repeats[0])
        deviations = deviations / (np.linalg.norm(deviations) or 1)
        covariance, skew = self._covariance, self._skew(deviations)
        excess, of_selecting = self.excess, self.selecting * max(self._covariance, 0.0)
        if less is not None:
            covariance += less._covariance - 2 * self._covariance_with(less)
            skew -= less._skew(deviations)
            excess -= less.excess
            # Two searches on the same rows are misled by the same chance effects.
            of_selecting = max(of_selecting, less.selecting * less._covariance)
        # With K folds each h is K / (K - 1) times as large, and zero for the pairs within a fold.
        # The excess falls as one over the training rows.
        return Dependence(
            (max(covariance, 0.0) + of_selecting) * shortage,
            skew,
            excess * (shortage - 1),
        )


def _shortage(splits: Splits) -> float:
    """How many times as many rows the final fit has as the split of a typical entry trains on."""
    sizes = splits.training_sizes
    # Forecasts from a sliding window go on being made from one, however long the series is.
    final = sizes.max() if splits.time_of_row is not None and splits.count > 1 else splits.n
    return max(float(np.average(final / sizes, weights=splits.held_out_sizes)), 1.0)
