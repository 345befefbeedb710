"""The evaluator that works for any subset of any family, by the solvers of a plain fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints, places_by_class
from cvglm._common.workers import Stage, Workers
from cvglm._families import Family
from cvglm._families.variances import NegativeBinomial
from cvglm._glm.basis import find_basis
from cvglm._glm.dispatch import fit_model
from cvglm._glm.dispersion import pearson_terms
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts import totals
from cvglm._glm.shortcuts.dispatch import FullFitSolver
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.shortcuts.interpolation import at_own_dispersions
from cvglm._glm.shortcuts.taylor import RowFunction
from cvglm._glm.single import Status
from cvglm._selection.evaluator import Deviances, Evaluator
from cvglm._selection.training_sets import TrainingSets

_FEW_SETS = 4  # so few are quicker one by one than from the fit on all rows
_NO_DEVIANCE = 1e-3  # what is left of it where the iterations stop under complete separation
_ROUNDING = 1e-13  # of a total that comes from subtracting the left-out rows, relative to all rows
_INTERPOLATED_ERROR = 3.0  # interpolation at six Chebyshev nodes magnifies errors by less than this
_PEARSON_TOLERANCE = 1e-8  # on the bound for a Pearson statistic, relative

# From a problem and a fit's family, each row's part in a total as a function of its predictor.
RowTerms = Callable[[Problem, Family], RowFunction]


@dataclass
class FailedFitError(Exception):
    """A subset has no maximum, so nobody can say whether the search should choose it."""

    subset: Bools


@dataclass(frozen=True)
class Refits(Evaluator):
    problem_of: Callable[[Bools], Problem]  # a new one each time, since a solver overwrites it
    widths: Ints
    sets: TrainingSets
    workers: Workers

    def deviances(self, subsets: Bools, wanted: Bools, near: Deviances | None = None) -> Deviances:
        found = Deviances.unknown(subsets, self.sets.count)
        tasks = [(subset, np.flatnonzero(own)) for subset, own in zip(subsets, wanted, strict=True)]
        answers = self.workers.map(_expanded_deviances, self, tasks, Stage.SUBSETS)
        for row, ((_, places), answer) in enumerate(zip(tasks, answers, strict=True)):
            deviances, errors, found.ranks[row, places] = answer
            found.low[row, places], found.high[row, places] = deviances - errors, deviances + errors
        return found

    def exact(self, subsets: Bools, places: Ints) -> tuple[Floats, Ints]:
        deviances, ranks = np.empty(len(places)), np.empty(len(places), dtype=int)
        distinct, numbers = np.unique(subsets, axis=0, return_inverse=True)
        groups = places_by_class(numbers.ravel(), len(distinct))
        for subset, own in zip(distinct, groups, strict=True):
            own = own[np.argsort(places[own])]
            deviances[own], _, ranks[own] = self.totals(subset, places[own], _deviance_terms, 0.0)
        return deviances, ranks

    def dispersions(self, subset: Bools, places: Ints) -> Floats:
        statistics, _, ranks = self.totals(subset, places, _pearson_terms, _PEARSON_TOLERANCE)
        has_weight = self.problem_of(np.zeros_like(subset)).weights > 0
        df = self.sets.sums(has_weight.astype(float))[places] - ranks
        return np.where(df > 0, statistics / df, np.nan)

    def rank(self, subset: Bools) -> int:
        problem = self.problem_of(subset)
        return len(find_basis(problem, problem.weights).kept)

    def totals(
        self, subset: Bools, places: Ints, terms: RowTerms, tolerance: float
    ) -> tuple[Floats, Floats, Ints]:
        """Each set's total over its own rows under its own fit, a bound on the error, and the rank.

        The bound is within a relative ``tolerance``, apart from rounding.
        """
        values, errors = np.zeros((2, len(places)))
        ranks, is_left = np.zeros(len(places), dtype=int), np.ones(len(places), dtype=bool)
        if len(places) > _FEW_SETS and (together := self._fit_together(subset, places)):
            problem, fits, ranks[:] = together
            values, errors = self._totals_together(problem, fits, terms, tolerance)
            is_left = ~(fits.solved & np.isfinite(values + errors))
        if is_left.any():
            problem = self.problem_of(subset)
            for own in np.flatnonzero(is_left):
                training = self.sets.masks(places[own, None])[0] & (problem.weights > 0)
                values[own], ranks[own] = _total_alone(problem, subset, training, terms)
            errors[is_left] = 0
        return values, errors, ranks

    def _fit_together(self, subset: Bools, places: Ints) -> tuple[Problem, SplitFits, int] | None:
        assert self.sets.splits is not None
        problem = self.problem_of(subset)
        fit = fit_model(problem, np.ones(self.sets.n, dtype=bool))
        if fit.status == Status.FAILED or not len(fit.basis.kept):
            return None
        solver = FullFitSolver(problem, fit, fit.predictor(problem), None)
        fits = solver.solve(self.sets.splits, self.sets.which[places], Workers())
        return None if fits is None else (problem, fits, len(fit.basis.kept))

    def _totals_together(
        self, problem: Problem, fits: SplitFits, terms: RowTerms, tolerance: float
    ) -> tuple[Floats, Floats]:
        splits, solved = self.sets.splits, np.flatnonzero(fits.solved)
        assert splits is not None
        values, errors = np.zeros((2, len(fits.which)))

        def under(family: Family, among: Ints) -> Floats:
            function = terms(problem, family)
            whole = float(np.abs(function(slice(None), fits.eta)).sum())
            own, bounds = np.zeros(len(among)), np.full(len(among), np.inf)
            if tolerance and totals.is_worth_expanding(fits):
                own, bounds = (part[among] for part in totals.expanded_totals(fits, function))
                entries, eta = fits.held_out(splits)
                left_out = function(splits.rows_of(entries), eta)
                owners = np.searchsorted(fits.which, splits.split_of_entry[entries])
                own -= np.bincount(owners, left_out, len(fits.which))[among]
                bounds += _ROUNDING * whole
            is_loose = ~(bounds < tolerance * np.abs(own))
            own[is_loose] = totals.direct_totals(fits, function, among[is_loose], Workers(), splits)
            errors[among] = np.maximum(errors[among], np.where(is_loose, 0, bounds))
            return own

        if not problem.family.estimates_theta:
            values[solved] = under(problem.family, solved)
        elif len(solved):
            assert fits.dispersions is not None
            values[solved] = at_own_dispersions(
                lambda alpha, among: under(problem.family.with_alpha(alpha), among),
                fits.dispersions,
                solved,
            )
            errors *= _INTERPOLATED_ERROR
        return values, errors


def _expanded_deviances(refits: Refits, task: tuple[Bools, Ints]) -> tuple[Floats, Floats, Ints]:
    """Any finite bound will do, since the search narrows those that matter."""
    return refits.totals(*task, _deviance_terms, 1.0)


def _total_alone(
    problem: Problem, subset: Bools, training: Bools, terms: RowTerms
) -> tuple[float, int]:
    fit = fit_model(problem, training)
    if fit.status == Status.FAILED:
        if problem.X.shape[1]:
            raise FailedFitError(subset)
        return np.inf, 0  # with no coefficient to move, the means are simply not valid
    total = float(terms(problem, fit.family)(training, fit.predictor(problem)[training]).sum())
    is_perfect = fit.status == Status.SEPARATED and abs(total) < _NO_DEVIANCE
    return 0.0 if is_perfect else total, len(fit.basis.kept)


def _deviance_terms(problem: Problem, family: Family) -> RowFunction:
    saturated = None
    if problem.family.estimates_theta:
        assert isinstance(family.variance, NegativeBinomial)
        saturated = family.variance.saturated_log_density(problem.y)

    def terms(rows: Ints | slice, eta: Floats) -> Floats:
        deviances, weights = family.deviance(problem.y[rows], eta), problem.weights[rows]
        if saturated is not None:
            deviances -= 2 * saturated[rows]
        return np.where(weights > 0, weights * deviances, 0)  # such a row's mean may not be valid

    return terms


def _pearson_terms(problem: Problem, family: Family) -> RowFunction:
    return lambda rows, eta: pearson_terms(family, problem.y[rows], problem.weights[rows], eta)
