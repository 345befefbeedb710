"""Data one step from the ordinary, which must keep to a fast path and get the naive answer."""

import numpy as np
import pandas as pd
import pytest
from awkward_problems import anchor_of, assert_rows_are_naive, awkward, leave_one_out, resampled
from problems import assert_auto_is_naive, assert_same, quietly

from cvglm import RollingOrigin, compare_models, cv_glm
from cvglm._common import threads
from cvglm._common.workers import Workers
from cvglm._glm.shortcuts import moments, one_step, totals
from cvglm._glm.shortcuts.batch import solve_splits
from cvglm._glm.shortcuts.separated import SeparatedRows

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def with_level_of_zeros(family, n, level="level 2", **values):
    data = awkward(family, n, **values)
    return data.assign(y=data.y.mask(data.g == level, 0))


def separated_by_two_columns(n, seed=0):
    """A fifth of the rows have ``u`` and ``v``, and a line through the origin classifies those."""
    data, rng = awkward("binomial", n, seed), np.random.default_rng(seed + 1)
    u, v = rng.normal(size=(2, n)) * (np.arange(n) % 5 == 0)
    return data.assign(u=u, v=v, y=data.y.mask(u != 0, (u + v > 0) * 1.0))


@pytest.mark.parametrize("level", ["level 0", "level 2"], ids=["reference", "other"])
@pytest.mark.parametrize("family", ["binomial", "binomial(link=probit)", "poisson"])
def test_a_level_of_zeros_with_slopes_needs_no_refit(family, level, routes):
    data = with_level_of_zeros(family, 60, level)
    result = quietly(cv_glm, data, "y ~ g * (a + b)", family)
    assert not routes["alone"]
    assert_same(result, quietly(cv_glm, data, "y ~ g * (a + b)", family, method="naive"))


@pytest.mark.parametrize(
    "scheme",
    [
        {"K": 5, "seed": 1},
        {"groups": "team"},
        {"folds": RollingOrigin(120)},
        {"folds": resampled(150)},
    ],
    ids=["K-fold", "groups", "rolling", "bootstrap"],
)
def test_other_splits_of_separated_rows(scheme):
    assert_auto_is_naive(with_level_of_zeros("poisson", 150), "y ~ g * a + b", "poisson", **scheme)
    assert_auto_is_naive(separated_by_two_columns(150), "y ~ a + u + v", "binomial", **scheme)


@pytest.mark.parametrize("far", [-1e7, 1e7])
def test_a_level_of_zeros_is_predicted_zero_however_far_out(far):
    data = with_level_of_zeros("binomial", 100, g="level 2", a=far)
    result = assert_auto_is_naive(data, "y ~ g * a + b", "binomial")
    assert result.predictions[0] < 1e-12


def test_only_the_edges_of_the_cone_are_refitted(routes):
    data = separated_by_two_columns(120)
    result = quietly(cv_glm, data, "y ~ a + u + v", "binomial")
    assert 2 <= len(routes["alone"]) <= 5
    assert_same(result, quietly(cv_glm, data, "y ~ a + u + v", "binomial", method="naive"))


@pytest.mark.parametrize(
    ("headings", "weights", "unsettled"),
    [
        ([[1, 0], [3, 1], [1, 4], [0, 1]], [1, 1, 1, 1], [0, 3]),
        ([[1, 0], [1, 1], [1, 2], [1, 3]], [1, 1, 1, 1], []),
        ([[1, 0], [1, 0], [1, 0], [1, 3]], [1, 1, 1, 1], [3]),
        ([[1, 0], [3, 1], [0, 1], [-1, 2]], [1, 1, 1, 0], [0, 1, 2]),
    ],
    ids=["cone", "even", "even, but a dimension is lost", "a row with no weight"],
)
def test_which_splits_leave_the_limits_as_they_are(headings, weights, unsettled):
    separated = SeparatedRows.of(np.array(headings, dtype=float), np.ones(4), np.array(weights))
    assert np.flatnonzero(~separated.are_settled_by(leave_one_out(4))).tolist() == unsettled


@pytest.mark.parametrize("n", [600, 601])
def test_balanced_classes_are_solved_once_for_each_class(n, routes):
    result = cv_glm(pd.DataFrame({"y": np.arange(n) % 2}), "y ~ 1", "binomial", cost="misclass")
    assert len(routes["newton"]) <= 4
    # An odd count leaves a tie when a row of the larger class is out, and a tie counts as right.
    smaller = n // 2 / n
    expected = (1, 1) if n % 2 == 0 else (smaller, 2 * smaller - smaller**2)
    assert result.delta == pytest.approx((expected[0], expected[1] - 0.5 * (n % 2 == 0)))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("options", [{}, {"score_weights": "s"}])
