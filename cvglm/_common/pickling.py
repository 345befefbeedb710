"""Lets results cross to workers although a formula or a cost may hold a lambda."""

import pickle
from dataclasses import fields
from typing import Any


class PickledByValue:
    """A base for dataclasses. The pickle is for the same installed version, not for storage."""

    def __reduce__(self: Any) -> tuple[Any, ...]:
        import cloudpickle

        state = tuple(getattr(self, field.name) for field in fields(self))
        return _rebuild, (type(self), cloudpickle.dumps(state))


def _rebuild(kind: type, state: bytes) -> Any:
    return kind(*pickle.loads(state))
