"""Defaults and edges that must not give a misleading number."""

import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from inspect import signature

import joblib
import numpy as np
import pandas as pd
import pytest
from problems import assert_auto_is_naive, assert_same, quietly, simulate
from sklearn import metrics
from threadpoolctl import threadpool_info, threadpool_limits

import cvglm
from cvglm import CVGLMError, CVGLMWarning, Holdout, RollingOrigin, compare_models, cv_glm
from cvglm._common.workers import Stage
from cvglm._procedures import plain
from cvglm._validation.runner import Runner

MODELS = {"null": "low ~ 1", "good": "low ~ lwt + smoke + ht + factor(race)"}


@pytest.mark.parametrize(
    "cost",
    [
        metrics.roc_auc_score,
        metrics.r2_score,
        metrics.average_precision_score,
        lambda y, p: np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)),
        lambda y, p: np.mean(p[y == 1] > 0.4),
        lambda y, p: 1 - metrics.roc_auc_score(y, p),
        metrics.log_loss,
    ],
)
def test_best_follows_the_direction_of_a_function(birthwt, cost):
    comparison = compare_models(birthwt, MODELS, "binomial", K=5, seed=1, strata="low", cost=cost)
    table = comparison.table
    assert comparison.best == "good"
    assert table["diff"]["null"] == pytest.approx(abs(table.raw["null"] - table.raw["good"]))
    assert (comparison.best_1se == "null") == (table["diff"]["null"] <= table.se["good"])


def test_nested_picks_by_that_direction(birthwt):
    options = {"K": 3, "seed": 1, "strata": "low", "cost": metrics.roc_auc_score}
    assert set(compare_models(birthwt, MODELS, "binomial", **options).nested(3, 1).picks) == {
        "good"
    }


def test_a_function_with_no_direction_cannot_rank(birthwt):
    with pytest.raises(CVGLMError, match="absolute value"):
        compare_models(birthwt, MODELS, "binomial", K=3, seed=1, cost=lambda y, p: np.mean(y - p))
    unsigned = compare_models(birthwt, MODELS, K=3, seed=1, cost=lambda y, p: abs(np.mean(y - p)))
    assert unsigned.best == unsigned.table.raw.idxmin()


def test_nested_uses_the_cost_as_it_was(birthwt):
    power = [2]
    comparison = compare_models(
        birthwt, MODELS, K=3, seed=1, cost=lambda y, p: np.mean(abs(y - p) ** power[0])
    )
    power[0] = 1
    assert comparison.nested(3, 1).delta == pytest.approx(
        compare_models(birthwt, MODELS, K=3, seed=1).nested(3, 1).delta
    )


@pytest.mark.parametrize("name", ["folds", "groups"])
def test_dot_leaves_out_the_column_that_splits(mtcars, name):
    data, options = mtcars[["mpg", "wt"]].assign(part=np.arange(32) % 4), {name: "part"}
    assert_same(cv_glm(data, "mpg ~ .", **options), cv_glm(data, "mpg ~ wt", **options))
    assert compare_models(
        data, ["mpg ~ .", "mpg ~ . + part"], **options
    ).table.n_params.tolist() == [2, 3]


@pytest.mark.parametrize(
    "options",
    [{}, {"K": 4, "seed": 1}, {"folds": Holdout(20), "seed": 1}, {"folds": RollingOrigin(20)}],
)
def test_a_learned_response_uses_its_folds_statistics(mtcars, options):
    centred = assert_auto_is_naive(mtcars, "I(mpg - mean(mpg)) ~ wt", **options)
    plain_result = cv_glm(mtcars, "mpg ~ wt", **options)
    np.testing.assert_allclose(centred.delta, plain_result.delta)
    np.testing.assert_allclose(centred.to_frame().loss, plain_result.to_frame().loss)


def test_a_response_cut_at_its_median(auto):
    frame = assert_auto_is_naive(auto[::6], "I(mpg > median(mpg)) ~ weight", "binomial").to_frame()
    mpg = auto.mpg[::6]
    assert frame.observed.tolist() == [mpg[row] > mpg.drop(row).median() for row in mpg.index]


@pytest.mark.parametrize("family", ["poisson", "negbin", "binomial"])
def test_a_separated_level_has_one_limit(family):
    cost = (lambda y, p: -np.mean(y * np.log(p))) if family == "negbin" else "deviance"
    data = simulate(np.random.default_rng(0), family, 300, levels=(1, 1))
    data.loc[295:, ["y", "a", "g"]] = [
        [0, 2, "z"],
        [0, 1, "z"],
        [0, 0, "z"],
        [0, 0, "z"],
        [1, -2, "z"],
    ]
    result = assert_auto_is_naive(data, "y ~ a + g", family, cost=cost)
    assert result.predictions[299] == pytest.approx(np.finfo(float).eps, rel=1e-6, abs=0)
    share = result.to_frame().loss[299] / result.to_frame().loss.abs().sum()
    with pytest.warns(CVGLMWarning) as caught:
        cv_glm(data, "y ~ a + g", family, cost=cost)
    assert any(f"making up {share:.1%} of the error" in str(own.message) for own in caught)


@pytest.mark.parametrize("method", ["auto", "naive"])
@pytest.mark.parametrize("distance", [3e-9, -3e-9, 2e-11, -2e-11])
def test_a_prediction_near_one_half_is_settled(distance, method):
    n = 400 if method == "auto" else 40  # the moments need many rows
    data = simulate(np.random.default_rng(1), "binomial", n).assign(o=0.0)
    data.loc[0, "y"] = 0
    p = cv_glm(data, "y ~ a", "binomial", folds=[(range(1, n), [0])], method="naive").predictions[0]
    data.loc[0, "o"] = 4 * distance - np.log(p / (1 - p))
    result = cv_glm(data, "y ~ a", "binomial", offset="o", cost="misclass", method=method)
    assert result.to_frame().loss[0] == (distance > 0)
    by_mse = cv_glm(data, "y ~ a", "binomial", offset="o", method=method)
    assert by_mse.score("misclass") == pytest.approx(result.delta.raw, rel=1e-12)


