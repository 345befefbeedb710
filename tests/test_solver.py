"""The safeguarded solver, one fit at a time. Each of its safeguards has a case that needs it."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.optimize
from hard_problems import fit_all, hard_counts, hard_problem, problem_of
from problems import FAMILIES, simulate

from cvglm._glm import linalg, solver, tolerances
from cvglm._glm.descent import Objective
from cvglm._glm.dispatch import fit_model
from cvglm._glm.newton import Outcome
from cvglm._glm.single import Status, directions_along
from cvglm._glm.starts import start_from_fit, start_from_sample
from cvglm._glm.training import TrainingSet


@pytest.fixture(autouse=True)
def _quiet_arithmetic():
    with np.errstate(all="ignore"):
        yield


@pytest.fixture
def steps(monkeypatch):
    """The number of rows in each step that is computed."""
    sizes, step = [], Objective.step

    def counted(self, *arguments, **options):
        sizes.append(len(self.y))
        return step(self, *arguments, **options)

    monkeypatch.setattr(Objective, "step", counted)
    return sizes


@pytest.fixture
def failing_linprog(monkeypatch):
    monkeypatch.setattr(scipy.optimize, "linprog", lambda *_, **__: SimpleNamespace(x=None))


def assert_stationary(problem, fit, tolerance=1e-7):
    """A further Newton step, taken here on the raw columns, moves no finite predictor."""
    rows = fit.directions(problem.X) == 0
    while fit.finite is not None:
        fit = fit.finite
    assert fit.status == Status.CONVERGED
    family, kept, eta = problem.family, fit.basis.kept, fit.predictor(problem)[rows]
    X, weights, penalty = problem.X[rows][:, kept], problem.weights[rows], problem.penalty[kept]
    score, curvature = family.derivatives(problem.y[rows], eta, observed=True)
    gradient = X.T @ (weights * score) - penalty * fit.coefficients(problem)[kept]
    step = np.linalg.solve((X.T * weights * curvature) @ X + np.diag(penalty), gradient)
    assert np.all(np.abs(X @ step) < tolerance * np.maximum(family.linear_range(eta), np.abs(eta)))


def separated_rows(problem):
    """The rows that some direction sends to their limit, by a linear programme on all rows."""
    signs = problem.family.escape_directions(problem.y)
    X = problem.X[:, problem.penalty == 0]
    X, (n, p) = X / np.abs(X).max(axis=1, keepdims=True), X.shape
    solution = scipy.optimize.linprog(
        np.r_[np.zeros(p), -np.ones(n)],
        np.c_[-signs[:, None] * X, np.eye(n)],
        np.zeros(n),
        np.c_[X * (signs == 0)[:, None], np.zeros((n, n))],
        np.zeros(n),
        [(None, None)] * p + [(0, 1)] * n,
    )
    return solution.x[p:] > 0.5


def assert_on_constrained_maximum(problem, fit):
    """Karush, Kuhn and Tucker: the rows at an edge hold the gradient, and each pushes inwards."""
    eta, family = fit.predictor(problem), problem.family
    assert family.is_valid(eta).all()
    scores = problem.weights * family.derivatives(problem.y, eta, observed=True)[0]
    gradient = problem.X.T @ scores - problem.penalty * fit.coefficients(problem)
    low, high = (np.abs(eta - edge) < 1e-4 * np.median(np.abs(eta)) for edge in family.domain)
    sizes = np.abs(problem.X.T) @ np.abs(scores) + 1e-9
    normals = np.vstack([-problem.X[low], problem.X[high]]).T / sizes[:, None]
    assert (low | high).any()
    assert scipy.optimize.nnls(normals, gradient / sizes)[1] < 1e-4


def assert_solved(problem):
    fit, separated = fit_all(problem), separated_rows(problem)
    assert fit.status != Status.FAILED
    assert (fit.status == Status.SEPARATED) == separated.any()
    if separated.all():
        assert fit.finite is None
        return
    np.testing.assert_array_equal(fit.directions(problem.X) != 0, separated)
    if fit.status == Status.BOUNDARY:
        assert_on_constrained_maximum(problem, fit)
    elif fit.finite is None or fit.finite.status != Status.BOUNDARY:
        assert_stationary(problem, fit)


NAMED_CASES = {
    "a step to an invalid mean": 10,
    "a step that is not finite": 389,
    "a step uphill": 171,
    "a step far into a flat tail": 1535,
    "an outlier that has far to go": 38,
    "an outlier whose predictor is blurred by rounding": 10750,
    "a column with no curvature": 356,
    "a Hessian that is singular to rounding": 1728,
    "a Hessian that is indefinite": 62,
    "R's path ends above its lowest point": 152,
    "separation that the step shows": 111,
    "separation behind the barrier": 92,
    "separation with the curvature lost in rounding": 759,
    "separation beyond the link's span": 1918,
    "separation beside a faster outlier": 2308,
    "separation of an outlier whose terms cancel": 1802,
    "separation in two stages": 187,
    "separation with an outlier that stays": 927,
    "complete separation that no step shows": 636,
    "a penalty on separable rows": 1182,
    "an outlier that a barrier would drive away": 1877,
    "a barrier that outweighs the deviance": 125,
}


@pytest.mark.parametrize("case", NAMED_CASES)
def test_hard_case(case):
    assert_solved(hard_problem(NAMED_CASES[case]))


@pytest.mark.parametrize("seed", range(63))
def test_random_hard_problem(seed):
    assert_solved(hard_problem(seed))


def test_a_maximum_too_flat_to_find_is_not_refused():
    assert fit_all(hard_problem(1473)).status in (Status.CONVERGED, Status.SEPARATED)


def test_a_fit_that_runs_out_of_iterations_fails(monkeypatch):
    monkeypatch.setattr(tolerances, "MOST_ITERATIONS", 1)
    data = simulate(np.random.default_rng(0), "gaussian", 40)
    assert fit_all(problem_of("Gamma(log)", data.y.to_numpy() ** 4, data.a)).status == Status.FAILED


def test_the_barrier_does_not_push_rows_that_are_free_to_leave(monkeypatch):
    barriers, step = [], Objective.step

    def record(self, *arguments, **options):
        barriers.append(self.barrier)
        return step(self, *arguments, **options)

    monkeypatch.setattr(Objective, "step", record)
    y = np.array([0, 1, 0, 0, 1, 1, 1, 1])
    assert fit_all(problem_of("binomial(link=log)", y, np.arange(8.0))).status == Status.BOUNDARY
    assert np.array_equal(barriers[-1] > 0, y == 1)


def test_the_barrier_can_end_at_an_interior_maximum():
    problem = problem_of("poisson(identity)", np.array([1, 2, 2, 5]), np.arange(4))
    rows = TrainingSet.select(problem, problem.weights > 0, None)
    outcome = solver.newton_behind_barrier(rows, solver.cold_start(rows.objective))
    assert outcome.status == Status.CONVERGED
    np.testing.assert_allclose(outcome.beta, fit_all(problem).beta)


def test_a_step_from_one_flat_tail_does_not_jump_into_the_other():
    problem = problem_of("negative.binomial(0.05)", np.array([0, 0, 0, 4]))
    objective = TrainingSet.select(problem, problem.weights > 0, None).objective
    point = objective.at(np.array([-25.0]))
    step, _ = objective.step(point, observed=True)
    assert step[0] > 1e6
    assert abs(objective.advance(point, step, objective.move(point, step)).beta[0]) < 10


def test_steps_that_are_only_rounding_end_the_fit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = rng.poisson(np.exp(1 + x / 2))
    # The offset and the slope cancel, which leaves the predictors only five digits.
    plain, blurred = problem_of("poisson", y, x), problem_of("poisson", y, x, offset=1e11 * x)
    fit = fit_all(blurred)
    assert fit.status == Status.CONVERGED
    np.testing.assert_allclose(fit.predictor(blurred), fit_all(plain).predictor(plain), atol=1e-3)


def test_a_maximum_on_the_boundary_is_handed_to_the_barrier_early(steps):
    x = np.arange(10.0)
    problem = problem_of("poisson(identity)", np.array([0, 0, 0, 0, 1, 3, 6, 9, 14, 20]), x)
    fit = fit_all(problem)
    np.testing.assert_allclose(fit.coefficients(problem), [0, 53 / 45], atol=1e-8)
    assert fit.status == Status.BOUNDARY
    assert len(steps) < 150


def test_a_boundary_that_rounding_hides_is_refused():
    problem = hard_counts(84, "identity")  # counts of 0 and of 1e12
    assert fit_all(replace(problem, family=problem.family.with_alpha(1.0))).status == Status.FAILED


# Separation.


@pytest.mark.parametrize(("seed", "expected"), [(21, [1.089478012, 77.24458077, 22.85433198])])
def test_complete_separation_stops_where_r_stops(seed, expected):
    x = np.random.default_rng(seed).standard_t(3, size=(20, 2)).round(2)
    problem = problem_of("binomial", x @ [1, 0.5] > 0, x)
    np.testing.assert_allclose(fit_all(problem).coefficients(problem), expected, rtol=1e-5)


def level_of_zeros(family, n=60):
    data = simulate(np.random.default_rng(0), family, n)
    level = (data.g == "level 2").to_numpy()
    return problem_of(family, data.y.to_numpy() * ~level, data.a, level), level


@pytest.mark.parametrize("family", ["poisson", "binomial", "binomial(link=cauchit)", "negbin"])
def test_a_separated_level_gets_one_limit_from_any_start(family):
    problem, level = level_of_zeros(family)
    others = problem_of(family, problem.y[~level], problem.X[~level, 1])
    expected = np.full(60, problem.family.limit(np.array(-1.0)))
    expected[~level] = fit_all(others).predictor(others)
    for start in (None, fit_all(replace(problem, y=np.maximum(problem.y, level)))):
        fit = fit_all(problem, start)
        np.testing.assert_array_equal(fit.directions(problem.X), -1.0 * level)
        np.testing.assert_allclose(fit.predictor(problem), expected, atol=1e-9)


def test_a_separated_fit_fails_if_its_other_rows_do(monkeypatch):
    maximise, failure = solver._maximise, Outcome(Status.FAILED, np.zeros(2))
    monkeypatch.setattr(
        solver, "_maximise", lambda rows: maximise(rows) if len(rows.problem.y) == 60 else failure
    )
    assert fit_all(level_of_zeros("poisson")[0]).status == Status.FAILED


def test_a_row_pulled_equally_both_ways_is_not_separated():
    escapes = np.array([[0.1 + 0.2, 0.3], [1.0, 0.0]])
    np.testing.assert_array_equal(directions_along(escapes, np.array([1.0, -1.0])), [0, 1])


def test_separation_is_still_reported_if_its_linear_programme_fails(failing_linprog):
    assert fit_all(hard_problem(759)).status == Status.SEPARATED


# Starting points.


def needs_the_linear_programme():
    """Least squares leaves the row with the low offset at a negative mean."""
    x, offset = np.arange(8.0), -30.0 * (np.arange(8) == 3)
    return problem_of("poisson(identity)", np.array([2, 3, 1, 4, 2, 5, 3, 6]), x, offset=offset)


def test_the_linear_programme_finds_a_valid_start():
    problem = needs_the_linear_programme()
    assert_stationary(problem, fit_all(problem))


def test_the_linear_programme_allows_a_penalised_column_of_zeros():
    plain = needs_the_linear_programme()
    problem = replace(plain, X=np.c_[plain.X, np.zeros(8)], penalty=np.array([0, 0, 1.0]))
    assert_stationary(problem, fit_all(problem))


def test_without_the_linear_programme_that_fit_fails(failing_linprog):
    assert fit_all(needs_the_linear_programme()).status == Status.FAILED


@pytest.mark.parametrize("family", ["poisson(identity)", "negbin(identity)"])
def test_a_model_with_no_valid_means_fails_at_once(family, steps):
    problem = problem_of(family, np.arange(4), [-1, 1, 2, 3])
    problem = replace(problem, X=problem.X[:, 1:], penalty=np.zeros(1), intercept=None)
    assert fit_all(problem).status == Status.FAILED
    assert not steps


@pytest.mark.parametrize(
    ("family", "y", "offset"),
    [
        ("gaussian(log)", [-90, 1, 2, 4, 9], [0, 0, 0, 4, 0]),
        ("gaussian(log)", [-1, -2, 0, -1, -3], 0.0),
        ("gaussian(sqrt)", [-9, 3, 2, 1, 2], [0, 0, 0, 1, 0]),
    ],
)
def test_responses_that_the_link_cannot_take(family, y, offset):
    problem = problem_of(family, np.array(y), [0, 1, 1, 1, 1], offset=np.array(offset))
    fit = fit_all(problem)
    assert fit.status in (Status.SEPARATED, Status.BOUNDARY)
    assert fit.family.predict(fit.predictor(problem))[0] < 0.01


def outlier_far_up(n, row):
    data = simulate(np.random.default_rng(1), "gaussian(link=log)", n)
    data.loc[row, ["a", "y"]] = 600, 1e-6
    return problem_of("gaussian(log)", data.y.to_numpy(), data.a)


@pytest.mark.parametrize("n", [500, 100_000])
def test_a_start_far_up_an_exponential_is_passed_over(n, steps):
    problem = outlier_far_up(n, 1)  # a row that the sample of many rows leaves out
    assert_stationary(problem, fit_all(problem))
    assert len(steps) < 50


def test_a_sample_that_gives_another_row_an_invalid_mean_is_no_start():
    data = simulate(np.random.default_rng(1), "poisson", 100_000)
    data.loc[1, ["a", "y"]] = -100, 1
    problem = problem_of("poisson(identity)", data.y.to_numpy(), data.a)
    assert (
        start_from_sample(TrainingSet.select(problem, problem.weights > 0, None).objective) is None
    )
    assert_stationary(problem, fit_all(problem))


def test_a_sample_does_not_decide_where_complete_separation_stops():
    x = np.tile([-2.0, -1, 1, 3], 25_000)
    many, few = problem_of("binomial", x > 0, x), problem_of("binomial", x[:4] > 0, x[:4])
    cold = solver.fisher_scoring(
        objective := TrainingSet.select(many, many.weights > 0, None).objective,
        solver.cold_start(objective),
        may_climb=True,
    )
    np.testing.assert_allclose(fit_all(many).predictor(few), cold.eta[:4])


@pytest.mark.parametrize("shift", [0.019, 0.0004, 2.0])
def test_a_reused_hessian_costs_no_accuracy(shift, steps):
    data = simulate(np.random.default_rng(2), "poisson", 20_000)
    problem = problem_of("poisson", data.y.to_numpy(), data.b)
    exact = fit_all(problem)
    steps.clear()
    rows = TrainingSet.select(problem, problem.weights > 0, None)
    outcome = solver.newton(rows, rows.objective.at(exact.beta + [shift, 0]))
    np.testing.assert_allclose(outcome.beta, exact.beta, rtol=0, atol=1e-10)
    assert len(steps) < 12


@pytest.mark.parametrize("family", FAMILIES)
def test_a_start_saves_steps_and_does_not_change_the_answer(family, steps):
    data = simulate(np.random.default_rng(0), family, 300)
    problem, row = problem_of(family, data.y.to_numpy(), data.a + 1e7, data.b), np.arange(300)
    start = fit_model(problem, row < 259)
    steps.clear()
    warm, warm_steps = fit_model(problem, row < 260, start=start), len(steps)
    cold = fit_model(problem, row < 260)
    assert warm.status == cold.status
    assert warm_steps <= len(steps) - warm_steps
    np.testing.assert_allclose(warm.predictor(problem), cold.predictor(problem), atol=1e-8)


@pytest.mark.parametrize(
    "seed",
    [485, 44, 86, 326],
    ids=["worse than a constant", "not concave", "far off", "ends on the boundary"],
)
def test_a_misleading_start_is_dropped(seed):
    problem = hard_problem(seed)
    start = fit_model(problem, np.arange(len(problem.y)) >= len(problem.y) // 8)
    np.testing.assert_array_equal(fit_all(problem, start).beta, fit_all(problem).beta)


def test_a_separated_fit_is_no_start():
    problem, _ = level_of_zeros("poisson")
    rows = TrainingSet.select(problem, problem.weights > 0, None)
    assert start_from_fit(rows, fit_all(problem)) is None


def test_coefficients_that_are_not_finite_lose_every_comparison():
    problem, _ = level_of_zeros("poisson")
    objective = TrainingSet.select(problem, problem.weights > 0, None).objective
    assert objective.at(np.full(3, np.nan)).value == np.inf


@pytest.mark.parametrize("size", [np.nan, np.inf])
def test_a_step_that_is_not_finite_is_not_taken(size):
    problem, _ = level_of_zeros("poisson")
    objective = TrainingSet.select(problem, problem.weights > 0, None).objective
    point, step = objective.at(np.zeros(3)), np.full(3, size)
    assert objective.advance(point, step, objective.move(point, step)) is None


# The columns.


def straight_line(n=40):
    x = np.random.default_rng(3).normal(size=n).round(2)
    return x, 1 + 2 * x


@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 40), (1, 1e4), (1, 1e7), (100, 1e12)]
)
def test_the_size_and_origin_of_a_column_cost_no_digits(scale, shift):
    x, _ = straight_line()
    x = (x * 64).round() / 64  # so that the shift is exact
    problem = problem_of("gaussian", 1 + 2 * x, x * scale + shift)
    np.testing.assert_allclose(
        fit_all(problem).predictor(problem), problem.y, atol=1e-11 if shift > 50 else 5e-14, rtol=0
    )


def test_nearly_collinear_columns_are_orthogonalised():
    x, _ = straight_line()
    z = np.random.default_rng(4).normal(size=40)
    problem = problem_of("poisson", np.exp(x + z), x, x + 1e-9 * z, 2 * x + 1e-9 * z + 1)
    fit = fit_all(problem)
    assert list(fit.basis.aliased) == [3]
    np.testing.assert_allclose(fit.predictor(problem), x + z, atol=1e-5)


def test_an_aliased_column_is_found_after_nearly_collinear_ones():
    x = np.linspace(0, 1, 40)
    problem = problem_of("gaussian", x, x, 2 * x, *[x**power for power in range(2, 9)], x**2 + x**8)
    assert list(fit_all(problem).basis.aliased) == [2, 10]


def test_a_huge_weight_pins_the_fit_to_its_row():
    x, y = straight_line()
    y = y + np.cos(np.arange(40))
    problem = problem_of("gaussian", y, x, weights=np.r_[1e20, np.ones(39)])
    slope = (x - x[0]) @ (y - y[0]) / np.sum((x - x[0]) ** 2)
    np.testing.assert_allclose(fit_all(problem).coefficients(problem)[1], slope, rtol=1e-9)


def test_weights_enter_the_hessian_of_a_linear_model():
    (x, y), weights = straight_line(), np.arange(1.0, 41)
    problem = problem_of("gaussian", y, x, weights=weights)
    np.testing.assert_allclose(fit_all(problem).hessian, (problem.X.T * weights) @ problem.X)


def test_only_rows_off_the_span_are_unseen():
    x, y = straight_line()
    z = np.cos(np.arange(40))
    basis = fit_all(problem_of("gaussian", y, x, z, z / 3 + 0.1)).basis
    rows = np.array([[1, 0, 0.7, 0.7 / 3 + 0.1], [1, 1e12, 0.7, 0.7 / 3 + 0.1], [1, 0, 0.7, 0.3]])
    np.testing.assert_array_equal(basis.unseen(rows), [False, False, True])


def test_dummies_keep_their_zeros_beside_a_centred_timestamp():
    x, y = straight_line()
    centre = fit_all(problem_of("gaussian", y, x + 1.7e9, x > 0.5)).basis.centre
    np.testing.assert_allclose(centre, [0, 1.7e9, 0])


def test_a_read_only_design_is_not_overwritten():
    problem = problem_of("gaussian", np.arange(5) ** 2, np.arange(5) + 1e6)
    basis = fit_all(problem).basis
    problem.X.flags.writeable = False
    np.testing.assert_array_equal(basis.apply(problem.X, overwrite=True), basis.apply(problem.X))


def test_linear_algebra_on_extreme_matrices():
    overflowed = np.array([[np.inf, 1, 1], [1, 1, 1], [1, 1, 1]])
    assert np.isnan(linalg.solve_downhill(overflowed, np.ones(3))).all()
    assert linalg.cholesky_root(np.array([[np.inf]])) is None
    np.testing.assert_allclose(linalg.solve_downhill(np.diag([2.0, -4.0]), np.ones(2)), [0.5, 0.25])
    assert np.isfinite(linalg.solve_downhill(np.diag([1.0, 0.0]), np.eye(2)[0])).all()
    np.testing.assert_allclose(linalg.gram(np.eye(2), np.array([1.0, -1.0])), np.diag([1, -1]))
    assert linalg.rank(np.diag([1e-30, 1.0])) == 2
