"""The shortcut for a design that keeps a large factor as codes.

With the levels eliminated, a Hessian costs little more than a gradient. So each split is fitted by
itself from the fit on all rows, but for the one-row folds, which are solved together.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from cvglm._common.arrays import Bools, Ints, chunks, even_chunks
from cvglm._common.workers import Stage, Workers
from cvglm._formula import Expression
from cvglm._formula.memory import MOST_CELLS, MOST_COLUMNS, dense_bytes, has_room_for
from cvglm._glm.dispatch import fit_model
from cvglm._glm.dispersion import dispersion_of
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.coded.anchor import CodedAnchor
from cvglm._glm.shortcuts.coded.leave_one_out import solve_leave_one_out
from cvglm._glm.shortcuts.coded.nearby import fit_nearby
from cvglm._glm.shortcuts.coded.theta import solve_with_theta
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.single import Fit, Status
from cvglm._procedures.model import Model
from cvglm._procedures.new_rows import Equation
from cvglm._procedures.procedure import Batch, Fitted, Shortcut
from cvglm._procedures.sharing import relearned_expressions
from cvglm._splits.splits import Splits

_MOST_TASKS = 64  # enough to share among workers, and to show progress
_MOST_COORDINATES = 1 << 23  # of one batch's displacements: 64 MB
_FEWEST_TOGETHER = 8  # fewer one-row folds are quicker to fit one by one
_LEAST_TRAINING_SHARE = 0.25  # with fewer rows, passes over all of them are wasted
_FITS_FOR_THETA = 10
# A coded refit costs, for each row, as much as this many of the dense set-up's cross-products.
_PRODUCTS_PER_REFIT, _FEWEST_DENSE_SPLITS = 500, 50
_MOST_DENSE_COLUMNS = 400  # with more, a split's passes over dense rows cost more than its refit
_MOST_RELEARNED = 2  # with more splines, too few folds agree on all their knots


def is_quicker_dense(model: Model, problem: Problem, splits: Splits) -> bool:
    """A dense design costs much to set up, but very many splits can then share its work."""
    (n, p), family = problem.X.shape, problem.family
    if splits.count < max(_FEWEST_DENSE_SPLITS, p * p / _PRODUCTS_PER_REFIT):
        return False
    if splits.is_leave_one_out:  # only a dense design lets folds share a scaling, or many knots
        relearned = relearned_expressions(model.design, is_penalised=model.ridge > 0)
        has_scaling = any(expression.is_affine for expression in relearned)
        gains = has_scaling or len(relearned) > _MOST_RELEARNED
    else:
        needs_no_passes = family.is_linear and splits.is_partition
        gains = p <= _MOST_DENSE_COLUMNS or needs_no_passes or family.estimates_theta
    is_allowed = p <= MOST_COLUMNS and n * p <= MOST_CELLS
    return gains and is_allowed and has_room_for(2 * dense_bytes(n, p))


class FromCodedFit(Shortcut):
    def __init__(
        self, whole: Fitted, training: Bools | None = None, relearned: set[Expression] | None = None
    ) -> None:
        """``training`` and ``relearned`` are what the design was built with."""
        self._whole, self._equation = whole, Equation(whole.model, whole.fit, training, relearned)
        self._has_theta = whole.problem.family.estimates_theta
        # Where the likelihood has a second maximum in alpha, a split may prefer that one.
        self._anchor = (
            None if whole.fit.has_rival else CodedAnchor.at(whole.problem, whole.fit, whole.eta)
        )
        self._near: tuple[Splits, Bools] | None = None  # the last splits, and which it can guide

    def _solves_together(self, splits: Splits, which: Ints) -> bool:
        is_many = splits.is_leave_one_out and len(which) >= _FEWEST_TOGETHER
        return is_many and self._anchor is not None

    def tasks(self, splits: Splits, wanted: Ints, workers: Workers) -> list[Ints]:
        if self._solves_together(splits, wanted):
            return [wanted]
        self._announce(splits, wanted, workers)
        return [wanted[part] for part in chunks(len(wanted), -(-len(wanted) // _MOST_TASKS))]

    def _announce(self, splits: Splits, which: Ints, workers: Workers) -> None:
        count = len(which) * (_FITS_FOR_THETA if self._has_theta else 1)
        workers.expect(Stage.SINGLE_FITS, len(which), splits.n, count * (200_000 + 20.0 * splits.n))

    def solve(
        self, splits: Splits, which: Ints, workers: Workers, *, is_precise: bool
    ) -> Iterator[Batch]:
        if self._solves_together(splits, which) and not is_precise:
            is_left = np.ones(splits.count, dtype=bool)
            for batch in self._together(splits, which, workers):
                is_left[batch.which] = False
                yield batch
            self._announce(splits, which := which[is_left[which]], workers)
        for split in which.tolist():
            counts = splits.training_counts(np.array([split]))[0]
            if self._whole.problem.weights @ counts > 0:  # or else the plain definition refuses it
                fit = None if is_precise else self._nearby(splits, split, counts)
                fit = fit or self._refit(counts, is_precise=is_precise)
                yield from self._batch(splits, split, counts > 0, fit)

    def _nearby(self, splits: Splits, split: int, counts: Ints) -> Fit | None:
        if self._anchor is None or self._has_theta:
            return None
        if (known := self._near) is None or known[0] is not splits:
            is_large = splits.training_sizes >= _LEAST_TRAINING_SHARE * splits.n
            known = self._near = splits, is_large & self._anchor.is_guide_for(splits)
        return fit_nearby(self._anchor, self._whole.fit, counts) if known[1][split] else None

    def _together(self, splits: Splits, which: Ints, workers: Workers) -> Iterator[Batch]:
        anchor, problem, fit = self._anchor, self._whole.problem, self._whole.fit
        assert anchor is not None
        solve = partial(solve_with_theta, problem, fit) if self._has_theta else solve_leave_one_out
        for part in even_chunks(len(which), _MOST_COORDINATES // (anchor.common_count + 1)):
            if (fits := solve(anchor, splits, which[part], workers)) is not None:
                yield Batch(
                    fits, splits, problem.y, problem.weights, fit.status, anchor=self._equation
                )

    def _refit(self, counts: Ints, *, is_precise: bool) -> Fit:
        """By the safeguarded solver. A row that trains twice has twice the weight."""
        problem, training = self._whole.problem, counts > 0
        problem = replace(problem, weights=problem.weights * np.maximum(counts, 1))
        fit = fit_model(problem, training, None, self._whole.fit)
        return fit_model(problem, training, None, fit) if is_precise else fit

    def _batch(self, splits: Splits, split: int, training: Bools, fit: Fit) -> Iterator[Batch]:
        """Nothing for a split with repeated rows whose fit is not an ordinary one of every row."""
        fitted, problem = replace(self._whole, training=training, fit=fit), self._whole.problem
        fits = SplitFits.of_one(fit.family, fitted.eta, split)
        if splits.has_repeated_rows:
            # R's path starts from the weights, and a resample is scored on all rows.
            is_ordinary = fit.innermost.status == Status.CONVERGED
            if not is_ordinary or len(fitted.unseen(np.flatnonzero(~training))):
                return
            rows = splits.training_rows(split)
            own = problem.y[rows], problem.weights[rows], fitted.eta[rows]
            fits.dispersions = np.array([dispersion_of(fit.family, *own, len(fit.basis.kept))])
        unseen = fitted.unseen(splits.held_out_rows(split))
        equation = replace(self._equation, fit=fit)  # its columns are still those of the whole
        yield Batch(
            fits,
            splits,
            problem.y,
            problem.weights,
            fit.status,
            unseen=unseen,
            single=fitted,
            anchor=equation,
        )
