"""Formulas with a placeholder in braces, such as ``y ~ ns(x, {df})``."""

import re
from typing import Any

from cvglm._common.wording import listed
from cvglm.exceptions import CVGLMError

_PLACEHOLDER = re.compile(r"\{([^\W\d][\w.]*)\}")
_QUOTED = re.compile(r"""`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")


def placeholder(template: Any) -> str:
    """The name that a sweep fills in.

    Braces also make a set in a formula, and a column's name may have them. So ``{degree}`` comes
    before any other name, and a name in quotes counts only if there is none outside.
    """
    text = template if isinstance(template, str) else ""
    if "{degree}" in text:
        return "degree"
    found = _PLACEHOLDER.findall(_QUOTED.sub(" ", text)) or _PLACEHOLDER.findall(text)
    names = list(dict.fromkeys(found))
    if not names:
        raise CVGLMError(
            "template must contain {degree} or another name in braces, as in "
            "'y ~ poly(x, {degree})' or 'y ~ ns(x, {df})'. Do not make it an f-string."
        )
    if len(names) > 1:
        raise CVGLMError(
            f"template has several placeholders ({listed(names)}), but only one can vary. Use one "
            "name throughout, or give compare_models a list of formulas."
        )
    return names[0]


def filled(template: str, value: Any) -> str:
    """The formula with ``value`` in place of its placeholder."""
    return template.replace(f"{{{placeholder(template)}}}", str(value))
