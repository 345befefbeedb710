"""What can be done with a penalised result or a comparison of lambdas, and what is refused."""

import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from penalty_problems import awkward, simulated

from cvglm import (
    CVGLMError,
    CVGLMWarning,
    Penalty,
    Stepwise,
    compare_degrees,
    compare_models,
    compare_penalties,
    cv_glm,
)
from cvglm._cli import main
from cvglm._glm.penalised import path as solver

FORMULA, LAMBDAS = "y ~ x0 + x1 + x3 + g", [0.5, 0.1, 0.01]


@pytest.fixture
def path():
    return compare_penalties(simulated(), FORMULA, K=5, seed=1, lambdas=LAMBDAS[::-1])


def test_a_path_is_a_comparison_of_its_lambdas(path):
    models = {lam: {"formula": FORMULA, "penalty": Penalty(lam)} for lam in LAMBDAS}
    each = compare_models(simulated(), models, K=5, seed=1)
    pd.testing.assert_frame_equal(path.table, each.table.rename_axis("lambda"), rtol=1e-7)
    assert_allclose(path.raw, path.table.raw)
    assert path.table.n_params.tolist() == (path.coefficients != 0).sum(axis=1).tolist()
    assert path.results[0.1].penalty == Penalty(0.1)
    assert 0.1 in path.results and 0.2 not in path.results
    assert each.plot().get_xlabel() == "Lambda"
    plt.close("all")


def test_the_simplest_is_the_largest_lambda_though_a_column_leaves():
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.normal(size=(30, 2)), columns=["a", "b"])
    data = data.assign(c=data.a + data.b + rng.normal(size=30) / 2)
    path = compare_penalties(data.assign(y=data.a + data.b + rng.normal(size=30) / 2), "y ~ .")
    near = path.table[path.table.raw <= path.table.raw.min() + path.table.se[path.best]]
    assert path.best_1se == near.index[0]
    assert near.n_params.iloc[0] > near.n_params.min()


def test_all_lambdas_share_one_solution_also_when_nested(monkeypatch):
    solvers, original = [], solver._PathSolver.__init__
    monkeypatch.setattr(solver._PathSolver, "__init__", lambda *a: solvers.append(original(*a)))
    path = compare_penalties(simulated(), FORMULA)
    assert len(path.table) > 40
    assert len(solvers) == 1
    path.nested(3, seed=1)
    assert len(solvers) == 4


def test_nested_is_the_loop_by_hand(path):
    data, nested = simulated(), path.nested(3, seed=2)
    for fold, pick in nested.picks.items():
        is_out = nested.folds == fold
        inner = compare_penalties(data[~is_out], FORMULA, K=5, seed=1, lambdas=LAMBDAS)
        assert pick == inner.best
        assert_allclose(nested.predictions[is_out], inner.predict(data[is_out]), rtol=1e-8)
    assert_allclose(nested.fit.params, path.coefficients.loc[path.best], rtol=1e-8)


@pytest.mark.parametrize(
    "formula, family",
    [("y ~ x0 + twin + x1 + g", "gaussian"), ("yes ~ poly(x0, 2) + x1", "binomial")],
)
@pytest.mark.parametrize("K", [None, 4])
def test_later_questions_have_the_naive_answers(formula, family, K):
    data, options = awkward()[:32], {"K": K, "seed": K, "penalty": Penalty(0.02)}
    fast, naive = (cv_glm(data, formula, family, method=m, **options) for m in ("auto", "naive"))
    asks = [lambda r: r.ci(), lambda r: r.predict(data[:3], 0.8), lambda r: r.score("nll")]
    if K:
        asks += [lambda r: r.report(), lambda r: r.bootstrap(6, seed=1)]
    for ask in asks:
        assert_allclose(ask(fast), ask(naive), rtol=1e-6, atol=1e-8)


def test_the_interval_at_a_tiny_lambda_is_that_of_the_plain_fit():
    data, formula = simulated(), "y ~ x0 + x1 + x2"
    plain, penalised = (cv_glm(data, formula, penalty=own) for own in (None, Penalty(1e-10, 0.5)))
    assert_allclose(penalised.ci(), plain.ci(), rtol=1e-6)


def test_ridge_is_a_penalty_on_another_scale():
    data, formula = simulated(), f"yes ~ {' + '.join(f'x0:x{k}' for k in range(1, 5))} + g"
    ridge = cv_glm(data, formula, "binomial", ridge=2)
    penalty = cv_glm(data, formula, "binomial", penalty=Penalty(2 / 59, 0, standardize=False))
    assert_allclose(penalty.predictions, ridge.predictions, atol=1e-7)


