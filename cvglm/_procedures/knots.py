"""One design for splits whose splines have slightly different knots.

It spans every split's columns, and each split is constrained to its own part of that span. So the
number of different sets of knots does not matter. docs/methods.md has the algebra.
"""

from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._formula import Coding, Design, Expression
from cvglm._formula.functions.moving_knots import SplineColumns
from cvglm._formula.functions.training import Ends, KnotRule, Learning, Training
from cvglm._glm.shortcuts.constraints import Term
from cvglm._glm.shortcuts.spanning import Miss
from cvglm._procedures.copies import copies_of
from cvglm._procedures.quantiles import training_quantiles
from cvglm._procedures.sharing import absorbs_shifts
from cvglm._splits.splits import Splits


def knot_rules(design: Design, relearned: set[Expression]) -> dict[int, KnotRule] | None:
    """By place among the factors. None unless all that is relearned is the knots of splines."""
    rules = {}
    for place, factor in enumerate(design.factors):
        if factor in relearned and not any(argument.learning for argument in factor.arguments):
            factor.evaluate(design.columns, training := Training())
            if training.knot_rule is not None and absorbs_shifts(design, place):
                rules[place] = training.knot_rule
    has_product = any(len(rules.keys() & set(term)) > 1 for term in design.terms)
    return rules if len(rules) == len(relearned) and not has_product else None


@dataclass(frozen=True)
class SplitKnots:
    """What each split learns for one spline."""

    places: Floats  # (knots, count)
    boundaries: Floats  # (2, count)
    is_regular: Bools  # (count,): the rule holds, with distinct knots inside the boundary

    @classmethod
    def of(cls, rule: KnotRule, splits: Splits) -> "SplitKnots":
        everyone = np.arange(splits.count)
        is_regular = splits.left_out_sizes <= rule.most_left_out
        is_regular |= splits.training_sizes >= rule.enough_rows
        if rule.shares is None:
            places = np.broadcast_to(rule.knots[:, None], (len(rule.knots), splits.count))
        else:
            places = training_quantiles(rule.candidates, rule.shares, splits, everyone)
            is_regular &= np.all(places[1:] > places[:-1], axis=0)
        boundaries = np.repeat(np.array(rule.boundary)[:, None], splits.count, axis=1)
        for side, end in enumerate(rule.boundary):
            if end in rule.learned_ends:
                moved = np.flatnonzero(splits.training_sums((rule.x == end) * 1.0) == 0)
                boundaries[side, moved] = training_quantiles(
                    rule.x, np.array([side]), splits, moved
                )
        if rule.ends != Ends.AT_OUTER_KNOTS:
            is_regular &= np.all((places > boundaries[0]) & (places < boundaries[1]), axis=0)
            is_regular &= boundaries[0] < boundaries[1]
        return cls(places, boundaries, is_regular)


@dataclass(frozen=True)
class Spline:
    place: int  # among the design's factors
    columns: SplineColumns
    knots: Floats  # (knots, count)


def widened(design: Design, splines: list[Spline]) -> Design:
    """The design with columns that learn nothing in place of these splines."""
    factors, values = design.factors.copy(), design.values.copy()
    for spline in splines:
        old = factors[spline.place]
        factors[spline.place] = new = replace(
            old,
            function=spline.columns,
            arguments=(old.arguments[old.keywords.index("x")],),
            keywords=(None,),
            takes_training=False,
            learning=Learning.NOTHING,
        )
        del values[old]
        values[new] = design.evaluate(new)
    return replace(design, factors=factors, values=values)


def constraint_cost(coding: Coding, splines: list[Spline]) -> int:
    """About how many products one split's constraints take. ``coding`` is before widening."""
    q = sum(len(copies_of(coding, own.place)) * own.columns.constraint_count for own in splines)
    return q * q * (len(coding.parts) + q)


def constraints_of(
    design: Design, coding: Coding, splines: list[Spline]
) -> tuple[list[list[Term]], list[Miss]]:
    """What holds each split to its own splines in the ``widened`` design, and how nearly."""
    constraints, misses, ones = [], [], np.broadcast_to(1.0, splines[0].knots.shape[1])
    inputs = design.inputs(design.values)
    for spline in splines:
        basis = spline.columns
        for others, columns in copies_of(coding, spline.place):
            size = np.prod([np.abs(part.at(inputs[part.place])).max() for part in others])
            for knot, places, first in zip(basis.knots, spline.knots, basis.firsts, strict=True):
                for k, ratios in enumerate(basis.ratios(knot, places), start=first + 1):
                    constraints.append([Term(columns[k], ones), Term(columns[first], -ratios)])
                if knot.companions:
                    misses.append(Miss(columns[first], size * basis.errors(knot, places)))
            for own in basis.straightening(spline.knots):
                constraints.append([Term(columns[k], values) for k, values in own.items()])
    return constraints, misses
