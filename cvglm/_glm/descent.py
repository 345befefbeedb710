"""The function that a fit minimises, and one step downhill on it."""

from dataclasses import dataclass, field

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._common.coded import Matrix
from cvglm._common.threads import fill_rows, over_rows
from cvglm._families import Family
from cvglm._glm.linalg import Symmetric, column_sums, downhill_solver, gram, solve_downhill, times
from cvglm._glm.tolerances import LONGEST_MOVE, SHORT_MOVE


@dataclass(frozen=True)
class Point:
    beta: Floats  # (rank,)
    eta: Floats  # (n,) the linear predictors, with the offset
    value: float  # twice the objective, so the penalised deviance; infinite at an invalid mean


@dataclass(frozen=True)
class Objective:
    """Half the deviance and the penalty, less ``barrier`` times the log distances to the edge."""

    Z: Matrix  # (n, rank) the design, on a well-conditioned basis
    y: Floats
    weights: Floats
    offset: Floats
    penalty: Symmetric  # (rank, rank)
    family: Family
    barrier: Floats = field(default_factory=lambda: np.empty(0))  # (n,), or empty for none

    def at(self, beta: Floats) -> Point:
        eta = times(self.Z, beta) + self.offset
        if self.family.is_bounded and not self.family.is_valid(eta).all():
            return Point(beta, eta, np.inf)
        value = beta @ self.penalty @ beta

        def deviance(rows: slice) -> float:
            return float(self.weights[rows] @ self.family.deviance(self.y[rows], eta[rows]))

        value = sum(over_rows(deviance, len(eta)), value)
        for distance in self._distances_to_edges(eta):
            value -= 2 * self.barrier @ np.log(np.abs(distance))
        return Point(beta, eta, float(value) if np.isfinite(value) else np.inf)

    def _distances_to_edges(self, eta: Floats) -> list[Floats]:
        edges = self.family.domain if self.barrier.size else ()
        return [eta - edge for edge in edges if np.isfinite(edge)]

    def derivatives(self, eta: Floats, *, observed: bool) -> tuple[Floats, Floats]:
        """Each row's weighted score and curvature."""
        score, curvature = np.empty_like(eta), np.empty_like(eta)

        def fill(rows: slice) -> None:
            u, c = self.family.derivatives(self.y[rows], eta[rows], observed=observed)
            np.multiply(self.weights[rows], u, out=score[rows])
            np.multiply(self.weights[rows], c, out=curvature[rows])

        fill_rows(fill, len(eta))
        for distance in self._distances_to_edges(eta):
            score += self.barrier / distance
            curvature += self.barrier / distance**2
        return score, curvature

    def step(
        self, point: Point, *, observed: bool, hessian: Symmetric | None = None
    ) -> tuple[Floats, Symmetric]:
        """Newton's step, or without ``observed`` Fisher's, and the Hessian that it used."""
        score, curvature = self.derivatives(point.eta, observed=observed)
        if hessian is None:
            hessian = gram(self.Z, curvature) + self.penalty
        return solve_downhill(
            hessian, column_sums(self.Z, score) - self.penalty @ point.beta
        ), hessian

    def least_squares(self, hessian: Symmetric) -> Floats:
        """The minimum of a linear model. A second solve removes the rounding of the first."""
        target, solve = self.y - self.offset, downhill_solver(hessian)
        beta = solve(self.Z.T @ (self.weights * target))
        target -= self.Z @ beta
        target *= self.weights
        return beta + solve(self.Z.T @ target - self.penalty @ beta)

    def move(self, point: Point, step: Floats) -> float:
        """The largest change that a step makes to a predictor, over that one's linear range."""
        moves = times(self.Z, step)

        def largest(rows: slice) -> float:
            return float(np.abs(moves[rows] / self.family.linear_range(point.eta[rows])).max())

        return float(np.max(list(over_rows(largest, len(moves)))))

    def advance(self, point: Point, step: Floats, move: float) -> Point | None:
        """Cap the step, and halve it until it is valid and no worse. ``move`` is the step's own."""
        if not np.isfinite(move):
            return None
        length = 1.0
        if move > LONGEST_MOVE:
            # A predictor may always double, so that a far outlier gets to its place in a few steps.
            allowed = np.maximum(LONGEST_MOVE * self.family.linear_range(point.eta), abs(point.eta))
            length = min(1.0, (allowed / np.abs(self.Z @ step)).min())
        while length * move >= SHORT_MOVE:
            trial = self.at(point.beta + length * step)
            if trial.value <= point.value:
                return trial
            length /= 2
        beta = point.beta + length * step
        return Point(beta, times(self.Z, beta) + self.offset, point.value)
