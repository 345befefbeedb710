"""What the rows of all the other levels add to a fold's gradient, to second order."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import TILE, Floats, chunks
from cvglm._common.threads import spread
from cvglm._glm.linalg import quadratic_forms, row_norms
from cvglm._glm.shortcuts.coded.anchor import CodedAnchor
from cvglm._glm.shortcuts.coded.levels import Membership
from cvglm._glm.shortcuts.monomials import monomial_count, multiplicities, pair_products
from cvglm._glm.shortcuts.taylor import RANGE, expand_scores

# A pass costs, for each pair of a fold and a row, as much as this many of a tensor's elements.
_ELEMENTS_PER_PAIR = 300
_LARGEST_TENSOR = 64_000_000  # elements, counting the repeats


@dataclass(frozen=True)
class Corrections:
    """From the expansion of each row's score."""

    quadratic: Floats  # (n,), as are the next five: see ``Expansion``
    remainder: Floats
    own_remainders: Floats  # the level's, over the fourth power of a move in its coordinate
    # Times the squared length of the common coordinates, the most that the row's level follows.
    following: Floats
    # The rows' weights in two quadratic forms. One bounds the remainders, and the other the squared
    # length by which the levels follow: each moves at second order, but is held still.
    remainder_weights: Floats
    following_weights: Floats
    remainder_bound: Floats  # (r, r), as is the next: those forms
    following_bound: Floats
    tensor: "Tensor | None"  # None if it would cost more than the passes that it saves
    radius: float  # the longest common coordinates for which the bounds hold

    @classmethod
    def of(cls, membership: Membership, fold_count: int) -> "Corrections":
        anchor = membership.anchor
        expansion, n, r = expand_scores(anchor, degree=2), len(anchor.y), anchor.common_count
        quadratic, remainder = expansion.coefficients[2].copy(), expansion.remainder.copy()
        is_cheaper = r**3 * (2 * fold_count + n) < _ELEMENTS_PER_PAIR * fold_count * n
        tensor = Tensor.of(anchor, quadratic) if is_cheaper and r**3 <= _LARGEST_TENSOR else None
        pulls = np.abs(anchor.own * quadratic)
        following = anchor.levels.spread(membership.largest_eigenvalues(pulls))
        weights = remainder * anchor.common_squares, pulls * following
        first, second = (anchor.whitened_gram(own).corner for own in weights)
        radius = RANGE / anchor.common_sensitivity
        of_own = anchor.level_sums(remainder * anchor.own**4)
        return cls(quadratic, remainder, of_own, following, *weights, first, second, tensor, radius)

    def bounds(self, common: Floats) -> Floats:
        """(B,): times ``Exposure.total``, the most that the rest can do to a prediction."""
        lengths = row_norms(common.T)
        forms = quadratic_forms(common.T, self.remainder_bound + 2 * self.following_bound)
        is_bounded = (lengths <= self.radius) & (self.tensor is not None)
        return np.where(is_bounded, lengths * forms, np.inf)


@dataclass(frozen=True)
class Tensor:
    """The sum over rows of the quadratic coefficient times three common coordinates.

    It is in single precision, which halves the time. A fold that meets the bound has a correction
    of about 1e-4 at most, so seven digits of it are plenty.
    """

    elements: Floats  # (r, pairs), over ``scale``
    scale: float  # keeps them in single precision's range, whatever the size of the weights

    @classmethod
    def of(cls, anchor: CodedAnchor, quadratic: Floats) -> "Tensor":
        r, sizes = anchor.common_count, quadratic * anchor.common_squares**1.5
        shape, scale = (r, monomial_count(r, 2)), float(np.abs(sizes).max()) or 1.0

        def of_rows(rows: slice) -> Floats:
            units, _ = _unit_columns((anchor.X[rows] @ anchor.root.common).T)
            weighted = units * (sizes[rows] / scale).astype(np.float32)
            parts = (weighted[:, own] @ pair_products(units[:, own]).T for own in _parts(units))
            return sum(parts, np.zeros(shape))

        total = sum(spread(of_rows, list(chunks(len(sizes), TILE // 32))), np.zeros(shape))
        return cls((total * multiplicities(r, 2)).astype(np.float32), scale)

    def at(self, common: Floats) -> Floats:
        """(r, B): the correction at these common coordinates."""
        (units, lengths), terms = _unit_columns(common), np.empty(common.shape)
        for part in _parts(units):
            terms[:, part] = self.elements @ pair_products(units[:, part])
        terms *= self.scale * lengths**2
        return terms


def _unit_columns(columns: Floats) -> tuple[Floats, Floats]:
    """Their directions in single precision, and their lengths."""
    lengths = row_norms(columns.T)
    return (columns / (lengths + 1e-300)).astype(np.float32, order="C"), lengths


def _parts(columns: Floats) -> Iterator[slice]:
    """Of as many columns as keep their pair products in the cache."""
    return chunks(columns.shape[1], max(512, 8 * TILE // (len(columns) ** 2 + 1)))


def level_tensor(anchor: CodedAnchor, quadratic: Floats) -> Floats | None:
    """(L, pairs): times pair products, how the levels follow. None if passes would cost less."""
    from scipy.sparse import csc_array

    levels, n, r = anchor.levels, len(quadratic), anchor.common_count
    if levels.width * r**2 > min(_ELEMENTS_PER_PAIR * n, _LARGEST_TENSOR):
        return None
    pulls = csc_array((anchor.own * quadratic, (levels.codes, np.arange(n))), (levels.width + 1, n))
    tensor = np.zeros((levels.width + 1, monomial_count(r, 2)))
    for rows in chunks(n, max(levels.width, 4 * TILE // (r * r + 1))):
        tensor += pulls[:, rows] @ pair_products((anchor.X[rows] @ anchor.root.common).T).T
    return tensor[:-1] * multiplicities(r, 2)
