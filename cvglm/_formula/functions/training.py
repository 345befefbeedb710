"""The only door through which a formula's functions see other rows than their own."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm.exceptions import CVGLMError


class Learning(IntEnum):
    """What an expression takes from the training rows."""

    NOTHING = 0
    QUANTILES = 1
    VALUES = 2  # anything, but in no particular order
    OPAQUE = 3


@dataclass
class Training:
    rows: Bools | None = None  # None for all of them
    is_first_pass: bool = False  # incomplete rows are still present
    learned: Learning = Learning.NOTHING
    requests: list[tuple[Floats, Floats]] = field(default_factory=list)  # for quantiles

    def mask(self, x: Floats) -> Bools:
        """The training rows at which ``x`` is finite."""
        self.learned = max(self.learned, Learning.VALUES)
        return self._usable(x)

    def select(self, x: Floats) -> Floats:
        return x[self.mask(x)] if x.ndim else x[None]

    def quantiles(self, x: Floats, probabilities: Any) -> Floats:
        """R's default quantiles, to the last bit, since data are compared with them."""
        probabilities = np.asarray(probabilities, dtype=float)
        if not np.all((probabilities >= 0) & (probabilities <= 1)):
            raise CVGLMError("probabilities must be between 0 and 1")
        if x.ndim > 1:
            x = self.select(x).ravel()
            return Training().quantiles(x, probabilities)
        self.learned = max(self.learned, Learning.QUANTILES)
        self.requests.append((x, probabilities))
        ordered = np.sort(x[self._usable(x)])
        below, above, share = quantile_places(len(ordered), probabilities)
        low, high = ordered[below], ordered[above]
        return np.where(low == high, low, (1 - share) * low + share * high)

    def _usable(self, x: Floats) -> Bools:
        usable: Any = np.isfinite(x).all(axis=1) if x.ndim > 1 else np.isfinite(x)
        if self.rows is not None and len(x) == len(self.rows):  # else it is already a summary
            usable = usable & self.rows
        if not usable.any():
            raise CVGLMError("it has no finite values to learn from")
        return usable


def quantile_places(count: int, probabilities: Floats) -> tuple[Ints, Ints, Floats]:
    """The two sorted values that each quantile lies between, and the upper one's share."""
    position = 1 + (count - 1) * probabilities
    below = np.floor(position)
    return below.astype(int) - 1, np.ceil(position).astype(int) - 1, position - below
