"""Whatever the model and the splits, the fast paths give the answer of plain refitting."""

import numpy as np
import pandas as pd
import pytest
from awkward_problems import assert_rows_are_naive
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from problems import FAMILIES, FORMULAS, assert_same, quietly, simulate
from sklearn import model_selection

from cvglm import CVGLMError, Holdout, RollingOrigin, cv_glm

seeds = st.integers(0, 1000)


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def arguments(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


def data_sets(family, sizes, levels=(0.5, 0.3, 0.2)):
    def build(seed, n, outliers, weightless):
        rng = np.random.default_rng(seed)
        data = simulate(rng, family, n, levels, outliers)
        data.loc[rng.integers(0, n, weightless), "w"] = 0
        return data.assign(day=rng.permutation(n) // 2)

    return st.builds(build, seeds, st.sampled_from(sizes), st.integers(0, 1), st.integers(0, 3))


def models(family, formulas=FORMULAS):
    costs = ["mse", "rmse", "mae", "deviance"] + ["misclass", "logloss"] * (
        family[:8] == "binomial"
    )
    return arguments(
        {
            "formula": st.sampled_from(formulas),
            "family": st.just(family),
            "cost": st.sampled_from(costs),
            "unseen": st.just("skip"),
        },
        weights=st.just("w"),
        offset=st.just("o"),
        ridge=st.sampled_from([0.01, 0.7, 20]),
    )


def leave_one_out(n):
    return st.just({})


def k_fold(n):
    required = {"K": st.sampled_from([5, 2, 10]), "seed": seeds}
    return arguments(required, strata=st.just("g"), repeats=st.just(2))


def groups(n):
    return st.just({"folds": "team"}) | arguments(
        {"groups": st.just("team"), "K": st.just(5), "seed": seeds}
    )


def holdout(n):
    splitters = st.sampled_from([Holdout(0.8), Holdout(n // 2), Holdout(0.95)])
    return arguments({"folds": splitters, "seed": seeds, "repeats": st.sampled_from([6, 1])})


@st.composite
def rolling_origin(draw, n):
    time = draw(st.sampled_from([None, "day"]))
    periods = n if time is None else n // 2
    step = draw(st.integers(1, 3))
    initial = max(periods // 2, periods - 20 * step)
    window = draw(st.sampled_from([None, initial, initial * 2 // 3]))
    horizon, gap = draw(st.integers(1, 4)), draw(st.integers(0, 3))
    return {"folds": RollingOrigin(initial, horizon, step, window, gap, time)}


def scikit_learn(n):
    splitters = [
        model_selection.KFold(6, shuffle=True, random_state=0),
        model_selection.ShuffleSplit(6, train_size=0.7, test_size=0.1, random_state=0),
        model_selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        model_selection.TimeSeriesSplit(6, test_size=2, gap=1),
        model_selection.TimeSeriesSplit(5, test_size=3, max_train_size=n // 2),
    ]
    return arguments({"folds": st.sampled_from(splitters)})


def repeated_rows(n):
    def build(seed, repeats):
        """Five rows are held out, and ``repeats`` of the others train more than once."""
        rng = np.random.default_rng(seed)
        orders = [rng.permutation(n) for _ in range(6)]
        return {"folds": [(np.r_[o[5:], rng.choice(o[5:], repeats)], o[:5]) for o in orders]}

    return st.builds(build, seeds, st.sampled_from([1, 10, n]))


SCHEMES = [leave_one_out, k_fold, groups, holdout, rolling_origin, scikit_learn, repeated_rows]


@pytest.mark.parametrize("scheme", SCHEMES)
@examples(15)
@given(family=st.sampled_from(FAMILIES), source=st.data())
def test_auto_is_naive(scheme, family, source):
    has_many_splits = scheme in (leave_one_out, groups)
    data = source.draw(data_sets(family, (24, 40) if has_many_splits else (120, 40, 300)))
    options = source.draw(models(family)) | source.draw(scheme(len(data)))
    try:
        expected = quietly(cv_glm, data, **options, method="naive")
    except CVGLMError:
        with pytest.raises(CVGLMError):
            quietly(cv_glm, data, **options)
    else:
        assert_same(quietly(cv_glm, data, **options), expected)


# Many log-binomial folds are on the boundary, where there is no shortcut to test.
@pytest.mark.parametrize("family", [f for f in FAMILIES if f != "binomial(link=log)"])
@examples(2)
@given(source=st.data())
def test_leave_one_out_on_many_rows_is_naive_at_the_rarest_levels(family, source):
    data = source.draw(data_sets(family, (420, 900), levels=0.6 ** np.arange(7)))
    options = source.draw(models(family, ["y ~ b + g"]))
    by_rarity = data.g.map(data.g.value_counts()).sort_values(kind="stable").index
    assert_rows_are_naive(data, [*by_rarity[:6], *by_rarity[6 :: len(data) // 6]], **options)


@examples(15)
@given(family=st.sampled_from(FAMILIES), seed=seeds, power=st.integers(-12, 17))
def test_answer_ignores_row_order_column_scale_and_level_coding(family, seed, power):
    data = simulate(np.random.default_rng(seed), family, 150)
    expected = quietly(cv_glm, data, "y ~ b * g", family)
    changed = data.sample(frac=1, random_state=seed).assign(
        b=lambda d: (d.b + 1000) * 10.0**power,
        g=lambda d: pd.Categorical(d.g, sorted(set(d.g), reverse=True)),
    )
    result = quietly(cv_glm, changed, "y ~ b * g", family)
    np.testing.assert_allclose(result.delta, expected.delta, rtol=1e-7)
    np.testing.assert_allclose(result.predictions.sort_index(), expected.predictions, rtol=1e-6)
