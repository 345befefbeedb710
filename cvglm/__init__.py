"""Cross-validation for generalised linear models, with the numbers of R's ``boot::cv.glm``."""

from cvglm._api.calls import cv_glm
from cvglm._api.comparisons import compare_degrees, compare_models
from cvglm._api.penalties import compare_penalties
from cvglm._api.sizes import compare_sizes
from cvglm._procedures.penalty import Penalty
from cvglm._procedures.selection.options import BestSubset, Stepwise
from cvglm._results.comparison import Comparison
from cvglm._results.nested import NestedResult
from cvglm._results.penalty_comparison import PenaltyComparison
from cvglm._results.result import CVResult, Delta
from cvglm._results.selection import SelectionResult
from cvglm._splits.holdout import Holdout
from cvglm._splits.r_random import RRandom
from cvglm._splits.rolling import RollingOrigin
from cvglm.exceptions import CVGLMError, CVGLMWarning

__version__ = "0.2.0"

__all__ = [
    "BestSubset",
    "CVGLMError",
    "CVGLMWarning",
    "CVResult",
    "Comparison",
    "Delta",
    "Holdout",
    "NestedResult",
    "Penalty",
    "PenaltyComparison",
    "RRandom",
    "RollingOrigin",
    "SelectionResult",
    "Stepwise",
    "compare_degrees",
    "compare_models",
    "compare_penalties",
    "compare_sizes",
    "cv_glm",
]

# Tracebacks, help() and pickles then show the names that users import.
for _name in __all__:
    globals()[_name].__module__ = __name__
