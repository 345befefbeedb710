"""The area under the ROC curve: the chance that a success is ranked above a failure.

Ties count half. A row's influence comes from its placement among the other class, as in DeLong,
DeLong and Clarke-Pearson (1988), "Comparing the areas under two or more correlated receiver
operating characteristic curves", Biometrics 44.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._common.wording import counted
from cvglm._metrics.metric import Assessment, Metric
from cvglm._metrics.ordering import Ordering
from cvglm._metrics.predictions import Cases, Predictions, Responses
from cvglm._procedures.model import Model
from cvglm._splits.splits import Splits
from cvglm.exceptions import CVGLMError


@dataclass(frozen=True)
class AreaUnderCurve(Metric):
    name = "auc"
    bounds = (0.0, 1.0)
    direction = 1
    needs_proportions = True
    counts_trials = True
    depends_only_on_ranks = True

    def pooled(self, cases: Cases) -> float:
        successes, failures = cases.successes, cases.failures
        lead = Ordering(cases.means).concordance(successes, failures)
        return float((1 + lead / (successes.sum() * failures.sum())) / 2)

    def losses(self, cases: Cases, moved: Cases) -> Floats:
        successes, failures, value = cases.successes, cases.failures, self.pooled(cases)
        ordering, total = Ordering(cases.means), successes.sum() + failures.sum()
        as_success = (1 + ordering.balance(failures, moved.means) / failures.sum()) / 2
        as_failure = (1 - ordering.balance(successes, moved.means) / successes.sum()) / 2
        influence = cases.y * (as_success - value) / successes.sum()
        influence += (1 - cases.y) * (as_failure - value) / failures.sum()
        return value + total * influence

    def _by_split(self, predictions: Predictions) -> Floats:
        """For each split that has scored an entry."""
        splits = np.flatnonzero(predictions.scored_sizes).tolist()
        cases = (predictions.cases[predictions.scored_entries(split)] for split in splits)
        return np.array([self.pooled(own) for own in cases])

    def held_out(self, predictions: Predictions) -> float:
        """The mean over splits, since predictions from different fits should not be ranked."""
        if self._has_one_class(predictions).any():
            return np.nan
        return float(self._by_split(predictions).mean())

    def assess(self, predictions: Predictions) -> Assessment:
        # Placements among all entries are steadier than those within a small fold.
        pooled = super().assess(predictions)
        shift = pooled.value - self.pooled(predictions.scored)
        return Assessment(pooled.value, pooled.losses + np.nan_to_num(shift), pooled.weights)

    def can_adjust(self, splits: Splits) -> bool:
        return splits.is_partition and not splits.is_leave_one_out

    def check_splits(self, model: Model, splits: Splits, *, may_skip: bool) -> None:
        if splits.is_leave_one_out or model.design.response.learning:
            return
        responses, count = Responses.of_model(model)[splits.row_of_entry], splits.entry_count
        cases = Cases(**responses.arrays(), family=model.family, means=np.zeros(count))
        predictions = Predictions(splits, cases, np.ones(count, dtype=bool))
        has_one_class = self._has_one_class(predictions)
        if has_one_class.all() if may_skip else has_one_class.any():
            raise CVGLMError(str(self.undefined_message(predictions)))

    def _has_one_class(self, predictions: Predictions) -> Floats:
        """(count,)"""
        cases, splits = predictions.scored, predictions.splits
        split_of_case = splits.split_of_entry[predictions.is_scored]
        successes, failures = (
            np.bincount(split_of_case, own, splits.count)
            for own in (cases.successes, cases.failures)
        )
        return (successes * failures == 0) & (predictions.scored_sizes > 0)

    def why_undefined(self, predictions: Predictions) -> str | None:
        splits, has_one_class = predictions.splits, self._has_one_class(predictions)
        if splits.is_leave_one_out:
            return "no held-out success can be paired with a held-out failure."
        if not has_one_class.any():
            return None
        remedy = "a smaller K, with strata= the response"
        return (
            f"there is only one class in {counted('fold', splits.labels[has_one_class])}. "
            f"Use {remedy if splits.time_of_row is None else 'a longer horizon'}."
        )


AUC = AreaUnderCurve()
