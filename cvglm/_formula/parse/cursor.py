"""A place in a formula's tokens, and the errors that point at it."""

from cvglm._formula.parse.tokens import Span, Token, tokenize
from cvglm.exceptions import CVGLMError

CLOSERS = {"(": ")", "[": "]", "{": "}"}
# Wherever the parser stops at one of these, the token itself is the better explanation.
_UNSUPPORTED = {
    "$": "'$' is not supported: it takes a whole column, held-out rows too. Write the bare "
    "column name, as in 'y ~ x', and pass the frame as data.",
    "&&": "'&&' is for single values. Use '&'.",
    "||": "'||' is for single values. Use '|' for a logical 'or'. lme4's random effects, as in "
    "(x || g), are not supported.",
    "::": "'::' is not supported. Write the function's name alone.",
    "=": "'=' names an argument. Use '==' to compare, and '~' after the response.",
    "~": "A formula has one '~'.",
    **{
        text: f"R's {text!r} is not supported in a formula." for text in ("|>", "%>%", "%o%", "%x%")
    },
}


class Cursor:
    def __init__(self, source: str) -> None:
        self.source, self.tokens = source, tokenize(source)
        self.position = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    @property
    def after_next(self) -> Token:
        return self.tokens[min(self.position + 1, len(self.tokens) - 1)]

    @property
    def previous(self) -> Token:
        return self.tokens[self.position - 1]

    def take(self) -> Token:
        """The next token. The cursor moves on, but never past the end."""
        self.position += self.next.kind != "end"
        return self.previous

    def accept(self, text: str) -> bool:
        """Takes the next token if it is ``text``."""
        return self.next.text == text and bool(self.take())

    def expect(self, text: str) -> None:
        """Takes the next token, which must be ``text``. The end has the empty text."""
        if self.next.text != text:
            if self.next.kind in ("name", "number") and self.previous.kind == "name":
                raise self.error("An operator is missing. Put a name with spaces in `backticks`.")
            raise self.error(f"Expected {text!r} here." if text else "An operator is missing here.")
        self.take()

    def skip_to(self, stops: set[str]) -> None:
        """Moves on to one of ``stops`` outside any new brackets, or to a closing bracket."""
        depth = 0
        while self.next.kind != "end" and (depth or self.next.text not in {*stops, *")]}"}):
            depth += (self.next.text in CLOSERS) - (self.next.text in CLOSERS.values())
            self.take()

    def error(self, message: str) -> CVGLMError:
        message = _UNSUPPORTED.get(self.next.text, message)
        return Span(self.source, self.next.start, self.next.end).error(message)
