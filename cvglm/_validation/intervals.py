"""Confidence intervals for the metrics of a validation."""

from dataclasses import dataclass

import numpy as np

from cvglm._common.wording import show
from cvglm._metrics.metric import Metric
from cvglm._metrics.predictions import Predictions
from cvglm._metrics.uncertainty import Contributions
from cvglm._validation.outcome import Validation
from cvglm.exceptions import CVGLMError


@dataclass(frozen=True)
class Intervals:
    validation: Validation

    def of_cost(self, level: float) -> tuple[float, float]:
        """The interval around the raw error."""
        own = self.validation
        return self.around(own.raw, own.settings.metric, [r.predictions for r in own.runs], level)

    def around(
        self, value: float, metric: Metric, repeats: list[Predictions], level: float = 0.95
    ) -> tuple[float, float]:
        """The interval around ``value``, which is ``metric`` averaged over ``repeats``."""
        if not isinstance(level, float | np.floating) or not 0 < level < 1:
            raise CVGLMError(f"level must be between 0 and 1, such as 0.95, not {show(level)}.")
        draw, losses = self.validation.draw, [metric.losses(own) for own in repeats]
        spread = Contributions.of(losses, draw.repeats, metric, draw.sample.groups).spread()
        return value - spread.margin(level), value + spread.margin(level)
