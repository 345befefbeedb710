"""The argument ``penalty``."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cvglm._common.arguments import is_number, yes_or_no
from cvglm._common.wording import listed, show
from cvglm._formula import Coding, Design
from cvglm._formula.submodels import find_terms, read_term_names
from cvglm._glm.penalised.net import ElasticNet
from cvglm.exceptions import CVGLMError

_LARGEST_LAMBDA = 1e300


@dataclass(frozen=True)
class Penalty:
    """The lasso, ridge or elastic net, with the meaning that glmnet gives it.

    A fit minimises half the deviance over the total weight, plus
    ``lam * (l1_ratio * sum(abs(beta)) + (1 - l1_ratio) * sum(beta**2) / (2 * s))``. For a Gaussian
    model ``s`` is the standard deviation of the training response, and otherwise it is 1.

    Parameters
    ----------
    lam : float
        glmnet's ``lambda``. :func:`compare_penalties` tries many.
    l1_ratio : float
        glmnet's ``alpha``: 1 for the lasso, and 0 for ridge.
    standardize : bool
        Whether ``beta`` is on columns that each split standardises by its own training rows.
        Coefficients are reported on the original scale either way.
    keep : term or list of terms
        Terms of the formula that are not penalised. The intercept never is.

    Examples
    --------
    >>> import pandas as pd
    >>> from cvglm import cv_glm
    >>> auto = pd.read_csv("data/auto.csv")
    >>> result = cv_glm(auto, "mpg ~ weight + acceleration + year", penalty=Penalty(0.5))
    >>> result.fit.params.round(4).tolist()
    [-7.8001, -0.0062, 0.0, 0.6535]
    """

    lam: float
    l1_ratio: float = 1.0
    standardize: bool = True
    keep: Any = ()

    def __post_init__(self) -> None:
        if not is_lambda(self.lam):
            raise CVGLMError(
                f"lam must be one number, zero or more, not {show(self.lam)}. To try several, "
                "call compare_penalties."
            )
        if not (is_number(self.l1_ratio) and 0 <= self.l1_ratio <= 1):
            raise CVGLMError(
                f"l1_ratio must be from 0 (ridge) to 1 (the lasso), not {show(self.l1_ratio)}."
            )
        checked = {
            "lam": float(self.lam),
            "l1_ratio": float(self.l1_ratio),
            "standardize": yes_or_no("standardize", self.standardize),
            "keep": read_term_names("keep", self.keep),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def kind_in_words(penalty: Penalty) -> str:
    """All but its lambda."""
    name = {1.0: "lasso", 0.0: "ridge"}.get(penalty.l1_ratio)
    parts = [name or f"elastic net with l1_ratio {penalty.l1_ratio:g}"]
    parts += ["not standardised"] * (not penalty.standardize)
    return ", ".join(parts + [f"keeping {listed(penalty.keep)}"] * bool(penalty.keep))


def is_lambda(value: Any) -> bool:
    return is_number(value) and bool(0 <= value <= _LARGEST_LAMBDA)


def in_words(penalty: Penalty) -> str:
    return f"lambda {penalty.lam:.7g}, {kind_in_words(penalty)}"


def on_columns(penalty: Penalty, design: Design, coding: Coding) -> ElasticNet:
    is_free = np.arange(len(coding.parts)) == coding.intercept
    if penalty.keep:
        kept = find_terms(design, "keep", penalty.keep)
        is_free |= [coding.term_of(column) in kept for column in range(len(is_free))]
    return ElasticNet(penalty.l1_ratio, penalty.standardize, is_free)
