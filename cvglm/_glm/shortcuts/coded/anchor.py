"""A coded fit on all rows, with the change of coordinates that makes its Hessian the identity."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._common.coded import Block, CodedMatrix
from cvglm._glm.arrow import Arrow
from cvglm._glm.basis import Basis
from cvglm._glm.descent import Objective
from cvglm._glm.linalg import cholesky_root, gram, row_dots, row_norms
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.single import Fit, Status
from cvglm._splits.splits import Splits

# Whitening is off by the squared condition times the rounding, so beyond this it is no guide.
_WORST_CONDITION = 1e5


@dataclass(frozen=True)
class Whitening:
    """The inverse Hessian is ``diag(of_levels**2) + common @ common.T``, with zeros to fill."""

    of_levels: Floats  # (L,): from a level's own coordinate to a change in its coefficient
    common: Floats  # (p, r): from the common coordinates to a change in all the coefficients

    @classmethod
    def of(cls, hessian: Arrow) -> "Whitening | None":
        elimination = hessian.eliminated()
        if not np.all(hessian.levels > 0) or (root := cholesky_root(elimination.schur)) is None:
            return None
        inverse = np.linalg.inv(root)
        if np.any(np.sqrt(hessian.corner.diagonal()) * row_norms(inverse) > _WORST_CONDITION):
            return None
        return cls(hessian.levels**-0.5, np.vstack([-elimination.means @ inverse, inverse]))

    def own(self, X: CodedMatrix) -> Floats:
        """(n,): each row's coordinate for its own level."""
        return X.blocks[0].scaled(X.blocks[0].spread(self.of_levels))

    def changes(self, common: Floats, of_levels: Floats) -> Floats:
        """(p, B): in the coefficients, from (r, B) and (L, B) whitened displacements."""
        changes = self.common @ common
        changes[: len(of_levels)] += self.of_levels[:, None] * of_levels
        return changes

    def parts(self) -> tuple[Any, Floats]:
        """The same two, as matrices with ``p`` rows. The first is sparse."""
        from scipy.sparse import dia_array

        shape = (len(self.common), len(self.of_levels))
        return dia_array((self.of_levels[None], [0]), shape).tocsr(), self.common


@dataclass(frozen=True, kw_only=True)
class CodedAnchor(Anchor):
    """The design stays coded, and is whitened a few rows at a time. So ``Z`` has no coordinates."""

    X: CodedMatrix  # on the fit's basis; zero in rows that are at a limit, and so cannot move
    root: Whitening
    penalty: Any  # an ``Arrow``
    hessian: Arrow  # with the penalty
    common_squares: Floats  # (n,): the squared length of each row's common coordinates
    separated_class: Ints | None  # rows that go to infinity alike share one; the rest have -1

    @classmethod
    def at(cls, problem: Problem, fit: Fit, eta: Floats) -> "CodedAnchor | None":
        """None if the fit, whose predictors are ``eta``, is no ordinary maximum."""
        finite = fit.innermost
        if finite.status != Status.CONVERGED:
            return None
        X, weights, classes = finite.basis.apply(problem.X), problem.weights, None
        if fit.finite is not None:
            is_finite = fit.directions(problem.X) == 0
            classes = _separated_classes(finite.basis, problem.X, ~is_finite & (weights > 0))
            X, weights = only_at(X, is_finite), weights * is_finite
        penalty = finite.basis.penalty(problem)
        objective = Objective(X, problem.y, weights, problem.offset, penalty, fit.family)
        score, curvature = objective.derivatives(eta, observed=True)
        score[weights == 0] = curvature[weights == 0] = 0  # such a row's mean need not be valid
        hessian = gram(X, curvature) + penalty
        if (root := Whitening.of(hessian)) is None:
            return None
        p, r = root.common.shape
        parts = (X[rows] @ root.common for rows in chunks(len(X), max(p, TILE // (r + 1))))
        common_squares = np.concatenate([row_dots(part, part) for part in parts])
        return cls(
            family=fit.family,
            Z=np.empty((0, len(X))),
            squared_norms=common_squares + root.own(X) ** 2,
            eta=eta,
            y=problem.y,
            offset=problem.offset,
            weights=weights,
            score=score,
            curvature=curvature,
            penalty=penalty,
            penalty_gradient=penalty @ finite.beta,
            beta=finite.beta,
            whitening=np.empty((0, 0)),
            cell_count=0,
            separated=None,
            X=X,
            root=root,
            hessian=hessian,
            common_squares=common_squares,
            separated_class=classes,
        )

    @property
    def levels(self) -> Block:
        return self.X.blocks[0]

    @property
    def common_count(self) -> int:
        return len(self.root.common.T)

    @cached_property
    def own(self) -> Floats:
        """(n,): each row's coordinate for its own level."""
        return self.root.own(self.X)

    @cached_property
    def common_sensitivity(self) -> float:
        """The most linear ranges that common coordinates of length one can move a training row."""
        sensitivity = np.sqrt(self.common_squares) / self.linear_range
        return float(sensitivity[self.weights > 0].max()) + 1e-300

    @cached_property
    def level_sensitivity(self) -> Floats:
        """(L,): the same for each level's own coordinate, and any of its rows."""
        sensitivity = np.zeros(self.levels.width + 1)
        np.maximum.at(sensitivity, self.levels.codes, np.abs(self.own) / self.linear_range)
        return sensitivity[:-1]

    def coordinates(self, rows: Ints) -> Floats:
        """(rows, r + 1): their common coordinates, and last their own level's."""
        return np.column_stack([self.X[rows] @ self.root.common, self.own[rows]])

    def whitened_gram(self, weights: Floats) -> Arrow:
        """The weighted cross-products of the levels' own coordinates and the common ones."""
        products, of_levels = gram(self.X, weights), self.root.of_levels
        half = products @ self.root.common
        border = half[: len(of_levels)] * of_levels[:, None]
        return Arrow(products.levels * of_levels**2, border, self.root.common.T @ half)

    def level_sums(self, values: Floats) -> Floats:
        """(n,): the sum of ``values`` over each row's level, or zero if it has none."""
        return self.levels.spread(self.levels.sums(values))

    def is_guide_for(self, splits: Splits) -> Bools:
        guides = super().is_guide_for(splits)
        if self.separated_class is not None:  # each must still be sent to its limit
            guides &= splits.trains_on_every(self.separated_class)
        return guides


def _separated_classes(basis: Basis, X: CodedMatrix, is_separated: Bools) -> Ints:
    """Rows are taken to leave the others' span alike if an arbitrary direction moves them alike."""
    direction = np.random.default_rng(0).uniform(1, 2, len(basis.aliased))
    moves, _ = basis.moves_along(X[is_separated], direction)
    classes = np.full(len(X), -1)
    classes[is_separated] = np.unique(moves, return_inverse=True)[1]
    return classes


def only_at(X: CodedMatrix, rows: Bools) -> CodedMatrix:
    """With zeros in the other rows."""
    blocks = (replace(own, codes=np.where(rows, own.codes, own.width)) for own in X.blocks)
    return CodedMatrix(tuple(blocks), X.dense * rows[:, None], X.dense_columns)
