"""The safeguarded solver, one fit at a time."""

import numpy as np
import pytest
from problems import FAMILIES, simulate

from cvglm._families import resolve_family
from cvglm._glm.dispatch import fit_model
from cvglm._glm.problem import Problem


@pytest.fixture(autouse=True)
def _quiet_arithmetic():
    with np.errstate(all="ignore"):
        yield


def problem_of(family, y, *columns):
    n = len(y)
    X = np.asfortranarray(np.column_stack([np.ones(n), *columns]))
    y, no_penalty = np.asarray(y, dtype=float), np.zeros(X.shape[1])
    return Problem(X, y, np.ones(n), np.zeros(n), no_penalty, resolve_family(family), 0)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_start_does_not_change_the_answer(family):
    data = simulate(np.random.default_rng(0), family, 300)
    problem, row = problem_of(family, data.y, data.a + 1e7, data.b), np.arange(300)
    warm = fit_model(problem, row < 260, start=fit_model(problem, row < 250))
    cold = fit_model(problem, row < 260)
    assert warm.status == cold.status
    np.testing.assert_allclose(warm.predictor(problem), cold.predictor(problem), atol=1e-8)


def test_a_read_only_design_is_not_overwritten():
    problem = problem_of("gaussian", np.arange(5) ** 2, np.arange(5) + 1e6)
    basis = fit_model(problem, np.ones(5, dtype=bool)).basis
    problem.X.flags.writeable = False
    np.testing.assert_array_equal(basis.apply(problem.X, overwrite=True), basis.apply(problem.X))
