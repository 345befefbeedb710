"""Values that each fold imputes, and splines of them: the shared fits against the naive ones."""

import numpy as np
import pytest
from pair_problems import binary
from problems import quietly
from test_pairs import assert_pairs_are_naive

from cvglm import cv_glm
from cvglm._procedures.sharing import relearned_expressions, sharing_groups
from cvglm._validation.pairs import tallying

A, B = (f"ifelse(is.na({x}), median({x}), {x})" for x in "ab")
MEAN = "ifelse(is.na(a), mean(a), a)"


def with_gaps(n, seed=0):
    data = binary(n, seed)
    data.loc[::5, "a"], data.loc[1::7, "b"] = np.nan, np.nan
    return data


@pytest.mark.parametrize("digits", [1, 9])
@pytest.mark.parametrize(
    "terms",
    [
        f"ns({A}, 3)",
        f"rcs({A}, 3) + {B}",
        f"bs(log(5 + {A}), 4) + rcs(o, 3)",
        f"I({A} > quantile({A}, 0.7))",
        "ns(pmin(o, quantile(o, 0.9)), 2)",
    ],
)
def test_a_spline_of_imputed_values_shares_designs(terms, digits):
    data = with_gaps(110).round(digits)
    fast, naive = (
        quietly(cv_glm, data, f"s ~ {terms}", method=method) for method in ("auto", "naive")
    )
    np.testing.assert_allclose(fast.predictions, naive.predictions, atol=1e-8)
    np.testing.assert_allclose(fast.delta, naive.delta, rtol=1e-8)
    design, splits = fast._validation.procedure.model.design, fast._validation.draw.repeats[0]
    relearned = relearned_expressions(design, is_penalised=False)
    assert len(sharing_groups(design, relearned, splits, np.arange(110), 1)) < 55


@pytest.fixture
def assembled(monkeypatch):
    """Takes that route wherever it is allowed, and keeps what it gave."""
    seen, original = [], tallying.assembled_orders

    def record(model, learned, everything, most_work, workers):
        orders = original(model, learned, everything, np.inf, workers)
        seen.append(None if orders is None else orders.copy())
        return orders

    monkeypatch.setattr(tallying, "assembled_orders", record)
    return seen


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        (f"y ~ ns({A}, 2) + {B}", "binomial", {}),
        (f"y ~ {MEAN} + g", "binomial(probit)", {"weights": "w", "offset": "o"}),
        (f"y ~ scale({A}) + scale(o) + g", "binomial", {"ridge": 2, "score_weights": "s"}),
        (f"cbind(y + (w > 2), w - 1) ~ rcs({A}, 3)", "binomial(cloglog)", {}),
        ("y ~ ifelse(is.na(a), median(w), w)", "binomial", {}),  # most pairs are tied or repeat
    ],
)
def test_assembled_pairs_are_naive(formula, family, options, assembled):
    assert_pairs_are_naive(with_gaps(26, 3), formula, family, **options)
    assert np.isnan(assembled[0]).mean() < 0.2


@pytest.mark.parametrize("outcomes", [[0, 1], [0, 1, 1]], ids=["emptied", "separated"])
def test_a_pair_that_takes_a_level_with_it_gets_a_fit_of_its_own(outcomes, assembled):
    data = with_gaps(26, 3).assign(g="common")
    data.loc[: len(outcomes) - 1, "g"], data.loc[: len(outcomes) - 1, "y"] = "rare", outcomes
    assert_pairs_are_naive(data, f"y ~ {MEAN} + g")
    assert 0 < np.isnan(assembled[0]).mean() < 0.5


@pytest.mark.parametrize(
    ("terms", "family"),
    [
        (f"{MEAN} * o", "binomial"),
        (f"o + offset({MEAN})", "binomial"),
        (f"{MEAN} + o + I(2 * o)", "binomial"),
        (MEAN, "binomial(cauchit)"),
    ],
)
def test_other_formulas_are_not_assembled(terms, family, assembled):
    assert_pairs_are_naive(with_gaps(16, 3), f"y ~ {terms}", family)
    assert assembled == [None]
