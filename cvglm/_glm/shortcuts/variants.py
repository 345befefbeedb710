"""Downdates for splits whose model differs a little from the anchor's, beyond the rows left out."""

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._glm.linalg import row_norms
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.constraints import Projection
from cvglm._glm.shortcuts.downdate import Downdate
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
    """Each split fits its own subspace. The first step reaches it, and later ones keep to it."""

    def __init__(
        self, anchor: Anchor, splits: Splits, which: Ints, coordinates: Ints | None
    ) -> None:
        super().__init__(anchor, *splits.left_out(which), coordinates)
        assert anchor.constraints is not None
        normals, targets = anchor.constraints.of(which)
        normals = normals if coordinates is None else normals[:, coordinates]
        self._projection = Projection(normals, self._free_step)
        self.first_step = self._projection.onto(targets, self.first_step, self._free_step)

    def solve(self, gradient: Floats, which: Ints | slice = slice(None)) -> Floats:
        return self._projection.onto(0.0, self._free_step(gradient, which), self._free_step, which)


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
