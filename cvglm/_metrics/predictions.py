"""Predicted means beside the responses that they predict."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._families import Family, links
from cvglm._glm.dispersion import distribution_of
from cvglm._procedures.model import Model
from cvglm._procedures.procedure import Fitted
from cvglm._splits.splits import Splits

Rows = TypeVar("Rows", bound="Responses")


@dataclass(frozen=True)
class Responses:
    """What was observed at some rows, and how much each row counts. Every array is (n,)."""

    y: Floats
    weights: Floats  # the model's prior weights, times the trials where the response counts them
    family: Family  # of the fit on all rows, so that every split's deviance is on one scale
    trials: Floats | None = None  # of grouped binomial data, where y is a proportion
    score_weights: Floats | None = None

    @staticmethod
    def of_model(model: Model) -> "Responses":
        response = model.response
        trials = response.trials
        if trials is None and model.family.is_binomial and response.success is None:
            trials = model.weights  # as in R, the weights of a proportion are its trials
        return Responses(response.y, model.weights, model.family, trials, model.score_weights)

    @staticmethod
    def of(fitted: Fitted) -> "Responses":
        """At all of a fit's rows, as its training rows define them."""
        problem, is_learned = fitted.problem, bool(fitted.model.design.response.learning)
        responses = replace(Responses.of_model(fitted.model), family=fitted.fit.family)
        return responses.as_fitted(problem.y, problem.weights, is_learned=is_learned)

    def as_fitted(self, y: Floats, weights: Floats, *, is_learned: bool) -> "Responses":
        """With one split's own values, since a response such as ``scale(y)`` is learned too."""
        trials = self.trials
        if is_learned and trials is not None:  # the weights are in proportion to them
            has_weight = self.weights > 0
            trials = np.divide(trials * weights, self.weights, trials.copy(), where=has_weight)
        return replace(self, y=y, weights=weights, trials=trials)

    def arrays(self) -> dict[str, Floats]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def __getitem__(self: Rows, part: Bools | Ints | slice) -> Rows:
        if isinstance(part, slice) and part == slice(None):
            return self
        return self.with_arrays({name: value[part] for name, value in self.arrays().items()})

    def with_arrays(self: Rows, arrays: dict[str, Floats]) -> Rows:
        return type(self)(**self.arrays() | arrays, family=self.family)

    def where(self: Rows, is_kept: Bools) -> Rows:
        return self if is_kept.all() else self[is_kept]

    @property
    def is_logistic(self) -> bool:
        return self.family.is_binomial and self.family.link == links.Logit()

    @property
    def trial_weights(self) -> Floats | None:
        """The score weights, for a metric that counts each trial. None if all are one."""
        if self.trials is None or self.score_weights is None:
            return self.score_weights if self.trials is None else self.trials
        return self.trials * self.score_weights

    @property
    def fit_weights(self) -> Floats:
        """For a GLM that is fitted to the predictions. Score weights replace the prior weights."""
        weights = self.trial_weights
        return self.weights if self.score_weights is None or weights is None else weights

    @cached_property
    def is_binary(self) -> bool:
        """Whether every response is 0 or 1, and the link keeps every mean between them."""
        return self.family.link.means == (0.0, 1.0) and not np.any(self.y * (1 - self.y))

    @cached_property
    def successes(self) -> Floats:
        weights = self.trial_weights
        return self.y if weights is None else weights * self.y

    @cached_property
    def failures(self) -> Floats:
        weights = self.trial_weights
        return 1 - self.y if weights is None else weights * (1 - self.y)

    def predicted_by(
        self,
        family: Family,
        eta: Floats,
        rows: Ints | slice = slice(None),
        *,
        with_complements: bool = True,
        dispersion: Floats | float | None = None,
    ) -> "Cases":
        """``eta`` is at ``rows``, and so is ``dispersion`` unless it is one number."""
        means, is_kept = family.predict(eta), with_complements and family.is_binomial
        dispersions = distributions = None
        if dispersion is not None and (distribution := distribution_of(family)) is not None:
            dispersions = np.broadcast_to(dispersion, means.shape)
            distributions = np.broadcast_to(np.int8(distribution), means.shape)
        return Cases(
            self.y[rows],
            self.weights[rows],
            self.family,
            None if self.trials is None else self.trials[rows],
            None if self.score_weights is None else self.score_weights[rows],
            means=means,
            complements=family.predict_complement(eta, means) if is_kept else None,
            dispersions=dispersions,
            distributions=distributions,
        )


@dataclass(frozen=True, kw_only=True)
class Cases(Responses):
    """Responses and their predictions. ``means`` may have a leading axis for several fits."""

    means: Floats
    complements: Floats | None = None  # one less each probability, with all its digits
    # The rest of each predicted distribution, kept only for a metric that ``needs_dispersion``.
    # Under nested cross-validation even the kind of distribution differs from split to split.
    dispersions: Floats | None = None
    distributions: Ints | None = None

    @property
    def one_less_means(self) -> Floats:
        return 1 - self.means if self.complements is None else self.complements

    def shifted(self, amounts: Floats) -> "Cases":
        complements = None if self.complements is None else self.complements - amounts
        return replace(self, means=self.means + amounts, complements=complements)

    def counts_beside(self, cut_off: float) -> Floats:
        """(2, 2): the failures and the successes, with means up to ``cut_off`` and above it."""
        if cut_off not in self._counts:  # the rates in a report all ask for the same ones
            is_above = self.means > cut_off
            sides = np.array([~is_above, is_above], dtype=float)
            self._counts[cut_off] = np.array([sides @ self.failures, sides @ self.successes])
        return self._counts[cut_off]

    @cached_property
    def _counts(self) -> dict[float, Floats]:
        return {}

    @cached_property
    def predictors(self) -> Floats:
        """The means, on the scale of the link."""
        return self.family.link.predictor(self.means)

    @cached_property
    def log_chances(self) -> Floats:
        """For a binary response, the log of the probability given to the class that was seen."""
        return np.log(self.y * self.means + (1 - self.y) * self.one_less_means)

    @cached_property
    def derivatives(self) -> tuple[Floats, Floats]:
        """Each case's score and observed curvature, as in ``Family``."""
        if self.is_logistic:  # the means already hold all that is needed
            return self.y - self.means, self.means * self.one_less_means
        return self.family.derivatives(self.y, self.predictors, observed=True)


@dataclass(frozen=True)
class Predictions:
    """A held-out prediction for each entry of some splits."""

    splits: Splits
    cases: Cases  # with NaN for the mean of an entry that is not scored
    is_scored: Bools

    @property
    def scored(self) -> Cases:
        return self.cases.where(self.is_scored)

    @property
    def scored_sizes(self) -> Ints:
        """How many entries each split has scored."""
        return scored_sizes(self.splits, self.is_scored)

    def scored_entries(self, split: int) -> Ints:
        entries = self.splits.entries(split)
        return entries[self.is_scored[entries]]

    def at_entries(self, values: Floats, elsewhere: float = np.nan) -> Floats:
        """From a value for each scored entry to one for every entry."""
        if self.is_scored.all():
            return values
        padded = np.full(len(self.is_scored), elsewhere)
        padded[self.is_scored] = values
        return padded


def scored_sizes(splits: Splits, is_scored: Bools) -> Ints:
    if is_scored.all():
        return splits.held_out_sizes
    return np.bincount(splits.split_of_entry[is_scored], minlength=splits.count)
