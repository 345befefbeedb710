"""Held-out predictions as pandas tables, on the labels of the data's rows."""

from typing import Any

import numpy as np
import pandas as pd

from cvglm._splits.windows import Windows
from cvglm._validation.outcome import Run, Validation


def _index(validation: Validation, run: Run) -> pd.Index:
    index, splits = validation.draw.sample.index, run.predictions.splits
    return index if splits.is_partition else index[splits.row_of_entry]


def _column(name: str, run: Run) -> Any:
    splits, cases = run.predictions.splits, run.predictions.cases
    if name == "fold":
        return splits.labels.take(splits.split_of_entry).to_flat_index().array
    return {"observed": cases.y, "prediction": cases.means, "loss": run.losses}[name].copy()


def deltas_by_repeat(validation: Validation) -> list[tuple[float, float]]:
    """The raw and the adjusted error. Each of several random holdouts is a repeat."""
    metric, run = validation.settings.metric, validation.runs[0]
    predictions = run.predictions
    if predictions.splits.is_partition or not validation.draw.is_random:
        return validation.deltas
    raws = np.full(predictions.splits.count, np.nan)
    with np.errstate(all="ignore"):  # a metric may be undefined on one split
        for split in np.flatnonzero(predictions.scored_sizes).tolist():
            entries = predictions.scored_entries(split)
            # A user's function is not called again, since what it reads may have changed.
            is_kept = not metric.is_by_row
            raws[split] = (
                run.losses[entries[0]] if is_kept else metric.value(predictions.cases[entries])
            )
    return [(raw, np.nan) for raw in raws.tolist()]


def by_repeat(validation: Validation, name: str) -> Any:
    """A Series with a value for each entry, or with repeats a DataFrame with a column for each."""
    runs, index = validation.runs, _index(validation, validation.runs[0])
    if len(runs) == 1:
        return pd.Series(_column(name, runs[0]), index=index, name=name, copy=False)
    columns = {repeat: _column(name, run) for repeat, run in enumerate(runs, 1)}
    return pd.DataFrame(columns, index=index).rename_axis(columns="repeat")


def long_table(validation: Validation) -> pd.DataFrame:
    frames, times = [], validation.draw.sample.labels.get("time")
    for repeat, run in enumerate(validation.runs, 1):
        columns: dict[str, Any] = {"repeat": repeat} if len(validation.runs) > 1 else {}
        columns["fold"] = _column("fold", run)
        if times is not None:
            codes = run.predictions.splits.at_entries(times.codes)
            columns["time"] = pd.Index(times.levels).take(codes).to_flat_index().array
        if isinstance(splits := run.predictions.splits, Windows):
            horizons = splits.horizon_of_entry
            columns |= {"horizon": horizons} if np.ptp(horizons) else {}
        columns |= {name: _column(name, run) for name in ("observed", "prediction", "loss")}
        frames.append(pd.DataFrame(columns, index=_index(validation, run)))
    return pd.concat(frames)
