"""What every public call does on the way in and out."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numpy as np

from cvglm._common.habits import advice_on_argument
from cvglm.exceptions import CVGLMError, UnknownArgument

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


def public(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Names a misspelt argument, shortens tracebacks, and gives a lack of memory a remedy."""
    known = inspect.signature(function).parameters.keys() - {"self"}

    @functools.wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        for name in keywords.keys() - known:
            raise UnknownArgument(f"Unknown argument {name!r}.{advice_on_argument(name, known)}")
        try:
            with np.errstate(all="ignore"):  # whatever is not finite is found and named afterwards
                return function(*arguments, **keywords)
        except CVGLMError as error:
            # Its message says it all, so our own frames are dropped. The user's exception, if one
            # of their functions failed, is kept.
            cause = error.__cause__
            while isinstance(cause, CVGLMError):
                cause = cause.__cause__
            raise error.with_traceback(None) from cause
        except MemoryError as error:
            raise CVGLMError(
                f"There is not enough memory for this job ({error}). Use fewer rows, terms, levels "
                "or repeats."
            ) from None

    return call
