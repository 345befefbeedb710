"""The leave-pair-out AUC: against a brute force in numpy, and against refitting each pair."""

from dataclasses import replace

import numpy as np
import pandas as pd
import patsy
import pytest
from pair_problems import binary, wins_by_brute_force, with_narrow_gaps
from problems import quietly

from cvglm import CVGLMError, compare_models, cv_glm
from cvglm._glm.single import Status
from cvglm._procedures.plain import Plain, work_of_fits
from cvglm._validation import pair_out
from cvglm._validation.pairs import tallying


def pairs_of(data, formula, family="binomial", **options):
    """The AUC, with each row's share of wins, so that two wrong pairs cannot cancel."""
    result = quietly(cv_glm, data, formula, family, cost="auc", **options)
    pairs = result._validation.cache["pairs"]
    assert result.delta.raw == pairs.auc
    return pairs


def assert_has_wins(pairs, wins, successes, failures):
    successes, failures = (np.asarray(own / own.sum()) for own in (successes, failures))
    assert pairs.auc == pytest.approx(successes @ wins @ failures, abs=1e-12)
    for found, expected, weights in [
        (pairs.success_placements, wins @ failures, successes),
        (pairs.failure_placements, successes @ wins, failures),
        (pairs.success_ties, (wins == 0.5) @ failures, successes),
    ]:
        np.testing.assert_allclose(found, np.where(weights > 0, expected, np.nan), atol=1e-12)


def assert_pairs_are_naive(*arguments, **options):
    fast, naive = (pairs_of(*arguments, **options, method=own) for own in ("auto", "naive"))
    for name, expected in vars(naive).items():
        np.testing.assert_allclose(getattr(fast, name), expected, atol=1e-12, err_msg=name)
    return fast


@pytest.fixture
def refits(monkeypatch):
    """The pairs that have been given a fit of their own."""
    seen, refit = [], tallying.refit_pairs

    def record(procedure, pairs, workers):
        seen.extend(pairs)
        return refit(procedure, pairs, workers)

    monkeypatch.setattr(tallying, "refit_pairs", record)
    return seen


SAMPLES = {
    "plain": lambda n: binary(n),
    "no signal": lambda n: binary(n, 1, slope=0),
    "identical rows": lambda n: (
        binary(n, 2).round({"a": 0, "b": 0}).assign(a=lambda d: d.a + d.index % 2)
    ),
    "outliers": lambda n: binary(n, 3).assign(b=lambda d: d.b * np.where(d.index < 3, 8, 1)),
    "rare outcome": lambda n: binary(2 * n, 4, intercept=-2.5),
}


@pytest.mark.parametrize("terms", ["a + b", "g", "a * g"])
@pytest.mark.parametrize("sample", SAMPLES)
def test_is_the_brute_force_with_no_refit(sample, terms, refits):
    data = SAMPLES[sample](140)
    wins = wins_by_brute_force(np.asarray(patsy.dmatrix(terms, data)), data.y.to_numpy())
    assert_has_wins(pairs_of(data, f"y ~ {terms}"), wins, data.y, 1 - data.y)
    assert not refits


@pytest.mark.parametrize(("n", "method"), [(22, "naive"), (22, "auto"), (90, "auto")])
@pytest.mark.parametrize(
    "option", ["probit", "cloglog", "weights", "offset", "ridge", "score_weights", "trials"]
)
def test_each_option_is_the_brute_force(option, n, method):
    data, counts = binary(n, 5).round({"a": 0, "b": 0}), 1
    ours, theirs = {
        "weights": ({"weights": "w"}, {"weights": data.w.to_numpy()}),
        "trials": ({"weights": "w"}, {"weights": data.w.to_numpy()}),
        "offset": ({"offset": "o"}, {"offset": data.o.to_numpy()}),
        "ridge": ({"ridge": 3.0}, {"penalty": np.array([0, 3.0, 3.0])}),
        "score_weights": ({"score_weights": "s"}, {}),
    }.get(option, ({"family": f"binomial(link={option})"}, {"link": option}))
    if option == "trials":
        data["y"], counts = (
            np.random.default_rng(0).binomial(data.w.astype(int), 0.4) / data.w,
            data.w,
        )
    if option == "score_weights":
        counts = data.s
    X = np.asarray(patsy.dmatrix("a + b", data))
    wins = wins_by_brute_force(X, data.y.to_numpy(), **theirs)
    pairs = pairs_of(data, "y ~ a + b", **ours, method=method)
    assert_has_wins(pairs, wins, data.y * counts, (1 - data.y) * counts)


