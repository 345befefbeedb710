"""The anchor's Hessian without a fold's rows, inverted for many folds at once.

For a Gaussian model with the identity link, ``first_step`` is the whole leverage path.
"""

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._glm.shortcuts.anchor import Anchor

# A downdate that cancels more than this has lost digits or rank, and the fold is fitted afresh.
LEAST_EIGENVALUE = 1e-4


class Downdate:
    """For ``B`` folds of up to ``m`` rows, given as ``rows`` and ``present``, both (B, m).

    ``coordinates`` restricts the work to those in which the folds' rows are not zero.
    """

    def __init__(
        self, anchor: Anchor, rows: Ints, present: Bools, coordinates: Ints | None = None
    ) -> None:
        self.rows, self.present = rows.T, present.T
        gradient = anchor.gradient if coordinates is None else anchor.gradient[coordinates]
        self.score = anchor.score[self.rows] * self.present
        self.curvature = anchor.curvature[self.rows] * self.present
        self._is_low_rank = len(self.rows) <= max(len(gradient), 1)
        if coordinates is not None:
            self.own = np.stack([anchor.Z[c].take(self.rows) for c in coordinates])
        elif self.rows.size * len(gradient) <= 64 * TILE or self._is_low_rank:
            self.own = anchor.Z.take(self.rows, axis=1)  # (p, m, B)
        if self._is_low_rank:
            least, own_score = self._invert_over_rows(), self.spread(self.score)
        else:
            least, own_score = self._invert_over_coordinates(anchor.Z)
        self.is_safe: Bools = least > LEAST_EIGENVALUE
        self.amplification: Floats = 1 / least
        self.first_step = self.solve(gradient[:, None] - own_score)

    def own_moves(self, D: Floats, which: Ints | slice = slice(None)) -> Floats:
        """(m, B): what displacements do to the folds' own predictors."""
        return np.einsum("pmb,pb->mb", self.own[:, :, which], D)

    def spread(self, values: Floats, which: Ints | slice = slice(None)) -> Floats:
        """(p, B): the sum of the folds' own rows, times ``values``."""
        return np.einsum("pmb,mb->pb", self.own[:, :, which], values)

    def solve(self, residual: Floats, which: Ints | slice = slice(None)) -> Floats:
        if not self._is_low_rank:
            return np.einsum("bpq,qb->pb", self._inverse[which], residual)
        moves = np.einsum("bmk,kb->mb", self._inverse[which], self.own_moves(residual, which))
        return residual + self.spread(moves, which)

    def _invert_over_rows(self) -> Floats:
        """Woodbury's identity, which for one row is the leverage formula."""
        if len(self.rows) == 1:
            remaining = 1 - self.curvature[0] * self.own_moves(self.own[:, 0])[0]
            self._inverse = (self.curvature[0] / remaining)[:, None, None]
            return np.minimum(remaining, 1)
        own, curvature = self.own.transpose(2, 1, 0), self.curvature.T[:, :, None]
        kernel = own @ own.transpose(0, 2, 1)
        root = np.sqrt(np.maximum(curvature, 0))
        least = _least_remaining(root * kernel * root.transpose(0, 2, 1), is_definite=True)
        self._inverse = _inverse_remaining(curvature * kernel, least) * curvature.transpose(0, 2, 1)
        return least

    def _invert_over_coordinates(self, Z: Floats) -> tuple[Floats, Floats]:
        (m, count), p = self.rows.shape, len(Z)
        removed, own_score = np.zeros((count, p, p)), np.zeros((count, p, 1))
        for part in chunks(m, 4 * TILE // (count * max(p, 1))):
            own = Z.take(self.rows[part].T, axis=1, mode="clip").transpose(1, 0, 2)
            removed += (own * self.curvature[part].T[:, None]) @ own.transpose(0, 2, 1)
            own_score += own @ self.score[part].T[:, :, None]
        least = _least_remaining(removed, is_definite=self.curvature.min() >= 0)
        self._inverse = _inverse_remaining(removed, least)
        return least, own_score[:, :, 0].T


def _least_remaining(removed: Floats, *, is_definite: bool) -> Floats:
    """A lower bound on each smallest eigenvalue of ``I - removed``, exact where it is small."""
    least = 1 - np.trace(removed, axis1=1, axis2=2)
    unsure = (least < 0.9) | (not is_definite)
    least[unsure] = 1 - np.linalg.eigvalsh(removed[unsure]).max(axis=1, initial=0.0)
    return least


def _inverse_remaining(removed: Floats, least: Floats) -> Floats:
    removed[~(least > LEAST_EIGENVALUE)] = 0
    return np.linalg.inv(np.eye(removed.shape[1]) - removed)
