"""Splines whose knots differ from split to split, solved in one design."""

import numpy as np
import pandas as pd
import pytest
from awkward_problems import assert_rows_are_naive, awkward, with_rare_level
from problems import assert_auto_is_naive, assert_same, quietly

from cvglm import RollingOrigin, cv_glm
from cvglm._formula.functions.training import Training
from cvglm._procedures import plain
from cvglm._procedures.quantiles import training_quantiles
from cvglm._splits.partition import Partition
from cvglm._splits.windows import Windows


@pytest.fixture
def designs(monkeypatch):
    """The splits that got a design of their own knots."""
    seen, original = [], plain._ByDesign.solve

    def solve(self, splits, which, *arguments, **options):
        seen.extend(which)
        return original(self, splits, which, *arguments, **options)

    monkeypatch.setattr(plain._ByDesign, "solve", solve)
    return seen


def assert_groups_are_naive(data, groups, *arguments, **options):
    pairs = [(np.flatnonzero(data.team != k), np.flatnonzero(data.team == k)) for k in set(groups)]
    result = quietly(cv_glm, data, *arguments, **options, groups="team").predictions
    expected = quietly(cv_glm, data, *arguments, **options, folds=pairs, method="naive")
    expected = expected.predictions.dropna()
    np.testing.assert_allclose(result[expected.index], expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("ns(a, 3) + ns(b, 4)", "binomial", {}),
        ("ns(a, 3) + ns(b, 3) + a", "gaussian", {"cost": "nll", "weights": "w"}),
        ("bs(a, 5) + bs(b, 4, degree=1)", "poisson", {"offset": "o", "cost": "mae"}),
        ("bs(b, 4, degree=2) * w", "Gamma(link=log)", {"cost": "nll"}),
        ("ns(exp(a), 3) * g - 1", "gaussian", {}),
        ("ns(a, 3, Boundary.knots=c(-5, 5)) + ns(b, knots=0)", "poisson(link=sqrt)", {}),
        ("rcs(a, 4) + rcs(b, 3)", "poisson", {}),
        ("ns(a, 3) + ns(b, 2)", "negbin", {"cost": "nll"}),
    ],
)
def test_leave_one_out_needs_one_design(formula, family, options, designs, routes):
    data = awkward(family, 122 if "rcs" in formula else 82)
    result = quietly(cv_glm, data, f"y ~ {formula}", family, **options)
    assert len(designs) + len(routes["alone"]) <= 14
    assert_same(result, quietly(cv_glm, data, f"y ~ {formula}", family, **options, method="naive"))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("ns(a, 3) + ns(b, 3)", {"ridge": 5}),
        ("ns(a, 3) + ns(b, 3) - 1", {}),
        ("ns(a, 2) * ns(b, 2)", {}),
        ("ns(a, 4, intercept=TRUE) + ns(b, 3) - 1", {}),
        ("ns(a - median(a), 3, Boundary.knots=c(-1, 1))", {}),
        ("ns(a, 4, Boundary.knots=c(-1, 1))", {}),
        ("ns(a, 3) + I(b > median(b))", {}),
        ("ns(round(2 * a), 6)", {"groups": "team"}),
        ("ns(a, 3) + ns(b, 3)", {"groups": "team"}),
    ],
)
def test_splits_that_differ_in_more_than_a_small_move_get_their_own_design(formula, options):
    assert_auto_is_naive(awkward("gaussian", 71), f"y ~ {formula}", **options)


