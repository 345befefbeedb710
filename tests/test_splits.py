"""Holdout, scikit-learn's splitters and given pairs: against R, and against plain loops."""

import json
import pickle
from collections import deque

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from problems import assert_auto_is_naive, assert_same, quietly, simulate
from sklearn import model_selection as sk

from cvglm import (
    CVGLMError,
    Holdout,
    RollingOrigin,
    RRandom,
    compare_degrees,
    compare_models,
    cv_glm,
)
from cvglm._cli import main


def by_loop(data, formula, pairs):
    fits = [smf.ols(formula, data.iloc[train]).fit() for train, _ in pairs]
    tests = [data.iloc[np.sort(test)] for _, test in pairs]
    return pd.concat([fit.predict(test) for fit, test in zip(fits, tests, strict=True)])


def test_the_validation_set_lab(auto):
    template = "mpg ~ poly(horsepower, {degree})"
    comparison = compare_degrees(auto, template, [1, 2, 3], folds=Holdout(196), seed=1)
    assert comparison.table.raw.tolist() == pytest.approx([23.26601, 18.71646, 18.79401], rel=1e-6)
    assert comparison.table.adjusted.isna().all()
    assert "adjusted" not in repr(comparison) + repr(comparison.results[1])


@pytest.mark.parametrize("kind", ["Rejection", "Rounding"])
@pytest.mark.parametrize(("n", "size"), [(2, 1), (10, 3), (392, 391), (70_000, 56_000)])
def test_unsampled_is_what_sample_leaves(n, size, kind):
    one, other = RRandom(3, kind), RRandom(3, kind)
    expected = np.setdiff1d(np.arange(1, n + 1), one.sample(n, size))
    np.testing.assert_array_equal(other.unsampled(n, size), expected)
    assert one.sample(1000, 1) == other.sample(1000, 1)


def test_samples_with_replacement_and_from_a_huge_urn_are_rs():
    stream = RRandom(1)
    assert stream.sample(10, 12, replace=True).tolist() == [9, 4, 7, 1, 2, 7, 2, 3, 1, 5, 5, 10]
    assert stream.sample(20_000_000, 30_000).sum() == 301153737436
    assert stream.sample(1, 3, replace=True).tolist() == [1, 1, 1]
    assert stream.sample(100_000, 80_000)[-2:].tolist() == [73494, 23266]


def test_repeats_are_successive_draws(auto):
    result, stream = cv_glm(auto, "mpg ~ weight", folds=Holdout(0.7), repeats=4, seed=2), RRandom(2)
    trains = [stream.sample(392, 274) - 1 for _ in range(4)]
    pairs = [(train, np.delete(np.arange(392), train)) for train in trains]
    expected = by_loop(auto, "mpg ~ weight", pairs)
    frame = result.to_frame()
    assert frame.index.equals(expected.index)
    np.testing.assert_allclose(frame.prediction, expected)
    np.testing.assert_allclose(frame.observed, auto.mpg[frame.index])
    assert result.folds.tolist() == np.repeat([1, 2, 3, 4], 118).tolist()
    assert result.delta.raw == pytest.approx(frame.loss.mean())
    np.testing.assert_allclose(result.repeat_deltas.raw, frame.groupby("fold").loss.mean())
    np.testing.assert_allclose(
        result.fold_fit(3).params, smf.ols("mpg ~ weight", auto.iloc[trains[2]]).fit().params
    )
    assert pickle.loads(pickle.dumps(result)).delta.raw == result.delta.raw


def test_a_row_that_is_held_out_again_is_not_new_evidence(auto):
    result = cv_glm(auto, "mpg ~ weight", folds=Holdout(0.8), repeats=200, seed=1)
    assert result.se == pytest.approx(cv_glm(auto, "mpg ~ weight").se, rel=0.1)


