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
    removed = set(map(id, _removed(trees[0][1]))) if len(trees) == 1 else set()
    kept = [node for node in nodes if id(node) not in removed]
    as_text = {id(operand) for node in nodes for operand in _used_as_text(node)}
    # Python's own syntax is kept whole, and so any column may be used inside it.
    has_dot = any(node.kind in ("dot", "python") for node in nodes)
    label_keys, value_keys = frozenset(map(name_key, labels)), frozenset(map(name_key, values))
    flag_keys = label_keys | value_keys
    named = _keys(nodes) | flag_keys
    return Wanted(
        response=frozenset(name_key(n.value) for n in _operands(trees[0][0]) if n.kind == "name"),
        named=named,
        removed=named - _keys(kept) - flag_keys,
        values=_keys(node for node in kept if id(node) not in as_text) | value_keys,
        labels=label_keys,
        has_dot=has_dot,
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


def _keys(nodes: Iterable[Node]) -> frozenset[str]:
    """In ``sold.dt.year`` the column is ``sold``, so each leading part of a name counts too."""
    names = [node.value.split(".") for node in nodes if node.kind == "name"]
    return frozenset(
        name_key(".".join(parts[:end])) for parts in names for end in range(1, len(parts) + 1)
    ) - {""}
