"""Predictions at new rows."""

from typing import Any

from cvglm._validation.outcome import Validation


def predict_new_rows(validation: Validation, new: Any, interval: Any) -> Any:
    raise NotImplementedError
