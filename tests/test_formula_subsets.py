"""A design on some of its rows, as a resample or a rolling window takes them."""

import numpy as np
import pytest

from cvglm import CVGLMError
from cvglm._data.frame import Frame
from cvglm._formula import read_formula


def checked_design(formula, data):
    return read_formula(formula, Frame(data), {}).restricted(np.ones(len(data["y"]), dtype=bool))


def test_a_subset_is_not_refused_for_text_that_looks_numeric_there():
    design = checked_design("y ~ size", {"y": range(6), "size": ["1", "2", "S", "S", "M", "M"]})
    X = design.restricted(np.array([0, 1, 1])).matrices().X
    assert X.tolist() == [[1, 0], [1, 1], [1, 1]]


def test_what_a_subset_learns_is_checked_again():
    design = checked_design("y ~ I(x / sd(x))", {"y": range(4), "x": [1, 1, 2, 3]})
    with np.errstate(all="ignore"), pytest.raises(CVGLMError, match="infinite or undefined"):
        design.restricted(np.array([0, 1]))
