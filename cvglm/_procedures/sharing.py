"""Decides which splits can share one design matrix."""

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints, places_by_class
from cvglm._data.columns import Factor, as_factor
from cvglm._formula.design import Design
from cvglm._formula.evaluate.expression import Expression
from cvglm._formula.functions.training import Learning, Training, quantile_places
from cvglm._procedures.quantiles import training_quantiles
from cvglm._splits.partition import Partition
from cvglm._splits.splits import Splits
from cvglm.exceptions import CVGLMError

_FEW_SPLITS = 20  # so few seldom learn the same quantiles, and are quick to fit anyway


def relearned_expressions(design: Design, *, is_penalised: bool) -> set[Expression]:
    """The expressions that change the model from split to split.

    Without a penalty only the span of the columns matters, and ``scale(x)`` leaves that alone.
    """
    relearned = {expression for expression in design.values if expression.learning}
    if is_penalised:
        return relearned
    factors = enumerate(design.factors)
    return relearned - {f for place, f in factors if f.learning and _keeps_span(design, place)}


def _keeps_span(design: Design, place: int) -> bool:
    return design.factors[place].is_affine and absorbs_shifts(design, place)


def absorbs_shifts(design: Design, place: int) -> bool:
    """Whether every term with this factor has its lower-order term, which absorbs a shift."""
    lower = [
        tuple(other for other in term if other != place) for term in design.terms if place in term
    ]
    # A factor with contrasts of its own may have fewer columns in the lower term than in this one.
    partners = [design.values[design.factors[other]] for term in lower for other in term]
    if any(isinstance(value, Factor) and value.contrast for value in partners):
        return False
    return all(term in design.terms if term else design.spans_constant for term in lower)


def sharing_groups(
    design: Design, relearned: set[Expression], splits: Splits, wanted: Ints, fewest: int
) -> list[Ints]:
    """Sets of at least ``fewest`` of the wanted splits, each of which learns the same values."""
    if not relearned:
        return [wanted]
    if len(wanted) < fewest or splits.has_repeated_rows:  # a mask cannot say what those learn
        return []
    if (signatures := _signatures(design, relearned, splits, wanted)) is None:
        return []
    groups = _agreeing(signatures, len(wanted))
    return [wanted[places] for places in groups if len(places) >= fewest]


def _agreeing(signatures: list[Floats], count: int) -> list[Ints]:
    """The sets of places that agree in every signature."""
    group = np.zeros(count, dtype=int)
    for signature in signatures:
        codes = np.unique(signature, return_inverse=True)[1]
        group = np.unique(group * (codes.max() + 1) + codes, return_inverse=True)[1]
    return places_by_class(group, int(group.max()) + 1)


def _signatures(
    design: Design, relearned: set[Expression], splits: Splits, wanted: Ints
) -> list[Floats] | None:
    """Numbers for each wanted split, such that splits which agree in all learn the same."""
    learning = max(expression.learning for expression in relearned)
    is_by_order = learning <= Learning.CHAINED and splits.is_leave_one_out
    if (learning == Learning.QUANTILES or is_by_order) and splits.count > _FEW_SPLITS:
        chained = {own for own in relearned if own.learning == Learning.CHAINED}
        signatures = _order_signatures(design, relearned - chained, Training(), splits, wanted)
        return signatures + [_chained_signature(design, own, splits, wanted) for own in chained]
    if learning in (Learning.CHAINED, Learning.VALUES) and splits.is_leave_one_out:
        columns = [design.columns[key] for key in set().union(*(e.columns for e in relearned))]
        if all(np.ndim(column) < 2 for column in columns):  # equal rows are interchangeable
            return [as_factor(column).codes[splits.entries_of(wanted)] for column in columns]
    return None


def _order_signatures(
    design: Design, expressions: set[Expression], training: Training, splits: Splits, wanted: Ints
) -> list[Floats]:
    """For the vectors whose order the expressions consult when they learn from ``training``."""
    for expression in expressions:
        expression.evaluate(design.columns, training)
    return [alike()[splits.entries_of(wanted)] for alike in training.alike] + [
        signature
        for x, probabilities in training.requests
        if len(x) == splits.n
        for signature in _quantile_signatures(x, probabilities, splits, wanted)
    ]


def _chained_signature(
    design: Design, expression: Expression, splits: Splits, wanted: Ints
) -> Floats:
    """Splits that agree on a median have the same imputed values, and may agree on their knots.

    So each set is divided by the vectors that one of its own splits sees, until none divides.
    """
    signature, undecided = np.arange(len(wanted), dtype=float), [np.arange(len(wanted))]
    while undecided:
        if len(places := undecided.pop()) == 1:
            continue
        training = Training(splits.training_mask(wanted[places[0]]))
        try:
            seen = _order_signatures(design, {expression}, training, splits, wanted[places])
        except CVGLMError:  # each split is left to its own fit, which will name the one at fault
            continue
        if len(parts := _agreeing(seen, len(places))) == 1:
            signature[places] = places[0]
        else:
            undecided += [places[part] for part in parts]
    return signature


def _quantile_signatures(
    x: Floats, probabilities: Floats, splits: Splits, wanted: Ints
) -> list[Floats]:
    if not splits.is_leave_one_out:
        return list(training_quantiles(x, probabilities.ravel(), splits, wanted))
    # Leaving out a value moves a quantile only by which side of its two neighbours it was on.
    is_known = np.isfinite(x)
    ordered = np.sort(x[is_known])
    below, above, _ = quantile_places(max(len(ordered) - 1, 1), probabilities)
    places = np.union1d(below, above)
    places = places[ordered[places] != ordered[np.minimum(places + 1, len(ordered) - 1)]]
    sides = np.where(is_known, np.searchsorted(ordered[places], x), -1)
    return [sides[splits.entries_of(wanted)]]


def rows_with_new_levels(design: Design, partition: Partition, has_weight: Bools) -> Bools:
    """Held-out rows whose level, or combination of levels, no training row has."""
    new = np.zeros(len(has_weight), dtype=bool)
    for term in filter(design.is_categorical, design.terms):
        factors: list[Factor] = [design.values[design.factors[place]] for place in term]
        if any(design.factors[place].learning for place in term) or any(
            f.contrast for f in factors
        ):
            continue
        cells = factors[0].codes.astype(int)
        for factor in factors[1:]:
            cells = np.unique(cells * len(factor.levels) + factor.codes, return_inverse=True)[1]
        first, last = partition.fold_ranges(cells, has_weight)
        if (first >= last).any():
            new |= (first[cells] >= partition.fold_of_row) & (last[cells] <= partition.fold_of_row)
    return new
