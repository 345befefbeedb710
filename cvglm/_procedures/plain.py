"""The procedure that fits its model as it is given."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Ints
from cvglm._common.coded import CodedMatrix
from cvglm._common.wording import plural
from cvglm._common.workers import Stage, Workers
from cvglm._formula import Coding, Expression
from cvglm._glm.basis import disjoint_columns, find_basis
from cvglm._glm.dispatch import fit_model
from cvglm._glm.linalg import rank
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.dispatch import FullFitSolver
from cvglm._glm.shortcuts.rolling.plan import segments, solve_windows, work_per_row
from cvglm._procedures.across_knots import across_knots
from cvglm._procedures.across_scales import across_scales
from cvglm._procedures.along_knots import along_knots
from cvglm._procedures.coded import FromCodedFit, is_quicker_dense
from cvglm._procedures.model import Model
from cvglm._procedures.new_rows import Equation
from cvglm._procedures.procedure import Batch, Fitted, Procedure, Shortcut
from cvglm._procedures.sharing import relearned_expressions, rows_with_new_levels, sharing_groups
from cvglm._splits.partition import Partition
from cvglm._splits.splits import Splits
from cvglm._splits.windows import Windows
from cvglm.exceptions import CVGLMError

_ROWS_FOR_CELLS = 300  # below this, looking for a factor's dummies costs more than it saves
_FITS_PER_DESIGN = 3  # a design with its fit and anchor costs about this many single fits


@dataclass(frozen=True)
class Plain(Procedure):
    model: Model
    fixed_design: tuple[Problem, Coding] | None = None  # see ``for_many_fits``

    def fit(self, training: Bools) -> Fitted:
        refuse_no_weight(self.model, training)
        problem, coding = self.fixed_design or self.model.problem(training, may_code=True)
        return Fitted(self.model, training, problem, coding, fit_model(problem, training))

    def on_rows(self, rows: Bools | Ints) -> "Plain":
        return Plain(self.model.on_rows(rows))

    def fit_all_rows(self, splits: Splits) -> Fitted:
        problem, coding = _problem_for(self.model, splits)
        most_rows, columns = int(splits.training_sizes.max()), problem.X.shape[1]
        if not self.model.ridge and columns > most_rows and _rank(problem) > most_rows:
            more = "a larger K" if splits.is_partition else "more training rows"
            raise CVGLMError(
                f"Too few rows: each fold trains on at most {most_rows} of the {self.model.n} "
                f"complete rows, which cannot determine {plural(columns, 'coefficient')}. "
                f"Use fewer terms or {more}, or a penalty such as ridge=1."
            )
        return _fit_for_shortcut(self.model, problem, coding, splits)

    def shortcut(self, whole: Fitted, splits: Splits) -> Shortcut:
        relearned = relearned_expressions(self.model.design, is_penalised=self.model.ridge > 0)
        if isinstance(whole.problem.X, CodedMatrix):
            return _ByDesign(self.model, relearned) if relearned else FromCodedFit(whole)
        if isinstance(splits, Windows):
            by_stretch = _AlongWindows(self.model, relearned, work_per_row(whole.problem))
            return along_knots(whole, splits, relearned, by_stretch)
        if relearned:
            by_design = _ByDesign(self.model, relearned)
            return across_scales(whole, splits, relearned) or across_knots(
                whole, splits, relearned, by_design
            )
        return _FromFullFit(whole)

    def known_unseen(self, splits: Splits) -> Bools:
        if self.model.ridge or not isinstance(splits, Partition):
            return super().known_unseen(splits)
        return rows_with_new_levels(self.model.design, splits, self.model.weights > 0)

    def for_many_fits(self) -> "Plain":
        design = self.model.design
        if design.power_series or any(expression.learning for expression in design.values):
            return self
        return replace(self, fixed_design=self.model.problem(may_code=True))


def refuse_no_weight(model: Model, training: Bools) -> None:
    if not model.weights[training].any():
        raise CVGLMError(
            "A split trains on no row with a positive weight, so there is nothing to fit. "
            "Drop the rows with no weight."
        )


def _problem_for(
    model: Model,
    splits: Splits,
    training: Bools | None = None,
    relearned: set[Expression] | None = None,
) -> tuple[Problem, Coding]:
    """Coded if it has a large factor, unless these splits are quicker to solve when it is dense."""
    problem, coding = model.problem(training, relearned, may_code=True)
    if isinstance(problem.X, CodedMatrix) and is_quicker_dense(model, problem, splits):
        return model.problem(training, relearned)
    return problem, coding


def _rank(problem: Problem) -> int:
    if isinstance(problem.X, CodedMatrix):
        return len(find_basis(problem, np.ones(len(problem.y))).kept)
    return rank(problem.X)


def _fit_for_shortcut(model: Model, problem: Problem, coding: Coding, splits: Splits) -> Fitted:
    has_cells = splits.is_leave_one_out and not problem.family.is_linear
    has_cells &= not isinstance(problem.X, CodedMatrix)
    leading = disjoint_columns(problem.X) if has_cells and model.n >= _ROWS_FOR_CELLS else None
    everyone = np.ones(model.n, dtype=bool)
    return Fitted(model, everyone, problem, coding, fit_model(problem, everyone, leading), leading)


class _FromFullFit(Shortcut):
    """Every split has the same design, so each is a small change to the fit on all rows."""

    def __init__(
        self, whole: Fitted, training: Bools | None = None, relearned: set[Expression] | None = None
    ) -> None:
        """``training`` and ``relearned`` are what the design was built with."""
        self._equation = Equation(whole.model, whole.fit, training, relearned)
        problem = whole.problem
        self._y, self._weights, self._status = problem.y, problem.weights, whole.fit.status
        self._solver = FullFitSolver(problem, whole.fit, whole.eta, whole.leading)
        self.anchor = self._solver.anchor

    def tasks(self, splits: Splits, wanted: Ints, workers: Workers) -> list[Ints]:
        return [wanted]

    def solve(
        self, splits: Splits, which: Ints, workers: Workers, *, is_precise: bool
    ) -> Iterator[Batch]:
        fits = self._solver.solve(splits, which, workers, is_precise=is_precise)
        if fits is not None:
            yield Batch(fits, splits, self._y, self._weights, self._status, anchor=self._equation)


@dataclass(frozen=True)
class _ByDesign(Shortcut):
    """Splits that learn the same design are solved from that design's fit on all rows."""

    model: Model
    relearned: set[Expression]

    def tasks(self, splits: Splits, wanted: Ints, workers: Workers) -> list[Ints]:
        groups = sharing_groups(self.model.design, self.relearned, splits, wanted, _FITS_PER_DESIGN)
        count, n = _FITS_PER_DESIGN * len(groups), self.model.n
        workers.expect(Stage.BATCHES, count, n, work_of_fits(count, n))
        return groups

    def solve(
        self, splits: Splits, which: Ints, workers: Workers, *, is_precise: bool
    ) -> Iterator[Batch]:
        model, training = self.model, splits.training_mask(which[0])
        problem, coding = _problem_for(model, splits, training, self.relearned)
        whole = _fit_for_shortcut(model, problem, coding, splits)
        kind = FromCodedFit if isinstance(problem.X, CodedMatrix) else _FromFullFit
        shortcut = kind(whole, training, self.relearned)
        return shortcut.solve(splits, which, workers, is_precise=is_precise)


