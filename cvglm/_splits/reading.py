"""Reads a scheme from ``K``, ``seed``, ``folds``, ``strata``, ``groups`` and ``repeats``."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arguments import whole_number
from cvglm._data.columns import Factor, as_factor, numbers
from cvglm._data.frame import Frame
from cvglm._splits.folds import LabelledFolds, LeaveOneOut, RandomFolds
from cvglm._splits.given import ForeignSplitter, GivenSplits
from cvglm._splits.outer import ForwardBlocks, Timeline
from cvglm._splits.r_random import RRandom, checked_seed
from cvglm._splits.scheme import Scheme, Seed
from cvglm._splits.splitter import Sample, Splitter
from cvglm.exceptions import CVGLMError

_MOST_NUMERIC_STRATA = 20  # a quantity with more values is cut into deciles


def read_scheme(
    frame: Frame, K: Any, seed: Any, folds: Any, strata: Any, groups: Any, repeats: Any
) -> Scheme:
    """The scheme on all of the frame's rows, incomplete ones too."""
    if hasattr(K, "split") and not isinstance(K, str | bytes):
        raise CVGLMError(
            f"K is a number of folds. Pass the splitter as folds={type(K).__name__}(...)."
        )
    K = None if K is None else whole_number("K", K, 2)
    repeats = 1 if repeats is None else whole_number("repeats", repeats, 1)
    splitter = read_splitter(folds, K, len(frame), has_groups=groups is not None)
    remedy = "give a K such as 10 and no folds, or a Holdout of a count or a share."
    if repeats > 1 and not splitter.is_random:
        raise CVGLMError(f"repeats needs folds that are drawn at random: {remedy}")
    if strata is not None and not splitter.takes_strata:
        raise CVGLMError(f"strata needs folds that are drawn at random: {remedy}")
    labels = splitter.read_labels(frame)
    if splitter == LabelledFolds("folds"):
        labels["folds"] = frame.labels(folds, "folds")
    if groups is not None:
        labels["groups"] = frame.labels(groups, "groups")
    if strata is not None:
        labels["strata"] = _strata(frame.vector(strata, "strata"))
    expected_count = None if folds is None else K
    return Scheme(splitter, Sample(frame.index, labels), read_seed(seed), repeats, expected_count)


def read_splitter(folds: Any, K: int | None, n: int, *, has_groups: bool) -> Splitter:
    if folds is None:
        if K is not None:
            return RandomFolds(K)
        return LabelledFolds("groups") if has_groups else LeaveOneOut()
    if isinstance(folds, type):
        raise CVGLMError(
            f"folds is the class {folds.__name__} itself. Pass an instance: {folds.__name__}(...)."
        )
    if isinstance(folds, int | np.integer):
        raise CVGLMError(
            f"folds takes labels or a splitter. For {folds} random folds, pass K={folds}."
        )
    if isinstance(folds, Splitter):
        return folds
    if callable(getattr(folds, "split", None)) and not isinstance(folds, str | bytes):
        return ForeignSplitter(folds)
    return GivenSplits.read(folds, n) if _holds_pairs(folds) else LabelledFolds("folds")


def _holds_pairs(folds: Any) -> bool:
    """A label may be a tuple too, but of single values, where a pair holds sequences of rows."""
    if isinstance(folds, Iterator):  # looking at its first item would use that up
        return True
    if isinstance(folds, str | bytes | Mapping) or not isinstance(folds, Iterable):
        return False
    if isinstance(folds, np.ndarray) and folds.dtype != object:
        return folds.ndim == 3
    first: Any = next(iter(folds), [])
    if isinstance(first, tuple):
        return any(map(pd.api.types.is_list_like, first))
    return isinstance(first, list | range | np.ndarray | pd.Index)


def read_outer_scheme(sample: Sample, timeline: Timeline | None, K: Any, seed: Any) -> Scheme:
    """Outer splits for a comparison on this sample. They respect its time, groups and strata."""
    K, seed = None if K is None else whole_number("K", K, 2), read_seed(seed)
    if timeline is not None:
        labels = {name: own for name, own in sample.labels.items() if name in ("time", "groups")}
        return Scheme(ForwardBlocks(timeline, K), replace(sample, labels=labels))
    kept = ["groups"] if K is None else ["groups", "strata"]
    labels = {name: own for name, own in sample.labels.items() if name in kept}
    splitter = read_splitter(None, K, sample.n, has_groups="groups" in labels)
    return Scheme(splitter, replace(sample, labels=labels), seed)


def read_seed(seed: Any) -> Seed:
    return seed if isinstance(seed, RRandom | np.random.Generator | None) else checked_seed(seed)


def columns_of_scheme(scheme: Scheme, folds: Any, groups: Any) -> list[str]:
    """The columns that say how the rows are split. They are no predictors unless named as such."""
    return [*scheme.splitter.named_columns, *(c for c in (folds, groups) if isinstance(c, str))]


def _strata(column: Any) -> Factor:
    """Each label, or the deciles of a quantity.

    Integers and dates may be labels, such as sites or days, unless most rows have their own. Strata
    of one row would be dealt out in the order of their values, and every seed would give one draw.
    """
    factor = as_factor(column)
    if isinstance(column, Factor) or len(factor.levels) <= _MOST_NUMERIC_STRATA:
        return factor
    is_float = isinstance(column, np.ndarray) and column.dtype.kind == "f"
    if is_float or 2 * len(factor.levels) > len(factor.codes):
        return as_factor(pd.qcut(numbers(column), 10, labels=False, duplicates="drop"))
    return factor
