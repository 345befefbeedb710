"""Paths against stored values of converged cv.glmnet, which tests/r/penalties.R writes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from cvglm import compare_penalties

STORED = json.loads((Path(__file__).parent / "r/penalties.json").read_text())
NUMERIC = "Income + Limit + Rating + Cards + Age"
RISKS = "low ~ factor(race) + age + lwt + smoke + ht"
CLAIMS = "Claims ~ Group + Age + offset(log(Holders))"
PRODUCTS = "mpg ~ (cyl + disp + hp + drat + wt + qsec + gear + carb)^2"
UNSTANDARDISED = {"l1_ratio": 0.5, "standardize": False, "cost": "mae"}
CASES = {
    "lasso": ("credit", f"Balance ~ Region + {NUMERIC}", "gaussian", 10, {}),
    "ridge": ("credit", f"Balance ~ {NUMERIC}", "gaussian", 400, {"l1_ratio": 0}),
    "unstandardised": ("credit", f"Balance ~ {NUMERIC}", "gaussian", 5, UNSTANDARDISED),
    "no_intercept": ("credit", f"Balance ~ 0 + {NUMERIC}", "gaussian", 5, {"l1_ratio": 0.5}),
    "logistic": ("birthwt", RISKS, "binomial", 189, {"l1_ratio": 0.8, "cost": "deviance"}),
    "poisson": ("claims", CLAIMS, "poisson", 7, {"l1_ratio": 0.5, "cost": "deviance"}),
    "wide": ("mtcars", PRODUCTS, "gaussian", 4, {}),
}


def path_of(name, **more):
    file, formula, family, K, options = CASES[name]
    data = pd.read_csv(f"data/{file}.csv")
    return compare_penalties(
        data, formula, family, folds=np.arange(len(data)) % K, **options, **more
    )


@pytest.mark.parametrize("name", CASES)
def test_the_default_path_is_glmnets(name):
    path, theirs = path_of(name, adjust=False), STORED[name]
    assert_allclose(path.table.index, theirs["lambda"], rtol=1e-7)
    assert_allclose(path.table.raw, theirs["raw"], rtol=1e-6)
    assert_allclose(path.table.se, theirs["se"], rtol=1e-6)
    assert_allclose([path.best, path.best_1se], [theirs["best"], theirs["best_1se"]], rtol=1e-7)
    coefficients = theirs["coefficients"][name == "no_intercept" :]
    assert_allclose(path.coefficients.loc[path.best_1se], coefficients, rtol=1e-6)
    assert_allclose(path.results[path.best_1se].fit.params, coefficients, rtol=1e-6)


@pytest.mark.parametrize("name", ["lasso", "unstandardised", "no_intercept", "poisson", "wide"])
def test_so_is_the_naive_one(name):
    theirs = STORED[name]
    path = path_of(name, lambdas=theirs["lambda"][3::20], method="naive")
    assert_allclose(path.table.raw, theirs["raw"][3::20], rtol=1e-6)
