"""Penalised fits against their optimality conditions, and the shortcuts against the naive loop."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from penalty_problems import CASES, X, awkward, simulated
from sklearn.model_selection import ShuffleSplit

from cvglm import Holdout, Penalty, RollingOrigin, compare_penalties, cv_glm
from cvglm._glm.penalised import expansion, homotopy, slots
from cvglm._glm.penalised.hessians import MatrixHessians
from cvglm._validation import path as path_module

pytestmark = pytest.mark.filterwarnings("ignore::cvglm.CVGLMWarning")
LAMBDAS = [0.2, 0.05, 0.004]
SLOW_TO_REFIT = {"kept separation", "log binomial"}


def assert_as_naive(data, formula, family, lambdas=LAMBDAS, **options):
    fast = compare_penalties(data, formula, family, lambdas=lambdas, **options)
    naive = compare_penalties(data, formula, family, lambdas=lambdas, method="naive", **options)
    assert_allclose(fast.raw, naive.raw, rtol=1e-7)
    for lam, theirs in naive.results.items():
        ours = fast.results[lam]
        assert_allclose(ours.predictions, theirs.predictions, rtol=1e-7, atol=1e-8)
        assert_allclose(ours.delta, theirs.delta, rtol=1e-7)
    assert (fast.best, fast.best_1se) == (naive.best, naive.best_1se)
    return fast


@pytest.mark.parametrize("name", CASES)
def test_k_fold_is_the_naive_loop(name):
    formula, family, options = CASES[name]
    fast = assert_as_naive(awkward(), formula, family, K=4, seed=1, **options)
    params = fast.results[LAMBDAS[1]].fit.params
    assert_allclose(fast.coefficients.loc[LAMBDAS[1], params.index], params, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("name", sorted(CASES.keys() - SLOW_TO_REFIT))
def test_leave_one_out_is_the_naive_loop(name):
    formula, family, options = CASES[name]
    assert_as_naive(awkward()[:36], formula, family, lambdas=[0.03], **options)


SPLITS = {
    "holdout": {"folds": Holdout(0.6), "repeats": 2, "seed": 1},
    "rolling": {"folds": RollingOrigin(24, 6)},
    "sliding": {"folds": RollingOrigin(24, 6, window=20)},
    "groups": {"groups": "balanced"},
    "repeats": {"K": 3, "repeats": 2, "seed": 1, "strata": "yes"},
    "shuffled": {"folds": ShuffleSplit(3, test_size=9, train_size=30, random_state=0)},
    "repeated rows": {"folds": [(np.arange(50) % 30, np.arange(30, 48))]},
}


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize(
    "model", [("yes ~ x0 + x1 + g", "binomial"), ("y ~ ns(x0, 2)", "gaussian")]
)
def test_every_kind_of_split(split, model):
    assert_as_naive(awkward(), *model, lambdas=[0.1, 0.01], **SPLITS[split])


@pytest.mark.parametrize(
    "cost", ["rmse", "mae", "misclass", "auc", "nll", "r2", "f1", lambda y, p: np.ptp(y - p)]
)
def test_every_kind_of_metric(cost):
    options = {"K": 3, "seed": 1, "cost": cost, "score_weights": "w"}
    assert_as_naive(awkward(), "yes ~ x0 + x1 + g", "binomial", lambdas=[0.05, 0.01], **options)


def test_pairs_are_ranked_as_by_refits():
    data = awkward()[:20]
    assert_as_naive(data, "yes ~ x0 + x1 + rare", "binomial", lambdas=[1, 0.06], cost="auc")
    grouped = "cbind(count, yes + 1) ~ x0 + x1"  # a row's successes meet its own failures
    assert_as_naive(data[:8], grouped, "binomial", lambdas=[0.02], cost="auc")


@pytest.mark.parametrize("family, formula", [("gaussian", "y"), ("binomial", "yes")])
@pytest.mark.parametrize("options", [{}, {"weights": "w", "cost": "deviance"}, {"weights": "w"}])
def test_large_folds(family, formula, options):
    data = simulated(2400)
    assert_as_naive(data, f"{formula} ~ {X}", family, [0.05, 0.04], K=11, seed=1, **options)


def test_a_large_factor_and_knots_that_folds_share(routes):
    data = simulated(600).assign(cell=lambda d: d.index % 47, age=lambda d: d.index % 5)
    formula = "count ~ factor(cell) + ns(age, 2) + x0"
    path = compare_penalties(data, formula, "poisson", 4, 0.5, [0.05, 0.01], seed=1)
    assert [len(own.design.which) for own in path._ranking.path.parts[0]] == [4]
    assert not routes["alone"]
    assert_as_naive(data, formula, "poisson", [0.05, 0.01], K=4, seed=1, l1_ratio=0.5)


def test_an_almost_perfect_fit_keeps_the_digits_of_its_error():
    data = simulated(900).assign(y=lambda d: d.x0 + d.x1 + 1e-6 * d.o)
    assert_as_naive(data, "y ~ x0 + x1", "gaussian", [1e-7], K=3, seed=1)


@pytest.mark.parametrize("n, takes_passes", [(1500, True), (12_000, False)])
def test_many_rows_need_no_pass_for_each_fold(n, takes_passes, monkeypatch, routes):
    passes, exact = [], expansion.Neighbourhood.exact

    def counted(near, rows, *others):
        passes.extend(rows)
        return exact(near, rows, *others)

    monkeypatch.setattr(expansion.Neighbourhood, "exact", counted)
    data, penalty = simulated(n), Penalty(0.004, 0.8)
    result = cv_glm(data, f"yes ~ {X} + g", "binomial", penalty=penalty)
    assert (len(passes) > n / 20) == takes_passes
    assert not routes["alone"]
    for row in (result.predictions - result.fit.fittedvalues).abs().nlargest(3).index:
        refit = result.fold_fit(row + 1).predict(data.loc[[row]])
        assert result.predictions[row] == pytest.approx(refit[row], abs=2e-8)


def test_a_path_too_large_to_keep_gives_the_same_table(monkeypatch):
    arguments = (awkward(), "yes ~ x0 + rare + poly(x1, 2)", "binomial", 4, 1, LAMBDAS)
    kept = compare_penalties(*arguments, seed=1)
    monkeypatch.setattr(path_module, "_MOST_KEPT", 0)
    read = compare_penalties(*arguments, seed=1)
    assert not any(isinstance(own, path_module.KeptFits) for own in read._ranking.path.parts[0])
    pd.testing.assert_frame_equal(read.table, kept.table, rtol=1e-10)


@pytest.mark.parametrize("name", sorted(CASES.keys() - SLOW_TO_REFIT))
def test_a_fit_meets_the_optimality_conditions(name):
    """From the objective as the manual states it, and statsmodels' own score."""
    formula, family, options = CASES[name]
    shape = {key: options[key] for key in options.keys() & {"l1_ratio", "standardize", "keep"}}
    others = {key: options[key] for key in options.keys() - shape.keys()}
    penalty = Penalty(0.02, **shape)
    fit = cv_glm(awkward(), formula, family, 2, seed=1, penalty=penalty, **others).fit
    model, beta = fit.model, fit.params.to_numpy()
    weights = model.var_weights / model.var_weights.sum()

    def spread(values):
        return np.sqrt(weights @ (values - weights @ values) ** 2)

    residuals = model.endog - (
        awkward().o[fit.fittedvalues.index].to_numpy() if "offset" in others else 0
    )
    s = spread(residuals) if "Intercept" in fit.params else np.sqrt(weights @ residuals**2)
    s = s if family == "gaussian" else 1
    is_free = np.array(
        [name.split("[")[0] in ("Intercept", *penalty.keep) for name in fit.params.index]
    )
    spreads = spread(model.exog) * (np.ptp(model.exog, axis=0) > 0)
    sizes = ~is_free * (spreads if penalty.standardize else 1)
    score = model.score_factor(beta, scale=1) / model.var_weights.sum()
    centres = weights @ model.exog * (spreads > 0) * ("Intercept" in fit.params)
    slopes = score @ (model.exog - centres)
    slopes -= penalty.lam * (1 - penalty.l1_ratio) * sizes**2 * beta / s
    bounds, allowed = penalty.lam * penalty.l1_ratio * sizes, 1e-8 * np.where(spreads, spreads, 1)
    assert np.all(
        np.where(beta != 0, abs(slopes - bounds * np.sign(beta)), abs(slopes) - bounds) < allowed
    )