def test_the_manuals_translation_from_scikit_learn():
    from sklearn.linear_model import ElasticNet, LogisticRegression, PoissonRegressor, Ridge

    data = simulated()
    data[["x0", "x1"]] = data[["x0", "x1"]].apply(lambda x: (x - x.mean()) / x.std())
    n, s = len(data), data.y.std(ddof=0)
    mixed = 0.1 * (0.3 + 0.7 * s)
    for response, family, peer, lam, l1_ratio in [
        ("y", "gaussian", Ridge(alpha=5), 5 * s / n, 0),
        ("y", "gaussian", ElasticNet(alpha=0.1, l1_ratio=0.3, tol=1e-12), mixed, 0.03 / mixed),
        ("yes", "binomial", LogisticRegression(C=0.2, tol=1e-10), 1 / (n * 0.2), 0),
        ("count", "poisson", PoissonRegressor(alpha=0.3, tol=1e-10), 0.3, 0),
    ]:
        penalty = Penalty(lam, l1_ratio, standardize=False)
        fit = cv_glm(data, f"{response} ~ x0 + x1", family, 2, seed=1, penalty=penalty).fit
        theirs = peer.fit(data[["x0", "x1"]], data[response]).coef_
        assert_allclose(fit.params[["x0", "x1"]], np.ravel(theirs), rtol=1e-6)


def test_the_fit_has_zeros_and_no_tests(path):
    fit = path.results[0.5].fit
    assert set(fit.params.index) == {"Intercept", "g[a]", "g[b]", "g[c]", "x0", "x1", "x3"}
    assert fit.params["x3"] == 0
    assert fit.df_model + 1 == pytest.approx(np.count_nonzero(fit.params))
    assert "lambda 0.5, lasso" in str(fit.summary())
    for refused in (lambda: fit.pvalues, fit.model.fit):
        with pytest.raises(CVGLMError, match="penal"):
            refused()


def test_a_lambda_of_zero_is_the_plain_fit():
    data = simulated()
    plain, path = cv_glm(data, FORMULA), compare_penalties(data, FORMULA, lambdas=[0, 0.1])
    assert_allclose(cv_glm(data, FORMULA, penalty=Penalty(0)).delta, plain.delta)
    assert path.raw[0] == pytest.approx(plain.delta.raw)
    assert_allclose(path.coefficients.loc[0, ["x0", "x1"]], plain.fit.params[["x0", "x1"]])
    assert path.plot().get_xscale() == "symlog"
    plt.close("all")


def test_other_ways_to_give_the_model():
    data, options = simulated(), {"K": 5, "seed": 1, "penalty": Penalty(0.1)}
    expected = cv_glm(data, FORMULA, **options).delta.raw
    assert cv_glm(None, smf.ols(FORMULA, data).fit(), **options).delta.raw == pytest.approx(
        expected
    )
    chosen = cv_glm(data, FORMULA + " + x4", select=lambda rows: FORMULA, **options)
    assert chosen.delta.raw == pytest.approx(expected)
    degrees = compare_degrees(data, "y ~ poly(x0, {degree}) + x1 + x3 + g", [1, 2], **options)
    assert degrees.table.raw[1] == pytest.approx(expected)


def test_a_new_level_of_a_kept_term_has_no_prediction():
    arguments = {"formula": "y ~ x0 + rare", "keep": "rare", "lambdas": [0.1, 0.01]}
    with pytest.raises(CVGLMError, match="Cannot predict row 9"):
        compare_penalties(awkward(), **arguments)
    fast, naive = (
        compare_penalties(awkward(), unseen="skip", method=m, **arguments)
        for m in ("auto", "naive")
    )
    assert fast.results[0.1].skipped.tolist() == [9]
    assert_allclose(fast.table[["raw", "adjusted"]], naive.table[["raw", "adjusted"]])


def test_separation_by_a_kept_term_is_warned_of():
    with pytest.warns(CVGLMWarning, match="separated"):
        compare_penalties(
            awkward(), "yes ~ x0 + pure", "binomial", 3, 1, [0.1], keep="pure", seed=1
        )


def test_it_survives_pickling_and_workers(path):
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(path)).table, path.table)
    arguments = {"formula": "y ~ poly(x0, 2)", "K": 4, "seed": 1, "repeats": 2, "lambdas": LAMBDAS}
    one, two = (compare_penalties(simulated(), n_jobs=jobs, **arguments) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one.table, two.table)


