"""A GLM as arrays."""

from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._common.coded import Matrix, take_rows
from cvglm._families import Family


@dataclass(frozen=True)
class Problem:
    """Minimise half the weighted deviance plus ``sum(penalty * beta**2) / 2``.

    ``X`` is (n, p), coded or in column order. ``penalty`` is (p,), and the other arrays are (n,).
    """

    X: Matrix
    y: Floats
    weights: Floats
    offset: Floats
    penalty: Floats
    family: Family
    intercept: int | None  # the column of ones, which is never penalised

    def restricted(self, rows: Bools) -> "Problem":
        """The same model on some of the rows."""
        if rows.all():
            return self
        kept = np.flatnonzero(rows)
        X = take_rows(self.X, kept)
        return replace(
            self, X=X, y=self.y[kept], weights=self.weights[kept], offset=self.offset[kept]
        )