def test_a_pile_that_one_group_makes_heavy_changes_the_rule():
    data = awkward("gaussian", 1500).assign(team=np.arange(1500) // 3)
    data["a"] = np.maximum(data.a, np.sort(data.a)[73])  # 74 rows: 5% of 1,480
    data.loc[data.a.nlargest(25).index, "team"] = -1
    data["y"] = data.a + 1e-3 * data.y
    assert_groups_are_naive(data, [-1, 0], "y ~ rcs(a, 4)")


@pytest.mark.parametrize(
    ("formula", "family"),
    [("ns(a, 4) + b", "binomial"), ("bs(exp(a), 5) * w", "gaussian"), ("rcs(b, 4)", "poisson")],
)
def test_groups_of_many_sizes_need_one_design(formula, family, designs, routes):
    data = awkward(family, 9000)
    quietly(cv_glm, data, f"y ~ {formula}", family, groups="team")
    assert len(designs) + len(routes["alone"]) < 60
    at_knots = data.team[data.a.argsort().iloc[[0, 1, 2250, 3000, 4500]]]
    assert_groups_are_naive(data, [*at_knots, data.team.mode()[0]], f"y ~ {formula}", family)


def test_a_rare_level_beside_splines(designs):
    data = with_rare_level(awkward("poisson", 3000), [0, 0, 3, 0, 0])
    rows = [0, 1, 2, 2997, 2998]
    assert_rows_are_naive(data, rows, "y ~ ns(a, 3) + g", "poisson")
    assert len(designs) < 10


def test_a_level_of_zeros_beside_splines(designs):
    data = with_rare_level(awkward("poisson", 101), [0, 0, 0])
    assert_auto_is_naive(data, "y ~ ns(a, 3) + ns(b, 3) + g", "poisson")
    assert not designs


def test_two_very_long_tails_are_left_to_b_splines():
    data = awkward("gaussian", 1000).assign(x=lambda d: np.sinh(3 * d.a))
    assert_rows_are_naive(data, data.x.nlargest(5).index, "y ~ ns(x, 5)", rtol=1e-9)


def test_intervals_for_new_rows_use_each_splits_own_knots():
    data, formula = awkward("poisson", 81), "y ~ ns(a, 3) + rcs(b, c(-0.5, 0, 0.5)) + bs(o, 4)"
    new = pd.DataFrame({"a": [-9, 0.1, 9, np.nan], "b": 0.2, "o": [0.01, 0.021, -0.001, 0.01]})
    fast, naive = (
        quietly(cv_glm(data, formula, "poisson", method=method).predict, new, interval=0.8)
        for method in ("auto", "naive")
    )
    np.testing.assert_allclose(fast, naive, rtol=1e-7)


@pytest.mark.parametrize("window", [None, 7, 60])
@pytest.mark.parametrize("count", [2, 17, 60])
def test_each_splits_quantiles_are_exact(count, window):
    rng = np.random.default_rng(count)
    x = np.where(rng.random(60) < 0.1, np.nan, rng.normal(size=60).round(1))
    splits, shares = Partition(rng.permutation(60) % count, count), np.linspace(0, 1, 8)
    if window:
        stops = np.linspace(7, 59, count).astype(int)
        splits = Windows(rng.permutation(60), (stops - window).clip(0), stops, stops, stops + 1)
    wanted = np.arange(1, count)
    expected = [Training(splits.training_mask(k)).quantiles(x, shares) for k in wanted]
    np.testing.assert_array_equal(training_quantiles(x, shares, splits, wanted).T, expected)


@pytest.mark.parametrize(
    ("formula", "family", "options", "window"),
    [
        ("ns(a, 4) + g", "gaussian", {"cost": "nll"}, None),
        ("ns(a, 3) + bs(b, 4)", "binomial", {}, 5000),
        ("rcs(b, 3) * w", "poisson", {"offset": "o"}, None),
    ],
)
def test_rolling_windows_share_a_design_for_a_stretch(formula, family, options, window, routes):
    data = awkward(family, 6300, a=5, at=6100)  # a new extreme moves the boundary

    def losses(step, **method):
        folds = RollingOrigin(6000, step=step, horizon=1, window=window)
        result = quietly(cv_glm, data, f"y ~ {formula}", family, folds=folds, **options, **method)
        return result.to_frame().loss

    fast = losses(1)
    assert len(routes["alone"]) < 60
    np.testing.assert_allclose(fast[::20], losses(20, method="naive"), rtol=1e-7, atol=1e-9)


def test_knots_may_stand_still_for_a_stretch():
    data = awkward("gaussian", 260).assign(x=lambda d: d.a.where(d.index < 150, d.a.round()))
    assert_auto_is_naive(data, "y ~ bs(x, 4)", folds=RollingOrigin(120))


def test_short_windows_move_their_knots_too_far():
    data = awkward("gaussian", 130).assign(y=lambda d: np.sin(3 * d.a) + d.y / 10)
    assert_auto_is_naive(data, "y ~ ns(a, 4)", folds=RollingOrigin(60, window=60))
