"""Chooses the plot of a result."""

from typing import TYPE_CHECKING

import numpy as np

from cvglm._common.arguments import one_of
from cvglm._results.plots.calibration import plot_calibration
from cvglm._results.plots.canvas import plain_text, short_number
from cvglm._results.plots.lift import plot_lift
from cvglm._results.plots.over_time import plot_over_time
from cvglm._results.plots.predictions import plot_predictions
from cvglm._results.plots.roc import plot_roc
from cvglm._validation.outcome import Validation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLOTS = {
    "calibration": plot_calibration,
    "roc": plot_roc,
    "lift": plot_lift,
    "predictions": plot_predictions,
    "time": plot_over_time,
}


def plot_result(validation: Validation, scheme: str, ax: "Axes | None", kind: str | None) -> "Axes":
    kind = _default_kind(validation) if kind is None else one_of("kind", kind, PLOTS)
    title = f"{scheme} cross-validation"
    if kind == "predictions":  # the others show numbers of their own
        title = f"{scheme}: {validation.settings.metric.name} {short_number(validation.raw)}"
    return PLOTS[kind](validation, plain_text(title, 44), ax)


def _default_kind(validation: Validation) -> str:
    splits = validation.draw.repeats[0]
    if splits.time_of_row is not None and splits.count > 1:
        return "time"
    # Counts, amounts and 0s and 1s scatter so widely that a sound model would look broken.
    return "predictions" if validation.full_fit.family.means[0] == -np.inf else "calibration"
