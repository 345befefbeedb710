"""The checks on each split's Pearson dispersion, which the metric "nll" needs."""

import numpy as np
import pytest
from awkward_problems import anchor_of, awkward, leave_one_out

from cvglm._common.workers import Workers
from cvglm._families import resolve_family
from cvglm._glm.dispersion import dispersion_of, dispersions_of
from cvglm._glm.shortcuts.batch import solve_splits

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def left_out_dispersions(family, data, *columns):
    """From the shortcut, and from each split's own training rows at the same coefficients."""
    n, anchor = len(data), anchor_of(family, data, *columns)
    splits, y, rank = leave_one_out(n), anchor.y, len(anchor.Z)
    fits = solve_splits(anchor, splits, np.arange(n), Workers())
    assert fits.solved.all()
    etas = anchor.eta + fits.D.T @ anchor.Z
    expected = [dispersion_of(anchor.family, y, 1 - np.eye(n)[k], etas[k], rank) for k in range(n)]
    return dispersions_of(fits, splits, y, anchor.weights, rank, Workers()), expected


def test_a_split_without_the_gross_outlier_keeps_its_digits():
    data = awkward("gaussian", 40, y=1e6)
    np.testing.assert_allclose(*left_out_dispersions("gaussian", data, data.a), rtol=1e-8)


def test_an_expanded_statistic_is_kept_only_if_accurate():
    data = awkward("Gamma", 200)
    np.testing.assert_allclose(*left_out_dispersions("Gamma(link=log)", data, data.a), rtol=1e-8)


def test_a_row_with_no_weight_may_have_an_invalid_mean():
    family, y = resolve_family("Gamma(link=identity)"), np.array([1.0, 3.0, 1.0])
    eta, weights = np.array([2.0, 2.0, np.nan]), np.array([1.0, 1.0, 0.0])
    assert dispersion_of(family, y, weights, eta, rank=1) == pytest.approx(0.5)


def test_a_fit_with_no_residual_degrees_of_freedom_has_no_dispersion():
    data = awkward("gaussian", 3)
    assert np.isnan(left_out_dispersions("gaussian", data, data.a)).all()
