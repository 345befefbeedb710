"""A single fit: its coefficients, how it ended, and what it predicts."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from cvglm._common.arrays import TILE, Floats, chunks
from cvglm._common.coded import Matrix
from cvglm._families import Family
from cvglm._glm.basis import Basis
from cvglm._glm.linalg import Symmetric, times
from cvglm._glm.problem import Problem
from cvglm._glm.tolerances import NEGLIGIBLE_SHARE


class Status(IntEnum):
    CONVERGED = 0
    SEPARATED = 1  # some predictors are infinite at the maximum
    BOUNDARY = 2  # some training means are at the edge of their range
    FAILED = 3


@dataclass(frozen=True)
class Fit:
    """The maximum of the likelihood, or its limit where the data are separated.

    Under *quasi-complete* separation some rows leave for infinity, and ``finite`` is the fit of the
    others. Under *complete* separation all rows leave and no limit is unique. Then ``finite`` is
    ``None``, and ``beta`` is where R's iterations stop. A maximum so far out that floating point
    cannot find it is reported in the same way, with the last iterate.
    """

    family: Family
    basis: Basis
    beta: Floats  # (rank,) on the basis
    status: Status
    finite: "Fit | None" = None
    escape: Floats | None = None  # where the rows leave to, on the columns of ``finite.basis.null``
    hessian: Symmetric | None = None  # (rank, rank), kept for a linear model: it is constant
    has_rival: bool = False  # there is a lower maximum at another theta, which a fold may prefer

    @property
    def innermost(self) -> "Fit":
        """The fit of the rows that no stage of separation sends to infinity."""
        return self if self.finite is None else self.finite.innermost

    def predictor(self, problem: Problem) -> Floats:
        """(n,): each row's linear predictor, with ``Family.limit`` in place of an infinite one."""
        if self.finite is None and self.basis.is_identity:
            return times(problem.X, self.beta) + problem.offset
        if self.finite is None:
            parts = chunks(len(problem.y), TILE)
            eta = np.concatenate([self.basis.apply(problem.X[rows]) @ self.beta for rows in parts])
            return eta + problem.offset
        directions = self._own_directions(problem.X)
        return np.where(directions, self.family.limit(directions), self.finite.predictor(problem))

    def coefficients(self, problem: Problem) -> Floats:
        """(p,) on the problem's columns. An infinite one is just enough to reach the limit."""
        if self.finite is None or self.escape is None:
            return self.basis.coefficients(self.basis.transform @ self.beta, problem.intercept)
        basis, finite = self.finite.basis, self.finite.coefficients(problem)
        heading = basis.coefficients(basis.null @ self.escape, problem.intercept)
        directions = self._own_directions(problem.X)
        X = problem.X[directions != 0]
        gaps = (self.family.limit(directions) - problem.offset)[directions != 0] - X @ finite
        return finite + heading * (gaps / (X @ heading)).max()

    def directions(self, X: Matrix) -> Floats:
        """(n,): +1 or -1 for the rows that ``predictor`` puts at a limit, and 0 for the rest.

        The rows may be training rows or new ones. Under complete separation all get 0.
        """
        if self.finite is None:
            return np.zeros(len(X))
        directions = self._own_directions(X)  # the rows that stay may be separated in their turn
        return np.where(directions, directions, self.finite.directions(X))

    def _own_directions(self, X: Matrix) -> Floats:
        assert self.finite is not None and self.escape is not None
        return _signs(*self.finite.basis.moves_along(X, self.escape))


def directions_along(escapes: Floats, escape: Floats) -> Floats:
    """The signs of ``escapes @ escape``, with 0 where its terms cancel."""
    return _signs(escapes @ escape, np.abs(escapes) @ np.abs(escape))


def _signs(moves: Floats, terms: Floats) -> Floats:
    return np.sign(moves) * (np.abs(moves) > NEGLIGIBLE_SHARE * terms)
