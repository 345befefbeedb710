"""Products of coordinates, in which a symmetric tensor is stored without its repeats."""

from functools import cache
from itertools import combinations_with_replacement
from math import comb, factorial, prod

import numpy as np

from cvglm._common.arrays import Floats


@cache
def monomial_count(p: int, degree: int) -> int:
    return comb(p + degree - 1, degree)


def raise_degree(Z: Floats, lower: Floats, degree: int) -> Floats:
    """The monomials of ``degree`` in each column of ``Z``, from those of one degree less.

    They are ordered by their last coordinate, so those in fewer coordinates are a prefix.
    """
    products = np.empty((monomial_count(len(Z), degree), Z.shape[1]), dtype=Z.dtype)
    start = 0
    for last in range(len(Z)):
        count = monomial_count(last + 1, degree - 1)
        np.multiply(lower[:count], Z[last], out=products[start : start + count])
        start += count
    return products


def pair_products(Z: Floats) -> Floats:
    """``Z[a] * Z[b]`` for ``a <= b``, in the order of ``np.tril_indices``."""
    return raise_degree(Z, Z, 2)


@cache
def factors(p: int, degree: int) -> list[tuple[int, ...]]:
    """The coordinates that each monomial multiplies."""
    return sorted(combinations_with_replacement(range(p), degree), key=lambda own: own[::-1])


@cache
def multiplicities(p: int, degree: int) -> Floats:
    """How often each monomial appears when a sum of ``p`` terms is raised to ``degree``."""
    repeats = [prod(factorial(own.count(a)) for a in set(own)) for own in factors(p, degree)]
    return factorial(degree) / np.array(repeats)
