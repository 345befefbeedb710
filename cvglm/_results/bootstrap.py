"""The table of optimism-corrected metrics, and what to say of resamples that went wrong."""

from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arguments import whole_number
from cvglm._common.arrays import Floats
from cvglm._common.wording import warn
from cvglm._glm.single import Status
from cvglm._metrics.catalogue import report_metrics
from cvglm._metrics.metric import Metric
from cvglm._splits.reading import read_seed
from cvglm._splits.resamples import draw_resamples
from cvglm._splits.scheme import open_stream
from cvglm._validation.optimism import Bootstrap, Trial
from cvglm._validation.outcome import Validation
from cvglm._validation.separation import remedy
from cvglm.exceptions import CVGLMError

_MOST_RESAMPLES = 1_000_000
# The resamples that can be scored are the tamer ones. Below this share they say little of the rest.
_LEAST_SHARE = 0.5


def optimism_table(validation: Validation, B: Any, seed: Any) -> pd.DataFrame:
    B, draw = whole_number("B", B, 1), validation.draw
    if B > _MOST_RESAMPLES:
        raise CVGLMError(f"B can be at most {_MOST_RESAMPLES:,}. A few hundred are plenty.")
    if draw.repeats[0].time_of_row is not None:
        raise CVGLMError(
            "bootstrap cannot be used with splits that move forward in time, since a resample "
            "mixes the future with the past. Use report(), or if the rows are independent, call "
            "cv_glm without folds."
        )
    seed, stream = open_stream(read_seed(seed))
    threshold, rivals = validation.settings.threshold, validation.procedure.rivals
    metrics = report_metrics(validation.full_fit.model, threshold, rivals)
    names = pd.Index([metric.name for metric in metrics], name="metric")
    bootstrap = Bootstrap.of(validation, metrics)
    blocks = draw_resamples(draw.sample, B, stream)
    trials = _usable(list(bootstrap.trials(blocks)), validation)
    apparent = bootstrap.apparent
    optimism = _mean_optimism(np.array([trial.optimism for trial in trials]), apparent, metrics)
    columns = {"apparent": apparent, "optimism": optimism, "corrected": apparent - optimism}
    table = pd.DataFrame(columns, index=names)
    table.attrs.update(seed=seed, resamples=len(trials))
    return table


def _usable(trials: list[Trial], validation: Validation) -> list[Trial]:
    """Those with a fit that can be scored. As in ``rms::validate``, the others are left out."""
    usable = [trial for trial in trials if trial.optimism is not None]
    if lost := [trial for trial in trials if trial.optimism is None]:
        share = f"{len(lost):,} of the {len(trials):,} resamples cannot be scored"
        cause = f"In the first of them: {lost[0].obstacle}"
        if len(usable) < _LEAST_SHARE * len(trials):
            raise CVGLMError(f"{share}, which is too many to leave out. {cause}")
        warn(f"{share} and are left out, so the optimism may be too small. {cause}")
    if separated := sum(trial.status == Status.SEPARATED for trial in usable):
        warn(
            f"The data are separated in {separated:,} of the {len(usable):,} resamples, whose "
            "predictions are then at their limit. A row that is wrongly there can dominate a log "
            f"loss, a deviance or a calibration. {remedy(validation)}"
        )
    return usable


def _mean_optimism(optimisms: Floats, apparent: Floats, metrics: list[Metric]) -> Floats:
    """From (resamples, metrics). A metric's mean is over the resamples that give it a value."""
    is_known = np.isfinite(optimisms)
    total, counts = len(optimisms), is_known.sum(axis=0)
    is_given = (counts >= _LEAST_SHARE * total) & np.isfinite(apparent)
    # A rate such as precision is defined only where its denominator is not zero, so a few gaps in
    # it are no fault. A gap in another metric may stand for a very bad value.
    is_excused = is_given & np.array([metric.has_cut_off for metric in metrics])
    gaps = [
        f"{metrics[k].name!r} on {total - counts[k]:,}"
        for k in np.flatnonzero((counts < total) & np.isfinite(apparent) & ~is_excused).tolist()
    ]
    if gaps:
        warn(
            f"Some metrics have no finite value on some of the {total:,} resamples: "
            f"{', '.join(gaps)}. Their optimism is the mean over the others, or NaN if those are "
            "fewer than half."
        )
    return np.where(is_given, np.where(is_known, optimisms, 0).sum(axis=0) / counts, np.nan)
