"""A design matrix that keeps its factors as codes, in place of a column for each level.

It answers to what the solvers ask of an array: ``X @ beta``, ``X.T @ scores``, ``X[rows]``,
``abs(X)``, ``len(X)`` and ``X.shape``. Each takes time in proportion to the rows alone.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from cvglm._common.arrays import Floats, Ints

# An array or a ``CodedMatrix``. The type is left open, since only a caller that asks for a coded
# design gets one, and the others may use all that an array can do.
Matrix: TypeAlias = Any


@dataclass(frozen=True)
class Block:
    """Columns of which each row has at most one: a factor's dummies, or a slope for each level."""

    columns: Ints  # (width,): their places in the matrix
    codes: Ints  # (n,): which of them each row has, or ``width`` for none, as in a reference level
    values: Floats | None = None  # (n,): what the row has there; None if that is always 1

    @property
    def width(self) -> int:
        return len(self.columns)

    def scaled(self, values: Floats) -> Floats:
        """One of ``values`` for each row, times the row's own."""
        return values if self.values is None else values * self.values

    def sums(self, values: Floats) -> Floats:
        """(width,): the sum of ``values`` over the rows that have each column."""
        sums = np.zeros(self.width + 1)
        np.add.at(sums, self.codes, values)  # unlike bincount, it does not scan the codes first
        return sums[:-1]

    def spread(self, by_column: Floats) -> Floats:
        """Each row's one of ``by_column``, which may have further axes, or zero if it has none."""
        padded = np.concatenate([by_column, np.zeros((1, *by_column.shape[1:]), by_column.dtype)])
        return padded.take(self.codes, axis=0, mode="clip")  # clipping skips the range check

    @cached_property
    def entries(self) -> tuple[Ints, Floats | None]:
        """(n,) each: a column of the matrix for each row, and its value unless that is always 1."""
        is_present = self.codes < self.width
        values = self.values if is_present.all() else self.scaled(is_present * 1.0)
        return self.spread(self.columns), values

    def renumbered(self, kept: Ints, columns: Ints) -> "Block":
        """Only its ``kept`` columns, at these new places."""
        if len(kept) == self.width:
            return replace(self, columns=columns)
        new_code = np.full(self.width + 1, len(kept))
        new_code[kept] = np.arange(len(kept))
        return Block(columns, new_code[self.codes], self.values)


@dataclass(frozen=True)
class CodedMatrix:
    """An (n, p) matrix. The first block has the *levels*, which the solvers eliminate."""

    blocks: tuple[Block, ...]
    dense: Floats  # (n, q) in column order: the columns that are in no block
    dense_columns: Ints  # (q,): their places in the matrix

    __array_ufunc__ = None  # numpy must not take it for a sequence of rows

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.order)

    @cached_property
    def order(self) -> Ints:
        """(p,): the columns block by block, and then the dense ones."""
        return np.concatenate([*(block.columns for block in self.blocks), self.dense_columns])

    def __getitem__(self, rows: Any) -> "CodedMatrix":
        """Some of the rows, by a slice, a mask or positions."""
        if isinstance(rows, slice):
            dense = self.dense[rows]
        else:
            rows = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else rows
            dense = self.dense.T.take(rows, axis=1).T
        blocks = (
            Block(own.columns, own.codes[rows], None if own.values is None else own.values[rows])
            for own in self.blocks
        )
        return CodedMatrix(tuple(blocks), dense, self.dense_columns)

    def __abs__(self) -> "CodedMatrix":
        blocks = (b if b.values is None else replace(b, values=abs(b.values)) for b in self.blocks)
        return CodedMatrix(tuple(blocks), np.abs(self.dense), self.dense_columns)

    def __matmul__(self, coefficients: Floats) -> Floats:
        """(n,) from (p,), or (n, k) from (p, k)."""
        product = self.dense @ coefficients[self.dense_columns]
        for block in self.blocks:
            if coefficients.ndim == 1:
                product += block.scaled(block.spread(coefficients[block.columns]))
                continue
            places, values = block.entries
            taken = coefficients.take(places, axis=0, mode="clip")
            product += taken if values is None else np.multiply(taken, values[:, None], out=taken)
        return product

    @property
    def T(self) -> "_Transposed":
        return _Transposed(self)

    def _sparse_blocks(self) -> Any:
        """The blocks alone, as a sparse (n, p) array of scipy's."""
        from scipy.sparse import csr_array

        n, count = len(self), len(self.blocks)
        places, values = np.empty((n, count), dtype=int), np.empty((n, count))
        for own, block in enumerate(self.blocks):
            places[:, own], entries = block.entries
            values[:, own] = 1 if entries is None else entries
        return csr_array((values.ravel(), places.ravel(), count * np.arange(n + 1)), self.shape)

    @cached_property
    def _transposed_blocks(self) -> Any:
        return self._sparse_blocks().T

    def sparse(self) -> Any:
        """The whole matrix as a sparse array of scipy's."""
        from scipy.sparse import csr_array, identity

        placed = csr_array(identity(self.shape[1]))[self.dense_columns]
        return self._sparse_blocks() + csr_array(self.dense) @ placed

    def take_columns(self, columns: Ints) -> Floats:
        """(n, len(columns)): as an array in column order."""
        place_of = np.full(self.shape[1] + 1, len(columns))  # the last place takes all the others
        place_of[columns] = np.arange(len(columns))
        taken = np.zeros((len(self), len(columns) + 1), order="F")
        taken[:, place_of[self.dense_columns]] = self.dense
        for block in self.blocks:
            places = place_of[np.append(block.columns, -1)][block.codes]
            taken[np.arange(len(self)), places] = 1 if block.values is None else block.values
        return taken[:, :-1]


@dataclass(frozen=True)
class _Transposed:
    matrix: CodedMatrix

    def __matmul__(self, values: Floats) -> Floats:
        """(p,) from (n,), or (p, k) from (n, k)."""
        X = self.matrix
        if values.ndim > 1:
            product = X._transposed_blocks @ values
        else:
            product = np.empty(X.shape[1])
            for block in X.blocks:
                product[block.columns] = block.sums(block.scaled(values))
        product[X.dense_columns] = X.dense.T @ values
        return product


def take_rows(X: Matrix, rows: Ints) -> Matrix:
    """``X[rows]``, with an array kept in column order."""
    return X[rows] if isinstance(X, CodedMatrix) else X.T.take(rows, axis=1).T


def row_sizes(X: Matrix) -> Floats:
    """(n,): sums of absolute values, which show the rows that have NaN or an infinity."""
    return abs(X) @ np.ones(X.shape[1])
