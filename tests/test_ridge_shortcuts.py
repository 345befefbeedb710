"""Ridge where each split has its own scaling, and ridge with more columns than rows."""

import numpy as np
import pandas as pd
import pytest
from awkward_problems import assert_rows_are_naive, awkward
from problems import assert_auto_is_naive, assert_same, quietly

from cvglm import Holdout, cv_glm


def assert_few_refits(routes, data, *arguments, most=0, **options):
    result = quietly(cv_glm, data, *arguments, **options)
    assert len(routes["alone"]) <= most
    assert_same(result, quietly(cv_glm, data, *arguments, **options, method="naive"))


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("scale(a) + b", "binomial", {"cost": "misclass"}),
        ("poly(a, 3) + scale(b)", "gaussian", {"cost": "nll", "weights": "w"}),
        ("scale(a) * g", "poisson", {"groups": "team"}),
        ("scale(a) * poly(b, 2) * w", "gaussian", {}),
        ("scale(a) * I(b > 0)", "Gamma(link=log)", {"offset": "o"}),
    ],
)
def test_each_folds_scaling_changes_only_its_penalty(formula, family, options, routes):
    data = awkward(family, 90)
    assert_few_refits(routes, data, f"y ~ {formula}", family, most=4, ridge=3, **options)


@pytest.mark.parametrize(
    "formula",
    [
        "scale(a) - 1",
        "scale(a):b",
        "g / scale(a)",
        "scale(a, center=FALSE)",
        "scale(a, ddof=0)",
        "scale(a - median(a))^2 + poly(a, b, degree=2)",
        "scale(far)",
        "scale(once)",
    ],
)
def test_other_scalings_are_learned_again(formula):
    data = awkward("gaussian", 40).assign(once=np.arange(40) == 3)
    data = data.assign(far=data.a + 1e7 * data.once, once=data.once * 1.0)
    assert_auto_is_naive(data, f"y ~ {formula}", ridge=30)


@pytest.mark.parametrize("formula", ["y ~ scale(a) + g", "y ~ scale(a) * g"])
def test_scaling_on_many_rows(formula):
    data = awkward("poisson", 5000, levels=(100, 50, 1))
    rows = [0, data.a.argmax(), (data.g == "level 2").argmax()]
    assert_rows_are_naive(data, rows, formula, "poisson", ridge=500)


def wide(family, n=16, p=40):
    data = pd.DataFrame(np.random.default_rng(0).normal(3, 1, (n, p))).add_prefix("x")
    formula = "y ~ " + " + ".join(data)
    return data.join(awkward(family, n, w=0)[["y", "w", "o"]]), formula


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(
    ("ending", "options"),
    [
        ("", {}),
        (" - 1", {"weights": "w", "offset": "o"}),
        ("", {"K": 4, "seed": 1, "weights": "w"}),
        ("", {"folds": Holdout(10), "repeats": 3, "seed": 1}),
    ],
)
def test_more_columns_than_rows_need_no_refit(family, ending, options, routes):
    data, formula = wide(family)
    assert_few_refits(routes, data, formula + ending, family, ridge=1e-3, **options)


def test_wide_fits_predict_new_rows():
    data, formula = wide("gaussian")
    fast, naive = (
        cv_glm(data, formula, ridge=1e-3, method=method).predict(data.head(3) * 1.1, interval=0.7)
        for method in ("auto", "naive")
    )
    np.testing.assert_allclose(fast, naive, rtol=1e-7)
