"""Linear constraints on the coefficients, which differ a little from split to split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._glm.shortcuts.stacked import inverse_roots, solve_by_roots

# From gradients (p, k), and the places of their splits in the block, their unconstrained steps.
FreeStep = Callable[[Floats, Ints | slice], Floats]


class Term(NamedTuple):
    """One coefficient times a multiplier. A constraint is a list of terms that add up to zero."""

    column: int
    multipliers: Floats  # (count,): one for each split


@dataclass(frozen=True)
class Constraints:
    """``q`` independent constraints, in the coordinates of an anchor."""

    multipliers: list[Floats]  # by term
    # (terms, q, p + 1): what a term adds to each normal, and last to each value at the anchor
    patterns: Floats

    @classmethod
    def on(
        cls, constraints: Sequence[Sequence[Term]], coefficients: Floats, typical: int
    ) -> "Constraints":
        """``coefficients`` has a row for each column: its slopes in the displacement, then itself.

        The constraints are recombined so that the normals of the split ``typical`` are orthonormal.
        Those of the others are nearly so, which spares solving with them the design's condition.
        """
        places = [place for place, terms in enumerate(constraints) for _ in terms]
        terms = [term for own in constraints for term in own]
        patterns = np.zeros((len(terms), len(constraints), coefficients.shape[1]))
        patterns[np.arange(len(terms)), places] = coefficients[[term.column for term in terms]]
        example = np.tensordot([term.multipliers[typical] for term in terms], patterns, 1)
        triangle = np.asarray(np.linalg.qr(example[:, :-1].T, mode="r"))
        return cls([term.multipliers for term in terms], np.linalg.inv(triangle.T) @ patterns)

    @property
    def count(self) -> int:
        return int(self.patterns.shape[1])

    def of(self, which: Ints) -> tuple[Floats, Floats]:
        """Normals (q, p, B) and targets (q, B): a displacement must have those products."""
        multipliers = np.array([values[which] for values in self.multipliers])
        own = np.tensordot(self.patterns, multipliers, (0, 0))
        return own[:, :-1], -own[:, -1]


class Projection:
    """Newton's steps under constraints, for a block of splits.

    Such a step is the free one, less the push along the normals that brings it back: Nocedal and
    Wright (2006), Numerical Optimization, section 16.2. Between points that meet the constraints it
    is never longer than the free step, so the bounds on the error hold as they are.
    """

    def __init__(self, normals: Floats, free_step: FreeStep) -> None:
        # Row by row, the triangle of how far a push along one normal moves along the others.
        triangles = [
            np.einsum("qpb,pb->qb", normals[: a + 1], free_step(normal, slice(None)))
            for a, normal in enumerate(normals)
        ]
        self._normals = normals
        self._inverse_root = inverse_roots(np.concatenate(triangles), len(normals))

    def onto(
        self,
        targets: Floats | float,
        step: Floats,
        free_step: FreeStep,
        which: Ints | slice = slice(None),
    ) -> Floats:
        """The nearest step whose products with the normals are ``targets``."""
        normals = self._normals[:, :, which]
        misses = np.einsum("qpb,pb->qb", normals, step) - targets
        multipliers = solve_by_roots(self._inverse_root[:, :, which], misses)
        return step - free_step(np.einsum("qpb,qb->pb", normals, multipliers), which)
