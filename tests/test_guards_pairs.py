"""The bounds that order a pair without its fit do hold, and only what they prove is kept."""

from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pytest
from hard_problems import problem_of
from pair_problems import binary, fits_without

from cvglm._common.workers import Workers
from cvglm._glm.dispatch import fit_model
from cvglm._glm.shortcuts.identical import representatives
from cvglm._glm.shortcuts.pairs import bound, refine, sweep
from cvglm._glm.shortcuts.pairs import from_fit as from_fit_module
from cvglm._glm.shortcuts.pairs.from_fit import PairsFromFit
from cvglm._glm.shortcuts.pairs.iterate import iterated_orders
from cvglm._glm.shortcuts.pairs.left_out import LeftOutPairs
from cvglm._glm.shortcuts.pairs.order import gaps_under
from cvglm._glm.shortcuts.pairs.tally import all_pairs
from cvglm._glm.shortcuts.passes import ExactRows
from cvglm._glm.shortcuts.taylor import RANGE
from cvglm._validation.pairs import designs


@pytest.fixture(autouse=True)
def _unproved_bounds_are_not_finite():
    with np.errstate(all="ignore"):
        yield


def from_fit(y, *columns, family="binomial", **options):
    problem = problem_of(family, np.asarray(y, float), *map(np.asarray, columns), **options)
    fit = fit_model(problem, np.ones(len(y), dtype=bool))
    return PairsFromFit.of(problem, fit, np.arange(len(y)))


def some_pairs(y):
    """The first few successes and failures, each with all of the other class."""
    first, second = np.flatnonzero(y == 1), np.flatnonzero(y == 0)
    return np.vstack([all_pairs(first[:4], second), all_pairs(first, second[:4])])


@pytest.fixture(params=["plain", "steep", "outliers", "rare level"])
def solved(request):
    """Pairs from a fit, and each one's true displacement, (p, count)."""
    data = binary(150, 1, slope=2.5 if request.param == "steep" else 0.5)
    b = {
        "outliers": data.b * np.where(data.index < 6, 5, 1),
        "rare level": 1.0 * (data.index < 14),
    }.get(request.param, data.b)
    whole, pairs = from_fit(data.y, data.a, b), some_pairs(data.y)
    X, anchor = whole.problem.X, whole.influence.anchor
    moves = X @ fits_without(pairs, X, anchor.y).T - anchor.eta[:, None]
    return whole, pairs, np.linalg.lstsq(anchor.Z.T, moves, rcond=None)[0]


def test_each_step_is_within_its_bound(solved):
    whole, pairs, D = solved
    influence, anchor = whole.influence, whole.influence.anchor
    block = refine._at_estimates(influence, whole.predictors, pairs, slice(0, len(pairs)))
    is_proved = np.isfinite(block.errors)
    assert is_proved.mean() > 0.1
    moves = np.abs(D.T @ anchor.Z / anchor.linear_range).max(axis=1)
    assert np.all((moves <= block.ball.move) & (block.ball.move <= RANGE) | ~is_proved)
    quadratic = partial(refine._quadratic_step, refine._tensor(influence))
    exact = partial(refine._exact_step, ExactRows.select(anchor, slice(None), anchor.Z))
    for step in [lambda own: own, refine._linear_step, *[quadratic] * 6, exact, exact]:
        block = step(block)
        errors = np.linalg.norm(block.D - D, axis=0)
        assert np.all(errors[is_proved] <= block.errors[is_proved] + 1e-12)


def test_a_rows_move_covers_every_other_row(solved):
    influence = solved[0].influence
    Z, ranges = influence.anchor.Z, influence.anchor.linear_range
    moves = np.abs(Z.T @ Z / ranges).max(axis=1) * np.abs(influence.steps)
    assert np.all(moves <= influence.sizes.move * (1 + 1e-12))


def test_a_window_holds_every_pair_that_may_be_out_of_order(solved):
    whole, pairs, D = solved
    Z, predictors = whole.influence.anchor.Z, whole.predictors
    for (i, j), d in list(zip(pairs, D.T, strict=True))[::7]:
        (one,), (other,) = (sweep.stratify(whole.influence, predictors, np.r_[k]) for k in (i, j))
        gap = predictors[i] - predictors[j] + (Z[:, i] - Z[:, j]) @ d
        assert abs(one.as_first @ other.as_second - gap) <= sweep._windows(one, other).error
        # Shift the second row until the pair is tied.
        window = sweep._windows(one, replace(other, keys=other.keys + gap))
        assert (window.start, window.stop) == (0, 1)


def test_the_ball_allows_for_the_anchors_own_error():
    data = binary(100)
    influence = from_fit(data.y, data.a).influence
    vars(influence.anchor)["gradient"] = np.array([0.01, 0])
    sizes = influence.sizes.at(np.arange(100))
    assert influence.ball(sizes, sizes).radius.min() >= 0.01


@pytest.mark.parametrize(("leverage", "is_proved"), [(0.4, True), (0.49999, False)])
def test_there_is_no_ball_where_the_pair_leaves_a_singular_hessian(leverage, is_proved):
    data, sizes = binary(20), bound.Sizes(1.0, leverage, 0.0, 0.0, 0.0)
    influence = from_fit(data.y, data.a, family="gaussian").influence
    assert np.isfinite(influence.ball(sizes, sizes).radius) == is_proved


