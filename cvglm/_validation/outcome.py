"""What goes into the validation loop besides the procedure and the splits, and what comes out."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Workers
from cvglm._families import Family
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.single import Status
from cvglm._metrics.metric import Assessment, Metric
from cvglm._metrics.predictions import Predictions
from cvglm._metrics.uncertainty import Contributions, Spread
from cvglm._procedures.model import Model
from cvglm._procedures.penalty import Penalty
from cvglm._procedures.procedure import Fitted, Procedure
from cvglm._splits.scheme import Draw


@dataclass(frozen=True)
class Settings:
    metric: Metric
    skips_unseen: bool
    adjusts: bool
    is_naive: bool
    workers: Workers
    threshold: float = 0.5  # the default for other metrics than the cost

    def within(self, task_count: int) -> "Settings":
        """For the work inside one of several tasks."""
        return replace(self, workers=self.workers.within(task_count))


@dataclass(frozen=True)
class FullFit:
    """What is kept of the fit on all rows. Its matrix is not, unless that is small."""

    model: Model
    family: Family  # with its theta
    status: Status
    n_params: int
    aliased: list[str]
    condition: float
    choice: Any
    penalty: Penalty | None
    anchor: Anchor | None = None  # spares an interval the fit, which on small data is most of it

    @classmethod
    def of(cls, whole: Fitted) -> "FullFit":
        fit, basis = whole.fit, whole.fit.basis
        facts = (fit.family, fit.status, whole.n_params, whole.aliased, basis.condition)
        return cls(whole.model, *facts, whole.choice, whole.penalty)


@dataclass(frozen=True)
class Run:
    """One pass over one set of splits. Its errors have had no root taken."""

    predictions: Predictions
    assessment: Assessment
    adjusted: float
    training_error: float
    statuses: Ints  # by split
    choices: Any  # by split, as an array of objects; None if the procedure chooses nothing
    invalid_entries: Ints  # whose predictor gives no valid mean

    @property
    def raw(self) -> float:
        return self.assessment.value

    @property
    def losses(self) -> Floats:
        """By entry, without their weights."""
        return self.assessment.losses

    @property
    def is_scored(self) -> Bools:
        return self.predictions.is_scored


@dataclass(frozen=True)
class Validation:
    """A procedure, validated on each repeat of a draw."""

    procedure: Procedure
    draw: Draw
    settings: Settings
    full_fit: FullFit
    runs: list[Run]
    # Costly results that do not depend on the metric, and so are shared when it is replaced.
    cache: dict[str, Any] = field(default_factory=dict)

    @property
    def deltas(self) -> list[tuple[float, float]]:
        """The raw and the adjusted error of each repeat."""
        finish = self.settings.metric.finish
        return [(finish(run.raw), finish(run.adjusted)) for run in self.runs]

    @cached_property
    def raw(self) -> float:
        return float(np.mean([raw for raw, _ in self.deltas]))

    @property
    def adjusted(self) -> float:
        return float(np.mean([adjusted for _, adjusted in self.deltas]))

    @property
    def training_error(self) -> float:
        return self.settings.metric.finish(self.runs[0].training_error)

    @property
    def contributions(self) -> Contributions:
        losses, draw = [run.assessment.contributions for run in self.runs], self.draw
        return Contributions.of(losses, draw.repeats, self.settings.metric, draw.sample.groups)

    @cached_property
    def spread(self) -> Spread:
        return self.contributions.spread()
