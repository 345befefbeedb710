"""The table of a comparison."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from cvglm._validation.comparing import Ranking
from cvglm._validation.intervals import differences

_LEVEL = 0.95
_COLUMNS = ["raw", "adjusted", "se", "diff", "diff_se", "diff_low", "diff_high", "n_params"]


def comparison_table(
    ranking: Ranking, label_name: str, labels: Iterable[Any] | None = None
) -> pd.DataFrame:
    """A row for each of ``labels``, or for every candidate."""
    shown = {k: ranking.validations[k] for k in (ranking.validations if labels is None else labels)}
    all_margins = differences(shown.values(), ranking.validations[ranking.best], _LEVEL)
    rows = []
    for (label, own), (diff_se, below, above) in zip(shown.items(), all_margins, strict=True):
        diff = ranking.shortfall(label, ranking.best)
        if ranking.is_higher_better:  # the shortfall is then minus the difference
            below, above = above, below
        of_diff = (diff, diff_se, diff - below, diff + above)
        rows.append((own.raw, own.adjusted, own.spread.se, *of_diff, own.full_fit.n_params))
    index = pd.Index(list(shown), name=label_name, tupleize_cols=False)
    return pd.DataFrame(rows, index=index, columns=_COLUMNS)
