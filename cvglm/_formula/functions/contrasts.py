"""``C``, in R's spelling and in patsy's, and R's functions that make contrast matrices."""

from collections.abc import Container, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import patsy
from patsy.contrasts import code_contrast_matrix

from cvglm._common.arrays import Floats
from cvglm._data.columns import Factor, missing
from cvglm._formula.functions import settings
from cvglm._formula.functions.factors import with_given_levels
from cvglm._formula.functions.registry import Argument, builtin
from cvglm._formula.functions.values import as_levels, described, is_single, items
from cvglm._formula.memory import MOST_COLUMNS
from cvglm.exceptions import CVGLMError

_R_NAMES = ("treatment", "sum", "helmert", "poly", "SAS")
_R_MATRIX_MAKERS = ("c", "cbind", *(f"contr.{name}" for name in _R_NAMES))
_CONTRAST_CHOICES = "a name such as contr.sum, one of patsy's such as Sum, or a matrix of numbers"


@dataclass(frozen=True, eq=False)
class _RMatrix:
    """A contrast matrix as R uses it: a term with no margin still gets a column for each level."""

    matrix: Floats  # shape (levels, columns)

    def code_without_intercept(self, levels: list[Any]) -> Any:
        return _numbered(self.matrix)

    def code_with_intercept(self, levels: list[Any]) -> Any:
        return patsy.Treatment().code_with_intercept(levels)


def _numbered(matrix: Floats) -> Any:
    return patsy.ContrastMatrix(matrix, [f"[custom{k}]" for k in range(matrix.shape[1])])


def _reread(argument: Argument, variables: Container[str]) -> Argument:
    """R reads a bare ``helmert`` as a name, and completes a matrix that patsy would not."""
    node = argument.node
    if argument.keyword != "contrast":
        return argument
    word = node.span.text  # as it was typed, before any matching with a column's name
    if word.removeprefix("contr.") in _R_NAMES and word not in variables:
        return argument._replace(node=replace(node, kind="literal", value=word))
    if any(map(node.calls, _R_MATRIX_MAKERS)):
        return argument._replace(keyword="_matrix_of_r")
    return argument


@builtin("C", aliases={"object": "x", "data": "x"}, reread=_reread)
def categorical(
    x: Any,
    contrast: Any = None,
    how_many: Any = None,
    *,
    levels: Any = None,
    base: Any = None,
    scores: Any = None,
    _matrix_of_r: Any = None,
) -> Factor:
    """The third argument is R's ``how.many`` if it is one number, and otherwise patsy's levels."""
    if levels is None and len(items(how_many)) > 1:
        levels, how_many = how_many, None
    factor = as_levels(x, merges=False)  # as in patsy, every distinct number is a level
    if levels is not None:
        factor = _with_patsys_levels(factor, items(levels))
    count = len(factor.levels)
    if how_many is not None:
        how_many = settings.count("how.many", how_many, 1, MOST_COLUMNS, truncates=True)
    name = _r_name(contrast)
    if (
        _matrix_of_r is None
        and contrast is None
        and any(s is not None for s in (how_many, base, scores))
    ):
        name = "poly" if factor.is_ordered else "treatment"  # R's defaults
    for setting, value, owner in (("base", base, "treatment"), ("scores", scores, "poly")):
        if value is not None and name != owner:
            raise CVGLMError(f"{setting} is only for contr.{owner}")
    if name:
        contrast = _named(name, factor.levels, base, scores)
    elif _matrix_of_r is not None:
        contrast = _RMatrix(_completed(_matrix(_matrix_of_r, count), how_many or count))
    elif contrast is not None and not is_single(contrast):
        contrast = _numbered(_matrix(contrast, count))
    if contrast is None:
        return replace(factor, contrast=None)
    matrix = _coded(contrast, factor.levels)
    is_cut = how_many is not None and how_many < matrix.shape[1] and _matrix_of_r is None
    if is_cut or scores is not None:
        contrast = _RMatrix(matrix[:, :how_many])
    return replace(factor, contrast=contrast)


def _with_patsys_levels(factor: Factor, levels: list[Any]) -> Factor:
    """Unlike R's ``factor``, patsy refuses a value that is not among the levels."""
    if not all(isinstance(level, Hashable) for level in levels):
        raise settings.refusal("levels", "a list of single values", levels)
    chosen = with_given_levels(factor, levels)
    if (strays := missing(chosen) & ~missing(factor)).any():
        stray = described(factor.labels()[strays][0])
        raise CVGLMError(f"the value {stray} is not among the levels given")
    return chosen


