"""What is asked of a measure of how good predictions are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Workers
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._metrics.predictions import Cases, Predictions, Responses
from cvglm._procedures.model import Model
from cvglm._procedures.procedure import Procedure
from cvglm._splits.splits import Splits
from cvglm.exceptions import CVGLMError

_SMALL_STEP = 1e-3  # of the scale of a mean: a central difference is then good to six digits


def weighted_mean(values: Floats, weights: Floats | None) -> float:
    """NaN if nothing has any weight. With None, all count equally."""
    if weights is None:
        return float(values.mean())
    return float(times_weights(values, weights).sum() / weights.sum())


def times_weights(values: Floats, weights: Floats) -> Floats:
    """A row with no weight may have an infinite value, which zero would not cancel."""
    return values * weights if weights.all() else np.where(weights > 0, values * weights, 0)


def are_same_weights(first: Floats | None, second: Floats | None) -> bool:
    return bool(np.all(np.equal(1 if first is None else first, 1 if second is None else second)))


@dataclass(frozen=True)
class Assessment:
    """A metric on the held-out predictions of one set of splits, before any root."""

    value: float
    # The losses, or how to find them where that is quick: a result may have hundreds of these.
    source: Floats | Callable[[], Floats]
    weights: Floats | None  # by entry, with a mean of one over those that are scored

    @property
    def losses(self) -> Floats:
        """By entry, and NaN where none is scored: their weighted mean is ``value``."""
        return self.source() if callable(self.source) else self.source

    @property
    def contributions(self) -> Floats:
        """By entry. To first order, the sampling error of ``value`` is that of their plain mean."""
        if self.weights is None:
            return self.losses
        deviations = times_weights(self.losses - self.value, self.weights)
        return np.where(np.isnan(self.weights), np.nan, self.value + deviations)


class Metric(ABC):
    """A new metric needs a ``name``, ``pooled``, ``losses`` and a line in the catalogue."""

    name: str
    bounds: tuple[float, float] = (-np.inf, np.inf)
    direction: int | None = -1  # 1 if higher is better, -1 if lower is, and None if neither
    is_by_row = True  # each entry has its own loss, and not just that of its split
    is_root = False  # it is reported as the root of its mean
    needs_proportions = False  # its response must lie between 0 and 1
    counts_trials = False  # a row of grouped binomial data stands for each of its trials
    needs_complements = False  # it takes the log of one less a probability
    needs_dispersion = False  # it needs the whole predicted distribution, and not just its mean
    is_on_deviance_scale = False  # it depends on the family's variance and the prior weights

    @abstractmethod
    def pooled(self, cases: Cases) -> float:
        """Its value on a set of predictions taken together, before any root. NaN if it has none."""

    @abstractmethod
    def losses(self, cases: Cases, moved: Cases) -> Floats:
        """A value for each case, whose weighted mean is the metric to first order.

        For a metric that is no mean over rows, this is its value plus the case's influence.
        ``moved`` is ``cases``, or the same with other predictions. Each case is then valued as if
        it alone had moved.
        """

    def weights(self, responses: Responses) -> Floats | None:
        """How much each row counts. None if all count equally."""
        return responses.trial_weights if self.counts_trials else responses.score_weights

    def finish(self, value: float) -> float:
        return float(np.sqrt(value) if self.is_root else value)

    def value(self, cases: Cases) -> float:
        """``pooled``, as it is reported."""
        return self.finish(self.pooled(cases))

    def held_out(self, predictions: Predictions) -> float:
        """Its value on the held-out predictions of some splits, before any root."""
        return self.pooled(predictions.scored)

    def assess(self, predictions: Predictions) -> Assessment:
        cases = predictions.scored
        return self.assessment(predictions, self.held_out(predictions), self.losses(cases, cases))

    def assessment(self, predictions: Predictions, value: float, losses: Floats) -> Assessment:
        """From the losses of the scored entries."""
        weights = self.weights(predictions.scored)
        relative = None if weights is None else predictions.at_entries(weights / weights.mean())
        return Assessment(value, predictions.at_entries(losses), relative)

    def slopes(self, cases: Cases, widths: Floats) -> Floats | None:
        """The derivative in each case's mean of ``pooled``, times the number of cases.

        A metric that moves in steps has its average slope, within ``widths`` of each mean.
        """
        if not (self.has_cut_off or self.depends_only_on_ranks):
            low, high = cases.family.means
            room = np.minimum(np.abs(cases.means - low), np.abs(high - cases.means))
            widths = _SMALL_STEP * np.minimum(widths, room)
        up, down = (self.losses(cases, cases.shifted(sign * widths)) for sign in (1, -1))
        slopes, weights = (up - down) / (2 * widths), self.weights(cases)
        return slopes if weights is None else times_weights(slopes, weights / weights.mean())

    def is_higher_better(self, responses: Responses) -> bool:
        return self.direction == 1

    def can_adjust(self, splits: Splits) -> bool:
        """R's bias adjustment is defined only for a partition."""
        return splits.is_partition

    def on_all_rows(
        self, fits: SplitFits, responses: Responses, sizes: Floats, workers: Workers
    ) -> Floats:
        """``pooled`` for each solved split's fit on all rows, as the bias adjustment needs.

        ``sizes`` are those splits' weights in the adjustment.
        """
        places = np.flatnonzero(fits.solved)
        values = (self.of_each_fit(fits, responses, own) for own in places[:, None])
        return np.concatenate([np.empty(0), *workers.paced(values, len(places), len)])

    def of_each_fit(self, fits: SplitFits, responses: Responses, places: Ints) -> Floats:
        values = np.empty(len(places))
        for k, place in enumerate(places):
            eta = fits.predictors(place[None])[0]
            dispersion = None if fits.dispersions is None else fits.dispersions[place]
            values[k] = self.pooled(responses.predicted_by(fits.family, eta, dispersion=dispersion))
        return values

    def at_threshold(self, threshold: float) -> "Metric":
        """The same metric, with a success predicted above this probability."""
        return self

    @property
    def depends_only_on_ranks(self) -> bool:
        return False

    @property
    def has_cut_off(self) -> bool:
        """Whether it jumps where a prediction crosses some value."""
        return False

    def is_on_edge(self, cases: Cases) -> Bools:
        """The predictions that lie so near a cut-off that the solvers' tolerance could matter."""
        return np.zeros(len(cases.y), dtype=bool)

    def objection(self, model: Model) -> str | None:
        """Why it has no meaning for this model, if it has none."""
        y, name = model.response.y, model.design.response_name
        if self.needs_proportions and (y.min() < 0 or y.max() > 1):
            return (
                f"{self.name!r} needs a binary response, or one between 0 and 1, but {name} runs "
                f"from {y.min():g} to {y.max():g}. Use 'mse', 'mae', 'deviance' or 'gini'."
            )
        if self.counts_trials and not model.family.is_binomial and np.any(y * (1 - y)):
            return (
                f"{self.name!r} needs a binary response, or successes out of trials, but {name} "
                "has fractions. For proportions, pass family='binomial' with the trials as weights."
            )
        return None

    def objection_to_picking(self, model: Model, rivals: Sequence[Model]) -> str | None:
        """The same, where each split predicts with ``model`` or with one of its rivals."""
        return self.objection(model)

    def check(self, procedure: Procedure) -> None:
        if (objection := self.objection_to_picking(procedure.model, procedure.rivals)) is not None:
            raise CVGLMError(objection)

    def check_splits(self, model: Model, splits: Splits, *, may_skip: bool) -> None:
        """Refuse, before any fit, splits on which no predictions could give it a value.

        With ``may_skip``, any of the entries may turn out not to be scored.
        """
        return

    def objection_to_comparing(self, first: Model, second: Model) -> str | None:
        """Why two models of one response are not on one scale: the end of a sentence about them."""
        a, b = Responses.of_model(first), Responses.of_model(second)
        if self.is_on_deviance_scale:
            has_own_theta = first.family.estimates_theta or second.family.estimates_theta
            if has_own_theta or first.family.variance != second.family.variance:
                return (
                    "differ in family or theta, so their deviances are on different scales. Use "
                    "cost='nll', which compares families, or 'mse' for a quasi family."
                )
            if a.score_weights is None and not np.array_equal(a.weights, b.weights):
                return (
                    "differ in weights, so their deviances are on different scales. Pass "
                    "score_weights=, which weights all candidates alike."
                )
        if not are_same_weights(self.weights(a), self.weights(b)):
            return (
                f"differ in their trials or in the rows that have weight, so {self.name!r} would "
                "count the rows differently. Give them the same weights, or use cost='mse'."
            )
        return None

    def why_undefined(self, predictions: Predictions) -> str | None:
        """Why ``held_out`` is NaN, if the cause is not a prediction outside the metric's range."""
        return None

    def undefined_message(self, predictions: Predictions) -> str | None:
        reason = self.why_undefined(predictions)
        return reason and f"{self.name!r} is undefined, because {reason}"
