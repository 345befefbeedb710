"""Which of two rows a fit ranks higher, even where their predictors are infinite or open."""

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._families import Family
from cvglm._glm.problem import Problem
from cvglm._glm.single import Fit
from cvglm._glm.tolerances import OFF_THE_SPAN

# Predictors this close are tied. A fit that is taken down to rounding is off by far less.
TIE = 1e-9
# A fit that has only converged is promised to 1e-7, so it cannot order a gap below this.
CLOSE = 1e-6


def order_of(gaps: Floats) -> Floats:
    """+1, -1, or 0 for a tie. NaN stays NaN."""
    return np.sign(gaps) * (np.abs(gaps) > TIE)


def link_direction(family: Family) -> float:
    """+1 if the mean rises with the predictor, and -1 if it falls."""
    low, high = family.link.predictor(np.array([0.25, 0.75]))
    return float(np.sign(high - low))


def gaps_under(fit: Fit, problem: Problem, first: Ints, second: Ints) -> Floats:
    """Each pair's gap: infinite under separation, and NaN if the training rows leave it open.

    A gap can be known where neither predictor is. If the two rows share a level whose effect is
    infinite, or that no training row has, that effect cancels.
    """
    one, other = problem.X[first], problem.X[second]
    gaps = _gaps(fit, one, other, problem.offset[first] - problem.offset[second])
    return np.where(_are_equal(fit.basis.escapes(one), fit.basis.escapes(other)), gaps, np.nan)


def _gaps(fit: Fit, one: Floats, other: Floats, offsets: Floats) -> Floats:
    if fit.finite is None or fit.escape is None:
        return (fit.basis.apply(one) - fit.basis.apply(other)) @ fit.beta + offsets
    escapes = fit.finite.basis.escapes(one), fit.finite.basis.escapes(other)
    directions = fit.directions(one), fit.directions(other)
    # Of two rows that leave along one line, the faster is ahead. Along two lines, as in two levels
    # with no success, nothing says which is faster, and their means are tied at the limit.
    headings = (own / (np.abs(own).max(axis=1, keepdims=True) + 1e-300) for own in escapes)
    lead = np.where(_are_equal(*headings), (escapes[0] - escapes[1]) @ fit.escape, 0.0)
    lead = np.where(directions[0] == directions[1], lead, directions[0] - directions[1])
    is_finite = _are_equal(*escapes) | ((directions[0] == 0) & (directions[1] == 0))
    infinite = np.where(lead == 0, 0.0, np.copysign(np.inf, lead))
    return np.where(is_finite, _gaps(fit.finite, one, other, offsets), infinite)


def _are_equal(one: Floats, other: Floats) -> Bools:
    """By row, apart from the error of a null space."""
    return np.all(np.abs(one - other) <= OFF_THE_SPAN * (np.abs(one) + np.abs(other)), axis=1)
