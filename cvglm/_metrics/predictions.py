"""Predicted means beside the responses that they predict."""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._families import Family
from cvglm._families.variances import Variance
from cvglm._splits.splits import Splits


@dataclass(frozen=True)
class Cases:
    """Responses and their predicted means. ``means`` may have a leading axis for several fits."""

    y: Floats
    means: Floats
    complements: Floats | None  # one less each probability, with all its digits; None if not kept
    weights: Floats  # the model's prior weights
    variance: Variance  # of the fit on all rows, so that every split's deviance is on one scale

    def __getitem__(self, part: Bools | Ints | slice) -> "Cases":
        complements = None if self.complements is None else self.complements[part]
        return Cases(self.y[part], self.means[part], complements, self.weights[part], self.variance)

    def where(self, is_kept: Bools) -> "Cases":
        return self if is_kept.all() else self[is_kept]

    @property
    def one_less_means(self) -> Floats:
        return 1 - self.means if self.complements is None else self.complements


@dataclass(frozen=True)
class Responses:
    """All that ``Cases`` need but the predictions."""

    y: Floats
    weights: Floats
    variance: Variance

    def where(self, is_kept: Bools) -> "Responses":
        if is_kept.all():
            return self
        return Responses(self.y[is_kept], self.weights[is_kept], self.variance)

    def predicted_by(
        self,
        family: Family,
        eta: Floats,
        rows: Ints | slice = slice(None),
        *,
        with_complements: bool = True,
    ) -> Cases:
        means, is_kept = family.predict(eta), with_complements and family.is_binomial
        complements = family.predict_complement(eta, means) if is_kept else None
        return Cases(self.y[rows], means, complements, self.weights[rows], self.variance)


@dataclass(frozen=True)
class Predictions:
    """A held-out prediction for each entry of some splits."""

    splits: Splits
    cases: Cases  # with NaN for the mean of an entry that is not scored
    is_scored: Bools

    @property
    def scored(self) -> Cases:
        return self.cases.where(self.is_scored)

    @property
    def scored_sizes(self) -> Ints:
        """How many entries each split has scored."""
        return scored_sizes(self.splits, self.is_scored)


def scored_sizes(splits: Splits, is_scored: Bools) -> Ints:
    if is_scored.all():
        return splits.held_out_sizes
    return np.bincount(splits.split_of_entry[is_scored], minlength=splits.count)
