"""The table of a comparison."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from cvglm._validation.comparing import Ranking
from cvglm._validation.intervals import differences
from cvglm._validation.outcome import Validation

_LEVEL = 0.95
_COLUMNS = ["raw", "adjusted", "se", "diff", "diff_se", "diff_low", "diff_high", "n_params"]


def comparison_table(
    ranking: Ranking, label_name: str, labels: Iterable[Any] | None = None
) -> pd.DataFrame:
    """A row for each of ``labels``, or for every candidate."""
    shown = list(ranking.validations if labels is None else labels)
    best, facts = ranking.validations[ranking.best], []

    def each_validation() -> Iterator[Validation]:
        """One at a time, since those of a path are large and are not kept."""
        for label in shown:
            own = best if label == ranking.best else ranking.validations[label]
            facts.append((own.raw, own.adjusted, own.spread.se, own.full_fit.n_params))
            yield own

    all_margins, rows = differences(each_validation(), best, _LEVEL), []
    for label, (*errors, count), margins in zip(shown, facts, all_margins, strict=True):
        diff_se, below, above = margins
        diff = ranking.shortfall(label, ranking.best)
        if ranking.is_higher_better:  # the shortfall is then minus the difference
            below, above = above, below
        of_diff = (diff, diff_se, diff - below, diff + above)
        rows.append((*errors, *of_diff, count))
    index = pd.Index(shown, name=label_name, tupleize_cols=False)
    return pd.DataFrame(rows, index=index, columns=_COLUMNS)