@pytest.mark.parametrize(("n", "method"), [(40, "naive"), (40, "auto"), (160, "auto")])
@pytest.mark.parametrize("link", ["logit", "probit"])
def test_narrow_gaps_keep_their_signs(link, n, method):
    data = binary(n, 6)
    X = np.asarray(patsy.dmatrix("a + b", data))
    gaps = np.outer([1, -1], [1e-3, 1e-5, 1e-7, 2e-9, 5e-10]).ravel()
    data, _ = with_narrow_gaps(data, X, gaps, link=link)
    wins = wins_by_brute_force(X, data.y.to_numpy(), offset=data.o.to_numpy(), link=link)
    assert (wins == 0.5).sum() == 2
    pairs = pairs_of(data, "y ~ a + b", f"binomial(link={link})", offset="o", method=method)
    assert_has_wins(pairs, wins, data.y, 1 - data.y)


def test_a_narrow_gap_is_not_ordered_by_a_fit_that_has_only_converged(monkeypatch):
    data, fit = binary(16, 6), Plain.fit
    X = np.asarray(patsy.dmatrix("a", data))
    data, _ = with_narrow_gaps(data, X, np.array([0.0]))

    def rough(self, training):
        fitted = fit(self, training)
        return replace(fitted, fit=replace(fitted.fit, beta=fitted.fit.beta + 5e-8))

    monkeypatch.setattr(Plain, "fit", rough)
    assert np.nansum(pairs_of(data, "y ~ a", offset="o", method="naive").success_ties) > 0


@pytest.mark.parametrize("family", ["binomial(link=cauchit)", "gaussian", "poisson"])
def test_other_families(family):
    assert_pairs_are_naive(binary(20, 7), "y ~ a + b", family)


def test_each_pair_has_its_own_theta(refits):
    data = binary(10, 7)
    pairs_of(data, "y ~ a", "negbin")
    assert len(refits) == data.y.sum() * (1 - data.y).sum()


def test_a_pair_whose_fit_fails_is_named(monkeypatch):
    fit = Plain.fit

    def fails_without_two(self, training):
        fitted = fit(self, training)
        status = Status.FAILED if (~training).sum() == 2 else fitted.fit.status
        return replace(fitted, fit=replace(fitted.fit, status=status))

    monkeypatch.setattr(Plain, "fit", fails_without_two)
    with pytest.raises(CVGLMError, match="no maximum.*all but 2 rows"):
        pairs_of(binary(20), "y ~ a", method="naive")


def test_a_falling_link_ranks_by_the_mean():
    data = binary(20, 8, slope=2).assign(x=lambda d: np.tanh(d.a))
    assert assert_pairs_are_naive(data, "y ~ x", "poisson(link=inverse)").auc > 0.7


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("ns(a, 3)", {}),
        ("bs(a, df=4)", {"unseen": "skip"}),
        ("rcs(a, 3)", {}),
        ("poly(a, 2) + scale(b)", {}),
        ("scale(a) + g", {"ridge": 1.0}),
        ("I(a > median(a)) + b", {}),
        ("I(a > mean(a)) + b", {}),
    ],
)
def test_a_formula_learns_without_the_pair(terms, options):
    data = binary(18, 9).assign(a=lambda d: (6 * d.a).round())  # with a few ties
    assert_pairs_are_naive(data, f"y ~ {terms}", **options)


def test_a_pair_is_not_refitted_at_a_row_that_only_has_the_same_design():
    """The largest row shares its interval with others, but only it moves the breaks."""
    data = binary(24, 9).assign(a=lambda d: (3 * d.a).round())
    assert_pairs_are_naive(data, "y ~ cut(a, 3)", unseen="skip")


def test_equal_rows_are_not_interchangeable_for_a_function_that_sees_their_order():
    class FromFirstRow:
        def memorize_chunk(self, x):
            self.centre = np.asarray(x)[0]

        def memorize_finish(self):
            pass

        def transform(self, x):
            return np.abs(x - self.centre)

    # Only a pair with the first row has its centre at 1, where the two ends look alike.
    data = binary(24, 9).assign(a=lambda d: d.index % 3 * 1.0)
    context = {"from_first": patsy.stateful_transform(FromFirstRow)}
    assert_pairs_are_naive(data, "y ~ from_first(a)", context=context)