def test_a_minimum_at_the_edge_is_that_of_a_constrained_search():
    from scipy.optimize import minimize

    data = awkward()
    result = cv_glm(data, "yes ~ x0 + x1", "binomial(link=log)", 2, seed=1, penalty=Penalty(0.01))
    Z = np.column_stack([np.ones(48), ((x := data[["x0", "x1"]]) - x.mean()) / x.std(ddof=0)])

    def objective(beta):
        eta = np.minimum(Z @ beta, -1e-300)
        losses = np.where(data.yes, -eta, -np.log(-np.expm1(eta)))
        return losses.mean() + 0.01 * np.abs(beta[1:]).sum()

    inside = {"type": "ineq", "fun": lambda beta: -Z @ beta}
    found = minimize(objective, [-1, 0.1, -0.1], constraints=inside, tol=1e-14).x
    assert result.fit.fittedvalues.max() > 1 - 1e-7
    ours = np.linalg.lstsq(Z, np.log(result.fit.fittedvalues), rcond=None)[0]
    assert objective(found) - 1e-4 < objective(ours) < objective(found) + 1e-9


def test_dependent_columns_share_as_under_a_vanishing_ridge():
    data = awkward()
    formula = "y ~ x0 + twin + x1 + mirror + balanced + first + second"
    lasso, nearly = (
        cv_glm(data, formula, K=4, seed=1, penalty=Penalty(0.02, mix)) for mix in (1, 1 - 1e-5)
    )
    assert lasso.fit.params["twin"] == pytest.approx(lasso.fit.params["x0"], rel=1e-9)
    assert_allclose(lasso.fit.params, nearly.fit.params, rtol=1e-3, atol=1e-5)
    assert_allclose(lasso.predictions, nearly.predictions, atol=1e-4)


