"""Orders given pairs from one fit, each by the cheapest method that can certify it."""

from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Workers
from cvglm._glm.dispatch import fit_model
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.anchor import anchor_at
from cvglm._glm.shortcuts.pairs.bound import Influence
from cvglm._glm.shortcuts.pairs.iterate import iterated_orders
from cvglm._glm.shortcuts.pairs.order import CLOSE, gaps_under, order_of
from cvglm._glm.shortcuts.pairs.refine import proved_orders
from cvglm._glm.single import Fit, Status
from cvglm._glm.tolerances import ROWS_FOR_ONE_MAXIMUM

_INFINITE = 1e100  # stands for a separated row's predictor, and can be multiplied by zero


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
        if anchor.separated is not None:
            is_exceptional = is_unseen | anchor.separated.unsettled_in_pairs()
            directions = fit.directions(problem.X)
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
        if is_left.any():
            anchor = self.influence.anchor
            orders[is_left] = iterated_orders(anchor, self.predictors, pairs[is_left], workers)
        return orders

    def without(self, row: int, partners: Ints) -> "PairsFromFit | None":
        """For the pairs of one row, from the fit without it, in which it has no weight."""
        training = np.arange(len(self.predictors)) != row
        problem = replace(self.problem, weights=self.problem.weights * training)
        return PairsFromFit.of(problem, self._refit(problem, training), np.append(partners, row))

    def _refit(self, problem: Problem, training: Bools) -> Fit:
        anchor, fit = self.influence.anchor, self.fit
        # Where there may be several maxima, only a cold start is sure to find the one R would.
        if not anchor.is_convex:
            return fit_model(problem, training)
        if fit.finite is None:
            return fit_model(problem, training, start=fit)
        # Finding the separated rows takes many iterations. They are the same as before if the
        # others still have a maximum, and leave the same directions free for them.
        stays = anchor.weights > 0
        if stays[~training].all():
            finite = fit_model(problem, training & stays, start=fit.finite)
            old, new = fit.finite.basis, finite.basis
            if finite.status == Status.CONVERGED and np.array_equal(old.kept, new.kept):
                return replace(fit, finite=finite)
        return fit_model(problem, training)
