"""The bounds on the Taylor expansions hold, and only what they certify is kept."""

from dataclasses import replace

import numpy as np
import pytest
from awkward_problems import (
    anchor_of,
    assert_rows_are_naive,
    awkward,
    leave_one_out,
    with_rare_level,
)
from problems import assert_auto_is_naive

from cvglm._common.workers import Workers
from cvglm._glm.shortcuts import moments, taylor, variants
from cvglm._glm.shortcuts.batch import solve_splits
from cvglm._glm.shortcuts.downdate import Downdate
from cvglm._glm.shortcuts.emptied import start_emptied_cells
from cvglm._procedures import plain
from cvglm._splits.partition import Partition

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def by_moments(anchor):
    """Leave-one-out displacements, and which of them are certified."""
    n = len(anchor.y)
    D = np.full(anchor.Z.shape, np.nan)
    everyone = np.arange(n)
    return D, moments.solve_by_moments(anchor, leave_one_out(n), everyone, everyone, D, Workers())


def exact_displacements(anchor):
    n = len(anchor.y)
    return solve_splits(anchor, leave_one_out(n), np.arange(n), Workers(), is_precise=True).D


def anchor_with_cells(family, data, **options):
    return anchor_of(
        family,
        data,
        data.a,
        cells=[data.g == level for level in sorted(set(data.g))[1:]],
        **options,
    )


@pytest.fixture
def no_remainder(monkeypatch):
    """Scores that claim to be quadratic, as a remainder measured within the range may."""

    def expand_scores(anchor, degree):
        return replace(taylor.expand_scores(anchor, degree), remainder=np.zeros(len(anchor.y)))

    monkeypatch.setattr(moments, "expand_scores", expand_scores)


@pytest.mark.parametrize(
    "function", [np.exp, lambda t: np.exp(-t), np.sin], ids=["rising", "falling", "peaking inside"]
)
def test_the_remainder_covers_the_whole_range(function):
    expansion = taylor.expand(function, np.zeros(1), np.ones(1))
    t = np.linspace(-taylor.RANGE, taylor.RANGE, 20)
    misses = np.abs(function(t) - np.polyval(expansion.coefficients[::-1, 0], t))
    assert np.all(misses <= expansion.remainder * np.abs(t) ** 3)


def test_a_row_with_no_weight_and_an_invalid_mean_spoils_no_bound():
    data = awkward("Gamma", 2000, a=1000, w=0)
    anchor = anchor_of("inverse.gaussian", data, data.a, weights=data.w.to_numpy())
    assert anchor.eta[0] < 0
    assert by_moments(anchor)[1].mean() > 0.5


def test_a_far_row_with_no_weight_does_not_narrow_the_radius():
    data = awkward("binomial", 2000, a=1e4, w=0)
    anchor = anchor_of("poisson", data, data.a, weights=data.w.to_numpy())
    assert by_moments(anchor)[1].mean() > 0.5


def test_rows_that_pull_hard_are_not_taken_from_the_moments():
    data = awkward("poisson", 400, y=[10, 15, 20, 30, 60], at=range(5))
    assert_rows_are_naive(data, range(5), "y ~ a", "poisson")


CERTIFIED = {
    "plain": lambda d: anchor_of("poisson", d, d.a),
    "small weights": lambda d: anchor_of("poisson", d, weights=1e-6),
    "close fit": lambda d: anchor_of(
        "Gamma(link=log)", d.assign(y=np.r_[2, 1.3, 1.1, 1 + d.b[3:] / 1e3])
    ),
    "cells": lambda d: anchor_with_cells("poisson", d),
    "rare cell": lambda d: anchor_with_cells(
        "poisson", with_rare_level(d, [1, 30, 2, 9], a=[-3, 3, 2, 0])
    ),
}


@pytest.mark.parametrize("case", CERTIFIED)
def test_a_certified_prediction_is_within_whatever_tolerance_is_asked_for(case, monkeypatch):
    anchor = CERTIFIED[case](awkward("poisson", 120))
    exact = exact_displacements(anchor)
    for tolerance in np.geomspace(2e-8, 2e-4, 9):
        monkeypatch.setattr(moments, "BOUND_TOLERANCE", tolerance)
        D, solved = by_moments(anchor)
        errors = np.abs(((D - exact) * anchor.Z).sum(axis=0))
        assert np.all(errors[solved] <= tolerance * anchor.residual_size)
    assert solved.mean() > 0.5


@pytest.mark.parametrize("has_cells", [False, True])
def test_nothing_is_certified_beyond_the_radius(has_cells, no_remainder, monkeypatch):
    data = awkward("poisson", 300, levels=(8, 1, 1))
    anchor = anchor_with_cells("poisson", data) if has_cells else anchor_of("poisson", data, data.a)
    monkeypatch.setattr(moments, "BOUND_TOLERANCE", 1.0)
    D, solved = by_moments(anchor)
    first = Downdate(anchor, *leave_one_out(300).left_out(np.arange(300))).first_step
    common = slice(anchor.cell_count, None)
    lengths, first_lengths = (np.linalg.norm(own[common], axis=0) for own in (D, first))
    # The radius is put just beyond a split's first step, and short of where that split ends.
    split = np.where(solved & (data.g == "level 1"), lengths / first_lengths, 0).argmax()
    radius = (lengths[split] + first_lengths[split]) / 2
    monkeypatch.setattr(moments, "RANGE", radius * anchor.sensitivity.max())
    solved = by_moments(anchor)[1]
    assert solved.any()
    assert lengths[solved].max() <= radius < lengths[split]


