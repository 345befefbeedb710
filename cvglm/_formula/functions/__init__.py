"""R's functions and operators. Importing a module enters its functions in the registry."""

from cvglm._formula.functions import bases, factors, mathematics, summaries

__all__ = ["bases", "factors", "mathematics", "summaries"]
