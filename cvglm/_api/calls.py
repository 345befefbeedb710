"""``cv_glm``."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from cvglm._api.arguments import Call
from cvglm._api.procedures import procedure_of
from cvglm._common.public import public
from cvglm._common.wording import warn
from cvglm._procedures.penalty import Penalty
from cvglm._procedures.selection.options import BestSubset, Stepwise
from cvglm._results.result import CVResult
from cvglm._results.selection import result_of
from cvglm._splits.r_random import RRandom
from cvglm._validation.loop import validate
from cvglm._validation.review import review


@public
def cv_glm(
    data: Any,
    formula: Any,
    family: Any = None,
    K: int | None = None,
    *,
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
    ridge: float = 0.0,
    penalty: Penalty | None = None,
    select: Stepwise | BestSubset | Callable[[Any], str] | None = None,
    unseen: Literal["raise", "skip"] = "raise",
    adjust: bool = True,
    method: Literal["auto", "naive"] = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> CVResult:
    """Cross-validate a generalised linear model, as R's ``boot::cv.glm`` does.

    Parameters
    ----------
    data : pandas or Polars DataFrame, Arrow table, or dict of columns
        Rows that lack a value that the model uses are dropped first. It is never changed. With a
        statsmodels model, None takes that model's own data.
    formula : str or statsmodels model
        A formula in R's or patsy's spelling. It is code, so pass only formulas that you trust.
        A statsmodels model or fit brings its own rows, family, weights, offset and exposure.
    family : str or statsmodels family, optional
        Such as ``"binomial"``, ``"Gamma(link=log)"`` or ``"negative.binomial(2)"``. ``"negbin"``
        estimates theta in each fold. The default is Gaussian.
    K : int, optional
        The number of folds, moved as in R to one that divides the rows evenly enough. The default
        is leave-one-out.
    cost : str or function
        A metric's name, such as ``"mse"``, ``"mae"``, ``"nll"``, ``"misclass"`` or ``"auc"``
        (the manual lists them), or a function ``cost(y, yhat)`` of numpy arrays that returns
        a number.
    seed : int, RRandom or numpy Generator, optional
        An int gives the folds that R draws after ``set.seed(seed)``. By default a fresh seed is
        drawn, and kept on the result.
    folds : Holdout, RollingOrigin, scikit-learn splitter, pairs, column name or labels, optional
        Other splits than R's folds. Pairs are ``(train, test)`` positions in ``data``. Labels give
        one fold for each distinct value.
    strata, groups : column name or labels, optional
        Strata are spread evenly over the folds. A group's rows stay in one fold.
    repeats : int
        How many times to draw K folds, or a ``Holdout``. The results are averaged.
    weights, offset : column name or vector, optional
        R's prior weights, and an addition to the linear predictor. A Series is aligned by label.
    exposure : column name or vector, optional
        Its log is added to the offset, so that a log link models a rate.
    score_weights : column name or vector, optional
        Makes every metric a weighted one, as scikit-learn's ``sample_weight`` does. The fit does
        not use them. A cost function gets them by a parameter ``weights`` or ``sample_weight``.
    threshold : float
        A success is predicted above this probability, for ``"misclass"``, ``"f1"`` and the like.
        It is also the default of the result's ``score``, ``report`` and ``confusion``.
    ridge : float
        Adds ``ridge * sum(beta**2) / 2`` to half the deviance. The intercept is free.
    penalty : Penalty, optional
        The lasso, ridge or elastic net with glmnet's meaning, such as ``Penalty(0.1)``.
    select : Stepwise, BestSubset or function, optional
        Choose among the formula's terms in each split, on its training rows alone. A function gets
        those rows as a DataFrame, and returns a formula. The result is a :class:`SelectionResult`.
    unseen : {"raise", "skip"}
        What to do with a held-out row that its training rows cannot predict, such as one with a
        new level. ``"skip"`` leaves it out of every cost.
    adjust : bool
        Whether to compute the bias adjustment. It is defined only where the folds are a partition.
    method : {"auto", "naive"}
        ``"naive"`` rebuilds the design and fits from scratch in each fold.
    n_jobs : int, optional
        The number of joblib workers.
    progress : bool, optional
        By default a bar appears on long work in a terminal or notebook.
    context : mapping, optional
        The names that the formula may use besides the columns. By default it sees the caller's.

    Returns
    -------
    CVResult

    Raises
    ------
    CVGLMError
        For input that has no right answer. The message names the cause.

    Examples
    --------
    >>> import pandas as pd
    >>> auto = pd.read_csv("data/auto.csv")
    >>> cv_glm(auto, "mpg ~ poly(horsepower, 2)").delta
    Delta(raw=19.24821, adjusted=19.24787)
    >>> cv_glm(auto, "mpg ~ horsepower", K=10, seed=17).delta
    Delta(raw=24.27207, adjusted=24.25459)
    """
    call = Call.read(locals(), formula)
    model = call.model(formula)
    is_kept, dropped = call.complete_rows([model])
    model = model.restricted(is_kept)
    procedure = procedure_of(call, model, is_kept, {})
    draw = call.scheme.on_rows(is_kept).draw(model.response.y)
    for note in draw.notes:
        warn(note)
    validation = validate(procedure, draw, call.settings)
    for note in review(validation):
        warn(note)
    return result_of(validation, dropped)
