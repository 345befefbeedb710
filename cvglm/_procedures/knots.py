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


def split_knots(rule: KnotRule, splits: Splits) -> tuple[Floats, Bools]:
    """Each split's knots, as (knots, count), and whether the rule holds for it."""
    everyone = np.arange(splits.count)
    is_regular = splits.left_out_sizes <= rule.most_left_out
    if rule.shares is None:
        knots = np.broadcast_to(rule.knots[:, None], (len(rule.knots), splits.count))
    else:
        knots = training_quantiles(rule.candidates, rule.shares, splits, everyone)
        is_regular &= np.all(knots[1:] > knots[:-1], axis=0)
    if rule.ends != Ends.AT_OUTER_KNOTS:
        low, high = rule.boundary
        is_regular &= np.all((knots > low) & (knots < high), axis=0)
        for end in rule.learned_ends:  # a split without the extreme row has another boundary
            is_regular &= splits.training_sums((rule.x == end).astype(float)) > 0
    return knots, is_regular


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
