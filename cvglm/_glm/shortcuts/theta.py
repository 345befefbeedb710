"""Many splits of the negative binomial, each with its own estimate of the dispersion.

The work is in ``alpha = 1 / theta``, in which the likelihood is smooth down to the Poisson at zero.
All splits are solved at a few fixed alphas. A split's displacement and its score for alpha are
analytic in alpha, so Chebyshev interpolation over the narrow range that the splits' alphas cover is
exact to rounding, and each split is read off at the root of its own score.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.polynomial import chebyshev

from cvglm._common.arrays import Bools, Floats, Ints, chunks
from cvglm._common.workers import Workers
from cvglm._families.variances import NegativeBinomial
from cvglm._glm.linalg import column_norms
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts import totals
from cvglm._glm.shortcuts.anchor import Anchor, anchor_at
from cvglm._glm.shortcuts.batch import solve_splits
from cvglm._glm.shortcuts.fits import Limit, SplitFits
from cvglm._glm.shortcuts.taylor import BOUND_TOLERANCE
from cvglm._glm.single import Fit
from cvglm._glm.theta import fit_at_alpha
from cvglm._splits.splits import Splits

# Of the distance from alpha to the likelihood's nearest pole. Interpolation slows towards the pole.
_WIDEST = 0.3
_INTERPOLATION_ERROR = 1e-9  # relative; it sets the number of nodes
_ROOT_TOLERANCE = 1e-7  # on Newton's last step, with the range as [-1, 1]
_SHORT_MOVE = 0.01  # in linear ranges: single precision leaves an error below 1e-9 in such a move
_FEW_SPLITS = 4  # these are quicker to fit one by one than at every node


@dataclass(frozen=True)
class _Range:
    low: float
    high: float
    node_count: int
    decay: float  # the factor by which the terms of a series are expected to fall
    score_tolerance: float  # an error in a score that moves its root by a negligible amount

    def at(self, points: Floats) -> Floats:
        """The alphas at these points of [-1, 1]."""
        return self.low + (self.high - self.low) * (points + 1) / 2

    def next_term(self, before_last: Floats, last: Floats) -> Floats:
        """The size of the first term that a series leaves out, judged from its last two."""
        return last * np.clip(last / (before_last + 1e-300), self.decay, 1)


@dataclass(frozen=True)
class _Centre:
    """The little that is needed of the anchor at the fit on all rows."""

    beta: Floats
    unwhitening: Floats  # from a change in beta to a displacement
    sensitivity: float  # the largest of any row


@dataclass(frozen=True)
class _Node:
    """The splits' fits at one alpha. Several are kept, so they take as little room as they can."""

    beta: Floats  # (p,) of the anchor there
    whitening: Floats
    scores: Floats  # (B,) for alpha
    solved: Bools
    limits: dict[int, Limit]
    rounded: Floats  # (p, B): the displacements in single precision
    long_places: Ints
    long: Floats  # (p, len(long_places)): those for which that is too coarse

    def displacements(self, block: slice, centre: _Centre) -> Floats:
        """Of these splits, from the fit on all rows."""
        D = self.rounded[:, block].astype(float)
        own = slice(*self.long_places.searchsorted((block.start, block.stop)))
        D[:, self.long_places[own] - block.start] = self.long[:, own]
        change = (self.beta - centre.beta)[:, None] + self.whitening @ D
        return centre.unwhitening @ change


def solve_splits_with_theta(
    problem: Problem, fit: Fit, leading: Ints | None, splits: Splits, which: Ints, workers: Workers
) -> SplitFits | None:
    solve = partial(solve_splits, splits=splits, which=which, workers=workers)
    return across_alphas(
        fit, partial(anchor_at_alpha, problem, fit, leading), solve, splits, which, workers
    )


def anchor_at_alpha(
    problem: Problem, fit: Fit, leading: Ints | None, alpha: float | None
) -> Anchor | None:
    """On a copy of the matrix. With None, it is at ``fit`` itself."""
    there = fit if alpha is None else fit_at_alpha(problem, alpha, leading, fit)
    spare = replace(problem, X=problem.X.copy(order="F"))
    return anchor_at(spare, there, there.predictor(problem), leading)


def across_alphas(
    fit: Fit,
    anchor_for: Callable[[float | None], Anchor | None],
    solve: Callable[[Anchor], SplitFits],
    splits: Splits,
    which: Ints,
    workers: Workers,
) -> SplitFits | None:
    """``anchor_for`` is as ``anchor_at_alpha``, and ``solve`` fits the splits at a fixed alpha."""
    # Where the likelihood has a second maximum in alpha, a split may prefer that one.
    if len(which) <= _FEW_SPLITS or fit.has_rival:
        return None
    if (anchor := anchor_for(None)) is None:
        return None
    alphas, rank = alpha_range(anchor, splits, which), len(anchor.Z)
    centre = _Centre(anchor.beta, np.linalg.inv(anchor.whitening), anchor.sensitivity.max())
    del anchor  # it is as large as the design, and quick to make again
    points, nodes = chebyshev.chebpts2(alphas.node_count), []
    for alpha in alphas.at(points):
        there = anchor_for(alpha)
        if there is None or len(there.Z) != rank:
            return None
        nodes.append(_node_at(there, solve(there), splits, alphas.score_tolerance, workers))
        del there
    D, roots = np.empty((rank, len(which))), np.empty(len(which))
    solved, limits = np.empty(len(which), dtype=bool), nodes[-1].limits
    for block in chunks(len(which)):
        D[:, block], roots[block], solved[block] = _at_roots(centre, alphas, nodes, block)
    del nodes
    anchor = anchor_for(None)
    assert anchor is not None
    return SplitFits(
        anchor.family,
        anchor.Z,
        anchor.eta,
        which,
        solved,
        D,
        limits,
        alphas.at(roots),
        anchor.whitening,
    )


