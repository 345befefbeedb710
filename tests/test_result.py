import pickle

import numpy as np
import pytest
from sklearn import metrics

from cvglm import CVGLMError, cv_glm


def test_scores_pool_the_predictions(birthwt):
    result = cv_glm(birthwt, "low ~ age + lwt + smoke", "binomial", K=5, seed=1, strata="low")
    y, p = birthwt.low, result.predictions
    by_fold = [
        metrics.roc_auc_score(y[result.folds == k], p[result.folds == k]) for k in range(1, 6)
    ]
    expected = {
        "mse": metrics.mean_squared_error(y, p),
        "rmse": metrics.mean_squared_error(y, p) ** 0.5,
        "mae": metrics.mean_absolute_error(y, p),
        "r2": metrics.r2_score(y, p),
        "accuracy": metrics.accuracy_score(y, p > 0.5),
        "logloss": metrics.log_loss(y, p),
        "deviance": 2 * metrics.log_loss(y, p),
        "auc": np.mean(by_fold),
        metrics.brier_score_loss: metrics.mean_squared_error(y, p),
    }
    assert {name: result.score(name) for name in expected} == pytest.approx(expected)


def test_auc_is_half_without_predictors(birthwt):
    assert cv_glm(birthwt, "low ~ 1", "binomial", K=3, seed=1).score("auc") == 0.5


def test_only_the_deviance_is_weighted(auto):
    result = cv_glm(auto, "mpg ~ weight", weights="cylinders", cost="deviance")
    squares = (auto.mpg - result.predictions) ** 2
    assert result.delta.raw == pytest.approx((auto.cylinders * squares).mean())
    assert result.score("mse") == pytest.approx(squares.mean())


def test_frame_standard_error_and_interval(auto):
    result = cv_glm(auto, "mpg ~ weight", K=8, seed=1)
    frame = result.to_frame()
    assert list(frame) == ["fold", "observed", "prediction", "loss"]
    np.testing.assert_allclose(frame.loss, (auto.mpg - result.predictions) ** 2)
    assert result.se == pytest.approx(frame.loss.sem())
    low, high = result.ci(0.9)
    assert (
        low
        < result.delta.raw - 1.6448536 * result.se
        < result.delta.raw + 1.6448536 * result.se
        < high
    )
    root = cv_glm(auto, "mpg ~ weight", K=8, seed=1, cost="rmse")
    assert root.delta == pytest.approx(np.sqrt(result.delta))
    assert root.se == pytest.approx(result.se / (2 * root.delta.raw))
    with pytest.raises(CVGLMError, match="level"):
        result.ci(95)


def test_adjust_false_skips_the_calls_on_all_rows(auto):
    sizes = []
    result = cv_glm(
        auto, "mpg ~ weight", K=4, seed=1, adjust=False, cost=lambda y, p: sizes.append(len(y)) or 1
    )
    assert np.isnan(result.delta.adjusted)
    assert sizes.count(392) <= 1


def test_result_is_frozen_and_pickles_with_lambdas(mtcars):
    square = lambda x: x * x  # noqa: E731, F841 (the formula sees it)
    result = cv_glm(
        mtcars, "mpg ~ square(wt) + np.log(hp) + sqrt(disp)", cost=lambda y, p: np.mean(y - p)
    )
    copy = pickle.loads(pickle.dumps(result))
    assert copy.delta == result.delta
    assert copy.fold_fit(1).params.equals(result.fold_fit(1).params)
    with pytest.raises(AttributeError):
        result.delta = (0, 0)


def test_display_escapes_users_text(birthwt):
    data = birthwt.assign(**{"<b>y": np.where(birthwt.low, "<script>", "-$a$")})
    result = cv_glm(data, "`<b>y` ~ age", "binomial")
    assert "<script>" in repr(result)
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<b>" not in result._repr_html_()
