"""The fits of many splits at one lambda of a path."""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._glm.penalised.fit import PenalisedFit


@dataclass(frozen=True)
class Step:
    whole: PenalisedFit  # on all rows
    columns: Ints  # (m,): all other coefficients are zero in every split
    values: Floats  # (B, m)
    is_solved: Bools  # (B,): the others are to be fitted one by one
    # (B,): on the rows that each split leaves out, over the total weight, if that cost nothing.
    left_out_deviances: Floats | None = None

    @classmethod
    def of(
        cls, whole: PenalisedFit, beta: Floats, is_solved: Bools, deviances: Floats | None = None
    ) -> "Step":
        """From (B, p) coefficients, of which a wide lasso uses few."""
        columns = np.arange(beta.shape[1])
        if len(columns) > len(beta):
            columns = np.flatnonzero(beta.any(axis=0))
            beta = beta.take(columns, axis=1)
        return cls(whole, columns, beta, is_solved, deviances)

    @classmethod
    def without_splits(cls, whole: PenalisedFit, count: int) -> "Step":
        """Where the fit on all rows is no ordinary minimum, and so no guide to the others."""
        return cls(whole, np.empty(0, dtype=int), np.empty((count, 0)), np.zeros(count, dtype=bool))

    @property
    def beta(self) -> Floats:
        """(B, p)"""
        return self.on_columns(np.arange(len(self.whole.beta)))

    def on_columns(self, columns: Ints) -> Floats:
        """(B, len(columns)), for increasing ``columns`` that include its own."""
        if len(columns) == len(self.columns):
            return self.values
        beta = np.zeros((len(self.values), len(columns)))
        beta[:, columns.searchsorted(self.columns)] = self.values
        return beta
