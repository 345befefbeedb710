"""A rule for splitting, bound to the rows of the data and to a seed."""

import copy
import secrets
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._data.columns import as_factor
from cvglm._splits.folds import LabelledFolds, LeaveOneOut, RandomFolds
from cvglm._splits.partition import Partition
from cvglm._splits.r_random import RRandom
from cvglm._splits.splits import Splits
from cvglm._splits.splitter import Request, Sample, Splitter
from cvglm.exceptions import CVGLMError

Seed: TypeAlias = int | RRandom | np.random.Generator | None


@dataclass(frozen=True)
class Draw:
    """The splits of one call."""

    repeats: list[Splits]
    K: int
    seed: int | RRandom | None  # draws these splits again
    is_random: bool
    sample: Sample
    title: str
    notes: list[str]  # warnings about the splits


@dataclass(frozen=True)
class Scheme:
    splitter: Splitter
    sample: Sample
    seed: Seed = None
    repeats: int = 1
    expected_count: int | None = None  # a K that was given beside folds
    groups_copies: bool = False  # whether the copies of a row in a resample stay on one side

    def on_rows(self, rows: Bools | Ints) -> "Scheme":
        sample, splitter = self.sample.on_rows(rows), self.splitter
        can_group = splitter.is_random or isinstance(splitter, LeaveOneOut)
        if self.groups_copies and can_group and sample.groups is None and rows.dtype != bool:
            # A row that is predicted by a fit to its own copy would reward overfitting.
            originals = as_factor(rows)
            if len(originals.levels) < len(rows):
                sample = replace(sample, labels={**sample.labels, "groups": originals})
                splitter = splitter if splitter.is_random else LabelledFolds("groups")
        return replace(self, sample=sample, splitter=splitter)

    def draw(self, y: Floats) -> Draw:
        sample, splitter, notes = self.sample, self.splitter, []
        K = splitter.count_for(sample) if isinstance(splitter, RandomFolds) else None
        if isinstance(splitter, RandomFolds) and K != splitter.K:
            notes.append(
                f"K has been set to {K}, as in R: {splitter.K} folds do not divide {sample.n} rows "
                "evenly enough."
            )
        seed: int | RRandom | None = None
        stream = None
        if sample.n == K or isinstance(splitter, LeaveOneOut):
            splitter, seed = LeaveOneOut(), self._pass_over_leave_one_out()
        elif splitter.is_random:
            seed, stream = open_stream(self.seed)
        repeats = splitter.split(Request(sample, y, self.repeats, stream))
        count = K or repeats[0].count
        if self.expected_count not in (None, count):
            raise CVGLMError(
                f"K is {self.expected_count}, but folds gives {count} folds. Leave K out."
            )
        if sample.groups is not None and stream is None:
            for splits in repeats:
                _refuse_split_groups(splits, sample.groups)
        title = splitter.title(repeats[0]) if K in (None, sample.n) else f"{K}-fold"
        title += f" × {len(repeats)} repeats" * (len(repeats) > 1)
        return Draw(repeats, count, seed, stream is not None, sample, title, notes)

    def _pass_over_leave_one_out(self) -> int | None:
        if self.repeats > 1:
            raise CVGLMError(
                "Leave-one-out is the same every time. With repeats, give a K such as 10."
            )
        if isinstance(self.seed, RRandom):
            self.seed.sample(self.sample.n)  # R shuffles here too, which moves its stream on
        return self.seed if isinstance(self.seed, int) else None


def open_stream(seed: Seed) -> tuple[int | RRandom, RRandom]:
    """A seed that will give the same draws again, and the stream to draw from."""
    if isinstance(seed, RRandom):
        return copy.deepcopy(seed), seed
    if not isinstance(seed, int):
        seed = secrets.randbelow(2**31) if seed is None else int(seed.integers(2**31))
    return seed, RRandom(seed)


def _refuse_split_groups(splits: Splits, groups: Ints) -> None:
    if isinstance(splits, Partition):
        first, last = splits.fold_ranges(groups, np.ones(splits.n, dtype=bool))
        is_split = bool(np.any(first != last))
    else:
        is_split = any(
            np.isin(groups[splits.held_out_rows(k)], groups[splits.training_rows(k)]).any()
            for k in range(splits.count)
        )
    if is_split:
        raise CVGLMError(
            "folds splits a group between folds, so it is on both sides of a split. Leave out "
            "folds or groups, or use a group splitter."
        )
