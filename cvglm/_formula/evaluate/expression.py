"""An expression with its names resolved, ready to be evaluated for any set of training rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cvglm._formula.evaluate.precision import to_single_precision
from cvglm._formula.functions.registry import BUILTINS
from cvglm._formula.functions.training import Learning, Training
from cvglm._formula.parse.syntax import Node
from cvglm.exceptions import CVGLMError


@dataclass(frozen=True, eq=False)
class Expression:
    """A constant, a column, or a function of other expressions."""

    node: Node
    constant: Any = None
    column: str | None = None
    function: Callable[..., Any] | None = None
    arguments: tuple["Expression", ...] = ()
    keywords: tuple[str | None, ...] = ()
    takes_training: bool = False
    is_rows: bool = False  # it has a value for each row
    learning: Learning = Learning.NOTHING
    # With a constant column, its columns span the same space whatever it learns.
    is_affine: bool = False
    makes_missing: bool = False
    columns: frozenset[str] = frozenset()  # all that it reads, at any depth
    is_outside: bool = False  # its column is a vector of the caller's, and not in the data
    compares_singles: bool = False  # it compares values that come from float32 columns

    @property
    def is_constant(self) -> bool:
        return self.function is None and self.column is None

    def evaluate(self, columns: Mapping[str, Any], training: Training) -> Any:
        if self.function is None:
            return self.constant if self.column is None else columns[self.column]
        return self.apply(
            [argument.evaluate(columns, training) for argument in self.arguments], training
        )

    def apply(self, values: list[Any], training: Training) -> Any:
        assert self.function is not None
        if self.compares_singles:
            values = [to_single_precision(value) for value in values]
        pairs = list(zip(self.keywords, values, strict=True))
        positional = [training] * self.takes_training + [
            value for key, value in pairs if key is None
        ]
        try:
            return self.function(*positional, **{key: value for key, value in pairs if key})
        except Exception as error:
            raise self.failure(error) from error

    def failure(self, error: Exception) -> CVGLMError:
        cause = str(error) if isinstance(error, CVGLMError) else f"{type(error).__name__}: {error}"
        message = f"Cannot use {self.node.span.text}: {cause.rstrip('.')}."
        if not isinstance(error, CVGLMError) and self.node.kind == "call":
            name = self.node.children[0].value
            is_rs_name = self.node.calls(name) and name in BUILTINS
            if is_rs_name and self.function is not BUILTINS[name].function:
                message += f" Here {name} is your own function, which hides R's: rename it."
        return self.node.span.error(message)


class Bound(NamedTuple):
    """An expression with its value on all rows."""

    expression: Expression
    value: Any


def constant(node: Node, value: Any) -> Bound:
    is_missing = isinstance(value, float) and np.isnan(value)
    return Bound(Expression(node, constant=value, makes_missing=is_missing), value)
