"""Scores several models on the same rows and the same folds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cvglm._api import evaluate
from cvglm._common.arrays import Bools
from cvglm._common.wording import listed, show
from cvglm._procedures.model import Model
from cvglm._results.result import CVResult
from cvglm._splits.scheme import Draw, Scheme
from cvglm._validation.run import Settings
from cvglm.exceptions import CVGLMError


@contextmanager
def blaming(label: Any) -> Iterator[None]:
    try:
        yield
    except CVGLMError as error:
        raise CVGLMError(f"Candidate {show(label)} failed: {error}") from error


@dataclass(frozen=True)
class Contest:
    models: dict[Any, Model]
    scheme: Scheme
    settings: Settings
    dropped: pd.Index

    def restricted(self, rows: Bools) -> "Contest":
        models = {}
        for label, model in self.models.items():
            with blaming(label):
                models[label] = model.restricted(rows)
        return replace(self, models=models, scheme=self.scheme.restricted(rows))

    def check_comparable(self) -> None:
        (first_label, first), *others = self.models.items()
        for label, model in others:
            pair = f"Candidates {show(first_label)} and {show(label)}"
            a, b = first.response.y, model.response.y
            if not (np.array_equal(a, b) or np.allclose(a, b, rtol=1e-12, atol=0)):
                responses = " and ".join(m.design.response_name for m in (first, model))
                raise CVGLMError(
                    f"{pair} have different responses ({responses}), so their errors are on "
                    "different scales. Keep one response; for a log scale, use a family with "
                    "link=log."
                )
            is_same_scale = first.family.variance == model.family.variance and np.array_equal(
                first.weights, model.weights
            )
            has_own_theta = first.family.estimates_theta or model.family.estimates_theta
            if self.settings.cost.is_weighted and (has_own_theta or not is_same_scale):
                raise CVGLMError(
                    f"{pair} differ in family, theta or weights, so their deviances are on "
                    "different scales. Use cost='mse' or 'mae', or one family such as "
                    "'negative.binomial(2)'."
                )

    def draw(self, *, is_quiet: bool = False) -> Draw:
        return self.scheme.draw(next(iter(self.models.values())).response.y, is_quiet=is_quiet)

    def run(self, draw: Draw) -> tuple[dict[Any, CVResult], list[str]]:
        """Each candidate's result, and the warnings."""
        answers = self._evaluate(draw, list(self.models), None)
        if self.settings.skips_unseen:  # a row that one candidate cannot predict counts for none
            masks = {
                label: [run.scored for run in result._runs]
                for label, (result, _) in answers.items()
            }
            scored = np.all(list(masks.values()), axis=0)
            uneven = [label for label, mask in masks.items() if not np.array_equal(mask, scored)]
            answers |= self._evaluate(draw, uneven, list(~scored))
        labels_by_note: dict[str, list[Any]] = {}
        for label, (_, notes) in answers.items():
            for note in notes:
                labels_by_note.setdefault(note, []).append(label)
        warnings = [
            f"Candidate{'s' * (len(labels) > 1)} {listed(labels)}: {note}"
            for note, labels in labels_by_note.items()
        ]
        return {label: result for label, (result, _) in answers.items()}, warnings

    def _evaluate(
        self, draw: Draw, labels: list[Any], skipped: list[Bools] | None
    ) -> dict[Any, tuple[CVResult, list[str]]]:
        inner = replace(self, settings=self.settings.within(len(labels)))
        answers = self.settings.runner.map(
            _evaluate_one, (inner, draw, skipped), labels, "Candidates"
        )
        return dict(zip(labels, answers, strict=True))


def _evaluate_one(
    shared: tuple[Contest, Draw, list[Bools] | None], label: Any
) -> tuple[CVResult, list[str]]:
    contest, draw, skipped = shared
    with blaming(label):
        return evaluate(contest.models[label], draw, contest.settings, contest.dropped, skipped)


def simplest(results: dict[Any, CVResult], ceiling: float) -> Any:
    """Among errors up to ``ceiling``: fewest coefficients, then most ridge, then least error."""
    within = [label for label, result in results.items() if result.delta.raw <= ceiling]
    return min(
        within,
        key=lambda k: (
            results[k].n_params,
            -results[k]._model.ridge,
            float(f"{results[k].delta.raw:.10g}"),
        ),
    )


def best(results: dict[Any, CVResult]) -> Any:
    """The least raw error. A tie within rounding goes to the simplest."""
    least = min(result.delta.raw for result in results.values())
    return simplest(results, least + 1e-10 * abs(least))
