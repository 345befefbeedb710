"""K-fold and leave-one-out: folds drawn as R draws them, dealt by group, or given as labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvglm._common.arrays import Ints
from cvglm._splits.partition import Partition
from cvglm._splits.r_random import RRandom
from cvglm._splits.splits import Splits, refuse_too_many
from cvglm._splits.splitter import Request, Sample, Splitter, shuffled_by_stratum
from cvglm.exceptions import CVGLMError


class LeaveOneOut(Splitter):
    def split(self, request: Request) -> list[Splits]:
        return [Partition(np.arange(request.sample.n), request.sample.n)]


@dataclass(frozen=True)
class LabelledFolds(Splitter):
    """One fold for each distinct label of the argument ``name``."""

    name: str

    def split(self, request: Request) -> list[Splits]:
        factor = request.sample.labels[self.name]
        if len(factor.levels) < 2:
            raise CVGLMError(
                "Every row is in the same fold. folds or groups must give two or more."
            )
        return [Partition(factor.codes.astype(int), len(factor.levels), pd.Index(factor.levels))]


@dataclass(frozen=True)
class RandomFolds(Splitter):
    K: int

    @property
    def is_random(self) -> bool:
        return True

    def count_for(self, sample: Sample) -> int:
        """``K``, moved by R's rule where the folds are R's own."""
        if sample.group_count < self.K:
            raise CVGLMError(
                f"K is {self.K}, but there are only {sample.group_count} {sample.group_noun}. "
                f"K must be from 2 to {sample.group_count}."
            )
        return self.K if sample.labels else nearest_even_k(sample.n, self.K)

    def split(self, request: Request) -> list[Splits]:
        sample, stream = request.sample, request.stream
        assert stream is not None
        K, n = self.count_for(sample), sample.n
        refuse_too_many(n * request.repeats, "Use fewer repeats.", request.repeats)
        repeats: list[Splits] = []
        for _ in range(request.repeats):
            if sample.labels:
                numbers = _deal(sample, stream, K)
            else:  # R shuffles 1 to K, each repeated until there are enough, and takes the first n
                numbers = (stream.sample(K * -(-n // K), n) - 1) % K
            is_used = np.bincount(numbers, minlength=K) > 0  # R's draw can leave a fold empty
            labels = pd.Index(np.flatnonzero(is_used) + 1)
            repeats.append(Partition((is_used.cumsum() - 1)[numbers], len(labels), labels))
        return repeats

    def for_part_of(self, sample: Sample) -> Splitter:
        # Where K only counted the rows or the groups, there are fewer in a part of them.
        if sample.group_count > self.K:
            return self
        return LeaveOneOut() if sample.groups is None else LabelledFolds("groups")


def nearest_even_k(n: int, K: int) -> int:
    """R's rule: K must be n over a whole fold size, rounded. The larger wins a tie."""
    sizes = np.clip(n // K + np.arange(-1, 3), 1, n // 2)
    choices = np.round(n / sizes)
    return int(choices[np.abs(choices - K).argmin()])


def _deal(sample: Sample, stream: RRandom, K: int) -> Ints:
    """Shuffle the groups, and deal them out stratum by stratum so that the folds stay level."""
    groups = np.arange(sample.n) if sample.groups is None else sample.groups
    sizes, order = np.bincount(groups), shuffled_by_stratum(sample, stream)
    fold_of_group = np.empty(len(sizes), dtype=int)
    if sizes.min() == sizes.max():
        fold_of_group[order] = np.arange(len(sizes)) % K
        return fold_of_group[groups]
    # K groups at a time, the largest of them to the emptiest fold.
    loads = np.zeros(K, dtype=int)
    for start in range(0, len(order), K):
        hand = order[start : start + K]
        hand = hand[np.argsort(-sizes[hand], kind="stable")]
        fold_of_group[hand] = np.argsort(loads, kind="stable")[: len(hand)]
        loads[fold_of_group[hand]] += sizes[hand]
    return fold_of_group[groups]
