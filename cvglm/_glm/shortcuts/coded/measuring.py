"""Measures a fold's correction by exact passes over all rows, where no bound is tight enough."""

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints, chunks
from cvglm._glm.linalg import row_dots, row_norms
from cvglm._glm.shortcuts.coded.own_level import Exposure, OwnLevel
from cvglm._glm.shortcuts.coded.passes import FOLDS_PER_PASS, Passes
from cvglm._glm.shortcuts.taylor import BOUND_TOLERANCE

_MOST_PASSES = 12  # a fold that needs more is quicker to fit by itself
_SLOWEST_RATE = 0.5  # at which the passes still to come add up to less than the last one
_MARGIN = 2.0  # on the error that a pass leaves, which is an estimate
_MOST_HELD = 1 << 22  # displacements of levels, over the folds that are being measured: 32 MB


def measure_corrections(
    own: OwnLevel, passes: Passes, D: Floats, correction: Floats, wanted: Bools
) -> Bools:
    """Improve ``D`` and ``correction`` in place, and say which of the folds are solved."""
    solved, folds = np.zeros_like(wanted), np.flatnonzero(wanted)
    for part in chunks(len(folds), max(FOLDS_PER_PASS, _MOST_HELD // len(passes.anchor.beta))):
        solved[_measure(own, passes, D, correction, folds[part])] = True
    return solved


def _measure(own: OwnLevel, passes: Passes, D: Floats, correction: Floats, folds: Ints) -> Ints:
    anchor, root, exposure = passes.anchor, passes.anchor.root, Exposure.of(own, D)
    others = np.zeros((len(root.of_levels), len(folds)))  # how the other levels have followed
    last, solved = row_norms(D[:-1, folds].T) + 1e-300, [folds[:0]]
    for _ in range(_MOST_PASSES):
        rows, before = own.rows[folds], D[:, folds]
        changes = root.changes(before[:-1], passes.with_own(rows, others.copy(), before[-1]))
        of_common, of_levels = passes.gradients(rows, changes)
        # The fold's equation held at this point, so the exact gradient is what it lacks.
        correction[:-1, folds] += of_common
        correction[-1, folds] += passes.at_own(rows, of_levels)
        others += passes.with_own(rows, of_levels, np.zeros(len(rows)))
        # The corrections are nearly quadratic in the displacement. So their change with the levels
        # is known along the displacement, and so is their change with the displacement itself.
        length = row_norms(before[:-1].T) + 1e-300
        correction[:-1, folds] += before[:-1] * (2 * row_dots(others.T, of_levels.T) / length**2)
        converged = own.solve(D, correction, np.isin(np.arange(len(own.rows)), folds))[folds]
        moved = row_norms((D[:-1, folds] - before[:-1]).T)
        along = 2 * row_norms(correction[:, folds].T) * moved / length
        step, reach = np.hypot(moved, row_norms(of_levels.T)), anchor.common_sensitivity * length
        total, reach = exposure.total[folds], np.minimum(reach, 1)
        sideways = (exposure.sideways[folds] + reach * total) * reach * step
        errors = _MARGIN * (total * along + sideways)
        is_sound = converged & (step <= _SLOWEST_RATE * last)
        is_done = is_sound & (errors <= BOUND_TOLERANCE * anchor.residual_size)
        solved.append(folds[is_done])
        if not (is_left := is_sound & ~is_done).any():
            break
        folds, others, last = folds[is_left], others[:, is_left], step[is_left]
    return np.concatenate(solved)