def test_a_mask_by_vector_or_by_name(auto):
    data = auto[["mpg", "weight"]].assign(early=auto.year % 3 > 0)
    expected = by_loop(
        data, "mpg ~ weight", [(np.flatnonzero(data.early), np.flatnonzero(~data.early))]
    )
    for mask in ("early", data.early.sample(frac=1, random_state=0), data.early.to_numpy() * 1):
        result = cv_glm(
            data, "mpg ~ ." if isinstance(mask, str) else "mpg ~ weight", folds=Holdout(mask)
        )
        np.testing.assert_allclose(result.predictions, expected)


def test_holdout_keeps_groups_whole_and_strata_even():
    data = simulate(np.random.default_rng(0), "binomial", 300)
    grouped = cv_glm(data, "y ~ a", folds=Holdout(60), groups="team", seed=1).predictions.index
    assert data.team.drop(grouped).nunique() == 60
    assert not set(data.team[grouped]) & set(data.team.drop(grouped))
    even = cv_glm(data, "y ~ a", folds=Holdout(200), strata="y", repeats=9, seed=1).to_frame()
    assert (abs(even.groupby("fold")["observed"].sum() - data.y.sum() / 3) < 1).all()


def test_one_split_counts_its_groups_although_the_training_rows_come_first():
    data = simulate(np.random.default_rng(0), "gaussian", 300).assign(site=np.arange(300) % 20)
    data = data.assign(trains=data.site < 10, y=data.y + 3 * np.sin(data.site))
    expected = cv_glm(data, "y ~ a", folds=Holdout("trains"), groups="site")
    stacked = data.sort_values("trains", ascending=False, kind="stable")
    for folds in (Holdout("trains"), [(range(150), range(150, 300))]):
        result = cv_glm(stacked, "y ~ a", folds=folds, groups="site")
        assert (result.se, *result.ci()) == pytest.approx((expected.se, *expected.ci()))