def test_the_bound_grows_as_the_splits_hessian_shrinks(monkeypatch):
    class NearlySingular(Downdate):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.amplification *= 1000

    data = awkward("poisson", 300)
    anchor = anchor_of("poisson", data, data.a)
    usual = by_moments(anchor)[1].sum()
    monkeypatch.setattr(variants, "Downdate", NearlySingular)
    assert by_moments(anchor)[1].sum() < usual / 2


def test_a_split_that_has_not_converged_is_not_certified(monkeypatch):
    anchor = anchor_with_cells("poisson", awkward("poisson", 300, levels=(8, 1, 1)))
    assert by_moments(anchor)[1].any()
    converge = moments.converge
    monkeypatch.setattr(moments, "converge", lambda *arguments, **_: converge(*arguments, passes=0))
    assert not by_moments(anchor)[1].any()


@pytest.mark.parametrize("source", ["remainder", "coefficients"])
def test_a_cell_answers_for_the_error_in_the_other_cells(source, monkeypatch):
    """One cell's rows are far from quadratic, or make its own coordinate follow the others."""
    data = awkward("poisson", 3000, levels=(8, 1, 1))
    anchor = anchor_with_cells("poisson", data)
    expansion = taylor.expand_scores(anchor, 2)
    monkeypatch.setattr(moments, "expand_scores", lambda anchor, degree: expansion)
    assert by_moments(anchor)[1][data.g == "level 1"].mean() > 0.5
    if source == "remainder":
        expansion.remainder[data.g == "level 2"] *= 1e12
    else:
        expansion.coefficients[2][data.g == "level 2"] *= 1e6
    assert by_moments(anchor)[1][data.g == "level 1"].mean() < 0.05


def test_the_other_cells_follow_to_second_order():
    anchor = anchor_with_cells("poisson", awkward("poisson", 300))
    (D, solved), exact = by_moments(anchor), exact_displacements(anchor)
    others = (0, solved & (anchor.cell_of_row == 1))
    assert np.abs(D - exact)[others].max() < 0.1 * np.abs(exact[others]).max()


@pytest.mark.parametrize(
    ("p", "n", "count"),
    [(0, 1000, 1000), (500, 300_000, 300_000), (2, 100_000, 1000)],
    ids=["no coefficients", "tensors too large", "folds too large"],
)
def test_moments_are_not_tried_where_they_cannot_work(p, n, count):
    anchor = replace(anchor_of("poisson", awkward("poisson", 10)), Z=np.broadcast_to(0.0, (p, n)))
    is_small = moments.leave_out_few(Partition(np.arange(n) % count, count), np.arange(count))
    assert not moments.are_worthwhile(anchor, int(is_small.sum()))


@pytest.mark.parametrize(
    ("y", "x", "options", "emptied"),
    [
        ([0, 2, 0], [1, 2, 3], {}, [28]),
        ([0, 2, 1], 1, {}, []),
        ([2], 1, {}, []),
        ([0, 2], 1, {"weights": np.r_[np.ones(28), 0, 1]}, []),
        ([0, 2, 1], 1, {"weights": np.r_[np.ones(29), 0]}, [28]),
        ([0, 2, 0], [-1, 1, 1], {}, []),
        ([0, 2, 0], 1, {"ridge": 0.1}, []),
    ],
    ids=[
        "one count",
        "two counts",
        "no row left",
        "no weight left",
        "one count with weight",
        "both signs",
        "penalised",
    ],
)
def test_which_folds_send_a_level_to_its_limit(y, x, options, emptied):
    data = with_rare_level(awkward("poisson", 30).assign(x=0.0), y, x=x)
    anchor = anchor_of("poisson", data, data.b, cells=[data.x], **options)
    D = np.full(anchor.Z.shape, np.nan)
    limits = start_emptied_cells(anchor, leave_one_out(30), np.arange(30), D)
    assert list(limits) == emptied
    for fold, limit in limits.items():
        assert (anchor.eta + D[:, fold] @ anchor.Z)[limit.rows].max() == pytest.approx(limit.eta)


@pytest.mark.parametrize("family", ["poisson", "binomial(link=cloglog)"])
@pytest.mark.parametrize("has_moments", [False, True])
def test_an_emptied_level_is_scored_at_its_limit(family, has_moments, monkeypatch):
    monkeypatch.setattr(plain, "_ROWS_FOR_CELLS", 0)
    monkeypatch.setattr(moments, "are_worthwhile", lambda *_: has_moments)
    data = with_rare_level(awkward(family, 20).assign(x=0.0), [0, 1, 0], x=[1, 2, 3])
    assert_auto_is_naive(data, "y ~ b + x", family, cost="deviance")
