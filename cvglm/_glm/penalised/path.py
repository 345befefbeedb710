"""Many splits of one problem, solved at one lambda after another."""

from collections.abc import Iterator

import numpy as np

from cvglm._common.arrays import Floats, Ints, chunks
from cvglm._common.workers import Workers
from cvglm._glm.penalised.blocks import has_large_folds
from cvglm._glm.penalised.centred import Centred
from cvglm._glm.penalised.fit import PenalisedFit, on_all_columns
from cvglm._glm.penalised.grid import deviance, is_saturated, null_deviance
from cvglm._glm.penalised.leave_one_out import LeaveOneOut
from cvglm._glm.penalised.net import ElasticNet, Strengths
from cvglm._glm.penalised.single import fit_free_columns, fit_penalised
from cvglm._glm.penalised.step import Step
from cvglm._glm.penalised.together import Together
from cvglm._glm.penalised.wide import is_wide
from cvglm._glm.problem import Problem
from cvglm._glm.single import Fit, Status
from cvglm._splits.splits import Splits

_MOST_NUMBERS = 1 << 24  # in the Hessians or the row counts of splits that are solved together
_MOST_WIDE_SPLITS = 32  # each is large enough that more of them together would gain nothing
_LEAST_FOLDS = 8  # so few leave-one-out folds are as quick with a Hessian each


def shares_a_hessian(splits: Splits, count: int, columns: int) -> bool:
    """Whether this many of the splits are solved from the Hessian on all rows."""
    return splits.is_leave_one_out and count >= _LEAST_FOLDS and 3 * columns < 2 * splits.n


def blocks_of_splits(splits: Splits, which: Ints, columns: int) -> list[Ints]:
    """Sets of splits that each have their own Hessian, and fit in memory together."""
    if is_wide(splits.n, columns):
        size = min(_MOST_WIDE_SPLITS, _MOST_NUMBERS // splits.n**2)
    else:
        size = _MOST_NUMBERS // max(4 * columns**2, 1 if has_large_folds(splits) else splits.n)
    return [which[part] for part in chunks(len(which), size)]


def solve_path(
    problem: Problem,
    net: ElasticNet,
    lambdas: Floats,
    splits: Splits,
    which: Ints,
    workers: Workers,
    start: Floats | None = None,
    *,
    may_end_early: bool = False,
) -> Iterator[Step]:
    """The splits ``which`` at each of the falling ``lambdas``. ``start`` is near the first fit."""
    free, free_fit = fit_free_columns(problem, net, np.ones(splits.n, dtype=bool))
    solver = None
    if free_fit.status == Status.CONVERGED and len(net.is_free):
        solver = _PathSolver(problem, net, splits, which, free, free_fit, start)
        steps = solver.steps(lambdas, workers)
    else:
        steps = (
            Step.without_splits(_fit_all_rows(problem, net, lam), len(which)) for lam in lambdas
        )
    null, explained = null_deviance(problem) if may_end_early else np.nan, []
    for step in steps:
        yield step
        if may_end_early:
            is_quick = solver is not None and step.whole.status == Status.CONVERGED
            own = (
                solver.deviance(step.whole)
                if solver and is_quick
                else deviance(problem, step.whole)
            )
            explained.append(1 - own / null)
            if is_saturated(problem.family, explained):
                return


def _fit_all_rows(problem: Problem, net: ElasticNet, lam: float) -> PenalisedFit:
    return fit_penalised(problem, net, lam, np.ones(len(problem.y), dtype=bool))


class _PathSolver:
    """Leave-one-out folds start from the fit on all rows, and other splits go along with it."""

    def __init__(
        self,
        problem: Problem,
        net: ElasticNet,
        splits: Splits,
        which: Ints,
        free: Problem,
        free_fit: Fit,
        start: Floats | None,
    ) -> None:
        self._net, self._splits, self._which = net, splits, which
        self._design = design = Centred.of(problem)
        self._basis, self._total = (
            on_all_columns(free_fit.basis, net.is_free),
            problem.weights.sum(),
        )
        self._aliased, self._is_cold = self._basis.aliased, start is None
        if start is None:
            start = np.zeros(len(net.is_free))
            start[net.is_free] = free_fit.coefficients(free)
        self._folds = None
        if shares_a_hessian(splits, len(which), len(start)):
            self._folds = LeaveOneOut(design, net, self._aliased, splits.entries_of(which))
        own = which if self._folds is None else which[:0]
        self._together = Together(design, net, self._aliased, splits, own, design.centred(start))

    def deviance(self, whole: PenalisedFit) -> float:
        return self._together.sums.deviance(self._design.centred(whole.beta))

    def steps(self, lambdas: Floats, workers: Workers) -> Iterator[Step]:
        together = self._together
        followed = together.follow(lambdas) if self._is_cold else iter(())
        is_solved, unit = np.ones(len(together.beta), dtype=bool), together.strengths[0]
        for lam in lambdas:
            if (beta := next(followed, None)) is None:
                is_solved = together.solve(lam)
                beta = together.beta.copy()
            left_out = None
            if has_large_folds(self._splits):
                left_out = together.sums.left_out_deviances(beta)
            strengths = unit.times(lam)
            self._design.make_original(beta)
            whole = self._whole(beta[0], strengths) if is_solved[0] else self._refit(lam)
            if not is_solved.all():
                together.restart(np.flatnonzero(~is_solved), self._design.centred(whole.beta))
            if whole.status != Status.CONVERGED:
                yield Step.without_splits(whole, len(self._which))
            elif self._folds is not None:
                yield self._leave_one_out(self._folds, lam, whole, strengths, workers)
            else:
                yield Step.of(
                    whole, beta[1:], is_solved[1:], None if left_out is None else left_out[1:]
                )

    def _whole(self, beta: Floats, strengths: Strengths) -> PenalisedFit:
        family, is_free = self._design.problem.family, self._net.is_free
        ridges = strengths.l2 * self._total
        return PenalisedFit(
            family, self._basis, beta.copy(), Status.CONVERGED, is_free=is_free, ridges=ridges
        )

    def _refit(self, lam: float) -> PenalisedFit:
        return _fit_all_rows(self._design.problem, self._net, lam)

    def _leave_one_out(
        self,
        folds: LeaveOneOut,
        lam: float,
        whole: PenalisedFit,
        strengths: Strengths,
        workers: Workers,
    ) -> Step:
        """A fold that the shared Hessian cannot serve gets one of its own."""
        design, splits, start = self._design, self._splits, self._design.centred(whole.beta)
        beta, is_solved = folds.solve(lam, start, strengths, workers)
        for left in blocks_of_splits(splits, np.flatnonzero(~is_solved), len(start)):
            apart = Together(design, self._net, self._aliased, splits, self._which[left], start)
            is_solved[left] = apart.solve(lam)[1:]
            beta[left] = apart.beta[1:]
        design.make_original(beta)
        return Step.of(whole, beta, is_solved)