@pytest.mark.parametrize("link", ["logit", "cloglog", "cauchit"])
@pytest.mark.parametrize("half", [3, 25, 400])
def test_a_prediction_of_exactly_one_half_is_right_for_both_classes(link, half):
    # Without one of its successes level a is balanced, and level b is so to begin with.
    y = [1] * (half + 1) + [0] * half + [0, 1] * half
    data, n = pd.DataFrame({"y": y, "g": ["a"] * (2 * half + 1) + ["b"] * 2 * half}), len(y)
    result = cv_glm(data, "y ~ g", f"binomial(link={link})", cost="misclass")
    all_rows = ((half + 1) * 0 + half * half + 2 * half * 2 * half) / n**2
    assert result.delta == pytest.approx((3 * half / n, 4 * half / n - all_rows), rel=1e-12)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"adjust": "False"}, "True or False"),
        ({"progress": "no"}, "True or False"),
        ({"K": 4, "repeats": 10**9}, "at most 100,000"),
        ({"K": 10**400}, "too large"),
        ({"K": 4, "repeats": 10**5000}, "too large"),
        ({"K": 4, "seed": 10**5000}, "seed must be"),
        ({"n_jobs": 10**400}, "n_jobs must be"),
        ({"n_jobs": True}, "n_jobs must be"),
        ({"sead": 1}, "Did you mean 'seed'"),
        ({"context": [1]}, "context must be"),
    ],
)
def test_bad_arguments(mtcars, options, words):
    with pytest.raises(CVGLMError, match=words):
        cv_glm(mtcars, "mpg ~ wt", **options)


def test_running_out_of_memory_is_a_named_error(mtcars, monkeypatch):
    monkeypatch.setattr(plain, "fit_model", lambda *arguments: np.empty(2**57))
    with pytest.raises(CVGLMError, match="not enough memory"):
        cv_glm(mtcars, "mpg ~ wt")


def test_the_multiprocessing_backend(mtcars):
    options = {"K": 4, "seed": 1, "repeats": 3, "cost": lambda y, p: np.mean(abs(y - p))}
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        result = cv_glm(mtcars, "mpg ~ wt", **options)
    assert_same(result, cv_glm(mtcars, "mpg ~ wt", **options))


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pd.DataFrame.convert_dtypes])
def test_calls_from_threads_leave_the_warnings_filters_alone(auto, convert, monkeypatch):
    data, enter = convert(auto), warnings.catch_warnings.__enter__

    def call(k):
        return cv_glm(
            data, f"mpg ~ poly(log(acceleration), {k % 3 + 1}) + C(origin)", "Gamma"
        ).delta

    def enter_and_wait(self):  # gives the other threads the time to overlap with this one
        entered = enter(self)
        time.sleep(0.002)
        return entered

    expected, before = [call(k) for k in range(3)], list(warnings.filters)
    monkeypatch.setattr(warnings.catch_warnings, "__enter__", enter_and_wait)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(call, range(18))) == expected * 6
    assert warnings.filters == before


def test_overlapping_calls_restore_the_blas_threads():
    with threadpool_limits(2):
        before = threadpool_info()
        first, second = (
            Runner(2).map(lambda *_: threading.get_ident(), None, [1, 2], Stage.REPEATS)
            for _ in "ab"
        )
        next(first), next(second)
        list(first), list(second)
        assert threadpool_info() == before


def test_context_replaces_the_callers_names(mtcars):
    power = 3
    expected = cv_glm(mtcars, "mpg ~ I(wt^2)")
    assert_same(cv_glm(mtcars, "mpg ~ I(wt^power)", context={"power": power - 1}), expected)
    assert (
        compare_models(mtcars, ["mpg ~ I(wt^k)"], context={"k": 2}).table.raw.item()
        == expected.delta.raw
    )
    with pytest.raises(CVGLMError, match="'power' is not a column"):
        quietly(cv_glm, mtcars, "mpg ~ I(wt^power)", context={})


def test_help_shows_public_names_and_real_signatures():
    assert {getattr(cvglm, name).__module__ for name in cvglm.__all__} == {"cvglm"}
    options = list(signature(cv_glm).parameters.values())[2:]
    assert list(signature(compare_models).parameters.values())[2:] == options
    assert list(signature(cvglm.compare_degrees).parameters.values())[3:] == options


def test_a_traceback_shows_the_users_frames_and_not_ours(mtcars):
    with pytest.raises(CVGLMError) as caught:
        compare_models(mtcars, ["mpg ~ wt"], cost=lambda y, p: 1 // 0)
    assert len(caught.traceback) == 2
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda d: cvglm.compare_degrees(d, "mpg ~ I(wt^{degree})", range(10**9)), "at most"),
        (lambda d: cv_glm(d, "mpg ~ wt", K=Holdout(9)), "folds=Holdout"),
        (lambda d: cv_glm(d, "mpg ~ wt", folds=Holdout([[1, 2], [3]])), "one value for each"),
        (lambda d: cv_glm(d, "mpg ~ wt").fold_fit([1]), "no fold"),
        (lambda d: cvglm.RRandom(1).sample(10**12), "at most"),
        (lambda d: cvglm.RRandom(1).sample(5.5), "whole number"),
    ],
)
def test_no_raw_exception(mtcars, call, words):
    with pytest.raises(CVGLMError, match=words):
        call(mtcars)
