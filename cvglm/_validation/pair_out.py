"""Puts the leave-pair-out AUC in place of the mean over folds, where each fold is one row."""

from dataclasses import replace

import numpy as np

from cvglm._metrics.auc import AUC
from cvglm._metrics.metric import Metric
from cvglm._validation.outcome import Validation
from cvglm._validation.pairs.auc import PairAuc, leave_pair_out
from cvglm._validation.pairs.limit import MOST_WORK


def is_by_pairs(validation: Validation, metric: Metric) -> bool:
    return metric == AUC and validation.draw.repeats[0].is_leave_one_out


def pairs_of(validation: Validation, most_work: float = MOST_WORK) -> PairAuc:
    """``leave_pair_out`` on the rows that are scored. It is computed once."""
    if "pairs" not in validation.cache:
        run = validation.runs[0]
        cases = run.predictions.cases
        successes, failures = cases.successes * run.is_scored, cases.failures * run.is_scored
        validation.cache["pairs"] = leave_pair_out(
            validation.procedure, validation.settings, successes, failures, most_work
        )
    pairs: PairAuc = validation.cache["pairs"]
    return pairs


def with_pairs(validation: Validation) -> Validation:
    """The validation itself, unless its metric is the AUC and its folds are single rows."""
    if not is_by_pairs(validation, validation.settings.metric):
        return validation
    pairs, run = pairs_of(validation), validation.runs[0]
    weights = AUC.weights(run.predictions.scored)
    influence = pairs.contributions[run.is_scored] * run.is_scored.sum()
    if weights is not None:  # they are in the contributions already
        influence = np.where(weights > 0, influence * weights.mean() / weights, 0)
    assessment = AUC.assessment(run.predictions, pairs.auc, pairs.auc + influence)
    return replace(validation, runs=[replace(run, assessment=assessment)])
