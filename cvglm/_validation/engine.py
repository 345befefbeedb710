"""One cross-validation: each fold goes to the fastest path that is exact for it."""

from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Bools, Ints, chunks
from cvglm._formula import Expression
from cvglm._glm.basis import disjoint_columns
from cvglm._glm.dispatch import fit_model
from cvglm._glm.linalg import rank
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.dispatch import solve_from_full_fit
from cvglm._glm.single import Fit, Status
from cvglm._metrics.scoring import Scorer
from cvglm._procedures.model import Model
from cvglm._procedures.sharing import rows_with_new_levels, share_designs
from cvglm._splits.partition import Partition
from cvglm._splits.scheme import Folds
from cvglm._validation.diagnosis import failed_fit, name_folds, too_few_rows, unseen_rows
from cvglm._validation.run import Piece, Run, Settings, assemble
from cvglm.exceptions import CVGLMError

_ROWS_FOR_CELLS = 300  # below this, looking for a factor's dummies costs more than it saves
_WORK_OF_A_FIT = (100_000, 60)  # fixed, and for each row, in the unit of Runner.announce


@dataclass(frozen=True)
class _Job:
    model: Model
    partition: Partition
    scorer: Scorer
    settings: Settings
    moving: set[Expression]
    sizes: Ints  # scored rows, by fold


def cross_validate(
    model: Model, folds: Folds, settings: Settings, skipped: Bools | None = None
) -> Run:
    """``skipped`` rows are left out of every cost, as unseen ones may be."""
    unseen = np.zeros(model.n, dtype=bool)
    if not (settings.is_naive or model.ridge):
        unseen = rows_with_new_levels(model.design, folds.partition, model.weights > 0)
    if skipped is not None:
        unseen |= skipped
    while True:
        if unseen.any() and (not settings.skips_unseen or unseen.all()):
            raise unseen_rows(model, folds, unseen)
        outcome = _attempt(model, folds, settings, ~unseen)
        if isinstance(outcome, Run):
            return outcome
        unseen[outcome] = True  # they leave the other folds' costs too, so start again


def _attempt(model: Model, folds: Folds, settings: Settings, scored: Bools) -> Run | Ints:
    """The run, or the rows that turned out to be unseen."""
    partition, runner = folds.partition, settings.runner
    problem, coding = model.problem()
    most_rows, columns = model.n - partition.sizes.min(), problem.X.shape[1]
    if not model.ridge and columns > most_rows and rank(problem.X) > most_rows:
        raise too_few_rows(model, partition, columns)
    leading = None if settings.is_naive else _cell_columns(problem, partition)
    fit = fit_model(problem, np.ones(model.n, dtype=bool), leading)
    if fit.status == Status.FAILED:
        raise failed_fit(model, "all rows")
    weightless = np.flatnonzero((model.weights == 0) & scored)
    if (is_unseen := fit.basis.unseen(problem.X[weightless])).any():
        return weightless[is_unseen]
    scorer = Scorer(settings.cost, fit.family, model.response.y, model.weights, scored)
    training_cost = scorer.overall(fit.predictor(problem))
    sizes = np.bincount(partition.fold_of_row[scored], minlength=partition.count)
    sharing = share_designs(model.design, partition, is_penalised=model.ridge > 0)
    job = _Job(model, partition, scorer, settings, sharing.moving, sizes)

    together: list[Piece | None] = []
    if sharing.moving and not settings.is_naive:
        groups = [kept for group in sharing.groups if len(kept := group[sizes[group] > 0]) > 2]
        _announce_fits(job, 3 * len(groups))
        inner = replace(job, settings=settings.within(len(groups)))
        together += runner.map(_solve_group, inner, groups, "Fitting designs")
    elif not settings.is_naive:
        together.append(_solve_together(job, problem, fit, leading, np.flatnonzero(sizes)))
    del problem
    pieces = [piece for piece in together if piece is not None]
    is_left = sizes > 0
    for piece in pieces:
        is_left[piece.folds] = False
    pieces += _solve_alone(job, np.flatnonzero(is_left))

    unseen = np.concatenate([piece.unseen for piece in pieces])
    if scored[unseen].any():
        return unseen
    failed = np.concatenate([piece.folds[piece.statuses == Status.FAILED] for piece in pieces])
    if len(failed):
        raise failed_fit(
            model, name_folds(model, folds, np.isin(np.arange(partition.count), failed))
        )
    names = coding.column_names(model.design.factor_names) if fit.basis.null.size else []
    return assemble(
        pieces, folds, scorer, settings, training_cost, fit, [names[k] for k in fit.basis.aliased]
    )


