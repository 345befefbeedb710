"""Leave-one-out folds that take away a level's only success, or its only non-zero count.

Such a fold is separated: the level's coefficient is infinite. Started out there, its other
coefficients converge as usual, which saves a cold fit for each rare level.
"""

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.fits import Limit
from cvglm._splits.splits import Splits


def start_emptied_cells(anchor: Anchor, splits: Splits, which: Ints, D: Floats) -> dict[int, Limit]:
    """Put each such fold's start in ``D``, and return its limit by its place in ``which``."""
    limits: dict[int, Limit] = {}
    if anchor.penalty.any():  # a penalty keeps every coefficient finite
        return limits
    directions = anchor.family.escape_directions(anchor.y)
    cells, has_weight = anchor.cell_of_row, anchor.weights > 0
    sizes = np.bincount(cells[has_weight], minlength=anchor.cell_count)
    for direction in (-1.0, 1.0):
        limit = float(anchor.family.limit(np.array(direction)))
        keeps_finite = has_weight & (directions != direction)
        counts = np.bincount(cells[keeps_finite], minlength=anchor.cell_count)
        for cell in np.flatnonzero((counts == 1)[: anchor.cell_count]):
            rows = np.flatnonzero(cells == cell)
            needed = (limit - anchor.eta[rows]) / anchor.Z[cell, rows]
            # A column with both signs, such as a slope within a level, cannot send all rows there.
            if sizes[cell] > 1 and abs(np.sign(needed).sum()) == len(rows):
                for place in np.flatnonzero(
                    which == splits.split_of_entry[rows[keeps_finite[rows]]]
                ):
                    D[:, place] = 0
                    D[cell, place] = needed[np.abs(needed).argmax()]
                    limits[int(place)] = Limit(rows, limit)
    return limits
