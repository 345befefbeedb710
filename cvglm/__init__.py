"""Cross-validation for generalised linear models, with the numbers of R's ``boot::cv.glm``."""

from cvglm._api import cv_glm
from cvglm._comparison import Comparison, compare_degrees, compare_models
from cvglm._nested import NestedResult
from cvglm._results.result import CVResult, Delta
from cvglm._splits.r_random import RRandom
from cvglm.exceptions import CVGLMError, CVGLMWarning

__version__ = "0.1.0"

__all__ = [
    "CVGLMError",
    "CVGLMWarning",
    "CVResult",
    "Comparison",
    "Delta",
    "NestedResult",
    "RRandom",
    "compare_degrees",
    "compare_models",
    "cv_glm",
]
