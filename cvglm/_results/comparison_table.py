"""The table of a comparison."""

import pandas as pd

from cvglm._validation.comparing import Ranking


def comparison_table(ranking: Ranking, label_name: str) -> pd.DataFrame:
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
        for label, own in ranking.validations.items()
    ]
    index = pd.Index(list(ranking.validations), name=label_name, tupleize_cols=False)
    columns = ["raw", "adjusted", "se", "diff", "diff_se", "n_params"]
    return pd.DataFrame(rows, index=index, columns=columns)
