"""Newton's method with step control, on well-conditioned columns and valid means."""

from dataclasses import dataclass, field

import numpy as np

from cvglm._common.arrays import TILE, Floats, chunks
from cvglm._families import Family
from cvglm._glm.linalg import cholesky_root, gram

_TRUSTED_MOVE = 1e-4  # in units: a step this short is valid, and its gain may be lost in rounding
_HALVINGS = 60
_WILD = 100  # times the deviance of a constant, as when an outlier starts far up an exponential


@dataclass(frozen=True)
class Point:
    beta: Floats
    eta: Floats
    value: float  # twice the objective, so the deviance where nothing is added to it


@dataclass(frozen=True)
class Objective:
    """Half the deviance and the penalty, less ``barrier`` times the log distances to the edge."""

    Z: Floats
    y: Floats
    weights: Floats
    offset: Floats
    penalty: Floats  # (rank, rank)
    family: Family
    barrier: Floats = field(default_factory=lambda: np.empty(0))  # for each row, if any

    def at(self, beta: Floats) -> Point:
        eta = self.Z @ beta + self.offset
        if self.family.is_bounded and not self.family.is_valid(eta).all():
            return Point(beta, eta, np.inf)
        value = beta @ self.penalty @ beta
        for rows in chunks(len(eta)):
            value += self.weights[rows] @ self.family.deviance(self.y[rows], eta[rows])
        for distance in self._distances(eta):
            value -= 2 * self.barrier @ np.log(np.abs(distance))
        return Point(beta, eta, float(value) if np.isfinite(value) else np.inf)

    def _distances(self, eta: Floats) -> list[Floats]:
        edges = self.family.domain if self.barrier.size else ()
        return [eta - edge for edge in edges if np.isfinite(edge)]

    def derivatives(self, eta: Floats, *, observed: bool) -> tuple[Floats, Floats]:
        """Each row's weighted score and curvature."""
        score, curvature = np.empty_like(eta), np.empty_like(eta)
        for rows in chunks(len(eta)):
            u, c = self.family.derivatives(self.y[rows], eta[rows], observed=observed)
            score[rows], curvature[rows] = self.weights[rows] * u, self.weights[rows] * c
        for distance in self._distances(eta):
            score += self.barrier / distance
            curvature += self.barrier / distance**2
        return score, curvature

    def step(
        self, point: Point, *, observed: bool, hessian: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Newton's step and its Hessian. The step leads downhill even where that is indefinite."""
        score, curvature = self.derivatives(point.eta, observed=observed)
        if hessian is None:
            hessian = gram(self.Z, curvature) + self.penalty
        return _solve(hessian, self.Z.T @ score - self.penalty @ point.beta), hessian

    def least_squares(self, hessian: Floats) -> Floats:
        """The minimum of a linear model. A second solve removes the rounding of the first."""
        target = self.y - self.offset
        beta = _solve(hessian, self.Z.T @ (self.weights * target))
        target -= self.Z @ beta
        target *= self.weights
        return beta + _solve(hessian, self.Z.T @ target - self.penalty @ beta)

    def move(self, point: Point, step: Floats) -> float:
        """The largest change that a step makes to a predictor, in units."""
        moves = (
            np.abs(self.Z[rows] @ step / self.family.linear_range(point.eta[rows])).max()
            for rows in chunks(len(point.eta), TILE)
        )
        return float(np.max(list(moves)))

    def advance(self, point: Point, step: Floats, move: float) -> Point | None:
        """The first of the step and its halves that is valid and no worse."""
        for halving in range(_HALVINGS + int(np.log2(1 + move)) if np.isfinite(move) else 0):
            length = 0.5**halving
            beta = point.beta + length * step
            if length * move < _TRUSTED_MOVE:
                return Point(beta, self.Z @ beta + self.offset, point.value)
            trial = self.at(beta)
            if trial.value <= point.value + 1e-13 * abs(point.value):
                return trial
        return None

    def start(self) -> Point | None:
        """R's first iterate if it is valid and not wild, else a point near the constant fit."""
        family = self.family
        means = family.variance.starting_means(self.y, self.weights)
        eta = family.link.predictor(means)
        is_usable = family.is_valid(eta)
        if is_usable.any():
            typical = self.weights[is_usable] @ means[is_usable] / self.weights[is_usable].sum()
        else:
            typical = np.clip(0.5, *family.means)
        level = family.link.predictor(np.array([typical]))
        points = []
        if is_usable.all():
            score, curvature = self.derivatives(eta, observed=False)
            target = self.Z.T @ (score + curvature * (eta - self.offset))
            points.append(self.at(_solve(gram(self.Z, curvature) + self.penalty, target)))
            if points[0].value < _WILD * (self.weights @ family.deviance(self.y, level)):
                return points[0]
        points.append(self.at(_solve(self.Z.T @ self.Z, self.Z.T @ (level - self.offset))))
        if family.is_bounded and all(point.value == np.inf for point in points):
            points.append(self.at(self._deepest_point(float(level[0]))))
        best = min(points, key=lambda point: point.value)
        return best if best.value < np.inf else None

    def _deepest_point(self, level: float) -> Floats:
        """Coefficients that keep the predictors furthest inside the domain, up to ``level``."""
        from scipy.optimize import linprog

        n, rank = self.Z.shape
        sides = [(s, e) for s, e in zip((-1, 1), self.family.domain, strict=True) if np.isfinite(e)]
        depth = min(abs(level - edge) for _, edge in sides)
        scale = np.abs(self.Z).max(axis=0, initial=0.0)
        solution = linprog(
            -np.eye(1, rank + 1, rank)[0],
            np.vstack([np.column_stack([side * self.Z / scale, np.ones(n)]) for side, _ in sides]),
            np.concatenate([side * (edge - self.offset) / depth for side, edge in sides]),
            bounds=[(None, None)] * rank + [(None, 1)],
        )
        return np.zeros(rank) if solution.x is None else solution.x[:rank] * depth / scale


def _solve(hessian: Floats, gradient: Floats) -> Floats:
    if not (np.isfinite(hessian).all() and np.isfinite(gradient).all()):
        return np.full_like(gradient, np.nan)
    scale = np.sqrt(np.abs(hessian.diagonal())) + 1e-150
    hessian = hessian / scale / scale[:, None]
    root = cholesky_root(hessian)
    if root is not None and root.diagonal().min(initial=1.0) > 1e-7:
        inverse = np.linalg.inv(root)
        return inverse @ (inverse.T @ (gradient / scale)) / scale
    values, vectors = np.linalg.eigh(hessian)
    return vectors @ (vectors.T @ (gradient / scale) / np.maximum(np.abs(values), 1e-15)) / scale
