"""What a cross-validation returns."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from cvglm._common.wording import counted, listed, show
from cvglm._families.variances import NegativeBinomial
from cvglm._procedures.model import Model
from cvglm._results import plots as _plots
from cvglm._results.display import Facts, as_html, as_text, digits
from cvglm._results.pickling import PickledByValue
from cvglm._results.scores import score_run
from cvglm._results.uncertainty import Contributions
from cvglm._splits.r_random import RRandom
from cvglm._splits.scheme import Draw
from cvglm._validation.run import Run, Settings
from cvglm.exceptions import CVGLMError

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Delta(NamedTuple):
    """The cross-validation error, and the same with R's bias adjustment."""

    raw: float
    adjusted: float

    def __repr__(self) -> str:
        return f"Delta(raw={digits(self.raw)}, adjusted={digits(self.adjusted)})"


@dataclass(frozen=True, eq=False, repr=False)
class CVResult(PickledByValue):
    """The outcome of :func:`cv_glm`. docs/reference.md lists its attributes."""

    _model: Model
    _runs: list[Run]
    _draw: Draw
    _settings: Settings
    dropped: pd.Index
    """The labels of the incomplete rows, which were left out."""

    @cached_property
    def delta(self) -> Delta:
        """The raw and the bias-adjusted error: R's ``delta[1]`` and ``delta[2]``."""
        deltas = self._deltas
        return Delta(*(sum(values) / len(deltas) for values in zip(*deltas, strict=True)))

    @property
    def _deltas(self) -> list[tuple[float, float]]:
        finish = self._settings.cost.finish
        return [(finish(run.raw), finish(run.adjusted)) for run in self._runs]

    @property
    def repeat_deltas(self) -> pd.DataFrame:
        """Both deltas for each repeat."""
        index = pd.RangeIndex(1, len(self._runs) + 1, name="repeat")
        return pd.DataFrame(self._deltas, index=index, columns=list(Delta._fields))

    @property
    def training_error(self) -> float:
        """The cost of the fit on all rows, on those same rows."""
        return self._settings.cost.finish(self._runs[0].training_cost)

    @property
    def K(self) -> int:
        return self._draw.K

    @property
    def seed(self) -> int | RRandom | None:
        """Passed as ``seed``, this draws the same folds again."""
        return copy.deepcopy(self._draw.seed)

    @property
    def n(self) -> int:
        """The number of complete rows."""
        return self._model.n

    @property
    def n_dropped(self) -> int:
        return len(self.dropped)

    @property
    def skipped(self) -> pd.Index:
        """The labels of the rows that ``unseen="skip"`` left out of the costs."""
        return self._model.design.index[~np.all([run.scored for run in self._runs], axis=0)]

    @property
    def method(self) -> str:
        if self._settings.is_naive:
            return "naive"
        return "leverage" if self._model.family.is_linear else "refit"

    @property
    def formula(self) -> str:
        return self._model.design.formula

    @property
    def family(self) -> str:
        return str(self._model.family)

    @property
    def cost(self) -> str:
        return self._settings.cost.name

    @property
    def success(self) -> Any:
        """The level of a binary response whose probability is predicted."""
        return self._model.response.success

    @property
    def n_params(self) -> int:
        """The number of coefficients that are not aliased."""
        return len(self._runs[0].fit.basis.kept)

    @property
    def aliased(self) -> list[str]:
        """The columns that were left out, because the others determine them."""
        return list(self._runs[0].aliased)

    @property
    def theta(self) -> float | None:
        """The negative binomial's theta, as given or as estimated on all rows."""
        variance = self._runs[0].family.variance
        if not isinstance(variance, NegativeBinomial):
            return None
        return 1 / variance.alpha if variance.alpha else np.inf

    @property
    def predictions(self) -> Any:
        """Each complete row's held-out mean: a Series, or with repeats a column for each."""
        return self._by_repeat("prediction")

    @property
    def folds(self) -> Any:
        """Each complete row's fold, in the shape of ``predictions``."""
        return self._by_repeat("fold")

    def _column(self, name: str, run: Run) -> Any:
        if name == "fold":
            return run.folds.labels.take(run.folds.partition.fold_of_row).to_flat_index().array
        with np.errstate(all="ignore"):
            return run.family.predict(run.eta)

    def _by_repeat(self, name: str) -> Any:
        index = self._model.design.index
        if len(self._runs) == 1:
            return pd.Series(self._column(name, self._runs[0]), index=index, name=name)
        columns = {repeat + 1: self._column(name, run) for repeat, run in enumerate(self._runs)}
        return pd.DataFrame(columns, index=index).rename_axis(columns="repeat")

    def to_frame(self) -> pd.DataFrame:
        """Each row's ``fold``, ``observed`` value, held-out ``prediction`` and ``loss``.

        With repeats, the rows appear once for each, under a ``repeat`` column. The loss is the
        squared error for ``"rmse"``, and the cost of the row's fold for a function of your own.
        """
        frames = [
            pd.DataFrame(
                {
                    **({"repeat": repeat + 1} if len(self._runs) > 1 else {}),
                    "fold": self._column("fold", run),
                    "observed": self._model.response.y,
                    "prediction": self._column("prediction", run),
                    "loss": run.losses,
                },
                index=self._model.design.index,
            )
            for repeat, run in enumerate(self._runs)
        ]
        return pd.concat(frames)

    def score(self, metric: str | Callable[[Any, Any], float] = "mse") -> float:
        """A score of all held-out predictions together.

        Parameters
        ----------
        metric : str or function
            A cost's name, ``"r2"``, ``"accuracy"``, or a function ``metric(y, yhat)``. ``"auc"``
            is the mean over folds. Repeats are scored one by one and averaged.
        """
        return float(np.mean([score_run(metric, self._model, run) for run in self._runs]))

    @cached_property
    def _contributions(self) -> Contributions:
        return Contributions.of(self._runs, self._settings.cost, self._draw.groups)

    @cached_property
    def se(self) -> float:
        """The standard error of ``delta.raw``, from the losses of rows or of whole groups."""
        return self._contributions.standard_error()

    def ci(self, level: float = 0.95) -> tuple[float, float]:
        """A confidence interval around ``delta.raw``."""
        if not isinstance(level, float | np.floating) or not 0 < level < 1:
            raise CVGLMError(f"level must be between 0 and 1, such as 0.95, not {show(level)}.")
        margin = self._contributions.multiplier(level) * self.se
        return self.delta.raw - margin, self.delta.raw + margin

    @cached_property
    def fit(self) -> Any:
        """The fit on all rows, as a statsmodels ``GLMResults``."""
        from cvglm._statsmodels.results import statsmodels_fit

        return statsmodels_fit(self._model, np.ones(self.n, dtype=bool))

    def fold_fit(self, k: Any, repeat: int = 1) -> Any:
        """The fit without the fold that has the label ``k`` in ``folds``, as a ``GLMResults``."""
        from cvglm._statsmodels.results import statsmodels_fit

        if repeat not in range(1, len(self._runs) + 1):
            raise CVGLMError(f"repeat must be from 1 to {len(self._runs)}, not {show(repeat)}.")
        folds = self._runs[repeat - 1].folds
        if k not in folds.labels:
            raise CVGLMError(f"There is no fold {show(k)}. The folds are {listed(folds.labels)}.")
        fold = int(folds.labels.get_indexer([k])[0])
        return statsmodels_fit(self._model_of_fold(fold), folds.partition.fold_of_row != fold)

    def _model_of_fold(self, fold: int) -> Model:
        return self._model

    def plot(self, ax: "Axes | None" = None, kind: str | None = None) -> "Axes":
        """Plot the held-out predictions, and return the axes.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        kind : {"predictions", "calibration"}, optional
            The default is calibration for a binary response, and otherwise prediction against
            observed value.
        """
        kind = kind or ("predictions" if self.success is None else "calibration")
        response = self._model.design.response_name
        title = f"{self._scheme()}: {self.cost} {self.delta.raw:.4g}"
        return _plots.plot_held_out(self.to_frame(), kind, response, self.success, title, ax)

    def _scheme(self) -> str:
        repeats = len(self._runs)
        if self._runs[0].folds.partition.is_leave_one_out:
            return "Leave-one-out"
        return f"{self.K}-fold" + (f" × {repeats} repeats" if repeats > 1 else "")

    def _row_facts(self) -> Facts:
        rows = f"{self.n:,}" + (
            f" ({self.n_dropped:,} incomplete dropped)" if self.n_dropped else ""
        )
        facts = [("rows", rows)]
        if len(self.skipped):
            facts.append(("skipped", counted("row", self.skipped)))
        if self._draw.groups is not None:
            facts.append(("groups", f"{self._draw.groups.max() + 1:,}"))
        if self._draw.seed is not None and self.n > self.K:
            facts.append(("seed", repr(self._draw.seed)))
        return facts

    def _model_facts(self) -> Facts:
        facts = [("formula", self.formula), ("family", self.family)]
        if self._model.family.estimates_theta and self.theta is not None:
            facts.append(("theta", digits(self.theta)))
        if self._model.ridge:
            facts.append(("ridge", digits(self._model.ridge)))
        if self.success is not None:
            facts.append(("success", str(self.success)))
        if self.aliased:
            facts.append(("aliased", listed(self.aliased)))
        return facts

    def _summary(self) -> tuple[str, Facts]:
        facts = [
            *self._model_facts(),
            *self._row_facts(),
            ("cost", self.cost),
            ("delta", f"{digits(self.delta.raw)} raw, {digits(self.delta.adjusted)} adjusted"),
            ("se", f"{self.se:.4g}"),
        ]
        if len(self._runs) > 1:
            raw = self.repeat_deltas["raw"]
            facts.append(
                ("repeats", f"sd {raw.std():.4g}, from {digits(raw.min())} to {digits(raw.max())}")
            )
        return f"{self._scheme()} cross-validation ({self.method})", facts

    def __repr__(self) -> str:
        return as_text(*self._summary())

    def _repr_html_(self) -> str:
        return as_html(*self._summary())
