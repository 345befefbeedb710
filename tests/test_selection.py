"""Selection inside the splits: the picks are R's, and the quick search is the naive one."""

import json
import pickle
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from selection_problems import any_problem, simulate, stepwise_problem

from cvglm import (
    BestSubset,
    CVGLMError,
    CVGLMWarning,
    Holdout,
    RRandom,
    Stepwise,
    compare_models,
    compare_sizes,
    cv_glm,
)
from cvglm._cli import main
from cvglm._validation import runner

R_PICKS = json.loads((Path(__file__).parent / "r/picks.json").read_text("utf-8"))
allows_warnings = pytest.mark.filterwarnings("ignore::cvglm.CVGLMWarning")


@pytest.fixture
def mroz():
    return pd.read_csv("data/mroz.csv")


def problem(family="gaussian", n=40, seed=1):
    return simulate(np.random.default_rng(seed), family, n)


def noise(n, p, seed=0):
    values = np.random.default_rng(seed).normal(size=(n, p + 1))
    return pd.DataFrame(values, columns=["y", *(f"x{j}" for j in range(p))])


def both_ways(*arguments, **options):
    quick, naive = (cv_glm(*arguments, **options, method=m) for m in ("auto", "naive"))
    assert list(quick.picks) == list(naive.picks)
    np.testing.assert_allclose(quick.delta, naive.delta, rtol=1e-7)
    return quick


@allows_warnings
@pytest.mark.parametrize("first", range(0, len(R_PICKS), 40))
def test_picks_are_those_of_stepaic(first):
    for seed in range(first, first + 40):
        data, options = stepwise_problem(seed)
        is_slow = options["family"] == "negbin" and seed > 40
        if R_PICKS[seed] is not None and not is_slow:
            method = "naive" if seed % 9 == 0 else "auto"
            picks = cv_glm(data, **options, method=method, adjust=False).picks
            assert list(map(list, picks)) == R_PICKS[seed], seed


def test_the_numbers_that_the_cv_package_publishes(mroz):
    fold = np.empty(753, dtype=int)
    fold[RRandom(6681).sample(753) - 1] = np.repeat(range(10), [76] * 3 + [75] * 7)
    search = Stepwise("backward", "bic")
    result = cv_glm(mroz, "lfp ~ .", "binomial", folds=fold, cost="misclass", select=search)
    assert np.round(result.delta, 5).tolist() == [0.33068, 0.33452]


@allows_warnings
@pytest.mark.parametrize("seed", [seed for seed in range(30) if seed % 14 != 13])
def test_quick_search_is_the_naive_one(seed):
    data, options = any_problem(seed, sizes=[30])
    both_ways(data, **options)


@allows_warnings
@pytest.mark.parametrize("family", ["negbin", "Gamma(link=log)", "gaussian(link=log)"])
def test_leave_one_out_where_the_dispersion_or_the_fit_is_each_splits_own(family):
    data = problem(family, 150, seed=3)
    on_the_edge = Stepwise(criterion=cv_glm(data, "y ~ a + d", family).fit.tvalues["d"] ** 2)
    result = cv_glm(data, "y ~ a + d", family, select=on_the_edge)
    for row in result.picks.drop_duplicates().index:
        alone = cv_glm(data.drop(row - 1), result.formula, family, 2, select=on_the_edge)
        assert tuple(alone.selected) == result.picks[row]
    assert result.picks.nunique() > 1


