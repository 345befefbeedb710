"""R² and D²: the share of a constant prediction's loss that the model's predictions remove."""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._common.workers import Workers
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._metrics.costs import DEVIANCE, MSE
from cvglm._metrics.metric import Metric, weighted_mean
from cvglm._metrics.predictions import Cases, Predictions, Responses
from cvglm._metrics.row_loss import RowLoss


@dataclass(frozen=True)
class Explained(Metric):
    name: str
    loss: RowLoss
    is_on_deviance_scale: bool = False
    needs_complements: bool = False
    bounds = (-np.inf, 1.0)
    direction = 1

    def _null_cases(self, responses: Responses) -> Cases:
        """The constant prediction with the least loss, or NaN if the response is constant too."""
        y, weights = responses.y, self.loss.row_weights(responses)
        counted = y if weights is None else y[weights > 0]
        mean = weighted_mean(y, weights) if len(counted) and np.ptp(counted) else np.nan
        return Cases(
            y,
            responses.weights,
            responses.family,
            score_weights=responses.score_weights,
            means=np.full(len(y), mean),
        )

    def _null_loss(self, responses: Responses) -> np.float64:
        if self.is_on_deviance_scale and responses.family.is_binomial and responses.is_binary:
            # The null deviance is twice the entropy of the two classes' shares.
            weights, y = self.loss.row_weights(responses), responses.y
            assert weights is not None
            totals = np.array([weights @ (1 - y), weights @ y])
            return np.float64(-2 * totals @ np.log(totals / totals.sum()) / len(y))
        return np.float64(self.loss.pooled(self._null_cases(responses)))

    def pooled(self, cases: Cases) -> float:
        return float(1 - self.loss.pooled(cases) / self._null_loss(cases))

    def losses(self, cases: Cases, moved: Cases) -> Floats:
        # The constant minimises its loss, so to first order its own error does not matter.
        value, null = self.pooled(cases), self._null_cases(cases)
        excess = self.loss.losses(cases, moved) - (1 - value) * self.loss.losses(null, null)
        return value - excess / self.loss.pooled(null)

    def on_all_rows(
        self, fits: SplitFits, responses: Responses, sizes: Floats, workers: Workers
    ) -> Floats:
        losses = self.loss.on_all_rows(fits, responses, sizes, workers)
        return 1 - losses / self._null_loss(responses)

    def why_undefined(self, predictions: Predictions) -> str | None:
        is_constant = np.isnan(self._null_loss(predictions.scored))
        return "the held-out response is constant." if is_constant else None


R2 = Explained("r2", MSE)
D2 = Explained("d2", DEVIANCE, is_on_deviance_scale=True, needs_complements=True)
