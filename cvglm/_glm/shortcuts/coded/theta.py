"""The one-row folds of a coded negative binomial, each with its own estimate of the dispersion.

As in ``shortcuts.theta``, they are solved at a few fixed alphas. Every level moves with alpha, so
the fits are kept as they are, and whatever is read from them is interpolated.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import chebyshev

from cvglm._common.arrays import Floats, Ints
from cvglm._common.workers import Workers
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts import totals
from cvglm._glm.shortcuts.coded.anchor import CodedAnchor
from cvglm._glm.shortcuts.coded.fits import LevelFits
from cvglm._glm.shortcuts.coded.leave_one_out import solve_leave_one_out
from cvglm._glm.shortcuts.coded.levels import Membership
from cvglm._glm.shortcuts.taylor import RowFunction
from cvglm._glm.shortcuts.theta import alpha_range, alpha_scores, certified_roots, series_matrix
from cvglm._glm.single import Fit
from cvglm._glm.theta import fit_at_alpha
from cvglm._splits.splits import Splits


@dataclass(kw_only=True)
class InterpolatedFits(LevelFits):
    """Each fold's fit is a combination of its fits at the nodes. It has no displacement itself."""

    nodes: list[LevelFits]
    shares: Floats  # (nodes, B)

    def changes(self, places: Ints, columns: Ints | slice = slice(None)) -> Floats:
        changes = 0 * self.anchor.beta[columns, None]
        for node, shares in zip(self.nodes, self.shares[:, places], strict=True):
            of_anchor = (node.anchor.beta - self.anchor.beta)[columns, None]
            changes = changes + shares * (of_anchor + node.changes(places, columns))
        return changes


@totals.expanded_totals.register
def _expanded_totals(fits: InterpolatedFits, function: RowFunction) -> tuple[Floats, Floats]:
    own = [totals.expanded_totals(replace(node, kept=fits.kept), function) for node in fits.nodes]
    sums, bounds = np.transpose(own, (1, 0, 2))
    bounds = np.sum(np.abs(fits.shares) * bounds, axis=0)
    return np.sum(fits.shares * sums, axis=0), np.where(np.isnan(bounds), np.inf, bounds)


@totals.crossing_totals.register
def _crossing_totals(
    fits: InterpolatedFits, excess: RowFunction, gaps: Floats, places: Ints, *_: Floats
) -> Floats:
    """These are not smooth in alpha."""
    return totals.direct_totals(fits, excess, places, Workers())


def solve_with_theta(
    problem: Problem, fit: Fit, anchor: CodedAnchor, splits: Splits, which: Ints, workers: Workers
) -> InterpolatedFits | None:
    """``anchor`` is at ``fit``. None if some alpha gives no fit of the same kind."""
    alphas, nodes, scores = alpha_range(anchor, splits, which), [], []
    points = chebyshev.chebpts2(alphas.node_count)
    for alpha in alphas.at(points):
        own = fit_at_alpha(problem, alpha, None, fit)
        there = CodedAnchor.at(problem, own, own.predictor(problem))
        if there is None or not np.array_equal(there.weights, anchor.weights):
            return None
        nodes.append(solve_leave_one_out(there, splits, which, workers))
        scores.append(alpha_scores(there, nodes[-1], splits, alphas.score_tolerance, workers))
    to_series, last = series_matrix(len(points)), nodes[-1]
    held_out = np.array([node.held_out_eta for node in nodes])
    # The series must have converged for the held-out row, and for each row of the anchors.
    terms, ranges = to_series[[1, -2, -1]], anchor.linear_range
    of_anchors = np.abs(terms @ np.array([node.eta for node in nodes]) / ranges).max(axis=1)
    moves = np.maximum(np.abs(terms @ held_out) / ranges[last.left_out], of_anchors[:, None])
    solved = np.all([node.solved for node in nodes], axis=0)
    roots, solved = certified_roots(alphas, np.array(scores), solved, moves)
    shares = (chebyshev.chebvander(roots, len(points) - 1) @ to_series).T
    return InterpolatedFits(
        anchor.family,
        anchor.Z,
        anchor.eta,
        which,
        solved,
        np.empty((0, len(which))),
        last.limits,
        alphas.at(roots),
        membership=Membership(anchor),
        corrections=None,
        left_out=last.left_out,
        held_out_eta=np.sum(shares * held_out, axis=0),
        responses=last.responses,
        is_expanded=last.is_expanded,
        nodes=nodes,
        shares=shares,
    )
