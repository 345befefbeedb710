"""A ridge penalty on columns that each split standardises for itself.

The columns span the same space in every split, so only the penalty differs. It falls on the split's
own coefficients, which are a triangular function of the anchor's.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Floats, Ints


@dataclass(frozen=True)
class Rescaling:
    """What one standardised variable does to the coefficients."""

    # (copies, k): a column that absorbs the variable's shift, then its own; once for each column
    # that multiplies it.
    columns: Ints
    triangles: Floats  # (k, k, count): from those k coefficients to each split's own


@dataclass(frozen=True)
class SplitPenalties:
    """``m`` columns are involved, and ``Rescaling.columns`` counts among those."""

    rescalings: list[Rescaling]
    penalty: Floats  # (m,)
    slopes: Floats  # (m, p): of their coefficients in the displacement
    at_anchor: Floats  # (m,)

    def excess_gradient(self, D: Floats, which: Ints, coordinates: Ints | slice) -> Floats:
        """The gradient of each split's penalty at its displacement, less that of the anchor's."""
        slopes = self.slopes[:, coordinates]
        beta = self.at_anchor[:, None] + slopes @ D
        own = beta.copy()
        triangles = [rescaling.triangles[:, :, which] for rescaling in self.rescalings]
        steps = list(zip(self.rescalings, triangles, strict=True))
        for rescaling, triangle in steps:
            own[rescaling.columns] = np.einsum("ijb,cjb->cib", triangle, own[rescaling.columns])
        own *= self.penalty[:, None]
        for rescaling, triangle in reversed(steps):
            own[rescaling.columns] = np.einsum("ijb,cib->cjb", triangle, own[rescaling.columns])
        return slopes.T @ (own - self.penalty[:, None] * beta)
