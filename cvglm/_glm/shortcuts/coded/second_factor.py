"""Corrects folds for the rows that share their level of a second factor.

Of all the rows in other levels of the largest factor, those move the most. Once they are evaluated
exactly, the bound on the rest is about ten times smaller.
"""

from collections.abc import Iterator

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks, places_by_class
from cvglm._glm.linalg import quadratic_forms, row_dots, row_norms
from cvglm._glm.shortcuts.coded.anchor import CodedAnchor
from cvglm._glm.shortcuts.coded.corrections import Corrections
from cvglm._glm.shortcuts.coded.own_level import Exposure

_LARGEST_SHARE = 0.2  # of the rows: a larger level costs about as much as a pass over them all


def shared_levels(anchor: CodedAnchor, left_out: Ints) -> Iterator[tuple[Ints, Ints]]:
    """For each level of the second factor, the places of its folds, and its rows with weight."""
    for block in anchor.X.blocks[1:2]:
        folds = places_by_class(block.codes[left_out], block.width + 1)
        for places, rows in zip(folds, places_by_class(block.codes, block.width + 1), strict=True):
            rows = rows[anchor.weights[rows] > 0]
            if len(places) and 0 < len(rows) < _LARGEST_SHARE * len(anchor.y):
                yield places, rows[np.argsort(anchor.levels.codes[rows], kind="stable")]


def correct_for_rows(
    anchor: CodedAnchor,
    corrections: Corrections,
    rows: Ints,
    left_out: Ints,
    common: Floats,
    exposure: Exposure,
) -> tuple[Floats, Floats]:
    """What ``rows`` add to the tensor's (r, B) correction, and a bound on the error then left.

    ``rows`` are in order of their level of the largest factor.
    """
    Z, codes = anchor.X[rows] @ anchor.root.common, anchor.levels.codes[rows]
    firsts = np.flatnonzero(np.diff(codes, prepend=-1))
    weights = np.array([corrections.remainder_weights[rows], corrections.following_weights[rows]])
    own_codes = anchor.levels.codes[left_out]
    own_codes = np.where(own_codes < anchor.levels.width, own_codes, -1)
    added, forms = np.empty_like(common), np.empty((2, len(left_out)))
    followed = np.empty(len(left_out))  # the squared length by which the levels follow these rows
    for part in chunks(len(left_out), max(16, TILE // len(rows))):
        moves = common[:, part].T @ Z.T
        beyond = anchor.weights[rows] * anchor.family.score(
            anchor.y[rows], anchor.eta[rows] + moves
        )
        beyond += anchor.curvature[rows] * moves - anchor.score[rows]
        moves *= moves
        forms[:, part] = weights @ moves.T
        is_own = codes == own_codes[part, None]  # which the fold's equation has already
        beyond[is_own] = moves[is_own] = 0
        by_level = np.add.reduceat(beyond * anchor.own[rows], firsts, axis=1)
        followed[part] = row_dots(by_level, by_level)
        beyond -= corrections.quadratic[rows] * moves
        added[:, part] = (beyond @ Z).T
    lengths = row_norms(common.T) + 1e-300
    along = 2 * followed / lengths  # what that does to the gradient, along the displacement
    added += common * (along / lengths)
    remainders = np.abs(quadratic_forms(common.T, corrections.remainder_bound) - forms[0])
    further = np.abs(quadratic_forms(common.T, corrections.following_bound) - forms[1])
    errors = lengths * (remainders + 2 * further) + 4 * np.sqrt(followed * further)
    # The tensor and these rows were evaluated before the fold moved by what is added here.
    reach = anchor.common_sensitivity * lengths
    errors += reach * (along + row_norms(added.T))
    return added, exposure.total * errors + exposure.sideways * along
