"""R's functions and operators. Importing a module enters its functions in the registry."""

from cvglm._formula.functions import (
    bases,
    choices,
    constants,
    contrasts,
    conversions,
    dates,
    factors,
    intervals,
    mathematics,
    restricted_splines,
    splines,
    summaries,
)

__all__ = [
    "bases",
    "choices",
    "constants",
    "contrasts",
    "conversions",
    "dates",
    "factors",
    "intervals",
    "mathematics",
    "restricted_splines",
    "splines",
    "summaries",
]
