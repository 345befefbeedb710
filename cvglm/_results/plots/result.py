"""Chooses the plot of a result."""

from typing import TYPE_CHECKING

import numpy as np

from cvglm._common.arguments import one_of
from cvglm._results import tables
from cvglm._results.plots import over_time, predictions
from cvglm._validation.outcome import Validation

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_result(validation: Validation, scheme: str, ax: "Axes | None", kind: str | None) -> "Axes":
    splits, model = validation.draw.repeats[0], validation.full_fit.model
    if kind is None and splits.time_of_row is not None and splits.count > 1:
        kind = "time"
    kind = kind or ("predictions" if model.response.success is None else "calibration")
    title = f"{scheme}: {validation.settings.metric.name} {validation.raw:.4g}"
    if one_of("kind", kind, ["predictions", "calibration", "time"]) == "time":
        return over_time.plot_over_time(validation, title, ax)
    frame, response = tables.long_table(validation), model.design.response_name
    repeats = len(frame) / len(np.unique(splits.row_of_entry))
    return predictions.plot_held_out(
        frame, repeats, kind, response, model.response.success, title, ax
    )
