"""Splits formula text into tokens, and makes errors that point into that text."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from cvglm.exceptions import CVGLMError

LONGEST_FORMULA = 200_000  # characters

_LETTER = r"[^\x00-\x7f\s]"  # any character beyond ASCII may be part of a name
_TOKEN = re.compile(
    rf"""
      (?P<space>\s+|\#[^\n]*|\\\n|(?:stats|splines|base)::)
    | (?P<number>(?:0[xX][0-9a-fA-F]+|(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)L?(?![\w.]))
    | (?P<string>[rRuUfF]{{0,2}}(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'))
    | (?P<quoted>`(?:\\[`\\]|[^`])*`)
    | (?P<name>(?:[\w.]|{_LETTER})+)
    | (?P<operator>%(?:in|[*/o>x])?%|\*\*|//|[<>=!]=|&&|\|[|>]|::|[-+*/^:~!&|<>=%@$,()\[\]{{}}])
    """,
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Span:
    """A stretch of the user's formula."""

    source: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    def error(self, message: str) -> CVGLMError:
        first, last = max(0, self.start - 60), min(self.end, self.start + 100)
        line = re.sub(r"\s", " ", self.source[first : last + 60])
        carets = " " * (self.start - first) + "^" * max(1, last - self.start)
        return CVGLMError(f"{message}\n    {line}\n    {carets}")


def tokenize(source: str) -> list[Token]:
    if len(source) > LONGEST_FORMULA:
        raise CVGLMError(
            f"The formula is too long: {len(source):,} characters, where the limit is "
            f"{LONGEST_FORMULA:,}. Write '.' for all other columns."
        )
    tokens, position = [], 0
    while position < len(source):
        match = _TOKEN.match(source, position)
        if match is None:
            character = source[position]
            problem = "is never closed" if character in "`'\"" else "has no meaning in a formula"
            raise Span(source, position, position + 1).error(f"This {character} {problem}.")
        if match.lastgroup != "space":
            tokens.append(Token(str(match.lastgroup), match[0], position, match.end()))
        position = match.end()
    return [*tokens, Token("end", "", position, position)]


def quoted(name: str) -> str:
    """A column's name as formula text, whatever it holds."""
    is_plain = re.fullmatch(r"[^\W\d]\w*", name) and not re.fullmatch(
        "and|or|not|if|else|for|in|is|lambda|TRUE|FALSE|True|False|NULL|None|Inf|NA|NaN", name
    )
    return name if is_plain else "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
