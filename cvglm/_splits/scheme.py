"""Resampling schemes: from ``K``, ``seed``, ``folds``, ``strata`` and ``groups`` to folds."""

import copy
import secrets
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arguments import whole_number
from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.wording import counted, warn
from cvglm._data.columns import Factor, as_factor, missing, take
from cvglm._data.frame import Frame
from cvglm._splits.partition import Partition
from cvglm._splits.r_random import RRandom, checked_seed
from cvglm.exceptions import CVGLMError

_MOST_NUMERIC_STRATA = 20  # a numeric column with more values is stratified by decile


@dataclass(frozen=True)
class Folds:
    """One partition, with the label that the user knows each fold by."""

    partition: Partition
    labels: pd.Index


@dataclass(frozen=True)
class Draw:
    repeats: list[Folds]
    K: int
    seed: "int | RRandom | None"  # draws these folds again
    groups: Ints | None


@dataclass(frozen=True)
class Scheme:
    K: int | None
    seed: Any
    repeats: int
    splitter: Any
    labels: dict[str, Factor]  # by argument: folds, strata, groups
    index: pd.Index

    def restricted(self, rows: Bools) -> "Scheme":
        scheme = self
        if not rows.all():
            scheme = replace(
                self,
                labels={k: take(v, rows) for k, v in self.labels.items()},
                index=self.index[rows],
            )
        for name, labels in scheme.labels.items():
            if missing(labels).any():
                rows_without = counted("row", scheme.index[missing(labels)])
                raise CVGLMError(
                    f"{name} has no value at {rows_without}. Fill them in or drop the rows."
                )
        return replace(scheme, labels={k: v.without_unused() for k, v in scheme.labels.items()})

    def draw(self, y: Floats, *, is_quiet: bool = False) -> Draw:
        n = len(self.index)
        groups, strata = (
            self.labels[k].codes.astype(int) if k in self.labels else None
            for k in ("groups", "strata")
        )
        given = self.labels.get("folds") or (self.labels.get("groups") if self.K is None else None)
        if self.splitter is not None:
            folds = _from_splitter(self.splitter, y if strata is None else strata, groups)
        elif given is not None:
            folds = Folds(
                Partition(given.codes.astype(int), len(given.levels)), pd.Index(given.levels)
            )
        else:
            return self._draw_at_random(n, strata, groups, is_quiet)
        count = folds.partition.count
        if count < 2:
            raise CVGLMError(
                "Every row is in the same fold. folds or groups must give two or more."
            )
        if self.K not in (None, count):
            raise CVGLMError(f"K is {self.K}, but folds gives {count} folds. Leave K out.")
        if (
            groups is not None
            and len(np.unique(groups * count + folds.partition.fold_of_row)) > groups.max() + 1
        ):
            raise CVGLMError(
                "folds splits a group between folds. Leave out folds, or use a group splitter."
            )
        return Draw([folds], count, None, groups)

    def _draw_at_random(
        self, n: int, strata: Ints | None, groups: Ints | None, is_quiet: bool
    ) -> Draw:
        units, noun = (n, "complete rows") if groups is None else (int(groups.max()) + 1, "groups")
        K = self.K or n
        if units < K:
            raise CVGLMError(
                f"K is {K}, but there are only {units} {noun}. K must be from 2 to {units}."
            )
        is_plain = strata is None and groups is None
        if is_plain and (even := nearest_even_k(n, K)) != K:
            if not is_quiet:
                warn(
                    f"K has been set to {even}, as in R: {K} folds do not divide {n} rows evenly "
                    "enough."
                )
            K = even
        if n == K:
            if self.repeats > 1:
                raise CVGLMError(
                    "Leave-one-out is the same every time. With repeats, give a K such as 10."
                )
            if isinstance(self.seed, RRandom):
                self.seed.sample(n)  # R shuffles here too, which moves its stream on
            seed: Any = self.seed if isinstance(self.seed, int) else None
            return Draw(
                [Folds(Partition(np.arange(n), n), pd.RangeIndex(1, n + 1))], n, seed, groups
            )
        seed = self.seed
        if seed is None or isinstance(seed, np.random.Generator):
            seed = secrets.randbelow(2**31) if seed is None else int(seed.integers(2**31))
        stream = seed if isinstance(seed, RRandom) else RRandom(seed)
        seed = copy.deepcopy(seed)
        repeats = []
        for _ in range(self.repeats):
            if is_plain:
                numbers = (stream.sample(K * -(-n // K), n) - 1) % K
            else:
                numbers = _deal(stream, K, strata, np.arange(n) if groups is None else groups)
            is_used = np.bincount(numbers, minlength=K) > 0  # R's draw can leave a fold empty
            partition = Partition((is_used.cumsum() - 1)[numbers], int(is_used.sum()))
            repeats.append(Folds(partition, pd.Index(np.flatnonzero(is_used) + 1)))
        return Draw(repeats, K, seed, groups)


def nearest_even_k(n: int, K: int) -> int:
    """R's rule: K must be n over a whole fold size, rounded. The larger wins a tie."""
    sizes = np.clip(n // K + np.arange(-1, 3), 1, n // 2)
    choices = np.round(n / sizes)
    return int(choices[np.abs(choices - K).argmin()])


def _deal(stream: RRandom, K: int, strata: Ints | None, groups: Ints) -> Ints:
    """Shuffle the groups, and deal them out stratum by stratum so that the folds stay level."""
    sizes = np.bincount(groups)
    order = stream.sample(len(sizes)) - 1
    stratum = np.zeros(len(sizes), dtype=int)
    if strata is not None:
        width = int(strata.max()) + 1
        pairs, counts = np.unique(groups * width + strata, return_counts=True)
        pairs = pairs[np.argsort(counts, kind="stable")]
        stratum[pairs // width] = pairs % width  # the last write is a group's commonest stratum
    fold_of_group = np.empty(len(sizes), dtype=int)
    if sizes.min() == sizes.max():
        fold_of_group[order[np.argsort(stratum[order], kind="stable")]] = np.arange(len(sizes)) % K
        return fold_of_group[groups]
    # K groups at a time, the largest of them to the emptiest fold.
    order, loads = order[np.argsort(stratum[order], kind="stable")], np.zeros(K, dtype=int)
    for start in range(0, len(order), K):
        hand = order[start : start + K]
        hand = hand[np.argsort(-sizes[hand], kind="stable")]
        fold_of_group[hand] = np.argsort(loads, kind="stable")[: len(hand)]
        loads[fold_of_group[hand]] += sizes[hand]
    return fold_of_group[groups]


def _from_splitter(splitter: Any, y: Floats, groups: Ints | None) -> Folds:
    n, name = len(y), type(splitter).__name__
    fold_of_row, count = np.full(n, -1), 0
    refusal = CVGLMError(
        f"{name} does not partition the {n:,} complete rows: each must be held out exactly once, "
        "with all the others trained on. Use a K-fold splitter, and repeats= to repeat."
    )
    try:
        for train, test in splitter.split(np.zeros((n, 1)), y, groups):
            if len(train) + len(test) != n or (fold_of_row[test] >= 0).any():
                raise refusal
            fold_of_row[test] = count
            if (fold_of_row[train] == count).any():
                raise refusal
            count += len(test) > 0
    except (ValueError, IndexError) as error:
        if error is refusal:
            raise
        raise CVGLMError(f"{name} cannot split the {n:,} complete rows: {error}") from error
    if (fold_of_row < 0).any():
        raise refusal
    return Folds(Partition(fold_of_row, count), pd.RangeIndex(1, count + 1))


def read_scheme(
    frame: Frame,
    K: Any = None,
    seed: Any = None,
    folds: Any = None,
    strata: Any = None,
    groups: Any = None,
    repeats: Any = 1,
) -> Scheme:
    K = None if K is None else whole_number("K", K, 2)
    repeats = 1 if repeats is None else whole_number("repeats", repeats, 1)
    is_splitter = hasattr(folds, "split") and not isinstance(folds, str | pd.Series)
    if isinstance(folds, int | np.integer):
        raise CVGLMError(
            f"folds takes labels or a splitter. For {folds} random folds, pass K={folds}."
        )
    is_random = folds is None and K is not None
    if repeats > 1 and not is_random:
        raise CVGLMError(
            "repeats needs folds that are drawn at random: give a K such as 10, and no folds."
        )
    if strata is not None and not (is_random or is_splitter):
        raise CVGLMError(
            "strata needs folds that are drawn at random: give a K such as 10, and no folds."
        )
    given = {"folds": None if is_splitter else folds, "groups": groups}
    labels = {name: frame.labels(value, name) for name, value in given.items() if value is not None}
    if strata is not None:
        labels["strata"] = _strata(frame.vector(strata, "strata"))
    return Scheme(K, read_seed(seed), repeats, folds if is_splitter else None, labels, frame.index)


def read_seed(seed: Any) -> Any:
    return seed if isinstance(seed, RRandom | np.random.Generator | None) else checked_seed(seed)


def _strata(column: Any) -> Factor:
    factor = as_factor(column)
    if (
        isinstance(column, np.ndarray)
        and column.dtype.kind == "f"
        and len(factor.levels) > _MOST_NUMERIC_STRATA
    ):
        return as_factor(pd.qcut(column, 10, labels=False, duplicates="drop"))
    return factor
