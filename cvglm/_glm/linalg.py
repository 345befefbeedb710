"""Linear algebra for the solvers. Tall matrices are multiplied a cache-sized piece at a time.

Only numpy's LAPACK is used: scipy's has a second thread pool, and the two fight over the cores.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from cvglm._common.arrays import Floats, chunks
from cvglm._common.coded import CodedMatrix, Matrix
from cvglm._common.threads import fill_rows, is_long, over_rows
from cvglm._glm.arrow import Arrow, coded_gram
from cvglm._glm.tolerances import LEAST_EIGENVALUE

# Cross-products of a ``Matrix``: an array, or for a coded design an ``Arrow``.
Symmetric: TypeAlias = Any


def gram(X: Matrix, weights: Floats) -> Symmetric:
    """``X.T @ diag(weights) @ X``."""
    if isinstance(X, CodedMatrix):
        return coded_gram(X, weights)

    def of_rows(rows: slice) -> Floats:
        part, w = X[rows].T, weights[rows]
        least = w.min()
        if not least >= 0:
            return (part * w) @ part.T
        if not least == 1 == w.max():
            part = part * np.sqrt(w)
        return part @ part.T  # a symmetric product takes half the work

    return sum(over_rows(of_rows, len(X)), np.zeros((X.shape[1], X.shape[1])))


def times(X: Matrix, coefficients: Floats) -> Floats:
    """``X @ coefficients``. BLAS's own threads would go on spinning, and slow the next pass."""
    if isinstance(X, CodedMatrix) or not is_long(len(X)):
        return X @ coefficients
    product = np.empty(len(X))
    fill_rows(lambda rows: np.matmul(X[rows], coefficients, out=product[rows]), len(X))
    return product


def column_sums(X: Matrix, weights: Floats) -> Floats:
    """``X.T @ weights``, in the same way."""
    if isinstance(X, CodedMatrix) or not is_long(len(X)):
        return X.T @ weights
    return np.sum(list(over_rows(lambda rows: weights[rows] @ X[rows], len(X))), axis=0)


def row_dots(A: Floats, B: Floats) -> Floats:
    """The dot product of each row of ``A`` with the same row of ``B``."""
    return np.einsum("ij,ij->i", A, B)


def row_norms(A: Floats) -> Floats:
    return np.sqrt(row_dots(A, A))


def column_norms(A: Floats) -> Floats:
    """For a matrix with very many columns, such as a whitened design."""
    parts = over_rows(lambda part: row_norms(A[:, part].T), A.shape[1])
    return np.concatenate([np.empty(0), *parts])


def quadratic_forms(A: Floats, matrix: Floats) -> Floats:
    """``a @ matrix @ a`` for each row ``a``."""
    forms = np.empty(len(A))
    for rows in chunks(len(A)):
        forms[rows] = row_dots(A[rows], (matrix @ A[rows].T).T)
    return forms


def cholesky_root(matrix: Floats) -> Floats | None:
    """The upper triangular ``R`` with ``R.T @ R == matrix``, if that is positive definite."""
    try:
        root = np.linalg.cholesky(matrix).T
    except np.linalg.LinAlgError:
        return None
    return root if np.isfinite(root).all() else None


def condition(root: Floats, inverse: Floats) -> float:
    """About how many times a triangular root magnifies errors, whatever its column scales."""
    return float((row_norms(root.T) * row_norms(inverse)).max(initial=1.0))


def rank(X: Floats) -> int:
    """The rank of a matrix with few rows, whatever its columns' scales."""
    return int(np.linalg.matrix_rank(X / (np.abs(X).max(axis=0) + 1e-300)))


def solve_downhill(hessian: Symmetric, score: Floats) -> Floats:
    """Solve ``hessian @ step == score``, or give NaN if either has overflowed."""
    if not np.isfinite(score).all():
        return np.full_like(score, np.nan)
    return downhill_solver(hessian)(score)


def downhill_solver(hessian: Symmetric) -> Callable[[Floats], Floats]:
    """Factorises once, for any number of scores.

    A Hessian that is not positive definite has its eigenvalues replaced by their sizes, so
    the step still leads downhill (Nocedal and Wright 2006, Numerical Optimization, section 3.4).
    """
    if isinstance(hessian, Arrow):
        elimination = hessian.eliminated()
        # The complement's rounding goes by the size of the entries that it was subtracted from.
        of_others = _dense_solver(elimination.schur, hessian.corner.diagonal())
        return lambda score: elimination.solve(score, of_others)
    return _dense_solver(hessian, hessian.diagonal())


def _dense_solver(hessian: Floats, sizes: Floats) -> Callable[[Floats], Floats]:
    if not np.isfinite(hessian).all():
        return lambda score: np.full_like(score, np.nan)
    scale = np.sqrt(np.abs(sizes)) + 1e-150
    hessian = hessian / scale / scale[:, None]
    if (root := cholesky_root(hessian)) is not None:
        inverse = np.linalg.inv(root)
        return lambda score: inverse @ (inverse.T @ (score / scale)) / scale
    values, vectors = np.linalg.eigh(hessian)
    sizes = np.maximum(np.abs(values), LEAST_EIGENVALUE)
    return lambda score: vectors @ (vectors.T @ (score / scale) / sizes) / scale
