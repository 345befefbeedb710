"""Splits that each fit their own subspace of the anchor's columns.

The subspace is given by linear constraints on the coefficients. Newton's step within it is the free
step, less the multiple of the constraints' normals that brings it back: Nocedal and Wright (2006),
Numerical Optimization, section 16.2. It is never longer than the free step, so the bounds on the
error hold as they are.
"""

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.downdate import Downdate
from cvglm._glm.shortcuts.stacked import inverse_roots, solve_by_roots
from cvglm._splits.splits import Splits


def downdate_of(
    anchor: Anchor, splits: Splits, which: Ints, coordinates: Ints | None = None
) -> Downdate:
    """The Hessians of these splits, each within its own constraints if the anchor has any."""
    if anchor.constraints is None:
        return Downdate(anchor, *splits.left_out(which), coordinates)
    return _Constrained(anchor, splits, which, coordinates)


class _Constrained(Downdate):
    """Its first step meets the constraints, and the later ones keep to them."""

    def __init__(
        self, anchor: Anchor, splits: Splits, which: Ints, coordinates: Ints | None
    ) -> None:
        super().__init__(anchor, *splits.left_out(which), coordinates)
        assert anchor.constraints is not None
        normals, targets = anchor.constraints.of(which)
        self._normals = normals if coordinates is None else normals[:, coordinates]  # (q, p, B)
        # Row by row, the triangle of how far a push along one normal moves along the others.
        triangles = [
            np.einsum("qpb,pb->qb", self._normals[: a + 1], self._free_step(normal))
            for a, normal in enumerate(self._normals)
        ]
        self._inverse_root = inverse_roots(np.concatenate(triangles), len(triangles))
        self.first_step = self._corrected(self.first_step, targets, slice(None))

    def solve(self, gradient: Floats, which: Ints | slice = slice(None)) -> Floats:
        return self._corrected(self._free_step(gradient, which), 0.0, which)

    def _corrected(self, step: Floats, targets: Floats | float, which: Ints | slice) -> Floats:
        normals = self._normals[:, :, which]
        misses = np.einsum("qpb,pb->qb", normals, step) - targets
        multipliers = solve_by_roots(self._inverse_root[:, :, which], misses)
        return step - self._free_step(np.einsum("qpb,qb->pb", normals, multipliers), which)
