"""Cuts a sequence of windows into stretches, and tries again where an anchor was no guide."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Workers
from cvglm._glm.dispatch import fit_model
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.shortcuts.rolling.polynomial import degree_for
from cvglm._glm.shortcuts.rolling.stretch import local_anchor, solve_stretch
from cvglm._glm.shortcuts.theta import across_alphas, anchor_at_alpha
from cvglm._glm.single import Fit
from cvglm._splits.windows import Windows

# From rows, and which of them a stretch's first split trains on, the problem on those rows.
ProblemOnRows = Callable[[Ints, Bools], Problem]
# A stretch's anchor and fits, and each window's bound as a multiple of what is allowed.
_Solved = tuple[Anchor, SplitFits, Floats]

_FEWEST_SPLITS = 3  # fewer are quicker to fit one by one
_EXACT_SPLITS = 192  # in a stretch without a polynomial: enough to pay for its anchor
FEWEST_EXPANDED = 48  # splits that a polynomial must serve to pay for its tensor
_PILOT_SPLITS = 8  # in a first stretch, which measures how fast the fit drifts
_ROWS_FOR_A_POLYNOMIAL = 1500  # on fewer, exact passes cost less than its upkeep
_THETAS = 6  # about how many values of theta a stretch is solved at
_SHARE_WITHIN_BOUND = 0.85  # the rest need exact passes, which cost less than more anchors would
# By degree: how far a typical predictor may move, in linear ranges, before the bound tends to fail.
_AFFORDABLE_MOVE = {3: 0.035, 4: 0.09}


@dataclass(frozen=True)
class Stretch:
    """Consecutive splits, solved on the rows that they use."""

    which: Ints  # among all the splits
    windows: Windows  # the same splits, on the problem's rows
    problem: Problem  # whose matrix has been overwritten
    fit: Fit
    fits: SplitFits
    # The squared move of a typical predictor for each row that changes, times the rows squared.
    drift: float = np.inf
    caution: float = 1.0  # how many times shorter than the drift suggests a stretch should be
    is_convex: bool = False  # only then is its fit a safe start for the next


def segments(windows: Windows, which: Ints) -> list[Ints]:
    """Parts for different workers. In each, the rows at most quadruple or turn over 16 times.

    That bounds the cancellation in running sums, so a linear model needs one anchor for each.
    """
    parts, stops = [], windows.stops[which]
    while len(which):
        size, is_sliding = windows.training_sizes[which[0]], windows.starts[which[-1]] > 0
        count = int(stops.searchsorted(stops[0] + size * (16 if is_sliding else 3), side="right"))
        parts.append(which[:count])
        which, stops = which[count:], stops[count:]
    return parts


def work_per_row(problem: Problem) -> float:
    """What each training row of each window costs, in the unit of ``Workers.expect``."""
    p, family = problem.X.shape[1], problem.family
    if family.is_linear or degree_for(p) == 4:
        return 0.0
    return (2 + p / 25) * (_THETAS if family.estimates_theta else 1)


def solve_windows(
    problem_on: ProblemOnRows, windows: Windows, which: Ints, workers: Workers, *, is_linear: bool
) -> Iterator[Stretch]:
    """Solve what can be solved of one segment."""
    pending, last = [which], None
    while pending:
        run = pending.pop()
        length, degree = (len(run), None) if is_linear else _plan(windows, run, last)
        pending += [run[length:]] * (len(run) - length >= _FEWEST_SPLITS)
        if length < _FEWEST_SPLITS:
            continue
        stretch = _solve(problem_on, windows, run[:length], degree, last, workers)
        if stretch is not None:
            yield (last := stretch)
        solved = np.zeros(length, dtype=bool) if stretch is None else stretch.fits.solved
        pending += _to_retry(run[:length], solved)


def _plan(windows: Windows, run: Ints, last: Stretch | None) -> tuple[int, int | None]:
    """How many of these splits the next anchor should serve, and by a polynomial of what degree."""
    size = int(windows.training_sizes[run[0]])
    changed = (windows.stops[run] + windows.starts[run]).astype(float)  # rows added and dropped
    changed -= changed[0]
    length = min(int(changed.searchsorted(size, side="right")), _EXACT_SPLITS)
    degree = degree_for(len(last.fits.Z)) if last and size >= _ROWS_FOR_A_POLYNOMIAL else None
    if last is None and size >= _ROWS_FOR_A_POLYNOMIAL:
        length = min(length, _PILOT_SPLITS)
    elif last is not None and degree is not None:
        # The anchor is in the middle, so the stretch reaches this far on either side.
        rows = min(2 * (_AFFORDABLE_MOVE[degree] * size) ** 2 / last.drift / last.caution, size)
        affordable = int(changed.searchsorted(rows, side="right"))
        length, degree = (affordable, degree) if affordable >= FEWEST_EXPANDED else (length, None)
    return -(-len(run) // -(-len(run) // length)), degree  # stretches of even length


def _drift(anchor: Anchor) -> float:
    squared_steps = anchor.score**2 * anchor.squared_norms
    return float(squared_steps.mean() * (anchor.typical_sensitivity * len(anchor.y)) ** 2) + 1e-300


def _solve(
    problem_on: ProblemOnRows,
    windows: Windows,
    which: Ints,
    degree: int | None,
    last: Stretch | None,
    workers: Workers,
) -> Stretch | None:
    rows, local = windows.excerpt(which)
    problem = problem_on(rows, local.training_mask(0))
    family, fitted = problem.family, np.ones(len(rows), dtype=bool)
    if family.is_linear:  # any anchor will do, and this one spans every window's rows
        fitted[local.stops[-1] :] = False
    elif not family.estimates_theta:
        fitted = local.training_mask(local.count // 2)
    if not problem.weights[fitted].any():
        return None
    has_start = last and last.is_convex and last.problem.X.shape[1] == problem.X.shape[1]
    fit = fit_model(problem, fitted, start=last.fit if last and has_start else None)
    if family.estimates_theta:
        found = _solve_with_theta(problem, fit, local, degree, workers)
    else:
        found = _solve_from_middle(problem, fit, fitted, local, degree)
    if found is None:
        return None
    anchor, fits, bounds = found
    caution = 1.0 if last is None else last.caution
    if degree is not None:
        # The bound grows with the stretch's length to the power (degree + 1) / 2.
        excess = np.quantile(bounds, _SHARE_WITHIN_BOUND, method="lower") ** (2 / (degree + 1))
        caution = float(np.clip(caution * np.clip(excess, 0.8, 2), 1, 100))
    drift = np.inf if family.is_linear else _drift(anchor)
    is_convex = anchor.is_convex and not family.estimates_theta
    return Stretch(which, local, problem, fit, fits, drift, caution, is_convex)


def _solve_from_middle(
    problem: Problem, fit: Fit, fitted: Bools, windows: Windows, degree: int | None
) -> _Solved | None:
    if (found := local_anchor(problem, fit, fitted, windows)) is None:
        return None
    anchor, is_served = found
    return anchor, *solve_stretch(anchor, windows, is_served, degree)


def _solve_with_theta(
    problem: Problem, fit: Fit, windows: Windows, degree: int | None, workers: Workers
) -> _Solved | None:
    """Each window is a change to the fit on all the stretch's rows, at each of several thetas."""
    if fit.basis.unseen(problem.X).any() or not len(fit.innermost.basis.kept):
        return None
    latest: list[tuple[Anchor, Floats]] = []

    def solve(anchor: Anchor) -> SplitFits:
        fits, bounds = solve_stretch(anchor, windows, anchor.is_guide_for(windows), degree)
        latest[:] = [(anchor, bounds)]
        return fits

    anchor_for = partial(anchor_at_alpha, problem, fit, None)
    fits = across_alphas(fit, anchor_for, solve, windows, np.arange(windows.count), workers)
    return None if fits is None else (latest[0][0], fits, latest[0][1])


def _to_retry(which: Ints, solved: Bools) -> list[Ints]:
    """Each run of unsolved splits, halved if it is most of the stretch, so that retries end."""
    ends = np.flatnonzero(np.diff(np.concatenate([[True], solved, [True]])))
    runs = []
    for start, stop in ends.reshape(-1, 2):
        runs += np.array_split(which[start:stop], 1 + (2 * (stop - start) > len(which)))
    return [run for run in runs if len(run) >= _FEWEST_SPLITS]
