"""What nested cross-validation returns: the error of picking the best candidate and using it."""

import pandas as pd

from cvglm._common.wording import plural, show
from cvglm._results.display import Facts
from cvglm._results.result import CVResult


class NestedResult(CVResult):
    """A :class:`CVResult` for the whole procedure. ``fit`` is the candidate picked on all rows."""

    @property
    def picks(self) -> pd.Series:
        """The candidate that each outer fold picked."""
        run = self._validation.runs[0]
        labels = run.predictions.splits.labels.rename("fold")
        return pd.Series(list(run.choices), index=labels, name="pick")

    def _model_facts(self) -> Facts:
        counts = self.picks.value_counts()
        picks = (f"{show(label)} ({plural(count, 'fold')})" for label, count in counts.items())
        return [("picked", ", ".join(picks))]

    @property
    def _title(self) -> str:
        return f"Nested {super()._title.lower()}"
