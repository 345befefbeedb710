"""The anchor's Hessian without the rows that a split leaves out, inverted for many splits at once.

For a Gaussian model with the identity link, ``first_step`` is the whole answer. For one row it is
the familiar leverage formula, and for other families the one-step approximation of Pregibon (1981),
"Logistic regression diagnostics", Annals of Statistics 9.
"""

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._glm.shortcuts.anchor import Anchor

# If less than this is left of the identity in some direction, the subtraction has lost digits or
# rank. For one row it means a leverage above 0.9999.
LEAST_EIGENVALUE = 1e-4


class Downdate:
    """For ``B`` splits, given by ``rows`` and ``shares`` as ``Splits.left_out`` makes them.

    ``coordinates`` restricts the work to those in which the left-out rows are not zero.
    """

    def __init__(
        self, anchor: Anchor, rows: Ints, shares: Floats, coordinates: Ints | None = None
    ) -> None:
        self.rows, self.shares = rows.T, shares.T  # (m, B), as are the next two
        self.score = (anchor.score.take(rows) * shares).T
        self.curvature = (anchor.curvature.take(rows) * shares).T
        self._anchor = anchor
        gradient = anchor.gradient if coordinates is None else anchor.gradient[coordinates]
        # Invert over the left-out rows or over the coordinates, whichever are fewer.
        self._is_low_rank = len(self.rows) <= max(len(gradient), 1)
        if coordinates is not None:
            self.own = np.stack([anchor.Z[c].take(self.rows) for c in coordinates])
        elif self._is_low_rank:
            self.own = anchor.Z.take(self.rows, axis=1)  # (p, m, B): the left-out rows
        if self._is_low_rank:
            least, own_score = self._invert_over_rows(), self.sum_own(self.score)
        else:
            least, own_score = self._invert_over_coordinates(anchor.Z)
        self.is_safe: Bools = least > LEAST_EIGENVALUE
        self.amplification: Floats = 1 / least
        self.first_step = self._free_step(gradient[:, None] - own_score)

    @property
    def sensitivity(self) -> Floats:
        """(B,): the most that an error of length one moves a held-out predictor, or a usual one."""
        own = self._anchor.sensitivity.take(self.rows.T).max(axis=1)
        return np.maximum(own, self._anchor.typical_sensitivity)

    def own_moves(self, D: Floats, which: Ints | slice = slice(None)) -> Floats:
        """(m, B): what displacements do to the predictors of the left-out rows."""
        return np.einsum("pmb,pb->mb", self.own[:, :, which], D)

    def sum_own(self, values: Floats, which: Ints | slice = slice(None)) -> Floats:
        """(p, B): the sum of the left-out rows, each times its one of ``values``."""
        return np.einsum("pmb,mb->pb", self.own[:, :, which], values)

    def solve(self, gradient: Floats, which: Ints | slice = slice(None)) -> Floats:
        """(p, B): Newton's step for each split."""
        return self._free_step(gradient, which)

    def step(self, gradient: Floats, D: Floats, which: Ints | slice = slice(None)) -> Floats:
        """The same, from a gradient at ``D`` that has the anchor's penalty."""
        return self.solve(gradient, which)

    def _free_step(self, gradient: Floats, which: Ints | slice = slice(None)) -> Floats:
        if not self._is_low_rank:
            return np.einsum("bpq,qb->pb", self._inverse[which], gradient)
        moves = np.einsum("bmk,kb->mb", self._inverse[which], self.own_moves(gradient, which))
        return gradient + self.sum_own(moves, which)

    def _invert_over_rows(self) -> Floats:
        """By Woodbury's identity. Returns each split's least eigenvalue, or a lower bound on it."""
        if len(self.rows) == 1:
            remaining = 1 - self.curvature[0] * self.own_moves(self.own[:, 0])[0]
            self._inverse = (self.curvature[0] / remaining)[:, None, None]
            return np.minimum(remaining, 1)
        own, curvature = self.own.transpose(2, 1, 0), self.curvature.T[:, :, None]
        kernel = own @ own.transpose(0, 2, 1)
        root = np.sqrt(np.maximum(curvature, 0))  # leaving out a negative curvature only helps
        least = _least_remaining(root * kernel * root.transpose(0, 2, 1), is_definite=True)
        self._inverse = _inverse_remaining(curvature * kernel, least) * curvature.transpose(0, 2, 1)
        return least

    def _invert_over_coordinates(self, Z: Floats) -> tuple[Floats, Floats]:
        """Directly. Returns the least eigenvalues, and the sums of the left-out scores."""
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
    removed[~(least > LEAST_EIGENVALUE)] = 0  # one singular matrix would fail the whole stack
    return np.linalg.inv(np.eye(removed.shape[1]) - removed)
