"""GLM families: a link composed with a variance, and the ways users spell them."""

from .family import Family
from .spelling import as_statsmodels, resolve_family

__all__ = ["Family", "as_statsmodels", "resolve_family"]
