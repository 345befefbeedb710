"""Splits that the user brings: a scikit-learn splitter, or ``(train, test)`` pairs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvglm._common.arrays import Ints
from cvglm._common.wording import counted, listed
from cvglm._splits.listed import Listed, Split
from cvglm._splits.partition import Partition
from cvglm._splits.splits import Splits, refuse_too_many
from cvglm._splits.splitter import Request, Sample, Splitter
from cvglm._splits.windows import Windows
from cvglm.exceptions import CVGLMError

_MOST_ROW_VISITS = 2e10  # splits times rows: reading more than this would take minutes


@dataclass(frozen=True)
class ForeignSplitter(Splitter):
    """Anything with scikit-learn's ``split(X, y, groups)``. It is run on the complete rows."""

    splitter: Any

    @property
    def takes_strata(self) -> bool:
        return True

    def split(self, request: Request) -> list[Splits]:
        sample, name = request.sample, type(self.splitter).__name__
        n, strata = sample.n, sample.codes("strata")
        if name == "LeaveOneOut" and type(self.splitter).__module__.startswith("sklearn."):
            return [Partition(np.arange(n), n)]  # listing its splits would take n² steps
        # A splitter's folds depend on how the labels sort, so it gets the user's own.
        groups = None if sample.groups is None else _plain_labels(sample)
        arguments = (np.zeros((n, 1)), request.y if strata is None else strata, groups)
        try:
            if hasattr(self.splitter, "get_n_splits"):
                _refuse_long_list(self.splitter.get_n_splits(*arguments), n)
            splits = list(_read_pairs(self.splitter.split(*arguments), n))
        except CVGLMError:
            raise
        except (ValueError, IndexError, TypeError) as error:
            raise CVGLMError(f"{name} cannot split the {n:,} complete rows: {error}") from error
        return _arranged(splits, sample)


def _plain_labels(sample: Sample) -> Any:
    factor = sample.labels["groups"]
    levels = np.array(factor.levels)
    # Tuples and mixed types do not make an array that sorts, so their codes stand in for them.
    return levels[factor.codes] if levels.ndim == 1 and levels.dtype != object else factor.codes


@dataclass(frozen=True)
class GivenSplits(Splitter):
    """Splits of the data as given. Rows that are dropped later leave both sides."""

    splits: list[Split]
    n: int

    @classmethod
    def read(cls, pairs: Iterable[Any], n: int) -> "GivenSplits":
        return cls(list(_read_pairs(pairs, n)), n)

    def split(self, request: Request) -> list[Splits]:
        positions = request.sample.positions
        if positions is None:
            return _arranged(self.splits, request.sample)
        kept = []
        for number, split in enumerate(self.splits, 1):
            is_held_out = np.zeros(self.n, dtype=bool)
            is_held_out[split.held_out] = True
            if is_held_out[positions].any():
                counts = split.counts(self.n)[positions]
                kept.append(_checked(counts, np.flatnonzero(is_held_out[positions]), number))
        return _arranged(kept, request.sample)


def _read_pairs(pairs: Iterable[Any], n: int) -> Iterator[Split]:
    entry_count = 0
    for number, pair in enumerate(pairs, 1):
        if not hasattr(pair, "__len__") or len(pair) != 2 or any(map(np.isscalar, pair)):
            raise CVGLMError(
                "folds must hold (train, test) pairs of row positions, and item "
                f"{number} is not one. For a single split, pass [(train, test)]."
            )
        train, test = (_positions(side, n, number) for side in pair)
        held_out = np.unique(test)
        if len(held_out) < len(test):
            raise CVGLMError(f"Split {number} lists a test row twice. List each once.")
        entry_count += len(test)
        refuse_too_many(entry_count, "Use fewer splits.")
        _refuse_long_list(number, n)
        if len(test):
            yield _checked(np.bincount(train, minlength=n), held_out, number)


def _positions(side: Any, n: int, number: int) -> Ints:
    rows = np.asarray(sorted(side) if isinstance(side, set | frozenset) else side)
    if rows.dtype == bool and rows.shape == (n,):
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise CVGLMError(
            f"Split {number} must give its rows as whole-number positions, or as masks with a "
            "value for each row. For row labels, use data.index.get_indexer(labels)."
        )
    if rows.size and (rows.min() < 0 or rows.max() >= n):
        raise CVGLMError(
            f"Split {number} has the position {listed(rows[(rows < 0) | (rows >= n)], 3)}, but "
            f"positions run from 0 to {n - 1:,}. They count rows from zero, and are not labels."
        )
    return rows.astype(int, copy=False)


def _checked(counts: Ints, held_out: Ints, number: int) -> Split:
    if not counts.any():
        raise CVGLMError(f"Split {number} has no complete row to train on. Leave it out.")
    if (is_shared := counts[held_out] > 0).any():
        raise CVGLMError(
            f"Split {number} has {counted('position', held_out[is_shared])} in both train and "
            "test, so its error would be too low. Take them out of one side."
        )
    return Split.of(counts, held_out)


def _refuse_long_list(count: int, n: int) -> None:
    if count * n > _MOST_ROW_VISITS:
        raise CVGLMError(
            f"folds gives too many splits of {n:,} rows to list one by one: {count:,} or more. "
            "Use fewer. For leave-one-out leave folds out, and for forecasts use RollingOrigin."
        )


def _arranged(splits: list[Split], sample: Sample) -> list[Splits]:
    """The splits in the most structured form that they fit, which is also the quickest."""
    n = sample.n
    if not splits:
        raise CVGLMError(
            "folds gives no split with a complete row to test on. If it is a generator, it may "
            "have been used up: pass a list."
        )
    if partitions := _as_partitions(splits, n):
        return partitions
    spans = np.array([_span(split, n) for split in splits])
    starts, stops, is_whole = spans.T
    test_starts = np.array([split.held_out[0] for split in splits])
    test_stops = np.array([split.held_out[-1] + 1 for split in splits])
    is_forward = sample.may_follow_time(len(splits)) and bool(np.all(stops <= test_starts))
    listing = Listed(n, splits, is_forward=is_forward)
    if (
        is_forward
        and is_whole.all()
        and np.all(np.diff(spans[:, :2], axis=0) >= 0)
        and np.array_equal(test_stops - test_starts, listing.held_out_sizes)
    ):
        return [Windows(np.arange(n), starts, stops, test_starts, test_stops)]
    return [listing]


def _span(split: Split, n: int) -> tuple[int, int, bool]:
    """Where the training rows start and stop, and whether every row between trains once."""
    if isinstance(split.training, slice):
        return split.training.start, split.training.stop, True
    counts = split.counts(n)
    start, stop = int((counts > 0).argmax()), n - int((counts[::-1] > 0).argmax())
    return start, stop, bool(np.all(counts[start:stop] == 1))


def _as_partitions(splits: list[Split], n: int) -> list[Splits]:
    """The repeats, if the splits are one partition after another, as RepeatedKFold's are."""
    partitions: list[Splits] = []
    fold_of_row, count, covered = np.full(n, -1), 0, 0
    for split in splits:
        if split.training is not None or (fold_of_row[split.held_out] >= 0).any():
            return []
        fold_of_row[split.held_out] = count
        count, covered = count + 1, covered + len(split.held_out)
        if covered == n:
            partitions.append(Partition(fold_of_row, count))
            fold_of_row, count, covered = np.full(n, -1), 0, 0
    return [] if count else partitions
