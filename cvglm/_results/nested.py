"""What nested cross-validation returns: the error of picking the best candidate and using it."""

import pandas as pd

from cvglm._common.wording import plural, show
from cvglm._results.display import Facts, digits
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
        names = [
            digits(label) if isinstance(label, float) else show(label) for label in counts.index
        ]
        picks = (f"{name} ({plural(n, 'fold')})" for name, n in zip(names, counts, strict=True))
        return [("picked", ", ".join(picks))]

    @property
    def _title(self) -> str:
        return f"Nested {super()._title.lower()}"
