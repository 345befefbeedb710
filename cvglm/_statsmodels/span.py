"""Compares design columns: by their values, or by the space that they span."""

import numpy as np

from cvglm._common.arrays import Floats

_RANK = 1e-12  # a singular value this far below the largest is rounding


def are_equal(a: Floats, b: Floats, tolerance: float) -> bool:
    """Whether two arrays agree, to a tolerance relative to the range of each column."""
    return a.shape == b.shape and bool(np.all(np.abs(a - b) <= tolerance * np.ptp(b, axis=0)))


class Span:
    """The linear combinations of the columns of ``X``, and of a constant if there is one."""

    def __init__(self, X: Floats, has_constant: bool) -> None:
        self._has_constant = has_constant
        left, values, _ = np.linalg.svd(self._standardised(X), full_matrices=False)
        self._orthonormal = left[:, values > _RANK * values.max(initial=0)]

    def holds(self, X: Floats, tolerance: float) -> bool:
        """Whether every column of ``X`` is such a combination, to a relative tolerance."""
        columns = self._standardised(X)
        residuals = columns - self._orthonormal @ (self._orthonormal.T @ columns)
        return bool(np.all(np.abs(residuals) <= tolerance))

    def _standardised(self, X: Floats) -> Floats:
        """Each column with a largest value of one, and without its share of the constant."""
        if self._has_constant:
            X = X - X[0]  # this is exact for a constant column, as subtracting the mean is not
            X -= X.mean(axis=0)
        sizes = np.abs(X).max(axis=0)
        return X / np.where(sizes > 0, sizes, 1)
