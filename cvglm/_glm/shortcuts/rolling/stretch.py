"""Solves one stretch of windows from one anchor."""

from dataclasses import replace

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.anchor import Anchor, anchor_at
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.shortcuts.newton import converge
from cvglm._glm.shortcuts.passes import DenseCounts, ExactRows
from cvglm._glm.shortcuts.rolling.polynomial import ScorePolynomial
from cvglm._glm.shortcuts.rolling.running import RunningSums, WindowHessians
from cvglm._glm.shortcuts.taylor import BOUND_TOLERANCE
from cvglm._glm.single import Fit
from cvglm._splits.windows import Windows

_EDGE_ROWS = 320  # of a block: only some of its windows train on them, so they are taken one by one
_POLYNOMIAL_PASSES = 12


def local_anchor(
    problem: Problem, fit: Fit, fitted: Bools, windows: Windows
) -> tuple[Anchor, Bools] | None:
    """The anchor at a fit of the ``fitted`` rows, and which windows it can serve.

    The other rows may be beyond it: a new level, an invalid mean, or a success where it is certain
    of failure. Such a row is given no weight, and a window that needs it is not served.
    """
    eta, directions = fit.predictor(problem), fit.directions(problem.X)
    is_off_span = (fit.finite or fit).basis.unseen(problem.X) & (directions == 0)
    is_off_span |= fit.basis.unseen(problem.X)
    contradicts_limit = (directions != 0) & (fit.family.escape_directions(problem.y) != directions)
    is_invalid = ~(fit.family.is_valid(eta) & np.isfinite(fit.family.score(problem.y, eta)))
    is_barred = (is_off_span | contradicts_limit | is_invalid) & (problem.weights > 0)
    usable = replace(problem, weights=np.where(is_barred, 0.0, problem.weights))
    anchor = anchor_at(usable, fit, eta, None, fitted)
    if anchor is None or not len(anchor.Z):
        return None
    is_served = anchor.is_guide_for(windows) & (windows.training_sums(is_barred) == 0)
    is_served &= _largest_held_out(windows, is_off_span) == 0
    return anchor, is_served


def _largest_held_out(windows: Windows, values: Floats) -> Floats:
    return np.maximum.reduceat(windows.at_entries(values), windows.first_entries)


def solve_stretch(
    anchor: Anchor, windows: Windows, wanted: Bools, degree: int | None
) -> tuple[SplitFits, Floats]:
    """With a ``degree``, the rows are expanded, and visited only where the bound then fails.

    Returns also each window's bound, as a multiple of what is allowed.
    """
    bounds = np.zeros(windows.count)
    p, is_linear = len(anchor.Z), anchor.family.is_linear
    D, solved = np.zeros((p, windows.count)), np.zeros(windows.count, dtype=bool)
    sensitivity = _largest_held_out(windows, anchor.sensitivity)
    sensitivity = np.maximum(sensitivity, anchor.typical_sensitivity)
    polynomial = None if degree is None else ScorePolynomial(anchor, degree)
    from_starts, from_stops = RunningSums(anchor), RunningSums(anchor)
    size = max(16, 2 * TILE // p**2)
    for block in chunks(windows.count, size if is_linear else _block_size(windows, size)):
        starts, stops = windows.starts[block], windows.stops[block]
        to_starts, to_stops = from_starts.before(starts), from_stops.before(stops)
        hessians = WindowHessians(anchor, to_starts, to_stops, sensitivity[block])
        if anchor.constraints is not None:
            hessians.constrain(*anchor.constraints.of(np.arange(block.start, block.stop)))
        if is_linear:
            D[:, block], solved[block] = hessians.first_step, hessians.is_safe & wanted[block]
        else:
            own = _Block(anchor, starts, stops, hessians)
            D[:, block], solved[block], bounds[block] = own.solve(wanted[block], polynomial)
    D[:, ~solved] = 0
    which = np.arange(windows.count)
    return SplitFits(anchor.family, anchor.Z, anchor.eta, which, solved, D), bounds


def _block_size(windows: Windows, most: int) -> int:
    edge_rows_per_split = (np.ptp(windows.stops) + np.ptp(windows.starts)) / windows.count
    most = min(most, max(32, int(_EDGE_ROWS / max(edge_rows_per_split, 1))))
    return -(-windows.count // -(-windows.count // most))  # blocks of even size


class _Block:
    """Windows that all train on some shared rows, and differ at the edges on either side."""

    def __init__(self, anchor: Anchor, starts: Ints, stops: Ints, hessians: WindowHessians) -> None:
        self._anchor, self._hessians = anchor, hessians
        self._shared = slice(int(starts[-1]), int(max(stops[0], starts[-1])))
        edges = np.r_[starts[0] : self._shared.start, self._shared.stop : stops[-1]]
        self._edges = edges[anchor.weights[edges] > 0]
        self._starts, self._stops = starts[:, None], stops[:, None]
        self._trains_on_edge = self._trains_on(self._edges)

    def _trains_on(self, rows: Ints) -> Bools:
        """(B, rows)"""
        return (rows >= self._starts) & (rows < self._stops)

    def solve(
        self, wanted: Bools, polynomial: ScorePolynomial | None
    ) -> tuple[Floats, Bools, Floats]:
        if polynomial is None:
            return *self._by_passes(wanted, None), np.zeros(len(wanted))
        anchor, hessians = self._anchor, self._hessians
        polynomial.move_to(self._shared)
        outlying = polynomial.outlying
        trains_on_outlying = self._trains_on(outlying.rows)

        def steps(D: Floats, places: Ints | slice) -> Floats:
            higher_terms = polynomial.at(D, self._edges, self._trains_on_edge[places])
            if len(outlying.rows):
                higher_terms += outlying.higher_terms(D, trains_on_outlying[places])
            return hessians.first_step[:, places] - D + hessians.solve(higher_terms, places)

        D, converged = converge(anchor, hessians, steps, wanted, passes=_POLYNOMIAL_PASSES)
        error = polynomial.error(D) * hessians.sensitivity * hessians.amplification
        bound = error / (BOUND_TOLERANCE * anchor.residual_size)
        solved = converged & (bound <= 1)
        if (left := wanted & ~solved).any():
            start = np.where(converged & np.isfinite(error), D, np.nan)
            closer, converged = self._by_passes(left, start)
            D, solved = np.where(converged, closer, D), solved | converged
        return D, solved, np.where(wanted, np.nan_to_num(bound, nan=np.inf), 0)

    def _by_passes(self, wanted: Bools, start: Floats | None) -> tuple[Floats, Bools]:
        anchor = self._anchor
        shared = ExactRows.select(anchor, self._shared, anchor.Z[:, self._shared])
        edges = ExactRows.select(anchor, self._edges, anchor.Z.take(self._edges, axis=1))

        def steps(D: Floats, places: Ints | slice) -> Floats:
            scores = shared.gradients(D, None)
            scores += edges.gradients(D, DenseCounts(self._trains_on_edge[places]))
            return self._hessians.solve(scores - anchor.penalty_gradient_at(D), places)

        return converge(anchor, self._hessians, steps, wanted, start)
