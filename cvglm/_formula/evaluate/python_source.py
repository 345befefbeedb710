"""Writes a run of attributes, calls and subscripts as one piece of Python.

The middle of such a run may be any object (``x.str``, ``x.groupby(g)``), so it is evaluated whole.
Its operands are bound by themselves, and appear in the source as ``_0``, ``_1`` and so on.
"""

import ast
from collections.abc import Callable
from dataclasses import replace

from cvglm._formula.evaluate.expression import Bound, constant
from cvglm._formula.evaluate.resolver import Resolver
from cvglm._formula.evaluate.spelling import matched_column
from cvglm._formula.parse.syntax import Node

_BRACKETS = {"[": "[{}]", "(": "({})", None: "slice({})"}


class PythonSource:
    def __init__(self, node: Node, resolver: Resolver, bind: Callable[[Node], Bound]) -> None:
        self._resolver, self._bind = resolver, bind
        self.operands: dict[str, Bound] = {}
        self.text = self._verbatim(node) if node.kind == "python" else self._write(node)

    def _verbatim(self, node: Node) -> str:
        try:
            parts = list(ast.walk(ast.parse(node.value, mode="eval")))
        except SyntaxError as error:
            raise node.span.error(f"This is neither R nor Python: {error.msg}.") from None
        names = [part for part in parts if isinstance(part, ast.Name)]
        own = {part.arg for part in parts if isinstance(part, ast.arg)}
        own |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
        for name in sorted({name.id for name in names} - own):
            written = replace(node, kind="name", value=name)
            column = matched_column(written, self._resolver.frame, self._resolver.scope)
            self.operands[name] = self._resolver.name(replace(written, value=column or name))
        return node.value

    def _write(self, node: Node) -> str:
        if node.kind in ("list", "slice"):
            items = "".join(f"{self._argument(child)}," for child in node.children)
            return _BRACKETS[node.value].format(items)
        first, *rest = node.children
        if node.kind == "attribute":
            return f"{self._owner(first)}.{node.value}"
        if node.kind == "index":
            self._refuse_position(node)
            return f"{self._owner(first)}[{','.join(map(self._argument, rest))}]"
        target = self._resolver.callee(node)
        if target is None:
            function = self._owner(self._resolver.split(first, is_callee=True))
        else:
            function = self._slot(constant(first, target))
        pairs = list(zip(node.value, map(self._argument, rest), strict=True))
        positional = [text for name, text in pairs if not name]
        named = [f"**{{{name!r}: {text}}}" for name, text in pairs if name]
        return f"{function}({','.join(positional + named)})"

    def _slot(self, bound: Bound) -> str:
        name = f"_{len(self.operands)}"
        self.operands[name] = bound
        return name

    def _argument(self, node: Node) -> str:
        return self._write(node) if node.kind in ("list", "slice") else self._slot(self._bind(node))

    def _owner(self, node: Node) -> str:
        node = self._resolver.split(node)
        continues = node.kind in ("call", "attribute", "index") and not self._resolver.builtin(node)
        if continues and self._resolver.plain_object(node) is None:
            return self._write(node)
        return self._slot(self._bind(node))

    def _refuse_position(self, node: Node) -> None:
        """R counts from one and Python from zero, so a position is refused where it may be R's."""
        owner, index, *others = node.children
        is_column = owner.kind == "name" and owner.value in self._resolver.frame
        may_be_rs = is_column or owner.kind == "chain" or self._resolver.builtin(owner)
        is_mask = index.kind == "chain" or (index.kind, index.value) == ("unary", "!")
        if may_be_rs and not others and not is_mask:
            raise node.span.error(
                "Indexing by position is not supported here, since R and Python count differently. "
                "Ask for the value itself, as in quantile(x, 0.25), or make it a column."
            )
