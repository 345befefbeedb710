"""Reads and checks the arguments that all the public calls share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arguments import one_of, yes_or_no
from cvglm._common.arrays import Bools, Floats
from cvglm._common.habits import refuse_arrays_and_estimators
from cvglm._common.wording import counted
from cvglm._data.frame import Frame
from cvglm._formula import Scope, frozen, resolve_scope
from cvglm._metrics.catalogue import resolve_cost
from cvglm._metrics.classification import read_threshold
from cvglm._procedures.model import Model, read_model
from cvglm._splits.reading import columns_of_scheme, read_scheme
from cvglm._splits.scheme import Scheme
from cvglm._statsmodels.fitted import data_of_fitted, model_of_fitted
from cvglm._validation.outcome import Settings
from cvglm._validation.runner import Runner
from cvglm.exceptions import CVGLMError

MODEL_OPTIONS = ("family", "weights", "offset", "exposure", "ridge")  # a candidate may set its own
_SCHEME_OPTIONS = ("K", "seed", "folds", "strata", "groups", "repeats")


@dataclass(frozen=True)
class Call:
    """One call's arguments, on all of the data's rows."""

    given: Mapping[str, Any]
    frame: Frame
    scope: Scope
    scheme: Scheme
    settings: Settings

    @classmethod
    def read(cls, given: Mapping[str, Any], formula: Any) -> "Call":
        """``given`` has each argument by its name. ``formula`` may be a fit with data."""
        refuse_arrays_and_estimators(given["data"], formula)
        progress, threshold = given["progress"], read_threshold(given["threshold"])
        settings = Settings(
            metric=resolve_cost(given["cost"], threshold),
            threshold=threshold,
            skips_unseen=one_of("unseen", given["unseen"], ["raise", "skip"]) == "skip",
            adjusts=yes_or_no("adjust", given["adjust"]),
            is_naive=one_of("method", given["method"], ["auto", "naive"]) == "naive",
            workers=Runner(
                given["n_jobs"], None if progress is None else yes_or_no("progress", progress)
            ),
        )
        brings_data = given["data"] is None and not isinstance(formula, str)
        frame = Frame(data_of_fitted(formula) if brings_data else given["data"])
        scheme = read_scheme(frame, *(given[name] for name in _SCHEME_OPTIONS))
        return cls(dict(given), frame, resolve_scope(given["context"]), scheme, settings)

    def model(self, formula: Any, **own: Any) -> Model:
        return replace(self._unweighted_model(formula, own), score_weights=self._score_weights)

    @cached_property
    def _score_weights(self) -> Floats | None:
        if self.given["score_weights"] is None:
            return None
        weights = self.frame.numbers(self.given["score_weights"], "score_weights")
        if (weights < 0).any():
            negative = counted("row", self.frame.index[weights < 0])
            raise CVGLMError(
                f"score_weights are negative at {negative}. They must be zero or more."
            )
        return weights

    @property
    def not_predictors(self) -> list[str]:
        """The columns that have another job, and that ``.`` leaves out."""
        columns = columns_of_scheme(self.scheme, self.given["folds"], self.given["groups"])
        weights = self.given["score_weights"]
        return [*columns, weights] if isinstance(weights, str) else columns

    def _unweighted_model(self, formula: Any, own: Mapping[str, Any]) -> Model:
        options = (own.get(name, self.given[name]) for name in MODEL_OPTIONS)
        family, weights, offset, exposure, ridge = options
        if not isinstance(formula, str):
            offset = exposure if offset is None else offset  # a fit refuses either
            return model_of_fitted(self.frame, self.scope, formula, family, weights, offset, ridge)
        family = "gaussian" if family is None else family
        return read_model(
            self.frame,
            self.scope,
            formula,
            family,
            weights,
            offset,
            ridge,
            self.not_predictors,
            exposure,
        )

    def complete_rows(self, models: list[Model]) -> tuple[Bools, pd.Index]:
        """The rows that all the models can use, and the labels of those that lack a value."""
        subsets = [~m.outside_subset for m in models if m.outside_subset is not None]
        if any(not np.array_equal(subset, subsets[0]) for subset in subsets):
            raise CVGLMError(
                "The candidates were fitted to different subsets of the rows, so their errors "
                "cannot be compared. Fit them to the same rows, or pass their formulas as text."
            )
        is_wanted = subsets[0] if subsets else np.ones(len(self.frame), dtype=bool)
        is_incomplete = np.any([model.incomplete() for model in models], axis=0) & is_wanted
        is_kept, weights = is_wanted & ~is_incomplete, self._score_weights
        if weights is not None and is_kept.any() and not weights[is_kept].any():
            raise CVGLMError("score_weights are zero on every complete row, so none would count.")
        return is_kept, self.frame.index[is_incomplete]

    def settings_for_later(self) -> Settings:
        """With a copy of a cost function, since what it reads may change after the call."""
        cost = self.given["cost"]
        metric = resolve_cost(frozen(cost) if callable(cost) else cost, self.settings.threshold)
        return replace(self.settings, metric=metric)
