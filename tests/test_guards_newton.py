"""Batched Newton calls a split solved only when it is. Here one split has one coordinate."""

from types import SimpleNamespace

import numpy as np
import pytest
from awkward_problems import anchor_of, awkward, leave_one_out, with_counts
from problems import assert_auto_is_naive

from cvglm._glm.shortcuts.newton import converge
from cvglm._glm.shortcuts.passes import ExactRows

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def iterate(
    step, first, *, sensitivity=1.0, residual=1.0, convex=True, safe=True, wanted=True, start=None
):
    """Where the iteration ends, or None if it does not call that a solution."""
    anchor = SimpleNamespace(residual_size=residual, is_convex=convex)
    hessians = SimpleNamespace(
        first_step=np.array([[first]]),
        is_safe=np.array([safe]),
        sensitivity=np.array([sensitivity]),
    )
    start = None if start is None else np.array([[start]])
    D, solved = converge(anchor, hessians, lambda D, _: step(D), np.array([wanted]), start)
    return D.item() if solved.item() else None


@pytest.mark.parametrize("rate", [0.003, 0.03, 0.15, 0.6, 0.999])
@pytest.mark.parametrize(("sensitivity", "residual"), [(1, 1), (1e4, 1), (1, 1e-4)])
def test_the_error_that_is_left_is_within_the_tolerance(rate, sensitivity, residual):
    def step(D):
        return (1 - rate) * (root - D)

    root = 1e-3 / sensitivity
    found = iterate(step, step(0), sensitivity=sensitivity, residual=residual)
    assert abs(found - root) * sensitivity < 2e-9 * residual


@pytest.mark.parametrize(
    "lengths",
    [(0.3, 1e-7, 2e-8), (1e-6, 3e-8, 5e-9), (1e-8, 9e-9, 1e-8, 1e-10, 1e-11)],
    ids=["after a long move", "as the rate worsens", "in a slow split"],
)
def test_one_lucky_short_step_is_not_the_end(lengths):
    remaining = list(lengths[1:])
    iterate(lambda D: np.full_like(D, remaining.pop(0) if remaining else 0.0), lengths[0])
    assert not remaining


def test_the_rate_after_a_given_start_is_measured_from_that_start():
    first, root = 1e-4, 1e-4 + 2e-7
    found = iterate(lambda D: 0.5 * (root - D), first, start=first + 1e-7)
    assert found == pytest.approx(root, abs=2e-9)


def test_a_gradient_that_fades_without_a_root_is_not_convergence():
    assert iterate(lambda D: 1e-8 * np.exp(-8 * D), 1e-8) is None


@pytest.mark.parametrize(
    ("root", "convex", "is_solved"),
    [(4, True, True), (7, True, False), (0.4, False, True), (0.6, False, False)],
)
def test_a_distant_root_is_not_trusted(root, convex, is_solved):
    found = iterate(lambda D: root - D, 0.1, convex=convex)
    assert found == (pytest.approx(root) if is_solved else None)


def test_a_secant_step_does_not_jump_to_another_root():
    def step(D):
        """Nearly flat up to 1, with roots at 1.5 and then at 2.7 and 4."""
        return np.interp(D, [0, 1, 2, 3.4, 4.6], [0.01, 0.0075, -0.0075, 0.0075, -0.0075])

    assert iterate(step, 0.01) == pytest.approx(1.5)


def test_equal_steps_in_a_row_give_no_secant():
    assert iterate(lambda D: np.minimum(0.125, 0.75 - D), 0.125) == pytest.approx(0.75)


@pytest.mark.parametrize("flaw", ["safe", "wanted"])
def test_an_unsafe_or_unwanted_split_is_not_solved(flaw):
    assert iterate(np.zeros_like, 0.1, **{flaw: False}) is None


def test_a_split_that_runs_past_a_pole_is_refitted():
    data = awkward("gaussian", 12, 6, y=0.01, w=0)
    assert_auto_is_naive(
        data, "y ~ g", "gaussian(link=inverse)", weights="w", ridge=0.001, unseen="skip"
    )


def gradient_when_row_0_is_invalid(family, sign, splits=None, weight=1.0):
    """Row 0 lies far out, and the displacement takes only its predictor past zero."""
    data = awkward(family, 30, a=30, w=weight)
    anchor = anchor_of(family, data, data.a, weights=data.w.to_numpy())
    rows = ExactRows.select(anchor, slice(None), anchor.Z)
    slope = np.linalg.lstsq(anchor.Z.T, data.a / 30, rcond=None)[0]
    D = slope[:, None] * (sign * 0.01 - anchor.eta[0])
    is_valid = anchor.family.is_valid(anchor.eta + D[:, 0] @ anchor.Z)
    assert np.flatnonzero(~is_valid).tolist() == [0]
    return rows.gradients(D, splits and rows.counts(splits, np.arange(1)))


BOUNDED = [("poisson(link=identity)", -1), ("binomial(link=log)", 1)]


@pytest.mark.parametrize(("family", "sign"), BOUNDED)
def test_an_invalid_training_mean_gives_no_gradient(family, sign):
    assert np.isnan(gradient_when_row_0_is_invalid(family, sign)).all()


@pytest.mark.parametrize(
    "unused",
    [{"splits": leave_one_out(30)}, {"splits": with_counts(np.sign(np.arange(30)))}, {"weight": 0}],
    ids=["fold", "pair", "no weight"],
)
def test_a_row_that_does_not_train_may_have_an_invalid_mean(unused):
    assert np.isfinite(gradient_when_row_0_is_invalid(*BOUNDED[0], **unused)).all()
