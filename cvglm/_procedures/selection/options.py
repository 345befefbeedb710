"""``Stepwise`` and ``BestSubset``: the searches that ``select=`` takes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from cvglm._common.arguments import is_number, one_of, whole_number
from cvglm._common.wording import show
from cvglm._formula.submodels import read_term_names
from cvglm.exceptions import CVGLMError

_PENALTIES = {"aic": 2.0, "bic": None}


@dataclass(frozen=True)
class Stepwise:
    """Add or drop one term at a time, as R's ``MASS::stepAIC`` does. Pass it as ``select``.

    The formula is the largest model. Terms move whole, and a margin stays while its interaction
    does.

    Parameters
    ----------
    direction : {"backward", "forward", "both"}
        ``"forward"`` starts from ``keep``, and the others from the formula.
    criterion : {"aic", "bic"} or number
        The penalty for each coefficient: 2, the log of the number of training rows, or as given.
    keep : term or list of terms
        They are in every model, with their margins.
    size : int, optional
        Go on to this many terms, the kept ones included. Each step is then chosen by deviance.

    Examples
    --------
    >>> import pandas as pd
    >>> from cvglm import cv_glm
    >>> auto = pd.read_csv("data/auto.csv")
    >>> formula = "mpg ~ cylinders + horsepower + weight + acceleration + year"
    >>> cv_glm(auto, formula, select=Stepwise("backward", "bic")).selected
    ['weight', 'year']
    """

    direction: Literal["backward", "forward", "both"] = "backward"
    criterion: str | float = "aic"
    keep: str | Iterable[str] = ()
    size: int | None = None

    def __post_init__(self) -> None:
        one_of("direction", self.direction, ["backward", "forward", "both"])
        _check_shared_fields(self)
        if self.direction == "both" and self.size is not None:
            raise CVGLMError(
                "size has no meaning with direction='both', since by deviance a term would always "
                "be added back. Use 'backward' or 'forward', or BestSubset(size=...)."
            )


@dataclass(frozen=True)
class BestSubset:
    """The best of all subsets of the formula's terms that respect margins. Pass it as ``select``.

    Parameters
    ----------
    criterion, keep
        As in :class:`Stepwise`.
    size : int, optional
        Take the subset of this many terms that has the least deviance.

    Examples
    --------
    >>> import pandas as pd
    >>> from cvglm import cv_glm
    >>> auto = pd.read_csv("data/auto.csv")
    >>> formula = "mpg ~ cylinders + horsepower + weight + acceleration + year"
    >>> cv_glm(auto, formula, select=BestSubset(size=2)).selected
    ['weight', 'year']
    """

    criterion: str | float = "aic"
    keep: str | Iterable[str] = ()
    size: int | None = None

    def __post_init__(self) -> None:
        _check_shared_fields(self)


Search = Stepwise | BestSubset


def _check_shared_fields(search: Search) -> None:
    penalty_of(search.criterion)
    object.__setattr__(search, "keep", read_term_names("keep", search.keep))
    if search.size is not None:
        object.__setattr__(search, "size", whole_number("size", search.size, 0))


def penalty_of(criterion: Any) -> float | None:
    """For each coefficient. None stands for the log of the number of training rows."""
    if isinstance(criterion, str) and criterion.lower() in _PENALTIES:
        return _PENALTIES[criterion.lower()]
    if not (is_number(criterion) and 0 <= criterion < 1e100):
        raise CVGLMError(
            "criterion must be 'aic', 'bic' or the penalty for each coefficient, which is zero or "
            f"more, not {show(criterion)}. To choose by cross-validation, use compare_sizes."
        )
    return float(criterion)


def in_words(search: Search, size: int | None) -> str:
    """Such as ``backward by BIC``."""
    kind = "best subset"
    if isinstance(search, Stepwise):
        kind = "both ways" if search.direction == "both" else search.direction
    if size is not None:
        return f"{kind}, {size} term{'s' * (size != 1)}"
    if isinstance(search.criterion, str):
        return f"{kind} by {search.criterion.upper()}"
    return f"{kind}, with a penalty of {search.criterion:g}"
