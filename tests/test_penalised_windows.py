"""Under a penalty, how a factor is coded does not depend on which levels a split's rows have."""

import numpy as np
import pandas as pd
import patsy
import pytest

from cvglm import RollingOrigin, cv_glm


@pytest.mark.parametrize("term", ["factor(year)", "season:weight"])
def test_a_window_with_two_of_the_levels_is_coded_as_all_rows_are(auto, term):
    data = auto[:90].assign(season=auto.year.astype(str) + "s", weight=auto.weight / 1000)
    windows = RollingOrigin(20, horizon=5, window=20)
    pairs = [(np.arange(t - 20, t), np.arange(t, t + 5)) for t in range(20, 90, 5)]
    formula = f"mpg ~ weight + {term}"
    expected = []
    for train, test in pairs:  # all rows stay in the design, and only the window has weight
        weights = np.isin(data.index, train) * 1.0
        fit = cv_glm(data, formula, K=2, seed=1, weights=weights, ridge=1)
        expected += fit.predict(data.iloc[test]).tolist()
    for method in ("auto", "naive"):
        result = cv_glm(data, formula, folds=windows, ridge=1, method=method)
        np.testing.assert_allclose(result.predictions, expected)
        np.testing.assert_allclose(result.fold_fit(4).predict(data[35:40]), expected[15:20])


@pytest.mark.parametrize("contrast", ["Treatment(2)", "Treatment", "Sum", "Poly"])
def test_a_contrast_keeps_its_levels_in_a_window_that_lacks_one(contrast):
    rng = np.random.default_rng(0)
    levels = np.r_[rng.choice(list("abcd"), 20), rng.choice(list("bcd"), 40)]
    data = pd.DataFrame({"f": levels, "y": rng.normal(size=60) + (levels == "c")})
    formula, folds = f"y ~ C(f, {contrast})", RollingOrigin(20, window=20)
    X = np.asarray(patsy.dmatrix(formula[4:], data))
    last = np.linalg.solve(
        X[39:59].T @ X[39:59] + np.diag([0, 2, 2, 2]), X[39:59].T @ data.y[39:59]
    )
    for method in ("auto", "naive"):
        result = cv_glm(data, formula, folds=folds, ridge=2, method=method)
        assert result.predictions[59] == pytest.approx(X[59] @ last)
