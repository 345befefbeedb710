"""The few rows that are too far out for a polynomial to follow, and so are evaluated exactly.

A bound on an expansion holds only while no row moves far. One value of 9999 in a column would
otherwise make it fail for every split.
"""

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.passes import DenseCounts, ExactRows

_MOST_OUTLYING = 400  # each is evaluated for every split


def largest_above(values: Floats, least: float, most: int) -> Ints:
    """In increasing order, the places of up to ``most`` of the largest values above ``least``."""
    places = np.flatnonzero(values > least)
    return np.sort(places[np.argsort(-values[places])[:most]])


class OutlyingRows:
    """The rows that a displacement can move more than ``ratio`` times as far as a typical one."""

    def __init__(self, anchor: Anchor, ratio: float) -> None:
        sensitivity = anchor.sensitivity * (anchor.weights > 0)
        most = min(_MOST_OUTLYING, int(np.count_nonzero(sensitivity)) // 8)
        self.rows = rows = largest_above(sensitivity, ratio * anchor.typical_sensitivity, most)
        self._exact = ExactRows.select(anchor, rows, anchor.Z.take(rows, axis=1))
        self._score, self._curvature = anchor.score[rows], anchor.curvature[rows]

    def counts(self, left_out: Ints, shares: Floats) -> Floats:
        """(B, rows): how often each split trains on these rows, from ``Splits.left_out``."""
        counts = np.ones((len(left_out), len(self.rows)))
        splits, places = np.nonzero(np.isin(left_out, self.rows) & (shares != 0))
        counts[splits, self.rows.searchsorted(left_out[splits, places])] -= shares[splits, places]
        return counts

    def higher_terms(self, D: Floats, counts: Floats) -> Floats:
        """(p, B): their part of each split's gradient, less its constant and linear terms."""
        Z = self._exact.Z
        linear = (self._score - self._curvature * (D.T @ Z)) * counts
        return self._exact.gradients(D, DenseCounts(counts)) - Z @ linear.T
