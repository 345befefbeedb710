"""An exposure, such as time at risk, whose logarithm is added to the linear predictor."""

import numpy as np
import pandas as pd

from cvglm._common.arrays import Floats
from cvglm._common.wording import counted
from cvglm._families import Family, links
from cvglm.exceptions import CVGLMError

# Under the first the mean is proportional to the exposure, and under the second the hazard is.
_LINKS = (links.Log(), links.CLogLog())


def log_exposure(exposure: Floats, family: Family) -> Floats:
    """Minus infinity where the exposure is not positive, and NaN where it is missing."""
    if family.link not in _LINKS:
        raise CVGLMError(
            "An exposure needs the log link, or cloglog for the chance of an event, but the link "
            f"is {family.link.name}. Change the link, as in 'Gamma(link=log)' or "
            "'tweedie(1.5, link.power=0)', or pass what to add to the predictor as offset=."
        )
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(exposure, 0))


def check_exposure(offset: Floats, index: pd.Index) -> None:
    """``offset`` includes the result of ``log_exposure``, at the rows that are to be used."""
    if (is_bad := np.isneginf(offset)).any():
        raise CVGLMError(
            f"exposure is zero or negative at {counted('row', index[is_bad])}. It must be "
            "positive: drop those rows or correct the values."
        )