def test_forward_splits_count_their_groups_however_a_block_orders_its_rows():
    data = simulate(np.random.default_rng(0), "gaussian", 300).assign(site=np.arange(300) // 10)
    data = data.assign(y=data.y + 3 * np.sin(data.site**2), wave=data.site // 10)
    mixed = data.assign(visit=np.arange(300) % 10).sort_values(["wave", "visit"], kind="stable")
    folds = [(range(100), range(100, 200)), (range(200), range(200, 300))]
    found, expected = (cv_glm(own, "y ~ a", folds=folds, groups="site") for own in (mixed, data))
    assert (found.se, *found.ci()) == pytest.approx((expected.se, *expected.ci()))


SPLITTERS = [
    sk.ShuffleSplit(5, random_state=0),
    sk.ShuffleSplit(5, train_size=0.3, test_size=0.1, random_state=0),
    sk.TimeSeriesSplit(6),
    sk.TimeSeriesSplit(20, max_train_size=90, test_size=7, gap=3),
    sk.PredefinedSplit(np.arange(392) % 5 - 1),
]


@pytest.mark.parametrize("splitter", SPLITTERS, ids=lambda s: type(s).__name__)
def test_splitters_and_their_pairs(auto, splitter):
    pairs = list(splitter.split(auto))
    expected = by_loop(auto, "mpg ~ weight + horsepower", pairs)
    for folds in (
        splitter,
        pairs,
        iter(pairs),
        deque(pairs),
        [(a.tolist(), b.tolist()) for a, b in pairs],
    ):
        result = cv_glm(auto, "mpg ~ weight + horsepower", folds=folds)
        assert result.predictions.index.equals(expected.index)
        np.testing.assert_allclose(result.predictions, expected)
        assert np.isnan(result.delta.adjusted)
    assert_auto_is_naive(auto, "mpg ~ ns(weight, 3) + scale(year)", "Gamma", folds=splitter)


def test_pairs_that_partition_the_rows_get_the_adjustment(auto):
    splitter = sk.RepeatedKFold(n_splits=4, n_repeats=3, random_state=0)
    result, pairs = cv_glm(auto, "mpg ~ weight", folds=splitter), list(splitter.split(auto))
    singles = [cv_glm(auto, "mpg ~ weight", folds=pairs[k : k + 4]).delta for k in (0, 4, 8)]
    np.testing.assert_allclose(result.repeat_deltas, singles)
    assert np.isfinite(result.delta.adjusted)
    assert result.predictions.shape == (392, 3)


def test_a_splitter_gets_the_users_own_group_labels(auto):
    names = np.array(list("bAaBcCdDeEfFg"))[auto.year - 70]  # R and Python sort these differently
    splitter = sk.GroupShuffleSplit(4, test_size=0.3, random_state=0)
    expected = by_loop(auto, "mpg ~ weight", list(splitter.split(auto, groups=names)))
    result = cv_glm(auto, "mpg ~ weight", folds=splitter, groups=names)
    np.testing.assert_allclose(result.predictions, expected)


def test_pairs_count_incomplete_rows_and_splitters_do_not(airquality):
    pairs = [(np.arange(100), np.arange(100, 153)), (np.arange(10, 153), [4, 9])]  # both lack Ozone
    result = cv_glm(airquality, "Ozone ~ Wind", folds=pairs)
    expected = by_loop(airquality, "Ozone ~ Wind", pairs[:1])[airquality.Ozone.notna()]
    np.testing.assert_allclose(result.predictions, expected)
    splitter, complete = sk.TimeSeriesSplit(3), airquality.dropna(subset="Ozone")
    assert_same(*(cv_glm(d, "Ozone ~ Wind", folds=splitter) for d in (airquality, complete)))


@pytest.mark.parametrize("family", ["gaussian", "poisson", "negbin"])
@pytest.mark.parametrize("formula", ["y ~ a + g", "y ~ ns(a, 3)"])
def test_a_row_that_trains_twice_counts_twice(family, formula):
    rng = np.random.default_rng(1)
    data = simulate(rng, family, 200)
    trains = [rng.integers(0, 200, 200) for _ in range(6)]
    pairs = [(train, np.setdiff1d(np.arange(200), train)) for train in trains]
    result = assert_auto_is_naive(data, formula, family, folds=pairs)
    fit = quietly(cv_glm, data.iloc[trains[0]], formula, family, K=2, seed=1).fit
    first = result.predictions[result.folds == 1]
    np.testing.assert_allclose(first, fit.predict(data.iloc[pairs[0][1]]), rtol=1e-7)


def test_a_new_level_is_refused_or_skipped_split_by_split(mtcars):
    pairs = [(np.arange(25), np.arange(25, 32)), (np.arange(3, 32), np.arange(3))]
    with pytest.raises(CVGLMError, match=r"2 rows \(29, 30\).*carb"):
        cv_glm(mtcars, "mpg ~ factor(carb)", folds=pairs)
    result = assert_auto_is_naive(mtcars, "mpg ~ factor(carb)", folds=pairs, unseen="skip")
    assert result.skipped.tolist() == [29, 30]
    comparison = compare_models(
        mtcars, ["mpg ~ wt", "mpg ~ factor(carb)"], folds=pairs, unseen="skip"
    )
    assert comparison.results["mpg ~ wt"].predictions.isna().sum() == 2


@pytest.mark.parametrize(
    ("folds", "options", "words"),
    [
        ([(range(300), range(250, 392))], {}, "both train and test"),
        ([(range(300), [301, 301])], {}, "twice"),
        ([(range(300), [392])], {}, "from 0 to 391"),
        ([(range(300), [-1])], {}, "from 0 to 391"),
        ([([], [1])], {}, "no complete row to train on"),
        ([(np.arange(9.0), [10])], {}, "whole-number positions"),
        ((np.arange(300), np.arange(300, 392)), {}, r"\[\(train, test\)\]"),
        (iter([]), {}, "used up"),
        (sk.KFold, {}, r"KFold\(\.\.\.\)"),
        (sk.LeavePOut(5), {}, "too many splits"),
        ([(range(9), [9])], {"groups": "year"}, "splits a group"),
        (sk.ShuffleSplit(3), {"repeats": 2}, "repeats needs"),
        (sk.ShuffleSplit(3), {"K": 5}, "Leave K out"),
        (Holdout(392), {}, "some to test on"),
        (Holdout(0.001), {}, "trains on 0"),
        (Holdout(2), {"seed": 1}, "more training rows"),
        (Holdout(np.arange(100)), {}, "For row positions"),
        (Holdout("year"), {}, "must be true"),
        (Holdout(np.ones(392, bool)), {}, "some to test on"),
        (Holdout(np.arange(392) < 9), {"repeats": 2}, "repeats needs"),
        (Holdout(0.5), {"repeats": 10**9}, "at most"),
    ],
)
def test_refusals(auto, folds, options, words):
    with pytest.raises(CVGLMError, match=words):
        cv_glm(auto, "mpg ~ weight + year", folds=folds, **options)


@pytest.mark.parametrize("train", [0, 1, 1.0, -3, True, None, np.nan, 10**400])
def test_holdout_needs_a_count_a_share_or_a_mask(train):
    with pytest.raises(CVGLMError, match="Holdout takes"):
        Holdout(train)


def test_nested_holdout_keeps_its_share(auto):
    template, options = "mpg ~ poly(horsepower, {degree})", {"seed": 4, "repeats": 2}
    result = compare_degrees(auto, template, range(1, 7), folds=Holdout(196), **options).nested(
        4, 1
    )
    for fold, pick in result.picks.items():
        training = auto[result.folds != fold]
        assert (
            pick
            == compare_degrees(training, template, range(1, 7), folds=Holdout(0.5), **options).best
        )
    assert result.picks.nunique() > 1


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--holdout 196 --seed 1", {"folds": Holdout(196), "seed": 1}),
        ("--holdout .7 --seed 1 --repeats 3", {"folds": Holdout(0.7), "seed": 1, "repeats": 3}),
        ("--holdout early", {"folds": Holdout("early")}),
        (
            "--rolling-origin 99 --horizon 9 --step 4 --window 80 --gap 2",
            {"folds": RollingOrigin(99, 9, 4, 80, 2)},
        ),
        ("--rolling-origin 5 --time sold", {"folds": RollingOrigin(5, time="year")}),
    ],
)
def test_the_command(auto, flags, options, tmp_path, capsys):
    data = auto.sample(frac=1, random_state=0).assign(early=lambda d: d.year < 78)
    sold = pd.Timestamp("2020-01-13") + pd.to_timedelta((data.year - 70) * 40, "D")
    data.assign(sold=sold.dt.strftime("%d/%m/%Y")).to_csv(tmp_path / "cars.csv", index=False)
    assert main([str(tmp_path / "cars.csv"), "mpg ~ weight", "--json", *flags.split()]) == 0
    raw = cv_glm(data, "mpg ~ weight", **options).delta.raw
    assert json.loads(capsys.readouterr().out)["delta"] == {
        "raw": pytest.approx(raw),
        "adjusted": None,
    }


@pytest.mark.parametrize(
    ("flags", "words"),
    [("--window 9", "needs --rolling-origin"), ("--holdout 9 --folds year", "only one of")],
)
def test_the_command_refuses_flags_that_clash(flags, words, capsys):
    assert main(["data/auto.csv", "mpg ~ weight", *flags.split()]) == 1
    assert words in capsys.readouterr().err


def test_nested_forward_splits_keep_a_group_on_one_side(auto):
    data = auto[:120].assign(site=np.arange(120) // 10)
    forward = [(range(stop), range(stop, stop + 10)) for stop in range(30, 120, 10)]
    nested = compare_models(data, ["mpg ~ weight", "mpg ~ 1"], folds=forward, groups="site").nested(
        3
    )
    for block, rows in nested.folds.groupby(nested.folds):
        assert nested.fold_fit(block, 1.0).nobs == rows.index.min() // 10 * 10 < rows.index.min()
