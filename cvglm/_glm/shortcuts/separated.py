"""Which splits send the anchor's separated rows to the same limits as the anchor does.

A separated row lies off the span of the rows that stay finite. Its *heading* says in which
direction, with the sign that improves its fit. A split that trains on some of those rows is
separated too, along a direction that has a positive product with their headings. It need not be the
anchor's direction, so the limit of a row that the split leaves out is known in only three cases:

- The split trains on another row with the same heading.
- The heading is a positive combination of those that train. It lies in their *cone*.
- One direction moves all the rows equally, as for a level with only failures, and the rows that
  train determine it. The safeguarded solver always takes that direction if there is one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._glm.linalg import row_dots, row_norms
from cvglm._glm.separation import even_direction
from cvglm._glm.tolerances import OFF_THE_SPAN
from cvglm._splits.splits import Splits

_MOST_LEVERAGE = 0.9999  # nearer to one, what is left of a dimension may be only rounding
# In more dimensions most headings are on the cone's surface, and a search would gain little.
_MOST_CONE_DIMENSIONS = 8
_COVERED_AT_ONCE = 4096  # headings tried against each simplex, which keeps the search linear


@dataclass(frozen=True)
class SeparatedRows:
    rows: Ints  # (m,): the separated rows that have weight
    headings: Floats  # (m, k)
    classes: Ints  # (n,): rows with one heading share a class, and the other rows have -1
    has_bystanders: bool  # rows with no weight are off the span too, perhaps outside the cone

    @classmethod
    def of(cls, escapes: Floats, directions: Floats, weights: Floats) -> "SeparatedRows":
        """From ``Basis.escapes`` and ``Fit.directions``, at all rows."""
        rows = np.flatnonzero((directions != 0) & (weights > 0))
        headings = escapes[rows] * directions[rows, None]
        headings /= np.abs(headings).max(axis=0) + 1e-300
        rounded = (headings / row_norms(headings)[:, None]).round(7) + 0.0  # -0.0 becomes 0.0
        classes = np.full(len(directions), -1)
        classes[rows] = np.unique(rounded, axis=0, return_inverse=True)[1].ravel()
        return cls(rows, headings, classes, bool(escapes[weights == 0].any()))

    def are_settled_by(self, splits: Splits) -> Bools:
        """(count,): whether each split is known to give every separated row the anchor's limit."""
        settled = splits.trains_on_every(self.classes)
        if not settled.all() and not splits.has_repeated_rows and self._leverages is not None:
            left_out = self._leverages.sum() - splits.training_sums(self._leverages)
            settled |= left_out < _MOST_LEVERAGE
        if not settled.all() and self._edge_classes is not None:
            settled |= splits.trains_on_every(self._edge_classes)
        return settled

    def unsettled_in_pairs(self) -> Bools:
        """(n,): rows without which, and a row of the other response, some limit may differ."""
        is_alone = (self.classes >= 0) & (np.bincount(self.classes + 1)[self.classes + 1] == 1)
        if is_alone.any() and self._leverages is not None:
            return is_alone & (2 * self._leverages >= _MOST_LEVERAGE)
        if is_alone.any() and self._edge_classes is not None:
            return is_alone & (self._edge_classes >= 0)
        return is_alone

    @cached_property
    def _orthonormal(self) -> Floats:
        """(m, rank): the headings, in coordinates where their cross-products are the identity."""
        vectors, sizes, _ = np.linalg.svd(self.headings, full_matrices=False)
        return vectors[:, sizes > OFF_THE_SPAN * sizes[0]]

    @property
    def _has_spare_headings(self) -> bool:
        return bool(self.classes.max() >= self._orthonormal.shape[1])

    @cached_property
    def _leverages(self) -> Floats | None:
        """(n,), among the headings. None unless one direction moves all the rows equally.

        Rows whose leverages add up to less than one cannot take a dimension away.
        """
        if not self._has_spare_headings or even_direction(self.headings) is None:
            return None
        leverages = np.zeros(len(self.classes))
        leverages[self.rows] = row_dots(self._orthonormal, self._orthonormal)
        return leverages

    @cached_property
    def _edge_classes(self) -> Ints | None:
        """``classes``, with -1 for those that the cone does not need. None if it is of no use."""
        is_small = self._orthonormal.shape[1] <= _MOST_CONE_DIMENSIONS
        if self.has_bystanders or not (self._has_spare_headings and is_small):
            return None
        examples = np.unique(self.classes[self.rows], return_index=True)[1]
        edges = _cone_edges(self._orthonormal[examples])
        return np.where(np.isin(self.classes, edges), self.classes, -1)


def _cone_edges(headings: Floats) -> list[int]:
    """A few of the headings, of which all the others are positive combinations.

    A heading that the edges so far cannot make shows a direction in which one is missing, and the
    furthest heading that way is added. This follows Clarkson (1994), "More output-sensitive
    geometric algorithms", 35th Symposium on Foundations of Computer Science.
    """
    headings = headings / row_norms(headings)[:, None]
    edges, is_pending = [0], np.arange(len(headings)) > 0
    for place, heading in enumerate(headings):
        while is_pending[place]:
            shares, miss = _nearest_in_cone(heading, headings[edges])
            if np.linalg.norm(miss) <= OFF_THE_SPAN:
                nearby = place + np.flatnonzero(is_pending[place : place + _COVERED_AT_ONCE])
                is_pending[nearby] = ~_is_inside(headings[nearby], headings[edges][shares > 0])
                break
            ahead = place + np.flatnonzero(is_pending[place:])
            edges.append(int(ahead[(headings[ahead] @ miss).argmax()]))
            is_pending[edges[-1]] = False
    for edge in edges.copy():  # the later ones may have made it needless
        others = [other for other in edges if other != edge]
        if (
            others
            and np.linalg.norm(_nearest_in_cone(headings[edge], headings[others])[1])
            <= OFF_THE_SPAN
        ):
            edges = others
    return edges


def _nearest_in_cone(heading: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """The positive shares of the rows of ``edges`` that come nearest, and what they miss by."""
    from scipy.optimize import nnls

    try:
        shares = nnls(edges.T, heading)[0]
    except (RuntimeError, np.linalg.LinAlgError):  # one edge too many only costs time
        shares = np.zeros(len(edges))
    return shares, heading - shares @ edges


def _is_inside(headings: Floats, simplex: Floats) -> Bools:
    """Whether each heading is a positive combination of the rows of ``simplex``."""
    shares = np.maximum(headings @ np.linalg.pinv(simplex), 0)
    return row_norms(headings - shares @ simplex) <= OFF_THE_SPAN
