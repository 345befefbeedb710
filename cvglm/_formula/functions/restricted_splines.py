"""rms' ``rcs``: a restricted cubic spline, with its knots learned from the training rows.

The basis and the default quantiles are those of Harrell, *Regression Modeling Strategies*,
section 2.4. The rules for ties and small samples follow the help page of Hmisc's
``rcspline.eval``, and what that function returns.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._formula.functions import settings
from cvglm._formula.functions.registry import builtin
from cvglm._formula.functions.training import Ends, KnotRule, Training, sorted_quantiles
from cvglm._formula.functions.values import items, one_column
from cvglm._formula.memory import check_memory
from cvglm.exceptions import CVGLMError

_DEFAULT_KNOTS = 5
_FEWEST_KNOTS = 3
_FEWEST_VALUES = 6
_HEAVY_TIE = 0.05  # a value with this share of the sample is a heavy tie
_SMALL_SAMPLE = 100  # with fewer values, the outer knots are the fifth from each end
_FIFTH = 4  # its index


@builtin("rcs")
def rcs(training: Training, x: Any, parms: Any = None, *, label: Any = None) -> Floats:
    """``parms`` is the number of knots, or the knots. ``label`` only names the variable in rms."""
    x = one_column(x)
    if len(items(parms)) > 1:
        knots = np.unique(settings.vector("parms", parms))
        if len(knots) < _FEWEST_KNOTS or np.isinf(knots).any():
            raise settings.refusal("parms", "a number of knots, or three or more knots", parms)
        return _basis(x, knots)
    count = _DEFAULT_KNOTS if parms is None else settings.count("parms", parms, _FEWEST_KNOTS)
    ordered = training.in_order(x, partial(_alike_when_left_out, count=count))
    knots = _place(ordered, count).knots
    if len(knots) < _FEWEST_KNOTS:
        raise CVGLMError(
            "it has too few distinct values to place three knots; "
            "give the knots, as in rcs(x, c(1, 2, 4)), or use poly() or factor()"
        )
    shares, ends = _plain_shares(count), (knots[0], knots[-1])
    rule = KnotRule(x, 3, Ends.AT_OUTER_KNOTS, knots, shares, x, ends)
    if len(knots) == count:
        training.knot_rule = _with_limits(rule, _runs(ordered)[1], count)
    return _basis(x, knots)


def _basis(x: Floats, knots: Floats) -> Floats:
    """``x`` and then a truncated cubic for all but the last two knots, shape (n, knots - 1).

    Each cubic is corrected by those of the last two knots, so that it is linear beyond them.
    """
    check_memory(len(x), len(knots) - 1)
    inner, (before_last, last) = knots[:-2], knots[-2:]
    # Beyond the last knot the cubic terms cancel, so the straight line is added by itself.
    within, beyond = np.minimum(x, last)[:, None], np.maximum(x - last, 0)[:, None]
    cubics = np.maximum(within - inner, 0) ** 3
    cubics -= np.maximum(within - before_last, 0) ** 3 * (last - inner) / (last - before_last)
    cubics += 3 * (last - inner) * (before_last - inner) * beyond
    return np.column_stack([x, cubics / (last - knots[0]) ** 2])  # in the units of x


class _Placement(NamedTuple):
    knots: Floats  # sorted and distinct; too few if the values allow no spline
    consulted: tuple[float, ...] = ()  # every order statistic that decided them


def _place(ordered: Floats, count: int) -> _Placement:
    """Knots for sorted values. Ties can make them fewer or more than ``count``."""
    distinct, ties = _runs(ordered)
    if len(ordered) < _FEWEST_VALUES:
        return _Placement(ordered[:0])
    if len(distinct) <= count + 2:
        return _Placement(distinct[1:-1])
    outer = _plain_shares(count)[0]
    # A pile of values at an end, such as zeros, would draw several quantiles onto itself. So the
    # value next to the pile is a knot, and the other knots come from the values beyond that one.
    is_heavy = ties / len(ordered) >= _HEAVY_TIE
    piled_low, piled_high = is_heavy[[0, -1]] & ~is_heavy[1:-1].any()
    beside_piles = distinct[[1, -2]][[piled_low, piled_high]]
    rest = ordered[piled_low * ties[:2].sum() : len(ordered) - piled_high * ties[-2:].sum()]
    free = count - len(beside_piles)
    shares = np.linspace(0.5 if free <= 2 else outer, 1 - outer, free)
    knots = first_try = sorted_quantiles(rest, shares)
    if len(set(knots)) < min(free, _FEWEST_KNOTS):
        knots = sorted_quantiles(rest, np.linspace(outer, 1 - outer, 2 * free))
        if len(set(knots)) < _FEWEST_KNOTS:
            return _Placement(ordered[:0], (*first_try, *knots))
    consulted = (*first_try, *knots)
    if len(rest) < _SMALL_SAMPLE and free > 1:
        if len(rest) <= _FIFTH and not (piled_low and piled_high):
            return _Placement(ordered[:0], consulted)
        if not piled_low:
            knots[0] = rest[_FIFTH]
        if not piled_high:
            knots[free - 1] = rest[-1 - _FIFTH]
    return _Placement(np.union1d(knots, beside_piles), (*consulted, *knots))


def _plain_shares(count: int) -> Floats:
    """The quantiles that are the knots of a large sample with no pile at either end."""
    outer = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
    return np.linspace(outer, 1 - outer, count)


def _with_limits(rule: KnotRule, ties: Ints, count: int) -> KnotRule:
    """Which subsets of values with these ties are sure to have the plain quantiles as knots."""
    n = ties.sum()
    # Leaving out values can bring any pile to an end, but each value on the way takes a row.
    rows_beyond = np.minimum(ties.cumsum() - ties, n - ties.cumsum())
    to_pile = np.maximum(rows_beyond, n - ties / _HEAVY_TIE).min()
    to_few_values = np.sort(ties)[: -(count + 2)].sum()
    return replace(
        rule,
        most_left_out=min(to_pile - 1, to_few_values - 1, n - _SMALL_SAMPLE),
        enough_rows=max(_SMALL_SAMPLE, 1 + ties.max() * max(1 / _HEAVY_TIE, count + 2)),
    )


def _runs(ordered: Floats) -> tuple[Floats, Ints]:
    """The distinct values among sorted ones, and how often each occurs."""
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    return ordered[starts], np.diff(starts, append=len(ordered))


def _alike_when_left_out(x: Floats, count: int) -> Ints:
    """A code for each row. Rows with one code give the same knots when either is left out.

    Leaving out a larger value never raises an order statistic. So if two values lead to the same
    statistics, so do all those between them, and bisection finds the few places of change. That
    needs the same rule to apply, so the values that can change the rule are each tried alone.
    """
    is_known = np.isfinite(x)
    ordered = np.sort(x[is_known])
    distinct, ties = _runs(ordered)
    last_places = np.cumsum(ties) - 1
    changes_rule = ties / max(len(ordered) - 1, 1) >= _HEAVY_TIE
    changes_rule[:2] = changes_rule[-2:] = True
    changes_rule |= len(distinct) <= count + 3
    codes, code_of_knots = np.zeros(len(distinct), dtype=int), dict[bytes, int]()

    def leave_out(value: int) -> tuple[float, ...]:
        placement = _place(np.delete(ordered, last_places[value]), count)
        codes[value] = code_of_knots.setdefault(placement.knots.tobytes(), len(code_of_knots))
        return placement.consulted

    def bisect(values: Ints, at_first: tuple[float, ...], at_last: tuple[float, ...]) -> None:
        if at_first == at_last:
            codes[values] = codes[values[0]]
        elif len(values) > 2:
            middle = len(values) // 2
            at_middle = leave_out(values[middle])
            bisect(values[: middle + 1], at_first, at_middle)
            bisect(values[middle:], at_middle, at_last)

    for value in np.flatnonzero(changes_rule).tolist():
        leave_out(value)
    if len(others := np.flatnonzero(~changes_rule)):
        bisect(others, leave_out(others[0]), leave_out(others[-1]))
    return np.where(
        is_known, codes[np.searchsorted(distinct, np.where(is_known, x, distinct[0]))], -1
    )
