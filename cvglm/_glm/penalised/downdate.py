"""Newton's step for many leave-one-out folds, from the one Hessian on all rows.

A fold's Hessian is that one less a single row, and most folds keep the signs of the fit on all
rows. Their step is a product with one inverse, corrected by Sherman and Morrison's formula. For the
others, the columns whose sign no fold changes are eliminated in the same way. That leaves each a
small problem in the few *doubtful* columns.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._glm.linalg import row_dots
from cvglm._glm.penalised.hessians import DAMPING, MatrixHessians
from cvglm._glm.penalised.quadratic import SLACK, minimise

# A column whose variance the others inflate by more than this is doubtful from the start, since an
# inverse that included it would have few digits.
_MOST_INFLATION = 1e8


class Downdates:
    """For one block of folds. It remembers which of them have changed a sign, and where."""

    def __init__(self, hessian: Floats, face: Bools, signs: Floats, removed: Floats) -> None:
        """Fold ``k`` has ``hessian`` less the outer product of ``removed[k]``."""
        self._hessian, self._face, self._signs, self._removed = hessian, face, signs, removed
        inflations = _inverse_on(hessian, face).diagonal() * hessian.diagonal()
        self._plain = self._eliminating(np.abs(inflations) > _MOST_INFLATION)
        self._general = self._plain
        self._has_changed = np.zeros(len(removed), dtype=bool)

    def _eliminating(self, is_doubtful: Bools) -> "_Elimination":
        is_firm = self._face & ~is_doubtful
        inverse = _inverse_on(self._hessian, is_firm)
        return _Elimination(self._hessian, inverse, self._signs * is_firm, is_firm, is_doubtful)

    def steps(self, folds: Ints, beta: Floats, slopes: Floats, l1: Floats) -> Floats:
        """(len(folds), p): to the minimum of each fold's quadratic. NaN if it was not found."""
        steps, removed = np.empty(beta.shape), self._removed[folds]

        def attempt(elimination: _Elimination, own: Ints) -> Ints:
            """Gives those of ``own`` that must try again, with more columns in doubt."""
            if not len(own):
                return own
            part = slice(None) if len(own) == len(folds) else own
            steps[part], is_wrong = elimination.steps(
                removed[part], beta[part], slopes[part], l1[part]
            )
            if (is_new := is_wrong.any(axis=0) & ~self._general.is_doubtful).any():
                self._general = self._eliminating(self._general.is_doubtful | is_new)
            return own[is_wrong.any(axis=1)]

        self._has_changed[
            folds[attempt(self._plain, np.flatnonzero(~self._has_changed[folds]))]
        ] = 1
        left = np.flatnonzero(self._has_changed[folds])
        while len(left):
            left = attempt(self._general, left)
        return steps


@dataclass(frozen=True)
class _Elimination:
    hessian: Floats  # (p, p)
    inverse: Floats  # (p, p): of the firm columns' block, and zero elsewhere
    signs: Floats  # (p,): of the firm columns
    is_firm: Bools
    is_doubtful: Bools

    def steps(
        self, removed: Floats, beta: Floats, slopes: Floats, l1: Floats
    ) -> tuple[Floats, Bools]:
        """Also (B, p): where a firm column would change its sign, or a zero should not stay."""
        forces, solved = slopes - l1 * self.signs, removed @ self.inverse
        rests = 1 - row_dots(solved, removed)  # one less the leverage
        steps = forces @ self.inverse
        steps += solved * (row_dots(solved, forces) / rests)[:, None]
        if len(doubtful := np.flatnonzero(self.is_doubtful)):
            columns = self.hessian[:, doubtful]
            regression = self.inverse @ columns  # of the doubtful columns on the firm ones
            left = removed[:, doubtful] - removed @ regression
            complement = columns[doubtful] - columns.T @ regression  # Schur's
            matrices = complement - left[:, :, None] * (left / rests[:, None])[:, None, :]
            damping = np.broadcast_to(DAMPING * columns[doubtful].diagonal(), left.shape)
            own_slopes = self._slopes_after(removed, slopes, steps)[:, doubtful]
            minima = minimise(
                MatrixHessians(damping, matrices), beta[:, doubtful], own_slopes, l1[:, doubtful]
            )
            moves = np.where(minima.is_found[:, None], minima.beta - beta[:, doubtful], np.nan)
            steps += solved * (row_dots(left, moves) / rests)[:, None] - moves @ regression.T
            steps[:, doubtful] = moves
        is_wrong = (beta + steps) * self.signs < 0
        if (is_zero := ~(self.is_firm | self.is_doubtful)).any():
            after = self._slopes_after(removed, slopes, steps)
            is_wrong |= (np.abs(after) > l1 * (1 + SLACK)) & is_zero
        return steps, is_wrong

    def _slopes_after(self, removed: Floats, slopes: Floats, steps: Floats) -> Floats:
        return slopes - steps @ self.hessian + removed * row_dots(removed, steps)[:, None]


def _inverse_on(hessian: Floats, face: Bools) -> Floats:
    block, inverse = np.ix_(face, face), np.zeros(hessian.shape)
    scales = np.sqrt(hessian.diagonal()[face])
    scales = scales * scales[:, None]
    inverse[block] = np.linalg.inv(hessian[block] / scales + DAMPING * np.eye(len(scales))) / scales
    return inverse
