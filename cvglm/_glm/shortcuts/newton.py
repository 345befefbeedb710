"""Batched Newton: many folds iterated to convergence together, on one fixed Hessian each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._families import Family
from cvglm._glm.linalg import row_dots, row_norms
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.downdate import Downdate
from cvglm._splits.partition import Partition

# From displacements (p, k) and the places of their folds in the block, the folds' gradients.
Residual = Callable[[Floats, Ints | slice], Floats]

_TOLERANCE = 2e-9  # on a held-out predictor, in units
_MOST_PASSES = 40
_SLOW_RATE = 0.2
_LONGEST_MOVE = 5.0  # in units; a fold that runs further may be separated
_LONGEST_NON_CONVEX_MOVE = 0.5  # further off, a cold start may find another maximum, as R would


@dataclass(frozen=True)
class Rows:
    """Training rows whose scores are evaluated exactly."""

    family: Family
    Z: Floats
    eta: Floats
    y: Floats
    weights: Floats | None
    fold_of_row: Ints
    fold_count: int

    @classmethod
    def select(cls, anchor: Anchor, partition: Partition, rows: Ints | slice, Z: Floats) -> "Rows":
        """The anchor's ``rows``, which have the coordinates ``Z``, less those with no weight."""
        parts = [
            Z,
            *(v[rows] for v in (anchor.eta, anchor.y, anchor.weights, partition.fold_of_row)),
        ]
        if not parts[3].all():
            parts = [part.compress(parts[3] > 0, axis=-1) for part in parts]
        Z, eta, y, weights, folds = parts
        return cls(
            anchor.family,
            Z,
            eta,
            y,
            None if np.all(weights == 1) else weights,
            folds,
            partition.count,
        )

    def gradients(self, D: Floats, folds: Ints) -> Floats:
        """(p, k): each fold's sum of scores over the others' rows, or NaN at an invalid mean."""
        slot_of_fold = np.zeros(self.fold_count, dtype=np.int32)
        slot_of_fold[folds] = np.arange(1, len(folds) + 1)
        slots = slot_of_fold[self.fold_of_row]
        own_rows = np.flatnonzero(slots)
        own_slots = slots[own_rows] - 1
        total = np.zeros_like(D.T)
        for rows in chunks(len(self.y), max(TILE, 1024 * len(D)) // len(folds)):
            Z = self.Z[:, rows]
            first, last = np.searchsorted(own_rows, (rows.start, rows.stop))
            own = own_slots[first:last], own_rows[first:last] - rows.start
            eta = D.T @ Z
            eta[own] = 0
            eta += self.eta[rows]
            if self.family.is_bounded:
                is_valid = self.family.is_valid(eta.min(axis=1)) & self.family.is_valid(
                    eta.max(axis=1)
                )
                total[~is_valid] = np.nan
            scores = self.family.score(self.y[rows], eta)
            scores[own] = 0
            total += scores @ (Z if self.weights is None else Z * self.weights[rows]).T
        return total.T


def sensitivity(anchor: Anchor, downdate: Downdate) -> Floats:
    """The most that an error of length one in each displacement moves a prediction, in units."""
    return np.maximum(anchor.reach[downdate.rows].max(axis=0), anchor.typical_reach)


def converge(
    anchor: Anchor,
    downdate: Downdate,
    residual: Residual,
    wanted: Bools,
    start: Floats | None = None,
    passes: int = _MOST_PASSES,
) -> tuple[Floats, Bools]:
    """Displacements, and which ``wanted`` ones converged. In ``start``, NaN means none."""
    D = downdate.first_step.copy()
    previous = row_norms(D.T)
    if start is not None:
        is_given = ~np.isnan(start).any(axis=0)
        previous[is_given] = row_norms((start - D).T)[is_given]
        D[:, is_given] = start[:, is_given]
    origin, scale = D.copy(), sensitivity(anchor, downdate)
    own_move = np.minimum(scale * row_norms(D.T), 1)
    tolerance = _TOLERANCE * anchor.noise
    solved, is_slow = np.zeros((2, len(wanted)), dtype=bool)
    last_step, last_point = np.zeros((2, *D.shape))
    active = np.flatnonzero(wanted & downdate.is_safe)
    for index in range(passes):
        if not len(active):
            break
        which = slice(None) if len(active) == len(wanted) else active
        step = downdate.solve(residual(D[:, which], which), which)
        length = row_norms(step.T)
        rate = length / (previous[which] + 1e-300)
        # What is left after a step is its length times the rate, which the move bounds from below.
        share = np.minimum(np.maximum(4 * rate, own_move[which]), 2)
        if is_slow.any():
            # The secant measures how flat the objective is. If it is separated, that has no limit.
            run = row_norms((D[:, which] - last_point[:, which]).T)
            rise = row_norms((step - last_step[:, which]).T) + 1e-300
            share = np.where(is_slow[which], np.maximum(100, run / rise), share)
        done = scale[which] * length * share <= tolerance
        solved[which] = done
        if done.all():
            D[:, which] += step
            break
        move = step.copy()
        slow = ~done & (is_slow[which] | (rate > _SLOW_RATE)) & (index > 0)
        if slow.any():
            folds = active[slow]
            is_slow[folds] = True
            advance = D[:, folds] - last_point[:, folds]
            move[:, slow] += _secant_correction(
                step[:, slow], last_step[:, folds], advance, scale[folds]
            )
        last_step[:, which], last_point[:, which], previous[which] = step, D[:, which], length
        D[:, which] += move
        is_near = scale[which] * row_norms((D[:, which] - origin[:, which]).T) < _LONGEST_MOVE
        active = active[~done & is_near]
    if not anchor.is_convex:
        solved &= scale * row_norms(D.T) < _LONGEST_NON_CONVEX_MOVE
    return D, solved


def _secant_correction(step: Floats, last_step: Floats, advance: Floats, scale: Floats) -> Floats:
    """Anderson mixing of depth one: a slow fold is slow in one direction, such as a level's."""
    change = step - last_step
    weight = np.nan_to_num(row_dots(step.T, change.T) / row_dots(change.T, change.T))
    correction = -weight * (advance + change)
    return correction / np.maximum(1, scale * row_norms(correction.T))


def refit_block(
    shared: tuple[Anchor, Partition, Rows | None], task: tuple[Ints, Floats | None]
) -> tuple[Floats, Bools]:
    """Solve a block of folds on all rows. A linear model needs no rows: one step is exact."""
    (anchor, partition, rows), (folds, start) = shared, task
    downdate = Downdate(anchor, *partition.padded_rows(folds))
    if rows is None:
        return downdate.first_step, downdate.is_safe

    def residual(D: Floats, which: Ints | slice) -> Floats:
        return rows.gradients(D, folds[which]) - anchor.pull[:, None] - anchor.penalty @ D

    return converge(anchor, downdate, residual, downdate.is_safe, start)