def test_a_score_stays_within_its_bound_of_a_line():
    data = binary(100, slope=2)
    anchor = from_fit(data.y, data.a).influence.anchor
    moves = np.linspace(-RANGE, RANGE, 10)[:, None] * anchor.linear_range
    line = anchor.score - anchor.curvature * moves
    misses = np.abs(anchor.family.score(anchor.y, anchor.eta + moves) - line)
    assert np.all(misses <= bound._nonlinear_parts(anchor)[1] * moves**2)


@pytest.mark.parametrize("row", [0, 1, 2, 3], ids=["alone", "separated", "alone in x", "ordinary"])
def test_the_fit_without_a_row_beside_separated_rows_is_the_cold_one(row):
    data, training = (
        binary(40).assign(y=lambda d: np.r_[1, 0, 0.5, d.y[3:-1], 0]),
        np.arange(40) != row,
    )
    level, x = np.isin(data.index, [1, 39]), np.isin(data.index, [1, 2])
    whole = from_fit(data.y, data.a, data.index == 0, level, x)
    found = whole.without(row, np.arange(40))
    cold = fit_model(found.problem, training)
    np.testing.assert_array_equal(found.is_unseen, cold.basis.unseen(found.problem.X))
    np.testing.assert_allclose(
        *(fit.predictor(found.problem) for fit in (found.fit, cold)), atol=1e-9
    )


@pytest.mark.parametrize(("link", "is_warm"), [("logit", True), ("cauchit", False)])
def test_the_fit_without_a_row_starts_cold_if_there_may_be_several_maxima(
    link, is_warm, monkeypatch
):
    starts, data = [], binary(1500)

    def record(problem, training, start=None):
        starts.append(start is not None)
        return fit_model(problem, training, start=start)

    monkeypatch.setattr(from_fit_module, "fit_model", record)
    from_fit(data.y, data.a, family=f"binomial(link={link})").without(0, np.arange(1, 5))
    assert starts == [is_warm]


def test_a_pair_that_alone_spans_a_column_gets_no_order():
    y, x = np.arange(20) % 2, np.r_[1.0, 2.0, np.zeros(18)]
    for family in ("gaussian", "binomial"):
        assert np.isnan(from_fit(y, x, family=family).orders(np.array([[1, 0]]), Workers()))


def test_a_row_that_the_fit_leaves_open_gets_no_order():
    data = binary(100)
    whole = from_fit(data.y, data.a, data.index == 0, weights=1.0 * (data.index > 0))
    assert np.isnan(whole.orders(all_pairs(np.r_[0], np.arange(1, 100)), Workers())).all()


def test_a_pair_with_the_only_row_that_leaves_its_way_gets_no_order():
    data = binary(100)
    whole = from_fit(data.y, data.a, data.index == 0)
    assert np.isnan(whole.orders(all_pairs(np.r_[0], np.arange(1, 100)), Workers())).all()


def test_a_pair_must_leave_a_row_of_each_separated_class():
    classes, pairs = np.array([0, 0, 1, 1, 1, 2, -1]), np.array([[0, 1], [2, 3], [0, 2], [5, 6]])
    assert LeftOutPairs(7, pairs).trains_on_every(classes).tolist() == [False, True, True, False]


def test_a_pair_that_leaves_a_level_separated_is_not_iterated_to_an_order():
    data = binary(100).assign(y=lambda d: np.r_[1, 0, 0, 0, 0, d.y[5:]])
    whole, pairs = from_fit(data.y, data.a, data.index < 5), all_pairs(np.r_[0], np.arange(5, 100))
    anchor = whole.influence.anchor
    assert np.isnan(iterated_orders(anchor, whole.predictors, pairs, Workers())).all()


def test_few_rows_are_no_guide_where_there_may_be_several_maxima():
    data = binary(20)
    assert from_fit(data.y, data.a, family="binomial(link=cauchit)") is None


def test_rows_at_one_limit_are_ordered_by_the_finite_part_unless_it_is_close():
    data = binary(100, slope=2).assign(y=lambda d: np.r_[0, 0, 0, 0, d.y[4:]])
    a = np.r_[0, 1, 1e-8, 0, data.a[4:]]
    pairs = np.array([[1, 0], [0, 1], [2, 0], [3, 0]])
    orders = from_fit(data.y, a, data.index < 4).orders(pairs, Workers())
    np.testing.assert_array_equal(orders, [1, -1, np.nan, 0])


def test_rows_that_leave_along_one_line_are_ordered_and_along_two_are_tied():
    data = binary(40).assign(y=lambda d: np.r_[0, 0, 0, 0, d.y[4:]])
    whole = from_fit(data.y, np.r_[1, 2, np.zeros(38)], np.r_[0, 0, 1, 3, np.zeros(36)])
    gaps = gaps_under(whole.fit, whole.problem, np.r_[0, 1, 0, 0, 0], np.r_[1, 0, 2, 3, 9])
    assert gaps.tolist() == [np.inf, -np.inf, 0, 0, -np.inf]


def test_rows_are_not_merged_for_sharing_a_rounded_key():
    found = representatives([np.ones(4), np.array([0, 1e-30, 1, 1])])
    assert found[0] != found[1] and found[2] == found[3]


@pytest.mark.parametrize("n", [8, 9, 10, 11])
@pytest.mark.parametrize("share", [0, 0.3, 0.5, 1])
def test_pairs_from_the_same_sides_learn_the_same_quantile(n, share):
    x, learned = np.r_[np.arange(n) ** 2.0, np.nan], {}
    sides = designs._sides(x, np.array([share]))
    for pair in combinations(range(n + 1), 2):
        quantile = np.nanquantile(np.delete(x, pair), share)
        assert learned.setdefault(tuple(sides.take(pair)), quantile) == quantile
