"""One parser for R's and Python's expressions, with R's precedence where they differ."""

import ast
import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from cvglm._formula.parse.cursor import CLOSERS, Cursor
from cvglm._formula.parse.tokens import Span, Token

DEEPEST_NESTING = 100
_MOST_INTEGER_DIGITS = 39  # enough for a 128-bit identifier, which a float would round

# From the loosest binding to the tightest. "sign" stands for unary plus and minus.
_LEVELS = [
    ["|"],
    ["&"],
    ["!"],
    ["<", ">", "<=", ">=", "==", "!="],
    ["+", "-"],
    ["*", "/", "//", "%", "@", "%*%"],
    ["%%", "%/%", "%in%"],
    [":"],
    ["sign"],
    ["^"],
]
_PRECEDENCE = {text: level + 1 for level, operators in enumerate(_LEVELS) for text in operators}
COMPARISONS = frozenset(_LEVELS[3])
_SYNONYMS = {"**": "^", "and": "&", "or": "|"}


@dataclass(frozen=True)
class Node:
    """Equal nodes mean the same, wherever they stand and however they are spaced.

    ========= ==================== ===========================================
    kind      value                children
    ========= ==================== ===========================================
    name      the name             (``is_quoted``: not to be split at dots)
    dot
    literal   the value
    empty                          (a skipped argument, as in ``C(f, , 1)``)
    unary     the operator         the operand
    chain     the operators        the operands, which group from the left
    call      each argument's name the function, then the arguments
    attribute the dotted names     the object
    index                          the object, then the indices
    slice                          start, stop and step
    list      its bracket          the items
    python    its source           (syntax that only Python has, kept whole)
    ========= ==================== ===========================================
    """

    kind: str
    value: Any
    children: tuple["Node", ...]
    span: Span = field(compare=False)
    is_quoted: bool = field(default=False, compare=False)

    def calls(self, name: str) -> bool:
        callee = self.children[0] if self.kind == "call" else None
        return callee is not None and (callee.kind, callee.value) == ("name", name)

    def walk(self) -> list["Node"]:
        return [self, *(node for child in self.children for node in child.walk())]


@lru_cache(maxsize=256)
def parse(source: str) -> tuple[Node, Node]:
    """The formula's two sides."""
    return _Parser(source).formula()


