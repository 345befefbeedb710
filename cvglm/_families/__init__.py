"""GLM families: a link composed with a variance, and the ways users spell them."""

from cvglm._families.family import Family
from cvglm._families.spelling import as_statsmodels, resolve_family

__all__ = ["Family", "as_statsmodels", "resolve_family"]
