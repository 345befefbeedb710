"""``cv_glm``: checks the arguments once, and runs the cross-validation."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arguments import one_of
from cvglm._common.arrays import Bools
from cvglm._common.runner import Runner
from cvglm._common.wording import warn
from cvglm._data.frame import Frame
from cvglm._formula import callers_scope
from cvglm._metrics.costs import resolve_cost
from cvglm._procedures.model import Model, read_model
from cvglm._results.result import CVResult
from cvglm._splits.r_random import RRandom
from cvglm._splits.scheme import Draw, Folds, read_scheme
from cvglm._statsmodels.fitted import data_of_fitted, model_of_fitted
from cvglm._validation.engine import cross_validate
from cvglm._validation.review import review
from cvglm._validation.run import Run, Settings


def cv_glm(
    data: Any,
    formula: Any,
    family: Any = None,
    K: int | None = None,
    *,
    cost: str | Callable[[Any, Any], Any] = "mse",
    seed: int | RRandom | np.random.Generator | None = None,
    folds: Any = None,
    strata: Any = None,
    groups: Any = None,
    repeats: int = 1,
    weights: Any = None,
    offset: Any = None,
    ridge: float = 0.0,
    unseen: str = "raise",
    adjust: bool = True,
    method: str = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CVResult:
    """Cross-validate a generalised linear model, as R's ``boot::cv.glm`` does.

    Parameters
    ----------
    data : pandas or Polars DataFrame, or dict of columns
        Rows that lack a value that the model uses are dropped first. It is never changed.
    formula : str or statsmodels GLM
        A formula in R's or patsy's spelling. It is code, so pass only formulas that you trust.
        A GLM made from a formula brings its own family, weights, offset and exposure.
    family : str or statsmodels family
        Such as ``"binomial"``, ``"Gamma(link=log)"`` or ``"negative.binomial(2)"``. ``"negbin"``
        estimates theta in each fold.
    K : int, optional
        The number of folds, moved as in R to one that divides the rows evenly enough. The default
        is leave-one-out.
    cost : str or function
        ``"mse"``, ``"rmse"``, ``"mae"``, ``"misclass"``, ``"logloss"``, ``"deviance"``, or a
        function ``cost(y, yhat)`` of numpy arrays that returns a number.
    seed : int, RRandom or numpy Generator, optional
        An int gives the folds that R draws after ``set.seed(seed)``. By default a fresh seed is
        drawn, and kept on the result.
    folds : column name, labels or scikit-learn splitter, optional
        Given folds, one for each distinct label.
    strata, groups : column name or labels, optional
        Strata are spread evenly over the folds. A group's rows stay in one fold.
    repeats : int
        How many times to draw K folds. The results are averaged.
    weights, offset : column name or vector, optional
        R's prior weights, and an addition to the linear predictor. A Series is aligned by label.
    ridge : float
        Adds ``ridge * sum(beta**2) / 2`` to half the deviance. The intercept is free.
    unseen : {"raise", "skip"}
        What to do with a held-out row that its training rows cannot predict, such as one with a
        new level. ``"skip"`` leaves it out of every cost.
    adjust : bool
        Whether to compute the bias adjustment.
    method : {"auto", "naive"}
        ``"naive"`` rebuilds the design and fits from scratch in each fold.
    n_jobs : int, optional
        The number of joblib workers.
    progress : bool, optional
        By default a bar appears on long work in a terminal or notebook.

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
    scope = callers_scope()
    settings = read_settings(cost, unseen, adjust, method, n_jobs, progress)
    frame = Frame(
        data_of_fitted(formula) if data is None and not isinstance(formula, str) else data
    )
    scheme = read_scheme(frame, K, seed, folds, strata, groups, repeats)
    with np.errstate(all="ignore"):  # whatever is not finite is found and named afterwards
        model = read_any_model(frame, scope, formula, family, weights, offset, ridge)
        incomplete = model.incomplete()
        kept = ~incomplete
        if model.outside_subset is not None:
            kept &= ~model.outside_subset
            incomplete &= ~model.outside_subset
        model = model.restricted(kept)
        draw = scheme.restricted(kept).draw(model.response.y)
        result, notes = evaluate(model, draw, settings, frame.index[incomplete])
    for note in notes:
        warn(note)
    return result


def read_any_model(
    frame: Frame,
    scope: Any,
    formula: Any,
    family: Any = None,
    weights: Any = None,
    offset: Any = None,
    ridge: Any = 0.0,
) -> Model:
    if isinstance(formula, str):
        return read_model(
            frame, scope, formula, "gaussian" if family is None else family, weights, offset, ridge
        )
    return model_of_fitted(frame, scope, formula, family, weights, offset, ridge)


def read_settings(
    cost: Any = "mse",
    unseen: str = "raise",
    adjust: bool = True,
    method: str = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Settings:
    return Settings(
        cost=resolve_cost(cost),
        skips_unseen=one_of("unseen", unseen, ["raise", "skip"]) == "skip",
        adjusts=bool(adjust),
        is_naive=one_of("method", method, ["auto", "naive"]) == "naive",
        runner=Runner(n_jobs, progress),
    )


def evaluate(
    model: Model,
    draw: Draw,
    settings: Settings,
    dropped: pd.Index,
    skipped: list[Bools] | None = None,
) -> tuple[CVResult, list[str]]:
    """The result, and the warnings that go with it. ``skipped`` has a mask for each repeat."""
    settings.cost.check_response(model.response.y, model.design.response_name)
    tasks = list(zip_longest(draw.repeats, skipped or []))
    runs = list(
        settings.runner.map(
            _run_repeat, (model, settings.within(len(tasks))), tasks, "Cross-validating"
        )
    )
    return CVResult(model, runs, draw, settings, dropped), review(model, runs, settings)


def _run_repeat(shared: tuple[Model, Settings], task: tuple[Folds, Bools | None]) -> Run:
    return cross_validate(shared[0], task[0], shared[1], task[1])
