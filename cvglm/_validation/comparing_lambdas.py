"""Compares the lambdas of one penalty. A candidate's validation is built when it is asked for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._glm.penalised.grid import default_lambdas
from cvglm._metrics.auc import AUC
from cvglm._metrics.predictions import Responses
from cvglm._procedures.best_of import BestLambda, BestOf, Candidates, naming_candidate
from cvglm._procedures.model import Model
from cvglm._procedures.penalised import Penalised
from cvglm._procedures.penalty import Penalty, on_columns
from cvglm._procedures.plain import Plain
from cvglm._procedures.procedure import Procedure
from cvglm._splits.scheme import Scheme
from cvglm._validation.comparing import Comparer, Ranking, compare_on, named_notes
from cvglm._validation.loop import validate
from cvglm._validation.outcome import Settings, Validation
from cvglm._validation.pairs.penalised import expect_pairs_of_path
from cvglm._validation.path import SolvedPath, solve_lambdas
from cvglm._validation.path_errors import raw_errors
from cvglm._validation.review import review
from cvglm.exceptions import CVGLMError

_MOST_REMEMBERED = 1 << 22  # held-out predictions, over the validations that have been built
_FEWEST_REMEMBERED = 2  # the best, and one other


class _Validations(Mapping[Any, Validation]):
    """By lambda. Those that were used last are remembered."""

    def __init__(self, path: SolvedPath, has_zero: bool) -> None:
        self._path, self._built = path, dict[float, Validation]()
        labels = [*path.lambdas.tolist(), *[0.0] * has_zero]
        self._places = {label: place for place, label in enumerate(labels)}
        entries = sum(splits.entry_count for splits in path.draw.repeats)
        self._room = max(_MOST_REMEMBERED // entries, _FEWEST_REMEMBERED)

    def __getitem__(self, label: Any) -> Validation:
        place, path = self._places[label], self._path
        if (validation := self._built.pop(label, None)) is None:
            with naming_candidate(label), np.errstate(all="ignore"):
                validation = (
                    path.validation(place)
                    if label
                    else validate(Plain(path.model), path.draw, path.settings)
                )
        if len(self._built) >= self._room:
            del self._built[next(iter(self._built))]
        self._built[label] = validation
        return validation

    def __contains__(self, label: object) -> bool:
        return label in self._places

    def __iter__(self) -> Iterator[float]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


@dataclass(frozen=True)
class PathRanking(Ranking):
    """Of two lambdas the larger is the simpler, as in glmnet, even if it uses more columns."""

    path: SolvedPath
    errors: dict[Any, float]

    @cached_property
    def raws(self) -> dict[Any, float]:
        return self.errors

    def _simplest(self, top: Any, margin: float) -> Any:
        return max(label for label in self.raws if self.shortfall(label, top) <= margin)

    def _choosing(self) -> tuple[type[BestOf], Candidates, Comparer]:
        candidates = _candidates(self.path.model, self.path.penalty, list(self.raws))
        return BestLambda, candidates, partial(_compare_again, self.path.penalty)


def _candidates(model: Model, penalty: Penalty, lambdas: list[float]) -> Candidates:
    def at(lam: float) -> Procedure:
        return Penalised(model, replace(penalty, lam=lam)) if lam else Plain(model)

    return {lam: at(lam) for lam in lambdas}


def _compare_again(
    penalty: Penalty, candidates: Candidates, scheme: Scheme, settings: Settings, direction: bool
) -> Ranking:
    model = next(iter(candidates.values())).model
    return compare_lambdas(model, penalty, np.array(list(candidates)), scheme, settings, direction)


def compare_lambdas(
    model: Model,
    penalty: Penalty,
    lambdas: Floats | None,
    scheme: Scheme,
    settings: Settings,
    is_higher_better: bool | None = None,
) -> PathRanking:
    """``lambdas`` fall, and the first is above zero. None stands for glmnet's own."""
    settings.metric.check(Penalised(model, penalty))
    design, draw = model.problem(), scheme.draw(model.response.y)
    if is_higher_better is None:
        is_higher_better = settings.metric.is_higher_better(Responses.of_model(model))
    may_end_early = lambdas is None
    if lambdas is None:
        lambdas = default_lambdas(design[0], on_columns(penalty, model.design, design[1]))
    if not len(lambdas):
        raise CVGLMError(
            "There are no lambdas to compare: every penalised coefficient is zero at all of them. "
            "The formula needs a term that is not kept, varies, and bears on the response."
        )
    if settings.metric == AUC and draw.repeats[0].is_leave_one_out:
        one = Penalised(model, penalty)
        expect_pairs_of_path(one, len(lambdas), settings.workers, is_naive=settings.is_naive)
    path = SolvedPath(model, penalty, design, draw, settings, lambdas[lambdas > 0], [], [])
    path, has_zero = solve_lambdas(path, may_end_early=may_end_early), not lambdas[-1]
    if settings.is_naive or (has_zero and settings.skips_unseen):  # zero may skip further rows
        candidates = _candidates(model, penalty, [*path.lambdas.tolist(), *[0.0] * has_zero])
        each = compare_on(candidates, draw, settings, is_higher_better)
        return PathRanking(each.validations, is_higher_better, each.notes, path, each.raws)
    validations = _Validations(path, has_zero)
    errors = dict(zip(validations, [*raw_errors(path).tolist(), np.nan], strict=False))
    notes = {}
    for label in [label for label, error in errors.items() if not np.isfinite(error)]:
        validation = validations[label]
        with naming_candidate(label):
            errors[label], notes[label] = validation.raw, review(validation)
    return PathRanking(validations, is_higher_better, draw.notes + named_notes(notes), path, errors)
