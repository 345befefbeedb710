"""Many small positive definite matrices, factorised together.

LAPACK would take them one at a time, at several microseconds each. Here each step of Cholesky's
method is one numpy operation over the whole stack, which runs along the last axis.
"""

from functools import cache

import numpy as np

from cvglm._common.arrays import Floats, Ints


def triangle_row(a: int) -> slice:
    """Where row ``a`` is in a lower triangle that is stored row after row."""
    return slice(a * (a + 1) // 2, (a + 1) * (a + 2) // 2)


def inverse_roots(triangles: Floats, p: int) -> Floats:
    """(p, p, B): the inverse of each lower Cholesky root, or NaN where there is none."""
    inverse = np.zeros((p, p, triangles.shape[1]))
    for a in range(p):
        row, above = triangles[triangle_row(a)], inverse[:a, :a]
        root_row = np.einsum("ijb,jb->ib", above, row[:a])
        inverse[a, a] = 1 / np.sqrt(row[a] - np.einsum("ib,ib->b", root_row, root_row))
        root_row *= -inverse[a, a]
        np.einsum("ijb,ib->jb", above, root_row, out=inverse[a, :a])
    return inverse


def solve_by_roots(inverse_root: Floats, right_sides: Floats) -> Floats:
    """(p, B): each matrix's inverse times its own column of ``right_sides``."""
    half = np.einsum("ijb,jb->ib", inverse_root, right_sides)
    return np.einsum("ijb,ib->jb", inverse_root, half)


def symmetric(triangles: Floats, p: int) -> Floats:
    """(p, p, B): the matrices that have these lower triangles."""
    return triangles[_pair_places(p)]


@cache
def _pair_places(p: int) -> Ints:
    """(p, p): where each entry of a symmetric matrix is in its lower triangle."""
    lower, higher = np.minimum(*np.indices((p, p))), np.maximum(*np.indices((p, p)))
    return higher * (higher + 1) // 2 + lower
