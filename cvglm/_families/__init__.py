"""GLM families: a link composed with a variance, and the ways users spell them."""

from typing import Any

from cvglm._families.family import Family
from cvglm._families.objects import as_statsmodels, from_statsmodels
from cvglm._families.spelling import from_text

__all__ = ["Family", "as_statsmodels", "resolve_family"]


def resolve_family(family: Any) -> Family:
    """Our family for R's text, or for a statsmodels family or its class."""
    if isinstance(family, Family):
        return family
    return from_text(family) if isinstance(family, str) else from_statsmodels(family)
