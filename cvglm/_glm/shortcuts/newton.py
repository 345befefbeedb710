"""Batched Newton: many splits iterated to convergence together, each on one fixed Hessian.

The Hessian is the split's own at the anchor, so the error shrinks by a steady factor, its *rate*,
with each pass. A split with a slow rate is sped up by a secant step: Anderson (1965), "Iterative
procedures for nonlinear integral equations", Journal of the ACM 12.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._glm.linalg import row_dots, row_norms
from cvglm._glm.shortcuts.anchor import Anchor

# From displacements (p, k), and the places of their splits in the block, their Newton steps.
Steps = Callable[[Floats, Ints | slice], Floats]

# The error that may be left in a held-out predictor, in linear ranges. It is an estimate, so it is
# kept fifty times below the 1e-7 that is promised.
TOLERANCE = 2e-9
TOLERANCE_AT_A_THRESHOLD = 1e-13  # for a prediction that is compared with a cut-off
_MOST_PASSES = 40
_SLOW_RATE = 0.2
_LONGEST_MOVE = 5.0  # in linear ranges: a split that runs further may be separated
_LONGEST_NON_CONVEX_MOVE = 0.5  # further off, a cold start may find another maximum, as R would


class Hessians(Protocol):
    """The Hessians of a block of ``B`` splits at the anchor."""

    first_step: Floats  # (p, B): Newton's step from the anchor
    is_safe: Bools  # (B,): whether it is well enough conditioned to use
    amplification: Floats  # (B,): at least one over its least eigenvalue

    @property
    def sensitivity(self) -> Floats:
        """(B,): how many linear ranges an error of length one can move a prediction."""


def converge(
    anchor: Anchor,
    hessians: Hessians,
    steps: Steps,
    wanted: Bools,
    start: Floats | None = None,
    *,
    passes: int = _MOST_PASSES,
    tolerance: float = TOLERANCE,
) -> tuple[Floats, Bools]:
    """Displacements (p, B), and which ``wanted`` ones converged. In ``start``, NaN means none."""
    D = hessians.first_step.copy()
    last_length = row_norms(D.T)
    if start is not None:
        is_given = ~np.isnan(start).any(axis=0)
        last_length[is_given] = row_norms((start - D).T)[is_given]
        D[:, is_given] = start[:, is_given]
    origin, sensitivity = D.copy(), hessians.sensitivity
    # The curvature changes by about as much as the predictors move, so the rate is at least this.
    least_rate = np.minimum(sensitivity * row_norms(D.T), 1)
    tolerance *= anchor.residual_size
    solved, is_slow = np.zeros((2, len(wanted)), dtype=bool)
    last_step, last_point = np.zeros((2, *D.shape))
    active = np.flatnonzero(wanted & hessians.is_safe)
    for index in range(passes):
        if not len(active):
            break
        which = slice(None) if len(active) == len(wanted) else active
        step = steps(D[:, which], which)
        length = row_norms(step.T)
        rate = length / (last_length[which] + 1e-300)
        # The error that is left after a step is about its length times the rate.
        left_per_length = np.minimum(np.maximum(4 * rate, least_rate[which]), 2)
        if is_slow.any():
            # On a flat objective a short step can be far from the end, and under separation there
            # is no end. The secant measures how flat it is.
            run = row_norms((D[:, which] - last_point[:, which]).T)
            rise = row_norms((step - last_step[:, which]).T) + 1e-300
            left_per_length = np.where(is_slow[which], np.maximum(100, run / rise), left_per_length)
        done = sensitivity[which] * length * left_per_length <= tolerance
        solved[which] = done
        if done.all():
            D[:, which] += step
            break
        move = step.copy()
        slow = ~done & (is_slow[which] | (rate > _SLOW_RATE)) & (index > 0)
        if slow.any():
            places = active[slow]
            is_slow[places] = True
            advance = D[:, places] - last_point[:, places]
            move[:, slow] += _secant_correction(
                step[:, slow], last_step[:, places], advance, sensitivity[places]
            )
        last_step[:, which], last_point[:, which], last_length[which] = step, D[:, which], length
        D[:, which] += move
        travelled = sensitivity[which] * row_norms((D[:, which] - origin[:, which]).T)
        active = active[~done & (travelled < _LONGEST_MOVE)]
    if not anchor.is_convex:
        solved &= sensitivity * row_norms(D.T) < _LONGEST_NON_CONVEX_MOVE
    return D, solved


def _secant_correction(
    step: Floats, last_step: Floats, advance: Floats, sensitivity: Floats
) -> Floats:
    """A slow split is slow in one direction, such as a rare level's. This jumps along it."""
    change = step - last_step
    weight = np.nan_to_num(row_dots(step.T, change.T) / row_dots(change.T, change.T))
    correction = -weight * (advance + change)
    return correction / np.maximum(1, sensitivity * row_norms(correction.T))  # one range at most
