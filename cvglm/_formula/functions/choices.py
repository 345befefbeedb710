"""R's functions that choose between values, or test them, row by row."""

from functools import reduce
from typing import Any

import numpy as np

from cvglm._data.columns import Factor, logical, missing
from cvglm._formula.functions import settings
from cvglm._formula.functions.conversions import as_logical
from cvglm._formula.functions.registry import builtin
from cvglm._formula.functions.values import (
    aligned,
    as_column,
    as_text,
    as_truth,
    has_labels,
    is_logical,
    is_single,
    items,
    text_column,
)
from cvglm.exceptions import CVGLMError


def _extreme(function: Any, values: tuple[Any, ...]) -> Any:
    if not values:
        raise CVGLMError("it needs at least one value")
    return reduce(function, aligned(*values))


@builtin("pmin")
def pmin(*values: Any, na_rm: Any = False) -> Any:
    return _extreme(np.fmin if settings.flag("na.rm", na_rm) else np.minimum, values)


@builtin("pmax")
def pmax(*values: Any, na_rm: Any = False) -> Any:
    return _extreme(np.fmax if settings.flag("na.rm", na_rm) else np.maximum, values)


@builtin("ifelse", rows=("test", "yes", "no"))
def ifelse(test: Any, yes: Any, no: Any) -> Any:
    """A factor gives its labels, where R would give its level numbers."""
    test = as_logical(test)
    if any(isinstance(branch, str) or has_labels(branch) for branch in (yes, no)):
        chosen = _choose_text(test, as_text(yes), as_text(no))
        return items(chosen)[0] if all(map(is_single, (test, yes, no))) else chosen
    # R's NA is a logical, so it leaves the other branch one.
    stays_logical = all(is_logical(v) or (isinstance(v, float) and np.isnan(v)) for v in (yes, no))
    result = _choose(test, yes, no)
    return logical(result) if stays_logical else result


def _choose(test: Any, yes: Any, no: Any) -> Any:
    test, yes, no = aligned(test, yes, no)
    return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))


def _choose_text(test: Any, yes: Factor, no: Factor) -> Factor:
    shifted = np.where(missing(no), -1, no.codes + len(yes.levels))  # into both sets of levels
    codes = np.nan_to_num(_choose(test, yes.codes, shifted), nan=-1).astype(int)
    return text_column(codes, [*yes.levels, *no.levels]).without_unused()


@builtin("is.na")
def is_na(x: Any) -> Any:
    absent = missing(as_column(x))
    return logical(absent[0] if is_single(x) else absent)


@builtin("xor", rows=("x", "y"))
def xor(x: Any, y: Any) -> Any:
    x, y = aligned(as_truth(x), as_truth(y))
    return logical(x - y)
