"""``compare_models`` and ``compare_degrees``."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from cvglm._api.arguments import MODEL_OPTIONS, Call
from cvglm._api.procedures import PROCEDURE_OPTIONS, procedure_of
from cvglm._api.templates import filled, placeholder
from cvglm._common.arguments import grid
from cvglm._common.arrays import Bools
from cvglm._common.public import public
from cvglm._common.wording import listed, warn
from cvglm._procedures.best_of import Candidates, naming_candidate
from cvglm._procedures.penalty import Penalty
from cvglm._procedures.pooling import ArrayPool
from cvglm._procedures.selection.options import BestSubset, Stepwise
from cvglm._results.comparison import Comparison
from cvglm._splits.r_random import RRandom
from cvglm._validation.comparing import compare, refuse_different_scales
from cvglm.exceptions import CVGLMError

_MOST_DEGREES = 100_000
_OWN_OPTIONS = (*MODEL_OPTIONS, *PROCEDURE_OPTIONS)


@public
def compare_models(
    data: Any,
    models: Iterable[Any] | Mapping[Any, Any],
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
) -> Comparison:
    """Cross-validate several models on the same rows and the same folds.

    The other arguments are as in :func:`cv_glm`. A row that any candidate lacks a value for is
    dropped for all.

    Parameters
    ----------
    models : list of formulas, or dict
        A dict maps each name to a formula, or to a dict with a ``formula`` and any of
        ``family``, ``weights``, ``offset``, ``exposure``, ``ridge``, ``penalty`` and ``select``.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import pandas as pd
    >>> auto = pd.read_csv("data/auto.csv")
    >>> gamma = {"formula": "mpg ~ weight + year", "family": "Gamma(link=log)"}
    >>> compare_models(auto, {"linear": "mpg ~ weight + year", "gamma": gamma}).best
    'gamma'
    """
    arguments = dict(locals())
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise CVGLMError("models must be a list of formulas, or a dict from names to formulas.")
    if isinstance(models, Mapping):
        candidates = list(models.items())
    else:
        candidates = [(_label(model), model) for model in models]
    return _compare(arguments, candidates, "model")


@public
def compare_degrees(
    data: Any,
    template: str,
    degrees: Iterable[Any],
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
) -> Comparison:
    """Compare the models that come of filling a placeholder in a formula.

    The other arguments are as in :func:`compare_models`.

    Parameters
    ----------
    template : str
        A formula such as ``"y ~ poly(x, {degree})"`` or ``"y ~ ns(x, {df})"``. The name in braces
        names the index of the table and the axis of the plot.
    degrees : iterable of numbers

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import pandas as pd
    >>> auto = pd.read_csv("data/auto.csv")
    >>> comparison = compare_degrees(auto, "mpg ~ poly(horsepower, {degree})", range(1, 11))
    >>> comparison.best, comparison.best_1se
    (7, 2)
    """
    arguments = dict(locals())
    name = placeholder(template)
    values = grid("degrees", degrees, _MOST_DEGREES, "numbers, such as range(1, 11)")
    candidates = [(np.asarray(value).item(), filled(template, value)) for value in values]
    return _compare(arguments, candidates, name)


def _label(model: Any) -> str:
    label = (
        model
        if isinstance(model, str)
        else getattr(getattr(model, "model", model), "formula", None)
    )
    if not isinstance(label, str):
        raise CVGLMError(
            "A list of models must hold formulas. To give each its own options, pass a dict by "
            "name."
        )
    return label


def _compare(
    arguments: dict[str, Any], given: list[tuple[Any, Any]], label_name: str
) -> Comparison:
    if not given:
        raise CVGLMError("There is nothing to compare: give at least one model.")
    if repeated := [k for k, count in Counter(label for label, _ in given).items() if count > 1]:
        raise CVGLMError(
            f"{listed(repeated)} appears twice. Give each candidate once, or name them in a dict."
        )
    options = {k: own if isinstance(own, Mapping) else {"formula": own} for k, own in given}
    call, models = Call.read(arguments, options[given[0][0]].get("formula", "")), {}
    pool = ArrayPool()
    for label, own in options.items():
        with naming_candidate(label):
            if "formula" not in own or own.keys() - {"formula", *_OWN_OPTIONS}:
                raise CVGLMError(
                    f"it needs a 'formula', and may set only {listed(_OWN_OPTIONS, 9)}; it has "
                    f"{listed(own)}. All candidates share the folds and the cost: pass those to "
                    "the comparison."
                )
            models[label] = pool.share(call.model(**own))
    is_kept, dropped = call.complete_rows(list(models.values()))
    candidates: Candidates = {}
    pool = ArrayPool()
    for label, model in models.items():
        with naming_candidate(label):
            complete = pool.share_with_response(model.restricted(is_kept))
            candidates[label] = procedure_of(call, complete, is_kept, options[label])
    refuse_different_scales(candidates, call.settings)
    return comparison_of(call, candidates, is_kept, dropped, label_name)


def comparison_of(
    call: Call, candidates: Candidates, is_kept: Bools, dropped: pd.Index, label_name: str
) -> Comparison:
    """The candidates are on the kept rows."""
    scheme = call.scheme.on_rows(is_kept)
    ranking = compare(candidates, scheme, call.settings)
    for note in ranking.notes:
        warn(note)
    return Comparison(ranking, scheme, call.settings_for_later(), dropped, label_name)