@dataclass(frozen=True)
class _AlongWindows(Shortcut):
    """Each stretch of windows gets a design of its own rows, which keeps it well conditioned."""

    model: Model
    relearned: set[Expression]
    work_per_row: float  # of a window's training rows

    def tasks(self, splits: Splits, wanted: Ints, workers: Workers) -> list[Ints]:
        assert isinstance(splits, Windows)
        sizes = splits.training_sizes[wanted]
        workers.expect(
            Stage.NEWTON, len(wanted), int(sizes.mean()), self.work_per_row * sizes.sum()
        )
        groups = sharing_groups(self.model.design, self.relearned, splits, wanted, _FITS_PER_DESIGN)
        return [segment for group in groups for segment in segments(splits, group)]

    def solve(
        self, splits: Splits, which: Ints, workers: Workers, *, is_precise: bool
    ) -> Iterator[Batch]:
        assert isinstance(splits, Windows)
        is_linear = self.model.family.is_linear
        if is_precise and not is_linear:
            return
        for own in solve_windows(self._problem_on, splits, which, workers, is_linear=is_linear):
            problem = own.problem
            yield Batch(
                own.fits, own.windows, problem.y, problem.weights, own.fit.status, own.which
            )

    def _problem_on(self, rows: Ints, training: Bools) -> Problem:
        return self.model.on_rows(rows).problem(training, self.relearned)[0]


def work_of_fits(count: int, rows: float) -> float:
    """The cost of separate fits, in the unit of ``Workers.expect``."""
    return float(count) * (100_000 + 60 * rows)
