"""Solves one-row folds: each with its own level, and then corrected for all the other rows.

The correction comes first from a tensor of those rows' quadratic terms, with a bound on the rest.
A fold that fails the bound has more rows evaluated exactly: first those that share its level of a
second factor, and then all.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._glm.linalg import row_dots
from cvglm._glm.shortcuts.coded.anchor import CodedAnchor
from cvglm._glm.shortcuts.coded.corrections import Corrections
from cvglm._glm.shortcuts.coded.emptied import emptying_moves
from cvglm._glm.shortcuts.coded.fits import LevelFits
from cvglm._glm.shortcuts.coded.levels import Membership
from cvglm._glm.shortcuts.coded.measuring import measure_corrections
from cvglm._glm.shortcuts.coded.own_level import Exposure, OwnLevel
from cvglm._glm.shortcuts.coded.passes import Passes
from cvglm._glm.shortcuts.coded.second_factor import correct_for_rows, shared_levels
from cvglm._glm.shortcuts.downdate import LEAST_EIGENVALUE
from cvglm._glm.shortcuts.fits import Limit
from cvglm._glm.shortcuts.taylor import BOUND_TOLERANCE
from cvglm._splits.splits import Splits

_FEWEST_EXPANDED_ROWS = 100  # a smaller level is quicker to evaluate in pairs
_SHARE_FOR_OWN_LEVEL = 1 / 16  # of the tolerance, for a first guess at what expanding it leaves out
# In linear ranges. A held-out row's score is added and then taken away, which loses the other
# rows' digits if it has moved further.
_LONGEST_OWN_MOVE = 8.0


@dataclass
class _Folds:
    """How far the folds have got. They run along the last axis."""

    rows: Ints  # that they leave out
    D: Floats  # (r + 1, B), as is the next
    correction: Floats
    by_pairs: Bools
    solved: Bools  # with this correction
    errors: Floats  # that the correction may leave in the prediction, in linear ranges
    own_errors: Floats  # the part of those from expanding the fold's own level
    exposure: Floats  # (2, B)
    moves: Floats  # of the held-out predictors
    responses: Floats  # see ``OwnLevel.response``

    def __getitem__(self, places: Any) -> "_Folds":
        return _Folds(*(getattr(self, own.name)[..., places] for own in fields(self)))

    def __setitem__(self, places: Any, folds: "_Folds") -> None:
        for own in fields(self):
            getattr(self, own.name)[..., places] = getattr(folds, own.name)


def solve_leave_one_out(
    anchor: CodedAnchor, splits: Splits, which: Ints, workers: Workers
) -> LevelFits:
    rows, count, membership = splits.entries_of(which), len(which), Membership(anchor)
    remaining = 1 - anchor.curvature[rows] * anchor.squared_norms[rows]  # one less the leverage
    solved = anchor.is_guide_for(splits)[which] & (remaining > LEAST_EIGENVALUE)
    multiples = np.where(solved, -anchor.score[rows] / remaining, 0)  # of z: the first step
    D, limits = np.zeros((anchor.common_count + 1, count)), dict[int, Limit]()
    if anchor.family.is_linear:
        for part in chunks(count):
            D[:, part] = anchor.coordinates(rows[part]).T * multiples[part]
        eta, corrections = anchor.eta[rows] + anchor.squared_norms[rows] * multiples, None
        responses, is_expanded = np.zeros(count), solved
    else:
        corrections = Corrections.of(membership, count)
        job = _Job(membership, corrections, emptying_moves(anchor))
        by_pairs = job.needs_pairs(rows, multiples, 1 / remaining)
        errors, own_errors, moves, responses = np.zeros((4, count))
        exposure = np.zeros((2, count))
        folds = _Folds(
            rows, D, D.copy(), by_pairs, solved, errors, own_errors, exposure, moves, responses
        )
        is_expanded = _iterate(job, folds, workers)
        is_near = np.abs(moves) < _LONGEST_OWN_MOVE * anchor.linear_range[rows]
        solved &= is_near | (job.emptying[rows] != 0)
        eta, D[:, ~solved] = anchor.eta[rows] + moves, 0
        for place in np.flatnonzero(solved & (job.emptying[rows] != 0)):
            eta[place] = limit = float(anchor.family.limit(job.emptying[rows[place]]))
            limits[int(place)] = Limit(membership.rows_beside(rows[place]), limit)
    return LevelFits(
        anchor.family,
        anchor.Z,
        anchor.eta,
        which,
        solved,
        D,
        limits,
        membership=membership,
        corrections=corrections,
        left_out=rows,
        held_out_eta=eta,
        responses=responses,
        is_expanded=is_expanded,
    )


def _iterate(job: "_Job", folds: _Folds, workers: Workers) -> Bools:
    """Take the folds through the three stages, and say which needed only the first."""
    _by_level(job, _Job.with_tensor, folds, folds.solved, workers, Stage.MOMENTS)
    is_expanded = folds.errors <= job.allowed
    bounded = np.flatnonzero(folds.solved & ~is_expanded & np.isfinite(folds.errors))
    shared = [(bounded[own], rows) for own, rows in shared_levels(job.anchor, folds.rows[bounded])]
    tasks = [(folds[places], rows) for places, rows in shared]
    answers = workers.map(_Job.with_second_factor, job, tasks, Stage.MOMENTS)
    for (places, _), answer in zip(shared, answers, strict=True):
        folds[places] = answer
    left, n = np.count_nonzero(folds.solved & ~(folds.errors <= job.allowed)), len(job.anchor.y)
    workers.expect(Stage.NEWTON, int(left), n, 2.0 * left * n)
    _by_level(job, _Job.with_passes, folds, folds.solved & ~is_expanded, workers, Stage.NEWTON)
    return is_expanded


def _by_level(
    job: "_Job",
    solve: Callable[["_Job", OwnLevel, _Folds], None],
    folds: _Folds,
    wanted: Bools,
    workers: Workers,
    stage: Stage,
) -> None:
    """Run ``solve`` on the wanted folds, a set of levels at a time."""
    sets: list[Ints] = []
    for by_pairs in (True, False):
        places = np.flatnonzero(wanted & (folds.by_pairs == by_pairs))
        sets += (places[own] for own in job.membership.sets(folds.rows[places], by_pairs=by_pairs))
    answers = workers.map(partial(_solve_set, solve), job, [folds[own] for own in sets], stage)
    for places, answer in zip(sets, answers, strict=True):
        folds[places] = answer


def _solve_set(
    solve: Callable[["_Job", OwnLevel, _Folds], None], job: "_Job", folds: _Folds
) -> _Folds:
    by_pairs = bool(folds.by_pairs[0])
    for part, levels, places in job.membership.parts(folds.rows, by_pairs=by_pairs):
        own = OwnLevel(levels, places, folds.rows[part], job.corrections, by_pairs=by_pairs)
        solve(job, own, these := folds[part])  # which are views of the whole
        these.moves[:], these.responses[:] = row_dots(own.z.T, these.D.T), own.response(these.D)
    return folds


@dataclass(frozen=True)
class _Job:
    membership: Membership
    corrections: Corrections
    emptying: Floats  # (n,): see ``emptying_moves``

    @property
    def anchor(self) -> CodedAnchor:
        return self.membership.anchor

    @property
    def allowed(self) -> float:
        return BOUND_TOLERANCE * self.anchor.residual_size

    @cached_property
    def _passes(self) -> Passes:
        return Passes(self.anchor)

    def needs_pairs(self, rows: Ints, multiples: Floats, amplification: Floats) -> Bools:
        """A guess, from the first step in the level's own coordinate."""
        anchor = self.anchor
        errors = amplification * self.corrections.own_remainders[rows] * anchor.own[rows] ** 4
        errors *= np.abs(multiples) ** 3 / anchor.linear_range[rows]
        is_small = self.membership.sizes[anchor.levels.codes[rows]] < _FEWEST_EXPANDED_ROWS
        is_inexact = ~(errors <= _SHARE_FOR_OWN_LEVEL * self.allowed)
        return is_small | is_inexact | (self.emptying[rows] != 0)

    def with_tensor(self, own: OwnLevel, folds: _Folds) -> None:
        emptying = self.emptying[own.rows]
        folds.D[:] = np.where(emptying, 0, np.nan)
        folds.D[-1, emptying != 0] = (emptying / own.z[-1])[emptying != 0]
        folds.solved[:] = own.solve_with_tensor(folds.D, folds.correction)
        folds.exposure[:] = exposure = Exposure.of(own, folds.D)
        folds.own_errors[:] = own.errors(folds.D)
        folds.errors[:] = exposure.total * self.corrections.bounds(folds.D[:-1]) + folds.own_errors

    def with_second_factor(self, task: tuple[_Folds, Ints]) -> _Folds:
        folds, rows = task
        common, exposure = folds.D[:-1], Exposure(*folds.exposure)
        added, errors = correct_for_rows(
            self.anchor, self.corrections, rows, folds.rows, common, exposure
        )
        folds.correction[:-1] += added
        folds.errors = errors + folds.own_errors
        return folds

    def with_passes(self, own: OwnLevel, folds: _Folds) -> None:
        converged = own.solve(folds.D, folds.correction, folds.solved)
        is_loose = converged & ~(folds.errors <= self.allowed)
        measured = measure_corrections(own, self._passes, folds.D, folds.correction, is_loose)
        folds.solved[:] = np.where(is_loose, measured, converged)
