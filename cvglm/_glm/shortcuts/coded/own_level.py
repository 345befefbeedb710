"""A one-row fold's equation in the common coordinates and its own level's.

All other rows enter as if their scores were linear, but for a *correction* that is held fixed while
the equation is solved. Those of the fold's own level are evaluated exactly, in pairs with the fold.
Where they are so many that they hardly move, they are expanded to second order.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._glm.linalg import row_dots, row_norms
from cvglm._glm.shortcuts.coded.corrections import Corrections
from cvglm._glm.shortcuts.coded.levels import Folds, Levels
from cvglm._glm.shortcuts.downdate import LEAST_EIGENVALUE
from cvglm._glm.shortcuts.newton import TOLERANCE, converge
from cvglm._glm.shortcuts.taylor import RANGE

_LEAST_SIDEWAYS = 0.1  # of the most that it can be, in case a displacement turns and turns back


class OwnLevel:
    """For ``B`` folds, with displacements (r + 1, B). It has the ``Hessians`` of ``converge``."""

    def __init__(
        self, levels: Levels, places: Ints, rows: Ints, corrections: Corrections, *, by_pairs: bool
    ) -> None:
        """``rows`` are left out, and ``places`` are those of their levels."""
        self.levels, self.rows, self.places = levels, rows, places
        self._corrections, self._by_pairs = corrections, by_pairs
        anchor = self._anchor = levels.anchor
        self.z = np.ascontiguousarray(anchor.coordinates(rows).T)
        remaining = 1 - anchor.curvature[rows] * anchor.squared_norms[rows]  # one less the leverage
        self.is_safe: Bools = remaining > LEAST_EIGENVALUE
        self.amplification: Floats = 1 / np.minimum(remaining, 1)
        self._gain = anchor.curvature[rows] / remaining
        self.first_step: Floats = self.z * (-anchor.score[rows] / remaining)

    @property
    def sensitivity(self) -> Floats:
        return np.maximum(self._anchor.sensitivity[self.rows], self._anchor.typical_sensitivity)

    def solve(self, D: Floats, correction: Floats, wanted: Bools) -> Bools:
        """Go on from ``D``, in place, and say which of the wanted folds converged."""

        def steps(D: Floats, which: Ints | slice) -> Floats:
            return self._steps(D, which, correction[:, which])

        D[:], converged = converge(self._anchor, self, steps, wanted, D)
        return converged

    def solve_with_tensor(self, D: Floats, correction: Floats) -> Bools:
        """The same for all folds, with the tensor's ``correction``. NaN in ``D`` is no start.

        The tensor is the dearest part of a step, so it is applied again only where that matters.
        """
        tensor, folds = self._corrections.tensor, np.arange(len(self.rows))
        taken_at, exposure = np.zeros_like(D[:-1]), Exposure.of(self, self.first_step).total
        # How far a prediction is off for each unit that the common coordinates have moved since.
        slopes = np.full(len(folds), np.inf)

        def steps(D: Floats, which: Ints | slice) -> Floats:
            drift = row_norms((D[:-1] - taken_at[:, which]).T)
            is_stale = slopes[which] * drift > TOLERANCE * self._anchor.residual_size
            if tensor is not None and is_stale.any():
                stale, common = folds[which][is_stale], D[:-1].compress(is_stale, axis=1)
                correction[:-1, stale], taken_at[:, stale] = (terms := tensor.at(common)), common
                slopes[stale] = 2 * exposure[stale] * row_norms(terms.T) / row_norms(common.T)
            return self._steps(D, which, correction[:, which])

        D[:], converged = converge(self._anchor, self, steps, self.is_safe, D)
        return converged

    def errors(self, D: Floats) -> Floats:
        """(B,): a bound on what expanding the level leaves out, by Minkowski's inequality."""
        if self._by_pairs:
            return np.zeros(len(self.rows))
        anchor, corrections, length = self._anchor, self._corrections, row_norms(D.T)
        forms = np.abs(self._common_forms(corrections.remainder_weights, D))
        of_common = (row_dots(D[:-1].T, D[:-1].T) * forms) ** 0.25
        of_own = np.abs(D[-1]) * corrections.own_remainders[self.rows] ** 0.25
        errors = self.amplification * self.sensitivity * (of_own + of_common) ** 4
        largest = anchor.sensitivity[self.levels.rows].max(axis=1)[self.places]
        return np.where(length * largest <= RANGE, errors / (length + 1e-300), np.inf)

    def _steps(self, D: Floats, which: Ints | slice, correction: Floats) -> Floats:
        """Newton's step for the folds ``which``, on their Hessians at the anchor."""
        anchor, rows, z = self._anchor, self.rows[which], self.z[:, which]
        folds = Folds(self.levels, self.places[which])
        gradient = self._in_pairs(folds, D) if self._by_pairs else self._expanded(folds, D)
        gradient += correction
        gradient -= D
        left_out = anchor.family.score(anchor.y[rows], anchor.eta[rows] + row_dots(z.T, D.T))
        left_out = np.where(anchor.weights[rows] > 0, anchor.weights[rows] * left_out, 0)
        # The left-out row's score is taken from the gradient, and its curvature from the Hessian.
        own_move = row_dots(z.T, gradient.T) - anchor.squared_norms[rows] * left_out
        gradient += z * (self._gain[which] * own_move - left_out)
        return gradient

    def response(self, D: Floats) -> Floats:
        """(B,): how the own level would follow the common coordinates, were it any other level."""
        return self._common_forms(self._corrections.quadratic * self._anchor.own, D)

    def _common_forms(self, weights: Floats, D: Floats) -> Floats:
        """(B,): the level's sum of squared moves by the common coordinates, under (n,) weights."""
        folds = Folds(self.levels, self.places)
        padded = folds.padded(D)
        padded[..., -1] = 0
        if self._by_pairs:
            return folds.dots(folds.moves(padded) ** 2, weights[self.levels.rows])
        return folds.unpadded(np.einsum("kbr,kbr->kb", padded @ self.levels.grams(weights), padded))

    @cached_property
    def _by_row(self) -> tuple[Floats, ...]:
        """(k, m) each."""
        anchor = self._anchor
        values = (anchor.y, anchor.eta, anchor.weights, anchor.score, anchor.curvature)
        return tuple(own[self.levels.rows] for own in (*values, self._corrections.quadratic))

    def _in_pairs(self, folds: Folds, D: Floats) -> Floats:
        """What the level's rows add to the gradient, beyond their linear terms."""
        y, at_anchor, weights, score, curvature, quadratic = self._by_row
        family, own = self._anchor.family, self.levels.Z[..., -1]
        padded = folds.padded(D)
        moves = folds.moves(padded)
        beyond = family.score(y, eta := at_anchor + moves)
        if family.is_bounded:
            beyond[~family.is_valid(eta)] = np.nan
        beyond *= weights
        beyond[:, weights == 0] = 0
        beyond -= score
        beyond += np.multiply(curvature, moves, out=eta)
        if self._corrections.tensor is None:
            return folds.sums(beyond)
        of_own = folds.dots(beyond, own)
        moves -= np.multiply(padded[..., -1].T[..., None], own, out=eta)
        moves *= moves
        moves *= quadratic
        beyond -= moves  # the tensor has this much of them already
        gradient = folds.sums(beyond)
        gradient[-1] = of_own
        return gradient

    @cached_property
    def _slice_of_tensor(self) -> Floats:
        """(k, r + 1, r + 1): the part of each level's tensor that has its own coordinate."""
        return self.levels.grams(self._corrections.quadratic * self._anchor.own)

    def _expanded(self, folds: Folds, D: Floats) -> Floats:
        """The same to second order, less the part that has only common coordinates."""
        tensor = self._slice_of_tensor
        products = folds.unpadded(folds.padded(D) @ tensor).T
        of_own = row_dots(products.T, D.T)
        gradient = D[-1] * (2 * products - D[-1] * folds.of_levels(tensor[:, -1]).T)
        gradient[-1] = of_own
        return gradient


class Exposure(NamedTuple):
    """How many linear ranges an error of length one in a correction moves a fold's prediction."""

    total: Floats  # (B,)
    sideways: Floats  # (B,): the part that is not along the fold's own displacement

    @classmethod
    def of(cls, own: OwnLevel, D: Floats) -> "Exposure":
        anchor, members = own.levels.anchor, own.levels.rows
        ranges = anchor.linear_range[own.rows]
        # A level that moves far shifts its working weights, and so the mean of its rows.
        spread = np.sqrt((anchor.common_squares[members] * own.levels.is_real).max(axis=1))
        moves = np.fmin(1, np.abs(own.z[-1] * D[-1]) / ranges)
        shift = moves * spread[own.places] / ranges
        direct = own.amplification * np.sqrt(anchor.common_squares[own.rows]) / ranges
        # The displacement turns away from its first step by about half as much as its tangent does.
        along = row_dots(D[:-1].T, own.z[:-1].T) ** 2 / anchor.common_squares[own.rows]
        turn = np.sqrt(np.abs(row_dots(D[:-1].T, D[:-1].T) / along - 1))
        return cls(direct + shift, np.fmin(shift, 2 * turn * direct + _LEAST_SIDEWAYS * shift))
