"""One pass over all rows for a block of one-row folds."""

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks, even_chunks
from cvglm._glm.shortcuts.coded.anchor import CodedAnchor

FOLDS_PER_PASS = 64  # enough to pay for looking up each row's codes
_SETTLED = 1e-10  # in linear ranges: what a level that follows a fold may have left to move
_MOST_PASSES = 60


class Passes:
    def __init__(self, anchor: CodedAnchor) -> None:
        self.anchor = anchor
        # Each part's sums cost a pass over the columns, which should be small beside its rows.
        size = max(TILE // FOLDS_PER_PASS, 2 * len(anchor.beta))
        self.parts = [(rows, anchor.X[rows]) for rows in chunks(len(anchor.y), size)]
        self._is_weighted = bool(np.any(anchor.weights != 1))
        self._unused = np.flatnonzero(anchor.weights == 0)

    def gradients(self, left_out: Ints, changes: Floats) -> tuple[Floats, Floats]:
        """Each fold's exact gradient at its (p, B) ``changes``, or NaN if a mean is invalid.

        It is whitened: (r, B) for the common coordinates, and (L, B) for the levels.
        """
        root, blocks = self.anchor.root, even_chunks(len(left_out), 3 * FOLDS_PER_PASS // 2)
        total = np.hstack([self._of_block(left_out[own], changes[:, own].copy()) for own in blocks])
        return root.common.T @ total, root.of_levels[:, None] * total[: len(root.of_levels)]

    def _of_block(self, left_out: Ints, changes: Floats) -> Floats:
        anchor, family = self.anchor, self.anchor.family
        total = -anchor.penalty_gradient[:, None] - anchor.penalty @ changes
        for rows, X in self.parts:
            folds = np.flatnonzero((left_out >= rows.start) & (left_out < rows.stop))
            unused = self._unused[slice(*self._unused.searchsorted((rows.start, rows.stop)))]
            own, unused = (left_out[folds] - rows.start, folds), unused - rows.start
            eta = X @ changes
            eta += anchor.eta[rows, None]
            if family.is_bounded:
                is_valid = family.is_valid(eta)
                is_valid[own] = is_valid[unused] = True
                total[:, ~is_valid.all(axis=0)] = np.nan
            scores = family.score(anchor.y[rows, None], eta)
            if self._is_weighted:
                scores *= anchor.weights[rows, None]
            scores[own] = scores[unused] = 0
            total += X.T @ scores
        return total

    def at_own(self, left_out: Ints, of_levels: Floats) -> Floats:
        """(B,): from (L, B) values, each fold's at its own level, or zero if it has none."""
        padded = np.vstack([of_levels, np.zeros(len(left_out))])
        return padded[self.anchor.levels.codes[left_out], np.arange(len(left_out))]

    def with_own(self, left_out: Ints, of_levels: Floats, own: Floats) -> Floats:
        """(L, B) displacements of the levels, with each fold's own level put at ``own``."""
        codes = self.anchor.levels.codes[left_out]
        folds = np.flatnonzero(codes < len(of_levels))
        of_levels[codes[folds], folds] = own[folds]
        return of_levels

    def following(self, left_out: Ints, D: Floats) -> Floats:
        """(L, B): the levels' own coordinates, once they have followed (r + 1, B) ``D``."""
        anchor, root = self.anchor, self.anchor.root
        of_levels = self.with_own(left_out, np.zeros((len(root.of_levels), len(left_out))), D[-1])
        rates = np.minimum(1, 2 * anchor.common_sensitivity * np.linalg.norm(D[:-1], axis=0))
        active = np.arange(len(left_out))
        for _ in range(_MOST_PASSES):
            changes = root.changes(D[:-1, active], of_levels[:, active])
            steps = self.gradients(left_out[active], changes)[1]
            of_levels[:, active] += self.with_own(left_out[active], steps, np.zeros(len(active)))
            moves = np.abs(steps * anchor.level_sensitivity[:, None]).max(axis=0, initial=0.0)
            if not len(active := active[moves * rates[active] > _SETTLED]):
                break
        return of_levels