def test_a_new_level_lies_midway_between_two_that_tie():
    data = awkward()
    result = cv_glm(data, "y ~ rare", penalty=Penalty(0.01))
    means = result.fold_fit(10).predict({"rare": ["u", "v"]})
    assert np.ptp(means) > 0.1
    assert result.predictions[9] == pytest.approx(means.mean(), abs=1e-9)


@pytest.mark.parametrize("scale", [1e-170, 1e120])
def test_the_scale_of_a_column_does_not_matter(scale):
    data = simulated()
    usual, scaled = (
        compare_penalties(own, "y ~ x0 + x1", lambdas=[0.1], l1_ratio=0.5).raw
        for own in (data, data.assign(x0=data.x0 * scale))
    )
    assert_allclose(scaled, usual, rtol=1e-8)


def test_an_outlier_that_is_held_out_does_not_spoil_the_others():
    data = simulated()
    data.loc[4, ["x0", "y"]] = 1e8
    assert_as_naive(data, "y ~ x0 + x1", "gaussian", [0.1], l1_ratio=0.5, cost="mae")


def test_a_spread_that_is_lost_beside_the_other_rows_is_found_again():
    data, folds = simulated(), [(range(15), range(15, 20))]
    for name in ("x0", "y"):
        shifted = data.assign(**{name: data[name] + 1e6 * (data.index >= 20)})
        assert_as_naive(shifted, "y ~ x0 + x1", "gaussian", [0.2], l1_ratio=0.5, folds=folds)


def test_a_column_far_from_zero_keeps_the_digits_of_the_adjustment():
    data = simulated().assign(x0=lambda d: d.x0 / d.x0.std() + 1e7)
    assert_as_naive(data, "y ~ x0 + x1", "gaussian", [0.02], K=3, seed=1)


def test_the_homotopy_stops_at_a_column_that_is_almost_a_twin():
    gram, lambdas = np.array([[[1, 1 - 1e-8], [1 - 1e-8, 1]]]), np.array([0.5, 1e-3, 1e-5])
    hessians, slopes = MatrixHessians(np.zeros((1, 2)), gram), np.array([[1, 1 - 1e-4]])
    assert len(list(homotopy.follow_path(hessians, slopes, np.ones((1, 2)), lambdas))) <= 2


def test_the_homotopy_notices_an_inverse_that_is_off(monkeypatch):
    solve = slots.Slots.solve

    def off(own, sides):
        return solve(own, sides) * (1 + 1e-4 * (own.size > 2))

    monkeypatch.setattr(slots.Slots, "solve", off)
    assert_as_naive(simulated(), f"y ~ {X}", "gaussian", K=3, seed=1)


def test_a_fold_with_one_class_or_one_value():
    data = simulated(20).assign(yes=np.arange(20) == 3, y=1.0 * (np.arange(20) == 3))
    assert assert_as_naive(data, "yes ~ x0", "binomial", [0.01]).results[0.01].predictions[3] < 1e-9
    assert_as_naive(data, "y ~ x0", "gaussian", [0.01], l1_ratio=0.5)
