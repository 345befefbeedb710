"""Newton's step for many leave-one-out folds, from the one Hessian on all rows.

A fold's Hessian is that one less a single row, and most folds keep the signs of the fit on all
rows. Their step is a product with one inverse, corrected by Sherman and Morrison's formula. For the
others, the columns whose sign no fold changes are eliminated in the same way. That leaves each a
small problem in the few *doubtful* columns.

Arrays that serve many folds are (p, B), since numpy is quickest along a long last axis.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._glm.penalised.hessians import DAMPING, MatrixHessians
from cvglm._glm.penalised.quadratic import SLACK, minimise

# A column whose variance the others inflate by more than this is doubtful from the start, since an
# inverse that included it would have few digits.
_MOST_INFLATION = 1e8


def column_dots(A: Floats, B: Floats) -> Floats:
    return np.einsum("ij,ij->j", A, B)


def of_folds(values: Floats, folds: Ints) -> Floats:
    """The last axis at these increasing places, with no copy if they are all."""
    return values if len(folds) == values.shape[-1] else values.take(folds, axis=-1)


@dataclass(frozen=True)
class Elimination:
    """The *firm* columns are those in use on all rows that are not in doubt."""

    hessian: Floats  # (p, p)
    face: Bools  # (p,) as are the next two: the columns in use on all rows
    signs: Floats  # of the firm columns, and zero where there is no absolute value
    is_doubtful: Bools
    inverse: Floats  # (p, p): of the firm columns' block, and zero elsewhere

    @classmethod
    def of(cls, hessian: Floats, face: Bools, signs: Floats) -> "Elimination":
        plain = cls(hessian, face, signs, np.zeros_like(face), _inverse_on(hessian, face))
        is_inflated = np.abs(plain.inverse.diagonal() * hessian.diagonal()) > _MOST_INFLATION
        return plain.doubting(is_inflated)

    def doubting(self, columns: Bools) -> "Elimination":
        if not np.any(columns & ~self.is_doubtful):
            return self
        is_doubtful = self.is_doubtful | columns
        inverse = _inverse_on(self.hessian, self.face & ~is_doubtful)
        return Elimination(self.hessian, self.face, self.signs * ~columns, is_doubtful, inverse)

    def steps(
        self, removed: Floats, beta: Floats, slopes: Floats, l1: Floats
    ) -> tuple[Floats, Bools]:
        """Also where a firm column would change its sign, or a zero should not stay."""
        signs, solved = self.signs[:, None], self.inverse @ removed
        forces = slopes - l1 * signs if signs.any() else slopes
        rests = 1 - column_dots(solved, removed)  # one less the leverage
        steps = self.inverse @ forces
        steps += solved * (column_dots(solved, forces) / rests)
        if len(doubtful := np.flatnonzero(self.is_doubtful)):
            rows = self.hessian[doubtful]
            regression = rows @ self.inverse  # of the doubtful columns on the firm ones
            left = removed[doubtful] - regression @ removed
            complement = rows[:, doubtful] - regression @ rows.T  # Schur's
            matrices = complement - left.T[:, :, None] * (left / rests).T[:, None, :]
            damping = np.broadcast_to(DAMPING * rows[:, doubtful].diagonal(), left.T.shape)
            start, own = beta[doubtful].T, self._slopes_after(doubtful, removed, slopes, steps).T
            minima = minimise(MatrixHessians(damping, matrices), start, own, l1[doubtful].T)
            moves = np.where(minima.is_found, (minima.beta - start).T, np.nan)
            steps += solved * (column_dots(left, moves) / rests) - regression.T @ moves
            steps[doubtful] = moves
        is_wrong = (beta + steps) * signs < 0 if signs.any() else np.zeros(beta.shape, dtype=bool)
        if len(zeros := np.flatnonzero(~(self.face | self.is_doubtful))):
            after = self._slopes_after(zeros, removed, slopes, steps)
            is_wrong[zeros] = np.abs(after) > l1[zeros] * (1 + SLACK)
        return steps, is_wrong

    def _slopes_after(
        self, columns: Ints, removed: Floats, slopes: Floats, steps: Floats
    ) -> Floats:
        changes = self.hessian[columns] @ steps - removed[columns] * column_dots(removed, steps)
        return slopes[columns] - changes


class Downdates:
    """For one block of folds. It remembers which of them have changed a sign, and where."""

    def __init__(self, plain: Elimination, removed: Floats) -> None:
        """Fold ``k`` has the Hessian less the outer product of ``removed[:, k]``."""
        self._plain, self._general, self._removed = plain, plain, removed
        self._has_changed = np.zeros(removed.shape[1], dtype=bool)

    def steps(self, folds: Ints, beta: Floats, slopes: Floats, l1: Floats) -> Floats:
        """To the minimum of each of these folds' quadratics. NaN where that was not found."""
        arrays, has_changed = (of_folds(self._removed, folds), beta, slopes, l1), self._has_changed
        steps, is_wrong = self._plain.steps(*arrays)
        is_wrong &= ~has_changed[folds]  # those stand outside the plain face, so this says nothing
        has_changed[folds] |= is_wrong.any(axis=0)
        left = np.flatnonzero(has_changed[folds])
        while len(left):
            self._general = self._general.doubting(np.asarray(is_wrong.any(axis=1)))
            steps[:, left], is_wrong = self._general.steps(*(of_folds(own, left) for own in arrays))
            left = left[is_wrong.any(axis=0)]
        return steps


def _inverse_on(hessian: Floats, face: Bools) -> Floats:
    block, inverse = np.ix_(face, face), np.zeros(hessian.shape)
    scales = np.sqrt(hessian.diagonal()[face])
    scales = scales * scales[:, None]
    inverse[block] = np.linalg.inv(hessian[block] / scales + DAMPING * np.eye(len(scales))) / scales
    return inverse
