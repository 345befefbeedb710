"""``compare_models`` and ``compare_degrees``, and what they return."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cvglm import _contest
from cvglm._api import read_any_model, read_settings
from cvglm._common.arguments import is_number
from cvglm._common.wording import listed, show, suggestion, warn
from cvglm._contest import Contest, blaming
from cvglm._data.frame import Frame
from cvglm._formula import Scope, callers_scope
from cvglm._nested import NestedResult, nested
from cvglm._results import plots as _plots
from cvglm._results.display import Facts, as_html, as_text
from cvglm._results.pickling import PickledByValue
from cvglm._results.result import CVResult
from cvglm._splits.r_random import RRandom
from cvglm._splits.scheme import read_scheme
from cvglm.exceptions import CVGLMError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MODEL_OPTIONS = ("formula", "family", "weights", "offset", "ridge")
_SCHEME_OPTIONS = ("K", "seed", "folds", "strata", "groups", "repeats")
_SETTING_OPTIONS = ("cost", "unseen", "adjust", "method", "n_jobs", "progress")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(PickledByValue):
    """Candidates that were scored on the same rows and folds."""

    results: dict[Any, CVResult]
    """Each candidate's own result, by its label."""
    _contest: Contest
    _label_name: str

    @cached_property
    def best(self) -> Any:
        """The label of the least raw error."""
        return _contest.best(self.results)

    @cached_property
    def best_1se(self) -> Any:
        """The label of the simplest candidate within one standard error of the best."""
        winner = self.results[self.best]
        return _contest.simplest(self.results, winner.delta.raw + float(np.nan_to_num(winner.se)))

    @cached_property
    def table(self) -> pd.DataFrame:
        """Both deltas, the standard error, and the paired difference from the best with its own."""
        winner = self.results[self.best]
        rows = [
            (
                *result.delta,
                result.se,
                result.delta.raw - winner.delta.raw,
                result._contributions.minus(winner._contributions).standard_error(),
                result.n_params,
            )
            for result in self.results.values()
        ]
        index = pd.Index(list(self.results), name=self._label_name, tupleize_cols=False)
        return pd.DataFrame(
            rows, index=index, columns=["raw", "adjusted", "se", "diff", "diff_se", "n_params"]
        )

    def nested(
        self, K: int | None = 10, seed: int | RRandom | np.random.Generator | None = None
    ) -> NestedResult:
        """Estimate the error of the whole procedure, picking the best included.

        Each of ``K`` outer folds runs this comparison on its training rows, with the same scheme
        and seed, and predicts its held-out rows with the winner. ``picks`` on the result says
        which candidate each fold picked.
        """
        with np.errstate(all="ignore"):
            return nested(self._contest, self.results[self.best], K, seed)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Plot each candidate's error with its standard error, and return the axes."""
        winner = self.results[self.best]
        training = [result.training_error for result in self.results.values()]
        title = f"{winner._scheme()} cross-validation"
        return _plots.plot_comparison(
            self.table, training, self.best, self.best_1se, winner.cost, title, ax
        )

    def _summary(self) -> tuple[str, Facts, pd.DataFrame]:
        winner = self.results[self.best]
        facts = [
            *winner._row_facts(),
            ("cost", winner.cost),
            ("best", str(self.best)),
            ("best_1se", str(self.best_1se)),
        ]
        return f"{winner._scheme()} comparison", facts, self.table

    def __repr__(self) -> str:
        return as_text(*self._summary())

    def _repr_html_(self) -> str:
        return as_html(*self._summary())


def compare_models(
    data: Any,
    models: Iterable[Any] | Mapping[Any, Any],
    family: Any = None,
    K: int | None = None,
    **options: Any,
) -> Comparison:
    """Cross-validate several models on the same rows and the same folds.

    Parameters
    ----------
    data, family, K, **options
        As in :func:`cv_glm`. A row that any candidate lacks a value for is dropped for all.
    models : list of formulas, or dict
        A dict maps each name to a formula, or to a dict with a ``formula`` and any of
        ``family``, ``weights``, ``offset`` and ``ridge``.

    Examples
    --------
    >>> import pandas as pd
    >>> auto = pd.read_csv("data/auto.csv")
    >>> gamma = {"formula": "mpg ~ weight + year", "family": "Gamma(link=log)"}
    >>> compare_models(auto, {"linear": "mpg ~ weight + year", "gamma": gamma}).best
    'gamma'
    """
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise CVGLMError("models must be a list of formulas, or a dict from names to formulas.")
    if isinstance(models, Mapping):
        candidates = list(models.items())
    else:
        candidates = [(_label(model), model) for model in models]
    return _compare(
        data, candidates, "model", {"family": family, "K": K, **options}, callers_scope()
    )


