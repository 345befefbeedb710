"""Many splits of one problem, solved at one lambda after another."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints, chunks
from cvglm._common.workers import Workers
from cvglm._glm.penalised.centred import Centred
from cvglm._glm.penalised.fit import PenalisedFit, on_all_columns
from cvglm._glm.penalised.hessians import is_wide
from cvglm._glm.penalised.leave_one_out import LeaveOneOut
from cvglm._glm.penalised.net import ElasticNet
from cvglm._glm.penalised.single import fit_free_columns, fit_penalised
from cvglm._glm.penalised.sums import has_large_folds
from cvglm._glm.penalised.together import Together
from cvglm._glm.problem import Problem
from cvglm._glm.single import Status
from cvglm._splits.splits import Splits

_MOST_NUMBERS = 1 << 24  # in the Hessians or the row counts of splits that are solved together
_MOST_WIDE_SPLITS = 32  # each is large enough that more of them together would gain nothing
_LEAST_FOLDS = 8  # so few leave-one-out folds are as quick with a Hessian each


@dataclass(frozen=True)
class Step:
    """The fits at one lambda."""

    whole: PenalisedFit  # on all rows
    beta: Floats  # (B, p): of the splits
    is_solved: Bools  # (B,): the others are to be fitted one by one
    deviance: float  # of ``whole``, over the total weight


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


def _without_splits(problem: Problem, whole: PenalisedFit, count: int) -> Step:
    """Where the fit on all rows is no ordinary minimum, and so no guide to the others."""
    losses = problem.weights * problem.family.deviance(problem.y, whole.predictor(problem))
    deviance = float(np.nansum(losses) / problem.weights.sum())
    return Step(whole, np.zeros((count, len(whole.beta))), np.zeros(count, dtype=bool), deviance)


def solve_path(
    problem: Problem,
    net: ElasticNet,
    lambdas: Floats,
    splits: Splits,
    which: Ints,
    workers: Workers,
    start: Floats | None = None,
) -> Iterator[Step]:
    """The splits ``which`` at each of the falling ``lambdas``. ``start`` is near the first fit."""
    everyone, p = np.ones(splits.n, dtype=bool), len(net.is_free)
    free, free_fit = fit_free_columns(problem, net, everyone)
    if free_fit.status != Status.CONVERGED or not p:
        for lam in lambdas:
            whole = fit_penalised(problem, net, lam, everyone)
            yield _without_splits(problem, whole, len(which))
        return
    if start is None:
        start = np.zeros(p)
        start[net.is_free] = free_fit.coefficients(free)
    design, basis = Centred.of(problem), on_all_columns(free_fit.basis, net.is_free)
    aliased, total = basis.aliased, problem.weights.sum()
    folds = None
    if shares_a_hessian(splits, len(which), p):
        folds = LeaveOneOut(design, net, aliased, splits.entries_of(which))
    own = which if folds is None else which[:0]
    together = Together(design, net, aliased, splits, own, design.centred(start))
    for lam in lambdas:
        is_solved, strengths = together.solve(lam), together.strengths[0].times(lam)
        beta = design.original(together.beta)
        whole = PenalisedFit(
            problem.family,
            basis,
            beta[0].copy(),
            Status.CONVERGED,
            is_free=net.is_free,
            ridges=strengths.l2 * total,
        )
        if not is_solved[0]:
            whole = fit_penalised(problem, net, lam, everyone)
        centred = design.centred(whole.beta) if not is_solved[0] else together.beta[0].copy()
        if not is_solved.all():
            together.restart(np.flatnonzero(~is_solved), centred)
        step = Step(whole, beta[1:], is_solved[1:], together.sums.deviance(centred))
        if whole.status != Status.CONVERGED:
            step = _without_splits(problem, whole, len(which))
        elif folds is not None:
            beta, is_solved = folds.solve(lam, centred, strengths, workers)
            for left in blocks_of_splits(splits, np.flatnonzero(~is_solved), p):
                apart = Together(design, net, aliased, splits, which[left], centred)
                is_solved[left], beta[left] = apart.solve(lam)[1:], apart.beta[1:]
            step = replace(step, beta=design.original(beta), is_solved=is_solved)
        yield step
