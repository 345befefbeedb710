"""Cross-validation for generalised linear models, with the numbers of R's ``boot::cv.glm``."""

from ._api import cv_glm
from ._comparison import Comparison, compare_degrees, compare_models
from ._errors import CVGLMError, CVGLMWarning
from ._nested import NestedResult
from ._result import CVResult, Delta
from ._rrandom import RRandom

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
