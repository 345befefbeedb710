"""Confidence intervals for the metrics of a validation."""

import numpy as np

from cvglm._common.wording import show
from cvglm._validation.outcome import Validation
from cvglm.exceptions import CVGLMError


def intervals(validations: list[Validation], level: float) -> list[tuple[float, float]]:
    """An interval around each raw value. The validations differ only in their metric."""
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise CVGLMError(f"level must be between 0 and 1, such as 0.95, not {show(level)}.")
    return [(v.raw - v.spread.margin(level), v.raw + v.spread.margin(level)) for v in validations]
