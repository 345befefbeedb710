"""The exact minima of many quadratics, each with absolute-value penalties: Newton's step.

It is an active-set method. With the signs fixed, the minimum is one linear solve. A coefficient
that would change sign on the way there stops at zero and leaves the face, and a zero whose slope
exceeds its penalty joins it. Every step goes downhill, so no face comes twice.

Reference: Osborne, Presnell and Turlach (2000), "A new approach to variable selection in least
squares problems", IMA Journal of Numerical Analysis 20.
"""

from typing import NamedTuple

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._glm.linalg import row_dots
from cvglm._glm.penalised.hessians import Hessians

# A zero stays there unless its slope exceeds its penalty by this share. Rounding would otherwise
# send a duplicated column in and out for ever.
SLACK = 1e-10
# For this many steps, columns may join before the minimum on the face is reached. That is quicker,
# but only without it must the method end.
_HASTY_STEPS = 6
_STEPS_PER_COLUMN = 4  # a column seldom joins and leaves more than once


class Minima(NamedTuple):
    beta: Floats  # (B, p)
    slopes: Floats  # (B, p): of the quadratics there
    is_found: Bools  # (B,)


def minimise(hessians: Hessians, beta: Floats, slopes: Floats, l1: Floats) -> Minima:
    """Each quadratic has these ``slopes`` at ``beta``. All three arrays are (B, p)."""
    minima = Minima(beta.copy(), slopes.copy(), np.zeros(len(beta), dtype=bool))
    fits, is_smooth = np.arange(len(beta)), l1 == 0
    is_at_minimum = np.zeros(len(beta), dtype=bool)  # of its face
    for count in range(50 + _STEPS_PER_COLUMN * beta.shape[1]):
        faces = (beta != 0) | is_smooth
        entering = (np.abs(slopes) > l1 * (1 + SLACK)) & ~faces
        if count:
            is_found = is_at_minimum & ~entering.any(axis=1)
            if (is_over := is_found | ~np.isfinite(slopes.sum(axis=1))).any():
                minima.beta[fits], minima.slopes[fits], minima.is_found[fits] = (
                    beta,
                    slopes,
                    is_found,
                )
                if is_over.all():
                    break
                goes_on = ~is_over
                hessians = hessians[goes_on]
                fits, beta, slopes, l1, is_smooth, faces, entering, is_at_minimum = (
                    own[goes_on]
                    for own in (fits, beta, slopes, l1, is_smooth, faces, entering, is_at_minimum)
                )
        if count >= _HASTY_STEPS:
            entering &= is_at_minimum[:, None]
        if (most := hessians.most_entering(faces.sum(axis=1))) is not None:
            _keep_steepest(entering, slopes, l1, most)
        signs = np.sign(np.where(entering, slopes, beta)) * ~is_smooth
        beta, slopes, is_at_minimum = _descend(hessians, beta, slopes, l1, signs, faces | entering)
    return minima


def _keep_steepest(entering: Bools, slopes: Floats, l1: Floats, most: Ints) -> None:
    for fit in np.flatnonzero(entering.sum(axis=1) > most):
        columns = np.flatnonzero(entering[fit])
        order = np.argsort(l1[fit, columns] / np.abs(slopes[fit, columns]), kind="stable")
        entering[fit, columns[order[most[fit] :]]] = False


def _descend(
    hessians: Hessians, beta: Floats, slopes: Floats, l1: Floats, signs: Floats, faces: Bools
) -> tuple[Floats, Floats, Bools]:
    """One step towards the minima with these signs. Also says which fits got there."""
    forces = slopes - l1 * signs
    steps = hessians.solve(faces, forces[:, :, None])[:, :, 0]
    after = beta + steps
    crosses = after * signs < 0
    # First try stopping at zero each coefficient that would cross it, which settles many at once.
    after[crosses] = 0
    changes = hessians.times(after - beta)
    is_at_minimum = ~crosses.any(axis=1)
    if not is_at_minimum.all():
        gains = row_dots(forces - changes / 2, after - beta)
        if len(fits := np.flatnonzero(~is_at_minimum & ~(gains > 0))):
            own = hessians[fits]
            after[fits] = _first_crossing(
                own, beta[fits], steps[fits], forces[fits], signs[fits], faces[fits]
            )
            changes[fits] = own.times(after[fits] - beta[fits])
    return after, slopes - changes, is_at_minimum


def _first_crossing(
    hessians: Hessians, beta: Floats, steps: Floats, forces: Floats, signs: Floats, faces: Bools
) -> Floats:
    """Go along each step only until a coefficient reaches zero, which is sure to be downhill."""
    # A column that has just joined, and would set off the wrong way, allows no step at all.
    while (is_backward := (beta == 0) & (steps * signs < 0)).any():
        faces, fits = faces & ~is_backward, np.flatnonzero(is_backward.any(axis=1))
        steps[fits] = hessians[fits].solve(faces[fits], forces[fits, :, None])[:, :, 0]
    shares = np.where((beta + steps) * signs < 0, -beta / steps, np.inf)
    lengths = np.minimum(shares.min(axis=1, keepdims=True), 1)
    return np.where(shares <= lengths, 0, beta + lengths * steps)