def test_both_plots(path):
    ax = path.plot()
    counts = [label.get_text() for label in ax.child_axes[0].get_xticklabels()]
    assert ax.get_xscale() == "log"
    assert counts == [str(count - 1) for count in path.table.n_params]
    assert_allclose(ax.lines[0].get_ydata().astype(float), path.raw[::-1])
    ax = path.plot(kind="coefficients")
    largest = ax.get_legend().get_texts()[0].get_text()
    expected = path.coefficients[largest] * simulated()[largest].std(ddof=0)
    assert_allclose(ax.lines[0].get_ydata(), expected)
    plt.close("all")


def test_the_command(capsys, auto, tmp_path):
    start = ["data/auto.csv", "mpg ~ weight + year", "-K", "8", "--seed", "1", "--json"]
    assert main([*start, "--penalty", "0.3", "--l1-ratio", "0.5", "--keep", "year"]) == 0
    expected = cv_glm(auto, start[1], K=8, seed=1, penalty=Penalty(0.3, 0.5, keep="year"))
    assert json.loads(capsys.readouterr().out)["delta"]["raw"] == expected.delta.raw
    plot = ["--plot", str(tmp_path / "paths.png"), "--plot-kind", "coefficients"]
    assert main([*start, "--penalty", "3,0.3", "--no-standardize", *plot]) == 0
    path = compare_penalties(auto, start[1], K=8, seed=1, lambdas=[3, 0.3], standardize=False)
    printed = json.loads(capsys.readouterr().out)["models"]
    assert printed[1]["coefficients"] == path.coefficients.loc[0.3].to_dict()
    assert (tmp_path / "paths.png").exists()
    assert main([*start, "--l1-ratio", "0"]) == 1
    assert "--penalty" in capsys.readouterr().err
    plt.close("all")


ONE = Penalty(0.1)


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda d: Penalty(-1), "lam must be one number"),
        (lambda d: Penalty([1, 2]), "compare_penalties"),
        (lambda d: Penalty(np.nan), "lam must be"),
        (lambda d: Penalty(1, 1.5), "l1_ratio"),
        (lambda d: Penalty(1, standardize="no"), "standardize"),
        (lambda d: Penalty(1, keep=3), "keep"),
        (lambda d: cv_glm(d, FORMULA, penalty=0.1), r"Penalty\(0.1\)"),
        (lambda d: cv_glm(d, FORMULA, penalty=ONE, ridge=1), "l1_ratio"),
        (lambda d: cv_glm(d, FORMULA, penalty=Penalty(1, keep="x9")), "not a term"),
        (lambda d: cv_glm(d, FORMULA, penalty=ONE, select=Stepwise()), "lasso also selects"),
        (lambda d: cv_glm(d, "yes ~ x0", "binomial(link=cauchit)", penalty=ONE), "not convex"),
        (lambda d: cv_glm(d, "count ~ x0", "negbin", penalty=ONE), "Fix theta"),
        (lambda d: compare_penalties(d, FORMULA, lambdas=[]), "lambdas must be"),
        (lambda d: compare_penalties(d, FORMULA, lambdas=0.1), "lambdas must be"),
        (lambda d: compare_penalties(d, FORMULA, lambdas=[1, -1]), "lambdas must be"),
        (lambda d: compare_penalties(d, FORMULA, lambdas=range(10**9)), "at most"),
        (lambda d: compare_penalties(d, "y ~ 1"), "no lambdas"),
        (lambda d: compare_penalties(d, "y ~ x0", keep="x0"), "no lambdas"),
        (lambda d: compare_penalties(d.assign(y=0.1), "y ~ x0"), "no lambdas"),
        (lambda d: compare_penalties(d, FORMULA, lambdas=[1]).plot(kind="roc"), "coefficients"),
        (lambda d: compare_penalties(simulated(9000), "yes ~ x0", "binomial", cost="auc"), "K=10"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(CVGLMError, match=words):
        call(simulated())


def test_a_wide_table_is_read_as_a_narrow_one_is():
    """Past 200 columns the floats are read together, and numbers skip patsy."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(30, 230))).add_prefix("x")
    data = data.assign(whole=np.arange(30), g=list("abc") * 10, single=np.float32(0.1) * data.x0)
    data["y"] = data.x229 + data.whole / 10
    options = {"K": 3, "seed": 1, "lambdas": [0.3, 0.1]}
    path, by_column = (compare_penalties(own, "y ~ .", **options) for own in (data, dict(data)))
    data.loc[:, "x229"] = 0.0
    assert list(path.coefficients)[-6:] == ["x229", "whole", "g[a]", "g[b]", "g[c]", "single"]
    pd.testing.assert_frame_equal(path.table, by_column.table)
    assert_allclose(path.results[0.1].fit.params, by_column.coefficients.loc[0.1], atol=1e-9)
