"""A cost function of the user's own, which as in R is applied to each split by itself."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._metrics.metric import Assessment, Metric, weighted_mean
from cvglm._metrics.predictions import Cases, Predictions, Responses
from cvglm.exceptions import CVGLMError

# Test predictions are moved this far towards the mean response, so that their logs are finite.
_SHRINKAGE = 1e-6
_SAME_RATING = 1e-3  # of the range of the ratings: the shrinkage may cost a little
_WEIGHT_PARAMETERS = ("weights", "sample_weight")
# A binary response and middling predictions of it, on which to find out what a function does.
_TRIAL_Y = np.array([0.0, 0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1])
_TRIAL_MEANS = np.linspace(0.07, 0.91, len(_TRIAL_Y))

RANKS_ADVICE = (
    "For a binary response use the metric 'auc', which ranks each pair of rows by the fit without "
    "both. Otherwise use K=10, and pass a function as the cost, which ranks within each fold."
)


@dataclass(frozen=True)
class OwnFunction(Metric):
    function: Callable[..., Any]
    weight_parameter: str | None  # by which it takes score weights
    insists_on_weights: bool = False  # that parameter has no default, so it gets ones for none
    is_by_row = False

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "OwnFunction":
        try:
            further = list(inspect.signature(function).parameters.values())[2:]
        except (TypeError, ValueError):  # some compiled functions have no signature
            further = []
        for parameter in further:
            if parameter.name in _WEIGHT_PARAMETERS:
                return cls(function, parameter.name, parameter.default is parameter.empty)
        return cls(function, None)

    @property
    def name(self) -> str:  # type: ignore[override]
        name = getattr(self.function, "__name__", "<lambda>")
        return "own cost" if name == "<lambda>" else name

    def weights(self, responses: Responses) -> Floats | None:
        return responses.score_weights if self.weight_parameter else None

    def pooled(self, cases: Cases) -> float:
        return self._call(cases.y, cases.means, cases.score_weights)

    def losses(self, cases: Cases, moved: Cases) -> Floats:
        """It cannot be taken apart by row, so each case gets the value of them all."""
        has_weight = (weights := self.weights(cases)) is None or weights.any()
        return np.full(len(cases.y), self.pooled(moved) if has_weight else 0.0)

    def assess(self, predictions: Predictions) -> Assessment:
        """Each entry gets its split's cost."""
        splits, is_scored = predictions.splits, predictions.is_scored
        cases = predictions.cases
        losses = np.full(len(is_scored), np.nan)
        if splits.entry_count == splits.count and self.weights(cases) is None:
            pairs = zip(cases.y[is_scored, None], cases.means[is_scored, None], strict=True)
            losses[is_scored] = [self._call(y, mean, None) for y, mean in pairs]
        else:
            for split in np.flatnonzero(predictions.scored_sizes).tolist():
                entries = predictions.scored_entries(split)
                own = cases[entries]
                losses[entries] = self.losses(own, own)
        losses = losses[is_scored]
        value = weighted_mean(losses, self.weights(predictions.scored))
        return self.assessment(predictions, value, losses)

    def slopes(self, cases: Cases, widths: Floats) -> None:
        """Finding them would take a call on all rows for each row."""

    def on_all_rows(
        self, fits: SplitFits, responses: Responses, sizes: Floats, workers: Workers
    ) -> Floats:
        places, n = np.flatnonzero(fits.solved), len(responses.y)
        workers.expect(Stage.COST_CALLS, len(places), n, float(len(places)) * n)
        tasks = [places[block] for block in chunks(len(places), min(64, 64 * TILE // n))]
        answers = workers.map(self._of_block, (fits, responses), tasks, Stage.COST_CALLS)
        return np.concatenate([np.empty(0), *answers])

    def _of_block(self, shared: tuple[SplitFits, Responses], places: Ints) -> Floats:
        fits, responses = shared
        means = (fits.family.predict(eta) for eta in fits.predictors(places))
        return np.array([self._call(responses.y, own, responses.score_weights) for own in means])

    def is_higher_better(self, responses: Responses) -> bool:
        """Whether it rates perfect predictions above poor ones."""
        y, weights = responses.y, responses.score_weights
        perfect, *poor = (self._rating(y, means, weights) for means in _probes(y))
        if np.isnan([perfect, *poor]).all():  # if it always fails, its own error is the one to show
            self._call(y, y, weights)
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

    @property
    def depends_only_on_ranks(self) -> bool:
        """Whether it notices the order of the predictions, but not their being bent or shifted."""
        means = _TRIAL_MEANS
        plain, low, high, backwards = (
            self._rating(_TRIAL_Y, own) for own in (means, means**3 / 9, means**0.1, means[::-1])
        )
        is_same = np.isclose([low, high, backwards], plain, rtol=1e-12, atol=0)
        return bool(is_same[0] and is_same[1] and not is_same[2])

    @property
    def _wants_labels(self) -> bool:
        of_labels, of_means = (
            self._rating(_TRIAL_Y, m) for m in (_TRIAL_MEANS.round(), _TRIAL_MEANS)
        )
        return bool(np.isfinite(of_labels) and np.isnan(of_means))

    def _rating(self, y: Floats, means: Floats, weights: Floats | None = None) -> float:
        """Its value on made-up predictions, or NaN: a correlation with a constant has none."""
        try:
            return _as_number(self._apply(y, means, weights))
        except Exception:
            return np.nan

    def _apply(self, y: Floats, means: Floats, weights: Floats | None) -> Any:
        if weights is None and self.insists_on_weights:
            weights = np.ones(len(y))
        if weights is None or self.weight_parameter is None:
            return self.function(y.copy(), means.copy())
        return self.function(y.copy(), means.copy(), **{self.weight_parameter: weights.copy()})

    def _call(self, y: Floats, means: Floats, weights: Floats | None) -> float:
        try:
            value = self._apply(y, means, weights)
        except Exception as error:
            raise CVGLMError(
                f"The cost function failed on {len(y):,} of the rows, with "
                f"{type(error).__name__}: {error}. {self._advice_on_failure(len(y))}"
            ) from error
        return _as_number(value)

    def _advice_on_failure(self, row_count: int) -> str:
        if self._wants_labels:
            name = self.name if self.name.isidentifier() else "function"
            return (
                "It wants class labels, and is given probabilities. Use a named metric such as "
                "'f1', 'precision', 'sensitivity' or 'accuracy', with threshold=. Or make the "
                f"labels yourself: result.score(lambda y, p: {name}(y, p > 0.5))."
            )
        return self.advice_on_small_folds(is_one_row=row_count == 1)

    def advice_on_small_folds(self, *, is_one_row: bool) -> str:
        if is_one_row and self.depends_only_on_ranks:
            return f"It depends only on ranks, which a fold of one row lacks. {RANKS_ADVICE}"
        return (
            "It is called as cost(y, yhat) on each fold, however small, and a measure such as R² "
            "is undefined on one row. To apply it to all held-out predictions at once, pass it to "
            "score()."
        )


def _as_number(value: Any) -> float:
    if isinstance(value, float):
        return value
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        found = f"{array.size} values" if array.size != 1 else repr(value)
        raise CVGLMError(f"The cost function must return one number, not {found}. Take their mean.")
    return float(array.item())


def _probes(y: Floats) -> Iterator[Floats]:
    """Perfect predictions, and then poor ones: shuffled, mostly too low, and mostly too high.

    All lie inside the range of the response and none is constant, so any function can take them.
    """
    shuffled = np.random.default_rng(0).permutation(y)
    for means in (y, shuffled, (shuffled + 9 * y.min()) / 10, (shuffled + 9 * y.max()) / 10):
        yield means + _SHRINKAGE * (y.mean() - means)
