"""The checks in the solvers for a coded design. Each problem here goes wrong without its check."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from coded_problems import designs, factor_data, run

from cvglm import Holdout, RollingOrigin, cv_glm
from cvglm._common.coded import CodedMatrix
from cvglm._common.workers import Workers
from cvglm._glm.arrow import Arrow
from cvglm._glm.dispatch import fit_model
from cvglm._glm.shortcuts.coded.anchor import CodedAnchor, Whitening
from cvglm._glm.shortcuts.coded.corrections import level_tensor
from cvglm._glm.shortcuts.coded.leave_one_out import solve_leave_one_out
from cvglm._glm.shortcuts.coded.nearby import fit_nearby
from cvglm._glm.shortcuts.monomials import pair_products
from cvglm._glm.single import Status
from cvglm._procedures import coded
from cvglm._procedures.plain import Plain
from cvglm._splits.partition import Partition


def assert_as_dense(*arguments, **options):
    ours, theirs = (run(*arguments, unseen="skip", coded=c, **options) for c in (True, False))
    np.testing.assert_allclose(ours.predictions, theirs.predictions, rtol=1e-7, atol=1e-7)
    np.testing.assert_allclose(ours.delta, theirs.delta, rtol=1e-7)
    assert ours.aliased == theirs.aliased
    statuses = [own._validation.runs[0].statuses for own in (ours, theirs)]
    np.testing.assert_array_equal(*statuses)
    return ours


def whole_fit(data, formula, family, **options):
    model = run(data, formula, family, K=2, seed=1, unseen="skip", **options)._model
    with designs(coded=True), np.errstate(all="ignore"):
        whole = Plain(model).fit(np.ones(len(data), dtype=bool))
        return whole, CodedAnchor.at(whole.problem, whole.fit, whole.eta)


def one_row_folds(anchor):
    rows = np.arange(len(anchor.y))
    with np.errstate(all="ignore"):
        return solve_leave_one_out(anchor, Partition(rows, len(rows)), rows, Workers())


@pytest.mark.parametrize(
    ("family", "terms", "ridge"),
    [("poisson", "f + g + x", 1), ("binomial", "f + g", 0.1), ("Gamma(link=log)", "f + x", 0)],
)
def test_each_stage_of_the_correction_is_exact(family, terms, ridge):
    """The data are large enough for many folds to meet the bound, and the longest moves do not."""
    data = factor_data(family, 4000, levels=60, others=15, seed=2)
    whole, anchor = whole_fit(data, f"y ~ {terms}", family, ridge=ridge)
    fits = one_row_folds(anchor)
    assert fits.solved.all() and 0.3 < fits.is_expanded.mean() < 1
    order = np.argsort(-np.linalg.norm(fits.D[:-1], axis=0))
    longest = [order[fits.is_expanded[order]][:6], order[~fits.is_expanded[order]][::40]]
    for row in np.concatenate(longest):
        with np.errstate(all="ignore"):
            refit = fit_model(whole.problem, np.arange(len(data)) != row, start=whole.fit)
        eta = refit.predictor(whole.problem)
        assert abs(fits.held_out_eta[row] - eta[row]) < 2e-8 * anchor.linear_range[row]
        np.testing.assert_allclose(fits.predictors(np.array([row]))[0], eta, atol=1e-6)


def test_the_bound_covers_how_the_other_levels_follow():
    """With the remainders set aside, what it has left must still cover their second order."""
    data = factor_data("poisson", 2000, others=12, seed=2).assign(f=lambda d: d.index // 2)
    anchor = whole_fit(data, "y ~ factor(f) + g", "poisson", ridge=1)[1]
    fits = one_row_folds(anchor)
    corrections, common = fits.corrections, fits.D[:-1]
    following = level_tensor(anchor, corrections.quadratic) @ pair_products(common)
    effects = 2 * np.sum(following**2, axis=0) / np.linalg.norm(common, axis=0)
    bounds = replace(corrections, remainder_bound=0).bounds(common)
    assert np.all(effects <= bounds) and np.median(effects / bounds) > 0.1


@pytest.mark.parametrize("cost", ["mse", "mae", "misclass"])
def test_the_adjustment_counts_how_the_other_levels_follow(cost):
    data = factor_data("binomial", 700, levels=50, seed=5)
    assert_as_dense(data, "y ~ f + g + x", "binomial", ridge=0.3, cost=cost)


def test_a_levels_only_count_is_left_out_without_a_refit():
    data = factor_data("poisson", 400, levels=20, power=0)
    data.loc[data.f == "f3", "y"] = 0
    data.loc[row := (data.f == "f3").idxmax(), "y"] = 2
    fits = one_row_folds(whole_fit(data, "y ~ f + x", "poisson")[1])
    assert fits.solved[row] and list(fits.limits) == [row]
    result = assert_as_dense(data, "y ~ f + x", "poisson")
    assert result._validation.runs[0].statuses[row] == Status.SEPARATED


@pytest.mark.parametrize("options", [{}, {"K": 5, "seed": 1}])
@pytest.mark.parametrize("level", ["f0", "f3", "g0", "g4"])  # each factor's reference, and another
@pytest.mark.parametrize("count", [0, 1])
def test_levels_that_separate_in_all_splits_or_in_one(level, count, options):
    data = factor_data("poisson", 250, levels=12, power=0)
    data.loc[rows := data.index[data[level[0]] == level], "y"] = 0
    data.loc[rows[0], "y"] = count
    assert_as_dense(data, "y ~ f + g + x", "poisson", **options)


def test_complete_separation_follows_rs_path():
    data = factor_data("binomial", 200, levels=12, power=0)
    data["y"] = ((data.x > 0) & (data.f != "f3")) * 1
    whole, anchor = whole_fit(data, "y ~ f + x", "binomial")
    assert whole.fit.status == Status.SEPARATED and whole.fit.finite is None and anchor is None


def test_a_split_that_lacks_a_separated_level_cannot_predict_it():
    data = factor_data("poisson", 250, levels=12, power=0)
    data.loc[data.f == "f3", "y"] = 0
    folds = Holdout(((data.f != "f3") & (data.index > 20)).to_numpy())
    result = assert_as_dense(data, "y ~ f + x", "poisson", folds=folds)
    assert set(result.skipped) == set(data.index[data.f == "f3"])


@pytest.mark.parametrize("lost", ["f == 'f3'", "g == 'g3'", "f == 'f0'"])
def test_a_split_that_loses_a_dimension_is_not_near(lost):
    data = factor_data("gaussian", power=0)
    whole, anchor = whole_fit(data, "y ~ f + g + x", "gaussian")
    with np.errstate(all="ignore"):
        assert fit_nearby(anchor, whole.fit, ~data.eval(lost).to_numpy()) is None
        assert fit_nearby(anchor, whole.fit, data.index > 30) is not None


def test_a_split_that_all_but_loses_a_dimension_is_not_near():
    data = factor_data("gaussian", power=0).assign(
        z=lambda d: d.z * np.where(d.index > 30, 1e-6, 1)
    )
    whole, anchor = whole_fit(data, "y ~ f + z", "gaussian")
    with np.errstate(all="ignore"):
        assert fit_nearby(anchor, whole.fit, data.index > 30) is None


def test_a_long_move_is_not_near_where_there_may_be_another_maximum():
    data = factor_data("gaussian", power=0)
    data.loc[rows := data.index[data.f == "f3"][:6], "y"] = 20.0
    whole, anchor = whole_fit(data, "y ~ f + x", "gaussian(link=log)")
    with np.errstate(all="ignore"):
        assert fit_nearby(anchor, whole.fit, ~data.index.isin(rows)) is None


def test_a_hessian_that_is_all_but_singular_is_not_whitened():
    levels, border = np.ones(2), np.ones((2, 1))
    assert Whitening.of(Arrow(levels, border, np.array([[2 + 1e-6]]))) is not None
    assert Whitening.of(Arrow(levels, border, np.array([[2 + 1e-12]]))) is None


@pytest.mark.parametrize("level", ["f3", "g4"])
def test_a_fold_whose_root_has_invalid_means(level):
    """Under this link a zero count has a smooth score beyond the edge, where the root then is."""
    data = factor_data("poisson", 150, levels=10, power=0, seed=1).assign(y=lambda d: d.y + 4)
    data.loc[rows := data.index[data[level[0]] == level], "y"] = 0
    data.loc[rows[:2], "y"] = 1
    data["x"] = np.where(data.index == rows[2], -4.0, data.x)
    formula = f"y ~ f + {level[0]} + x"
    whole, anchor = whole_fit(data, formula, "poisson(link=sqrt)", ridge=1e-3)
    fits = one_row_folds(anchor)
    with np.errstate(all="ignore"):
        for row in rows:
            training = data.index != row
            status = fit_model(whole.problem, training).status
            is_near = fit_nearby(anchor, whole.fit, training) is not None
            assert status == Status.CONVERGED or not (fits.solved[row] or is_near)


def test_a_row_of_leverage_one_is_not_solved():
    data = factor_data("gaussian", power=0).assign(z=lambda own: (own.index == 9) * 1.0)
    assert list(assert_as_dense(data, "y ~ f + z").skipped) == [9]


@pytest.mark.parametrize("options", [{}, {"K": 5, "seed": 1}])
def test_a_far_outlier_in_a_predictor(options):
    data = factor_data("poisson", power=0)
    data.loc[4, ["x", "y"]] = 150.0, 0
    assert_as_dense(data, "y ~ f + x", "poisson", cost="deviance", adjust=False, **options)


@pytest.mark.parametrize("options", [{}, {"K": 5, "seed": 1}])
def test_means_that_must_stay_positive(options):
    data = factor_data("poisson", 150, levels=10, power=0, seed=1).assign(y=lambda d: d.y + 1)
    assert_as_dense(data, "y ~ f + x", "poisson(link=identity)", **options)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("f + time", {}),
        ("f * time", {}),  # nearly aliased with the dummies, but not quite
        ("f + region + x", {"ridge": 1e-13}),
        ("region + f + x", {"weights": "uneven"}),
    ],
)
def test_columns_that_are_nearly_aliased(terms, options):
    data = factor_data("gaussian", 400, levels=20, power=0)
    data = data.assign(time=1.7e9 + 500 * data.x.round(2), uneven=10.0 ** (-3 * data.w))
    assert_as_dense(data, f"y ~ {terms}", K=3, seed=1, **options)


@pytest.mark.parametrize(
    ("terms", "options", "is_coded"),
    [
        ("f + x", {}, True),
        ("f + x", {"K": 10, "seed": 1}, True),
        ("f + scale(x)", {}, False),
        ("f + x", {"folds": RollingOrigin(2900)}, False),
    ],
)
def test_the_design_is_dense_only_where_that_is_quicker_and_fits(terms, options, is_coded):
    data = factor_data("gaussian", 3000, levels=100, power=0)
    validation = cv_glm(data, f"y ~ {terms}", ridge=1, **options)._validation

    def design():
        return validation.procedure.fit_all_rows(validation.draw.repeats[0]).problem.X

    assert isinstance(design(), CodedMatrix) == is_coded
    with mock.patch.object(coded, "has_room_for", lambda needed: False):
        assert isinstance(design(), CodedMatrix)
