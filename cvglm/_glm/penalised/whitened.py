"""What the leave-one-out folds at one lambda share: the Hessian, and the rows' leverages."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Floats, chunks
from cvglm._glm.penalised.downdate import Elimination, column_dots
from cvglm._glm.penalised.expansion import Neighbourhood
from cvglm._glm.penalised.hessians import DAMPING, LEAST_DIAGONAL
from cvglm._glm.penalised.net import Strengths
from cvglm._glm.penalised.ties import NULL_EIGENVALUE


@dataclass(frozen=True)
class Whitened:
    """The fit on all rows, measured in the coordinates where its Hessian is the identity."""

    near: Neighbourhood
    beta: Floats
    strengths: Strengths

    @cached_property
    def hessian(self) -> Floats:
        return self.near.hessian + np.diag(self.strengths.l2)

    @cached_property
    def elimination(self) -> Elimination:
        has_l1 = self.strengths.l1 > 0
        return Elimination.of(self.hessian, (self.beta != 0) | ~has_l1, np.sign(self.beta) * has_l1)

    def lengths(self, D: Floats) -> Floats:
        """(B,): of (p, B) displacements."""
        return np.sqrt(np.abs(column_dots(D, self.hessian @ D)))

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        """The eigenvalues on the columns that any fold may use, and a root of the inverse."""
        is_usable = ~self.strengths.is_excluded
        scales = is_usable / np.sqrt(self.hessian.diagonal() + LEAST_DIAGONAL)
        values, vectors = np.linalg.eigh(self.hessian * scales * scales[:, None])
        return values, scales[:, None] * vectors / np.sqrt(np.abs(values) + DAMPING)

    @cached_property
    def least_rate(self) -> float:
        """The share of a step that the damping may hold back."""
        values = self._spectrum[0]
        return DAMPING / values[values > NULL_EIGENVALUE * len(values)].min(initial=1.0)

    @cached_property
    def inverse_diagonal(self) -> Floats:
        return np.square(self._spectrum[1]).sum(axis=1)

    @cached_property
    def squared_norms(self) -> Floats:
        """(n,): of the whitened rows."""
        Z, root = self.near.Z, self._spectrum[1]
        parts = (np.square(root.T @ Z[:, rows]).sum(axis=0) for rows in chunks(Z.shape[1]))
        return np.concatenate(list(parts))

    @cached_property
    def leverages(self) -> Floats:
        return self.near.derivatives[1] * self.squared_norms

    @cached_property
    def sensitivities(self) -> Floats:
        """(n,): how many linear ranges a displacement of length one can move each predictor.

        A linear model has no range of its own, so it takes the size of its residuals.
        """
        near = self.near
        if not near.family.is_linear:
            return np.sqrt(self.squared_norms) / near.linear_range
        size = np.abs(near.derivatives[0]).sum()
        return np.sqrt(self.squared_norms) / (min(size, 1.0) or 1.0)

    @cached_property
    def most_sensitive(self) -> float:
        return float(self.sensitivities[self.near.weights > 0].max())

    @cached_property
    def remainder(self) -> Floats:
        return self.near.remainder_matrix(self.squared_norms)
