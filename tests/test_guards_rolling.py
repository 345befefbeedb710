"""The checks on solving windows from an anchor at a fit of nearly the same rows."""

from dataclasses import replace

import numpy as np
import pytest
from awkward_problems import anchor_of, awkward
from hard_problems import problem_of
from problems import assert_auto_is_naive

from cvglm import CVGLMError, RollingOrigin, cv_glm
from cvglm._common.workers import Workers
from cvglm._glm.dispatch import fit_model
from cvglm._glm.shortcuts.rolling import plan, stretch
from cvglm._glm.shortcuts.rolling.polynomial import ScorePolynomial
from cvglm._glm.shortcuts.rolling.running import RunningSums, WindowHessians
from cvglm._splits.windows import Windows

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SLIDING = {"folds": RollingOrigin(12, window=12), "unseen": "skip", "cost": "mae"}


def windows_of(n, size, step=1):
    """Each trains on ``size`` rows and holds out the next."""
    stops = np.arange(size, n, step)
    return Windows(np.arange(n), stops - size, stops, stops, stops + 1)


def hessians_of(anchor, windows):
    sums = (RunningSums(anchor).before(ends) for ends in (windows.starts, windows.stops))
    return WindowHessians(anchor, *sums, np.ones(windows.count))


def served(family, y, *columns, **options):
    """Which windows of 4 rows the fit on the first 6 serves, and its anchor."""
    problem = problem_of(family, np.array(y, dtype=float), *columns, **options)
    fitted = np.arange(len(y)) < 6
    anchor, is_served = stretch.local_anchor(
        problem, fit_model(problem, fitted), fitted, windows_of(len(y), 4)
    )
    return is_served.astype(int).tolist(), anchor


def test_retries_get_shorter():
    runs = plan._to_retry(np.arange(20), np.zeros(20, dtype=bool))
    assert [len(run) for run in runs] == [10, 10]


@pytest.mark.parametrize("flaw", [{"a": 1e7}, {"w": 1e13}], ids=str)
def test_a_row_that_has_left_the_window_leaves_no_rounding_behind(flaw):
    assert_auto_is_naive(awkward("gaussian", 24, **flaw), "y ~ a", weights="w", **SLIDING)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "negbin"])
def test_a_level_that_comes_late_is_unseen(family):
    data = awkward(family, 18, 1, levels=[1], g="late", w=0, at=17)
    result = assert_auto_is_naive(data, "y ~ g", family, weights="w", **SLIDING)
    assert np.isnan(result.predictions.iloc[-1])


@pytest.mark.parametrize("family", ["poisson", "negbin"])
def test_windows_with_no_maximum_are_fitted_one_by_one(family):
    assert_auto_is_naive(awkward(family, 18, y=0, at=range(17)), "y ~ 1", family, **SLIDING)


def test_windows_with_no_weight_are_refused():
    data = awkward("poisson", 18, w=0, at=range(16))
    with pytest.raises(CVGLMError, match="no row with a positive weight"):
        cv_glm(data, "y ~ a", "poisson", weights="w", **SLIDING)


def test_a_model_with_no_coefficients_needs_no_anchor():
    assert_auto_is_naive(awkward("poisson", 18), "y ~ 0 + offset(b)", "poisson", **SLIDING)


def test_a_row_with_no_weight_passes_through_the_windows():
    assert_auto_is_naive(
        awkward("poisson", 20, w=0, at=13), "y ~ b", "poisson", weights="w", **SLIDING
    )


def test_a_short_window_may_have_two_maxima_though_its_anchor_looks_convex():
    data, folds = awkward("gaussian", 24, 286, a=30, at=1), RollingOrigin(10, window=10)
    assert_auto_is_naive(data, "y ~ a + g", "gaussian(link=inverse)", folds=folds, unseen="skip")


def test_windows_that_share_no_row():
    folds = RollingOrigin(10, step=4, window=10)
    assert_auto_is_naive(awkward("poisson", 60), "y ~ b", "poisson", folds=folds)


def test_a_row_off_the_anchors_span_can_be_neither_trained_on_nor_predicted():
    is_served, anchor = served("poisson", [1, 2, 3, 4, 2, 3, 5, 1, 2, 3, 4, 2], np.eye(12)[6])
    assert is_served == [1, 1, 0, 0, 0, 0, 0, 1]
    assert anchor.weights[6] == 0


def test_a_row_that_only_the_separated_rows_span_is_not_predicted():
    """Rows 2 and 3 go to infinity, and row 6 lies between their directions."""
    first, second = np.zeros((2, 7))
    first[[2, 6]], second[[3, 6]] = 1, [1, -1]
    assert served("poisson", [1, 2, 0, 0, 2, 3, 1], first, second)[0] == [1, 1, 0]


