"""What the validation loop asks of a measure of how good predictions are."""

from abc import ABC, abstractmethod

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Workers
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._metrics.predictions import Cases, Predictions, Responses


class Metric(ABC):
    """A new metric needs a ``name``, ``pooled``, ``losses`` and ``is_higher_better``."""

    name: str
    is_by_row = False  # it is a mean of one loss for each row, whatever the other rows are
    is_weighted = False  # it depends on the family's variance and the prior weights
    is_root = False  # it is reported as the root of its mean
    needs_complements = False  # it takes the log of one less a probability

    @abstractmethod
    def pooled(self, cases: Cases) -> float:
        """Its value on a set of predictions taken together, before any root."""

    @abstractmethod
    def losses(self, predictions: Predictions) -> Floats:
        """A value for each entry, whose mean is the raw error. NaN where none is scored."""

    @abstractmethod
    def is_higher_better(self, responses: Responses) -> bool: ...

    def on_all_rows(
        self, fits: SplitFits, responses: Responses, sizes: Ints, workers: Workers
    ) -> Floats:
        """``pooled`` for each solved split's fit on all rows, as the bias adjustment needs.

        ``sizes`` are those splits' weights in the adjustment.
        """
        return self.of_each_fit(fits, responses, np.flatnonzero(fits.solved))

    def of_each_fit(self, fits: SplitFits, responses: Responses, places: Ints) -> Floats:
        predictors = (fits.predictors(place)[0] for place in places[:, None])
        return np.array([self.pooled(responses.predicted_by(fits.family, p)) for p in predictors])

    @property
    def has_cut_off(self) -> bool:
        """Whether it jumps where a prediction crosses some value."""
        return False

    def is_on_edge(self, cases: Cases) -> Bools:
        """The predictions that lie so near a cut-off that the solvers' tolerance could matter."""
        return np.zeros(len(cases.y), dtype=bool)

    def check_response(self, y: Floats, response: str) -> None:  # noqa: B027
        """Refuse a response that it has no meaning for."""

    def finish(self, value: float) -> float:
        return float(np.sqrt(value) if self.is_root else value)
