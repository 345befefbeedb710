"""A design's rows in blocks, each with how often many fits train on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks, places_by_class
from cvglm._glm.linalg import gram
from cvglm._glm.penalised.centred import Centred
from cvglm._glm.penalised.wide import is_wide
from cvglm._glm.shortcuts.monomials import pair_products
from cvglm._splits.splits import Splits, consecutive_runs

_BLOCK_ROWS = 2048  # with a few dozen columns, they stay in a core's own cache
_LEAST_FOLD = 200  # a fold of fewer rows is not worth a block of its own
# A design is held as sparse from this many columns, if under this share of its elements are used.
_FEWEST_SPARSE_COLUMNS, _MOST_FILLED = 40, 0.2
_MOST_SPARSE_NUMBERS = 1 << 24  # in its products of pairs, and in all the fits' predictors


@dataclass(frozen=True)
class Block:
    """Some of the rows."""

    Z: Floats  # (p, r)
    y: Floats  # (r,) as are the next two
    offset: Floats
    weights: Floats
    counts: Ints  # (B, r) times that each fit trains on each, or (B, 1) if the rows are all alike

    def predictors(self, beta: Floats) -> Floats:
        eta = beta @ self.Z
        eta += self.offset
        return eta

    def column_sums(self, weights: Floats) -> Floats:
        """(B, p), under (B, r) weights."""
        return weights @ self.Z.T

    def grams(self, weights: Floats, counts: Ints) -> Floats:
        """(B, p, p) under ``weights * counts``. The weights are (r,), or (B, r)."""
        Z = self.Z
        if weights.ndim == 1 and counts.shape[1] == 1:
            return counts[:, :, None] * gram(Z.T, weights)
        weights = weights * counts
        if len(weights) < len(Z):
            return np.array([gram(Z.T, own) for own in weights])
        lower, grams = np.tril_indices(len(Z)), np.empty((len(weights), len(Z), len(Z)))
        sums = sum(weights[:, r] @ pair_products(Z[:, r]).T for r in chunks(Z.shape[1], 256))
        grams[:, lower[0], lower[1]] = grams[:, lower[1], lower[0]] = sums
        return grams


class _SparseBlock(Block):
    """Mostly zeros, as a large factor's columns are."""

    @cached_property
    def _by_row(self) -> Any:
        from scipy.sparse import csc_array

        return csc_array(self.Z)

    @cached_property
    def _pairs(self) -> Any:
        """(p * p, r): each row's outer product with itself."""
        from scipy.sparse import csc_array

        Z, (p, r) = self._by_row, self.Z.shape
        sizes = np.diff(Z.indptr).astype(int)
        first = np.repeat(np.arange(Z.nnz), np.repeat(sizes, sizes))
        second = consecutive_runs(np.repeat(Z.indptr[:-1], sizes), np.repeat(sizes, sizes))
        places = Z.indices[first].astype(int) * p + Z.indices[second]
        starts = np.append(0, np.cumsum(sizes**2))
        return csc_array((Z.data[first] * Z.data[second], places, starts), shape=(p * p, r))

    def predictors(self, beta: Floats) -> Floats:
        return np.add((self._by_row.T @ beta.T).T, self.offset, order="C")

    def column_sums(self, weights: Floats) -> Floats:
        return (self._by_row @ weights.T).T

    def grams(self, weights: Floats, counts: Ints) -> Floats:
        return (self._pairs @ (weights * counts).T).T.reshape(-1, len(self.Z), len(self.Z))


def _is_sparse(design: Centred, count: int) -> bool:
    """A linear model goes over its rows only once, and would gain nothing."""
    problem, (n, p) = design.problem, design.problem.X.shape
    if problem.family.is_linear or p < _FEWEST_SPARSE_COLUMNS or is_wide(n, p):
        return False
    sizes = np.count_nonzero(design.Z, axis=0)
    return bool(
        sizes.mean() < _MOST_FILLED * p and max(sizes @ sizes, count * n) < _MOST_SPARSE_NUMBERS
    )


def has_large_folds(splits: Splits) -> bool:
    return splits.is_partition and splits.n >= _LEAST_FOLD * splits.count


def blocks_of_rows(design: Centred, splits: Splits, which: Ints) -> Iterator[Block]:
    problem, n = design.problem, splits.n
    is_whole, weights = is_wide(*problem.X.shape), problem.weights / problem.weights.mean()
    kind = Block
    if _is_sparse(design, 1 + len(which)):
        kind, is_whole = _SparseBlock, True
    if has_large_folds(splits) and len(which) and not is_whole:
        # Each block is within one fold. They are gathered from a stretch that fits in the cache.
        for stretch in chunks(n, _BLOCK_ROWS * splits.count):
            folds = places_by_class(splits.split_of_entry[stretch], splits.count)
            for fold, rows in enumerate(folds):
                rows = rows + stretch.start
                Z = problem.X.T.take(rows, axis=1)
                Z -= design.centres[:, None]
                counts = np.append(True, which != fold)[:, None]
                yield Block(Z, problem.y[rows], design.offset[rows], weights[rows], counts)
        return
    counts = np.ones((1, n), dtype=bool)
    if len(which):
        counts = np.vstack([counts, splits.training_counts(which)])
    size = n if is_whole else min(_BLOCK_ROWS, max(2 * TILE // len(counts), 64))
    for part in chunks(n, size):
        own = counts[:, part]
        own = own[:, :1] if np.all(own == own[:, :1]) and not is_whole else own
        yield kind(design.Z[:, part], problem.y[part], design.offset[part], weights[part], own)
