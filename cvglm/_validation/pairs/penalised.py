"""The pairs of a penalised fit. Each is a split that holds out two rows, and many go together."""

import numpy as np

from cvglm._common.arrays import Floats, Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._glm.linalg import row_dots
from cvglm._glm.penalised.path import blocks_of_splits
from cvglm._glm.shortcuts.pairs.order import CLOSE, link_direction
from cvglm._glm.shortcuts.pairs.tally import Tally, all_pairs
from cvglm._metrics.predictions import Responses
from cvglm._procedures.penalised import Penalised
from cvglm._procedures.penalised_splits import SharedDesign, is_one_design
from cvglm._procedures.plain import work_of_fits
from cvglm._procedures.procedure import Fitted
from cvglm._splits.pairs import Pairs
from cvglm._validation.pairs.limit import MOST_WORK, LimitedWorkers
from cvglm._validation.pairs.refits import refit_pairs

_PAIRS_PER_TASK = 512
_WORK_PER_PAIR, _WORK_PER_ROW = 5_000, 20  # in the unit of ``Workers.expect``
_FITS_PER_PENALISED = 4  # a penalised fit costs about this many plain ones


def _work(procedure: Penalised, count: int, *, is_naive: bool) -> float:
    n = procedure.model.n
    if is_naive or not is_one_design(procedure.model, procedure.penalty):
        return _FITS_PER_PENALISED * work_of_fits(count, n)
    return float(count) * (_WORK_PER_PAIR + _WORK_PER_ROW * n)


def expect_pairs_of_path(
    procedure: Penalised, lambda_count: int, workers: Workers, *, is_naive: bool
) -> None:
    """Warn of the pairs at so many lambdas, or refuse them, before any is fitted."""
    responses = Responses.of_model(procedure.model)
    count = int(np.count_nonzero(responses.successes)) * int(np.count_nonzero(responses.failures))
    work = _work(procedure, count * lambda_count, is_naive=is_naive)
    limited = LimitedWorkers(workers, MOST_WORK)
    limited.expect(Stage.NEWTON, count * lambda_count, procedure.model.n, work)


def tally_penalised(procedure: Penalised, tally: Tally, workers: LimitedWorkers) -> None:
    count, model = len(tally.first) * len(tally.second), procedure.model
    workers.expect(Stage.NEWTON, count, model.n, _work(procedure, count, is_naive=False))
    pairs = all_pairs(tally.first, tally.second)
    orders = np.full(count, np.nan)
    if count and is_one_design(model, procedure.penalty):
        whole = procedure.fit_all_rows(Pairs(model.n, pairs[:1]))
        tasks = [pairs[part] for part in chunks(count, _PAIRS_PER_TASK)]
        orders = np.concatenate(list(workers.map(_orders, (procedure, whole), tasks, Stage.NEWTON)))
    left = np.flatnonzero(np.isnan(orders))
    workers.check(len(left), _FITS_PER_PENALISED * work_of_fits(len(left), model.n))
    orders[left] = refit_pairs(procedure.for_many_fits(), pairs[left], workers)
    tally.add(pairs, orders)


def _orders(shared: tuple[Penalised, Fitted], pairs: Ints) -> Floats:
    """NaN for a pair that was not solved, or whose gap is within the solver's tolerance."""
    (procedure, whole), orders = shared, np.full(len(pairs), np.nan)
    problem, penalty = whole.problem, procedure.penalty
    splits, design = Pairs(len(problem.y), pairs), (problem, whole.coding)
    for which in blocks_of_splits(splits, np.arange(len(pairs)), problem.X.shape[1]):
        own = SharedDesign.of(procedure.model, penalty, design, splits, which)
        (step,) = own.solve(np.array([penalty.lam]), Workers(), whole.fit.beta)
        first, second = pairs[which].T
        gaps = row_dots(step.beta, problem.X[first] - problem.X[second])
        gaps += problem.offset[first] - problem.offset[second]
        # A gap of exactly zero is in columns that the penalty has zeroed, and is a tie.
        is_known = step.is_solved & ((gaps == 0) | (np.abs(gaps) > CLOSE))
        is_known &= ~whole.fit.basis.unseen(problem.X[first])
        is_known &= ~whole.fit.basis.unseen(problem.X[second])
        orders[which[is_known]] = np.sign(gaps[is_known]) * link_direction(problem.family)
    return orders