class _Parser(Cursor):
    """Recursive descent, with precedence climbing for the binary operators."""

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.depth = 0

    def node(self, kind: str, value: Any, children: list[Node], start: int) -> Node:
        span = Span(self.source, start, self.previous.end)
        return Node(kind, value, tuple(children), span)

    def formula(self) -> tuple[Node, Node]:
        if self.next.text == "~" or all(token.text != "~" for token in self.tokens):
            whole = Span(self.source, 0, len(self.source))
            raise whole.error("A formula needs a response, '~' and predictors, as in 'y ~ x'.")
        response = self.expression()
        self.expect("~")
        predictors = self.expression()
        self.expect("")
        return response, predictors

    def deepen(self) -> None:
        """Refuses nesting that would exhaust Python's stack, here or when the tree is walked."""
        self.depth += 1
        if self.depth > DEEPEST_NESTING:
            raise self.error(f"The formula is nested too deeply: the limit is {DEEPEST_NESTING}.")

    def expression(self, least: int = 0, *, in_index: bool = False) -> Node:
        """As much as is joined by operators that bind more tightly than ``least``."""
        depth, start = self.depth, self.next.start
        self.deepen()
        left = self.prefixed(in_index)
        while (level := self.precedence(in_index)) > least:
            operators, operands = [], [left]
            while self.precedence(in_index) == level:
                text = self.take().text
                operators.append(_SYNONYMS.get(text, text))
                groups_right = operators[-1] == "^"
                operands.append(self.expression(level - groups_right, in_index=in_index))
            left = self.node("chain", tuple(operators), operands, start)
            if operators[0] in COMPARISONS and len(operators) > 1:
                raise left.span.error("Comparisons do not chain. Join them with '&'.")
        self.depth = depth
        return left

    def precedence(self, in_index: bool) -> int:
        """That of the next token as a binary operator, or 0. In an index, ``:`` makes a slice."""
        text = self.next.text
        if text in ("!", "sign") or (in_index and text == ":"):
            return 0
        return _PRECEDENCE.get(_SYNONYMS.get(text, text), 0)

    def prefixed(self, in_index: bool) -> Node:
        """An operand with any sign or negation. ``not`` may also be the name of a column."""
        token, after = self.next, self.after_next
        is_not = token.text == "not" and (
            after.kind not in ("operator", "end") or after.text == "("
        )
        is_invert = token.text == "~" and self.previous.text != "~"
        if not (token.text in ("-", "+", "!") or is_not or is_invert):
            return self.postfixed()
        self.take()
        operand = self.expression(
            _PRECEDENCE["!" if is_not or token.text == "!" else "sign"], in_index=in_index
        )
        return self.node("unary", token.text if token.text in "+-" else "!", [operand], token.start)

    def postfixed(self) -> Node:
        """An atom with the calls, indices and attributes that follow it."""
        start = self.next.start
        node = self.atom()
        while True:
            if self.accept("("):
                node = self.call(node, start)
            elif self.accept("["):
                if self.next.text == ",":
                    raise self.error("R's [, j] indexing is not supported in a formula.")
                if self.next.text == "]":
                    raise self.error("A term or a value is missing here.")
                node = self.node("index", None, [node, *self.items("]", self.index)], start)
            elif self.next.kind == "name" and re.fullmatch(r"(\.\w+)+", self.next.text):
                node = self.node("attribute", self.take().text[1:], [node], start)
            else:
                return node
            self.deepen()

    def call(self, function: Node, start: int) -> Node:
        names: list[str | None] = []

        def argument() -> Node:
            may_be_name = self.next.kind in ("name", "quoted", "string")
            is_named = may_be_name and self.after_next.text == "="
            names.append(str(self.atom().value) if is_named else None)
            self.position += is_named
            if self.next.text == ",":
                return self.node("empty", None, [], self.next.start)
            return self.item()

        arguments = self.items(")", argument)
        node = self.node("call", tuple(names), [function, *arguments], start)
        if node.calls("Q") and [argument.kind for argument in arguments] == ["literal"]:
            return Node("name", str(arguments[0].value), (), node.span, is_quoted=True)
        return node

    def items(self, closer: str, read: Any) -> list[Node]:
        items = []
        while self.next.text != closer:
            items.append(read())
            if not self.accept(","):
                break
        self.expect(closer)
        return items

    def index(self) -> Node:
        start, parts = self.next.start, []
        while True:
            is_empty = self.next.text in (":", ",", "]", "::")
            parts.append(
                self.node("literal", None, [], start)
                if is_empty
                else self.expression(in_index=True)
            )
            if self.accept("::"):
                parts.append(self.node("literal", None, [], start))
            elif not self.accept(":"):
                return parts[0] if len(parts) == 1 else self.node("slice", None, parts, start)

    def item(self) -> Node:
        """An expression in brackets, where Python's own syntax may appear."""
        first = self.position
        if self.next.text == "lambda" and self.after_next.kind == "name":
            self.skip_to({":"})
        else:
            node = self.expression()
            if self.next.text not in ("for", "if", "in", "is", "not"):
                return node
        self.skip_to(set() if self.next.text == "for" else {",", "for"})
        if self.next.text == "for":
            self.skip_to(set())
        return self.python(first)

    def python(self, first: int) -> Node:
        """The tokens from ``first`` to here as Python source, in which ``^`` is still a power."""
        tokens = self.tokens[first : self.position]
        source = " ".join("**" if token.text == "^" else token.text for token in tokens)
        return self.node("python", f"({source})", [], tokens[0].start)

    def atom(self) -> Node:
        token, first = self.next, self.position
        if token.kind in ("operator", "end") and token.text not in CLOSERS:
            raise self.error("A term or a value is missing here.")
        self.take()
        if token.text == "{":
            self.skip_to(set())
            self.expect("}")
            return self.python(first)
        if token.text in CLOSERS:
            items = self.items(CLOSERS[token.text], self.item)
            is_single = len(items) == 1 and self.tokens[self.position - 2].text != ","
            if is_single and token.text == "(":
                return items[0]
            if is_single and items[0].kind == "python" and " for " in items[0].value:
                return self.python(first)
            return self.node("list", token.text, items, token.start)
        if token.kind == "quoted":
            name = re.sub(r"\\([`\\])", r"\1", token.text[1:-1])
            return replace(self.node("name", name, [], token.start), is_quoted=True)
        if token.kind == "name":
            return self.node("dot" if token.text == "." else "name", token.text, [], token.start)
        if re.match("[rR]?[fF]", token.text):  # an f-string
            return self.python(first)
        return self.node("literal", self.literal(token), [], token.start)

    def literal(self, token: Token) -> Any:
        try:
            if token.kind == "string":
                return ast.literal_eval(token.text)
            text = token.text.removesuffix("L")
            if text[:2].lower() == "0x":
                return int(text, 16)
            return (
                int(text) if text.isdigit() and len(text) <= _MOST_INTEGER_DIGITS else float(text)
            )
        except (ValueError, SyntaxError):
            raise Span(self.source, token.start, token.end).error("This cannot be read.") from None
