"""R's functions that make vectors of constants, such as knots, breaks and levels."""

import math
from typing import Any

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._data.columns import Times
from cvglm._data.integers import LARGEST_EXACT
from cvglm._data.labels import is_absent, label
from cvglm._formula.functions import settings
from cvglm._formula.functions.registry import Argument, builtin
from cvglm._formula.functions.values import (
    TIME_TYPES,
    as_column,
    as_numbers,
    is_logical,
    is_single,
    items,
)
from cvglm.exceptions import CVGLMError

LONGEST_SEQUENCE = 20_000_000
# A count of steps this near to a whole number is that number, so seq(0, 0.3, 0.1) reaches 0.3.
_STEP_ROUNDING = 1e-10


def _as_constant(argument: Argument, _: object) -> Argument:
    """Joining columns end to end would not give one value for each row."""
    return argument._replace(takes_rows=False)


@builtin("c", names_values=True, reread=_as_constant)
def combine(*values: Any, recursive: Any = False, use_names: Any = True) -> Any:
    """The elements take the most general of their types: text, then numbers, then logicals."""
    settings.flag("recursive", recursive)
    settings.flag("use.names", use_names)
    elements = [element for value in values for element in items(value)]
    known = [element for element in elements if not is_absent(element)]
    if not elements:
        return None
    if not all(map(is_single, known)):
        raise CVGLMError("it joins single values and vectors, not nested lists")
    if any(isinstance(element, str) for element in known):
        return [np.nan if is_absent(element) else label(element) for element in elements]
    if known and all(map(is_logical, known)):
        return elements
    if known and all(isinstance(element, TIME_TYPES) for element in known):
        return as_column(elements)
    if any(isinstance(e, int) and abs(e) > LARGEST_EXACT for e in known):
        return elements  # long identifiers, which floats would merge
    return np.array([np.nan if is_absent(e) else as_numbers(e) for e in elements], dtype=float)


@builtin("seq", rows=())
def seq(
    from_: Any = None,
    to: Any = None,
    by: Any = None,
    length_out: Any = None,
    along_with: Any = None,
) -> Floats:
    if isinstance(from_, (Times, *TIME_TYPES)):
        raise CVGLMError("from must be a number; write dates out, as in as.Date(c(...))")
    if along_with is not None:
        length_out = len(items(along_with))
    elif all(other is None for other in (to, by, length_out)):  # a lone argument is the end
        is_vector = len(items(from_)) > 1
        return sequence(1, len(items(from_)) if is_vector else settings.number("from", from_))
    start, stop, step = (
        None if value is None else settings.number(name, value)
        for name, value in (("from", from_), ("to", to), ("by", by))
    )
    if length_out is None:
        return sequence(1 if start is None else start, 1 if stop is None else stop, step)
    length = math.ceil(settings.number("length.out", length_out))
    length = settings.count("length.out", length, 1, LONGEST_SEQUENCE)
    if start is not None and stop is not None:
        if step is not None:
            raise CVGLMError("give at most three of from, to, by and length.out")
        return np.linspace(start, stop, length)
    steps = np.arange(length) * (1.0 if step is None else step)
    return (1 if start is None else start) + steps if stop is None else stop - steps[::-1]


def sequence(start: float, stop: float, step: float | None = None) -> Floats:
    if start == stop:
        return np.array([start], dtype=float)
    if step is None:
        step = 1.0 if stop > start else -1.0
    steps = (stop - start) / step + _STEP_ROUNDING if step else -1
    if steps < 0:
        raise CVGLMError(f"by={label(step)} does not lead from {label(start)} to {label(stop)}")
    if steps >= LONGEST_SEQUENCE:
        raise CVGLMError(f"the sequence is too long: the limit is {LONGEST_SEQUENCE:,}")
    # The last step may overshoot the end by a rounding error.
    return np.clip(start + step * np.arange(int(steps) + 1), min(start, stop), max(start, stop))


def colon(start: Any, stop: Any) -> Floats:
    if any(len(items(end)) != 1 for end in (start, stop)):
        raise CVGLMError("inside a call, a:b is the sequence between two single numbers")
    return sequence(settings.number("the start", start), settings.number("the end", stop))