@pytest.mark.parametrize(
    ("family", "theirs"),
    [
        ("gaussian", sm.families.Gaussian()),
        ("binomial", sm.families.Binomial()),
        ("poisson", sm.families.Poisson()),
    ],
)
def test_best_subset_is_the_best_of_all_that_respect_margins(family, theirs):
    data, terms = problem(family, 90, seed=5), ["a", "g", "b", "c", "a:g", "b:c"]
    subsets = [
        tuple(term for term, is_in in zip(terms, mask, strict=True) if is_in)
        for mask in product([False, True], repeat=len(terms))
    ]
    models = [s for s in subsets if all(part in s for term in s for part in term.split(":"))]
    split = {"folds": Holdout(data.index < 80)}
    fits = {s: smf.glm(f"y ~ {' + '.join(s) or 1}", data[:80], family=theirs).fit() for s in models}
    result = cv_glm(data, "y ~ a * g + b * c", family, select=BestSubset(0.8), **split)
    assert result.picks[1] == min(fits, key=lambda s: -2 * fits[s].llf + 0.8 * len(fits[s].params))
    sizes = compare_sizes(data, "y ~ a * g + b * c", family, sizes=range(7), **split)
    for size, own in sizes.results.items():
        rivals = [s for s in models if len(s) == size]
        assert own.picks[1] == min(rivals, key=lambda s: fits[s].deviance)


@pytest.mark.parametrize("search", ["exhaustive", "forward", "backward"])
def test_sizes_share_one_search(search):
    data, formula = problem(n=24), "y ~ a + b + c + d + e + h"
    quick = compare_sizes(data, formula, search=search, keep="h", n_jobs=2)
    naive = compare_sizes(data, formula, search=search, keep="h", method="naive")
    assert quick.table.index.tolist() == [1, 2, 3, 4, 5, 6]
    pd.testing.assert_frame_equal(quick.table, naive.table, rtol=1e-7)
    assert all(own.inclusion["h"] == 1 for own in quick.results.values())
    assert all(len(pick) == size for size, own in quick.results.items() for pick in own.picks)


def test_nested_sizes():
    data, formula = problem(n=30), "y ~ a + b + c"
    quick, naive = (
        compare_sizes(data, formula, K=3, seed=1, method=m).nested(3, seed=2)
        for m in ("auto", "naive")
    )
    assert quick.picks.tolist() == naive.picks.tolist()
    np.testing.assert_allclose(quick.delta, naive.delta, rtol=1e-9)


def test_pure_noise_has_an_error_of_about_one():
    search = Stepwise("forward", size=3)
    results = [cv_glm(noise(100, 100, seed), "y ~ .", select=search) for seed in range(8)]
    assert 1 < np.mean([result.delta.raw for result in results]) < 1.35
    assert np.mean([result.as_given.delta.raw for result in results]) < 0.9


@pytest.mark.parametrize("search", [Stepwise("forward"), Stepwise("both"), BestSubset()])
def test_the_first_of_two_copies_is_taken(search):
    data = problem(n=60).assign(y=lambda d: d.y + 2 * d.a)
    result = cv_glm(data, "y ~ twin + b + a", select=search)
    assert result.inclusion[["twin", "a"]].tolist() == [1, 0]


@pytest.mark.parametrize("search", [Stepwise("forward"), Stepwise("backward"), BestSubset()])
def test_a_perfect_fit_takes_no_terms_to_explain_its_rounding(search):
    data = problem(n=30).assign(y=lambda d: d.a / 3 + d.c / 7)
    assert set(cv_glm(data, "y ~ a + b + c + d + e", select=search).picks) == {("a", "c")}


def test_a_level_that_one_row_has_matters_only_if_it_is_selected():
    data = problem(n=30).assign(rare=["x"] + ["y", "z"] * 14 + ["y"])
    assert both_ways(data, "y ~ a + rare", select=Stepwise(criterion=30)).selected == []
    with pytest.raises(CVGLMError, match="no training row has that level"):
        cv_glm(data, "y ~ a + rare", select=Stepwise(keep="rare"))
    assert both_ways(data, "y ~ a + rare", select=Stepwise(criterion=0), unseen="skip").skipped == 0


@allows_warnings
def test_separated_subsets():
    data = problem("binomial", 30).assign(y=lambda d: d.y * (d.g != "r"), e=lambda d: d.y + d.e / 9)
    both_ways(data, "y ~ a + g", "binomial", select=Stepwise())
    assert both_ways(data, "y ~ e + b", "binomial", select=BestSubset()).selected == ["e"]


