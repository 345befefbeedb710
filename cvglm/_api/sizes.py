"""``compare_sizes``."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import numpy as np

from cvglm._api.arguments import Call
from cvglm._api.comparisons import comparison_of
from cvglm._api.selecting import term_search
from cvglm._common.arguments import grid, one_of, whole_number
from cvglm._common.public import public
from cvglm._formula.parse.terms import MOST_TERMS
from cvglm._procedures.best_of import Candidates
from cvglm._procedures.selection.options import BestSubset, Stepwise
from cvglm._procedures.selection.plan import hierarchy_of
from cvglm._procedures.selection.selected import Selected
from cvglm._results.comparison import Comparison
from cvglm._splits.r_random import RRandom


@public
def compare_sizes(
    data: Any,
    formula: Any,
    family: Any = None,
    K: int | None = None,
    search: Literal["exhaustive", "forward", "backward"] = "exhaustive",
    sizes: Iterable[int] | None = None,
    *,
    keep: str | Iterable[str] = (),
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
) -> Comparison:
    """Compare numbers of terms, where each split finds its own best terms of each number.

    This is R's ``leaps::regsubsets`` inside a loop over folds, for any family. The other arguments
    are as in :func:`cv_glm`.

    Parameters
    ----------
    formula : str
        The largest model. Terms move whole, and a margin stays while its interaction does.
    search : {"exhaustive", "forward", "backward"}
        How a split finds the terms that have the least deviance.
    sizes : iterable of int, optional
        Numbers of terms, without the intercept. The default is from one to all of them.
    keep : term or list of terms
        They are in every model, and count towards its size.

    Returns
    -------
    Comparison
        Indexed by size. ``results[size].selected`` has the terms that were chosen on all rows.

    Examples
    --------
    >>> import pandas as pd
    >>> auto = pd.read_csv("data/auto.csv")
    >>> sizes = compare_sizes(auto, "mpg ~ cylinders + horsepower + weight + acceleration + year")
    >>> sizes.best, sizes.results[sizes.best].selected
    (2, ['weight', 'year'])
    """
    call = Call.read({**locals(), "ridge": 0.0}, formula)
    kind: Any = one_of("search", search, ["exhaustive", "forward", "backward"])
    rule = BestSubset(keep=keep) if kind == "exhaustive" else Stepwise(kind, keep=keep)
    model = call.model(formula)
    is_kept, dropped = call.complete_rows([model])
    model = model.restricted(is_kept)
    if sizes is None:
        kept = hierarchy_of(model, rule).kept
        sizes = range(max(1, kept.sum()), len(kept) + 1)
    wanted = _read_sizes(sizes)
    shared, candidates = term_search(call, rule, wanted, model), Candidates()
    for answer, size in enumerate(wanted):
        if call.settings.is_naive:
            candidates[size] = Selected(model, term_search(call, rule, [size], model))
        else:
            candidates[size] = Selected(model, shared, answer)
    return comparison_of(call, candidates, is_kept, dropped, "size")


def _read_sizes(sizes: Any) -> list[int]:
    given = grid("sizes", sizes, MOST_TERMS + 1, "numbers of terms, such as range(1, 9)")
    return sorted({whole_number("Each of sizes", size, 0) for size in given})
