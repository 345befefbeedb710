"""R's and patsy's functions that make factors."""

from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import patsy

from cvglm._common.wording import listed, show
from cvglm._data.columns import Factor, as_factor, missing, numbers, read_column
from cvglm._formula.functions.operators import same_label
from cvglm._formula.functions.registry import builtin, count
from cvglm._formula.functions.training import Training
from cvglm.exceptions import CVGLMError


def _places(factor: Factor, labels: Any) -> list[int | None]:
    place = {same_label(level): code for code, level in enumerate(factor.levels)}
    return [place.get(same_label(label)) for label in ([labels] if np.isscalar(labels) else labels)]


def _relabelled(factor: Factor, labels: Any) -> Factor:
    labels = [labels] if isinstance(labels, str) else list(labels)
    if len(labels) != len(factor.levels):
        raise CVGLMError(f"it has {len(factor.levels)} levels but {len(labels)} labels")
    codes, distinct = pd.factorize(pd.Series(labels))  # equal labels merge their levels
    return replace(factor, codes=factor.by_level(codes, -1), levels=tuple(distinct))


@builtin("factor", makes_missing=True)
def factor(
    x: Any, levels: Any = None, labels: Any = None, *, ordered: bool | None = None
) -> Factor:
    result = as_factor(x)
    if levels is None:
        result = result.without_unused()
    else:
        new_code = np.full(len(result.levels), -1)
        for code, place in enumerate(_places(result, levels)):
            if place is not None:
                new_code[place] = code
        if new_code.max(initial=-1) < 0:
            raise CVGLMError(f"none of these levels occurs; the values are {listed(result.levels)}")
        names = tuple(map(same_label, [levels] if np.isscalar(levels) else levels))
        result = Factor(result.by_level(new_code, -1), names)
    if labels is not None:
        result = _relabelled(result, labels)
    return result if ordered is None else replace(result, is_ordered=bool(ordered))


@builtin("as.factor")
def as_factor_(x: Any) -> Factor:
    return as_factor(x)


@builtin("droplevels")
def droplevels(x: Any) -> Factor:
    return as_factor(x).without_unused()


@builtin("ordered", "as.ordered", makes_missing=True)
def ordered_factor(x: Any, levels: Any = None, labels: Any = None) -> Factor:
    return factor(x, levels, labels, ordered=True)


@builtin("as.character")
def as_character(x: Any) -> Any:
    result = as_factor(x)
    text = read_column(
        pd.Series(
            result.by_level(np.array(list(map(same_label, result.levels)), dtype=object), None)
        )
    )
    return replace(text, kind="string")


@builtin("relevel")
def relevel(x: Any, ref: Any) -> Factor:
    """As in R, text names a level and a number counts to one."""
    result = as_factor(x)
    places = range(len(result.levels))
    first = _places(result, ref)[0] if isinstance(ref, str) else count("ref", ref, 1) - 1
    if first is None or first not in places:
        raise CVGLMError(f"ref={show(ref)} is not among its levels, {listed(result.levels)}")
    return result.with_levels([first, *(place for place in places if place != first)])


@builtin("interaction")
def interaction(*values: Any, drop: bool = True, sep: str = ".") -> Factor:
    def cross(a: Factor, b: Factor) -> Factor:
        pairs = b.codes.astype(float) * len(a.levels) + a.codes
        cells = as_factor(np.where(missing(a) | missing(b), np.nan, pairs))
        places = (divmod(cell, len(a.levels)) for cell in cells.levels)
        return replace(cells, levels=tuple(f"{a.levels[i]}{sep}{b.levels[j]}" for j, i in places))

    return reduce(cross, map(as_factor, values))


@builtin("C")
def categorical(x: Any, contrast: Any = None, levels: Any = None) -> Factor:
    """patsy's ``C``."""
    result = as_factor(x)
    if levels is not None:
        levels = tuple(levels)
        chosen = replace(factor(result, levels), levels=levels)
        if (strays := missing(chosen) & ~missing(result)).any():
            raise CVGLMError(
                f"the value {show(result.labels()[strays][0])} is not among the levels given"
            )
        result = chosen
    if isinstance(contrast, list | tuple | np.ndarray):
        matrix = np.array(contrast, dtype=float).reshape(len(contrast), -1)
        contrast = patsy.ContrastMatrix(matrix, [f"[custom{i}]" for i in range(matrix.shape[1])])
    return replace(result, contrast=contrast)


@builtin("cut", makes_missing=True)
def cut(
    training: Training,
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Any:
    x = numbers(x)
    is_count = np.size(breaks) == 1
    if is_count:
        low, high = training.quantiles(x, [0, 1])
        edges = np.linspace(low, high, count("the number of intervals", breaks, 2) + 1)
    else:
        edges = np.sort(numbers(breaks))
    if not np.all(np.diff(edges) > 0):
        raise CVGLMError(f"its breaks are not distinct: {listed(edges)}")
    codes = np.searchsorted(edges[1:-1], x, side="left" if right else "right")
    codes[np.isnan(x)] = -1
    # Rows outside the breaks are dropped at the start. A held-out row outside breaks that were
    # learned without it joins the nearest interval.
    if training.is_first_pass and not is_count:
        at_open_end = (x == edges[0 if right else -1]) & (not include_lowest)
        codes[(x < edges[0]) | (x > edges[-1]) | at_open_end] = -1
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1.0)
    for digits in range(int(dig_lab), 18):
        ends = [f"{edge:.{digits}g}" for edge in edges]
        if len(set(ends)) == len(ends):
            break
    names = tuple(f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends))
    result = Factor(codes, names, is_ordered=bool(ordered_result))
    return result if labels is None else _relabelled(result, labels)
