"""The validation-set approach: one split into training and test rows, or several at random."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from cvglm._common.arguments import is_number
from cvglm._common.arrays import Ints
from cvglm._common.wording import listed, show
from cvglm._data.columns import Factor
from cvglm._data.frame import Frame
from cvglm._splits.listed import Listed, Split
from cvglm._splits.r_random import RRandom
from cvglm._splits.splits import Splits, refuse_too_many
from cvglm._splits.splitter import Request, Sample, Splitter, shuffled_by_stratum
from cvglm.exceptions import CVGLMError

_MASK = "Holdout's mask"


@dataclass(frozen=True, eq=False)
class Holdout(Splitter):
    """Train on some of the rows, and test on the rest. Pass it as ``folds``.

    Parameters
    ----------
    train : int, float, vector of booleans, or column name
        A count of the complete rows, or a share of them, which is rounded down. With ``seed`` these
        are the rows of R's ``sample(n, size)``, and ``repeats`` makes successive draws. With
        ``groups`` it counts groups, and ``strata`` are drawn in proportion. Or a mask that is true
        for the training rows.

    Examples
    --------
    R's ``set.seed(1); train <- sample(392, 196)``:

    >>> import pandas as pd
    >>> from cvglm import cv_glm
    >>> auto = pd.read_csv("data/auto.csv")
    >>> round(cv_glm(auto, "mpg ~ horsepower", folds=Holdout(196), seed=1).delta.raw, 2)
    23.27
    """

    train: Any

    def __post_init__(self) -> None:
        train = self.train
        is_vector = isinstance(train, str) or is_list_like(train) and hasattr(train, "__len__")
        if not (is_vector or (is_number(train) and (0 < train < 1 or 1 < train < 2**63))):
            raise CVGLMError(
                "Holdout takes a count of training rows such as 196, a share of them such as 0.7, "
                f"or a mask that is true for them, not {show(train)}."
            )

    @property
    def is_random(self) -> bool:
        return is_number(self.train)

    @property
    def named_columns(self) -> list[str]:
        return [self.train] if isinstance(self.train, str) else []

    def read_labels(self, frame: Frame) -> dict[str, Factor]:
        if self.is_random:
            return {}
        advice = " For row positions, pass folds=[(train, test)]."
        if not isinstance(self.train, str) and len(self.train) != len(frame):
            raise CVGLMError(
                f"{_MASK} needs one value for each of the {len(frame):,} rows, not "
                f"{len(self.train):,}.{advice}"
            )
        mask = frame.labels(self.train, _MASK)
        if not all(level in (False, True) for level in mask.levels):
            raise CVGLMError(
                f"{_MASK} must be true for the training rows and false for the rest, but it holds "
                f"{listed(mask.levels, 3)}. Make it by a comparison, such as data.year < 2009."
                + advice
            )
        return {_MASK: mask}

    def split(self, request: Request) -> list[Splits]:
        sample, stream = request.sample, request.stream
        if stream is None:
            return [_from_mask(sample)]
        total, size = sample.group_count, self._size(sample)
        if not 0 < size < total:
            raise CVGLMError(
                f"Holdout({self.train}) trains on {size:,} of the {total:,} {sample.group_noun}. "
                "It must leave some to train on and some to test on."
            )
        tested = sample.n * (total - size) // total
        refuse_too_many(tested * request.repeats, "Use fewer repeats.", request.repeats)
        draws = [Split(_draw_test_rows(sample, stream, size)) for _ in range(request.repeats)]
        return [Listed(sample.n, draws)]

    def _size(self, sample: Sample) -> int:
        return int(self.train * sample.group_count if self.train < 1 else self.train)

    def title(self, splits: Splits) -> str:
        return "Holdout" + (f" × {splits.count} repeats" if splits.count > 1 else "")

    def for_part_of(self, sample: Sample) -> Splitter:
        if not self.is_random or self.train < 1:
            return self
        return replace(self, train=self._size(sample) / sample.group_count)


def _from_mask(sample: Sample) -> Listed:
    mask = sample.labels[_MASK]
    trains = mask.by_level([bool(level) for level in mask.levels], False)
    if trains.all() or not trains.any():
        raise CVGLMError(
            f"{_MASK} is {trains.all()} for every complete row. It must leave some to train on "
            "and some to test on."
        )
    held_out = np.flatnonzero(~trains)
    is_forward = sample.may_follow_time(1) and held_out[0] == trains.sum()
    return Listed(sample.n, [Split(held_out)], is_forward=is_forward)


def _draw_test_rows(sample: Sample, stream: RRandom, size: int) -> Ints:
    total = sample.group_count
    if "strata" in sample.labels:
        # Evenly spaced places in the order by stratum give each stratum its share.
        places = (np.arange(total - size) + 0.5) * total / (total - size)
        tested = np.sort(shuffled_by_stratum(sample, stream)[places.astype(int)])
    else:
        tested = stream.unsampled(total, size) - 1
    return tested if sample.groups is None else np.flatnonzero(np.isin(sample.groups, tested))