def _node_at(
    anchor: Anchor, fits: SplitFits, splits: Splits, tolerance: float, workers: Workers
) -> _Node:
    scores = alpha_scores(anchor, fits, splits, tolerance, workers)
    moves = column_norms(fits.D) * anchor.sensitivity.max()
    long = np.flatnonzero(moves > _SHORT_MOVE * anchor.residual_size)
    rounded = fits.D.astype(np.float32)
    return _Node(
        anchor.beta,
        anchor.whitening,
        scores,
        fits.solved,
        fits.limits,
        rounded,
        long,
        fits.D[:, long],
    )


def _at_roots(
    centre: _Centre, alphas: _Range, nodes: list[_Node], block: slice
) -> tuple[Floats, Floats, Bools]:
    """For a block of splits: the displacements, the roots in [-1, 1], and which are certified."""
    path = [node.displacements(block, centre) for node in nodes]
    paths = np.tensordot(series_matrix(len(nodes)), path, 1)
    moves = np.linalg.norm(paths[[1, -2, -1]], axis=1) * centre.sensitivity
    scores = np.array([node.scores[block] for node in nodes])
    solved = np.all([node.solved[block] for node in nodes], axis=0)
    root, solved = certified_roots(alphas, scores, solved, moves)
    return np.where(solved, chebyshev.chebval(root, paths, tensor=False), 0), root, solved


def series_matrix(node_count: int) -> Floats:
    """From values at the nodes to the terms of their series."""
    return np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts2(node_count), node_count - 1))


def certified_roots(
    alphas: _Range, scores: Floats, solved: Bools, moves: Floats
) -> tuple[Floats, Bools]:
    """The root in [-1, 1] of each split's (nodes, B) ``scores``, and which are certified.

    ``moves`` are the sizes of the linear and the last two terms of its fit, in linear ranges.
    """
    series = series_matrix(len(scores)) @ scores
    root, has_root, slope = _roots(series)
    is_poisson = (scores[0] <= 0) & (alphas.low == 0)
    solved = solved & (is_poisson | has_root)
    root = np.where(is_poisson | ~solved, -1, root)
    # The series have not converged if an outlier bends the path. Then their last terms fall slowly.
    root_error = np.where(is_poisson, 0, alphas.next_term(*np.abs(series[-2:])) / np.abs(slope))
    error = alphas.next_term(*moves[1:]) + root_error * (moves[0] + alphas.decay)
    return root, solved & (error < BOUND_TOLERANCE)


def _roots(series: Floats) -> tuple[Floats, Bools, Floats]:
    """The root in [-1, 1] of each column's series, whether there is one, and the slope there."""
    root, slopes = np.zeros(series.shape[1]), chebyshev.chebder(series)
    for _ in range(8):
        value, slope = (chebyshev.chebval(root, own, tensor=False) for own in (series, slopes))
        step = value / np.abs(slope)  # uphill in the likelihood, whatever its curvature
        root = np.clip(root + step, -1, 1)
    return root, np.abs(step) < _ROOT_TOLERANCE, slope


def _variance(anchor: Anchor) -> NegativeBinomial:
    assert isinstance(anchor.family.variance, NegativeBinomial)
    return anchor.family.variance


def alpha_range(anchor: Anchor, splits: Splits, which: Ints) -> _Range:
    """Twice the range of the splits' one-step estimates of alpha."""
    alpha, mu = _variance(anchor).alpha, anchor.family.predict(anchor.eta)
    to_pole = alpha + 1 / max(mu.max(), anchor.y.max())
    here, nearby = (
        anchor.weights * anchor.family.with_alpha(value).alpha_score(anchor.y, anchor.eta)
        + anchor.weights * NegativeBinomial(value).alpha_score_of_counts(anchor.y)
        for value in (alpha, alpha + 1e-4 * to_pole)
    )
    information = abs(here.sum() - nearby.sum()) / (1e-4 * to_pole) + 1e-300
    trained_shares = splits.training_sizes[which] / splits.n
    shifts = splits.training_sums(here)[which] / (information * trained_shares * to_pole)
    down, up = np.clip([-2 * shifts.min(), 2 * shifts.max()], 1e-5, _WIDEST)
    low, high = max(0.0, alpha - down * to_pole), alpha + up * to_pole
    decay = (high - low) / to_pole / 3
    count = max(3, int(np.ceil(np.log(_INTERPOLATION_ERROR) / np.log(decay))))
    return _Range(low, high, count, decay, 1e-9 * np.sqrt(len(mu)) * information * to_pole)


def alpha_scores(
    anchor: Anchor, fits: SplitFits, splits: Splits, tolerance: float, workers: Workers
) -> Floats:
    """(B,): each split's score for alpha, over its training rows."""
    variance, y, weights = _variance(anchor), anchor.y, anchor.weights

    def of_means(rows: Ints | slice, eta: Floats) -> Floats:
        return weights[rows] * anchor.family.alpha_score(y[rows], eta)

    scores = totals.training_totals(fits, splits, of_means, tolerance, workers)
    of_counts = [weights[rows] * variance.alpha_score_of_counts(y[rows]) for rows in chunks(len(y))]
    scores += splits.training_sums(np.concatenate(of_counts))[fits.which]
    return scores
