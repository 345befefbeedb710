"""The leave-pair-out AUC, and each row's part in it.

Reference: Airola, Pahikkala, Waegeman, De Baets and Salakoski (2011), "An experimental comparison
of cross-validation techniques for estimating the area under the ROC curve", Computational
Statistics & Data Analysis 55.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._glm.shortcuts.pairs.tally import NO_PAIRS, Tally
from cvglm._procedures.procedure import Procedure
from cvglm._validation.outcome import Settings
from cvglm._validation.pairs.limit import MOST_WORK, LimitedWorkers
from cvglm._validation.pairs.refits import name_pair
from cvglm._validation.pairs.tallying import tally_pairs
from cvglm.exceptions import CVGLMError


@dataclass(frozen=True)
class PairAuc:
    """The arrays are (n,). A share is NaN for a row that is in no pair on that side."""

    auc: float
    # The share of the failures that the row's successes outrank, and of the successes that outrank
    # its failures. In both a tie counts half.
    success_placements: Floats
    failure_placements: Floats
    success_ties: Floats  # the share of the failures that the row's successes tie with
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
    """Row ``i`` against row ``j`` counts ``successes[i] * failures[j]``, and a row ties itself.

    It refuses as soon as it foresees more than ``most_work``.
    """
    # Only shares matter, and the products of very large or small weights leave floating point.
    tally = Tally.empty(*(own / (own.max() or 1.0) for own in (successes, failures)))
    with np.errstate(all="ignore"):
        if successes.any() and failures.any():
            workers = LimitedWorkers(settings.workers, most_work)
            tally_pairs(procedure, tally, workers, is_naive=settings.is_naive)
        if tally.open_pairs and not settings.skips_unseen:
            raise CVGLMError(
                f"Cannot rank {name_pair(procedure, tally.open_pairs[0][0])} for the AUC: when "
                "both are held out, the other rows say nothing about a term in which they differ. "
                "Merge rare levels or drop the term, or pass unseen='skip' to leave out such pairs."
            )
        return _summarise(tally)


def _summarise(tally: Tally) -> PairAuc:
    successes, failures, n = tally.successes, tally.failures, len(tally.successes)
    first, second = np.concatenate([NO_PAIRS, *tally.open_pairs]).T
    # How much of the other class each row has been ranked against.
    met_by_success = failures.sum() - np.bincount(first, failures[second], n)
    met_by_failure = successes.sum() - np.bincount(second, successes[first], n)
    total = successes @ met_by_success
    # The mean order runs from -1 to 1. Where all pairs are tied it is exactly zero.
    mean_order = successes @ tally.as_success / total
    contributions = successes * (tally.as_success - mean_order * met_by_success)
    contributions += failures * (tally.as_failure - mean_order * met_by_failure)

    def share(weights: Floats, values: Floats) -> Floats:
        return np.where(weights > 0, values.clip(0, 1), np.nan)

    return PairAuc(
        auc=float(np.clip((1 + mean_order) / 2, 0, 1)),
        success_placements=share(successes, (1 + tally.as_success / met_by_success) / 2),
        failure_placements=share(failures, (1 + tally.as_failure / met_by_failure) / 2),
        success_ties=share(successes, tally.tied / met_by_success),
        contributions=contributions / total / 2,
    )
