"""Solves all the splits of a draw at all the lambdas of a path, once, for its candidates to read.

The coefficients are kept if they are few enough, and a candidate's predictions are made from them
when they are asked for. Otherwise each lambda's are read as it is solved, and then let go.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._common.workers import Stage
from cvglm._formula import Coding
from cvglm._glm.penalised.fit import PenalisedFit
from cvglm._glm.penalised.step import Step
from cvglm._glm.problem import Problem
from cvglm._metrics.predictions import Responses
from cvglm._procedures.model import Model
from cvglm._procedures.penalised import Penalised
from cvglm._procedures.penalised_splits import SharedDesign, design_groups, is_one_design
from cvglm._procedures.penalty import Penalty
from cvglm._splits.scheme import Draw
from cvglm._splits.splits import Splits
from cvglm._validation.loop import validate
from cvglm._validation.outcome import FullFit, Settings, Validation
from cvglm._validation.reading import Reader, Reading
from cvglm.exceptions import CVGLMError

_MOST_KEPT = 1 << 24  # coefficients, and elements of the designs that splits learn: 128 MB


@dataclass(frozen=True)
class KeptFits:
    """Some splits' coefficients at each lambda."""

    design: SharedDesign
    steps: list[Step]

    def readings(self, place: int, reader: Reader) -> list[Reading]:
        return _read(self.design, self.steps[place], reader)


@dataclass(frozen=True)
class _ReadFits:
    by_lambda: list[list[Reading]]

    def readings(self, place: int, reader: Reader) -> list[Reading]:
        return self.by_lambda[place]


Part = KeptFits | _ReadFits


def _read(design: SharedDesign, step: Step, reader: Reader) -> list[Reading]:
    if not step.is_solved.any():
        return []
    return [reader.read(design.batch(step), reader.settings.workers)]


@dataclass(frozen=True)
class SolvedPath:
    model: Model
    penalty: Penalty  # its own lambda is not used
    design: tuple[Problem, Coding]  # of all rows
    draw: Draw
    settings: Settings
    lambdas: Floats  # falling, and above zero
    wholes: list[PenalisedFit]  # on all rows, at each lambda
    parts: list[list[Part]]  # for each repeat

    def procedure(self, place: int) -> Penalised:
        penalty = replace(self.penalty, lam=self.lambdas[place])
        return Penalised(self.model, penalty, self.design, self.wholes[place])

    def validation(self, place: int) -> Validation:
        known = [partial(_readings, parts, place) for parts in self.parts]
        return validate(self.procedure(place), self.draw, self.settings, known=known)


def _readings(parts: list[Part], place: int, reader: Reader) -> list[Reading]:
    return [reading for part in parts for reading in part.readings(place, reader)]


def solve_lambdas(path: SolvedPath, *, may_end_early: bool) -> SolvedPath:
    """Fill in the ``wholes`` and the ``parts``. Under ``method="naive"`` there are no parts."""
    repeats, workers = path.draw.repeats, path.settings.workers
    tasks = [] if path.settings.is_naive else _tasks(path)
    n, p = path.design[0].X.shape
    is_shared = is_one_design(path.model, path.penalty)
    numbers = sum(len(which) * len(path.lambdas) + n * (not is_shared) for _, which in tasks) * p
    is_kept = numbers <= _MOST_KEPT

    # The fit on all rows says where the path ends. It goes along with the first splits if it can.
    first = tasks.pop(0) if tasks and is_shared else (0, np.empty(0, dtype=int))
    design = SharedDesign.of(path.model, path.penalty, path.design, repeats[0], first[1])
    wholes: list[PenalisedFit] = []
    steps = _noting_wholes(design.solve(path.lambdas, workers, may_end_early=may_end_early), wholes)
    parts: list[list[Part]] = [[] for _ in repeats]
    part = _collect(replace(path, wholes=wholes), repeats[0], design, steps, is_kept=is_kept)
    parts[0] += [part] if len(first[1]) else []
    path = replace(path, lambdas=path.lambdas[: len(wholes)], wholes=wholes)

    shared = (replace(path, settings=path.settings.within(len(tasks))), is_kept)
    answers = workers.map(_solve_part, shared, tasks, Stage.BATCHES)
    for (repeat, _), own in zip(tasks, answers, strict=True):
        parts[repeat] += own
    return replace(path, parts=parts)


def _tasks(path: SolvedPath) -> list[tuple[int, Ints]]:
    """A repeat's number and some of its splits, for each design."""
    tasks, columns, workers = [], path.design[0].X.shape[1], path.settings.workers
    for repeat, splits in enumerate(path.draw.repeats):
        every = np.arange(splits.count)
        groups = design_groups(
            path.model, path.penalty, splits, every, columns, workers, len(path.lambdas)
        )
        alone = np.delete(every, np.concatenate([every[:0], *groups]))
        tasks += [(repeat, which) for which in (*groups, *alone[:, None])]
    return tasks


def _noting_wholes(steps: Iterator[Step], wholes: list[PenalisedFit]) -> Iterator[Step]:
    for step in steps:
        wholes.append(step.whole)
        yield step


def _solve_part(shared: tuple[SolvedPath, bool], task: tuple[int, Ints]) -> list[Part]:
    (path, is_kept), splits = shared, shared[0].draw.repeats[task[0]]
    try:
        design = SharedDesign.of(path.model, path.penalty, path.design, splits, task[1])
    except CVGLMError:  # the loop will meet the same error, and say which split has it
        return []
    steps = design.solve(path.lambdas, path.settings.workers)
    return [_collect(path, splits, design, steps, is_kept=is_kept)]


def _collect(
    path: SolvedPath, splits: Splits, design: SharedDesign, steps: Iterator[Step], *, is_kept: bool
) -> Part:
    if is_kept:
        return KeptFits(design, list(steps))
    is_scored, by_lambda = np.ones(splits.entry_count, dtype=bool), []
    for place, step in enumerate(steps):
        whole = path.procedure(place).fit_all_rows(splits)
        reader = Reader(splits, is_scored, Responses.of(whole), path.settings, FullFit.of(whole))
        by_lambda.append(_read(design, step, reader))
    return _ReadFits(by_lambda)