def _cell_columns(problem: Problem, partition: Partition) -> Ints | None:
    is_useful = partition.is_leave_one_out and not problem.family.is_linear
    return disjoint_columns(problem.X) if is_useful and len(problem.y) >= _ROWS_FOR_CELLS else None


def _solve_group(job: _Job, folds: Ints) -> Piece | None:
    """Folds that learn the same design are downdates of that design's fit on all rows."""
    problem, _ = job.model.problem(job.partition.fold_of_row != folds[0], job.moving)
    leading = _cell_columns(problem, job.partition)
    fit = fit_model(problem, np.ones(job.model.n, dtype=bool), leading)
    return _solve_together(job, problem, fit, leading, folds)


def _solve_together(
    job: _Job, problem: Problem, fit: Fit, leading: Ints | None, folds: Ints
) -> Piece | None:
    runner = job.settings.runner
    fits = solve_from_full_fit(problem, fit, leading, job.partition, folds, runner)
    if fits is None:
        return None
    solved = folds[fits.solved]
    overall = np.zeros(len(solved))
    if job.settings.adjusts:
        overall = job.scorer.overall_by_fold(fits, job.sizes[solved], runner)
    statuses = np.where(fits.separated[fits.solved], Status.SEPARATED, fit.status)
    return Piece(*fits.held_out(job.partition), solved, statuses, overall)


def _announce_fits(job: _Job, count: int) -> None:
    fixed, per_row = _WORK_OF_A_FIT
    cause = "the formula learns something else in each" if job.moving else "no shortcut is exact"
    job.settings.runner.announce(
        float(count) * (fixed + per_row * job.model.n),
        f"It needs {count:,} separate fits on {job.model.n:,} rows, since {cause}. "
        "K=10 is much quicker, and n_jobs spreads the work.",
    )


def _solve_alone(job: _Job, folds: Ints) -> list[Piece]:
    if not job.settings.is_naive:
        _announce_fits(job, len(folds))
    tasks = [folds[block] for block in chunks(len(folds), min(16, 1_000_000 // job.model.n))]
    # Small fits hold the interpreter's lock, so only processes speed them up.
    answers = job.settings.runner.map(
        _fit_each, job, tasks, "Fitting folds", "processes" if len(tasks) > 100 else "threads"
    )
    return [piece for pieces in answers for piece in pieces]


def _fit_each(job: _Job, folds: Ints) -> list[Piece]:
    """The plain definition: learn the design from the training rows, fit, and predict."""
    design = job.model.design
    is_fixed = not (
        job.settings.is_naive or design.power_series or any(e.learning for e in design.values)
    )
    fixed = job.model.problem()[0] if is_fixed else None
    return [
        fit_fold(job.model, job.partition, fold, job.scorer, job.settings, fixed) for fold in folds
    ]


def fit_fold(
    model: Model,
    partition: Partition,
    fold: int,
    scorer: Scorer,
    settings: Settings,
    problem: Problem | None = None,
) -> Piece:
    training, rows = partition.fold_of_row != fold, partition.rows(fold)
    if not model.weights[training].any():
        raise CVGLMError(
            "One fold holds every row with a positive weight, so nothing is left to fit."
        )
    problem = problem or model.problem(training)[0]
    fit = fit_model(problem, training)
    eta = fit.predictor(problem)
    unseen = rows[fit.basis.unseen(problem.X[rows])]
    is_scorable = (
        settings.adjusts and fit.status != Status.FAILED and not scorer.scored[unseen].any()
    )
    overall = scorer.overall(eta) if is_scorable else 0.0
    return Piece(
        rows, eta[rows], np.array([fold]), np.array([fit.status]), np.array([overall]), unseen
    )
