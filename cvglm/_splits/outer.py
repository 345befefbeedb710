"""Outer splits that respect time, for nested cross-validation."""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Ints
from cvglm._splits.listed import Listed, Split
from cvglm._splits.rolling import windows_by_period
from cvglm._splits.splits import Splits
from cvglm._splits.splitter import Request, Splitter
from cvglm.exceptions import CVGLMError


@dataclass(frozen=True)
class Timeline:
    """How a set of forward splits treats time, counted in periods."""

    time_of_row: Ints
    first_tested: int
    gap: int
    window: int | None

    @classmethod
    def of(cls, splits: Splits) -> "Timeline | None":
        time = splits.time_of_row
        if time is None:
            return None
        last = splits.count - 1
        trained, tested = time[splits.training_rows(last)], time[splits.held_out_rows(last)]
        window = int(np.ptp(trained)) + 1 if trained.min() > time.min() else None
        gap = int(tested.min() - trained.max()) - 1
        return cls(time, int(splits.at_entries(time).min()), gap, window)

    def recent(self, training: Bools) -> Bools:
        """The training rows that lie inside the window."""
        if self.window is None:
            return training
        return training & (self.time_of_row > self.time_of_row[training].max() - self.window)


@dataclass(frozen=True)
class ForwardBlocks(Splitter):
    """Cuts the periods that the inner splits test on into ``K + 1`` blocks, and tests the last K.

    Each trains on all that precedes it, so the comparison inside has the first block to go by. With
    ``K`` as None, each period is a block.
    """

    timeline: Timeline
    K: int | None

    def split(self, request: Request) -> list[Splits]:
        timeline = self.timeline
        periods, first = int(timeline.time_of_row.max()) + 1, timeline.first_tested + timeline.gap
        if periods - first < 2:
            raise CVGLMError(
                "Too few periods are tested on to nest: the comparison needs some to choose by, "
                "and the outer splits need later ones. Start from an earlier origin."
            )
        blocks = min((self.K or periods) + 1, periods - first)
        ends = first + np.arange(1, blocks + 1) * (periods - first) // blocks
        origins = ends[:-1] - timeline.gap
        windows = windows_by_period(timeline.time_of_row, origins, ends[:-1], ends[1:], None)
        groups = request.sample.groups
        return [windows if groups is None else _without_shared_groups(windows, groups)]

    def title(self, splits: Splits) -> str:
        return f"{splits.count}-block forward"


def _without_shared_groups(splits: Splits, groups: Ints) -> Splits:
    """A group may span the start of a block. Its earlier rows then do not train for that block."""
    parted, is_changed = [], False
    for split in range(splits.count):
        held_out, training = np.sort(splits.held_out_rows(split)), splits.training_mask(split)
        is_shared = training & np.isin(groups, groups[held_out])
        parted.append(Split.of((training & ~is_shared).astype(int), held_out))
        is_changed |= bool(is_shared.any())
    is_in_order = splits.time_of_row is not None and bool(np.all(np.diff(splits.time_of_row) > 0))
    return Listed(splits.n, parted, is_forward=is_in_order) if is_changed else splits
