"""A well-conditioned basis for a coded design, which is coded too.

Coded columns stay as they are, less those that are empty or aliased. So do the dense ones, unless
they are badly conditioned. Then each is replaced by its residual on the coded columns, and those
residuals are orthogonalised as a dense design would be.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._common.coded import CodedMatrix
from cvglm._glm.arrow import Arrow
from cvglm._glm.basis import Basis
from cvglm._glm.problem import Problem
from cvglm._glm.tolerances import ALIASED, OFF_THE_SPAN


@dataclass(frozen=True)
class CodedBasis(Basis):
    """``transform`` and ``null`` are scipy's sparse arrays, and ``cross`` is an ``Arrow``."""

    by_block: tuple[Ints, ...]  # the columns of each block that the basis has, from zero
    own_columns: Ints  # (rank,): those, and then the column that each further one stands for
    combinations: Floats | None  # (p, k): the further ones, unless they are the dense columns
    level_count: int
    empty: Ints  # the coded columns that no training row has
    dependent: Ints  # the other aliased columns
    dependencies: Floats  # (p, len(dependent)): their columns of ``null``

    def apply(self, X: CodedMatrix, *, overwrite: bool = False) -> CodedMatrix:
        blocks, start = [], 0
        for block, kept in zip(X.blocks, self.by_block, strict=True):
            blocks.append(block.renumbered(kept, np.arange(start, start := start + len(kept))))
        dense = X.dense
        if self.combinations is not None:
            dense = np.asfortranarray(centred(X, self.centre) @ self.combinations)
        return CodedMatrix(tuple(blocks), dense, np.arange(start, len(self.kept)))

    def penalty(self, problem: Problem) -> Arrow:
        penalty = Arrow.of_diagonal(problem.penalty[self.own_columns], self.level_count)
        if self.combinations is not None and (k := self.combinations.shape[1]):
            further = self.transform.T @ (problem.penalty[:, None] * self.combinations)
            penalty.border[:, -k:], penalty.corner[:, -k:] = np.split(further, [self.level_count])
            penalty.corner[-k:] = further[self.level_count :].T
        return penalty

    def coordinates(self, centred: Floats) -> Floats:
        beta = centred[self.own_columns]
        if self.combinations is not None and (k := self.combinations.shape[1]):
            beta[-k:] = np.linalg.solve(self.combinations[self.own_columns[-k:]], beta[-k:])
            beta[:-k] -= self.combinations[self.own_columns[:-k]] @ beta[-k:]
        return beta

    @cached_property
    def _is_empty(self) -> Bools:
        """By column of ``null``."""
        return np.isin(self.aliased, self.empty)

    def _dependent_escapes(self, X: CodedMatrix) -> Iterator[tuple[slice, Floats]]:
        """``escapes`` for the dependent columns alone, a block of rows at a time."""
        if not len(self.dependent):
            return
        sizes = np.abs(self.dependencies)
        for rows in chunks(len(X), max(1024, TILE // len(self.dependent))):
            part = centred(X[rows], self.centre)
            rounding = 10 * ALIASED * ((self.scale + np.abs(self.centre)) @ sizes)
            noise = OFF_THE_SPAN * (abs(part) @ sizes) + rounding
            moves = part @ self.dependencies
            yield rows, np.where(np.abs(moves) > noise, moves, 0.0)

    def escapes(self, X: CodedMatrix) -> Floats:
        escapes = np.empty((len(X), len(self._is_empty)))
        escapes[:, self._is_empty] = X.take_columns(self.empty)
        for rows, part in self._dependent_escapes(X):
            escapes[rows, ~self._is_empty] = part
        return escapes

    def moves_along(self, X: CodedMatrix, escape: Floats) -> tuple[Floats, Floats]:
        """Without ``escapes``, which has a column for each empty level."""
        heading, rest = np.zeros(X.shape[1]), escape[~self._is_empty]
        heading[self.empty] = escape[self._is_empty]
        moves, terms = X @ heading, abs(X) @ np.abs(heading)
        for rows, part in self._dependent_escapes(X) if rest.any() else ():
            moves[rows] += part @ rest
            terms[rows] += np.abs(part) @ np.abs(rest)
        return moves, terms

    def unseen(self, X: CodedMatrix) -> Bools:
        if not len(self._is_empty):
            return np.zeros(len(X), dtype=bool)
        return self.moves_along(X, np.ones(len(self._is_empty)))[1] != 0


def centred(X: CodedMatrix, centre: Floats) -> CodedMatrix:
    """Only dense columns are ever centred."""
    return replace(X, dense=X.dense - centre[X.dense_columns]) if centre.any() else X


def unit_columns(p: int, columns: Ints, further: Floats | None, order: Ints | None = None) -> Any:
    """A sparse array: these columns of the (p, p) identity, and then ``further`` ones."""
    from scipy.sparse import csc_array, hstack

    count = len(columns)
    matrix = csc_array((np.ones(count), columns, np.arange(count + 1)), shape=(p, count))
    if further is None or not further.size:
        return matrix
    matrix = csc_array(hstack([matrix, csc_array(further)]))
    return matrix if order is None else matrix[:, order]