def test_a_row_off_the_span_is_not_predicted_for_also_being_in_a_separated_level():
    level, new = np.isin(np.arange(7), [2, 6]), np.eye(7)[6]
    assert served("poisson", [1, 2, 0, 1, 2, 3, 0], level, new)[0] == [1, 1, 0]


def test_theta_is_not_interpolated_on_a_stretch_that_cannot_predict_its_last_row():
    y, weights = awkward("negbin", 20, 1).y.to_numpy(), 1 - np.eye(20)[19]
    problem = problem_of("negbin", y, np.eye(20)[19], weights=weights)
    windows = windows_of(20, 15)
    assert plan._solve(lambda *_: problem, windows, np.arange(5), None, None, Workers()) is None


def test_a_count_where_the_anchor_is_certain_of_none_is_not_trained_on():
    level = np.isin(np.arange(8), [3, 6])
    assert served("poisson", [1, 2, 3, 0, 2, 3, 5, 1], level)[0] == [1, 1, 1, 0]


def test_a_window_without_the_separated_rows_is_not_served():
    assert served("poisson", [1, 0, 3, 1, 2, 3, 5], np.eye(7)[1])[0] == [1, 1, 0]


@pytest.mark.parametrize(
    ("family", "x"),
    [("poisson(link=identity)", -50), ("poisson", 1e4)],
    ids=["invalid", "overflowing"],
)
def test_a_row_with_no_usable_mean_at_the_anchor_is_not_trained_on(family, x):
    is_served, anchor = served(family, [2, 3, 3, 5, 6, 6, 1, 4], [0, 1, 2, 3, 4, 5, x, 2])
    assert is_served == [1, 1, 1, 0]
    assert np.isfinite(anchor.score).all()


def test_a_windows_hessian_is_bounded_from_below():
    data = awkward("poisson", 40, a=6)
    anchor, windows = anchor_of("poisson", data, data.a, data.b), windows_of(40, 20)
    counts = windows.training_counts(np.arange(windows.count))
    least = [
        np.linalg.eigvalsh((anchor.Z * anchor.curvature * own) @ anchor.Z.T)[0] for own in counts
    ]
    assert np.all(hessians_of(anchor, windows).amplification * least >= 1 - 1e-12)


def test_a_window_is_unsafe_if_it_is_small_beside_the_running_sums():
    data = awkward("gaussian", 20)
    anchor = anchor_of("gaussian", data)
    heavy = replace(anchor, curvature=np.r_[1e12, anchor.curvature[1:]])
    assert hessians_of(heavy, windows_of(20, 17)).is_safe.tolist() == [True, False, False]


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_window_that_is_not_wanted_is_not_solved(family):
    anchor = anchor_of(family, awkward(family, 20))
    fits, _ = stretch.solve_stretch(anchor, windows_of(20, 18), np.array([True, False]), None)
    assert fits.solved.tolist() == [True, False]
    assert fits.D[0, 1] == 0


def test_a_windows_sensitivity_is_its_own_rows_or_a_usual_rows(monkeypatch):
    data, seen = awkward("poisson", 20, a=[0, 5], at=[18, 19]), []
    anchor = anchor_of("poisson", data, data.a)
    monkeypatch.setattr(
        stretch, "WindowHessians", lambda *own: seen.append(own[-1]) or WindowHessians(*own)
    )
    stretch.solve_stretch(anchor, windows_of(20, 18), np.ones(2, dtype=bool), None)
    assert anchor.sensitivity[18] < anchor.typical_sensitivity
    np.testing.assert_allclose(seen, [[anchor.typical_sensitivity, anchor.sensitivity[19]]])


@pytest.mark.parametrize("degree", [3, 4])
@pytest.mark.parametrize(
    ("size", "step", "weights"), [(200, 1, 1.0), (200, 1, 1e-8), (20, 1, 1.0), (10, 3, 1.0)]
)
def test_windows_solved_by_the_polynomial_are_those_solved_by_passes(degree, size, step, weights):
    data, windows = awkward("poisson", 300), windows_of(300, size, step)
    anchor, wanted = anchor_of("poisson", data, weights=weights), np.ones(windows.count, dtype=bool)
    fits, _ = stretch.solve_stretch(anchor, windows, wanted, degree)
    means = windows.training_sums(data.y.to_numpy()) / size
    assert fits.solved.all()
    np.testing.assert_allclose(fits.held_out(windows)[1], np.log(means), rtol=0, atol=2e-8)


