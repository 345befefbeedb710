"""Decides which folds can share one design matrix."""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._data.columns import Factor, as_factor
from cvglm._formula.design import Design
from cvglm._formula.evaluate.expression import Expression
from cvglm._formula.functions.training import Learning, Training, quantile_places
from cvglm._splits.partition import Partition

_FEW_FOLDS = 20


@dataclass(frozen=True)
class Sharing:
    moving: set[Expression]  # the expressions that change the model from fold to fold
    groups: list[Ints]  # folds that learn the same values for them


def share_designs(design: Design, partition: Partition, *, is_penalised: bool) -> Sharing:
    moving = {expression for expression in design.values if expression.learning}
    if not is_penalised:
        moving -= {
            f for place, f in enumerate(design.factors) if f.learning and _keeps_span(design, place)
        }
    if not moving:
        return Sharing(moving, [np.arange(partition.count)])
    learning = max(expression.learning for expression in moving)
    signatures: list[Floats] = [np.arange(partition.count)]
    if learning == Learning.QUANTILES and partition.count > _FEW_FOLDS:
        training = Training()
        for expression in moving:
            expression.evaluate(design.columns, training)
        signatures = [
            signature
            for x, probabilities in training.requests
            if len(x) == len(design.index)
            for signature in _quantile_signatures(x, probabilities, partition)
        ]
    elif learning == Learning.VALUES and partition.is_leave_one_out:
        columns = [design.columns[key] for key in set().union(*(e.columns for e in moving))]
        if all(np.ndim(column) < 2 for column in columns):  # equal rows are interchangeable
            signatures = [_by_fold(as_factor(column).codes, partition) for column in columns]
    group = np.zeros(partition.count, dtype=int)
    for signature in signatures:
        codes = np.unique(signature, return_inverse=True)[1]
        group = np.unique(group * (codes.max() + 1) + codes, return_inverse=True)[1]
    groups = Partition(group, int(group.max()) + 1)
    return Sharing(moving, [groups.rows(place) for place in range(groups.count)])


def _keeps_span(design: Design, place: int) -> bool:
    """Whether every term with this factor has its lower-order term, which absorbs a shift."""
    lower = [
        tuple(other for other in term if other != place) for term in design.terms if place in term
    ]
    return design.factors[place].is_affine and all(
        term in design.terms if term else design.spans_constant for term in lower
    )


def _by_fold(values: Ints, partition: Partition) -> Ints:
    return values[partition.padded_rows(np.arange(partition.count))[0][:, 0]]


def _quantile_signatures(x: Floats, probabilities: Floats, partition: Partition) -> list[Floats]:
    if not partition.is_leave_one_out:
        folds = range(partition.count)
        learned = [Training(partition.fold_of_row != k).quantiles(x, probabilities) for k in folds]
        return list(np.reshape(learned, (partition.count, -1)).T)
    # Leaving out a value moves a quantile only by which side of its two neighbours it was on.
    is_known = np.isfinite(x)
    ordered = np.sort(x[is_known])
    below, above, _ = quantile_places(max(len(ordered) - 1, 1), probabilities)
    places = np.union1d(below, above)
    places = places[ordered[places] != ordered[np.minimum(places + 1, len(ordered) - 1)]]
    return [_by_fold(np.where(is_known, np.searchsorted(ordered[places], x), -1), partition)]


def rows_with_new_levels(design: Design, partition: Partition, trains: Bools) -> Bools:
    """Held-out rows whose level, or combination of levels, no training row has."""
    new = np.zeros(len(trains), dtype=bool)
    for term in filter(design.is_categorical, design.terms):
        factors: list[Factor] = [design.values[design.factors[place]] for place in term]
        if any(design.factors[place].learning for place in term) or any(
            f.contrast for f in factors
        ):
            continue
        cells = factors[0].codes.astype(int)
        for factor in factors[1:]:
            cells = np.unique(cells * len(factor.levels) + factor.codes, return_inverse=True)[1]
        first, last = partition.fold_ranges(cells, trains)
        if (first >= last).any():
            new |= (first[cells] >= partition.fold_of_row) & (last[cells] <= partition.fold_of_row)
    return new
