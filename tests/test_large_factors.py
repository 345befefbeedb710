"""A design that keeps a factor as codes gives what the dense one gives, and what refits give."""

import cloudpickle as pickle
import numpy as np
import pandas as pd
import pytest
from coded_problems import designs, factor_data, run

from cvglm import CVGLMError, Holdout, RollingOrigin, compare_models, cv_glm
from cvglm._common.workers import Workers
from cvglm._formula.coding import Coding
from cvglm._glm.linalg import gram


def assert_close(ours, theirs, tolerance=1e-7):
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def assert_same(ours, theirs):
    assert_close(ours.predictions, theirs.predictions)
    np.testing.assert_allclose(ours.delta, theirs.delta, rtol=1e-7)
    assert (ours.aliased, ours.n_params) == (theirs.aliased, theirs.n_params)
    statuses = [own._validation.runs[0].statuses for own in (ours, theirs)]
    np.testing.assert_array_equal(*statuses)


def both(ask, *arguments, **options):
    """What ``ask`` makes of the coded result, and of the dense one."""
    answers = []
    for coded in (True, False):
        result = run(*arguments, coded=coded, **options)
        with designs(coded=coded):
            answers.append(ask(result))
    return answers


@pytest.mark.parametrize("ridge", [0, 1])
@pytest.mark.parametrize(
    "terms",
    ["f + g + x", "0 + f:g", "x + f:poly(z, 2) + g", "two * f", "C(f, Treatment(3)) + C(g, Sum)"],
)
def test_a_coded_matrix_acts_as_the_dense_one(terms, ridge):
    data = factor_data("gaussian", 400, levels=12, others=9, power=0)
    model = run(data, f"y ~ {terms}", K=2, ridge=ridge, unseen="skip", seed=1)._model
    with designs(coded=True):
        X, dense = model.problem(may_code=True)[0].X, model.problem()[0].X
    if "Treatment" in terms and ridge:  # a new level would need the mean of each column
        assert isinstance(X, np.ndarray)
        return
    rng = np.random.default_rng(0)
    beta, values = rng.normal(size=(dense.shape[1], 3)), rng.normal(size=(len(dense), 3))
    assert_close(X.take_columns(np.arange(X.shape[1])), dense, 1e-12)
    assert_close(X.sparse().toarray(), dense, 1e-12)
    for columns in (0, slice(None)):
        assert_close(X[5:90] @ beta[:, columns], dense[5:90] @ beta[:, columns], 1e-12)
        assert_close(X.T @ values[:, columns], dense.T @ values[:, columns], 1e-12)
    assert_close(abs(X[data.two.to_numpy()]) @ beta, abs(dense[data.two]) @ beta, 1e-12)
    products = gram(X, values[:, 0]) @ np.eye(len(beta))
    assert_close(products, gram(dense[:, X.order], values[:, 0]), 1e-11)


