"""The table of a comparison."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from cvglm._validation.comparing import Ranking


def comparison_table(
    ranking: Ranking, label_name: str, labels: Iterable[Any] | None = None
) -> pd.DataFrame:
    """A row for each of ``labels``, or for every candidate."""
    shown = {k: ranking.validations[k] for k in (ranking.validations if labels is None else labels)}
    of_winner = ranking.validations[ranking.best].contributions
    rows = [
        (
            own.raw,
            own.adjusted,
            own.spread.se,
            ranking.shortfall(label, ranking.best),
            own.contributions.minus(of_winner).spread().se,
            own.full_fit.n_params,
        )
        for label, own in shown.items()
    ]
    index = pd.Index(list(shown), name=label_name, tupleize_cols=False)
    columns = ["raw", "adjusted", "se", "diff", "diff_se", "n_params"]
    return pd.DataFrame(rows, index=index, columns=columns)