def test_a_gap_that_is_only_rounding_is_a_tie_though_no_fit_can_change_it():
    data = pd.DataFrame({"y": [1, 0] * 5, "o": [5e-10, 0] * 5})
    assert pairs_of(data, "y ~ 0 + offset(o)").auc == 0.5


def with_levels(data, **responses):
    """The first rows become rare levels, with these responses."""
    y = np.concatenate(list(responses.values()))
    g = np.repeat(list(responses), [len(own) for own in responses.values()])
    return data.assign(y=np.r_[y, data.y[len(y) :]], g=np.r_[g, ["usual"] * (len(data) - len(y))])


@pytest.mark.parametrize(
    "levels",
    [
        {"x": [0]},
        {"x": [0, 1]},
        {"x": [0, 0, 1]},
        {"x": [0, 0, 0]},
        {"x": [0, 0], "z": [1, 1]},
        {"x": [0, 0, 0], "z": [0, 0, 1]},
    ],
    ids=str,
)
@pytest.mark.parametrize("terms", ["a + g", "a * g"])
def test_rare_and_separated_levels(levels, terms):
    assert_pairs_are_naive(with_levels(binary(18, 10), **levels), f"y ~ {terms}", unseen="skip")


@pytest.mark.parametrize("overlap", [0, 1])
def test_complete_separation(overlap):
    data = binary(16, 11).sort_values("a").assign(y=np.arange(16) // 8)
    data.iloc[6, data.columns.get_loc("y")] = overlap
    assert assert_pairs_are_naive(data, "y ~ a + b").auc > 0.8


def test_a_pair_that_is_a_whole_level_is_ranked_by_the_other_terms():
    data = with_levels(binary(30, 10), x=[0, 1])
    assert pairs_of(data, "y ~ a + g").auc == pairs_of(data, "y ~ a + g", unseen="skip").auc


def test_a_pair_that_the_other_rows_cannot_rank_is_refused_or_skipped():
    data = with_levels(binary(30, 10), x=[0, 1]).assign(z=lambda d: (d.g == "x") * (1 + d.index))
    with pytest.raises(CVGLMError, match=r"Cannot rank 2 rows \(0, 1\).*unseen='skip'"):
        pairs_of(data, "y ~ a + z")
    assert_pairs_are_naive(data, "y ~ a + z", unseen="skip")


def test_rows_with_no_weight_are_still_ranked():
    data = binary(20, 12).assign(w=lambda d: d.w * (d.index > 2))
    assert_pairs_are_naive(data, "y ~ a + g", weights="w")


def test_the_size_of_the_score_weights_does_not_matter():
    data = binary(40)
    aucs = [pairs_of(data, "y ~ a", score_weights=data.s * size).auc for size in (1, 1e200, 1e-200)]
    assert aucs == pytest.approx([aucs[0]] * 3)


def test_se_is_delongs():
    data = binary(100)
    result, pairs = cv_glm(data, "y ~ a + b", "binomial", cost="auc"), pairs_of(data, "y ~ a + b")
    sides = (pd.Series(own) for own in (pairs.success_placements, pairs.failure_placements))
    variance = sum(own.var(ddof=0) / own.count() for own in sides)
    assert result.se**2 == pytest.approx(variance * 100 / 99)


def test_a_comparison_prefers_the_higher_auc():
    data, formulas = binary(80, slope=2), ["y ~ b", "y ~ a"]
    comparison = compare_models(data, formulas, "binomial", cost="auc")
    assert comparison.table.raw.tolist() == [pairs_of(data, own).auc for own in formulas]
    assert comparison.best == "y ~ a"


def test_workers_give_the_same_pairs():
    data = with_levels(binary(60), x=[0, 0, 1])
    one, two = (pairs_of(data, "y ~ ns(a, 2) + g", n_jobs=own) for own in (1, 2))
    np.testing.assert_array_equal(one.contributions, two.contributions)


@pytest.mark.parametrize(
    ("formula", "method"), [("y ~ a", "naive"), ("y ~ I(a > mean(a))", "auto"), ("y ~ z", "auto")]
)
def test_too_many_refits_are_refused_before_any_is_made(formula, method, refits):
    data = binary(40).assign(z=lambda d: d.y + d.s / 4)  # which separates the classes
    result = quietly(cv_glm, data, formula, "binomial", method=method)
    with pytest.raises(CVGLMError, match="separate fits.*K=10"):
        pair_out.pairs_of(result._validation, most_work=work_of_fits(100, 40))
    assert not refits
