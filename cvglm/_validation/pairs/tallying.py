"""Gets every pair ordered: from shared fits where that is exact, and otherwise one by one."""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._common.workers import Stage, Workers
from cvglm._formula import Expression
from cvglm._glm.dispatch import fit_model
from cvglm._glm.shortcuts.pairs.ranking import Ranking, rank_pairs
from cvglm._glm.shortcuts.pairs.tally import Tally, all_pairs
from cvglm._procedures.best_of import BestOf
from cvglm._procedures.model import Model
from cvglm._procedures.penalised import Penalised
from cvglm._procedures.plain import Plain, work_of_fits
from cvglm._procedures.procedure import Procedure
from cvglm._procedures.selection.selected import Selected
from cvglm._procedures.sharing import relearned_expressions
from cvglm._validation.pairs.assembled import assembled_orders
from cvglm._validation.pairs.designs import Block, Learned
from cvglm._validation.pairs.limit import LimitedWorkers
from cvglm._validation.pairs.penalised import tally_penalised
from cvglm._validation.pairs.refits import refit_pairs
from cvglm._validation.pairs.selected import tally_selected

_FITS_PER_BLOCK = 4  # a block's design, fit and bound cost about this many single fits
_FITS_PER_CANDIDATE = 4  # and so does cross-validating one candidate, at the least
_SLOWER_WHEN_LEARNED = 3  # a fit that first learns knots or medians, against a plain one


def tally_pairs(
    procedure: Procedure, tally: Tally, workers: LimitedWorkers, *, is_naive: bool
) -> None:
    """Fill an empty tally."""
    model, everything = procedure.model, Block(tally.first, tally.second)
    count = len(everything.first) * len(everything.second)
    if isinstance(procedure, Selected) and not is_naive:
        return tally_selected(procedure, tally, workers)
    if isinstance(procedure, Penalised) and not is_naive:
        return tally_penalised(procedure, tally, workers)
    # Another procedure may choose another model without a pair, and no bound here covers that.
    if type(procedure) is Plain and not is_naive:
        relearned = relearned_expressions(model.design, is_penalised=model.ridge > 0)
        learned = Learned(model.design, relearned, everything, workers)
        fits = _FITS_PER_BLOCK * learned.block_count(everything) if relearned else 0
        otherwise = _SLOWER_WHEN_LEARNED * work_of_fits(min(fits, count), model.n)
        if (orders := assembled_orders(model, learned, everything, otherwise, workers)) is not None:
            return _tally_with_refits(procedure, tally, orders, workers)
        if fits < count:
            workers.expect(Stage.BATCHES, fits, model.n, work_of_fits(fits, model.n))
            blocks = list(learned.divide(everything)) if relearned else [everything]
            job = _Job(model, relearned, tally, workers.within(len(blocks)))
            return _tally_blocks(procedure, job, blocks, workers)
    each = _FITS_PER_CANDIDATE * len(procedure.candidates) if isinstance(procedure, BestOf) else 1
    workers.expect(Stage.SINGLE_FITS, count, model.n, each * work_of_fits(count, model.n))
    pairs = all_pairs(everything.first, everything.second)
    return tally.add(pairs, refit_pairs(procedure, pairs, workers))


def _tally_with_refits(plain: Plain, tally: Tally, orders: Floats, workers: Workers) -> None:
    """``orders`` are those of all the pairs, with NaN where one needs a fit of its own."""
    pairs, is_left, n = all_pairs(tally.first, tally.second), np.isnan(orders), plain.model.n
    count = int(is_left.sum())
    workers.expect(Stage.SINGLE_FITS, count, n, work_of_fits(count, n))
    orders[is_left] = refit_pairs(plain, pairs[is_left], workers)
    tally.add(pairs, orders)


@dataclass(frozen=True)
class _Job:
    model: Model
    relearned: set[Expression]
    tally: Tally
    workers: Workers


def _tally_blocks(plain: Plain, job: _Job, blocks: list[Block], workers: LimitedWorkers) -> None:
    n, unfinished, count = job.model.n, [], 0
    for block, ranking in zip(blocks, workers.map(_rank, job, blocks, Stage.BATCHES), strict=True):
        if ranking.unsettled_count:
            count += ranking.unsettled_count
            workers.check(count, work_of_fits(count, n))
            unfinished.append((block, ranking))
        else:
            job.tally.add_part(ranking.tally, ranking.representative, block.first, block.second)
    if unfinished:
        workers.expect(Stage.SINGLE_FITS, count, n, work_of_fits(count, n))
        plain = plain.for_many_fits()
    for block, ranking in unfinished:
        pairs = ranking.unsettled_pairs()
        ranking.tally.add(pairs, refit_pairs(plain, pairs, workers))
        job.tally.add_part(ranking.tally, ranking.representative, block.first, block.second)


def _rank(job: _Job, block: Block) -> Ranking:
    """From the fit on all rows of the design that the block's pairs learn."""
    n, relearned = job.model.n, job.relearned
    problem, _ = job.model.problem(block.training(n) if relearned else None, relearned)
    successes, failures = np.zeros((2, n))
    successes[block.first] = job.tally.successes[block.first]
    failures[block.second] = job.tally.failures[block.second]
    fit = fit_model(problem, np.ones(n, dtype=bool))
    return rank_pairs(problem, fit, successes, failures, job.workers)
