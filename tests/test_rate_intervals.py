"""Intervals for a rate that no held-out case contradicts."""

import numpy as np
from awkward_problems import awkward
from problems import quietly

from cvglm import cv_glm


def test_a_rate_of_zero_has_an_interval_as_long_as_its_few_cases_need():
    data = awkward("binomial", 400).assign(y=np.arange(400) % 20 == 0)
    report = quietly(cv_glm(data, "y ~ b", "binomial", K=5, seed=1).report)
    assert report.held_out["f1"] == report.held_out["sensitivity"] == 0
    assert report.high["f1"] >= report.high["sensitivity"] > 0.1
