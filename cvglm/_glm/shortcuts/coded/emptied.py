"""One-row folds that take away a level's only success, or its only non-zero count."""

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._glm.shortcuts.coded.anchor import CodedAnchor


def emptying_moves(anchor: CodedAnchor) -> Floats:
    """(n,): for such a row, the move that takes its level to the limit, and 0 for any other.

    The fold is separated. Started out there, it converges as any other does.
    """
    moves, levels, has_weight = np.zeros(len(anchor.y)), anchor.levels, anchor.weights > 0
    if anchor.penalty.levels.any() or levels.values is not None:
        return moves
    directions = anchor.family.escape_directions(anchor.y)
    for direction in (-1.0, 1.0):
        holds = has_weight & (directions != direction)
        is_last = holds & (anchor.level_sums(holds * 1.0) == 1)
        is_last &= anchor.level_sums(has_weight * 1.0) > 1
        if is_last.any():
            furthest = np.zeros(levels.width + 1)
            gaps = direction * (anchor.family.limit(np.array(direction)) - anchor.eta)
            np.maximum.at(furthest, levels.codes, gaps)
            moves[is_last] = direction * furthest[levels.codes[is_last]]
    return moves
