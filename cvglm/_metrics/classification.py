"""Metrics of the class that a threshold makes of each probability.

Each is a ratio of two sums of the cells of the confusion matrix, and counts trials.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cvglm._common.arguments import is_number
from cvglm._common.arrays import Bools, Floats
from cvglm._common.wording import show
from cvglm._common.workers import Workers
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.shortcuts.taylor import BOUND_TOLERANCE
from cvglm._metrics.metric import Metric, weighted_mean
from cvglm._metrics.predictions import Cases, Predictions, Responses
from cvglm._metrics.row_loss import Kink, RowLoss
from cvglm.exceptions import CVGLMError

# A prediction this near one half is on it, as for balanced classes. It is a few thousand roundings,
# so that a tie in exact arithmetic is never broken by chance. It shrinks with the threshold.
_TIE = 1e-12


class Cells(NamedTuple):
    """How many times a sum counts each cell of the confusion matrix."""

    true_negative: int = 0
    false_positive: int = 0
    false_negative: int = 0
    true_positive: int = 0


_ALL = Cells(1, 1, 1, 1)


def read_threshold(threshold: Any) -> float:
    if not is_number(threshold) or not 0 <= threshold <= 1:
        raise CVGLMError(f"threshold must be a probability from 0 to 1, not {show(threshold)}.")
    return float(threshold)


@dataclass(frozen=True)
class Rate(Metric):
    name: str
    numerator: Cells
    denominator: Cells
    lack: str = "trial"  # what there is none of, when the denominator is zero
    direction: int = 1
    threshold: float = 0.5
    bounds = (0.0, 1.0)
    needs_proportions = True
    counts_trials = True

    def at_threshold(self, threshold: float) -> "Rate":
        return replace(self, threshold=threshold)

    @property
    def _tie(self) -> float:
        return _TIE * min(2 * self.threshold, 1)

    @property
    def _cut_offs(self) -> tuple[float, float]:
        """Above which a failure, and a success, is predicted to be a success."""
        # As in boot's example, a prediction of exactly one half is right for either class.
        is_lenient = self.denominator == _ALL and self.threshold == 0.5
        return self.threshold + self._tie, self.threshold + (-1 if is_lenient else 1) * self._tie

    def _predicted(self, cases: Cases) -> tuple[Bools, Bools]:
        """Whether a row's failures are predicted to be successes, and whether its successes are."""
        of_failures, of_successes = self._cut_offs
        return cases.means > of_failures, cases.means > of_successes

    def _shares(self, cells: Cells, cases: Cases) -> Floats:
        """The share of each row's trials that fall in these cells."""
        if_failure, if_success = self._predicted(cases)
        failure = np.where(if_failure, cells.false_positive, cells.true_negative)
        success = np.where(if_success, cells.true_positive, cells.false_negative)
        return failure + cases.y * (success - failure)

    def _counts(self, cases: Cases) -> Floats:
        """(4,), in the order of ``Cells``."""
        of_failures, of_successes = self._cut_offs
        return np.array(
            [*cases.counts_beside(of_failures)[0], *cases.counts_beside(of_successes)[1]]
        )

    def pooled(self, cases: Cases) -> float:
        counts = self._counts(cases)
        return float((counts @ self.numerator) / (counts @ self.denominator))

    def losses(self, cases: Cases, moved: Cases) -> Floats:
        above = self._shares(self.numerator, moved)
        if self.denominator == _ALL:
            return above
        value, below = self.pooled(cases), self._shares(self.denominator, moved)
        usual = weighted_mean(self._shares(self.denominator, cases), self.weights(cases))
        return value + (above - value * below) / usual

    def on_all_rows(
        self, fits: SplitFits, responses: Responses, sizes: Floats, workers: Workers
    ) -> Floats:
        def distance(cases: Cases) -> Floats:
            return np.maximum(np.abs(cases.means - self.threshold) - 2 * self._tie, 0)

        def mean_shares(cells: Cells) -> Floats:
            step = Kink(distance, None)
            share = RowLoss(self.name, lambda c: self._shares(cells, c), step, counts_trials=True)
            return share.on_all_rows(fits, responses, sizes, workers)

        above = mean_shares(self.numerator)
        return above if self.denominator == _ALL else above / mean_shares(self.denominator)

    @property
    def has_cut_off(self) -> bool:
        return True

    def is_on_edge(self, cases: Cases) -> Bools:
        distance = np.abs(cases.means - self.threshold)
        is_plain_tie = distance < self._tie / 10  # too near to be so by chance
        return (distance < 2 * BOUND_TOLERANCE) & ~is_plain_tie

    def why_undefined(self, predictions: Predictions) -> str:
        return f"there is no {self.lack.format(self.threshold)}."

    def confusion(self, cases: Cases) -> Floats:
        """(2, 2): rows are observed and columns are predicted, with failure first."""
        return self._counts(cases).reshape(2, 2)


MISCLASSIFICATION = Rate("misclass", Cells(false_positive=1, false_negative=1), _ALL, direction=-1)
ACCURACY = Rate("accuracy", Cells(true_negative=1, true_positive=1), _ALL)
SENSITIVITY = Rate(
    "sensitivity",
    Cells(true_positive=1),
    Cells(false_negative=1, true_positive=1),
    "success among the held-out rows",
)
SPECIFICITY = Rate(
    "specificity",
    Cells(true_negative=1),
    Cells(true_negative=1, false_positive=1),
    "failure among the held-out rows",
)
PRECISION = Rate(
    "precision",
    Cells(true_positive=1),
    Cells(false_positive=1, true_positive=1),
    "prediction above {:g}. Pass a lower threshold",
)
F1 = Rate(
    "f1",
    Cells(true_positive=2),
    Cells(false_positive=1, false_negative=1, true_positive=2),
    "success among the held-out rows, and no prediction above {:g}",
)
