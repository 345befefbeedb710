"""``compare_penalties``."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import numpy as np

from cvglm._api.arguments import Call
from cvglm._common.arguments import grid
from cvglm._common.arrays import Floats
from cvglm._common.public import public
from cvglm._common.wording import warn
from cvglm._procedures.penalised import ready_for_penalty
from cvglm._procedures.penalty import Penalty, is_lambda
from cvglm._results.penalty_comparison import PenaltyComparison
from cvglm._splits.r_random import RRandom
from cvglm._validation.comparing_lambdas import compare_lambdas
from cvglm.exceptions import CVGLMError

_MOST_LAMBDAS = 10_000


@public
def compare_penalties(
    data: Any,
    formula: Any,
    family: Any = None,
    K: int | None = None,
    l1_ratio: float = 1.0,
    lambdas: Iterable[float] | None = None,
    *,
    standardize: bool = True,
    keep: Any = (),
    cost: str | Callable[..., Any] = "mse",
    seed: int | RRandom | np.random.Generator | None = None,
    folds: Any = None,
    strata: Any = None,
    groups: Any = None,
    repeats: int = 1,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    score_weights: Any = None,
    threshold: float = 0.5,
    unseen: Literal["raise", "skip"] = "raise",
    adjust: bool = True,
    method: Literal["auto", "naive"] = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> PenaltyComparison:
    """Cross-validate the lasso, ridge or elastic net along a path, as R's ``cv.glmnet`` does.

    The other arguments are as in :func:`cv_glm`.

    Parameters
    ----------
    l1_ratio, standardize, keep
        As in :class:`Penalty`.
    lambdas : iterable of numbers, optional
        By default glmnet's: 100 values, from the least that zeroes every coefficient down to 1e-4
        of that, or 1e-2 with more columns than rows. They end early once the fit stops improving.

    Returns
    -------
    PenaltyComparison
        Its ``best`` and ``best_1se`` are glmnet's ``lambda.min`` and ``lambda.1se``.

    Examples
    --------
    >>> import pandas as pd
    >>> credit = pd.read_csv("data/credit.csv")
    >>> path = compare_penalties(credit, "Balance ~ Income + Limit + Age", lambdas=[30, 10, 1])
    >>> path.best, path.best_1se
    (1.0, 10.0)
    """
    call = Call.read({**locals(), "ridge": 0.0}, formula)
    penalty = Penalty(1.0, l1_ratio, standardize, keep)
    given = None if lambdas is None else _read_lambdas(lambdas)
    model = call.model(formula)
    is_kept, dropped = call.complete_rows([model])
    model, scheme = ready_for_penalty(model.restricted(is_kept)), call.scheme.on_rows(is_kept)
    # The candidates' results are built later, so they too get the cost as it is now.
    settings = call.settings_for_later()
    ranking = compare_lambdas(model, penalty, given, scheme, settings)
    for note in ranking.notes:
        warn(note)
    return PenaltyComparison(ranking, scheme, settings, dropped, "lambda")


def _read_lambdas(lambdas: Any) -> Floats:
    """Each once, from the largest down."""
    wanted = "numbers, zero or more, such as [1, 0.1, 0.01]"
    values = grid("lambdas", lambdas, _MOST_LAMBDAS, wanted, is_lambda)
    if not any(values):
        raise CVGLMError(
            "lambdas must be numbers that are not all zero. For no penalty, call cv_glm."
        )
    return np.unique(np.array(values, dtype=float))[::-1]
