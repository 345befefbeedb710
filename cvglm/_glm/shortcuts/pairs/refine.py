"""Orders given pairs by Newton steps from their estimates, stopping as soon as a sign is proved.

The steps use ever better gradients: the linear part, then the quadratic part from moments of the
data, and last a pass over all rows. Each shrinks the distance to the pair's fit by a known amount.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._glm.linalg import row_dots, row_norms
from cvglm._glm.shortcuts import moments
from cvglm._glm.shortcuts.downdate import Downdate
from cvglm._glm.shortcuts.monomials import monomial_count, multiplicities, pair_products
from cvglm._glm.shortcuts.pairs.bound import Ball, Influence
from cvglm._glm.shortcuts.pairs.iterate import newton_steps, work_of_pass
from cvglm._glm.shortcuts.pairs.order import TIE, order_of
from cvglm._glm.shortcuts.passes import ExactRows
from cvglm._glm.shortcuts.taylor import RANGE

_QUADRATIC_STEPS = 2  # after these, what is left of the error is mostly the cubic part
_EXACT_STEPS = 4  # a pair that needs more is quicker with the secant steps of batched Newton


def proved_orders(
    influence: Influence, predictors: Floats, pairs: Ints, workers: Workers
) -> Floats:
    """The order of each of ``pairs``, which is (count, 2), or NaN where none is proved."""
    anchor, orders = influence.anchor, np.full(len(pairs), np.nan)
    p, n = anchor.Z.shape

    def after(step: _Step, blocks: Iterable[_Block]) -> list[_Block]:
        return [step(block).settled(orders) for block in blocks if len(block.places)]

    parts = chunks(len(pairs), 4 * TILE // (p + 8))
    estimates = (_at_estimates(influence, predictors, pairs, part) for part in parts)
    blocks = after(_linear_step, (block.settled(orders) for block in estimates))
    count = sum(len(block.places) for block in blocks)
    if moments.are_worthwhile(anchor, count):
        quadratic_step = partial(_quadratic_step, _tensor(influence))
        for _ in range(_QUADRATIC_STEPS):
            blocks = after(quadratic_step, blocks)
        count = sum(len(block.places) for block in blocks)
    if count:
        workers.expect(Stage.NEWTON, count, n, 2 * count * work_of_pass(n, p))
        exact_step = partial(_exact_step, ExactRows.select(anchor, slice(None), anchor.Z))
        for _ in range(_EXACT_STEPS):
            blocks = after(exact_step, blocks)
    return orders


@dataclass(frozen=True)
class _Block:
    """``B`` pairs, each with a displacement in its ball that is within ``errors`` of its fit."""

    influence: Influence
    places: Ints  # (B,) among the caller's pairs
    pairs: Ints  # (B, 2)
    anchor_gaps: Floats  # (B,)
    differences: Floats  # (p, B): between the two rows
    ball: Ball
    D: Floats  # (p, B)
    errors: Floats  # (B,)

    @cached_property
    def downdate(self) -> Downdate:
        return Downdate(self.influence.anchor, self.pairs, np.ones(self.pairs.shape))

    @property
    def rate(self) -> Floats:
        """The most that the quadratic part of a step multiplies an error by."""
        growth = self.influence.remainder_per_length
        return 2 * self.ball.remainder_norm * growth / self.ball.least_eigenvalue

    @property
    def nonlinear_error(self) -> Floats:
        """The most that the gradient's whole nonlinear part adds to a step."""
        return self.ball.remainder_norm**2 / self.ball.least_eigenvalue

    def settled(self, orders: Floats) -> "_Block":
        """Write down the orders that are proved, and return the pairs that another step may."""
        gaps = self.anchor_gaps + row_dots(self.differences.T, self.D.T)
        margins = row_norms(self.differences.T) * self.errors
        is_proved = np.abs(np.abs(gaps) - TIE) > margins
        orders[self.places[is_proved]] = order_of(gaps[is_proved])
        rest = np.flatnonzero(~is_proved & np.isfinite(self.errors))
        return _Block(
            self.influence,
            self.places[rest],
            self.pairs[rest],
            self.anchor_gaps[rest],
            self.differences[:, rest],
            Ball(*(field[rest] for field in self.ball)),
            self.D[:, rest],
            self.errors[rest],
        )


_Step = Callable[[_Block], _Block]


def _at_estimates(influence: Influence, predictors: Floats, pairs: Ints, part: slice) -> _Block:
    first, second = pairs[part].T
    Z, steps = influence.anchor.Z, influence.steps
    one, other = Z.take(first, axis=1), Z.take(second, axis=1)
    sizes = influence.sizes.at(first), influence.sizes.at(second)
    cosines = np.abs(row_dots(one.T, other.T)) / (sizes[0].norm * sizes[1].norm + 1e-300)
    ball, D = influence.ball(*sizes, cosines), -steps[first] * one - steps[second] * other
    places, gaps = np.arange(part.start, part.stop), predictors[first] - predictors[second]
    return _Block(influence, places, pairs[part], gaps, one - other, ball, D, ball.radius)


def _linear_step(block: _Block) -> _Block:
    return replace(block, D=block.downdate.first_step, errors=block.nonlinear_error)


def _tensor(influence: Influence) -> Floats:
    """Times a displacement's pair products, the quadratic part of the gradient on all rows."""
    Z = influence.anchor.Z
    tensor = np.zeros((len(Z), monomial_count(len(Z), 2)))
    for rows in _in_cache(*Z.shape):
        tensor += (Z[:, rows] * influence.quadratic[rows]) @ pair_products(Z[:, rows]).T
    return tensor * multiplicities(len(Z), 2)


def _in_cache(p: int, count: int) -> Iterable[slice]:
    return chunks(count, max(512, 4 * TILE // (p * p + 1)))


def _quadratic_step(tensor: Floats, block: _Block) -> _Block:
    D, downdate = block.D, block.downdate
    quadratic = np.hstack([tensor @ pair_products(D[:, part]) for part in _in_cache(*D.shape)])
    own = block.influence.quadratic[downdate.rows] * downdate.own_moves(D) ** 2
    D = downdate.first_step + downdate.solve(quadratic - downdate.sum_own(own))
    cubic_error = block.nonlinear_error * block.ball.move / RANGE
    return replace(block, D=D, errors=block.rate * block.errors + cubic_error)


def _exact_step(rows: ExactRows, block: _Block) -> _Block:
    D = block.D
    step = newton_steps(block.influence.anchor, rows, block.downdate, D, slice(None))
    # A cubic has 3/2 times the slope of a quadratic of its size. Where that still contracts, the
    # error after a step is also bounded by the step's own length.
    rate = 1.5 * block.rate
    errors = np.fmin(block.errors, row_norms(step.T) / np.maximum(1 - rate, 0))
    return replace(block, D=D + step, errors=rate * errors)
