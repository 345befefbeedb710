"""The table of optimism-corrected metrics."""

from typing import Any

import pandas as pd

from cvglm._validation.outcome import Validation


def optimism_table(validation: Validation, B: Any, seed: Any) -> pd.DataFrame:
    raise NotImplementedError
