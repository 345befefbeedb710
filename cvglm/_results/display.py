"""Text and HTML for results."""

from html import escape

import pandas as pd

Facts = list[tuple[str, str]]

# The classes stop a notebook from reading a "$" in a user's text as mathematics.
_OPENING = '<div class="tex2jax_ignore mathjax_ignore">'


def digits(value: float) -> str:
    """Seven significant digits, as R prints."""
    return f"{value:.7g}"


def as_text(title: str, facts: Facts, table: pd.DataFrame | None = None) -> str:
    width = max(len(name) for name, _ in facts)
    lines = [title, *(f"  {name:<{width}}  {' '.join(value.split())}" for name, value in facts)]
    if table is not None:
        lines += ["", table.to_string(float_format=digits)]
    return "\n".join(lines)


def as_html(title: str, facts: Facts, table: pd.DataFrame | None = None) -> str:
    left = 'style="text-align: left"'
    rows = "".join(
        f"<tr><th {left}>{escape(name)}</th><td {left}>{escape(value)}</td></tr>"
        for name, value in facts
    )
    body = "" if table is None else table.to_html(float_format=digits, escape=True)
    return f"{_OPENING}<strong>{escape(title)}</strong><table>{rows}</table>{body}</div>"
