"""The negative binomial with its dispersion estimated anew in each fold.

The work is in ``alpha = 1 / theta``, in which the likelihood is smooth down to the Poisson at zero.
"""

from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev

from cvglm._common.arrays import Floats, Ints
from cvglm._common.runner import Runner
from cvglm._families.variances import NegativeBinomial
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts import totals
from cvglm._glm.shortcuts.anchor import Anchor, anchor_at
from cvglm._glm.shortcuts.batch import solve_folds
from cvglm._glm.shortcuts.fits import FoldFits
from cvglm._glm.single import Fit
from cvglm._glm.theta import fit_at_alpha
from cvglm._splits.partition import Partition

_WIDEST = 0.3  # of the distance from alpha to the likelihood's nearest pole
_FEW_FOLDS = 4


def _spare(problem: Problem) -> Problem:
    return replace(problem, X=problem.X.copy(order="F"))


def solve_folds_with_theta(
    problem: Problem,
    fit: Fit,
    leading: Ints | None,
    partition: Partition,
    folds: Ints,
    runner: Runner,
) -> FoldFits | None:
    """Solve all folds at a few fixed alphas, and read each off at the root of its own score.

    A fold's fit and its score are analytic in alpha, so Chebyshev interpolation is exact to
    rounding over the narrow range that the folds' alphas cover.
    """
    anchor = anchor_at(_spare(problem), fit, leading) if len(folds) > _FEW_FOLDS else None
    if anchor is None:
        return None
    low, high, count, tolerance = _alpha_range(anchor, partition)
    nodes = chebyshev.chebpts2(count)
    displacements, scores, solved = [], [], np.ones(len(folds), dtype=bool)
    for alpha in low + (high - low) * (nodes + 1) / 2:
        there = anchor_at(_spare(problem), fit_at_alpha(problem, alpha, leading), leading)
        if there is None or there.Z.shape != anchor.Z.shape:
            return None
        fixed = solve_folds(there, partition, folds, runner)
        solved &= fixed.solved
        scores.append(_training_scores(there, fixed, partition, tolerance, runner))
        change = (there.beta - anchor.beta)[:, None] + there.whitening @ fixed.D
        displacements.append(np.linalg.inv(anchor.whitening) @ change)

    to_series = np.linalg.inv(chebyshev.chebvander(nodes, count - 1))
    series = to_series @ np.array(scores)
    root = np.zeros(len(folds))
    for _ in range(8):
        slope = chebyshev.chebval(root, chebyshev.chebder(series), tensor=False)
        step = chebyshev.chebval(root, series, tensor=False) / np.abs(slope)
        root = np.clip(root + step, -1, 1)
    is_poisson = (scores[0] <= 0) & (low == 0)
    solved &= is_poisson | (np.abs(step) < 1e-7)
    root = np.where(is_poisson | ~solved, -1, root)
    shares = chebyshev.chebvander(root, count - 1) @ to_series
    D = np.zeros_like(displacements[0])
    for share, displacement in zip(shares.T * solved, displacements, strict=True):
        D += share * displacement
    return FoldFits(anchor.family, anchor.Z, anchor.eta, folds, solved, fixed.separated & solved, D)


def _variance(anchor: Anchor) -> NegativeBinomial:
    assert isinstance(anchor.family.variance, NegativeBinomial)
    return anchor.family.variance


def _alpha_range(anchor: Anchor, partition: Partition) -> tuple[float, float, int, float]:
    """An interval for the folds' alphas, the nodes that it needs, and the score error allowed."""
    alpha, mu = _variance(anchor).alpha, anchor.family.predict(anchor.eta)
    pole = alpha + 1 / max(mu.max(), anchor.y.max())
    here, nearby = (
        anchor.weights
        * (variance.alpha_score(anchor.y, mu) + variance.alpha_score_of_counts(anchor.y))
        for variance in (NegativeBinomial(alpha), NegativeBinomial(alpha + 1e-4 * pole))
    )
    information = abs(here.sum() - nearby.sum()) / (1e-4 * pole) + 1e-300
    shifts = (here.sum() - np.bincount(partition.fold_of_row, here)) / information
    down, up = np.clip([-2 * shifts.min() / pole, 2 * shifts.max() / pole], 1e-5, _WIDEST)
    low, high = max(0.0, alpha - down * pole), alpha + up * pole
    count = int(np.ceil(np.log(1e-9) / np.log((high - low) / pole / 3)))
    return low, high, max(count, 3), 1e-9 * np.sqrt(len(mu)) * information * pole


def _training_scores(
    anchor: Anchor, fits: FoldFits, partition: Partition, tolerance: float, runner: Runner
) -> Floats:
    """Each fold's score for alpha, over its training rows."""
    variance, y, weights = _variance(anchor), anchor.y, anchor.weights

    def score(rows: Ints | slice, eta: Floats) -> Floats:
        return weights[rows] * variance.alpha_score(y[rows], fits.family.predict(eta))

    sums, bounds = np.zeros(len(fits.folds)), np.full(len(fits.folds), np.inf)
    if totals.is_worth_expanding(fits):
        sums, bounds = totals.expanded_totals(fits, score)
    loose = np.flatnonzero(bounds > tolerance)
    sums[loose] = totals.direct_totals(fits, score, loose, runner)
    own = weights * variance.alpha_score_of_counts(y)
    sums += own.sum()
    rows, eta = fits.held_out(partition)
    own[rows] += score(rows, eta)
    return sums - np.bincount(partition.fold_of_row, own)[fits.folds]
