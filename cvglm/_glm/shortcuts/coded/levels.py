"""The rows of several levels side by side, so that one product serves all their folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, even_chunks, order_by_class
from cvglm._glm.shortcuts.coded.anchor import CodedAnchor

_MOST_PAIRS = 2 * TILE  # of a fold and a row of its level, which then stay in the cache
_MOST_ROWS = TILE // 4  # in a set of several levels
_FEWEST_FOLDS = 32  # with fewer at once, a product waits on memory for the rows
_PADDING = 1.5  # the most rows that a set's largest level has, over those of its smallest


class Membership:
    """Which rows each level has. The rows that have no level count as one level with no rows."""

    def __init__(self, anchor: CodedAnchor) -> None:
        codes, count = anchor.levels.codes, anchor.levels.width + 1
        self.anchor, self.order = anchor, order_by_class(codes, count)
        self.sizes = np.bincount(codes, minlength=count)
        self.starts = self.sizes.cumsum() - self.sizes
        self.sizes[-1] = 0

    def rows_beside(self, row: int) -> Ints:
        """All the rows of its level."""
        level = self.anchor.levels.codes[row]
        return self.order[self.starts[level] :][: self.sizes[level]]

    def sets(self, rows: Ints, *, by_pairs: bool) -> Iterator[Ints]:
        """Places in ``rows``, level by level, in sets whose levels are about equally large."""
        levels = self.anchor.levels.codes[rows]
        order = np.lexsort((levels, self.sizes[levels]))
        sizes = self.sizes[levels[order]]
        ends = np.append(np.flatnonzero(np.diff(levels[order])) + 1, len(rows))
        start = 0
        while start < len(rows):
            largest = _PADDING * sizes[start]
            stop = start + self._folds_at_once(int(largest) if by_pairs else 0)
            stop = min(stop, int(sizes.searchsorted(largest, side="right")))
            last = int(ends.searchsorted(start, side="right") + _MOST_ROWS // (largest + 1))
            stop = int(ends[min(int(ends.searchsorted(stop)), last)])  # a level is not divided
            yield order[start:stop]
            start = stop

    def largest_eigenvalues(self, weights: Floats) -> Floats:
        """(L,): close upper bounds, for each level's common cross-products under ``weights``."""
        occurs = np.flatnonzero(self.sizes)
        rows, bounds = self.order[self.starts[occurs]], np.zeros(len(self.sizes) - 1)
        for own in self.sets(rows, by_pairs=False):
            levels = self._levels(occurs[own])
            A = levels.Z[..., :-1] * np.sqrt(weights[levels.rows, None])
            A = A if A.shape[1] < A.shape[2] else A.transpose(0, 2, 1)  # the smaller product
            products = A @ A.transpose(0, 2, 1)
            traces = np.einsum("kii->k", products) + 1e-300
            products /= traces[:, None, None]
            # The fourth root of the sum of the eigenvalues' fourth powers.
            bounds[occurs[own]] = traces * np.sum((products @ products) ** 2, axis=(1, 2)) ** 0.25
        return bounds

    def _folds_at_once(self, paired_rows: int) -> int:
        width = max(paired_rows, 2 * self.anchor.common_count + 2)
        return max(_FEWEST_FOLDS, _MOST_PAIRS // width)

    def parts(self, rows: Ints, *, by_pairs: bool) -> Iterator[tuple[slice, "Levels", Ints]]:
        """One set's ``rows`` in parts, each with the levels and its rows' places among those."""
        codes = self.anchor.levels.codes[rows]
        is_first = np.append(True, codes[1:] != codes[:-1])
        levels, places = self._levels(codes[is_first]), is_first.cumsum() - 1
        most = 2 * self._folds_at_once(levels.rows.shape[1] if by_pairs else 0)
        for part in even_chunks(len(rows), most):
            yield part, levels, places[part]

    def _levels(self, codes: Ints) -> "Levels":
        """Each is padded with its last row, which gets no coordinates there."""
        sizes = self.sizes[codes, None]
        steps = np.arange(max(sizes.max(), 1))
        members = self.starts[codes, None] + np.minimum(steps, np.maximum(sizes - 1, 0))
        return Levels(self.anchor, self.order[members], steps < sizes)


@dataclass(frozen=True)
class Levels:
    """``k`` levels, each padded to ``m`` rows."""

    anchor: CodedAnchor
    rows: Ints  # (k, m)
    is_real: Floats  # (k, m): not padding

    @cached_property
    def Z(self) -> Floats:
        """(k, m, r + 1): as in ``CodedAnchor.coordinates``."""
        Z = self.anchor.coordinates(self.rows.ravel()).reshape(*self.rows.shape, -1)
        Z[~self.is_real] = 0
        return Z

    def grams(self, weights: Floats) -> Floats:
        """(k, r + 1, r + 1): each level's cross-products. ``weights`` are for all n rows."""
        return (self.Z * weights[self.rows, None]).transpose(0, 2, 1) @ self.Z


class Folds:
    """``B`` folds, laid out beside their levels, with ``b`` slots for each level."""

    def __init__(self, levels: Levels, places: Ints) -> None:
        """``places`` are those of the folds' levels, in increasing order."""
        self._Z, self._places = levels.Z, places
        self._slots = np.arange(len(places)) - places.searchsorted(places)

    def padded(self, D: Floats) -> Floats:
        """(k, b, r + 1) from (r + 1, B)."""
        padded = np.zeros((len(self._Z), self._slots.max() + 1, len(D)))
        padded[self._places, self._slots] = D.T
        return padded

    def unpadded(self, values: Floats) -> Floats:
        """(B, ...) from (k, b, ...)."""
        return values[self._places, self._slots]

    def of_levels(self, values: Floats) -> Floats:
        """(B, ...) from (k, ...)."""
        return values[self._places]

    def moves(self, padded: Floats) -> Floats:
        """(b, k, m): what each fold's displacement does to the rows of its level."""
        moves = np.empty((padded.shape[1], *self._Z.shape[:2]))
        np.matmul(padded, self._Z.transpose(0, 2, 1), out=moves.transpose(1, 0, 2))
        return moves

    def sums(self, values: Floats) -> Floats:
        """(r + 1, B): the sum of those rows' coordinates, each times its one of ``values``."""
        return self.unpadded(values.transpose(1, 0, 2) @ self._Z).T

    def dots(self, values: Floats, weights: Floats) -> Floats:
        """(B,): the sum of ``values`` alone, under (k, m) ``weights``."""
        return self.unpadded(values.transpose(1, 0, 2) @ weights[:, :, None])[:, 0]
