"""The leave-pair-out AUC, and each row's part in it.

Reference: Airola, Pahikkala, Waegeman, De Baets and Salakoski (2011), "An experimental comparison
of cross-validation techniques for estimating the area under the ROC curve", Computational
Statistics & Data Analysis 55.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._common.workers import Stage
from cvglm._procedures.plain import work_of_fits
from cvglm._procedures.procedure import Procedure
from cvglm._validation.outcome import Settings
from cvglm._validation.pairs.refits import name_pair, refit_pairs
from cvglm.exceptions import CVGLMError

MOST_WORK = 1e12  # in the unit of ``Workers.expect``: about two hours


class TooManyPairsError(CVGLMError):
    """The pairs that need a fit of their own would take too long."""


@dataclass(frozen=True)
class PairAuc:
    """The arrays are (n,). A placement is NaN for a row that is in no pair on that side."""

    auc: float
    success_placements: Floats  # the share of the failures that the row's successes outrank
    failure_placements: Floats  # the share of the successes that outrank the row's failures
    # What each row adds to the AUC, to first order. They sum to zero, and the sum of their squares
    # is the variance that treats the fits as fixed.
    contributions: Floats


def leave_pair_out(
    procedure: Procedure,
    settings: Settings,
    successes: Floats,
    failures: Floats,
    most_work: float = MOST_WORK,
) -> PairAuc:
    """Row ``i`` against row ``j`` counts ``successes[i] * failures[j]``, and a row ties itself."""
    n = procedure.model.n
    rows, columns = np.flatnonzero(successes), np.flatnonzero(failures)
    count = len(rows) * len(columns)
    if work_of_fits(count, n) > most_work:
        raise TooManyPairsError(f"The AUC needs {count:,} separate fits. Pass K=10.")
    settings.workers.expect(Stage.SINGLE_FITS, count, n, work_of_fits(count, n))
    pairs = np.column_stack([np.repeat(rows, len(columns)), np.tile(columns, len(rows))])
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    with np.errstate(all="ignore"):
        orders = refit_pairs(procedure, pairs, settings.workers)
        is_open = np.isnan(orders)
        if is_open.any() and not settings.skips_unseen:
            raise CVGLMError(
                f"Cannot rank {name_pair(procedure, pairs[is_open][0])}. Pass unseen='skip'."
            )
        (first, second), orders = pairs.T, np.nan_to_num(orders)
        met = failures.sum() - np.bincount(first, is_open * failures[second], n)
        meeting = successes.sum() - np.bincount(second, is_open * successes[first], n)
        over = 0.5 + np.bincount(first, orders * failures[second], n) / met / 2
        under = 0.5 + np.bincount(second, orders * successes[first], n) / meeting / 2
        total = successes @ met
        auc = 0.5 + float((successes[first] * failures[second]) @ orders / total / 2)
        parts = np.nansum([successes * met * (over - auc), failures * meeting * (under - auc)], 0)
    return PairAuc(
        auc,
        np.where(successes > 0, over, np.nan),
        np.where(failures > 0, under, np.nan),
        parts / total,
    )
