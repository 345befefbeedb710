"""Newton's method for many pairs at once, where each pair has a design matrix of its own."""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.pairs.order import CLOSE
from cvglm._glm.shortcuts.stacked import inverse_roots, solve_by_roots

_MOST_STEPS = 8  # a pair that leaves the other rows separated would go on for ever
# Once a step moves no predictor by this share of its linear range, convergence is quadratic, and
# what is left to move is far less than that step.
_SMALL_STEP = 0.01
# In the full fit's standard errors. Beyond it, the other rows may say nothing about a coefficient.
_WIDEST_STANDARD_ERROR = 100.0
_ILL_CONDITIONED = 1e6  # whitening would lose the digits that order a narrow gap


@dataclass(frozen=True)
class OwnDesigns:
    """Starts each pair from the fit on all rows, in coordinates where that Hessian is one."""

    problem: Problem
    whitening: Floats  # (p, p)
    start: Floats  # (p,)

    @classmethod
    def near(cls, problem: Problem, eta: Floats) -> "OwnDesigns | None":
        """``eta`` is at the maximum. None unless that is the only one, and well determined."""
        family = problem.family
        if family.is_bounded or family.estimates_theta or not family.is_convex_for(problem.y):
            return None
        curvature = problem.weights * family.derivatives(problem.y, eta, observed=False)[1]
        weighted = np.sqrt(curvature)[:, None] * np.asarray(problem.X)
        root = np.linalg.qr(np.vstack([weighted, np.diag(np.sqrt(problem.penalty))]), mode="r")
        lengths = np.linalg.norm(root, axis=0)
        if not lengths.all() or np.linalg.cond(root / lengths) > _ILL_CONDITIONED:
            return None
        # Fisher scoring stays where it is at a maximum, so one step of it gives the coefficients.
        score, whitening = problem.weights * family.score(problem.y, eta), np.linalg.inv(root)
        start = (curvature * (eta - problem.offset) + score) @ problem.X @ whitening
        return cls(problem, whitening, start)

    def gaps(self, designs: Floats, pairs: Ints) -> Floats:
        """(B,), from (B, p, n) designs. Only the sign is exact, and it is NaN if that is unsure."""
        problem, family = self.problem, self.problem.family
        (count, p, _), (first, second) = designs.shape, pairs.T
        active, gaps = np.arange(count), np.full(count, np.nan)
        is_tied = (designs[active, :, first] == designs[active, :, second]).all(axis=1)
        is_tied &= problem.offset[first] == problem.offset[second]
        weights = np.tile(problem.weights, (count, 1))
        np.put_along_axis(weights, pairs, 0.0, axis=1)
        penalty = self.whitening.T * problem.penalty @ self.whitening
        Z, beta = self.whitening.T @ designs, np.tile(self.start, (count, 1))
        eta = self.start @ Z + problem.offset
        for _ in range(_MOST_STEPS):
            score, curvature = family.derivatives(problem.y, eta, observed=True)
            gradients = (Z @ (weights * score)[:, :, None])[:, :, 0] - beta @ penalty
            hessians = (Z * (weights * curvature)[:, None]) @ Z.transpose(0, 2, 1) + penalty
            roots = inverse_roots(hessians.transpose(1, 2, 0)[np.tril_indices(p)], p)
            steps = solve_by_roots(roots, gradients.T).T
            moves = (steps[:, None] @ Z)[:, 0]
            beta, eta, moves = beta + steps, eta + moves, np.abs(moves)

            ends = np.take_along_axis(eta, pairs[active], axis=1)
            gap = np.where(is_tied[active], 0.0, ends[:, 0] - ends[:, 1])
            is_determined = np.abs(roots).max(axis=(0, 1)) < _WIDEST_STANDARD_ERROR
            is_near = (moves < _SMALL_STEP * family.linear_range(eta)).all(axis=1)
            is_clear = is_tied[active] | (np.abs(gap) > 2 * moves.max(axis=1) + CLOSE)
            is_done = is_determined & is_near & is_clear
            gaps[active[is_done]] = gap[is_done]
            if not (goes_on := is_determined & ~is_done).any():
                break
            if not goes_on.all():
                active, Z, beta, eta, weights = (
                    own[goes_on] for own in (active, Z, beta, eta, weights)
                )
        return gaps


def work_of_pair(n: int, p: int) -> float:
    """In the unit of ``Workers.expect``."""
    return n * (15 + 2 * p + p * p / 10)
