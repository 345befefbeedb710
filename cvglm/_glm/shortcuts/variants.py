"""Downdates for splits whose model differs a little from the anchor's, beyond the rows left out."""

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._glm.linalg import row_norms
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.downdate import Downdate
from cvglm._glm.shortcuts.stacked import inverse_roots, solve_by_roots
from cvglm._splits.splits import Splits

_PENALTY_PASSES = 20
_SETTLED = 1e-12  # of the first step's length: a smaller change is nearly rounding


def downdate_of(
    anchor: Anchor, splits: Splits, which: Ints, coordinates: Ints | None = None
) -> Downdate:
    """Of the kind that the anchor needs. ``coordinates`` is as in ``Downdate``."""
    if anchor.constraints is not None:
        return _Constrained(anchor, splits, which, coordinates)
    if anchor.penalties is not None:
        return _OwnPenalty(anchor, splits, which, coordinates)
    return Downdate(anchor, *splits.left_out(which), coordinates)


class _Constrained(Downdate):
    """Each split fits its own subspace. The first step reaches it, and later ones keep to it.

    Newton's step within it is the free step, less the multiple of the constraints' normals that
    brings it back: Nocedal and Wright (2006), Numerical Optimization, section 16.2. It is never
    longer than the free step, so the bounds on the error hold as they are.
    """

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


class _OwnPenalty(Downdate):
    """The Hessian has the anchor's penalty, and the difference is made up in the gradient.

    That is repeated until the first step settles, since it is all that a linear model takes.
    """

    def __init__(
        self, anchor: Anchor, splits: Splits, which: Ints, coordinates: Ints | None
    ) -> None:
        super().__init__(anchor, *splits.left_out(which), coordinates)
        assert anchor.penalties is not None
        self._penalties, self._which = anchor.penalties, which
        self._coordinates = slice(None) if coordinates is None else coordinates
        plain = D = self.first_step
        for _ in range(_PENALTY_PASSES):
            last, D = D, plain + self.step(np.zeros_like(D), D)
            is_settled = row_norms((D - last).T) <= _SETTLED * (row_norms(D.T) + row_norms(plain.T))
            if is_settled[self.is_safe].all():
                break
        self.first_step, self.is_safe = D, self.is_safe & is_settled

    def step(self, gradient: Floats, D: Floats, which: Ints | slice = slice(None)) -> Floats:
        excess = self._penalties.excess_gradient(D, self._which[which], self._coordinates)
        return self.solve(gradient - excess, which)