SPLITS = {
    "K": {"K": 4, "seed": 1},
    "holdout": {"folds": Holdout(0.7), "repeats": 2, "seed": 1},
    "rolling": {"folds": RollingOrigin(150, horizon=50, window=140)},
    "one row": {},
}
MODELS = [
    ("gaussian", "f + g + x", {"cost": "mae"}),
    ("gaussian", "region + f + size + x", {"weights": "w", "cost": "nll"}),
    ("poisson", "f + g + x", {"ridge": 1, "offset": "o", "weights": "w"}),
    ("poisson", "f + g + year + I(year^2)", {"cost": "deviance"}),
    ("poisson", "0 + f", {"cost": "mae"}),
    ("binomial", "f + x + I(2 * x)", {"cost": "misclass"}),
    ("binomial(link=probit)", "f * two + z", {"ridge": 0.1, "cost": "logloss"}),
    ("Gamma", "size + f + region", {"cost": "nll", "weights": "w"}),
    ("inverse.gaussian(link=log)", "f:x + g", {"ridge": 2, "offset": "o"}),
    ("tweedie(1.5)", "f + ns(x, 2)", {"ridge": 1}),
    ("negbin", "f + x", {"cost": "nll", "weights": "w"}),
]


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize(("family", "terms", "options"), MODELS)
def test_codes_give_what_dummies_give(family, terms, options, split):
    data = factor_data(family, 300, levels=25, seed=len(terms))
    arguments, options = (data, f"y ~ {terms}", family), {**options, **SPLITS[split]}
    coded = run(*arguments, **options, unseen="skip")
    assert_same(coded, run(*arguments, **options, unseen="skip", coded=False))
    if split == "K":
        assert_same(coded, run(*arguments, **options, unseen="skip", method="naive"))


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("poisson", {"ridge": 1}),
        ("binomial", {"cost": "deviance"}),
        ("negbin", {"K": 3, "seed": 1}),
    ],
)
def test_the_shortcuts_give_what_refits_give(family, options):
    arguments = (factor_data(family, 100, levels=12, seed=3), "y ~ f + x", family)
    options = {**options, "unseen": "skip"}
    assert_same(run(*arguments, **options), run(*arguments, **options, method="naive"))


@pytest.mark.filterwarnings("ignore:.gini. depends only on ranks")
def test_a_factor_of_many_levels_is_never_made_dense(monkeypatch):
    data = factor_data("poisson", 2000, levels=200)
    build = Coding.build

    def only_some_columns(self, values, n, columns=None):
        assert columns is not None
        return build(self, values, n, columns)

    monkeypatch.setattr(Coding, "build", only_some_columns)
    for K in (5, None):
        result = cv_glm(data, "y ~ f + g + x", "poisson", K, ridge=1)
        low, high = result.ci()
        assert low < result.delta.raw < high
        assert result.report().notna().all(axis=None)
        assert result.predict(data[:5], interval=0.8).notna().all(axis=None)
        assert result.bootstrap(3, seed=1).notna().all(axis=None)
        assert "ridge" in str(pickle.loads(pickle.dumps(result)))


def test_more_levels_than_a_dense_design_may_have():
    rows = np.arange(36_000)
    data = pd.DataFrame({"y": np.sin(rows), "f": pd.Categorical(rows % 12_000)})
    result = cv_glm(data, "y ~ f")
    assert result.n_params == 12_000
    assert_close(result.predictions, (data.y.groupby(rows % 12_000).transform("sum") - data.y) / 2)
    with pytest.raises(CVGLMError, match="too large.*f has 11,999"):
        result.fit.summary()


@pytest.mark.parametrize(
    ("terms", "words"), [("f + g", "Besides the widest factor"), ("f:g", "one for each row")]
)
def test_the_limits_on_a_coded_design(terms, words):
    rows = np.arange(36_000)
    data = {"y": rows * 1.0, "f": pd.Categorical(rows % 12_000), "g": pd.Categorical(rows // 3)}
    with pytest.raises(CVGLMError, match=words):
        cv_glm(data, f"y ~ {terms}", ridge=1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"groups": "year"},
        {"folds": Holdout(0.7), "repeats": 3, "seed": 1},
    ],
)
def test_intervals(options):
    data = factor_data("poisson")
    assert_close(
        *both(lambda r: r.ci(), data, "y ~ f + g + x", "poisson", ridge=1, **options), 1e-6
    )


def test_the_interval_of_a_function_of_whole_folds():
    """Its slopes are differences along each coordinate, and so depend a little on the basis."""
    options = {"K": 5, "seed": 1, "ridge": 1, "cost": lambda y, mean: np.mean((y - mean) ** 2)}
    assert_close(*both(lambda r: r.ci(), factor_data("gaussian"), "y ~ f + x", **options), 3e-3)


