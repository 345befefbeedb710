"""Small folds of very many rows, for which Newton's first step is already exact enough.

This is the bound of ``moments`` one degree lower. It falls as the square of the number of rows, and
needs no tensor. docs/methods.md derives it.
"""

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.threads import over_rows
from cvglm._common.workers import Stage, Workers
from cvglm._glm.linalg import gram, quadratic_forms, row_norms
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.blocks import small_blocks
from cvglm._glm.shortcuts.taylor import BOUND_TOLERANCE, RANGE, expand_row_scores
from cvglm._glm.shortcuts.variants import downdate_of
from cvglm._splits.splits import Splits


def may_suffice(anchor: Anchor, splits: Splits, which: Ints) -> bool:
    """A typical fold's bound is about a tenth of its rows times the sensitivity to the fourth."""
    rows = np.median(splits.left_out_sizes[which[:: len(which) // 1000 + 1]])
    return bool(rows * anchor.typical_sensitivity**4 < 5 * BOUND_TOLERANCE)


def solve_by_one_step(
    anchor: Anchor, splits: Splits, which: Ints, tried: Ints, D: Floats, workers: Workers
) -> Bools:
    """Say which of the places ``tried`` are certified, and fill ``D`` there. The rest get NaN."""
    bound = _bound_matrix(anchor)
    radius = RANGE / anchor.sensitivity.max(where=anchor.weights > 0, initial=0.0)
    shared = (anchor, splits, which, bound, radius, BOUND_TOLERANCE * anchor.residual_size)
    blocks = small_blocks(anchor, tried, splits.left_out_sizes[which[tried]])
    answers = workers.map(_solve_block, shared, blocks, Stage.MOMENTS)
    solved = np.zeros(len(which), dtype=bool)
    for block, answer in zip(blocks, answers, strict=True):
        D[:, block], solved[block] = answer
    return solved


def _bound_matrix(anchor: Anchor) -> Floats:
    """(p, p): its quadratic form bounds the length of what a linear expansion leaves out."""

    def of_rows(rows: slice) -> Floats:
        remainder = expand_row_scores(anchor, rows, degree=1).remainder
        return gram(anchor.Z[:, rows].T, remainder * np.sqrt(anchor.squared_norms[rows]))

    return np.sum(list(over_rows(of_rows, len(anchor.y))), axis=0)


def _solve_block(
    shared: tuple[Anchor, Splits, Ints, Floats, float, float], block: Ints
) -> tuple[Floats, Bools]:
    anchor, splits, which, bound, radius, allowed = shared
    downdate = downdate_of(anchor, splits, which[block])
    D = downdate.first_step
    error = downdate.sensitivity * downdate.amplification * quadratic_forms(D.T, bound)
    solved = downdate.is_safe & (error <= allowed) & (row_norms(D.T) <= radius)
    D[:, ~solved] = np.nan
    return D, solved
