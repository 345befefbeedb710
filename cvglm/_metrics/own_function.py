"""A cost function of the user's own, which as in R is applied to each split by itself."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._metrics.metric import Metric
from cvglm._metrics.predictions import Cases, Predictions, Responses
from cvglm.exceptions import CVGLMError

# Test predictions are moved this far towards the mean response, so that their logs are finite.
_SHRINKAGE = 1e-6
_SAME_RATING = 1e-3  # of the range of the ratings: the shrinkage may cost a little


@dataclass(frozen=True)
class OwnFunction(Metric):
    function: Callable[[Floats, Floats], Any]

    @property
    def name(self) -> str:  # type: ignore[override]
        name = getattr(self.function, "__name__", "<lambda>")
        return "own cost" if name == "<lambda>" else name

    def pooled(self, cases: Cases) -> float:
        return self._call(cases.y, cases.means)

    def losses(self, predictions: Predictions) -> Floats:
        """Each entry gets its split's cost."""
        splits, cases, is_scored = predictions.splits, predictions.cases, predictions.is_scored
        losses = np.full(len(is_scored), np.nan)
        if splits.entry_count == splits.count:
            pairs = zip(cases.y[is_scored, None], cases.means[is_scored, None], strict=True)
            losses[is_scored] = [self._call(*pair) for pair in pairs]
            return losses
        for split in np.flatnonzero(predictions.scored_sizes).tolist():
            entries = splits.entries(split)
            entries = entries[is_scored[entries]]
            losses[entries] = self._call(cases.y[entries], cases.means[entries])
        return losses

    def on_all_rows(
        self, fits: SplitFits, responses: Responses, sizes: Ints, workers: Workers
    ) -> Floats:
        places, n = np.flatnonzero(fits.solved), len(responses.y)
        workers.expect(Stage.COST_CALLS, len(places), n, float(len(places)) * n)
        tasks = [places[block] for block in chunks(len(places), min(64, 64 * TILE // n))]
        answers = workers.map(self._of_block, (fits, responses), tasks, Stage.COST_CALLS)
        return np.concatenate([np.empty(0), *answers])

    def _of_block(self, shared: tuple[SplitFits, Responses], places: Ints) -> Floats:
        fits, responses = shared
        means = (fits.family.predict(eta) for eta in fits.predictors(places))
        return np.array([self._call(responses.y, own) for own in means])

    def is_higher_better(self, responses: Responses) -> bool:
        """Whether it rates perfect predictions above poor ones."""
        perfect, *poor = (self._rating(responses.y, means) for means in _probes(responses.y))
        gains = perfect - np.array([rating for rating in poor if not np.isnan(rating)])
        slack = _SAME_RATING * np.abs(gains[np.isfinite(gains)]).max(initial=0.0)
        rates_above, rates_below = bool(np.any(gains > slack)), bool(np.any(gains < -slack))
        if np.isnan(perfect) or (rates_above and rates_below):
            found = "gives no number for" if np.isnan(perfect) else "rates some poor ones above"
            raise CVGLMError(
                "Cannot tell whether a higher or a lower cost is better, because the function "
                f"{found} perfect predictions. To compare models it must rate those best: for a "
                "signed error, return its absolute value."
            )
        return rates_above

    def _rating(self, y: Floats, means: Floats) -> float:
        try:
            return self._call(y, means)
        except CVGLMError:  # a correlation with a constant, say
            return np.nan

    def _call(self, y: Floats, means: Floats) -> float:
        try:
            value = self.function(y.copy(), means.copy())
        except Exception as error:
            raise CVGLMError(
                f"The cost function failed on {len(y):,} of the rows, with "
                f"{type(error).__name__}: {error}. It is called as cost(y, yhat) on each fold, "
                "however small. To apply it to all held-out predictions at once, pass it to "
                "score()."
            ) from error
        if isinstance(value, float):
            return value
        array = np.asarray(value)
        if array.size != 1 or array.dtype.kind not in "biuf":
            found = f"{array.size} values" if array.size != 1 else repr(value)
            raise CVGLMError(
                f"The cost function must return one number, not {found}. Take their mean."
            )
        return float(array.item())


def _probes(y: Floats) -> Iterator[Floats]:
    """Perfect predictions, and then poor ones: shuffled, mostly too low, and mostly too high.

    All lie inside the range of the response and none is constant, so any function can take them.
    """
    shuffled = np.random.default_rng(0).permutation(y)
    for means in (y, shuffled, (shuffled + 9 * y.min()) / 10, (shuffled + 9 * y.max()) / 10):
        yield means + _SHRINKAGE * (y.mean() - means)