@pytest.mark.parametrize("options", [{}, {"groups": "year"}])
def test_a_coded_model_is_compared_with_a_dense_one(options):
    data, tables = factor_data("Gamma"), []
    formulas = ["y ~ x", "y ~ f + x", "y ~ g + x"]
    for coded in (True, False):
        with designs(coded=coded):
            table = compare_models(data, formulas, "Gamma(link=log)", ridge=1, **options).table
            tables.append(table[["diff", "diff_se", "diff_low", "diff_high"]])
    assert_close(*tables, 1e-6)


@pytest.mark.filterwarnings("ignore::cvglm.CVGLMWarning")
@pytest.mark.parametrize("K", [5, None])
@pytest.mark.parametrize(("family", "ridge"), [("poisson", 0), ("negbin", 1), ("gaussian", 0)])
def test_new_rows(family, ridge, K):
    data = factor_data(family, levels=40)
    new = data[:60].assign(x=lambda own: own.x.mask(own.index == 3) + 1)
    new.loc[5, "f"] = "a new level" if ridge else None

    def ask(result):
        return result.predict(new, interval=0.8)

    options = {"ridge": ridge, "K": K, "seed": K, "unseen": "skip"}
    coded, dense = both(ask, data, "y ~ f + g + x", family, **options)
    assert coded.prediction.isna().sum() == 2 - ridge
    assert_close(coded, dense)


@pytest.mark.parametrize("terms", ["poly(x, 2)", "year + I(year^2)", "scale(x) + ns(z, 2)"])
def test_new_rows_get_the_columns_that_each_split_was_fitted_on(terms):
    data = factor_data("gaussian", power=0)
    limits = both(
        lambda r: r.predict(data[:9], interval=0.8), data, f"y ~ f + {terms}", K=4, seed=1
    )
    assert_close(*limits)


def test_a_row_that_the_fit_leaves_open_is_refused():
    data = factor_data("gaussian")
    result = run(data, "y ~ f + size", K=3, seed=1, unseen="skip")
    with designs(coded=True), pytest.raises(CVGLMError, match="aliased"):
        result.predict(data[:3].assign(size=9.0))


@pytest.mark.filterwarnings("ignore::cvglm.CVGLMWarning")
@pytest.mark.parametrize(("family", "ridge"), [("Gamma(link=log)", 1), ("poisson", 0)])
def test_the_bootstrap(family, ridge):
    options = {"ridge": ridge, "K": 3, "seed": 1, "unseen": "skip"}
    data = factor_data(family, levels=30)
    assert_close(*both(lambda r: r.bootstrap(6, seed=1), data, "y ~ f + x", family, **options))


def test_an_unseen_level_is_named():
    data = factor_data("gaussian")
    data.loc[7, "f"] = "alone"
    for options in ({}, {"folds": Holdout(np.arange(300) > 20)}):
        with pytest.raises(CVGLMError, match="f is 'alone'"):
            run(data[data.f.duplicated(keep=False) | (data.index == 7)], "y ~ f + x", **options)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_a_column_too_extreme_to_square(size):
    data = factor_data("gaussian", power=0)
    plain = run(data, "y ~ f + x", K=3, seed=1)
    assert_same(run(data.assign(x=data.x * size), "y ~ f + x", K=3, seed=1), plain)


@pytest.mark.parametrize("K", [4, None])
def test_the_shortcut_can_be_sent_to_a_worker(K):
    result = run(factor_data("poisson"), "y ~ f + g + x", "poisson", K, ridge=1, seed=K)
    procedure, splits = result._validation.procedure, result._validation.draw.repeats[0]
    with designs(coded=True):
        shortcut = procedure.shortcut(procedure.fit_all_rows(splits), splits)
    shortcut = pickle.loads(pickle.dumps(shortcut))
    for batch in shortcut.solve(splits, np.arange(splits.count), Workers(), is_precise=False):
        entries, _, eta = pickle.loads(pickle.dumps(batch)).held_out(splits)
        assert_close(np.exp(eta), result.predictions[entries])
