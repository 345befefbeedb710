"""How far the fit without two rows can be from the sum of what each row does alone.

Leaving out row ``i`` has the one-step displacement ``-steps[i] * Z[:, i]``. A pair's *estimate* is
the sum of its two rows' displacements, and its fit is proved to lie in a *ball* around that.
"""

from typing import NamedTuple

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._glm.linalg import gram, quadratic_forms, row_norms
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.downdate import LEAST_EIGENVALUE
from cvglm._glm.shortcuts.taylor import RANGE, expand_scores

# A bound on a move is replaced by the move itself where it would use more of the range than this.
_NEGLIGIBLE_MOVE = RANGE / 8
# So it is for rows that are this many times as sensitive as usual, such as a rare level's, since
# other rows move them far less than they might. The most sensitive few hundred are cheap to try.
_VERY_SENSITIVE, _MOST_VERY_SENSITIVE = 4.0, 200


class Sizes(NamedTuple):
    """What the bound needs to know of some rows. It grows with each of these."""

    norm: Floats  # of the row in the whitened design
    leverage: Floats  # absolute, since a curvature may be negative
    length: Floats  # of the row's displacement
    remainder_norm: Floats  # of the same. Its square bounds the gradient's nonlinear part.
    move: Floats  # the most that it moves a training predictor, in linear ranges

    def at(self, rows: Ints) -> "Sizes":
        return Sizes(*(size[rows] for size in self))

    def largest(self) -> "Sizes":
        return Sizes(*(size.max() for size in self))


class Ball(NamedTuple):
    """Holds the fit without a pair. The last two fields bound every displacement in it."""

    radius: Floats  # infinite where nothing is proved
    least_eigenvalue: Floats  # of the Hessian without the pair, or less
    remainder_norm: Floats
    move: Floats


class Influence:
    """What leaving out each of ``rows`` does to an anchor, and the bound that follows."""

    def __init__(self, anchor: Anchor, rows: Ints, is_exceptional: Bools) -> None:
        """Nothing is proved for a pair that has an exceptional row."""
        self.anchor = anchor
        Z, norms = anchor.Z.T, row_norms(anchor.Z.T)
        self.quadratic, nonlinearity = _nonlinear_parts(anchor)
        remainder = gram(Z, nonlinearity * norms)
        is_finite = np.isfinite(remainder).all()
        largest = np.linalg.eigvalsh(remainder).max(initial=0.0) if is_finite else np.inf
        self.remainder_per_length = float(np.sqrt(largest))
        sensitivity = np.where(anchor.weights > 0, anchor.sensitivity, 0.0)
        self._move_per_length = sensitivity.max()
        leverage = anchor.curvature * norms**2
        self.steps = anchor.score / np.maximum(1 - leverage, LEAST_EIGENVALUE)
        lengths = np.abs(self.steps) * norms
        moves = np.full(len(Z), np.inf)
        moves[rows] = _largest_moves(anchor, sensitivity, rows, self.steps[rows], lengths[rows])
        moves[is_exceptional] = np.inf
        remainder_norms = np.abs(self.steps) * np.sqrt(np.abs(quadratic_forms(Z, remainder)))
        self.sizes = Sizes(norms, np.abs(leverage), lengths, remainder_norms, moves)

    def ball(self, one: Sizes, other: Sizes, cosine: Floats | float = 1.0) -> Ball:
        """For pairs of rows no larger than these, whose angle has at most this ``cosine``."""
        least = 1 - one.leverage - other.leverage
        norm, growth = one.remainder_norm + other.remainder_norm, self.remainder_per_length
        residual = cosine * (one.leverage * other.length + other.leverage * one.length)
        residual = residual + norm**2 + np.linalg.norm(self.anchor.gradient)
        # The least radius r with residual + 2 norm growth r + (growth r)**2 <= least r. Then
        # Newton's step maps the ball into itself, and so has a fixed point there.
        slope = least - 2 * norm * growth
        radius = 2 * residual / (slope + np.sqrt(slope**2 - 4 * growth**2 * residual))
        move = one.move + other.move + self._move_per_length * radius
        holds = (slope > LEAST_EIGENVALUE) & (move <= RANGE)
        return Ball(np.where(holds, radius, np.inf), least, norm + growth * radius, move)


def _nonlinear_parts(anchor: Anchor) -> tuple[Floats, Floats]:
    """Each score's quadratic coefficient, and ``q`` such that it is within q t**2 of a line."""
    if anchor.family.is_linear:
        return np.zeros_like(anchor.y), np.zeros_like(anchor.y)
    expansion = expand_scores(anchor, degree=2)
    quadratic = expansion.coefficients[2]
    return quadratic, np.abs(quadratic) + expansion.remainder * RANGE * anchor.linear_range


def _largest_moves(
    anchor: Anchor, sensitivity: Floats, rows: Ints, steps: Floats, lengths: Floats
) -> Floats:
    """A bound on the most that leaving out each of ``rows`` moves any training predictor."""
    moves = lengths * sensitivity.max()
    very = _VERY_SENSITIVE * anchor.typical_sensitivity
    always = min(int(np.count_nonzero(sensitivity > very)), _MOST_VERY_SENSITIVE)
    loose = np.flatnonzero(moves > (0 if always else _NEGLIGIBLE_MOVE))
    if not len(loose):
        return moves
    order = np.argsort(-sensitivity)[: np.count_nonzero(sensitivity)]
    falling = np.append(sensitivity[order], 0.0)
    # How many of the most sensitive rows each displacement is tried on. It is rounded up, so that
    # many displacements share one product.
    counts = np.searchsorted(-falling, -_NEGLIGIBLE_MOVE / lengths[loose])
    counts = np.where(counts > always, 2 ** np.ceil(np.log2(counts + 1)), always)
    counts = np.minimum(counts, len(order)).astype(int)
    for count in np.unique(counts).tolist():
        tried = (anchor.Z.take(order[:count], axis=1) / anchor.linear_range[order[:count]]).T
        own = loose[counts == count]
        for part in chunks(len(own), max(8, 2 * TILE // count)):
            places = own[part]
            products = tried @ anchor.Z.take(rows[places], axis=1)
            exact = np.abs(products, out=products).max(axis=0) * np.abs(steps[places])
            moves[places] = np.maximum(exact, falling[count] * lengths[places])
    return moves