def test_equal_rows_on_a_kink_are_evaluated_once(family, options, monkeypatch):
    rows = np.arange(180)
    data = pd.DataFrame(
        {"y": rows % 3 + rows // 3 % 2, "f": rows // 3 % 2, "s": np.sin(rows).clip(0)}
    )
    assert_auto_is_naive(data, "y ~ factor(f)", family, cost="mae", **options)
    widths, original = [], totals.crossing_totals

    def spy(fits, excess, *others):
        def counted(rows, eta):
            widths.append(len(rows))
            return excess(rows, eta)

        return original(fits, counted, *others)

    monkeypatch.setattr(totals, "crossing_totals", spy)
    cv_glm(data, "y ~ factor(f)", family, cost="mae", **options)
    assert 0 < max(widths) <= 6


def test_one_large_group_leaves_the_moments_to_the_small_ones(routes):
    data = awkward("poisson", 6000).assign(team=np.maximum(np.arange(6000) // 2, 149))
    result = cv_glm(data, "y ~ b", "poisson", groups="team")
    assert len(routes["newton"]) < 100
    pairs = [(np.flatnonzero(data.team != k), np.flatnonzero(data.team == k)) for k in (149, 150)]
    expected = cv_glm(data, "y ~ b", "poisson", folds=pairs, method="naive").predictions
    np.testing.assert_allclose(result.predictions[:302], expected[:302], rtol=1e-7)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("formula", ["y ~ b + o", "y ~ b + o + g"])
def test_one_far_value_does_not_send_every_fold_over_all_rows(family, formula, routes, monkeypatch):
    data = awkward(family, 4000, 2, o=99.99)
    result = quietly(cv_glm, data, formula, family)
    assert len(routes["newton"]) < 800
    assert len(routes["direct"]) < 800
    monkeypatch.setattr(moments, "are_worthwhile", lambda *_: False)
    monkeypatch.setattr(totals, "is_worth_expanding", lambda fits: False)
    assert_same(result, quietly(cv_glm, data, formula, family))
    monkeypatch.undo()
    assert_rows_are_naive(data, range(5), formula, family)


@pytest.mark.parametrize("family", ["binomial", "poisson", "Gamma(link=log)"])
@pytest.mark.parametrize("tolerance", [1e-4, 1e-5])
def test_one_step_is_certified_only_within_its_tolerance(family, tolerance, monkeypatch):
    data = awkward(family, 1500)
    anchor, splits = anchor_of(family, data, data.a), leave_one_out(1500)
    everyone, D = np.arange(1500), np.empty(anchor.Z.shape)
    exact = solve_splits(anchor, splits, everyone, Workers(), is_precise=True).D
    monkeypatch.setattr(one_step, "BOUND_TOLERANCE", tolerance)
    solved = one_step.solve_by_one_step(anchor, splits, everyone, everyone, D, Workers())
    assert 0 < solved.sum() < 1500 or tolerance == 1e-4
    errors = np.abs(((D - exact) * anchor.Z).sum(axis=0)) / anchor.linear_range
    assert errors[solved].max() < tolerance


@pytest.mark.parametrize("family", ["binomial", "negbin"])
def test_very_many_rows_get_the_same_answer_on_any_number_of_threads(family, monkeypatch):
    monkeypatch.setattr(threads, "_ROWS_PER_PIECE", 2000)
    monkeypatch.setattr(threads, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(threads, "_LEAST_SECONDS_EACH", 0)
    data, results = awkward(family, 40_000), []
    for count in (1, 3):
        monkeypatch.setattr(threads, "_blas_threads", lambda count=count: count)
        results.append(cv_glm(data, "y ~ b", family))
    assert_same(*results, rtol=1e-13)
    assert_rows_are_naive(data, [0, data.y.argmax(), data.b.argmax()], "y ~ b", family)


def test_candidates_share_only_the_arrays_that_are_equal():
    data = awkward("binomial", 50, a=np.nan).astype({"y": int})
    models = {"one": "y ~ a + g", "two": "y ~ a + b", "three": {"formula": "y ~ a", "weights": "w"}}
    comparison = compare_models(data, models, "binomial", 5, seed=1)
    one, two, three = (own.procedure.model for own in comparison._ranking.validations.values())
    assert one.design.columns["a"] is two.design.columns["a"]
    assert one.response.y is two.response.y
    assert one.prior_weights is two.prior_weights
    np.testing.assert_array_equal(three.prior_weights, data.w[1:])


def test_pairs_beside_separated_rows_with_slopes():
    assert_auto_is_naive(with_level_of_zeros("binomial", 24), "y ~ g * b", "binomial", cost="auc")
    data = separated_by_two_columns(26, 2)
    assert_auto_is_naive(data, "y ~ b + u + v", "binomial", cost="auc")


@pytest.mark.parametrize(("family", "far"), [("Gamma(link=log)", 0), ("Gamma", 9), ("negbin", 0)])
@pytest.mark.parametrize("window", [None, 4500])
def test_each_long_windows_dispersion(family, far, window, routes):
    data = awkward(family, 5000, b=far, at=4800)
    folds = RollingOrigin(4600, window=window)
    losses = quietly(cv_glm, data, "y ~ b", family, folds=folds, cost="nll").to_frame().loss
    assert not routes["alone"]
    folds = RollingOrigin(4600, step=57, window=window)
    expected = quietly(cv_glm, data, "y ~ b", family, folds=folds, cost="nll", method="naive")
    np.testing.assert_allclose(losses[::57], expected.to_frame().loss, rtol=1e-8)


@pytest.mark.filterwarnings("ignore:The data are separated")
def test_separated_rows_that_teach_different_knots_are_not_taken_for_twins():
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=150), np.arange(150) % 30
    y = rng.poisson(np.exp(1 + np.sin(2 * x))) * (level > 0)
    data = pd.DataFrame({"y": y, "x": x, "f": level})
    quick, naive = (
        cv_glm(data, "y ~ factor(f) + ns(x, 3)", "poisson", method=m) for m in ("auto", "naive")
    )
    np.testing.assert_allclose(quick.delta, naive.delta, rtol=1e-8)
