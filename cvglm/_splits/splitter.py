"""What a rule for splitting rows must do, and what it may look at."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.wording import counted
from cvglm._data.columns import Factor, missing, take
from cvglm._data.frame import Frame
from cvglm._splits.r_random import RRandom
from cvglm._splits.splits import Splits
from cvglm.exceptions import CVGLMError


@dataclass(frozen=True)
class Sample:
    """The rows to split."""

    index: pd.Index
    labels: dict[str, Factor]  # by the argument that gave them: groups, strata, folds, time...
    positions: Ints | None = None  # in the data as given; None while no row has been dropped

    @property
    def n(self) -> int:
        return len(self.index)

    def codes(self, name: str) -> Ints | None:
        return self.labels[name].codes.astype(int) if name in self.labels else None

    @cached_property
    def groups(self) -> Ints | None:
        return self.codes("groups")

    @property
    def group_count(self) -> int:
        """The number of groups, or of rows where each stands alone."""
        return len(self.labels["groups"].levels) if "groups" in self.labels else self.n

    @property
    def group_noun(self) -> str:
        return "groups" if "groups" in self.labels else "complete rows"

    def may_follow_time(self, split_count: int) -> bool:
        """Whether given splits, if their training rows all come first, are in time order.

        One split of whole groups is a table of training groups with the test groups stacked under
        it. Its standard error must count those groups, however their rows are ordered.
        """
        return split_count > 1 or self.groups is None

    def on_rows(self, rows: Bools | Ints) -> "Sample":
        """These rows, each of which must have all its labels."""
        sample = self
        if rows.dtype != bool or not rows.all():
            positions = np.arange(self.n) if self.positions is None else self.positions
            labels = {name: take(factor, rows) for name, factor in self.labels.items()}
            sample = Sample(self.index[rows], labels, positions[rows])
        for name, factor in sample.labels.items():
            if missing(factor).any():
                raise CVGLMError(
                    f"{name} has no value at {counted('row', sample.index[missing(factor)])}. "
                    "Fill them in or drop the rows."
                )
        return replace(sample, labels={k: v.without_unused() for k, v in sample.labels.items()})


@dataclass(frozen=True)
class Request:
    """What a splitter is asked to split, and how often."""

    sample: Sample
    y: Floats
    repeats: int
    stream: RRandom | None  # None for a splitter that is not random


class Splitter(ABC):
    """A rule for splitting rows. A new kind of split is one subclass, with its own ``split``."""

    @abstractmethod
    def split(self, request: Request) -> list[Splits]:
        """One ``Splits`` for each repeat that is to be scored by itself."""

    @property
    def is_random(self) -> bool:
        """Whether it draws from ``seed``, and so can be repeated."""
        return False

    @property
    def takes_strata(self) -> bool:
        return self.is_random

    @property
    def named_columns(self) -> list[str]:
        """The columns that it reads by name. They describe the splits, so ``.`` leaves them out."""
        return []

    def read_labels(self, frame: Frame) -> dict[str, Factor]:
        """Whatever it needs to know about each row. ``split`` finds these in the sample."""
        return {}

    def title(self, splits: Splits) -> str:
        """The word before "cross-validation" in a summary."""
        if splits.is_partition:
            return "Leave-one-out" if splits.is_leave_one_out else f"{splits.count}-fold"
        return "Holdout" if splits.count == 1 else f"{splits.count}-split"

    def for_part_of(self, sample: Sample) -> "Splitter":
        """The same rule, for use on some of this sample's rows, as inside an outer fold."""
        return self


def stratum_of_groups(sample: Sample) -> Ints:
    """Each group's commonest stratum, or each row's own if there are no groups."""
    strata, groups = sample.codes("strata"), sample.groups
    if strata is None or groups is None:
        return np.zeros(sample.group_count, dtype=int) if strata is None else strata
    width = int(strata.max()) + 1
    pairs, counts = np.unique(groups * width + strata, return_counts=True)
    pairs = pairs[np.argsort(counts, kind="stable")]
    stratum = np.zeros(sample.group_count, dtype=int)
    stratum[pairs // width] = pairs % width  # the last write is a group's commonest stratum
    return stratum


def shuffled_by_stratum(sample: Sample, stream: RRandom) -> Ints:
    """The groups, or the rows, stratum after stratum and in random order within each."""
    order = stream.sample(sample.group_count) - 1
    return order[np.argsort(stratum_of_groups(sample)[order], kind="stable")]