def compare_degrees(
    data: Any,
    template: str,
    degrees: Iterable[Any],
    family: Any = None,
    K: int | None = None,
    **options: Any,
) -> Comparison:
    """Compare the models that come of filling ``{degree}`` in a formula.

    Parameters
    ----------
    data, family, K, **options
        As in :func:`compare_models`.
    template : str
        A formula such as ``"y ~ poly(x, {degree})"`` or ``"y ~ ns(x, df={degree})"``.
    degrees : iterable of numbers

    Examples
    --------
    >>> import pandas as pd
    >>> auto = pd.read_csv("data/auto.csv")
    >>> comparison = compare_degrees(auto, "mpg ~ poly(horsepower, {degree})", range(1, 11))
    >>> comparison.best, comparison.best_1se
    (7, 2)
    """
    if not isinstance(template, str) or "{degree}" not in template:
        raise CVGLMError(
            "template must contain {degree}, as in 'y ~ poly(x, {degree})'. Do not make it "
            "an f-string."
        )
    values = list(degrees) if isinstance(degrees, Iterable) else [None]
    if not all(map(is_number, values)):
        raise CVGLMError(f"degrees must be numbers, such as range(1, 11), not {show(degrees)}.")
    candidates = [
        (np.asarray(value).item(), template.replace("{degree}", str(value))) for value in values
    ]
    return _compare(
        data, candidates, "degree", {"family": family, "K": K, **options}, callers_scope()
    )


def _label(model: Any) -> str:
    label = (
        model
        if isinstance(model, str)
        else getattr(getattr(model, "model", model), "formula", None)
    )
    if not isinstance(label, str):
        raise CVGLMError(
            "A list of models must hold formulas. To give each its own options, pass a dict by "
            "name."
        )
    return label


def _compare(
    data: Any,
    candidates: list[tuple[Any, Any]],
    label_name: str,
    options: dict[str, Any],
    scope: Scope,
) -> Comparison:
    labels = [label for label, _ in candidates]
    if not labels:
        raise CVGLMError("There is nothing to compare: give at least one model.")
    if len(set(labels)) < len(labels):
        repeated = {label for label in labels if labels.count(label) > 1}
        raise CVGLMError(
            f"{listed(repeated)} appears twice. Give each candidate once, or name them in a dict."
        )
    known = [*_MODEL_OPTIONS[1:], *_SCHEME_OPTIONS, *_SETTING_OPTIONS]
    for name in options.keys() - known:
        raise CVGLMError(f"Unknown argument {name!r}.{suggestion(name, known)}")

    def given(names: tuple[str, ...]) -> dict[str, Any]:
        return {name: options[name] for name in names if name in options}

    settings, frame = read_settings(**given(_SETTING_OPTIONS)), Frame(data)
    scheme = read_scheme(frame, **given(_SCHEME_OPTIONS))
    models = {}
    with np.errstate(all="ignore"):
        for label, candidate in candidates:
            with blaming(label):
                own = dict(candidate) if isinstance(candidate, Mapping) else {"formula": candidate}
                if "formula" not in own or own.keys() - _MODEL_OPTIONS:
                    raise CVGLMError(
                        f"it needs a 'formula', and may set only {listed(_MODEL_OPTIONS[1:])}; it "
                        f"has {listed(own)}. All candidates share the folds and the cost: pass "
                        "those to the comparison."
                    )
                models[label] = read_any_model(frame, scope, **given(_MODEL_OPTIONS) | own)
        incomplete = np.any([model.incomplete() for model in models.values()], axis=0)
        contest = Contest(models, scheme, settings, frame.index[incomplete]).restricted(~incomplete)
        contest.check_comparable()
        results, notes = contest.run(contest.draw())
    for note in notes:
        warn(note)
    return Comparison(results, contest, label_name)
