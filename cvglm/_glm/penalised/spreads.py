"""Each fit's standard deviations from its sums, and whether those have kept their digits."""

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._glm.penalised.centred import Centred
from cvglm._glm.penalised.sums import TrainingSums
from cvglm._glm.tolerances import EXTREME_SIZE
from cvglm._splits.splits import Splits

# A variance below this share of the mean square has lost too many digits by subtraction.
_LEAST_VARIANCE = 1e-6


def have_usual_sizes(spreads: Floats) -> Bools:
    """(B,): these solvers leave columns on their own scales, and must be able to square them."""
    return np.all(
        (spreads < EXTREME_SIZE) & ((spreads > 1 / EXTREME_SIZE) | (spreads == 0)), axis=1
    )


def training_spreads(
    design: Centred, sums: TrainingSums, splits: Splits, which: Ints
) -> tuple[Floats, Bools]:
    """(B, p + 1): the standard deviations, and last ``response_spread``. Also which are sound.

    A variance that is lost in rounding is sound only if the column is in fact constant.
    """
    problem = design.problem
    variances = sums.mean_squares - sums.means**2
    if not problem.family.is_linear:
        variances[:, -1] = np.inf
    elif problem.intercept is None:
        variances[:, -1] = sums.mean_squares[:, -1]
    is_lost = ~(variances > _LEAST_VARIANCE * sums.mean_squares)
    spreads = np.sqrt(np.where(is_lost, 0, variances))
    if not problem.family.is_linear:
        spreads[:, -1] = 1
    if problem.intercept is not None:
        is_lost[:, problem.intercept] = False
    is_sound = (sums.totals > 0) & ~is_lost[:, -1] & have_usual_sizes(spreads)
    for fit in np.flatnonzero(is_lost.any(axis=1) & is_sound):
        rows = splits.training_rows(which[fit - 1]) if fit else np.arange(splits.n)
        values = problem.X[np.ix_(rows[problem.weights[rows] > 0], is_lost[fit, :-1])]
        is_sound[fit] = np.all(values == values[0])
    return spreads, is_sound
