"""The checks on interpolating the negative binomial's splits between fixed dispersions."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from awkward_problems import (
    anchor_of,
    as_call,
    awkward,
    leave_one_out,
    resampled,
)
from hard_problems import fit_all, hard_counts, problem_of
from problems import assert_auto_is_naive

from cvglm._common.workers import Workers
from cvglm._glm.shortcuts import theta, totals
from cvglm._glm.shortcuts.dispatch import FullFitSolver
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.single import Status

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
FIVE_FOLDS = {"K": 5, "seed": 1}


def counts(n=20, **values):
    data = awkward("negbin", n, **values)
    return problem_of("negbin", data.y.to_numpy(), data.a)


def solve(problem, fit=None, **options):
    fit, n = fit or fit_all(problem), len(problem.y)
    solver = FullFitSolver(problem, fit, fit.predictor(problem), None)
    return solver.solve(leave_one_out(n), np.arange(n), Workers(), **options)


@pytest.mark.parametrize(
    ("seed", "scheme"),
    [
        (97, {}),
        (182, {"folds": [(np.r_[:k, k + 1 : 60], [k]) for k in range(2, 8)]}),
        (161, {"K": 10, "seed": 1}),
        (283, {}),
    ],
    ids=["two maxima in theta", "a mean overflows", "the path bends", "the score bends"],
)
def test_miscoded_counts(seed, scheme):
    data, options = as_call(hard_counts(seed))
    assert_auto_is_naive(data, family="negbin", cost=lambda y, mean: 0.0, **options, **scheme)


@pytest.mark.parametrize(
    ("data", "formula", "options"),
    [
        (awkward("negbin", 60, y=60), "y ~ a", {"K": 10, "seed": 1}),
        (awkward("negbin", 60, 1), "y ~ a", FIVE_FOLDS),
        (awkward("negbin", 20, 8, w=1e4), "y ~ a + g", {"weights": "w"}),
        (awkward("negbin", 20, 4, y=30, w=0), "y ~ a", {"weights": "w"}),
        (awkward("negbin", 12, 6, a=-40, at=6), "y ~ g + g:a", {"folds": resampled(12)}),
    ],
    ids=[
        "one large count",
        "below the range",
        "leaving the Poisson",
        "beyond the range",
        "unsolved at a node",
    ],
)
def test_a_split_whose_dispersion_is_not_interpolated_is_refitted(data, formula, options):
    assert_auto_is_naive(data, formula, "negbin", cost="deviance", unseen="skip", **options)


@pytest.mark.parametrize("flaw", [{"has_rival": True}, {"status": Status.BOUNDARY}])
def test_only_a_lone_ordinary_maximum_is_interpolated_from(flaw):
    problem = counts()
    assert solve(problem, replace(fit_all(problem), **flaw)) is None


def test_interpolation_is_not_precise_enough_for_a_cut_off():
    assert solve(counts(), is_precise=True) is None


@pytest.mark.parametrize("flaw", ["boundary", "lost column"])
def test_a_node_with_another_kind_of_fit_stops_the_interpolation(flaw, monkeypatch):
    fit_at_alpha = theta.fit_at_alpha

    def flawed(problem, alpha, leading, start):
        if flaw == "boundary":
            return replace(fit_at_alpha(problem, alpha, leading, start), status=Status.BOUNDARY)
        return fit_at_alpha(replace(problem, X=problem.X * [1, 0]), alpha, leading, None)

    monkeypatch.setattr(theta, "fit_at_alpha", flawed)
    assert solve(counts()) is None


def test_a_series_that_has_not_converged_solves_nothing(monkeypatch):
    monkeypatch.setattr(theta, "_INTERPOLATION_ERROR", 0.5)
    fits = solve(counts())
    assert not fits.solved.any()
    assert not fits.D.any()


@pytest.mark.parametrize("rough", ["score", "displacement"])
def test_either_series_can_fail_to_converge(rough, monkeypatch):
    """A small error that alternates from node to node is all in the last term of its series."""
    assert solve(counts()).solved.any()
    signs, alpha_scores = itertools.cycle([1, -1]), theta.alpha_scores

    def with_error(anchor, fits, *arguments):
        scores, error = alpha_scores(anchor, fits, *arguments), 1e-5 * next(signs)
        fits.displacements += error * (rough == "displacement")
        return scores + error * (rough == "score")

    monkeypatch.setattr(theta, "alpha_scores", with_error)
    assert not solve(counts()).solved.any()


@pytest.mark.parametrize(
    ("before_last", "expected"),
    [(1e9, 0.1), (2.0, 0.5), (0.0, 1.0)],
    ids=["by chance", "slow", "rising"],
)
def test_terms_are_not_taken_to_fall_faster_than_they_have_or_than_they_should(
    before_last, expected
):
    alphas = theta._Range(low=0, high=1, node_count=5, decay=0.1, score_tolerance=0)
    assert alphas.next_term(before_last, 1.0) == expected


@pytest.mark.parametrize(
    ("series", "is_accurate"),
    [([0.5, -1, 0], True), ([2, -1, 0], False), ([0.5, 1, 0], False)],
    ids=["a maximum", "beyond the range", "a minimum"],
)
def test_a_root_must_be_an_accurate_maximum_within_the_range(series, is_accurate):
    assert theta._roots(np.array(series)[:, None])[1].item() == is_accurate


@pytest.mark.parametrize("y", [[3, 3, 4, 4, 5], [0, 0, 0, 1, 900], [1, 2, 3, 4, 7, 8] * 500])
def test_the_range_is_valid_and_keeps_clear_of_the_pole(y):
    problem = problem_of("negbin", np.array(y))
    fit = fit_all(problem)
    anchor = theta.anchor_at_alpha(problem, fit, None, None)
    alphas = theta.alpha_range(anchor, leave_one_out(len(y)), np.arange(len(y)))
    alpha = fit.family.variance.alpha
    assert 0 <= alphas.low <= alpha < alphas.high <= alpha + 0.31 * (alpha + 1 / max(y))
    assert alphas.node_count >= 3


def test_an_expanded_score_for_the_dispersion_is_kept_only_if_accurate(monkeypatch):
    problem = counts(150, a=2.5, y=20)
    expanded = solve(problem)
    monkeypatch.setattr(totals, "is_worth_expanding", lambda fits: False)
    direct = solve(problem)
    assert expanded.solved.mean() > 0.9
    np.testing.assert_allclose(expanded.dispersions, direct.dispersions, rtol=1e-7)


def test_a_mean_that_overflows_still_has_a_score_for_the_dispersion():
    anchor = anchor_of("negative.binomial(2)", awkward("negbin", 5))
    fits = SplitFits.of_one(anchor.family, np.array([1, 1, 1, 1, 800.0]), 0)
    assert np.isfinite(theta.alpha_scores(anchor, fits, leave_one_out(5), 0, Workers()))
