"""Which names formulas mention, so that a file can be read with them in mind."""

import re
from collections.abc import Iterable, Iterator

from cvglm._data.files.request import Wanted, name_key
from cvglm._formula.parse.syntax import Node, parse

_TO_LABELS = ("factor", "as.factor", "C")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def wanted_columns(formulas: list[str], labels: list[str], values: list[str]) -> Wanted:
    """``labels`` and ``values`` are further columns, such as the groups and the weights."""
    trees = [parse(formula) for formula in formulas]
    nodes = [node for tree in trees for side in tree for node in _operands(side)]
    # Among several formulas, one can use through its dot a column that another removes.
    removed = list(_removed(trees[0][1])) if len(trees) == 1 else []
    as_text = [operand for node in nodes for operand in _used_as_text(node)]

    def other_than(some: list[Node]) -> list[str]:
        places = set(map(id, some))  # equal nodes may stand in several places
        return _with_stems(_names(node for node in nodes if id(node) not in places))

    return Wanted(
        response=_keys(_names(_operands(trees[0][0]))),
        named=_keys(other_than([]) + labels + values),
        removed=_keys(_names(removed)) - _keys(other_than(removed) + labels + values),
        as_text=_keys(_names(as_text) + labels) - _keys(other_than(removed + as_text) + values),
        labels=_keys(labels),
        spellings=frozenset(_names(nodes) + labels + values),
        # Python's own syntax is kept whole, and so any column may be used inside it.
        has_dot=any(node.kind in ("dot", "python") for node in nodes),
    )


def _operands(node: Node) -> Iterator[Node]:
    """The node and all below it, without the names of functions."""
    yield node
    is_plain_call = node.kind == "call" and "." not in str(node.children[0].value)
    for child in node.children[is_plain_call and node.children[0].kind == "name" :]:
        yield from _operands(child)


def _removed(predictors: Node) -> Iterator[Node]:
    """The terms that are subtracted, as ``id`` is in ``y ~ . - id``."""
    if predictors.kind == "chain" and predictors.value[0] in ("+", "-"):
        # A dot that is crossed, as in `.^2 - x`, still uses the column.
        has_plain_dot = any(child.kind == "dot" for child in predictors.children)
        if has_plain_dot and sum(node.kind == "dot" for node in predictors.walk()) == 1:
            operands = zip(predictors.value, predictors.children[1:], strict=True)
            yield from (operand for operator, operand in operands if operator == "-")


def _used_as_text(node: Node) -> tuple[Node, ...]:
    """The operands that are used as the file spells them, so that no date is made of them."""
    has_date_format = node.calls("as.Date") and len(node.value) > 1
    if has_date_format or any(map(node.calls, _TO_LABELS)):
        return node.children[1:2]
    if node.kind == "chain" and node.value[0] in ("==", "!=", "%in%"):
        texts = [n.value for n in node.walk() if n.kind == "literal" and isinstance(n.value, str)]
        if not all(map(_ISO_DAY.match, texts)):  # as in slot == "09:00"
            return node.children
    return ()


def _names(nodes: Iterable[Node]) -> list[str]:
    return [node.value for node in nodes if node.kind == "name"]


def _with_stems(names: list[str]) -> list[str]:
    """In ``sold.dt.year`` the column is ``sold``, so each leading part of a name counts too."""
    dotted = [name.split(".") for name in names]
    return [".".join(parts[: last + 1]) for parts in dotted for last in range(len(parts))]


def _keys(names: list[str]) -> frozenset[str]:
    return frozenset(name_key(name) for name in names if name)
