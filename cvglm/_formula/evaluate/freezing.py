"""Private copies of the caller's objects and functions, which no later edit of theirs can reach.

A result evaluates its formula again long after the call, for a fold's fit or at new rows. So each
function of the caller's is rebuilt over copies of the globals, closure and defaults that it reads.
Modules, classes, open files and the like cannot be copied. They stay shared, and ``Foreign``
checks that whatever reads them still gives the values that it gave.
"""

import builtins
import dis
import io
import pickle
import sys
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import patsy

# What these compute depends on their arguments alone.
LIBRARIES = frozenset(
    {"builtins", "cmath", "math", "numpy", "pandas", "patsy", "scipy", "sklearn", "statistics"}
)
_PLUMBING = frozenset({"copyreg", "cvglm", "datetime", "decimal", "pyarrow"})  # met inside data
_CODE = (FunctionType, CodeType, ModuleType, type, np.ufunc)
_INSTALLED = ("site-packages", "dist-packages")
_FUNCTION_STATE = ("__defaults__", "__kwdefaults__", "__dict__", "__module__", "__qualname__")


class Frozen(NamedTuple):
    value: Any
    has_own_code: bool  # it may read something that was not copied


def freeze(value: Any) -> Frozen:
    """A deep copy, or the value itself if it cannot be copied."""
    if isinstance(value, int | float | str | np.generic | None):
        return Frozen(value, False)
    stream, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    writer = _Writer(stream, protocol=5, buffer_callback=buffers.append)
    try:
        writer.dump(value)
        stream.seek(0)
        reader = _Reader(stream, buffers=[bytearray(buffer.raw()) for buffer in buffers])
        reader.shared = writer.shared
        return Frozen(reader.load(), writer.has_own_code)
    except Exception:  # an object may refuse to be copied in any way that it likes
        return Frozen(value, True)


def frozen(value: Any) -> Any:
    return freeze(value).value


class _Writer(pickle.Pickler):
    """Unlike ``copy.deepcopy``, a pickler can be told what to do with functions at any depth."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.shared: list[Any] = []
        self.has_own_code = False
        # By the identity of the original, so that functions that shared one still share the copy.
        self._namespaces: dict[int, dict[str, Any]] = {}

    def persistent_id(self, value: Any) -> int | None:
        """The place in ``shared`` of what is not to be copied."""
        # The copy of an object with a finaliser would close what the original still uses.
        is_shared = isinstance(value, _CODE) or hasattr(type(value), "__del__")
        if is_shared or callable(value):
            self.has_own_code |= _module_of(value).partition(".")[0] not in LIBRARIES | _PLUMBING
        if not is_shared or (isinstance(value, FunctionType) and _is_callers(_module_of(value))):
            return None
        self.shared.append(value)
        return len(self.shared) - 1

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, patsy.ContrastMatrix):
            return _ContrastMatrix(value.matrix, value.column_suffixes).__reduce__()
        if not isinstance(value, FunctionType):
            return NotImplemented
        namespace = self._namespaces.setdefault(id(value.__globals__), {})
        names = {*_global_names(value.__code__), "__name__", "__package__"}
        state = (
            {name: value.__globals__[name] for name in names if name in value.__globals__},
            [cell.cell_contents for cell in value.__closure__ or ()],
            {name: getattr(value, name) for name in _FUNCTION_STATE},
        )
        # The state is set afterwards, since it may hold the function itself.
        return _empty_function, (value.__code__, namespace), state, None, None, _fill_function


class _Reader(pickle.Unpickler):
    shared: list[Any]

    def persistent_load(self, place: int) -> Any:
        return self.shared[place]


class _ContrastMatrix(patsy.ContrastMatrix):  # type: ignore[misc]
    """patsy's own refuses to be copied or pickled."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.matrix, self.column_suffixes)


def _module_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, np.ufunc):  # np.frompyfunc makes one of any Python function
        return "" if value.__name__.endswith("(vectorized)") else "numpy"
    if isinstance(value, FunctionType):  # a decorator may have borrowed a library's name for it
        home = value.__globals__.get("__name__", "")
        return home if _is_callers(home) else value.__module__ or ""
    module = getattr(value, "__module__", None) or ""
    # A class that exec() made claims to be built in.
    is_made_by_exec = module == "builtins" and "__module__" in getattr(value, "__dict__", ())
    return "" if is_made_by_exec else module


def _is_callers(module: str) -> bool:
    """Whether a module is the caller's own, and no part of Python or of an installed package."""
    package = module.partition(".")[0]
    path = getattr(sys.modules.get(module), "__file__", None) or ""
    is_installed = module != "__main__" and any(folder in path for folder in _INSTALLED)
    return not (is_installed or package in LIBRARIES | _PLUMBING | sys.stdlib_module_names)


def _global_names(code: CodeType) -> set[str]:
    loads = ("LOAD_GLOBAL", "LOAD_NAME")
    names = {step.argval for step in dis.get_instructions(code) if step.opname in loads}
    return names.union(*(_global_names(c) for c in code.co_consts if isinstance(c, CodeType)))


def _empty_function(code: CodeType, namespace: dict[str, Any]) -> FunctionType:
    namespace["__builtins__"] = builtins
    return FunctionType(code, namespace, closure=tuple(CellType() for _ in code.co_freevars))


def _fill_function(function: FunctionType, state: tuple[Any, Any, Any]) -> None:
    names, contents, attributes = state
    function.__globals__.update(names)
    for cell, content in zip(function.__closure__ or (), contents, strict=True):
        cell.cell_contents = content
    for name, value in attributes.items():
        setattr(function, name, value)
