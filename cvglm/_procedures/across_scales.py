"""The shortcut for ``scale(x)`` and ``poly(x, k)`` under ridge: only the penalty is learned."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Workers
from cvglm._formula import Coding, Expression
from cvglm._formula.functions.training import Standardised, Training
from cvglm._glm.linalg import row_norms
from cvglm._glm.shortcuts.anchor import Anchor, anchor_at
from cvglm._glm.shortcuts.batch import solve_splits
from cvglm._glm.shortcuts.monomials import pair_products
from cvglm._glm.shortcuts.rescaled import Rescaling, SplitPenalties
from cvglm._glm.shortcuts.stacked import inverse_roots, symmetric
from cvglm._glm.single import Status
from cvglm._procedures.copies import copies_of, identity
from cvglm._procedures.new_rows import Equation
from cvglm._procedures.procedure import Batch, Fitted, Shortcut
from cvglm._splits.splits import Splits

_FEW_SPLITS = 20  # these are quick to fit one by one
# A split's sums are differences from those on all rows. With less than this share left, as when it
# holds out a gross outlier, they have lost too many digits.
_LEAST_SHARE = 1e-4


@dataclass(frozen=True)
class _Variable:
    values: Floats  # (k, n): ones, and then its columns as all rows standardise them
    kind: Standardised
    columns: Ints  # as in ``Rescaling``, but among all the design's

    def triangles(self, splits: Splits) -> tuple[Floats, Bools]:
        """As in ``Rescaling``, and the splits for which they are accurate.

        A split's own columns are these, made orthogonal on its rows by Cholesky's method.
        """
        k, lengths = len(self.values), row_norms(self.values)
        sums = np.array([splits.training_sums(own) for own in pair_products(self.values)])
        inverse = inverse_roots(sums, k)
        is_accurate = _LEAST_SHARE * np.einsum("ijb,j->b", inverse**2, lengths**2) < 1
        triangles = np.einsum("ijb,jkb->ikb", inverse, symmetric(sums, k))  # the upper root
        triangles[0] /= np.sqrt(splits.training_sizes)
        if self.kind == Standardised.VARIANCE:
            triangles[1] /= np.sqrt(splits.training_sizes - 1)
        return triangles, is_accurate


def across_scales(whole: Fitted, splits: Splits, relearned: set[Expression]) -> Shortcut | None:
    """None unless all that is relearned is such a scaling, and each term has its margins."""
    model, variables = whole.model, []
    has_many_folds = splits.is_partition and splits.count > _FEW_SPLITS
    is_plain = whole.fit.status == Status.CONVERGED and not model.family.estimates_theta
    if not (model.ridge and has_many_folds and is_plain and not whole.fit.basis.null.size):
        return None
    for place, factor in enumerate(model.design.factors):
        if factor in relearned and not any(argument.learning for argument in factor.arguments):
            values = factor.evaluate(model.design.columns, training := Training())
            columns = _with_margins(whole.coding, place)
            if training.standardised is not None and columns is not None:
                values = np.vstack([np.ones(model.n), values.T])
                variables.append(_Variable(values, training.standardised, columns))
    if len(variables) < len(relearned):
        return None
    anchor = anchor_at(whole.problem, whole.fit, whole.eta, whole.leading)
    return None if anchor is None else _AcrossScales(whole, anchor, variables)


def _with_margins(coding: Coding, place: int) -> Ints | None:
    """Each copy of a factor's columns, after the column that multiplies it, or else None."""
    column_of = {identity(parts): column for column, parts in enumerate(coding.parts)}
    copies = [
        [column_of.get(identity(others), -1), *own] for others, own in copies_of(coding, place)
    ]
    return None if not copies or np.min(copies) < 0 else np.array(copies)


@dataclass(frozen=True)
class _AcrossScales(Shortcut):
    whole: Fitted
    common: Anchor  # with the penalty of the fit on all rows
    variables: list[_Variable]

    def tasks(self, splits: Splits, wanted: Ints, workers: Workers) -> list[Ints]:
        return [wanted]

    def solve(
        self, splits: Splits, which: Ints, workers: Workers, *, is_precise: bool
    ) -> Iterator[Batch]:
        whole, anchor = self.whole, self.common
        problem, basis = whole.problem, whole.fit.basis
        involved = np.unique(np.concatenate([own.columns.ravel() for own in self.variables]))
        rescalings = []
        for variable in self.variables:
            triangles, is_accurate = variable.triangles(splits)
            rescalings.append(Rescaling(involved.searchsorted(variable.columns), triangles))
            which = which[is_accurate[which]]
        in_basis = np.column_stack([anchor.whitening, anchor.beta])
        coefficients = basis.coefficients(basis.transform @ in_basis, problem.intercept)[involved]
        # The intercept has no penalty, and nothing depends on it.
        coefficients[problem.penalty[involved] == 0] = 0
        slopes, at_anchor = coefficients[:, :-1], coefficients[:, -1]
        anchor = replace(
            anchor,
            penalties=SplitPenalties(rescalings, problem.penalty[involved], slopes, at_anchor),
            # A cell is solved without the other cells' coordinates, so the penalty may use none.
            cell_count=0 if slopes[:, : anchor.cell_count].any() else anchor.cell_count,
        )
        fits = solve_splits(anchor, splits, which, workers, is_precise=is_precise)
        equation = Equation(whole.model, whole.fit)
        yield Batch(fits, splits, problem.y, problem.weights, whole.fit.status, anchor=equation)
