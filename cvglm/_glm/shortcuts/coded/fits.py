"""One-row folds' fits, each held as its common coordinates and its own level's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints, chunks
from cvglm._common.coded import CodedMatrix
from cvglm._glm.arrow import Arrow
from cvglm._glm.linalg import quadratic_forms, row_dots
from cvglm._glm.shortcuts.coded.anchor import CodedAnchor, only_at
from cvglm._glm.shortcuts.coded.corrections import Corrections, level_tensor
from cvglm._glm.shortcuts.coded.levels import Membership
from cvglm._glm.shortcuts.coded.passes import FOLDS_PER_PASS, Passes
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.shortcuts.monomials import pair_products
from cvglm._glm.shortcuts.taylor import RowFunction
from cvglm._glm.single import Fit
from cvglm._splits.splits import Splits


@dataclass(kw_only=True)
class LevelFits(SplitFits):
    """``displacements`` are (r + 1, B). The other levels follow from them, when they are needed."""

    membership: Membership
    corrections: Corrections | None  # None for a linear model, which has none
    left_out: Ints  # (B,) as are the next three: each fold's row
    held_out_eta: Floats
    responses: Floats  # see ``OwnLevel.response``
    is_expanded: Bools  # whether the other rows' expansion met its bound
    kept: Bools | None = None  # (n,): which of the anchor's rows these fits are on, if not all

    @property
    def anchor(self) -> CodedAnchor:
        return self.membership.anchor

    @property
    def rank(self) -> int:
        return len(self.anchor.beta)

    @cached_property
    def _passes(self) -> Passes:
        return Passes(self.anchor)

    def at_new_rows(self, fit: Fit, X: CodedMatrix, places: Ints) -> tuple[Any, Floats]:
        """The columns that m new rows use, as a sparse (k, m) array, and their ``changes``."""
        # No displacement brings a row back from its limit.
        Z = only_at(fit.innermost.basis.apply(X), fit.directions(X) == 0).sparse()
        Z.eliminate_zeros()
        used = np.unique(Z.indices)
        return Z[:, used].T, self.changes(places, used)

    def changes(self, places: Ints, columns: Ints | slice = slice(None)) -> Floats:
        """(columns, len(places)): in the coefficients on the fit's basis."""
        changes = np.empty((len(self.anchor.beta[columns]), len(places)))
        for part in chunks(len(places), FOLDS_PER_PASS):
            own = places[part]
            whole = self.anchor.root.changes(self.D[:-1, own], self._following(own))
            changes[:, part] = whole[columns]
        return changes

    def _following(self, places: Ints) -> Floats:
        """(L, len(places)): the levels' own coordinates. In a linear model only one moves."""
        rows, D = self.left_out[places], self.D[:, places]
        of_levels = np.zeros((self.anchor.levels.width, len(places)))
        is_loose = np.full(len(places), self.corrections is not None)
        if self._level_tensor is not None:
            of_levels = self._level_tensor @ pair_products(D[:-1])
            is_loose = ~self.is_expanded[places]
        if is_loose.any():
            of_levels[:, is_loose] = self._passes.following(rows[is_loose], D[:, is_loose])
        return self._passes.with_own(rows, of_levels, D[-1])

    @cached_property
    def _level_tensor(self) -> Floats | None:
        if self.corrections is None:
            return None
        return level_tensor(self.anchor, self.corrections.quadratic)

    def moves(self, places: Ints) -> Floats:
        changes, moves = self.changes(places), np.empty((len(places), len(self.anchor.y)))
        for rows, X in self._passes.parts:
            moves[:, rows] = (X @ changes).T
        return moves if self.kept is None else moves.compress(self.kept, axis=1)

    def held_out(self, splits: Splits) -> tuple[Ints, Floats]:
        return self.left_out[self.solved], self.held_out_eta[self.solved]

    def on_rows(self, rows: Bools) -> "LevelFits":
        if rows.all():
            return self
        limits = self._limits_on(rows)
        return replace(self, Z=self.Z[:, rows], eta=self.eta[rows], limits=limits, kept=rows)

    def at_all_rows(self, values: Floats) -> Floats:
        """From values at these fits' rows to the anchor's, with zeros to fill."""
        if self.kept is None:
            return values
        spread = np.zeros((*values.shape[:-1], len(self.kept)))
        spread[..., self.kept] = values
        return spread

    def on_anchors_rows(self, function: RowFunction) -> RowFunction:
        """The same for a function of the predictors."""
        if (kept := self.kept) is None:
            return function
        places = np.maximum(kept.cumsum() - 1, 0)
        return lambda rows, eta: np.where(kept[rows], function(places[rows], eta), 0)

    def of_own_levels(self, by_level: Floats) -> Floats:
        """(B, ...): from (L, ...), with zeros for a fold that has no level."""
        return replace(self.anchor.levels, codes=self._codes).spread(by_level)

    @cached_property
    def _codes(self) -> Ints:
        return self.anchor.levels.codes[self.left_out]

    def linear_sums(self, weights: Floats) -> Floats:
        """Of the moves that ``displacements`` make, which for a linear model are all the moves."""
        root, sums = self.anchor.root, self.anchor.X.T @ self.at_all_rows(weights)
        of_levels = sums[: len(root.of_levels)] * root.of_levels
        return (sums @ root.common) @ self.D[:-1] + self.of_own_levels(of_levels) * self.D[-1]

    def square_sums(self, weights: Floats) -> Floats:
        return self.forms(self.anchor.whitened_gram(self.at_all_rows(weights)))

    def forms(self, matrix: Arrow) -> Floats:
        """(B,): each displacement's quadratic form."""
        common, own = self.D[:-1].T, self.D[-1]
        cross = row_dots(self.of_own_levels(matrix.border), common)
        of_own = own * (2 * cross + own * self.of_own_levels(matrix.levels))
        return quadratic_forms(common, matrix.corner) + of_own
