"""Splits share a design only if they would each have learned it."""

import numpy as np
import patsy
import pytest
from awkward_problems import awkward
from problems import assert_auto_is_naive

from cvglm import CVGLMError, Holdout, cv_glm
from cvglm._procedures.plain import Plain

DATA = awkward("gaussian", 24).assign(a=lambda d: d.a.round(), t=np.arange(24.0) ** 1.5)
HOLDOUTS = {"folds": Holdout(22), "repeats": 24, "seed": 1}


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ scale(a)", {"ridge": 5}),
        ("y ~ scale(a) - 1", {}),
        ("y ~ scale(a):b", {}),
        ("y ~ scale(a):C(g, contr.poly, 1) + C(g, contr.poly, 1)", {}),
        ("y ~ I(abs(a - mean(a)))", {}),
    ],
)
def test_a_learned_shift_that_changes_the_model_is_learned_again(formula, options):
    assert_auto_is_naive(DATA, formula, **options)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ I(abs(t - median(t)))",
        "y ~ I(abs(t - quantile(t, 0.3)))",
        "y ~ I(abs(t - median(ifelse(b > 0, t, NA), na.rm = TRUE)))",
        "y ~ I(abs(t - median(t))) + I(abs(a - mean(a)))",
        "y ~ rcs(t, 3)",
        "y ~ I(abs(a - mean(a)))",
    ],
)
@pytest.mark.parametrize("scheme", [{}, HOLDOUTS], ids=["leave-one-out", "holdouts"])
def test_splits_that_learn_different_values_do_not_share(formula, scheme):
    assert_auto_is_naive(DATA, formula, **scheme)


def test_a_row_that_trains_twice_counts_twice_in_a_quantile():
    pairs = [(np.r_[1:24, [20] * 6], [0])] * 21
    assert_auto_is_naive(DATA, "y ~ I(abs(t - median(t)))", folds=pairs)


def test_equal_rows_are_not_interchangeable_for_a_function_that_sees_their_order():
    class FromFirstRows:
        def memorize_chunk(self, x):
            self.centre = np.asarray(x)[:5].mean()

        def memorize_finish(self):
            pass

        def transform(self, x):
            return np.abs(x - self.centre)

    context = {"from_first": patsy.stateful_transform(FromFirstRows)}
    assert_auto_is_naive(DATA, "y ~ from_first(a)", context=context)


def test_a_matrix_column_is_learned_from_again():
    context = {"m": DATA[["a", "b"]].to_numpy()}
    assert_auto_is_naive(DATA, "y ~ scale(m) - 1", context=context)


@pytest.mark.parametrize(
    "formula",
    ["y ~ t", "y ~ C(h, contr.poly, 1)", "y ~ cut(u, 3)", "y ~ k"],
    ids=["a number", "a short contrast", "learned levels", "a level in two folds"],
)
def test_a_row_that_can_be_predicted_is_not_called_unseen(formula):
    data = DATA.assign(
        h=["p"] + ["q"] * 11 + ["r"] * 12,
        k=["p"] * 2 + ["q"] * 22,
        u=np.r_[np.linspace(0, 1, 12), np.linspace(1.1, 1.9, 11), 3],
    )
    assert_auto_is_naive(data, formula, unseen="skip")


def test_a_level_in_two_folds_is_seen_beside_one_that_is_not():
    data = DATA.assign(k=["p", "q", "q"] + ["r"] * 21)
    result = assert_auto_is_naive(data, "y ~ k", unseen="skip")
    assert np.flatnonzero(result.predictions.isna()).tolist() == [0]


def test_a_level_whose_other_rows_have_no_weight_is_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr(Plain, "fit_all_rows", lambda *_: pytest.fail("A model was fitted."))
    data = awkward("gaussian", 24, g="rare", w=[1, 0], at=[0, 1])
    with pytest.raises(CVGLMError, match="rare"):
        cv_glm(data, "y ~ g", weights="w")
