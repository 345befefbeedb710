"""Newton's method on many splits at once, each with its own Hessian, from lambda to lambda.

It has no step halving. A split that does not converge, or whose predictions the optimality
conditions do not pin down, is left unsolved.
"""

from collections.abc import Iterator

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._families import Family
from cvglm._glm.penalised.centred import Centred
from cvglm._glm.penalised.hessians import Hessians
from cvglm._glm.penalised.homotopy import follow_path
from cvglm._glm.penalised.net import EXCLUDED, ElasticNet, Strengths
from cvglm._glm.penalised.quadratic import minimise
from cvglm._glm.penalised.spreads import training_spreads
from cvglm._glm.penalised.sums import TrainingSums
from cvglm._glm.penalised.ties import damped_shares, least_norm, usable_columns
from cvglm._splits.splits import Splits

# A fit is done when the move still to come is below this, in linear ranges. On few rows that is a
# rough estimate, and more steps cost little. On many, steps shrink at a steady rate.
_TOLERANCE, _TOLERANCE_ON_MANY_ROWS, _MANY_ROWS = 2e-9, 3e-8, 2000
RATIO_MARGIN = 3.0  # the next step shrinks by at most this many times the ratio of the last two
_MOST_STEPS = 25
_LONGEST_MOVE = 2.0  # in linear ranges: Newton's step is cut to this
_STALE_MOVE = 0.05  # a Hessian is made again once its fit has moved this far
_SLOW_RATIO = 0.1  # or once its steps shrink no faster than this
# With more than this share of a solve decided by the damping, the face has an eigenvalue below
# about 1e-6, and the rounding of its Hessian could show in a prediction.
_MOST_DAMPED = 3e-7
_RIDGE_THAT_CONDITIONS = 1e-5  # as a share of a Hessian's diagonal


def tolerance(family: Family, rows: int) -> float:
    """A linear model's steps are cheap, and near the edge of a bounded one they are unsteady."""
    is_steady = rows >= _MANY_ROWS and not (family.is_linear or family.is_bounded)
    return _TOLERANCE_ON_MANY_ROWS if is_steady else _TOLERANCE