def _r_name(contrast: Any) -> str | None:
    """``sum`` and ``poly`` arrive as functions where the caller has imported numpy's."""
    name = contrast if isinstance(contrast, str) else getattr(contrast, "__name__", "")
    name = name.removeprefix("contr.")
    return name if name in _R_NAMES else None


def _named(name: str, levels: tuple[Any, ...], base: Any = None, scores: Any = None) -> Any:
    """patsy's contrast for one of R's names."""
    if name == "SAS":
        return patsy.Treatment(levels[-1])
    if base is not None:
        return patsy.Treatment(levels[settings.count("base", base, 1, len(levels)) - 1])
    if scores is not None:
        points = settings.vector("scores", scores)
        if not len(levels) == len(points) == len(set(points)) or np.isinf(points).any():
            raise settings.refusal("scores", f"{len(levels)} different numbers", scores)
        return patsy.Poly(points)
    return getattr(patsy, name.capitalize())


def _coded(contrast: Any, levels: tuple[Any, ...]) -> Floats:
    """The contrast's matrix. Making it now shows a fault while we can still point at the call."""
    if not isinstance(contrast, Hashable) or not (
        isinstance(contrast, patsy.ContrastMatrix)
        or hasattr(contrast, "code_without_intercept")
        or (callable(contrast) and hasattr(_made_by(contrast), "code_without_intercept"))
    ):
        raise settings.refusal("the contrast", _CONTRAST_CHOICES, contrast)
    try:
        return _matrix(code_contrast_matrix(False, list(levels), contrast).matrix, len(levels))
    except (patsy.PatsyError, TypeError, ValueError, IndexError) as error:
        cause = getattr(error, "message", error)
        raise CVGLMError(f"the contrast does not fit its levels: {cause}") from None


def _made_by(function: Any) -> Any:
    """patsy also takes a function that makes the contrast when it is called with no arguments."""
    try:
        return function()
    except TypeError:
        return None


def _matrix(given: Any, level_count: int) -> Floats:
    """Shape (levels, columns). A vector is one column."""
    try:
        matrix = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise settings.refusal("the contrast", _CONTRAST_CHOICES, given) from None
    if matrix.ndim not in (1, 2) or len(matrix) != level_count or not np.isfinite(matrix).all():
        raise CVGLMError(
            f"the contrast needs a row of numbers for each of the {level_count} levels"
        )
    return matrix[:, None] if matrix.ndim == 1 else matrix


def _completed(matrix: Floats, how_many: int) -> Floats:
    """The first ``how_many`` columns. If it has fewer, R fills it up with orthogonal ones."""
    levels, given = matrix.shape
    wanted = min(how_many, levels - 1)
    if given >= wanted:
        return matrix[:, :wanted]
    spanned = np.column_stack([np.ones(levels), matrix])
    if np.linalg.matrix_rank(spanned) <= given:
        raise CVGLMError("the contrast's columns are constant or depend on each other")
    complement = np.linalg.qr(spanned, mode="complete")[0][:, given + 1 :]
    return np.column_stack([matrix, complement])


def _r_matrix(name: str, n: Any, contrasts: Any, sparse: Any, **options: Any) -> Floats:
    """``n`` is the number of levels, or the levels themselves."""
    settings.flag("sparse", sparse)
    count = len(items(n)) if len(items(n)) > 1 else settings.count("n", n, 2)
    if not settings.flag("contrasts", contrasts):
        raise CVGLMError("contrasts=FALSE is not supported; for a column for each level write - 1")
    levels = tuple(range(count))
    return _coded(_named(name, levels, **options), levels)


@builtin("contr.treatment")
def treatment(n: Any, base: Any = 1, contrasts: Any = True, sparse: Any = False) -> Floats:
    return _r_matrix("treatment", n, contrasts, sparse, base=base)


@builtin("contr.poly")
def polynomial(n: Any, scores: Any = None, contrasts: Any = True, sparse: Any = False) -> Floats:
    return _r_matrix("poly", n, contrasts, sparse, scores=scores)


@builtin("contr.sum")
def sum_to_zero(n: Any, contrasts: Any = True, sparse: Any = False) -> Floats:
    return _r_matrix("sum", n, contrasts, sparse)


@builtin("contr.helmert")
def helmert(n: Any, contrasts: Any = True, sparse: Any = False) -> Floats:
    return _r_matrix("helmert", n, contrasts, sparse)


@builtin("contr.SAS")
def last_as_reference(n: Any, contrasts: Any = True, sparse: Any = False) -> Floats:
    return _r_matrix("SAS", n, contrasts, sparse)
