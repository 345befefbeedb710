"""Validates several candidates on the same rows and splits, and says which is best."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from cvglm._common.arrays import Bools
from cvglm._common.wording import listed, show
from cvglm._common.workers import Stage
from cvglm._metrics.predictions import Responses
from cvglm._procedures.best_of import BestOf, Candidates, naming_candidate
from cvglm._splits.outer import Timeline
from cvglm._splits.scheme import Draw, Scheme
from cvglm._validation.loop import validate
from cvglm._validation.outcome import Settings, Validation
from cvglm._validation.pair_out import is_by_pairs
from cvglm._validation.review import review
from cvglm._validation.runner import SERIAL
from cvglm.exceptions import CVGLMError

_SAME_ERROR = 1e-10  # relative: errors this close differ by rounding, and the simpler model wins


@dataclass(frozen=True)
class Ranking:
    """Each candidate's validation, by its label."""

    validations: Mapping[Any, Validation]
    is_higher_better: bool
    notes: list[str]

    @cached_property
    def raws(self) -> dict[Any, float]:
        return {label: own.raw for label, own in self.validations.items()}

    def shortfall(self, label: Any, other: Any) -> float:
        """How much worse one candidate's raw value is than another's."""
        own, others = self.raws[label], self.raws[other]
        return others - own if self.is_higher_better else own - others

    @cached_property
    def best(self) -> Any:
        pick = max if self.is_higher_better else min
        top = pick(self.raws, key=self.raws.__getitem__)
        return self._simplest(top, _SAME_ERROR * abs(self.raws[top]))

    @cached_property
    def best_1se(self) -> Any:
        se = self.validations[self.best].spread.se
        return self._simplest(self.best, float(np.nan_to_num(se)))

    def _simplest(self, top: Any, margin: float) -> Any:
        """Within ``margin`` of ``top``: fewest coefficients, then most shrinkage, then the best."""

        def complexity(label: Any) -> tuple[int, float, float]:
            own = self.validations[label]
            rounded = float(f"{own.raw:.10g}") * (-1 if self.is_higher_better else 1)
            return own.full_fit.n_params, -own.procedure.shrinkage, rounded

        near = [label for label in self.validations if self.shortfall(label, top) <= margin]
        return min(near, key=complexity)

    def as_procedure(self, scheme: Scheme, settings: Settings) -> BestOf:
        """This whole comparison as one procedure, which can be validated in its turn."""
        winner = self.validations[self.best]
        splitter = scheme.splitter.for_part_of(scheme.sample)
        scheme = replace(scheme, splitter=splitter, seed=winner.draw.seed, expected_count=None)
        inner = replace(settings, adjusts=False, workers=SERIAL)
        kind, candidates, compare_again = self._choosing()
        return kind(
            winner.procedure.model,
            candidates,
            self.best,
            # The copies of one row have one outcome, and so as a fold they would have no AUC.
            replace(scheme, groups_copies=not is_by_pairs(winner, settings.metric)),
            partial(_best_label, compare_again, inner, self.is_higher_better),
            Timeline.of(winner.draw.repeats[0]),
        )

    def _choosing(self) -> tuple[type[BestOf], Candidates, "Comparer"]:
        """The kind of procedure that picks one, the candidates, and how they are compared."""
        return BestOf, {label: own.procedure for label, own in self.validations.items()}, compare


Comparer = Callable[[Candidates, Scheme, Settings, bool], Ranking]


def _best_label(
    comparer: Comparer,
    settings: Settings,
    is_higher_better: bool,
    candidates: Candidates,
    scheme: Scheme,
) -> Any:
    # Each outer split starts from the same point of the random stream.
    scheme = replace(scheme, seed=copy.deepcopy(scheme.seed))
    return comparer(candidates, scheme, settings, is_higher_better).best


def compare(
    candidates: Candidates, scheme: Scheme, settings: Settings, is_higher_better: bool | None = None
) -> Ranking:
    first = next(iter(candidates.values())).model
    if is_higher_better is None:
        is_higher_better = settings.metric.is_higher_better(Responses.of_model(first))
    return compare_on(candidates, scheme.draw(first.response.y), settings, is_higher_better)


def compare_on(
    candidates: Candidates, draw: Draw, settings: Settings, is_higher_better: bool
) -> Ranking:
    for procedure in candidates.values():
        procedure.share_work(draw.repeats, settings.workers)
    answers = _validate_each(candidates, draw, settings, None)
    if settings.skips_unseen:  # a row that one candidate cannot predict counts for none
        masks = {k: [run.is_scored for run in own.runs] for k, (own, _) in answers.items()}
        is_scored = np.all(list(masks.values()), axis=0)
        uneven = {
            k: candidates[k] for k, own in masks.items() if not np.array_equal(own, is_scored)
        }
        answers |= _validate_each(uneven, draw, settings, list(~is_scored))
    notes = draw.notes + named_notes({label: own for label, (_, own) in answers.items()})
    return Ranking({label: own for label, (own, _) in answers.items()}, is_higher_better, notes)


def named_notes(notes: dict[Any, list[str]]) -> list[str]:
    """Each distinct note once, with the candidates that have it."""
    labels_by_note: dict[str, list[Any]] = {}
    for label, own in notes.items():
        for note in own:
            labels_by_note.setdefault(note, []).append(label)
    return [
        f"Candidate{'s' * (len(labels) > 1)} {listed(labels)}: {note}"
        for note, labels in labels_by_note.items()
    ]


def _validate_each(
    candidates: Candidates, draw: Draw, settings: Settings, skipped: list[Bools] | None
) -> dict[Any, tuple[Validation, list[str]]]:
    shared = (candidates, draw, settings.within(len(candidates)), skipped)
    answers = settings.workers.map(_validate_one, shared, list(candidates), Stage.CANDIDATES)
    return dict(zip(candidates, answers, strict=True))


def _validate_one(
    shared: tuple[Candidates, Draw, Settings, list[Bools] | None], label: Any
) -> tuple[Validation, list[str]]:
    candidates, draw, settings, skipped = shared
    with naming_candidate(label):
        validation = validate(candidates[label], draw, settings, skipped)
        return validation, review(validation)


def refuse_different_scales(candidates: Candidates, settings: Settings) -> None:
    for label, own in candidates.items():
        with naming_candidate(label):
            settings.metric.check(own)
    (first_label, first), *others = ((label, own.model) for label, own in candidates.items())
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
        if (objection := settings.metric.objection_to_comparing(first, model)) is not None:
            raise CVGLMError(f"{pair} {objection}")
