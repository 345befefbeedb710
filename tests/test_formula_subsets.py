"""A design on some of its rows, as a fold, a resample or a rolling window takes them."""

import numpy as np
import pytest

from cvglm import CVGLMError, cv_glm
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


@pytest.mark.parametrize("terms", ["poly(wt, 2)", "factor(am) + scale(wt)", "wt + I(wt^2)"])
def test_a_given_contrast_matrix_does_not_stand_in_for_the_intercept(mtcars, terms):
    formula = f"mpg ~ 0 + C(cyl, [[1], [0], [-1]]) + {terms}"
    result = cv_glm(mtcars, formula, K=4, seed=1)
    held_out = mtcars[result.folds == 1]
    expected = result.fold_fit(1).predict(held_out)
    np.testing.assert_allclose(result.predictions[held_out.index], expected)
