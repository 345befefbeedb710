import numpy as np
import pandas as pd
import pytest
from problems import assert_auto_is_naive, assert_same, simulate
from sklearn import model_selection

from cvglm import RRandom, cv_glm
from cvglm._splits.folds import nearest_even_k


@pytest.fixture
def data():
    return simulate(np.random.default_rng(0), "binomial", 120)


def test_k_moves_to_the_nearest_even_split():
    for n in range(2, 150):
        allowed = [round(n / size) for size in range(1, n // 2 + 1)]
        for K in range(2, n + 1):
            assert nearest_even_k(n, K) == min(allowed, key=lambda k: abs(k - K))  # noqa: B023


@pytest.mark.parametrize("seed", [None, np.random.default_rng(1), RRandom(3, "Rounding")])
def test_the_seed_on_the_result_draws_the_same_folds(data, seed):
    state = np.random.get_state()[1].copy()
    result = cv_glm(data, "y ~ a", K=5, seed=seed)
    assert cv_glm(data, "y ~ a", K=5, seed=result.seed).folds.equals(result.folds)
    assert not cv_glm(data, "y ~ a", K=5, seed=seed).folds.equals(result.folds)
    np.testing.assert_array_equal(np.random.get_state()[1], state)


def test_leave_one_out_moves_the_stream_as_r_does(data):
    stream, expected = RRandom(1), RRandom(1)
    cv_glm(data, "y ~ a", seed=stream)
    expected.sample(120)
    np.testing.assert_array_equal(stream.sample(50), expected.sample(50))


def test_strata_are_spread_evenly(data):
    result = assert_auto_is_naive(data, "y ~ a", "binomial", K=7, seed=1, strata="y")
    counts = pd.crosstab(result.folds, data.y)
    assert np.ptp(counts.to_numpy(), axis=0).max() == 1
    assert np.ptp(counts.sum(axis=1)) == 1


@pytest.mark.parametrize("kind", ["int64", "datetime64[s]"])
def test_strata_that_differ_in_every_row_are_deciles_however_they_are_stored(data, kind):
    price = np.random.default_rng(1).permutation(len(data))
    found, expected = (
        cv_glm(data, "y ~ a", K=4, seed=1, repeats=2, strata=price.astype(own)).folds
        for own in (kind, float)
    )
    assert found.equals(expected) and not found[1].equals(found[2])


def test_integer_labels_stay_strata(data):
    pair = np.arange(len(data)) // 2
    folds = cv_glm(data, "y ~ a", K=2, seed=1, strata=pair).folds
    assert (folds.groupby(pair).nunique() == 2).all()


@pytest.mark.parametrize("options", [{}, {"K": 4, "seed": 1}, {"K": 4, "seed": 1, "strata": "y"}])
def test_groups_stay_whole(data, options):
    result = assert_auto_is_naive(data, "y ~ a", "binomial", groups="team", **options)
    assert result.folds.groupby(data.team).nunique().max() == 1
    assert result.K == result.folds.nunique() == options.get("K", data.team.nunique())


def test_standard_error_counts_a_group_once(data):
    copies = pd.concat([data] * 4)
    grouped = cv_glm(copies, "y ~ a", groups=copies.index.to_numpy())
    assert grouped.se == pytest.approx(cv_glm(data, "y ~ a").se)


def test_repeats_are_scored_one_by_one(data):
    result, stream = cv_glm(data, "y ~ a", K=5, seed=2, repeats=3, cost="rmse"), RRandom(2)
    singles = [cv_glm(data, "y ~ a", K=5, seed=stream, cost="rmse") for _ in range(3)]
    np.testing.assert_allclose(result.repeat_deltas, [single.delta for single in singles])
    np.testing.assert_allclose(result.delta, result.repeat_deltas.mean())
    assert result.score("auc") == pytest.approx(np.mean([s.score("auc") for s in singles]))
    assert result.se == pytest.approx(singles[0].se, rel=0.1)
    assert result.predictions.shape == result.folds.shape == (120, 3)
    assert "sd " in repr(result)


@pytest.mark.parametrize(
    "splitter",
    [
        model_selection.KFold(4, shuffle=True, random_state=0),
        model_selection.StratifiedKFold(3),
        model_selection.GroupKFold(3),
        model_selection.LeaveOneOut(),
    ],
)
def test_splitters(data, splitter):
    groups = data.team if isinstance(splitter, model_selection.GroupKFold) else None
    labels = np.empty(120)
    for fold, (_, test) in enumerate(splitter.split(data, data.y, groups)):
        labels[test] = fold
    result = cv_glm(data, "y ~ a", "binomial", folds=splitter, groups=groups)
    assert_same(result, cv_glm(data, "y ~ a", "binomial", folds=labels))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_leave_one_out_by_shuffled_labels(data, family):
    labels = np.random.default_rng(0).permutation(120)
    assert_same(cv_glm(data, "y ~ a", family, folds=labels), cv_glm(data, "y ~ a", family))
