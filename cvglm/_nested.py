"""Nested cross-validation: the error of picking the best candidate and then using it."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arguments import whole_number
from cvglm._common.arrays import Bools
from cvglm._common.runner import SERIAL
from cvglm._common.wording import plural, show, warn
from cvglm._contest import Contest, best, blaming
from cvglm._families.links import Identity
from cvglm._glm.single import Status
from cvglm._metrics.scoring import Scorer
from cvglm._procedures.model import Model
from cvglm._results.display import Facts
from cvglm._results.result import CVResult
from cvglm._splits.scheme import Folds, read_seed
from cvglm._validation.diagnosis import failed_fit, unseen_rows
from cvglm._validation.engine import fit_fold
from cvglm._validation.review import review
from cvglm._validation.run import Piece, Settings, assemble
from cvglm.exceptions import CVGLMError


@dataclass(frozen=True, eq=False, repr=False)
class NestedResult(CVResult):
    """A :class:`CVResult` for the whole procedure. ``fit`` is the candidate picked on all rows."""

    _picked: list[tuple[Any, Model]]

    @property
    def picks(self) -> pd.Series:
        """The candidate that each outer fold picked."""
        labels = self._runs[0].folds.labels.rename("fold")
        return pd.Series([label for label, _ in self._picked], index=labels, name="pick")

    def _model_of_fold(self, fold: int) -> Model:
        return self._picked[fold][1]

    def _model_facts(self) -> Facts:
        counts = self.picks.value_counts()
        picks = (f"{show(label)} ({plural(count, 'fold')})" for label, count in counts.items())
        return [("picked", ", ".join(picks))]

    def _scheme(self) -> str:
        return f"Nested {super()._scheme().lower()}"


def nested(contest: Contest, winner: CVResult, K: int | None, seed: Any) -> NestedResult:
    scheme, settings, model = contest.scheme, contest.settings, winner._model
    labels = {
        name: value
        for name, value in scheme.labels.items()
        if name == "groups" or (name == "strata" and K)
    }
    K = None if K is None else whole_number("K", K, 2)
    outer = replace(scheme, K=K, seed=read_seed(seed), repeats=1, splitter=None, labels=labels)
    draw = outer.draw(model.response.y)
    folds = draw.repeats[0]
    # Where K only counted the rows, groups or labels, there are fewer inside an outer fold.
    units = len(scheme.labels["groups"].levels) if "groups" in scheme.labels else model.n
    counts_units = "folds" in scheme.labels or units == scheme.K
    inner = replace(
        contest,
        scheme=replace(scheme, seed=winner.seed, K=None if counts_units else scheme.K),
        settings=replace(settings, adjusts=False, runner=SERIAL),
    )
    picks = list(
        settings.runner.map(_pick, (inner, folds), range(folds.partition.count), "Outer folds")
    )

    # Candidates may differ in link, so the folds' predictions meet as means.
    family = replace(winner._runs[0].family, link=Identity())
    scored = np.ones(model.n, dtype=bool)
    while True:
        pieces = [
            _predict(contest.models[label], label, folds, fold, winner, scored, settings)
            for fold, label in enumerate(picks)
        ]
        unseen = np.concatenate([piece.unseen for piece in pieces])
        if not scored[unseen].any():
            break
        scored[unseen] = False
    full = winner._runs[0].fit
    scorer = Scorer(settings.cost, family, model.response.y, model.weights, scored)
    training_cost = scorer.overall(full.family.predict(full.predictor(model.problem()[0])))
    run = assemble(pieces, folds, scorer, settings, training_cost, full, [])
    for note in review(model, [run], settings):
        warn(note)
    picked = [(label, contest.models[label]) for label in picks]
    return NestedResult(model, [run], draw, settings, contest.dropped, picked)


def _pick(shared: tuple[Contest, Folds], fold: int) -> Any:
    """What the comparison picks when it is given only the fold's training rows."""
    contest, folds = shared
    contest = replace(
        contest, scheme=replace(contest.scheme, seed=copy.deepcopy(contest.scheme.seed))
    )
    try:
        contest = contest.restricted(folds.partition.fold_of_row != fold)
        return best(contest.run(contest.draw(is_quiet=True))[0])
    except CVGLMError as error:
        raise CVGLMError(f"In outer fold {show(folds.labels[fold])}: {error}") from error


def _predict(
    model: Model,
    label: Any,
    folds: Folds,
    fold: int,
    winner: CVResult,
    scored: Bools,
    settings: Settings,
) -> Piece:
    family = replace(winner._runs[0].family, link=model.family.link)
    scorer = Scorer(settings.cost, family, model.response.y, model.weights, scored)
    with blaming(label):
        piece = fit_fold(model, folds.partition, fold, scorer, settings)
        if len(piece.unseen) and not settings.skips_unseen:
            raise unseen_rows(model, folds, np.isin(np.arange(model.n), piece.unseen))
        if piece.statuses[0] == Status.FAILED:
            raise failed_fit(model, f"outer fold {show(folds.labels[fold])}")
    return replace(piece, eta=family.predict(piece.eta))
