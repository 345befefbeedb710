"""Finds a factor's columns in a design, where an interaction has them several times over."""

from collections.abc import Hashable, Sequence

from cvglm._formula import Coding
from cvglm._formula.blocks import Part


def identity(parts: Sequence[Part]) -> Hashable:
    """Equal for two products of the same columns of the same factors."""
    return frozenset(
        (part.place, part.column, part.level, getattr(part.contrasts, "shape", None))
        for part in parts
    )


def copies_of(coding: Coding, place: int) -> list[tuple[list[Part], list[int]]]:
    """For each product of other factors' columns: its parts, and the factor's columns times it."""
    copies: dict[Hashable, tuple[list[Part], list[int]]] = {}
    for column, parts in enumerate(coding.parts):
        others = [part for part in parts if part.place != place]
        if len(others) < len(parts):
            copies.setdefault(identity(others), (others, []))[1].append(column)
    return list(copies.values())
