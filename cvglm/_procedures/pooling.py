"""Lets the candidates of a comparison share the arrays that they have in common.

Each model has its own response, weights and offset, and its own complete rows of each column. A
comparison keeps all its models, so two hundred of them would keep two hundred copies of the data.
"""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from cvglm._data.columns import Factor
from cvglm._procedures.model import Model

Value = TypeVar("Value")


class ArrayPool:
    """Remembers the first array of each name, and hands it out in place of any that equals it."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, str], Any] = {}

    def share(self, model: Model) -> Model:
        design = model.design
        columns = {key: self._one(("column", key), own) for key, own in design.columns.items()}
        values = {
            e: self._one(("column", e.column) if e.column else ("term", e.node.span.text), own)
            for e, own in design.values.items()
        }
        return replace(
            model,
            design=replace(design, columns=columns, values=values),
            prior_weights=self._one(("model", "weights"), model.prior_weights),
            offset=self._one(("model", "offset"), model.offset),
            score_weights=self._one(("model", "score weights"), model.score_weights),
        )

    def share_with_response(self, model: Model) -> Model:
        """For a model on complete rows, whose response can be coded."""
        model = self.share(model)
        response = replace(model.response, y=self._one(("model", "response"), model.response.y))
        vars(model)["response"] = response  # where the cached property keeps it
        return model

    def _one(self, name: tuple[str, str], value: Value) -> Value:
        if isinstance(value, Factor):
            return replace(value, codes=self._one(name, value.codes))
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
            return value
        first = self._first.setdefault(name, value)
        is_same = first is value or (
            first.dtype == value.dtype and np.array_equal(first, value, equal_nan=True)
        )
        return first if is_same else value
