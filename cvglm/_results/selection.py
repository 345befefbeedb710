"""What a cross-validation returns when terms were selected inside each split."""

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cvglm._common.arguments import one_of
from cvglm._common.public import public
from cvglm._common.wording import plural
from cvglm._formula.submodels import term_labels
from cvglm._procedures.selection.selected import Selected
from cvglm._results.display import Facts, digits
from cvglm._results.plots.inclusion import plot_inclusion
from cvglm._results.plots.result import PLOTS
from cvglm._results.result import CVResult
from cvglm._validation.loop import validate
from cvglm._validation.outcome import Validation
from cvglm._validation.review import review
from cvglm.exceptions import CVGLMError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TERMS_PRINTED = 12


class SelectionResult(CVResult):
    """A :class:`CVResult` for selecting and then fitting.

    ``fit`` and ``predict`` use the terms that were selected on all rows.
    """

    @property
    def _procedure(self) -> Selected:
        assert isinstance(self._validation.procedure, Selected)
        return self._validation.procedure

    @property
    def formula(self) -> str:
        """The largest model, as it was given."""
        return self._procedure.model.design.formula

    @property
    def selected(self) -> list[str]:
        """The terms that were chosen on all rows."""
        return list(term_labels(self._model.design))

    @property
    def selected_formula(self) -> str:
        """The model that was chosen on all rows."""
        return self._model.design.formula

    @cached_property
    def picks(self) -> pd.Series:
        """The terms that each split chose, as tuples. Repeats of K-fold add an index level."""
        selector, by_repeat = self._procedure.selector, {}
        labels: dict[Any, tuple[str, ...]] = {}
        for repeat, run in enumerate(self._validation.runs, start=1):
            codes, distinct = pd.factorize(run.choices)  # a split that scores no row has no pick
            for pick in distinct:
                if pick not in labels:
                    labels[pick] = term_labels(selector.model_of(pick).design)
            terms = np.fromiter((labels[pick] for pick in distinct), dtype=object)
            index = run.predictions.splits.labels.rename("fold")[codes >= 0]
            by_repeat[repeat] = pd.Series(terms[codes[codes >= 0]], index=index, name="pick")
        return by_repeat[1] if len(by_repeat) == 1 else pd.concat(by_repeat, names=["repeat"])

    @cached_property
    def inclusion(self) -> pd.Series:
        """For each candidate term, the share of the splits that chose it."""
        counts = dict.fromkeys([*term_labels(self._procedure.model.design), *self.selected], 0)
        for pick, count in Counter(self.picks).items():
            for term in pick:
                counts[term] = counts.get(term, 0) + count
        index = pd.Index(list(counts), name="term")
        return pd.Series(list(counts.values()), index, float, "inclusion") / len(self.picks)

    @cached_property
    def as_given(self) -> CVResult:
        """The selected formula on the same splits, as if it had been chosen without the data.

        Its error is flattering, since the held-out rows helped to choose it.
        """
        own = self._validation
        skipped = [~run.is_scored for run in own.runs]
        with np.errstate(all="ignore"):
            validation = validate(
                self._procedure.fitting(self._model), own.draw, own.settings, skipped
            )
            review(validation)  # it refuses a cost that is not finite
        return CVResult(validation, self.dropped)

    @public
    def plot(self, ax: "Axes | None" = None, kind: str | None = None) -> "Axes":
        """Plot how often each term was chosen.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The default is those of a new figure.
        kind : str, optional
            The default is ``"inclusion"``. The others are those of :meth:`CVResult.plot`.

        Returns
        -------
        matplotlib Axes
        """
        if kind is not None and one_of("kind", kind, ["inclusion", *PLOTS]) != "inclusion":
            return super().plot(ax, kind)
        errors = (self.cost, self.delta.raw, self.error_as_given)
        return plot_inclusion(self.inclusion, self.selected, self._title, errors, ax)

    @cached_property
    def error_as_given(self) -> float:
        """``as_given.delta.raw``, or NaN if there is none, as with a level that one fold has."""
        try:
            return self.as_given.delta.raw
        except CVGLMError:
            return np.nan

    def _model_facts(self) -> Facts:
        procedure, selected = self._procedure, self.selected
        shares = [f"{term} ({_percent(self.inclusion[term])})" for term in selected]
        if len(shares) > _MOST_TERMS_PRINTED:
            shares[_MOST_TERMS_PRINTED:] = [f"and {len(shares) - _MOST_TERMS_PRINTED:,} more"]
        models = plural(len(set(self.picks)), "model")
        return [
            *super()._model_facts(),
            (
                "search",
                f"{procedure.selector.in_words(procedure.answer)}; the splits chose {models}",
            ),
            ("selected", ", ".join(shares) or "no terms"),
        ]

    def _summary(self) -> tuple[str, Facts]:
        title, facts = super()._summary()
        if not np.isnan(error := self.error_as_given):
            place = [name for name, _ in facts].index("delta") + 1
            facts.insert(place, ("as given", f"{digits(error)} raw, if selecting is ignored"))
        return title, facts


def _percent(share: float) -> str:
    """Never rounded to all or none."""
    return f"{share if share in (0, 1) else np.clip(share, 0.01, 0.99):.0%}"


def result_of(validation: Validation, dropped: pd.Index) -> CVResult:
    """The kind of result that suits the procedure."""
    kind = SelectionResult if isinstance(validation.procedure, Selected) else CVResult
    return kind(validation, dropped)
