"""The bounds that spare a search its fits hold, also on few rows and beside outliers."""

from itertools import product

import numpy as np
import pytest
from selection_problems import simulate

from cvglm._common.workers import Workers
from cvglm._families import Family, resolve_family
from cvglm._glm.problem import Problem
from cvglm._selection import bounded
from cvglm._selection.bounded import Bounded, quickest_evaluator
from cvglm._selection.columns import TermColumns
from cvglm._selection.hierarchy import Hierarchy
from cvglm._selection.newton import whitenings
from cvglm._selection.refits import Refits
from cvglm._selection.training_sets import TrainingSets
from cvglm._splits.partition import Partition

SUBSETS = np.array(list(product([False, True], repeat=3)))
FAMILIES = ["gaussian", "binomial", "poisson", "binomial(link=cloglog)", "Gamma", "negbin"]


def evaluators(family, n, fold_size, outlier=1.0, third="c", change=lambda data: data):
    """The quick one, and exact deviances and ranks of all subsets on the first sets."""
    data = simulate(np.random.default_rng(n), family, n)
    data.loc[0, "b"] *= outlier
    data["one"] = data.index == 1
    data["near"] = data.b + 1e-6 * data.c
    data = change(data.assign(q=data.g == "q", r=data.g == "r"))
    X = np.column_stack([np.ones(n), data.q, data.r, data.b, data[third]])
    arrays = (np.asfortranarray(X), data.y.to_numpy(), data.w.to_numpy(), np.zeros(n), np.zeros(5))
    terms = TermColumns(Problem(*arrays, resolve_family(family), 0), np.array([-1, 0, 0, 1, 2]), 3)
    sets = TrainingSets(n)
    if fold_size:
        folds = Partition(np.arange(n) // fold_size, n // fold_size)
        sets = TrainingSets(n, folds, np.arange(folds.count))
    quick = quickest_evaluator(terms, Hierarchy.of([(0,), (1,), (2,)], ()), sets, Workers())
    naive, places = Refits(terms.problem_of, terms.widths, sets, Workers()), range(sets.count)[:8]
    exact = [naive.exact(SUBSETS, np.full(len(SUBSETS), place)) for place in places]
    return quick, *np.transpose(exact, (1, 2, 0))


def check_bounds(quick, deviances, ranks):
    wanted = np.tile(np.arange(quick.sets.count) < 8, (len(SUBSETS), 1))
    found = quick.deviances(SUBSETS, wanted if isinstance(quick, Bounded) else wanted | True)
    low, high, slack = found.low[:, :8], found.high[:, :8], 1e-9 * deviances.max()
    assert np.all((low <= deviances + slack) & (deviances <= high + slack))
    np.testing.assert_array_equal(found.ranks[:, :8], ranks)
    gains = quick.gains(found, ~SUBSETS, wanted)
    for own, term in np.ndindex(SUBSETS.shape):
        other = own ^ (4 >> term)
        change = found.rises[own, term] if SUBSETS[own, term] else -gains[own, term]
        assert np.all(deviances[other] >= deviances[own] + change - slack)
        if np.isfinite(change):
            assert np.all(np.abs(ranks[other] - ranks[own]) == quick.widths[term])
    return found, gains


@pytest.mark.parametrize("family", FAMILIES[:-1])
@pytest.mark.parametrize(("n", "fold_size"), [(24, 1), (90, 1), (90, 3), (90, 0), (900, 1)])
@pytest.mark.parametrize("outlier", [1, 12])
@np.errstate(all="ignore")
def test_bounds_hold(family, n, fold_size, outlier):
    found, gains = check_bounds(*evaluators(family, n, fold_size, outlier))
    if n == 900 and outlier == 1:  # and they are of some use
        assert np.median((found.high - found.low)[:, :8]) < 1e-2
        assert np.isfinite(gains[~SUBSETS]).any()
        assert (found.rises[SUBSETS] > 0).any()


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("third", ["b", "near", "one"])
@pytest.mark.parametrize("fold_size", [0, 1])
@np.errstate(all="ignore")
def test_aliased_columns_and_leverage_one_get_no_bounds(family, third, fold_size):
    check_bounds(*evaluators(family, 40, fold_size, third=third))


@pytest.mark.parametrize("family", ["negbin", "gaussian(link=log)"])
@np.errstate(all="ignore")
def test_expanded_totals_hold(family):
    found, _ = check_bounds(*evaluators(family, 400, 1))
    assert (found.high > found.low).any()


@np.errstate(all="ignore")
def test_a_term_whose_columns_are_aliased_only_together_gets_no_bound():
    check_bounds(*evaluators("gaussian", 40, 0, change=lambda d: d.assign(q=d.e, r=d.e + d.b)))


@np.errstate(all="ignore")
def test_bounds_allow_for_a_fit_that_stops_early(monkeypatch):
    monkeypatch.setattr(bounded, "_STEP_FOR_MANY", 100.0)
    monkeypatch.setattr(bounded, "_EXACT_STEP", 100.0)
    quick, deviances, ranks = evaluators("poisson", 900, 1)
    check_bounds(quick, deviances, ranks)
    np.testing.assert_allclose(quick.exact(SUBSETS, np.zeros(8, int))[0], deviances[:, 0], 1e-9)


@pytest.mark.parametrize("family", ["poisson(link=sqrt)", "binomial(link=cloglog)"])
@pytest.mark.parametrize("n", [30, 200])
@pytest.mark.parametrize("fold_size", [0, 1])
@np.errstate(all="ignore")
def test_bounds_hold_where_a_strong_term_takes_predictors_far(family, n, fold_size):
    def strong(data):
        counts = np.round(9 * (data.b + 1) ** 2)
        return data.assign(y=(3 * data.b + data.e > 0) * 1.0 if "binom" in family else counts)

    check_bounds(*evaluators(family, n, fold_size, change=strong))


@np.errstate(all="ignore")
def test_one_overflow_does_not_fail_the_other_fits():
    roots, inflation = whitenings(np.array([[[1, np.inf], [np.inf, 1]], [[4, 0], [0, 4]]]))
    np.testing.assert_allclose(roots[1], np.eye(2) / 2)
    assert inflation[0] == np.inf


@np.errstate(all="ignore")
def test_completely_separated_subsets_tie():
    _, deviances, _ = evaluators("binomial", 40, 0, change=lambda d: d.assign(y=(d.b > 0) * 1.0))
    assert not deviances[SUBSETS[:, 1]].any()


@np.errstate(all="ignore")
def test_each_sets_dispersion_is_exact():
    quick, subset = evaluators("Gamma(link=log)", 200, 1)[0], SUBSETS[-1]
    one_by_one = [quick.dispersions(subset, np.array([place]))[0] for place in range(8)]
    np.testing.assert_allclose(quick.dispersions(subset, np.arange(200))[:8], one_by_one, 1e-8)


@np.errstate(all="ignore")
def test_measured_rates_are_not_trusted_beyond_where_they_were_measured(monkeypatch):
    quick, wanted = evaluators("binomial(link=probit)", 900, 0)[0], np.ones((1, 1), dtype=bool)

    def bounds_of_whole_model(linear_range):
        monkeypatch.setattr(Family, "linear_range", lambda self, eta: linear_range)
        bounds = quick.fit(quick.terms.columns_of(SUBSETS[-1:]), None)
        return bounds.intervals[0], bounds.rises(bounds.wald_statistics(quick.terms), wanted)

    (_, far), (low, near) = bounds_of_whole_model(1.0), bounds_of_whole_model(0.1)
    assert np.isfinite(low).all() and near.max() < far.max() / 2
    assert np.isnan(bounds_of_whole_model(1e-9)[0]).all()