def test_a_quasi_family_selects_by_size_as_its_namesake_does():
    data, search = problem("poisson"), Stepwise("forward", size=2)
    quasi, plain = (
        cv_glm(data, "y ~ a + b + c", family, select=search)
        for family in ("quasipoisson", "poisson")
    )
    assert quasi.picks.equals(plain.picks)


def test_the_result(mroz):
    result = cv_glm(mroz, "lfp ~ .", "binomial", 5, seed=1, repeats=2, select=Stepwise(keep="hc"))
    given = cv_glm(mroz, result.selected_formula, "binomial", 5, seed=1, repeats=2)
    assert (result.formula, result.selected) == ("lfp ~ .", ["k5", "age", "wc", "hc", "lwg", "inc"])
    assert result.as_given.delta == given.delta
    pd.testing.assert_series_equal(result.fit.params, given.fit.params)
    new = mroz.drop(columns="k618")[:3]
    pd.testing.assert_series_equal(result.predict(new), given.predict(new))
    assert result.picks.index.names == ["repeat", "fold"]
    assert result.inclusion["k618"] == np.mean(["k618" in pick for pick in result.picks])
    assert len(result.fold_fit(2, repeat=2).params) == 1 + len(result.picks[2, 2])
    assert f"as given  {given.delta.raw:.7g}" in repr(pickle.loads(pickle.dumps(result)))
    assert result.ci()[1] - result.delta.raw > given.ci()[1] - given.delta.raw
    bars = result.plot().patches
    assert sorted(bar.get_width() for bar in bars) == sorted(result.inclusion)
    assert "ensitivity" in result.plot(kind="roc").get_ylabel()


def test_the_selected_formula_escapes_a_backtick_or_a_backslash_in_a_name():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["y", "a`b", "c\\"])
    result = cv_glm(data, "y ~ .", select=BestSubset(size=2))
    assert cv_glm(data, result.selected_formula).delta == pytest.approx(result.delta)


def test_the_selected_formula_can_be_pasted():
    data = problem().rename(columns={"a": "a b"})
    formula = "y ~ 0 + `a b` + I(c > 0) + offset(o)"
    result = cv_glm(data, formula, select=Stepwise(keep=["a b", "I(c>0)"]))
    assert cv_glm(data, result.selected_formula).delta == result.delta


@allows_warnings
def test_bootstrap_intervals_and_pairs_select_again():
    data = problem("binomial", 24, seed=4)
    quick, naive = (
        cv_glm(data, "y ~ a + h", "binomial", cost="auc", select=Stepwise(criterion=0.5), method=m)
        for m in ("auto", "naive")
    )
    assert quick.picks.nunique() > 1
    assert quick.delta.raw == pytest.approx(naive.delta.raw, abs=1e-12)
    assert quick.delta.raw != quick.as_given.delta.raw
    pd.testing.assert_frame_equal(quick.bootstrap(8, seed=1), naive.bootstrap(8, seed=1), atol=1e-6)
    pd.testing.assert_frame_equal(quick.predict(data[:3], 0.8), naive.predict(data[:3], 0.8))


def strongest(train):
    term = train[list("abc")].corrwith(train.y).abs().idxmax()
    train["y"] = 0.0  # the function's table is its own
    return f"y ~ np.tanh({term})"


def test_a_function():
    data = problem(n=20, seed=2)
    before = data.copy()
    result = both_ways(data, "y ~ a + b + c", select=strongest)
    for row in (0, 7):
        train = data.drop(row)
        fit = smf.ols(strongest(train.copy()), train).fit()
        assert result.predictions[row] == pytest.approx(fit.predict(data)[row])
    assert result.inclusion.sum() == pytest.approx(1)
    assert result.selected[0] in result.inclusion.index
    pd.testing.assert_frame_equal(data, before)
    expected = result.bootstrap(3, seed=1)
    data["a"] = 0.0
    pd.testing.assert_frame_equal(result.bootstrap(3, seed=1), expected)


def test_a_candidate_may_select():
    data, search = problem(), Stepwise("forward")
    models = {"all": "y ~ a + b + c", "some": {"formula": "y ~ a + b + c", "select": search}}
    own = compare_models(data, models).results["some"]
    assert own.picks.equals(cv_glm(data, "y ~ a + b + c", select=search).picks)


