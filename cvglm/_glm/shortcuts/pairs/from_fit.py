"""Orders given pairs from one fit, each by the cheapest method that can certify it."""

from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints, chunks
from cvglm._common.workers import Workers
from cvglm._glm.linalg import row_dots
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.anchor import anchor_at
from cvglm._glm.shortcuts.batch import solve_splits
from cvglm._glm.shortcuts.pairs.bound import Influence
from cvglm._glm.shortcuts.pairs.left_out import LeftOutPairs
from cvglm._glm.shortcuts.pairs.order import CLOSE, gaps_under, order_of
from cvglm._glm.shortcuts.pairs.refine import proved_orders
from cvglm._glm.single import Fit
from cvglm._glm.tolerances import ROWS_FOR_ONE_MAXIMUM

_INFINITE = 1e100  # stands for a separated row's predictor, and can be multiplied by zero
_DISPLACEMENTS_AT_ONCE = 8_000_000  # array elements; this bounds the memory


@dataclass(frozen=True)
class PairsFromFit:
    problem: Problem
    fit: Fit
    influence: Influence
    predictors: Floats  # (n,), with a separated row's beyond all others
    is_unseen: Bools  # (n,): rows with no weight, whose predictor the fit leaves open

    @classmethod
    def of(cls, problem: Problem, fit: Fit, rows: Ints) -> "PairsFromFit | None":
        """For pairs among ``rows``. None if this fit is no guide to those without a pair."""
        eta = fit.predictor(problem)
        anchor = anchor_at(replace(problem, X=problem.X.copy(order="F")), fit, eta, None)
        if anchor is None or not (anchor.is_convex or len(eta) - 2 >= ROWS_FOR_ONE_MAXIMUM):
            return None
        is_exceptional = is_unseen = fit.basis.unseen(problem.X)
        if (classes := anchor.separated_class) is not None:
            # Without the only row that leaves in its direction, the others may leave differently.
            is_alone = (classes >= 0) & (np.bincount(classes + 1)[classes + 1] == 1)
            is_exceptional, directions = is_unseen | is_alone, fit.directions(problem.X)
            eta = np.where(directions, directions * _INFINITE, eta)
        return cls(problem, fit, Influence(anchor, rows, is_exceptional), eta, is_unseen)

    def orders(self, pairs: Ints, workers: Workers) -> Floats:
        """The order of each of ``pairs``, which is (count, 2), or NaN if it needs its own fit."""
        orders = proved_orders(self.influence, self.predictors, pairs, workers)
        first, second = pairs.T
        at_one_limit = np.abs(self.predictors[first] + self.predictors[second]) == 2 * _INFINITE
        if len(places := np.flatnonzero(at_one_limit & ~np.isnan(orders))):
            # Neither row has a say in the finite coefficients, so this fit is the pair's own.
            gaps = gaps_under(self.fit, self.problem, first[places], second[places])
            is_close = (gaps != 0) & (np.abs(gaps) < CLOSE)
            orders[places] = np.where(is_close, np.nan, order_of(gaps))
        is_left = np.isnan(orders) & ~at_one_limit & ~self.is_unseen[pairs].any(axis=1)
        if len(places := np.flatnonzero(is_left)):
            gaps = self._solved_gaps(pairs[places], workers, is_precise=False)
            if (is_close := np.abs(gaps) < CLOSE).any():
                gaps[is_close] = self._solved_gaps(
                    pairs[places[is_close]], workers, is_precise=True
                )
            orders[places] = order_of(gaps)
        return orders

    def _solved_gaps(self, pairs: Ints, workers: Workers, *, is_precise: bool) -> Floats:
        """By batched Newton, or NaN where that does not converge."""
        anchor, gaps = self.influence.anchor, np.empty(len(pairs))
        splits = LeftOutPairs(len(anchor.y), pairs)
        for part in chunks(len(pairs), _DISPLACEMENTS_AT_ONCE // (len(anchor.Z) + 1)):
            which, (first, second) = np.arange(part.start, part.stop), pairs[part].T
            fits = solve_splits(anchor, splits, which, workers, is_precise=is_precise)
            moves = row_dots((anchor.Z[:, first] - anchor.Z[:, second]).T, fits.D.T)
            moves[~fits.solved] = np.nan
            gaps[part] = self.predictors[first] - self.predictors[second] + moves
        return gaps
