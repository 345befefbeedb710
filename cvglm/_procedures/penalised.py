"""The procedure that fits its model under the lasso, ridge or the elastic net."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Workers
from cvglm._data.columns import Factor
from cvglm._formula import Coding
from cvglm._glm.penalised.fit import PenalisedFit
from cvglm._glm.penalised.single import fit_penalised
from cvglm._glm.penalised.split_fits import ranks_of
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._procedures.model import Model
from cvglm._procedures.penalised_splits import SharedDesign, design_groups, is_one_design
from cvglm._procedures.penalty import Penalty, on_columns
from cvglm._procedures.plain import Plain, refuse_no_weight
from cvglm._procedures.procedure import Batch, Fitted, Procedure, Shortcut
from cvglm._splits.splits import Splits
from cvglm.exceptions import CVGLMError


def penalised(model: Model, penalty: Penalty) -> Procedure:
    """The procedure for a model on its complete rows."""
    return Penalised(ready_for_penalty(model), penalty) if penalty.lam else Plain(model)


def ready_for_penalty(model: Model) -> Model:
    """The model with a column for each level of its factors, if it can take a penalty."""
    if model.ridge:
        raise CVGLMError(
            "ridge cannot be used with penalty. For a mix of the lasso and ridge, give the penalty "
            "an l1_ratio between 0 and 1."
        )
    if model.family.estimates_theta:
        raise CVGLMError(
            "A penalty cannot be used with 'negbin', since the deviance it is added to changes "
            "with theta. Fix theta, as in family='negative.binomial(2)'; the theta of a result "
            "without the penalty is a guide."
        )
    if not model.family.is_convex_for(model.response.y):
        raise CVGLMError(
            f"A penalty cannot be used with this family ({model.family}): its deviance is not "
            "convex, so a fit may have several minima. Use the family's default link, or ridge=."
        )
    design = replace(model.design, is_penalised=True)
    if any(isinstance(design.values[factor], Factor) for factor in design.factors):
        # The factors with many levels are found when the rows are checked.
        design = replace(design, is_checked=False).restricted(np.ones(model.n, dtype=bool))
    return replace(model, design=design)


@dataclass(frozen=True)
class PenalisedFitted(Fitted):
    fit: PenalisedFit

    @property
    def n_params(self) -> int:
        return int(self.fit.is_used.sum())

    @property
    def rank(self) -> int:
        if self.fit.ridges.any():
            return self.n_params
        return int(ranks_of(self.problem.restricted(self.training), self.fit.is_used[None])[0])

    def sharpened(self) -> "PenalisedFitted":
        assert self.penalty is not None
        net = on_columns(self.penalty, self.model.design, self.coding)
        return replace(self, fit=fit_penalised(self.problem, net, self.penalty.lam, self.training))

    def anchor(self) -> Anchor | None:
        return self.fit.anchor(self.problem, self.eta)


@dataclass(frozen=True)
class Penalised(Procedure):
    model: Model
    penalty: Penalty
    design: tuple[Problem, Coding] | None = None  # as all rows have it, if that is at hand
    whole: PenalisedFit | None = None  # and the fit on them

    def fit(self, training: Bools) -> PenalisedFitted:
        refuse_no_weight(self.model, training)
        is_fixed = self.design is not None and not self._learns
        problem, coding = self.design if self.design and is_fixed else self.model.problem(training)
        net = on_columns(self.penalty, self.model.design, coding)
        fit = fit_penalised(problem, net, self.penalty.lam, training)
        return PenalisedFitted(self.model, training, problem, coding, fit, penalty=self.penalty)

    @property
    def _learns(self) -> bool:
        return any(expression.learning for expression in self.model.design.values)

    def on_rows(self, rows: Bools | Ints) -> "Penalised":
        return Penalised(self.model.on_rows(rows), self.penalty)

    def fit_all_rows(self, splits: Splits) -> Fitted:
        if self.design is None or self.whole is None:
            return super().fit_all_rows(splits)
        everyone = np.ones(self.model.n, dtype=bool)
        return PenalisedFitted(self.model, everyone, *self.design, self.whole, penalty=self.penalty)

    def shortcut(self, whole: Fitted, splits: Splits) -> Shortcut:
        return _Together(self.model, self.penalty, (whole.problem, whole.coding), whole.fit.beta)

    def for_many_fits(self) -> "Penalised":
        return self if self.design or self._learns else replace(self, design=self.model.problem())

    @property
    def shrinkage(self) -> float:
        return self.penalty.lam


@dataclass(frozen=True)
class _Together(Shortcut):
    """Splits that share a design take Newton's steps together."""

    model: Model
    penalty: Penalty
    design: tuple[Problem, Coding]
    start: Floats  # (p,): the fit on all rows

    def tasks(self, splits: Splits, wanted: Ints, workers: Workers) -> list[Ints]:
        return design_groups(self.model, self.penalty, splits, wanted, len(self.start), workers)

    def solve(
        self, splits: Splits, which: Ints, workers: Workers, *, is_precise: bool
    ) -> Iterator[Batch]:
        if is_precise:
            return
        shared = SharedDesign.of(self.model, self.penalty, self.design, splits, which)
        start = self.start if is_one_design(self.model, self.penalty) else None
        yield from map(shared.batch, shared.solve(np.array([self.penalty.lam]), workers, start))
