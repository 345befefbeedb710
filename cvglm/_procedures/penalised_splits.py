"""Divides splits into sets that are solved together under a penalty, and gives each its design."""

import pickle
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Stage, Workers
from cvglm._formula import Coding, Expression
from cvglm._formula.functions.training import Training
from cvglm._glm.dispersion import dispersions_of
from cvglm._glm.penalised.net import ElasticNet
from cvglm._glm.penalised.path import blocks_of_splits, shares_a_hessian, solve_path
from cvglm._glm.penalised.split_fits import as_split_fits, ranks_of
from cvglm._glm.penalised.step import Step
from cvglm._glm.problem import Problem
from cvglm._procedures.model import Model
from cvglm._procedures.new_rows import Equation
from cvglm._procedures.penalty import Penalty, on_columns
from cvglm._procedures.plain import work_of_fits
from cvglm._procedures.procedure import Batch
from cvglm._procedures.sharing import sharing_groups
from cvglm._splits.listed import Listed, Split
from cvglm._splits.splits import Splits
from cvglm.exceptions import CVGLMError

_FEW_SPLITS = 20  # so few can each be asked what they learn
_FEWEST_SHARING = 2  # a split with a design of its own is as quick by itself
_PASSES_PER_FIT = 3  # over the rows, at each lambda
_FITS_PER_PATH = 30  # a whole path costs about this many single fits


def _relearned(model: Model, penalty: Penalty) -> set[Expression]:
    """The expressions that change the model from split to split.

    A single column such as ``scale(x)`` does not, if the penalty standardises it again anyway.
    """
    design = model.design
    relearned = {expression for expression in design.values if expression.learning}
    if not (relearned and penalty.standardize and design.has_intercept):
        return relearned
    in_products = {design.factors[place] for t in design.terms if len(t) > 1 for place in t}
    main_effects = set(design.factors) - in_products - {design.response, *design.offsets}
    rescaled = (factor for factor in main_effects & relearned if factor.is_affine)
    return relearned - {factor for factor in rescaled if np.size(design.values[factor]) == model.n}


def is_one_design(model: Model, penalty: Penalty) -> bool:
    return not _relearned(model, penalty)


def _learning_alike(
    model: Model, relearned: set[Expression], splits: Splits, wanted: Ints
) -> list[Ints]:
    """As ``sharing_groups``, by trying each split. The knots in a whole number often agree."""
    groups: dict[bytes, list[int]] = {}
    for split in wanted:
        training = Training(splits.training_mask(split))
        with suppress(CVGLMError):  # the split meets it again when it is fitted by itself
            values = [own.evaluate(model.design.columns, training) for own in relearned]
            groups.setdefault(sha256(pickle.dumps(values)).digest(), []).append(split)
    return [np.array(group) for group in groups.values() if len(group) >= _FEWEST_SHARING]


def design_groups(
    model: Model,
    penalty: Penalty,
    splits: Splits,
    wanted: Ints,
    columns: int,
    workers: Workers,
    lambda_count: int = 1,
) -> list[Ints]:
    """Sets of the wanted splits that learn the same design. Any other has a design of its own."""
    if not len(wanted):
        return []
    relearned = _relearned(model, penalty)
    if relearned and len(wanted) <= _FEW_SPLITS and splits.is_partition:
        groups = _learning_alike(model, relearned, splits, wanted)
    else:
        groups = sharing_groups(model.design, relearned, splits, wanted, _FEWEST_SHARING)
    blocks, passes = [], 0
    for group in groups:
        if shares_a_hessian(splits, len(group), columns):
            blocks.append(group)
        else:
            blocks += blocks_of_splits(splits, group, columns)
            passes += len(group) * (1 if model.family.is_linear else _PASSES_PER_FIT * lambda_count)
    workers.expect(Stage.NEWTON, len(wanted), splits.n, float(passes) * splits.n)
    if relearned and lambda_count > 1:
        paths = len(wanted) - sum(map(len, groups)) + len(groups)
        workers.expect(
            Stage.BATCHES, paths, splits.n, _FITS_PER_PATH * work_of_fits(paths, splits.n)
        )
    return blocks


@dataclass(frozen=True)
class SharedDesign:
    """Some splits and their columns. Like a ``Batch``, it may have only the rows that they use."""

    model: Model
    training: Bools | None  # the rows that ``relearned`` learned from; None for all
    relearned: set[Expression] | None
    problem: Problem
    net: ElasticNet
    splits: Splits
    which: Ints
    numbers: Ints | None = None

    @classmethod
    def of(
        cls,
        model: Model,
        penalty: Penalty,
        whole: tuple[Problem, Coding],
        splits: Splits,
        which: Ints,
    ) -> "SharedDesign":
        """For one of the ``design_groups``, or for a single split. ``whole`` is of all rows."""
        (problem, coding), training, numbers = whole, None, None
        if (relearned := _relearned(model, penalty)) and len(which):
            if len(which) == 1 and not splits.is_partition:
                rows, held_out = splits.training_rows(which[0]), splits.held_out_rows(which[0])
                model, numbers = model.on_rows(np.append(rows, held_out)), which
                splits = Listed(model.n, [Split(np.arange(len(rows), model.n))])
                which = np.zeros(1, dtype=int)
            training = splits.training_mask(which[0])
            problem, coding = model.problem(training, relearned)
        net = on_columns(penalty, model.design, coding)
        return cls(model, training, relearned, problem, net, splits, which, numbers)

    def solve(
        self,
        lambdas: Floats,
        workers: Workers,
        start: Floats | None = None,
        *,
        may_end_early: bool = False,
    ) -> Iterator[Step]:
        arguments = (self.problem, self.net, lambdas, self.splits, self.which, workers, start)
        return solve_path(*arguments, may_end_early=may_end_early)

    def batch(self, step: Step) -> Batch:
        problem = self.problem
        return _PenalisedBatch(
            as_split_fits(problem, step, self.which),
            self.splits,
            problem.y,
            problem.weights,
            step.whole.status,
            self.numbers,
            anchor=Equation(self.model, step.whole, self.training, self.relearned),
            problem=problem,
            step=step,
        )


@dataclass(frozen=True, kw_only=True)
class _PenalisedBatch(Batch):
    problem: Problem
    step: Step

    def with_dispersions(self, workers: Workers, n_params: int | None = None) -> Batch:
        """Each split counts the columns that it uses, as ``PenalisedFitted.rank`` does."""
        whole = self.step.whole
        is_used = (self.step.beta != 0) | (whole.is_used & whole.is_free)
        ranks = is_used.sum(axis=1) if whole.ridges.any() else ranks_of(self.problem, is_used)
        dispersions = dispersions_of(self.fits, self.splits, self.y, self.weights, ranks, workers)
        return replace(self, fits=replace(self.fits, dispersions=dispersions))
