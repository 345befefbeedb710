"""The normalised Gini index: how well the predictions sort the response.

The concentration index is twice the area between the diagonal and the curve of the cumulative
response, with the rows in order of their predictions. It is divided by its value for the perfect
order. Both are proportional to the sum over pairs of ``(y[i] - y[j]) * sign(m[i] - m[j])``, where
``m`` is what sorts the rows. For a binary response this is twice the pooled AUC, less one.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._metrics.metric import Metric
from cvglm._metrics.ordering import Ordering
from cvglm._metrics.predictions import Cases, Predictions
from cvglm._splits.splits import Splits


@dataclass(frozen=True)
class Gini(Metric):
    name = "gini"
    bounds = (-1.0, 1.0)
    direction = 1
    depends_only_on_ranks = True

    def _parts(self, cases: Cases) -> tuple[Floats, Floats]:
        """Weights that sum to one, and the response less one of its values, to keep its digits."""
        weights = self.weights(cases)
        weights = np.ones(len(cases.y)) if weights is None else weights
        return weights / weights.sum(), cases.y - cases.y[weights.argmax()]

    def pooled(self, cases: Cases) -> float:
        weights, y = self._parts(cases)
        own = Ordering(cases.means).concordance(weights * y, weights)
        perfect = Ordering(y, is_exact=True).concordance(weights * y, weights)
        return own / perfect if perfect > 0 else np.nan

    def losses(self, cases: Cases, moved: Cases) -> Floats:
        (weights, y), value = self._parts(cases), self.pooled(cases)

        def against_the_rest(ordering: Ordering, at: Floats) -> Floats:
            return y * ordering.balance(weights, at) - ordering.balance(weights * y, at)

        own = against_the_rest(Ordering(cases.means), moved.means)
        perfect = against_the_rest(Ordering(y, is_exact=True), y)
        # A row is on either side of its pairs, which doubles its influence.
        return value + 2 * (own - value * perfect) / (weights @ perfect)

    def can_adjust(self, splits: Splits) -> bool:
        """Under leave-one-out it would take a sort of all rows for each row."""
        return splits.is_partition and not splits.is_leave_one_out

    def why_undefined(self, predictions: Predictions) -> str:
        return "the held-out response is constant."


GINI = Gini()
