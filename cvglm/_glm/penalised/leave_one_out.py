"""Every leave-one-out fold at one lambda, from the fit on all rows at that lambda.

Each fold standardises by its own rows, which only changes the strength of the penalty on each
column. It steps on expanded slopes, and then on exact ones unless a bound shows that it is there.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._glm.penalised.centred import Centred
from cvglm._glm.penalised.downdate import Downdates, column_dots, of_folds
from cvglm._glm.penalised.expansion import Neighbourhood
from cvglm._glm.penalised.net import EXCLUDED, ElasticNet, Strengths, means_and_spreads
from cvglm._glm.penalised.spreads import have_usual_sizes
from cvglm._glm.penalised.together import RATIO_MARGIN, tolerance
from cvglm._glm.penalised.whitened import Whitened
from cvglm._glm.shortcuts.taylor import BOUND_TOLERANCE, RANGE

# A fold must keep this share of each column's variance, and of the Hessian in every direction.
# Otherwise what is left by subtracting its row has few digits, or its solutions may differ.
_LEAST_SHARE = 1e-3
_MOST_STEPS = 15
_FEWEST_IN_BLOCK = 256

Slopes = Callable[[Ints, Floats, Floats], Floats]


class _Block(NamedTuple):
    """Some folds, with what does not change with lambda."""

    rows: Ints  # (B,): that they leave out
    Z: Floats  # (p, B) as are the next two: those rows
    l1: Floats  # at a lambda of 1
    l2: Floats

    def of(self, folds: Ints) -> "_Block":
        return _Block(*(of_folds(own, folds) for own in self))


class LeaveOneOut:
    def __init__(self, design: Centred, net: ElasticNet, aliased: Ints, rows: Ints) -> None:
        """``rows`` are those that the folds leave out."""
        problem, self._design, self._rows = design.problem, design, rows
        self._weights = problem.weights / problem.weights.sum()
        spreads, self._is_sound = self._spreads(design.Z.T, is_centred=True)
        response = np.ones((len(rows), 1))
        if problem.family.is_linear:
            residuals = (problem.y - design.offset)[:, None]
            response, keeps = self._spreads(residuals, is_centred=problem.intercept is not None)
            self._is_sound &= keeps
        self._parts = list(chunks(len(rows), max(_FEWEST_IN_BLOCK, TILE // 2 // len(design.Z))))
        self._blocks = []
        for part in self._parts:
            totals = 1 - self._weights[rows[part], None]
            own = net.strengths(spreads[part], response[part]).times(totals)
            own.l1[:, aliased] = EXCLUDED
            Z = design.Z.take(rows[part], axis=1)
            self._blocks.append(_Block(rows[part], Z, own.l1.T.copy(), own.l2.T.copy()))

    def _spreads(self, X: Floats, *, is_centred: bool) -> tuple[Floats, Bools]:
        """(B, columns): the standard deviations without each row, and whether they are sound."""
        means, spreads = means_and_spreads(X, self._weights)
        shares = self._weights[self._rows, None]
        if is_centred:
            squares, lost = spreads**2, shares / (1 - shares) * (X[self._rows] - means) ** 2
        else:
            squares, lost = spreads**2 + means**2, shares * X[self._rows] ** 2
        lost[:, squares == 0] = 0
        is_sound = np.all(lost <= (1 - _LEAST_SHARE) * squares, axis=1)
        is_sound &= have_usual_sizes(spreads[None])
        return np.sqrt(np.abs(squares - lost) / (1 - shares)), is_sound

    def solve(
        self, lam: float, beta: Floats, whole: Strengths, workers: Workers
    ) -> tuple[Floats, Bools]:
        """(B, p) coefficients, and which are certified. ``beta`` and ``whole`` are on all rows."""
        design, problem = self._design, self._design.problem
        eta = beta @ design.Z + design.offset
        near = Neighbourhood(problem.family, design.Z, problem.y, self._weights, eta)
        anchor, fits = Whitened(near, beta, whole), np.empty((len(beta), len(self._rows)))
        fits[:] = beta[:, None]
        is_solved = self._weights[self._rows] == 0  # without a weightless row, nothing changes
        if not (self._is_sound.any() and np.isfinite(near.hessian).all()):
            return fits.T, is_solved
        is_wanted = ~is_solved & self._is_sound & (anchor.leverages[self._rows] < 1 - _LEAST_SHARE)
        places = [np.flatnonzero(is_wanted[part]) for part in self._parts]
        tasks = [block.of(own) for block, own in zip(self._blocks, places, strict=True)]
        answers = workers.map(_solve_block, (anchor, lam), tasks, Stage.MOMENTS)
        for part, own, answer in zip(self._parts, places, answers, strict=True):
            where = part if len(own) == part.stop - part.start else own + part.start
            fits[:, where], is_solved[where] = answer
        return fits.T, is_solved


def _solve_block(shared: tuple[Whitened, float], block: _Block) -> tuple[Floats, Bools]:
    folds, near = _Folds(*shared, block), shared[0].near
    every, is_solved = np.arange(len(block.rows)), np.zeros(len(block.rows), dtype=bool)
    if near.family.is_linear or not len(every):
        return folds.beta, folds.converge(near.first_order, every)
    folds.step(near.first_order, every)
    if near.is_worth_expanding:
        folds.step(near.second_order, every)
        if (is_near := folds.is_within_bound()).any():
            is_solved = folds.converge(near.second_order, every[is_near]) & folds.is_within_bound()
    return folds.beta, is_solved | folds.converge(near.exact, every[~is_solved])


class _Folds:
    """A block of folds on their way from the fit on all rows. ``beta`` is (p, B)."""

    def __init__(self, anchor: Whitened, lam: float, block: _Block) -> None:
        rows, ridges = block.rows, anchor.strengths.l2[:, None]
        self._anchor, self._rows, self._has_ridge = anchor, rows, bool(ridges.any())
        l2 = lam * block.l2 if self._has_ridge else block.l2
        self._block = block._replace(l1=np.minimum(lam * block.l1, EXCLUDED), l2=l2)
        self.beta = np.repeat(anchor.beta[:, None], len(rows), axis=1)
        removed = block.Z * np.sqrt(anchor.near.derivatives[1][rows])
        self._downdates = Downdates(anchor.elimination, removed)
        self._rests = 1 - anchor.leverages[rows]
        # How far the Hessian that the steps use is from a fold's own, apart from its displacement.
        self._mismatches = np.full(len(rows), anchor.least_rate)
        if self._has_ridge:
            gaps = np.abs(l2 - ridges)
            largest = (gaps / np.where(ridges > 0, ridges, np.inf)).max(axis=0)
            self._mismatches += np.minimum(largest, anchor.inverse_diagonal @ gaps)

    def step(self, slopes_of: Slopes, folds: Ints) -> Floats:
        """Take one step, and give it."""
        beta, own = of_folds(self.beta, folds), self._block.of(folds)
        slopes = slopes_of(own.rows, own.Z, beta - self._anchor.beta[:, None])
        if self._has_ridge:
            slopes -= own.l2 * beta
        steps = self._downdates.steps(folds, beta, slopes, own.l1)
        self.beta[:, slice(None) if beta is self.beta else folds] += steps
        return steps

    def converge(self, slopes_of: Slopes, folds: Ints) -> Bools:
        """(B,): those of ``folds`` whose left-out row has under the tolerance still to move."""
        anchor, is_solved = self._anchor, np.zeros(len(self._rows), dtype=bool)
        last, allowed = np.zeros(len(folds)), tolerance(anchor.near.family, len(anchor.near.y))
        for _ in range(_MOST_STEPS):
            if not len(folds):
                break
            sizes, rates = anchor.lengths(self.step(slopes_of, folds)), self._mismatches[folds]
            if not anchor.near.family.is_linear:  # a row's curvature changes by about its move
                moved = anchor.lengths(of_folds(self.beta, folds) - anchor.beta[:, None])
                rates = rates + moved * anchor.most_sensitive
            rates = np.fmin(rates / self._rests[folds], RATIO_MARGIN * sizes / last)
            moves = sizes * anchor.sensitivities[self._rows[folds]]
            is_done = moves * np.minimum(rates, 1) < allowed * np.maximum(1 - rates, 0.01)
            is_solved[folds] = is_done
            goes_on = ~is_done & ((sizes < last) | (last == 0)) & np.isfinite(sizes)
            folds, last = folds[goes_on], sizes[goes_on]
        return is_solved

    def is_within_bound(self) -> Bools:
        """(B,): whether what the expansion leaves out cannot show at the left-out row."""
        anchor = self._anchor
        D = self.beta - anchor.beta[:, None]
        sizes = anchor.lengths(D)
        bounds = anchor.sensitivities[self._rows] * sizes * column_dots(D, anchor.remainder @ D)
        return (bounds < BOUND_TOLERANCE * self._rests) & (sizes * anchor.most_sensitive < RANGE)
