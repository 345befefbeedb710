"""The checks on sums over all rows, and on the costs that are built from them."""

import numpy as np
import pandas as pd
import pytest
from awkward_problems import awkward, leave_one_out, with_counts

from cvglm import CVGLMError, cv_glm
from cvglm._common.workers import Workers
from cvglm._families import resolve_family
from cvglm._glm.shortcuts import totals
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._metrics.catalogue import METRICS
from cvglm._metrics.predictions import Responses
from cvglm._metrics.row_loss import _beyond_allowance

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def shifted(family, eta, shifts):
    """Fits that each move every predictor by one of ``shifts``."""
    count, Z = len(shifts), np.ones((1, len(eta)))
    which, solved = np.arange(count), np.ones(count, dtype=bool)
    return SplitFits(resolve_family(family), Z, eta, which, solved, np.array([shifts]))


@pytest.mark.parametrize(
    "function",
    [np.exp, lambda eta: np.maximum(eta - 0.6, 0), lambda eta: np.sqrt(eta + 0.4)],
    ids=["smooth", "bending beyond the range", "undefined within the range"],
)
def test_the_bound_covers_the_error_of_an_expanded_total(function):
    shifts = np.array([-0.3, 0.01, 0.4, 0.7, 3.0])
    fits = shifted("poisson", np.zeros(4), shifts)
    sums, bounds = totals.expanded_totals(fits, lambda rows, eta: function(eta))
    assert np.all(np.abs(sums - 4 * function(shifts)) <= bounds)


@pytest.mark.parametrize(
    "splits",
    [leave_one_out(150), with_counts(*np.random.default_rng(0).poisson(1, (150, 150)))],
    ids=["partition", "repeated rows"],
)
def test_training_totals_are_within_their_tolerance(splits):
    eta, shifts = np.linspace(-1, 1, 150), np.geomspace(1e-5, 1, 150)
    fits = shifted("poisson", eta, shifts)
    sums = totals.training_totals(fits, splits, lambda rows, eta: np.exp(eta), 1e-6, Workers())
    expected = splits.training_sums(np.exp(eta)) * np.exp(shifts)
    np.testing.assert_allclose(sums, expected, rtol=0, atol=1e-6)


def test_a_left_out_row_may_have_no_value():
    fits = shifted("poisson", np.array([-1.0, 4, 9]), [0.0])
    sums = totals.training_totals(fits, leave_one_out(3), lambda _, eta: np.sqrt(eta), 0, Workers())
    assert sums.tolist() == [5]


@pytest.mark.parametrize(
    ("family", "cost", "centre"),
    [
        ("gaussian", "mse", 0),
        ("gaussian", "mae", 0),
        ("poisson", "mse", 0),
        ("poisson", "mae", 0),
        ("poisson", "deviance", 0),
        ("binomial", "misclass", 0),
        ("binomial", "misclass", 0.7),
        ("binomial", "misclass", -0.7),
        ("binomial", "misclass", 1.3),
        ("binomial", "logloss", 0),
        ("gaussian(link=inverse)", "mae", 0.4),
        ("gaussian(link=inverse)", "misclass", 0.4),
    ],
)
@pytest.mark.parametrize("reach", [0.003, 0.05, 2.0])
def test_the_cost_on_all_rows_is_the_direct_one(family, cost, centre, reach):
    rng = np.random.default_rng(0)
    eta = centre + rng.uniform(-0.2, 0.2, 300)
    fits = shifted(family, eta, rng.uniform(-reach, reach, 100))
    y = rng.integers(0, 2, 300) * 1.0
    responses, metric = Responses(y, np.ones(300), fits.family), METRICS[cost]
    costs = metric.on_all_rows(fits, responses, np.ones(100, dtype=int), Workers())
    expected = metric.of_each_fit(fits, responses, fits.which)
    assert np.abs(costs - expected).mean() < 5e-8 * np.median(expected)


@pytest.mark.parametrize(
    ("sums", "bounds", "direct"),
    [
        ([1, 1, 1], [1e-8, 1e-8, 1e-8], []),
        ([1, 1, 1], [1e-7, 1.1e-7, 1.2e-7], [1, 2]),
        ([1, 1, 1e9], [0, 0, 1e-3], [2]),
        ([1, 1, 1], [np.nan, 0, 0], [0]),
    ],
    ids=["all within", "each within", "one wild sum", "no bound"],
)
def test_the_allowance_is_for_all_splits_together(sums, bounds, direct):
    loose = _beyond_allowance(np.array(sums), np.array(bounds), np.ones(3))
    assert sorted(loose) == direct


def test_a_split_that_counts_for_nothing_may_have_no_bound():
    loose = _beyond_allowance(np.ones(3), np.array([np.inf, 0, 0]), np.array([0, 1, 1]))
    assert loose.tolist() == [0]


def cases_of(family, eta, weights=1.0):
    """Predictions for responses of zero."""
    family, ones = resolve_family(family), np.ones(len(eta))
    return Responses(0 * ones, weights * ones, family).predicted_by(family, np.array(eta))


def test_a_row_with_no_weight_may_have_an_infinite_loss():
    assert (
        METRICS["deviance"].pooled(cases_of("poisson", [np.inf, 0], weights=np.array([0, 1]))) == 1
    )


def test_a_prediction_is_on_the_edge_if_its_error_could_change_its_class():
    cases = cases_of("gaussian", 0.5 + np.array([-1e-6, -1e-8, 0, 1e-12, 1e-8, 1e-6]))
    assert METRICS["misclass"].is_on_edge(cases).tolist() == [False, True, False, True, True, False]


@pytest.mark.parametrize("family", ["binomial", "binomial(link=cloglog)", "gaussian"])
def test_a_tie_is_not_broken_by_rounding(family):
    """Without one of the 11 successes the classes are balanced, and one half is right."""
    data = pd.DataFrame({"y": [1.0] * 11 + [0.0] * 10})
    assert cv_glm(data, "y ~ 1", family, cost="misclass").delta.raw == pytest.approx(10 / 21)


@pytest.mark.parametrize("y", [-1, 2])
def test_a_cost_for_proportions_refuses_other_responses(y):
    with pytest.raises(CVGLMError, match="between 0 and 1"):
        cv_glm(awkward("binomial", 20, y=y), "y ~ a", cost="misclass")
