"""The smooth and the kinked losses of a predicted mean."""

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._metrics.predictions import Cases
from cvglm._metrics.row_loss import Kink, RowLoss


def _squared_error(cases: Cases) -> Floats:
    error = cases.means - cases.y
    return np.square(error, out=error)


def _squared_error_of_trials(cases: Cases) -> Floats:
    """The mean over a row's trials, each of which is 0 or 1."""
    return _squared_error(cases) + cases.y * (1 - cases.y)


def _absolute_error(cases: Cases) -> Floats:
    error = cases.means - cases.y
    return np.abs(error, out=error)


def _log_loss(cases: Cases) -> Floats:
    y = cases.y
    if cases.is_binary:
        return -cases.log_chances
    return -(y * np.log(cases.means) + (1 - y) * np.log(cases.one_less_means))


def _deviance(cases: Cases) -> Floats:
    if cases.family.is_binomial and cases.is_binary:
        return 2 * _log_loss(cases)
    variance = cases.family.variance
    rest = cases.one_less_means if variance.needs_rest else cases.means
    return variance.deviance(cases.y, cases.means, rest)


MSE = RowLoss("mse", _squared_error, is_squared_error=True)
RMSE = MSE.as_root("rmse")
MAE = RowLoss("mae", _absolute_error, Kink(_absolute_error, lambda c: np.sign(c.means - c.y)))
BRIER = RowLoss("brier", _squared_error_of_trials, needs_proportions=True, counts_trials=True)
LOG_LOSS = RowLoss("logloss", _log_loss, needs_proportions=True, needs_complements=True)
DEVIANCE = RowLoss(
    "deviance", _deviance, is_on_deviance_scale=True, is_squared_error=True, needs_complements=True
)