def test_a_long_search_says_so(monkeypatch):
    monkeypatch.setattr(runner, "_LONG_WORK", 5e5)
    with pytest.warns(CVGLMWarning, match="Terms are selected in each of 4 folds"):
        cv_glm(problem(), "y ~ a + b", K=4, select=Stepwise())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": "backward"}, "select must be a search"),
        ({"select": Stepwise}, "select must be a search"),
        ({"select": Stepwise(), "family": "quasi"}, "quasi family has no likelihood"),
        ({"select": Stepwise(), "ridge": 1}, "cannot be combined with a penalty"),
        ({"select": Stepwise(keep="aa")}, "'aa', which is not a term.*Did you mean 'a'"),
        ({"select": Stepwise(keep="a:b", size=2)}, "from 3 to 4, not 2"),
        ({"select": BestSubset(size=5)}, "from 0 to 4, not 5"),
        ({"select": Stepwise(), "formula": "y ~ 1"}, "no terms to select"),
        ({"select": lambda train: ["a"]}, "must return a formula"),
        ({"select": lambda train: train.z}, "failed with AttributeError"),
        ({"select": lambda train: "b ~ a"}, "another response"),
        ({"select": lambda train: "y ~ gappy"}, "lacks a value at row 0"),
        ({"select": lambda train: "y ~ a" if 3 in train.index else 1 / 0}, "holds out row 3"),
        (
            {"select": Stepwise("forward"), "family": "Gamma", "formula": "y ~ 0 + w + a"},
            "compare y ~ 0 . a",
        ),
    ],
)
def test_refusals(options, message):
    data = problem().assign(gappy=lambda d: d.a.where(d.index > 0))
    with pytest.raises(CVGLMError, match=message):
        cv_glm(data, **{"formula": "y ~ a * b + c"} | options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Stepwise("up"), "direction must be one of"),
        (lambda: Stepwise("both", size=2), "no meaning"),
        (lambda: BestSubset("cp"), "criterion must be"),
        (lambda: BestSubset(-1), "criterion must be"),
        (lambda: BestSubset(keep=[1]), "keep must be terms"),
        (lambda: compare_sizes(noise(20, 3), "y ~ .", sizes=2), "sizes must be numbers"),
        (lambda: compare_sizes(noise(20, 30), "y ~ .", search="forward"), "^Too few rows.*range"),
        (lambda: cv_glm(noise(20, 30), "y ~ .", select=Stepwise()), "perfectly"),
        (lambda: cv_glm(noise(99, 40), "y ~ .", select=BestSubset()), "1,099,511,627,776 subsets"),
        (
            lambda: cv_glm(noise(9000, 30), "y ~ .", select=BestSubset(), method="naive"),
            "would take days",
        ),
    ],
)
def test_refused_searches(call, message):
    with pytest.raises(CVGLMError, match=message):
        call()


def test_few_terms_of_many_are_listed():
    data = noise(30, 60).assign(y=lambda d: d.y / 9 + d.x7 - d.x41)
    assert set(cv_glm(data, "y ~ .", select=BestSubset(size=2)).picks) == {("x7", "x41")}


def test_the_command(capsys, mroz):
    start = ["data/mroz.csv", "lfp ~ .", "--family", "binomial", "--json", "--select"]
    assert main([*start, "forward", "--criterion", "bic", "--keep", "hc"]) == 0
    result = cv_glm(mroz, "lfp ~ .", "binomial", select=Stepwise("forward", "bic", "hc"))
    answer = json.loads(capsys.readouterr().out)
    assert (answer["selected"], answer["delta"]["raw"]) == (result.selected, result.delta.raw)
    assert main([*start, "exhaustive", "--sizes", "2-3"]) == 0
    models = json.loads(capsys.readouterr().out)["models"]
    assert [len(model["selected"]) for model in models] == [2, 3]
    assert main([*start, "forward", "--sizes", "2", "--criterion", "bic"]) == 1
    assert "--criterion or --sizes" in capsys.readouterr().err
