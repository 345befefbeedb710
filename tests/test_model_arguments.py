"""The response, the family and the penalty, as they are read."""

import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import statsmodels.api as sm
from problems import assert_same
from scipy import stats

from cvglm import CVGLMError, cv_glm


@pytest.mark.parametrize("family", ["binomial", "quasibinomial", sm.families.Binomial()])
@pytest.mark.parametrize(
    "response", ["low + high", "low + (1 - low)", "low + I(max(low) - low)", "(low>0) + (low<1)"]
)
def test_a_sum_with_one_trial_a_row_is_successes_and_failures(birthwt, response, family):
    data = birthwt.assign(high=1 - birthwt.low)
    data.loc[3, ["low", "high"]] = np.nan
    expected = cv_glm(data, "low ~ lwt", "binomial", K=4, seed=1)
    assert_same(cv_glm(data, f"{response} ~ lwt", family, K=4, seed=1), expected)


def test_shares_that_add_up_to_one_are_successes_and_failures(mtcars):
    data = mtcars.assign(p=mtcars.mpg / 37, q=(37 - mtcars.mpg) / 37 - 1e-12)
    assert_same(cv_glm(data, "p + q ~ wt", "binomial"), cv_glm(data, "p ~ wt", "binomial"))


def test_a_sum_with_two_meanings_is_refused_and_both_remedies_work(birthwt):
    data = birthwt.assign(a=birthwt.low * birthwt.smoke, b=birthwt.low * (1 - birthwt.smoke))
    with pytest.raises(CVGLMError, match=r"cbind\(a, b\).*I\(a \+ b\)"):
        cv_glm(data, "a + b ~ lwt", "binomial")
    assert_same(cv_glm(data, "I(a + b) ~ lwt", "binomial"), cv_glm(data, "low ~ lwt", "binomial"))
    counts = cv_glm(data, "cbind(a, b) ~ lwt", "binomial")
    expected = cv_glm(data[data.low == 1], "a ~ lwt", "binomial").predictions
    np.testing.assert_allclose(counts.predictions[expected.index], expected)


def test_a_sum_is_arithmetic_in_other_families_and_with_a_constant(mtcars):
    data = mtcars.assign(total=mtcars.gear + mtcars.carb, less=mtcars.am - 1)
    assert_same(cv_glm(data, "gear + carb ~ wt", "poisson"), cv_glm(data, "total ~ wt", "poisson"))
    assert_same(cv_glm(data, "less + 1 ~ hp", "binomial"), cv_glm(data, "am ~ hp", "binomial"))


@pytest.mark.parametrize("ridge", [10**400, -(10**5000), np.inf, np.nan, -1, "1"], ids=range(6))
def test_a_ridge_that_is_no_float_is_refused(mtcars, ridge):
    with pytest.raises(CVGLMError, match="ridge"):
        cv_glm(mtcars, "mpg ~ wt", ridge=ridge)


@pytest.mark.parametrize(
    "family",
    ["negative.binomial({})", "tweedie(var.power={})", "poisson(link=power({}))"],
)
@pytest.mark.parametrize("number", ["1e400", "1e999999999", "10**400", "Inf", "NaN", "1/0", "1/"])
def test_a_number_in_a_family_must_be_finite(mtcars, family, number):
    with pytest.raises(CVGLMError, match="finite number"):
        cv_glm(mtcars, "carb ~ wt", family.format(number))


def test_numbers_that_would_overflow_later_are_refused(mtcars):
    with pytest.raises(CVGLMError, match="link's power"):
        cv_glm(mtcars, "carb ~ wt", "poisson(link=power(1e300))")
    with pytest.raises(CVGLMError, match="positive theta"):
        cv_glm(mtcars, "carb ~ wt", "negative.binomial(1e-320)")


@pytest.mark.parametrize(
    ("variance", "text"),
    [
        (sm.families.varfuncs.Power(2), "Gamma(link=log)"),
        (lambda mu: mu**1.3, "tweedie(1.3, 0)"),
        (sm.families.varfuncs.NegativeBinomial(0.25), "negative.binomial(4)"),
    ],
)
def test_a_replaced_variance_is_the_one_that_is_fitted(mtcars, variance, text):
    family = sm.families.Poisson()
    family.variance = variance
    assert_same(cv_glm(mtcars, "carb ~ wt", family), cv_glm(mtcars, "carb ~ wt", text))


def test_an_unknown_variance_is_refused(mtcars):
    family = sm.families.Poisson()
    family.variance = lambda mu: mu + mu**3
    with pytest.raises(CVGLMError, match="variance of this Poisson"):
        cv_glm(mtcars, "carb ~ wt", family)


def test_a_probit_link_with_another_distribution_is_not_the_probit(birthwt):
    family = sm.families.Binomial(sm.families.links.Probit(dbn=stats.logistic))
    assert_same(cv_glm(birthwt, "low ~ lwt", family), cv_glm(birthwt, "low ~ lwt", "binomial"))


@pytest.mark.parametrize("is_fitted", [False, True])
def test_calls_from_threads_never_swap_the_warning_filters_at_once(mtcars, is_fitted, monkeypatch):
    """Two overlapping ``catch_warnings``, ours or pandas', leave a filter behind."""
    model = sm.OLS.from_formula("mpg ~ wt", mtcars).fit() if is_fitted else "mpg ~ log(wt)"
    inside, overlaps = [], []

    class Watched(warnings.catch_warnings):
        def __enter__(self):
            inside.append(threading.get_ident())
            time.sleep(0.001)  # lets the other threads run
            overlaps.append(len(set(inside)) > 1)
            inside.remove(threading.get_ident())
            return super().__enter__()

    def call(seed):
        return cv_glm(mtcars, model, K=4, seed=seed).fit

    call(0)
    before = list(warnings.filters)
    monkeypatch.setattr(warnings, "catch_warnings", Watched)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, range(12)))
    assert not any(overlaps)
    assert warnings.filters == before


def test_a_plain_call_does_not_import_statsmodels():
    """Its import is slow, and adds warning filters to the whole process."""
    script = (
        "import sys, cvglm\n"
        "data = {'y': [1, 3, 2, 6, 4, 9], 'x': [1, 2, 3, 4, 5, 6]}\n"
        "print(cvglm.cv_glm(data, 'y ~ x', 'poisson'))\n"
        "assert 'statsmodels' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
