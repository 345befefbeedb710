"""The named costs, each a mean of one loss per row, and costs that users supply."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvglm._common.arguments import one_of
from cvglm._common.arrays import Floats
from cvglm._families import Family
from cvglm.exceptions import CVGLMError

Loss = Callable[[Floats, Floats, Family], Floats]  # from the response and the linear predictor

# A prediction that is one half in exact arithmetic must not be misclassified by its rounding.
_HALF = 0.5 + 1e-8


@dataclass(frozen=True)
class Kink:
    """Where a loss is not smooth, and what it is on each side."""

    distance: Callable[[Floats, Floats], Floats]  # from (y, mu): how far the mean is from a kink
    slope: Callable[[Floats, Floats], Floats] | None  # of the loss in the mean; None where flat


@dataclass(frozen=True)
class Cost:
    name: str
    loss: Loss | None = None
    function: Callable[[Floats, Floats], Any] | None = None  # the user's own, in place of a loss
    kink: Kink | None = None
    is_root: bool = False
    is_weighted: bool = False
    is_squared_error: bool = False
    needs_proportions: bool = False

    def losses(self, y: Floats, eta: Floats, weights: Floats, family: Family) -> Floats:
        assert self.loss is not None
        losses = self.loss(y, eta, family)
        return np.where(weights > 0, weights * losses, 0) if self.is_weighted else losses

    def mean(self, y: Floats, eta: Floats, weights: Floats, family: Family) -> float:
        """The cost of a set of predictions, before any root is taken."""
        if self.function is None:
            return float(self.losses(y, eta, weights, family).mean())
        return self.call(y, family.predict(eta))

    def call(self, y: Floats, mu: Floats) -> float:
        assert self.function is not None
        try:
            value = self.function(y.copy(), mu)
        except Exception as error:
            raise CVGLMError(
                f"The cost function failed on {len(y):,} of the rows, with "
                f"{type(error).__name__}: {error}. It is called as cost(y, yhat) on each fold, "
                "however small. To apply it to all held-out predictions at once, pass it to "
                "score()."
            ) from error
        if isinstance(value, float):
            return value
        array = np.asarray(value)
        if array.size != 1 or array.dtype.kind not in "biuf":
            found = f"{array.size} values" if array.size != 1 else repr(value)
            raise CVGLMError(
                f"The cost function must return one number, not {found}. Take their mean."
            )
        return float(array.item())

    def finish(self, value: float) -> float:
        return float(np.sqrt(value) if self.is_root else value)

    def check_response(self, y: Floats, response: str) -> None:
        if self.needs_proportions and (y.min() < 0 or y.max() > 1):
            raise CVGLMError(
                f"The cost {self.name!r} needs a response between 0 and 1, but {response} runs "
                f"from {y.min():g} to {y.max():g}. Use 'mse', 'mae' or 'deviance'."
            )


def _squared_error(y: Floats, eta: Floats, family: Family) -> Floats:
    error = family.predict(eta)
    error -= y
    return np.square(error, out=error)


def _absolute_error(y: Floats, eta: Floats, family: Family) -> Floats:
    return np.abs(y - family.predict(eta))


def _misclassified(y: Floats, eta: Floats, family: Family) -> Floats:
    return (_absolute_error(y, eta, family) > _HALF).astype(float)


def _log_loss(y: Floats, eta: Floats, family: Family) -> Floats:
    mu = family.predict(eta)
    return -(y * np.log(mu) + (1 - y) * np.log(family.predict_complement(eta, mu)))


def _deviance(y: Floats, eta: Floats, family: Family) -> Floats:
    mu = family.predict(eta)
    return family.variance.deviance(
        y, mu, family.predict_complement(eta, mu) if family.is_binomial else mu
    )


COSTS = {
    cost.name: cost
    for cost in (
        Cost("mse", _squared_error, is_squared_error=True),
        Cost("rmse", _squared_error, is_squared_error=True, is_root=True),
        Cost(
            "mae",
            _absolute_error,
            kink=Kink(lambda y, mu: np.abs(y - mu), lambda y, mu: np.sign(mu - y)),
        ),
        Cost(
            "misclass",
            _misclassified,
            kink=Kink(lambda y, mu: np.abs(np.abs(y - mu) - _HALF), None),
            needs_proportions=True,
        ),
        Cost("logloss", _log_loss, needs_proportions=True),
        Cost("deviance", _deviance, is_weighted=True),
    )
}


def resolve_cost(cost: Any) -> Cost:
    if callable(cost):
        name = getattr(cost, "__name__", "<lambda>")
        return Cost("own cost" if name == "<lambda>" else name, function=cost)
    if isinstance(cost, str) and cost in ("r2", "accuracy", "auc"):
        raise CVGLMError(
            f"{cost!r} is a score of the predictions, not a cost. Call score({cost!r}) on the "
            "result."
        )
    return COSTS[one_of("cost", cost, COSTS)]
