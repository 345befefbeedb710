"""A problem whose columns and response are near zero, so that its sums of products keep digits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._glm.problem import Problem

_SAMPLED_ROWS = 15  # their median is near the middle of a column, and no outlier moves it
_WATCHED_ROWS = 500


@dataclass(frozen=True)
class Centred:
    """The intercept absorbs the shifts, so a problem with none is left as it is."""

    problem: Problem
    centres: Floats  # (p,)
    level: float  # of a linear model's response, which is moved into the offset

    @classmethod
    def of(cls, problem: Problem) -> "Centred":
        centres, level = np.zeros(problem.X.shape[1]), 0.0
        if problem.intercept is not None:
            rows = np.flatnonzero(problem.weights)
            rows = rows[np.linspace(0, len(rows) - 1, _SAMPLED_ROWS).astype(int)]
            centres = np.sort(problem.X[rows], axis=0)[_SAMPLED_ROWS // 2]
            centres[problem.intercept] = 0
            if problem.family.is_linear:
                level = float(np.median(problem.y[rows] - problem.offset[rows]))
        return cls(problem, centres, level)

    @cached_property
    def Z(self) -> Floats:
        """(p, n)"""
        return np.subtract(self.problem.X.T, self.centres[:, None], order="C")

    @cached_property
    def offset(self) -> Floats:
        return self.problem.offset + self.level

    def make_original(self, beta: Floats) -> None:
        """Turn (B, p) coefficients on these columns into those on the problem's own, in place."""
        if self.problem.intercept is not None:
            beta[:, self.problem.intercept] += self.level - beta @ self.centres

    def centred(self, beta: Floats) -> Floats:
        """(p,): the other way."""
        beta = beta.copy()
        if self.problem.intercept is not None:
            beta[self.problem.intercept] -= self.level - beta @ self.centres
        return beta

    @cached_property
    def watched_rows(self) -> Ints:
        """The rows at which steps are measured: the furthest out, and a sample of the rest."""
        n = len(self.offset)
        if n <= 2 * _WATCHED_ROWS:
            return np.arange(n)
        distances = sum(column**2 / (column @ column or 1) for column in self.Z)
        furthest = np.argpartition(distances, -_WATCHED_ROWS)[-_WATCHED_ROWS:]
        return np.union1d(furthest, np.arange(0, n, n // _WATCHED_ROWS))
