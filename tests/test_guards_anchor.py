"""The checks on the anchor, on its downdated Hessians, and on which splits it may solve."""

from dataclasses import replace

import numpy as np
import pytest
from awkward_problems import (
    anchor_of,
    awkward,
    leave_one_out,
    resampled,
    with_counts,
    with_rare_level,
)
from hard_problems import fit_all, problem_of
from problems import assert_auto_is_naive, quietly

from cvglm import Holdout, RollingOrigin, cv_glm
from cvglm._common.workers import Workers
from cvglm._glm.shortcuts.anchor import anchor_at
from cvglm._glm.shortcuts.batch import solve_splits
from cvglm._glm.shortcuts.downdate import Downdate
from cvglm._glm.shortcuts.separated import SeparatedRows
from cvglm._glm.single import Status

# The public functions silence numpy, and then look for what is not finite.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
HOLDOUTS = {"folds": Holdout(0.7), "repeats": 6, "seed": 1, "unseen": "skip"}


def hessian(anchor, counts=1):
    return (anchor.Z * anchor.curvature * counts) @ anchor.Z.T


@pytest.mark.parametrize(
    "scheme",
    [{}, {"folds": np.arange(40)[::-1]}, {"K": 20, "seed": 1}, {"K": 4, "seed": 1}],
    ids=["one row", "one row, in another order", "two rows", "ten rows"],
)
@pytest.mark.parametrize("far", [1e6, 1e12])
def test_a_split_without_the_one_far_row_is_refitted(scheme, far):
    assert_auto_is_naive(awkward("gaussian", 40, a=far), "y ~ a", **scheme)


@pytest.mark.parametrize(
    "scheme",
    [{}, {"K": 5, "seed": 1}, {"folds": RollingOrigin(12, window=12)}],
    ids=["leave-one-out", "5-fold", "sliding"],
)
@pytest.mark.parametrize(
    "flaw", [{"y": 1e15}, {"o": 1e15}, {"y": 1e15, "w": [1, 0], "at": [0, 9]}], ids=str
)
def test_a_split_without_the_one_huge_response_is_refitted(scheme, flaw):
    data = awkward("gaussian", 24, **flaw)
    assert_auto_is_naive(data, "y ~ a", weights="w", offset="o", **scheme)


