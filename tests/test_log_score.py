"""The metric "nll": each split's own dispersion, and the comparison of families."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cvglm import CVGLMError, RollingOrigin, compare_models, cv_glm

# Both deltas under leave-one-out, from refits in R with dnbinom, dgamma and the like.
FROM_R = [
    ("quine", "Days ~ Eth + Age", "negbin", None, (3.8009082134, 3.8007357027)),
    ("quine", "Days ~ Eth + Age", "poisson", None, (8.5101834135, 8.5084072964)),
    ("quine", "Days ~ Eth + Age", "negative.binomial(2)", None, (3.8631900158, 3.8629769725)),
    (
        "menarche",
        "cbind(Menarche, Total - Menarche) ~ Age",
        "binomial",
        None,
        (2.2972070248, 2.2954854061),
    ),
    ("mtcars", "mpg ~ wt", "gaussian", "carb", (2.6448692426, 2.6424533423)),
    ("mtcars", "mpg ~ wt", "Gamma", "carb", (2.4889656423, 2.4873068782)),
    ("mtcars", "mpg ~ wt", "inverse.gaussian(link=log)", "carb", (2.8397448552, 2.8338088197)),
]


def by_family(formula, *families):
    return {family: {"formula": formula, "family": family} for family in families}


@pytest.mark.parametrize(("name", "formula", "family", "weights", "expected"), FROM_R)
def test_against_r(name, formula, family, weights, expected):
    call = (pd.read_csv(f"data/{name}.csv"), formula, family)
    assert cv_glm(*call, weights=weights, cost="nll").delta == pytest.approx(expected, rel=1e-7)
    assert cv_glm(*call, weights=weights).score("nll") == pytest.approx(expected[0], rel=1e-7)


@pytest.mark.parametrize("family", ["gaussian", "Gamma(link=log)"])
@pytest.mark.parametrize(
    "options",
    [
        {"weights": np.arange(160) % 4, "score_weights": "year"},
        {"groups": "year", "ridge": 2.0},
        {"folds": RollingOrigin(100, horizon=3, step=2)},
        {"folds": RollingOrigin(100, window=30), "weights": np.arange(160) % 4},
    ],
)
def test_shortcuts_agree_with_refits(auto, family, options):
    call = (auto[:160], "mpg ~ log(weight) + acceleration", family)
    fast, naive = (cv_glm(*call, cost="nll", method=m, **options).delta for m in ("auto", "naive"))
    assert fast == pytest.approx(naive, rel=1e-7, nan_ok=True)


def test_ridge_counts_the_levels_that_a_window_lacks(auto):
    call = (auto[:180], "mpg ~ weight + factor(year)")
    options = {"cost": "nll", "ridge": 1, "folds": RollingOrigin(90, window=80)}
    fast, naive = (cv_glm(*call, method=m, **options).delta.raw for m in ("auto", "naive"))
    assert fast == pytest.approx(naive, rel=1e-7)


def test_an_outlier_leaves_its_own_folds_dispersion_exact(mtcars):
    mtcars.loc[0, "mpg"] = 1e8
    fast, naive = (
        cv_glm(mtcars, "mpg ~ wt", cost="nll", method=m).to_frame().loss for m in ("auto", "naive")
    )
    assert fast.tolist() == pytest.approx(naive.tolist(), rel=1e-7)


def test_nested_splits_are_scored_by_the_family_that_they_picked(mtcars):
    models = by_family("mpg ~ log(wt)", "gaussian", "Gamma(link=log)")
    nested = compare_models(mtcars, models, cost="nll", K=4, seed=2).nested(8, seed=1)
    assert nested.picks.nunique() == 2
    expected = []
    for fold, pick in nested.picks.items():
        fit, own = nested.fold_fit(fold), mtcars[nested.folds == fold]
        mean, phi = fit.predict(own), fit.scale
        laws = stats.norm(mean, phi**0.5), stats.gamma(1 / phi, scale=phi * mean)
        expected.extend(-laws[pick != "gaussian"].logpdf(own.mpg))
    assert nested.delta.raw == pytest.approx(np.mean(expected))


def test_overdispersed_counts_prefer_the_negative_binomial(quine):
    models = by_family("Days ~ Eth + Age", "poisson", "negbin")
    assert compare_models(quine, models, cost="nll").best == "negbin"
    for cost in ("deviance", "d2"):
        with pytest.raises(CVGLMError, match="cost='nll'"):
            compare_models(quine, models, cost=cost)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (by_family("carb ~ wt", "poisson", "gaussian"), "gaussian family gives a density"),
        (
            by_family("carb ~ wt", "poisson", "quasipoisson"),
            "quasipoisson family has no likelihood",
        ),
        (by_family("carb ~ wt", "tweedie(1.5, 0)"), "closed form"),
        (by_family("mpg ~ wt", "poisson"), "whole counts"),
        (by_family("mpg / 50 ~ wt", "binomial"), "whole numbers of successes"),
        ({0: "mpg ~ wt", 1: {"formula": "mpg ~ wt", "weights": "am"}}, "rows that have weight"),
        ({0: {"formula": "mpg ~ factor(model)", "ridge": 1}}, "no dispersion"),
    ],
)
def test_refusals(mtcars, models, message):
    with pytest.raises(CVGLMError, match=message):
        compare_models(mtcars.assign(model=range(32)), models, cost="nll")


def test_a_nested_result_cannot_mix_a_density_with_a_probability(mtcars):
    models = by_family("carb ~ hp", "poisson", "gaussian")
    nested = compare_models(mtcars, models, K=4, seed=1).nested(4, seed=1)
    assert "nll" not in nested.report().index
    with pytest.raises(CVGLMError, match="density"):
        nested.score("nll")
