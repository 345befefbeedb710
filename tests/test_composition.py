"""Splits, procedures, metrics, families, weights and missing values, crossed at random.

Each combination gives the naive method's answer, or both methods refuse it by name.
"""

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from selection_problems import simulate
from sklearn.model_selection import ShuffleSplit

from cvglm import (
    BestSubset,
    CVGLMError,
    Holdout,
    Penalty,
    RollingOrigin,
    Stepwise,
    compare_models,
    compare_penalties,
    compare_sizes,
    cv_glm,
)

pytestmark = pytest.mark.filterwarnings("ignore::cvglm.CVGLMWarning")

FAMILIES = ["gaussian", "binomial", "poisson", "Gamma(link=log)", "binomial(link=probit)"]
FAMILIES += ["binomial", "quasipoisson", "negative.binomial(3)", "negbin"]
FORMULAS = ["y ~ a + b + g", "y ~ ns(a, 2) + b + h", "y ~ scale(a) * h + b"]
FORMULAS += ["y ~ ifelse(is.na(a), median(a, na.rm=TRUE), a) + b + h"]
COSTS = ["mse", "mae", "rmse", "deviance", "nll", "r2", "d2", "gini"]
BINARY_COSTS = ["logloss", "misclass", "auc", "f1", "brier"]


def stronger(train):
    return "y ~ " + train[["b", "c"]].corrwith(train.y).abs().idxmax()


def largest_error(y, predictions):
    return np.abs(y - predictions).max()


def with_option(**option):
    return lambda *arguments, **options: cv_glm(*arguments, **options, **option)


def best_of(data, formula, family, **options):
    models = {"all": formula, "some": {"formula": formula, "penalty": Penalty(0.05)}}
    return compare_models(data, models, family, **options).nested(2, seed=1)


def best_size(*arguments, **options):
    sizes = compare_sizes(*arguments, search="forward", sizes=[1, 2], **options)
    return sizes.results[sizes.best]


def best_lambda(*arguments, **options):
    path = compare_penalties(*arguments, lambdas=[0.1, 0.02], l1_ratio=0.8, **options)
    return path.results[path.best]


PROCEDURES = {
    "plain": cv_glm,
    "ridge": with_option(ridge=2),
    "lasso": with_option(penalty=Penalty(0.03)),
    "elastic net": with_option(penalty=Penalty(0.05, 0.3, standardize=False, keep="b")),
    "stepwise": with_option(select=Stepwise("both")),
    "best subset": with_option(select=BestSubset(size=2)),
    "rule": with_option(select=stronger),
    "penalised rule": with_option(select=stronger, penalty=Penalty(0.02)),
    "best of": best_of,
    "best size": best_size,
    "best lambda": best_lambda,
}


def combination(seed):
    rng = np.random.default_rng(seed)
    name, family = list(PROCEDURES)[seed % len(PROCEDURES)], str(rng.choice(FAMILIES))
    n = 32
    data = simulate(rng, family, n).assign(time=np.arange(n) // 2, v=rng.uniform(0.5, 2, n))
    if rng.random() < 0.5:
        data.loc[[3, 17], "a"] = data.loc[8, "y"] = np.nan
    schemes = [
        {},
        {"K": 4},
        {"K": 3, "repeats": 2, "strata": "h"},
        {"groups": "team"},
        {"folds": Holdout(0.75), "repeats": 2},
        {"folds": RollingOrigin(22, 3)},
        {"folds": RollingOrigin(12, window=11, gap=1, time="time")},
        {"folds": ShuffleSplit(3, test_size=0.25, random_state=0)},
        {"folds": [([*range(24), 0, 1], range(24, n)), (range(8, n), range(6))]},
    ]
    costs = BINARY_COSTS if family.startswith("binomial") else [*COSTS, largest_error]
    options = {"cost": costs[rng.integers(len(costs))], "seed": seed, "unseen": "skip"}
    options |= schemes[rng.integers(len(schemes))]
    for option, column in {"weights": "w", "score_weights": "v", "offset": "o"}.items():
        options[option] = column if rng.random() < 0.3 else None
    return name, (data, str(rng.choice(FORMULAS)), family), options


def outcome(name, arguments, options, method):
    try:
        result = PROCEDURES[name](*arguments, **options, method=method)
    except CVGLMError as error:
        return str(error)
    return np.hstack([result.delta, result.se, np.ravel(result.predictions)])


def check(seed):
    """Whether the combination has an answer."""
    quick, naive = (outcome(*combination(seed), method) for method in ("auto", "naive"))
    if isinstance(quick, str) or isinstance(naive, str):
        assert str(quick) == str(naive), seed
        return False
    np.testing.assert_allclose(quick, naive, rtol=1e-6, atol=1e-7, err_msg=str(seed))
    return True


@pytest.mark.parametrize("first", range(0, 88, 11))
def test_each_combination_agrees_or_is_refused(first):
    assert sum(map(check, range(first, first + 11))) >= 6


def test_selection_and_penalties_run_on_threads_and_on_dask():
    arguments = (simulate(np.random.default_rng(0), "binomial", 60), "y ~ a + b + g", "binomial")

    def errors(**options):
        names = ["stepwise", "penalised rule", "best size", "best lambda"]
        results = [PROCEDURES[name](*arguments, K=3, seed=1, **options) for name in names]
        return [*(own.delta for own in results), results[0].bootstrap(2, seed=1).corrected[:2]]

    expected = errors()
    np.testing.assert_allclose(errors(n_jobs=2), expected, rtol=1e-9)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        np.testing.assert_allclose(errors(), expected, rtol=1e-9)
