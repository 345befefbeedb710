"""Each named metric against scikit-learn or statsmodels, as a score, a cost and a report's row."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import metrics

from cvglm import CVGLMError, CVGLMWarning, Holdout, compare_models, cv_glm
from cvglm._cli import main
from cvglm._metrics.catalogue import resolve_metric

BIRTHS = "low ~ lwt + smoke + ht"
MENARCHE = "cbind(Menarche, Total - Menarche) ~ Age"


def gini(y, p, w):
    def concordance(by):
        return w @ (np.subtract.outer(y, y) * np.sign(np.subtract.outer(by, by))) @ w

    return concordance(p) / concordance(y)


def at_cut_off(function, **options):
    return lambda y, p, w: function(y, p > 0.3, sample_weight=w, **options)


def plain(function, **options):
    return lambda y, p, w: function(y, p, sample_weight=w, **options)


def logistic_d2(y, p, w):
    constant = np.full(len(y), np.average(y, weights=w))
    return 1 - plain(metrics.log_loss)(y, p, w) / plain(metrics.log_loss)(y, constant, w)


REFERENCES = {
    "mse": plain(metrics.mean_squared_error),
    "rmse": lambda y, p, w: np.sqrt(plain(metrics.mean_squared_error)(y, p, w)),
    "mae": plain(metrics.mean_absolute_error),
    "r2": plain(metrics.r2_score),
    "brier": plain(metrics.brier_score_loss),
    "logloss": plain(metrics.log_loss),
    "nll": plain(metrics.log_loss),
    "deviance": lambda y, p, w: 2 * plain(metrics.log_loss)(y, p, w),
    "d2": logistic_d2,
    "gini": gini,
    "misclass": at_cut_off(metrics.zero_one_loss),
    "accuracy": at_cut_off(metrics.accuracy_score),
    "sensitivity": at_cut_off(metrics.recall_score),
    "specificity": at_cut_off(metrics.recall_score, pos_label=0),
    "precision": at_cut_off(metrics.precision_score),
    "f1": at_cut_off(metrics.f1_score),
}


@pytest.fixture
def claims():
    return pd.read_csv("data/claims.csv")


@pytest.mark.parametrize("score_weights", [None, "ftv"])
@pytest.mark.parametrize("name", REFERENCES)
def test_cost_and_score_with_the_adjustment(birthwt, name, score_weights):
    folds, y = np.arange(189) % 3, birthwt.low.to_numpy()
    w = np.ones(189) if score_weights is None else birthwt.ftv.to_numpy(float)
    options = {"folds": folds, "score_weights": score_weights}
    result = cv_glm(birthwt, BIRTHS, "binomial", cost=name, threshold=0.3, **options)
    X = sm.add_constant(birthwt[["lwt", "smoke", "ht"]].to_numpy(float))
    means = [sm.Logit(y[folds != k], X[folds != k]).fit(disp=0).predict(X) for k in range(4)]
    raw, *of_folds, training = (
        REFERENCES[name](y, p, w) for p in (np.choose(folds, means), *means)
    )
    power = 2 if name == "rmse" else 1  # its root is taken last
    bias = training**power - np.average(np.power(of_folds, power), weights=np.bincount(folds, w))
    assert result.delta == pytest.approx((raw, (raw**power + bias) ** (1 / power)), rel=1e-7)
    assert result.training_error == pytest.approx(training, rel=1e-7)
    assert cv_glm(birthwt, BIRTHS, "binomial", **options).score(name, 0.3) == pytest.approx(raw)


@pytest.mark.parametrize("name", ["mae", "d2", "f1", "specificity", "misclass"])
def test_weighted_leave_one_out_shortcuts(birthwt, name):
    options = {"cost": name, "threshold": 0.3, "score_weights": "ftv", "weights": "race"}
    fast, naive = (
        cv_glm(birthwt, BIRTHS, "binomial", method=method, **options).delta
        for method in ("auto", "naive")
    )
    # D² is one less a ratio of deviances, and it is that ratio which has seven digits.
    assert fast == pytest.approx(naive, rel=1e-7, abs=1e-7 * (name == "d2"))


def test_weighted_auc_is_the_mean_over_folds(birthwt):
    result = cv_glm(birthwt, BIRTHS, "binomial", K=3, seed=1, cost="auc", score_weights="age")
    folds = (own for _, own in result.to_frame().assign(w=birthwt.age).groupby("fold"))
    areas = [plain(metrics.roc_auc_score)(own.observed, own.prediction, own.w) for own in folds]
    assert result.delta.raw == pytest.approx(np.mean(areas))


def test_auc_under_leave_one_out_is_by_pairs_everywhere(birthwt):
    result = cv_glm(birthwt, BIRTHS, "binomial", cost="auc")
    other = cv_glm(birthwt, BIRTHS, "binomial")
    assert result.delta.raw == other.score("auc") == other.report().loc["auc", "held_out"]
    assert result.delta.raw > metrics.roc_auc_score(birthwt.low, result.predictions)
    assert np.isnan(result.delta.adjusted) and "leave-pair-out" in repr(result)
    assert cv_glm(birthwt, "low ~ 1", "binomial").score("auc") == 0.5


@pytest.mark.parametrize("family", [sm.families.Poisson(), sm.families.Gaussian()])
def test_calibration_and_d2_with_weights(claims, family):
    claims["rate"], w = claims.Claims / claims.Holders, claims.Holders
    result = cv_glm(claims, "rate ~ Group + Age", family, weights=w, score_weights=w)
    y, p = claims.rate, result.predictions
    eta = family.link(p)
    slope = sm.GLM(y, sm.add_constant(eta), family, var_weights=w).fit(tol=1e-12).params.iloc[1]
    shift = sm.GLM(y, np.ones(64), family, offset=eta, var_weights=w).fit(tol=1e-12).params.iloc[0]
    power = int(isinstance(family, sm.families.Poisson))
    d2 = metrics.d2_tweedie_score(y, p, sample_weight=w, power=power)
    names = ("calibration_slope", "calibration_intercept", "d2")
    assert [result.score(name) for name in names] == pytest.approx([slope, shift, d2])


def test_calibration_far_from_one_needs_the_full_solver():
    x = np.random.default_rng(1).normal(size=60)
    data = pd.DataFrame({"x": x, "y": np.where(np.arange(60) < 30, x > 0, x < 0).astype(int)})
    data.loc[[2, 41, 50], "y"] ^= 1
    result = cv_glm(data, "y ~ x", "binomial", folds=Holdout(np.arange(60) < 30))
    p = result.predictions
    expected = sm.Logit(data.y[30:], sm.add_constant(np.log(p / (1 - p)))).fit(disp=0).params
    assert result.score("calibration_slope") == pytest.approx(expected.iloc[1])


@pytest.mark.parametrize(
    "name", ["r2", "d2", "gini", "f1", "precision", "calibration_slope", "auc"]
)
def test_contributions_are_the_effect_of_each_rows_weight(birthwt, name):
    def validated(w):
        options = {"folds": Holdout(birthwt.index % 2 == 0), "threshold": 0.3, "score_weights": w}
        return cv_glm(birthwt, BIRTHS, "binomial", **options)

    w = birthwt.age.to_numpy(float)
    result, nudge = validated(w), 1e-5 * np.random.default_rng(0).normal(size=189)
    assessment = resolve_metric(name, 0.3).assess(result._validation.runs[0].predictions)
    change = validated(w * (1 + nudge)).score(name) - result.score(name)
    predicted = np.mean((assessment.contributions - assessment.value) * nudge[1::2])
    assert predicted == pytest.approx(change, rel=1e-3)


def test_grouped_data_count_trials():
    grouped = pd.read_csv("data/menarche.csv").assign(fold=np.arange(25) % 2)
    single = grouped.loc[grouped.index.repeat(grouped.Total)]
    single = single.assign(y=single.groupby(level=0).cumcount() < single.Menarche)
    expected = cv_glm(single, "y ~ Age", "binomial", folds="fold", cost="misclass")
    for formula, weights in ((MENARCHE, None), ("Menarche / Total ~ Age", "Total")):
        result = cv_glm(
            grouped, formula, "binomial", folds="fold", cost="misclass", weights=weights
        )
        assert result.delta == pytest.approx(expected.delta)
        assert result.confusion(0.3).values.tolist() == expected.confusion(0.3).values.tolist()
        for name in ("auc", "brier", "f1", "specificity", "calibration_slope"):
            assert result.score(name) == pytest.approx(expected.score(name))


def test_confusion_has_the_responses_levels_and_the_calls_threshold(birthwt):
    birthwt["size"] = np.where(birthwt.low, "small", "normal")
    result = cv_glm(birthwt, "size ~ lwt + smoke", "binomial", threshold=0.3)
    table = result.confusion()
    assert table.index.tolist() == table.columns.tolist() == ["normal", "small"]
    assert (table.values == metrics.confusion_matrix(birthwt.low, result.predictions > 0.3)).all()
    assert result.confusion(1).small.sum() == result.confusion(0).normal.sum() == 0


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_a_prediction_on_the_threshold_is_a_failure(link):
    # Without one of its successes, each level has exactly 3 in 10.
    data = pd.DataFrame({"f": np.repeat(range(30), 11), "y": np.tile([1] * 4 + [0] * 7, 30)})
    call = (data, "y ~ factor(f)", f"binomial(link={link})")
    assert cv_glm(*call).confusion(0.3).values.tolist() == [[0, 210], [120, 0]]
    assert cv_glm(*call).score("sensitivity", 0.3 - 1e-11) == 1
    assert cv_glm(*call, cost="sensitivity", threshold=0.3).delta.raw == 0


def test_a_learned_response_is_observed_as_its_split_defines_it(mtcars):
    result = cv_glm(mtcars, "I(mpg > mean(mpg)) ~ qsec", "binomial", K=4, seed=3)
    frame = result.to_frame()
    assert (frame.observed != (mtcars.mpg > mtcars.mpg.mean())).any()
    expected = metrics.confusion_matrix(frame.observed, frame.prediction > 0.5)
    assert (result.confusion().values == expected).all()


@pytest.mark.parametrize("cost", ["auc", "r2", "d2", "f1", "accuracy", "gini"])
def test_comparisons_follow_the_direction(birthwt, cost):
    models = {"poor": "low ~ ftv", "good": BIRTHS}
    found = compare_models(birthwt, models, "binomial", K=3, seed=1, cost=cost, threshold=0.3)
    table = found.table
    assert found.best == table.raw.idxmax() == "good"
    assert table.loc["poor", "diff"] == pytest.approx(table.raw.good - table.raw.poor)
    assert table.loc["poor", "diff_se"] > 0


def test_report_agrees_with_score(birthwt, quine):
    for result in (
        cv_glm(birthwt, BIRTHS, "binomial", K=3, seed=1, repeats=2, threshold=0.3),
        cv_glm(birthwt, "bwt ~ lwt + smoke", folds=Holdout(120), seed=1),
        cv_glm(quine, "Days ~ Eth + Age", "negbin", K=5, seed=1),
    ):
        report = result.report()
        assert report.held_out.tolist() == pytest.approx([result.score(k) for k in report.index])
        assert ((report.low < report.held_out) & (report.held_out < report.high)).all()
        assert report.loc["calibration_slope", "training"] == pytest.approx(1)
    assert (
        "nll" not in cv_glm(quine, "Days ~ Eth + Age", "quasipoisson", K=5, seed=1).report().index
    )


def test_report_says_why_a_value_is_missing(birthwt):
    with pytest.warns(CVGLMWarning, match="no prediction above 0.99"):
        report = cv_glm(birthwt, BIRTHS, "binomial", K=3, seed=1).report(0.99)
    assert report.index[report.held_out.isna()].tolist() == ["precision"]


def test_each_holdout_has_its_own_pooled_value(mtcars):
    result = cv_glm(mtcars, "mpg ~ wt", folds=Holdout(20), repeats=3, seed=1, cost="r2")
    splits = (own for _, own in result.to_frame().groupby("fold"))
    expected = [metrics.r2_score(own.observed, own.prediction) for own in splits]
    assert result.repeat_deltas.raw.tolist() == pytest.approx(expected)


def test_score_weights_are_no_predictor_and_may_be_missing(mtcars):
    data = mtcars[["mpg", "wt", "hp"]].assign(hp=mtcars.hp.mask(mtcars.hp > 300))
    result = cv_glm(data, "mpg ~ .", score_weights="hp")
    assert (result.n_params, result.n_dropped) == (2, 1)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (BIRTHS, {"threshold": 30}, "probability from 0 to 1"),
        (BIRTHS, {"score_weights": -np.ones(189)}, "negative"),
        (BIRTHS, {"score_weights": np.zeros(189)}, "zero on every"),
        (BIRTHS, {"cost": "precision", "threshold": 1}, "lower threshold"),
        (BIRTHS, {"cost": "auc", "K": 63, "seed": 1}, "only one class"),
        (BIRTHS, {"cost": "r2", "score_weights": "low"}, "constant"),
        (BIRTHS, {"cost": "gini", "score_weights": "low"}, "constant"),
        ("bwt ~ lwt", {"cost": "f1"}, "binary response"),
        ("bwt / 5000 ~ lwt", {"cost": "auc"}, "has fractions"),
    ],
)
def test_refusals(birthwt, formula, options, message):
    with pytest.raises(CVGLMError, match=message):
        cv_glm(birthwt, formula, **options)


def test_scores_with_no_meaning_are_refused(mtcars):
    result = cv_glm(mtcars, "mpg ~ 1", folds=Holdout(20), seed=1)
    with pytest.raises(CVGLMError, match="constant"):
        result.score("calibration_slope")
    with pytest.raises(CVGLMError, match="binary response"):
        result.confusion()


def test_own_function_gets_the_score_weights(mtcars):
    def error(y, p, weights):
        return np.average((y - p) ** 2, weights=weights)

    for options in ({"K": 4, "seed": 1, "score_weights": "hp"}, {"score_weights": "hp"}, {}):
        named = cv_glm(mtcars, "mpg ~ wt", **options)
        assert cv_glm(mtcars, "mpg ~ wt", cost=error, **options).delta == pytest.approx(named.delta)
        assert named.score(metrics.mean_squared_error) == pytest.approx(named.delta.raw)
    with pytest.warns(CVGLMWarning, match="unweighted"):
        own = cv_glm(
            mtcars, "mpg ~ wt", cost=lambda y, p: np.mean((y - p) ** 2), score_weights="hp"
        )
    assert own.delta == pytest.approx(named.delta)


def test_ranks_pooled_over_one_row_folds_point_to_auc(birthwt):
    result = cv_glm(birthwt, "low ~ ftv", "binomial")
    for metric in (metrics.roc_auc_score, metrics.average_precision_score, "gini"):
        with pytest.warns(CVGLMWarning, match="only on ranks.*'auc'"):
            result.score(metric)
    with pytest.raises(CVGLMError, match=r"only on ranks.*'auc'"):
        cv_glm(
            birthwt,
            "low ~ ftv",
            "binomial",
            cost=lambda y, p: (p[y == 1][:, None] > p[y == 0]).sum() / (y.sum() * (1 - y).sum()),
        )


@pytest.mark.filterwarnings("error")
def test_other_functions_get_no_warning_about_ranks(birthwt):
    result = cv_glm(birthwt, BIRTHS, "binomial")
    assert result.score(lambda y, p: metrics.f1_score(y, p > 0.5)) == pytest.approx(
        result.score("f1")
    )
    assert result.score(lambda y, p: np.corrcoef(y, p)[0, 1]) > 0
    assert cv_glm(birthwt, BIRTHS, "binomial", K=3, seed=1).score(metrics.roc_auc_score) > 0.5


def test_a_function_of_labels_gets_advice(birthwt):
    with pytest.raises(CVGLMError, match=r"score\(lambda y, p: f1_score\(y, p > 0.5\)\)"):
        cv_glm(birthwt, BIRTHS, "binomial", cost=metrics.f1_score)


def test_the_command_prints_the_report(claims, capsys):
    formula, options = "Claims ~ Group + Age", {"exposure": "Holders", "score_weights": "District"}
    expected = cv_glm(claims, formula, "poisson", **options).report()
    flags = ["--family=poisson", "--exposure=Holders", "--score-weights=District", "--report"]
    assert main(["data/claims.csv", formula, *flags, "--json"]) == 0
    found = pd.DataFrame(json.loads(capsys.readouterr().out)["report"]).T
    assert found.loc[expected.index].values == pytest.approx(expected.values)
    flags = ["--family=binomial", "--cost=f1", "--threshold=0.3", "--report"]
    assert main(["data/birthwt.csv", "low ~ lwt", BIRTHS, *flags]) == 0
    text = capsys.readouterr().out
    assert f"Report on {BIRTHS}" in text and "0.5211" in text.splitlines()[-1]
    assert main(["data/birthwt.csv", BIRTHS, "--plot-kind=roc"]) == 1


def test_report_warns_of_a_gini_that_pooling_has_biased(quine, auto, recwarn):
    cv_glm(auto, "mpg ~ weight", "Gamma").report()
    assert not recwarn.list
    with pytest.warns(CVGLMWarning, match="'gini' depends only on ranks"):
        cv_glm(quine, "Days ~ Eth", "poisson").report()


def test_one_half_is_right_for_either_class_but_is_one_cell():
    data = pd.DataFrame({"y": [0, 1] * 6})
    result = cv_glm(data, "y ~ 1", "binomial", folds=np.arange(12) // 4)
    assert (result.score("accuracy"), result.score("sensitivity")) == (1, 0)
    assert result.confusion().values.tolist() == [[6, 0], [6, 0]]


def test_report_does_not_wait_for_pairs_that_each_need_a_fit():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.integers(0, 2, 500), "x": rng.normal(size=500)})
    result = cv_glm(data, "y ~ x", "binomial", method="naive", adjust=False)
    with pytest.warns(CVGLMWarning, match="no held-out 'auc'"):
        report = result.report()
    assert report.index[report.held_out.isna()].tolist() == ["auc"]


def test_precision_has_no_adjustment_where_a_fit_predicts_no_success():
    data = pd.DataFrame({"y": [0, 0, 0, 1, 0, 1, 1, 1, 0, 1, 1, 0]})
    with pytest.raises(CVGLMError, match="adjust=False"):
        cv_glm(data, "y ~ 1", "binomial", folds=np.arange(12) // 4, cost="precision")


def test_gaussian_d2_is_r2_even_for_a_binary_response(birthwt):
    result = cv_glm(birthwt, BIRTHS, "gaussian(link=logit)", K=3, seed=1)
    assert result.score("d2") == pytest.approx(result.score("r2"))