class Together:
    """Fit 0 is on all rows, and the others are the splits ``which``.

    ``beta`` has the latest fits, on the centred columns.
    """

    def __init__(
        self,
        design: Centred,
        net: ElasticNet,
        aliased: Ints,
        splits: Splits,
        which: Ints,
        start: Floats,
    ) -> None:
        """``aliased`` are free columns that stay at zero. ``start`` is (p,)."""
        self.design, self.net = design, net
        self.sums = TrainingSums.of(design, splits, which)
        self._fits = np.arange(1 + len(which))
        spreads, self._is_sound = training_spreads(design, self.sums, splits, which)
        self._sizes = net.sizes(spreads[0, :-1])
        self.strengths = net.strengths(spreads[:, :-1], spreads[:, -1:])
        self.strengths.l1[:, aliased] = EXCLUDED
        self.beta = np.where(self.strengths.is_excluded, 0.0, start)
        self._is_linear = design.problem.family.is_linear
        self._tolerance = tolerance(design.problem.family, splits.n)
        self._hessians: Hessians | None = None
        self._hessians_at = self.beta  # where they were made
        self._slopes: Floats | None = None  # at ``beta``, without the penalty
        if not self._is_linear:
            rows = design.watched_rows
            self._watched = (design.Z.take(rows, axis=1), design.offset[rows])
        random = np.random.default_rng(0).random((len(self._sizes), 1)) - 0.5
        self._any_direction = random * np.sqrt(self.sums.mean_squares[0, :-1, None])

    def restart(self, fits: Ints, beta: Floats) -> None:
        """Go on from (p,) or (len(fits), p) coefficients."""
        self.beta[fits] = np.where(self.strengths.is_excluded[fits], 0.0, beta)
        self._slopes = None

    def follow(self, lambdas: Floats) -> Iterator[Floats]:
        """Certified fits at the first of ``lambdas``, if this is a linear lasso."""
        if not (self._is_linear and self.net.l1_ratio == 1 and self._is_sound.all()):
            return
        zero = np.zeros(self.beta.shape)
        hessians = self.sums.hessians(zero, self._fits, is_shared=True)
        slopes = self.sums.slopes(zero, self._fits)
        for beta in follow_path(hessians, slopes, self.strengths.l1, lambdas):
            self.beta = beta
            yield beta.copy()

    def solve(self, lam: float) -> Bools:
        """Move the fits to this lambda, and say which are certified."""
        strengths = self.strengths.times(lam)
        step = self._solve_linear if self._is_linear else self._solve_by_newton
        slopes, is_solved = step(strengths)
        is_solved &= self._is_sound
        return is_solved & self._is_determined(strengths, slopes, is_solved)

    def _solve_linear(self, strengths: Strengths) -> tuple[Floats, Bools]:
        """One step is exact but for the damping, and a second removes what that left."""
        fits = self._fits
        if self._hessians is None:
            self._hessians = self.sums.hessians(self.beta, fits, is_shared=True)
        hessians = self._hessians.with_ridges(strengths.l2)
        for _ in range(2):
            slopes = self.sums.slopes(self.beta, fits) - strengths.l2 * self.beta
            self.beta, slopes, is_found = minimise(hessians, self.beta, slopes, strengths.l1)
        return slopes, is_found

    def _solve_by_newton(self, strengths: Strengths) -> tuple[Floats, Bools]:
        if self._hessians is not None and self._slopes is not None:
            # The last lambda's quadratics predict this one's fits, with no pass over the rows.
            hessians = self._hessians.with_ridges(strengths.l2)
            slopes = self._slopes - strengths.l2 * self.beta
            minima = minimise(hessians, self.beta, slopes, strengths.l1)
            if self.sums.has_costly_passes:
                # What the quadratic misses on all rows, it misses about as much in every split.
                missed = self.sums.slopes(minima.beta[:1], self._fits[:1]) - minima.slopes[:1]
                slopes = minima.slopes + missed - strengths.l2[:1] * minima.beta[:1]
                minima = minimise(hessians, minima.beta, slopes, strengths.l1)
            self.beta, _ = self._capped(self.beta, minima.beta)
        fits, is_solved = self._fits, np.zeros(len(self._fits), dtype=bool)
        if self._hessians is None or not self._drifts(fits).max() < _STALE_MOVE:
            self._hessians = self.sums.hessians(self.beta, fits, is_shared=True)
            self._hessians_at = self.beta.copy()
        hessians, drifts = self._hessians, self._drifts(fits)
        final_slopes, last_moves = np.zeros(self.beta.shape), np.zeros(len(fits))
        for _ in range(_MOST_STEPS):
            beta, own = self.beta[fits], strengths[fits]
            slopes = self.sums.slopes(beta, fits) - own.l2 * beta
            minima = minimise(hessians.with_ridges(own.l2), beta, slopes, own.l1)
            self.beta[fits], moves = self._capped(beta, minima.beta)
            final_slopes[fits], drifts = minima.slopes, drifts + moves
            # A first step has no ratio to go by, and its Hessian may be that of a nearby fit.
            ratios = np.where(last_moves > 0, moves / last_moves, np.nan)
            rates = np.where(last_moves > 0, RATIO_MARGIN * ratios, 1.0)
            is_done = minima.is_found & (moves * np.minimum(rates, 1) < self._tolerance)
            is_solved[fits] = is_done
            goes_on = minima.is_found & ~is_done & np.isfinite(moves)
            if not goes_on.any():
                break
            fits, last_moves, drifts = fits[goes_on], moves[goes_on], drifts[goes_on]
            if np.any(ratios[goes_on] > _SLOW_RATIO) or drifts.max() > 4 * _STALE_MOVE:
                hessians = self.sums.hessians(self.beta[fits], fits, is_shared=False)
                drifts[:] = last_moves[:] = 0
            elif not goes_on.all():
                hessians = hessians[goes_on]
        self._slopes = final_slopes + strengths.l2 * self.beta
        return final_slopes, is_solved

    def _moves(self, beta: Floats, after: Floats) -> Floats:
        """(B,): the largest change in a predictor, in linear ranges."""
        Z, offset = self._watched
        ranges = self.design.problem.family.linear_range(beta @ Z + offset)
        return np.abs((after - beta) @ Z / ranges).max(axis=1)

    def _drifts(self, fits: Ints) -> Floats:
        return self._moves(self._hessians_at[fits], self.beta[fits])

    def _capped(self, beta: Floats, after: Floats) -> tuple[Floats, Floats]:
        moves = self._moves(beta, after)
        longest = 0.5 if self.design.problem.family.is_bounded else _LONGEST_MOVE
        if (is_long := moves > longest).any():
            shares = longest / moves[:, None]
            after = np.where(is_long[:, None], beta + shares * (after - beta), after)
        return after, moves

    def _is_determined(self, strengths: Strengths, slopes: Floats, is_solved: Bools) -> Bools:
        """Whether all solutions agree at every row. Of those on all rows, it takes the least."""
        assert self._hessians is not None
        hessians = self._hessians.with_ridges(strengths.l2)
        is_loose = strengths.l2 <= _RIDGE_THAT_CONDITIONS * hessians.diagonals
        faces = usable_columns(self.beta, slopes, strengths.l1)
        if (faces & is_loose).sum(axis=1).max() <= 1:
            return is_solved
        probes = np.hstack([self.sums.probes, self._any_direction])
        shares = damped_shares(
            hessians, faces, np.broadcast_to(probes, (len(faces), *probes.shape))
        )
        is_determined = shares[:, :-1].max(axis=1) < _MOST_DAMPED
        if is_solved[0] and is_determined[0] and shares[0, -1] > _MOST_DAMPED:
            usable = np.flatnonzero(faces[0])
            cross = hessians[self._fits[:1]].on_columns(usable[None])[0]
            signs, sizes = np.sign(slopes[0, usable]), self._sizes[usable]
            if strengths.l2.any():  # too small a ridge to say how dependent columns share
                is_determined[0] = False
            else:
                self.beta[0, usable] = least_norm(cross, self.beta[0, usable], signs, sizes)
        return is_determined