def test_outlying_rows_are_taken_exactly_beside_the_polynomial():
    data, windows = awkward("poisson", 1000, a=[6, -8], at=[5, 500]), windows_of(1000, 980)
    anchor, wanted = anchor_of("poisson", data, data.a), np.ones(20, dtype=bool)
    expanded, bounds = stretch.solve_stretch(anchor, windows, wanted, 4)
    assert bounds.max() < 1
    exact, _ = stretch.solve_stretch(anchor, windows, wanted, None)
    np.testing.assert_allclose(expanded.held_out(windows)[1], exact.held_out(windows)[1], rtol=2e-8)


@pytest.mark.parametrize("flaw", ["none", "too few passes", "close fit", "nearly singular"])
def test_what_the_polynomial_cannot_certify_is_not_solved(flaw, monkeypatch):
    """The exact passes are made to fail, so whatever is solved is so by the polynomial."""
    data, windows = awkward("poisson", 300), windows_of(300, 298)
    anchor = anchor_of("poisson", data)
    monkeypatch.setattr(stretch.ExactRows, "gradients", lambda self, D, counts: D * np.nan)
    monkeypatch.setattr(ScorePolynomial, "error", lambda self, D: np.full(D.shape[1], 1e-8))
    if flaw == "too few passes":
        monkeypatch.setattr(stretch, "_POLYNOMIAL_PASSES", 0)
    elif flaw == "close fit":
        monkeypatch.setattr(type(anchor), "residual_size", 1e-3)
    elif flaw == "nearly singular":
        windows = windows_of(300, 3, 150)
        anchor = anchor_of("poisson", data.assign(y=3.0 + np.resize([-1, 0, 1], 300)))
    solved = stretch.solve_stretch(anchor, windows, np.ones(2, dtype=bool), 3)[0].solved
    assert solved.tolist() == [flaw == "none"] * 2


@pytest.mark.parametrize(("error", "is_start"), [(1.0, True), (np.inf, False)])
def test_a_root_beyond_the_polynomials_radius_is_no_start(error, is_start, monkeypatch):
    starts, by_passes = [], stretch._Block._by_passes

    def record(self, wanted, start):
        starts.append(start)
        return by_passes(self, wanted, start)

    monkeypatch.setattr(stretch._Block, "_by_passes", record)
    monkeypatch.setattr(ScorePolynomial, "error", lambda self, D: np.full(D.shape[1], error))
    anchor = anchor_of("poisson", awkward("poisson", 300))
    stretch.solve_stretch(anchor, windows_of(300, 298), np.ones(2, dtype=bool), 3)
    assert np.isfinite(starts).any() == is_start


def test_the_polynomial_has_no_bound_beyond_its_radius():
    anchor = anchor_of("poisson", awkward("poisson", 20))
    errors = ScorePolynomial(anchor, 3).error(np.array([[0.49, 0.51]]) / anchor.sensitivity[0])
    assert np.isfinite(errors).tolist() == [True, False]


@pytest.mark.parametrize("far", [1e30, 1e60])
def test_a_far_row_with_no_weight_does_not_spoil_the_polynomial(far):
    data = awkward("poisson", 20, a=far, w=0)
    polynomial = ScorePolynomial(anchor_of("poisson", data, data.a, weights=data.w.to_numpy()), 3)
    assert np.isfinite(polynomial.error(np.full((2, 1), 0.01)))


@pytest.mark.parametrize(("is_sliding", "most"), [(True, 17), (False, 4)])
def test_running_sums_start_afresh_before_they_outgrow_a_window(is_sliding, most):
    stops = np.arange(10, 1000)
    windows = Windows(np.arange(1000), (stops - 10) * is_sliding, stops, stops, stops + 1)
    for part in plan.segments(windows, np.arange(windows.count)):
        assert len(windows.excerpt(part)[0]) - 1 <= most * windows.training_sizes[part[0]]


def test_only_a_fit_of_the_same_columns_with_a_concave_likelihood_is_a_start(monkeypatch):
    starts = []
    monkeypatch.setattr(
        plan, "fit_model", lambda *own, start: starts.append(start) or fit_model(*own)
    )
    data, windows = awkward("poisson", 20), windows_of(20, 16)

    def solve(last, *columns):
        problem = problem_of("poisson", data.y.to_numpy(), *columns)
        return plan._solve(lambda *_: problem, windows, np.arange(4), None, last, Workers())

    first = solve(None)
    solve(first), solve(replace(first, is_convex=False)), solve(first, data.a)
    assert [start is first.fit for start in starts] == [False, True, False, False]