def test_a_fold_may_hold_all_of_many_huge_responses():
    data = awkward("gaussian", 24, y=1e15, at=range(12))
    assert_auto_is_naive(data, "y ~ a", folds=np.arange(24) // 12)


def test_a_singular_split_does_not_fail_the_others():
    data = with_rare_level(awkward("Gamma", 110, 8, a=8, at=[0, 1]), [1, 9])
    assert_auto_is_naive(data, "y ~ g + g:a", "Gamma(link=log)", K=5, seed=1, unseen="skip")


@pytest.mark.parametrize("options", [{"ridge": 5}, {"weights": "w"}])
def test_the_adjustment_takes_leverages_for_squares_only_where_they_are(options):
    assert_auto_is_naive(awkward("gaussian", 12), "y ~ a", **options)


def test_tolerances_follow_the_scale_of_the_predictor():
    data = awkward("Gamma", 20).assign(y=lambda d: d.y * 1e9)
    assert_auto_is_naive(data, "y ~ a", "Gamma(link=inverse)")


def test_tolerances_shrink_for_a_close_fit_and_never_grow_for_a_poor_one():
    data = awkward("Gamma", 40)
    close = data.assign(y=np.exp(data.a + 0.01 * np.sign(data.b)))
    assert anchor_of("Gamma(link=log)", close, data.a).residual_size == pytest.approx(0.01, rel=0.1)
    assert anchor_of("poisson", data.assign(y=np.eye(40)[0])).residual_size == 1


def test_a_split_that_lacks_the_separated_rows_is_refitted():
    data = with_rare_level(awkward("poisson", 40, 7, a=40, y=30, at=20), [0])
    assert_auto_is_naive(data, "y ~ g + g:a", "poisson", **HOLDOUTS)


def test_rows_that_are_separated_in_other_directions_do_not_stand_in():
    data = with_rare_level(awkward("binomial", 30, 3, a=-40), [0])
    assert_auto_is_naive(data, "y ~ a + g", "binomial(link=probit)", weights="w", **HOLDOUTS)


@pytest.mark.parametrize("n", [20, 400])
def test_a_separated_row_with_no_weight_does_not_stand_in(n):
    data = awkward("poisson", n, y=0, w=[1, 0], at=[0, 1]).assign(x=lambda d: (d.index < 2) * 1.5)
    result = quietly(cv_glm, data, "y ~ b + x", "poisson", weights="w", unseen="skip")
    assert np.flatnonzero(result.predictions.isna()).tolist() == [0]


def test_separated_rows_have_no_say_and_stay_at_their_limit():
    data = with_rare_level(awkward("poisson", 30), [0, 0, 0])
    anchor = anchor_of("poisson", data, data.a, data.g == "rare")
    assert not anchor.weights[-3:].any()
    assert not anchor.Z[:, -3:].any()
    assert not anchor.sensitivity[-3:].any()


def test_a_split_is_no_more_solved_than_the_anchor_is_a_guide_to_it():
    data = awkward("poisson", 2000)
    anchor = anchor_of("poisson", data, data.b)
    easiest = np.abs(anchor.score).argmin()
    leaves = (np.arange(2000) == easiest) * 1.0
    anchor = replace(anchor, separated=SeparatedRows.of(leaves[:, None], leaves, anchor.weights))
    fits = solve_splits(anchor, leave_one_out(2000), np.arange(2000), Workers())
    assert np.flatnonzero(~fits.solved).tolist() == [easiest]


def test_a_likelihood_that_is_not_concave_is_not_followed_far():
    data = awkward("inverse.gaussian", 350, 7, a=1000, at=[0, 1])
    family = "inverse.gaussian(link=log)"
    assert_auto_is_naive(data, "y ~ a", family, cost="mae", folds=resampled(350))


def test_a_likelihood_that_is_not_concave_is_no_guide_on_few_training_rows():
    data = awkward("Gamma", 150, y=0.1)
    anchor = anchor_of("Gamma(link=identity)", data, data.b)
    splits = with_counts(*(1 * (np.arange(150) < size) for size in (99, 100)))
    assert anchor.is_guide_for(splits).tolist() == [False, True]
    assert not anchor_of("Gamma(link=identity)", data[:99]).is_guide_for(leave_one_out(99)).any()


@pytest.mark.parametrize(
    "flaw",
    [{"status": Status.BOUNDARY}, {"status": Status.SEPARATED}, {"hessian": -np.eye(1)}],
    ids=["boundary", "complete separation", "no maximum"],
)
def test_only_an_ordinary_maximum_is_an_anchor(flaw):
    problem = problem_of("poisson", np.arange(5.0))
    fit = fit_all(problem)
    assert anchor_at(problem, replace(fit, **flaw), fit.predictor(problem), None) is None


def test_a_row_with_no_weight_may_have_an_invalid_mean():
    data = awkward("Gamma", 40, a=1000, w=0)
    anchor = anchor_of("inverse.gaussian", data, data.a, weights=data.w.to_numpy())
    assert anchor.eta[0] < 0
    np.testing.assert_allclose(hessian(anchor), np.eye(2), atol=1e-12)


def test_the_hessian_is_the_identity_however_uneven_the_curvature():
    x = np.linspace(0, 1, 30)
    data = awkward("poisson", 30).assign(y=np.r_[np.ones(29), 1e11])
    anchor = anchor_of("poisson", data, x, x == 1)
    np.testing.assert_allclose(hessian(anchor), np.eye(3), atol=1e-9)


def test_the_hessian_is_the_identity_on_the_fitted_rows():
    problem = problem_of("poisson", np.arange(10.0))
    fit, fitted = fit_all(problem), np.arange(10) < 4
    anchor = anchor_at(problem, fit, fit.predictor(problem), None, fitted)
    assert hessian(anchor, fitted) == pytest.approx(1)


@pytest.mark.parametrize("splits", [leave_one_out(20), with_counts(*1 - np.eye(20, dtype=int))])
def test_an_unsolved_split_stays_at_the_anchor(splits):
    data = awkward("gaussian", 20, a=1e4)
    fits = solve_splits(anchor_of("gaussian", data, data.a), splits, np.arange(20), Workers())
    assert np.flatnonzero(~fits.solved).tolist() == [0]
    assert not fits.D[:, 0].any()


def test_splits_do_not_inherit_the_anchors_error():
    y = np.arange(6.0)
    problem = problem_of("gaussian", y)
    anchor = anchor_at(problem, fit_all(problem), np.full(6, 2.501), None)
    splits = with_counts(np.array([0, 0, 1, 1, 1, 1]))
    fits = solve_splits(anchor, splits, np.arange(1), Workers())
    np.testing.assert_allclose(fits.held_out(splits)[1], y[2:].mean())


@pytest.mark.parametrize("n", [30, 2000])
def test_a_precise_solution_is_exact_to_rounding(n):
    y = awkward("poisson", n).y
    anchor, splits = anchor_of("poisson", y.to_frame()), leave_one_out(n)
    fits = solve_splits(anchor, splits, np.arange(n), Workers(), is_precise=True)
    np.testing.assert_allclose(
        fits.held_out(splits)[1], np.log((y.sum() - y) / (n - 1)), atol=1e-12, rtol=0
    )


@pytest.mark.parametrize(
    "changed",
    [[0], [0, 0], [0, 3], [0, 0, 0, 0], [0, 9, 1, 0, 0], [0] * 12],
    ids=lambda changed: "counts " + " ".join(map(str, changed)),
)
def test_the_downdate_solves_with_the_splits_hessian_and_bounds_its_inverse(changed):
    data = awkward("poisson", 20, a=3)
    anchor = anchor_of("poisson", data, data.a, data.b)
    counts = np.r_[changed, np.ones(20 - len(changed), dtype=int)]
    downdate = Downdate(anchor, *with_counts(counts).left_out(np.arange(1)))
    inverse = np.linalg.inv(hessian(anchor, counts))
    assert downdate.is_safe.all()
    np.testing.assert_allclose(
        downdate.first_step[:, 0], inverse @ anchor.Z @ (anchor.score * counts)
    )
    assert downdate.amplification[0] >= np.linalg.norm(inverse, 2) * (1 - 1e-12)


def test_leaving_out_a_negative_curvature_does_not_shrink_the_errors():
    data = awkward("Gamma", 20, y=0.1)
    anchor = anchor_of("Gamma(link=identity)", data, data.b)
    assert anchor.curvature[0] < 0
    assert Downdate(anchor, *leave_one_out(20).left_out(np.arange(1))).amplification == 1


def test_a_splits_sensitivity_is_its_own_rows_or_a_usual_rows():
    data = awkward("poisson", 40, a=5)
    anchor = anchor_of("poisson", data, data.a)
    rows = np.array([0, anchor.sensitivity.argmin()])
    sensitivity = Downdate(anchor, *leave_one_out(40).left_out(rows)).sensitivity
    np.testing.assert_allclose(sensitivity, [anchor.sensitivity[0], np.median(anchor.sensitivity)])
