"""R's functions that make factors and rearrange their levels."""

from collections import Counter
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from cvglm._common.wording import listed, show
from cvglm._data.columns import Factor, missing
from cvglm._data.labels import NA_LEVEL, is_absent, label, match_key
from cvglm._formula.functions import settings
from cvglm._formula.functions.registry import builtin
from cvglm._formula.functions.values import (
    as_labelled,
    as_levels,
    check_lengths,
    described,
    is_logical,
    items,
    level_labels,
    relabelled,
)
from cvglm.exceptions import CVGLMError

_MOST_CELLS = 1_000_000  # of an interaction that keeps its empty cells, each with a label


def with_given_levels(factor: Factor, levels: list[Any]) -> Factor:
    """Each value matched with one of ``levels`` by its label. The others become missing."""
    places = {match_key(level): place for place, level in enumerate(levels)}
    if len(places) < len(levels):
        repeated = Counter(map(match_key, levels)).most_common(1)[0][0]
        raise CVGLMError(f"levels has {show(repeated)} twice")
    new_codes = [places.get(match_key(level), -1) for level in factor.levels]
    codes = factor.by_level(np.array(new_codes, dtype=int), places.get(NA_LEVEL, -1))
    if (codes < 0).all():
        raise CVGLMError(f"none of these levels occurs; the values are {described(factor.levels)}")
    levels = [NA_LEVEL if is_absent(level) else level for level in levels]
    return Factor(codes, tuple(levels), is_ordered=factor.is_ordered)


def with_labels(factor: Factor, labels: Any) -> Factor:
    names = level_labels(items(labels))
    if len(names) != len(factor.levels):
        raise CVGLMError(f"it has {len(factor.levels)} levels but {len(names)} labels")
    return relabelled(factor, names)


def _with_missing_level(factor: Factor) -> Factor:
    """Missing values get a level of their own, which comes last unless it is there already."""
    levels = tuple(dict.fromkeys([*factor.levels, NA_LEVEL]))
    codes = np.where(missing(factor), levels.index(NA_LEVEL), factor.codes.astype(np.intp))
    return replace(factor, codes=codes, levels=levels)


@builtin("factor", makes_missing=True)
def factor(
    x: Any,
    levels: Any = None,
    labels: Any = None,
    exclude: Any = np.nan,
    ordered: Any = None,
    nmax: Any = None,
) -> Factor:
    """A missing value is a level unless ``exclude`` has ``NA``. ``nmax`` only speeds R up."""
    result, excluded = as_levels(x), set(map(match_key, items(exclude)))
    if levels is not None:
        kept = [level for level in items(levels) if match_key(level) not in excluded]
        result = with_given_levels(result, level_labels(kept))
    else:
        result = (result if NA_LEVEL in excluded else _with_missing_level(result)).without_unused()
        # The default needs no labels, which would be slow to make for many levels.
        keys = result.levels if excluded <= {NA_LEVEL} else map(match_key, result.levels)
        places = [place for place, key in enumerate(keys) if key not in excluded]
        if len(places) < len(result.levels):
            result = result.with_levels(places)
    if labels is not None:
        if len(stem := items(labels)) == 1 and len(result.levels) > 1:  # R numbers a single label
            labels = [f"{label(stem[0])}{k + 1}" for k in range(len(result.levels))]
        result = with_labels(result, labels)
    if ordered is not None:
        result = replace(result, is_ordered=settings.flag("ordered", ordered))
    return result


@builtin("ordered", makes_missing=True)
def ordered_factor(
    x: Any, levels: Any = None, labels: Any = None, exclude: Any = np.nan, nmax: Any = None
) -> Factor:
    return factor(x, levels, labels, exclude, ordered=True)


@builtin("as.factor")
def as_factor(x: Any) -> Factor:
    return as_levels(x)


@builtin("as.ordered")
def as_ordered(x: Any) -> Factor:
    return x if isinstance(x, Factor) and x.is_ordered else factor(x, ordered=True)


@builtin("droplevels", makes_missing=True)
def droplevels(x: Any, exclude: Any = ()) -> Factor:
    """By default, missing values are a level afterwards only if they were one before."""
    x = as_levels(x)
    if isinstance(exclude, tuple) and not exclude:
        exclude = None if NA_LEVEL in x.levels else np.nan
    return factor(x, exclude=exclude)


@builtin("addNA")
def add_na(x: Any, ifany: Any = False) -> Factor:
    result = as_levels(x)
    if settings.flag("ifany", ifany) and not missing(result).any():
        return result
    return _with_missing_level(result)


@builtin("relevel")
def relevel(x: Any, ref: Any) -> Factor:
    """As in R, a number counts to a level, and anything else names one."""
    result, given = as_levels(x), items(ref)
    if len(given) != 1:
        raise settings.refusal("ref", "one level", ref)
    keys, wanted = list(map(match_key, result.levels)), match_key(given[0])
    first = keys.index(wanted) if wanted in keys else None
    if isinstance(given[0], int | float) and not is_logical(given[0]) and wanted is not NA_LEVEL:
        if not 1 <= given[0] < len(keys) + 1:
            advice = "" if first is None else f"; for the level itself write ref={show(wanted)}"
            raise CVGLMError(f"ref={wanted} counts to a level, and it has {len(keys)}{advice}")
        first = int(given[0]) - 1
    if first is None:
        raise CVGLMError(f"ref={described(ref)} is not among its levels, {listed(keys)}")
    return result.with_levels([first, *(place for place in range(len(keys)) if place != first)])


@builtin("interaction", names_values=True)
def interaction(*values: Any, drop: Any = False, sep: Any = ".", lex_order: Any = False) -> Factor:
    """The first factor's levels change fastest, or with ``lex.order`` the last one's."""
    drop, is_lexical = settings.flag("drop", drop), settings.flag("lex.order", lex_order)
    sep, factors = settings.text("sep", sep), [as_labelled(value) for value in values]
    if not factors:
        raise CVGLMError("it needs at least one factor")
    check_lengths(*(len(part.codes) for part in factors))

    def cross(left: Factor, right: Factor) -> Factor:
        slow, fast = (left, right) if is_lexical else (right, left)
        cells = slow.codes.astype(np.int64) * len(fast.levels) + fast.codes
        cells[missing(slow) | missing(fast)] = -1
        seen, count = np.unique(cells[cells >= 0]), len(slow.levels) * len(fast.levels)
        if not drop and count > _MOST_CELLS:
            raise CVGLMError(f"it has {count:,} cells; add drop=TRUE to keep those that occur")
        kept = seen if drop else np.arange(count)
        slow_names, fast_names = (list(map(label, part.levels)) for part in (slow, fast))
        pairs = zip(*np.divmod(kept, len(fast.levels)), strict=True)
        order = 1 if is_lexical else -1
        names = [sep.join((slow_names[i], fast_names[j])[::order]) for i, j in pairs]
        if len({names[place] for place in np.searchsorted(kept, seen)}) < len(seen):
            raise CVGLMError(
                f"with sep={sep!r}, two different combinations get one label; choose another sep"
            )
        codes = np.where(cells < 0, -1, np.searchsorted(kept, cells))
        return relabelled(Factor(codes, ()), names)

    crossed = reduce(cross, factors)
    return replace(crossed.without_unused() if drop else crossed, is_ordered=False, contrast=None)
