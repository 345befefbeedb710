"""Every public name is documented, and the habits of other libraries get our spelling."""

import inspect
import re
from pathlib import Path

import pytest
from sklearn.linear_model import LogisticRegression

import cvglm
from cvglm import CVGLMError, compare_penalties, cv_glm

RESULTS = [cvglm.CVResult, cvglm.SelectionResult, cvglm.Comparison, cvglm.PenaltyComparison]
OPTIONS = [cvglm.Holdout, cvglm.RollingOrigin, cvglm.Stepwise, cvglm.BestSubset, cvglm.Penalty]
METHODS = [
    member
    for kind in RESULTS
    for name, member in vars(kind).items()
    if inspect.isfunction(member) and not name.startswith("_")
]
CALLS = [own for own in vars(cvglm).values() if inspect.isfunction(own)]


def documented_parameters(function):
    section = inspect.getdoc(function).partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    lines = re.findall(r"^(\w[\w, ]*?)(?: :|$)", section, re.MULTILINE)
    return {name for line in lines for name in line.split(", ")}


@pytest.mark.parametrize("function", [*CALLS, *METHODS, *OPTIONS], ids=lambda f: f.__qualname__)
def test_docstring_has_each_parameter(function):
    names = inspect.signature(function).parameters.keys() - {"self"}
    as_in_cv_glm = documented_parameters(cv_glm) if function in CALLS else set()
    assert (
        documented_parameters(function) <= names <= documented_parameters(function) | as_in_cv_glm
    )
    assert inspect.isclass(function) or "Returns\n-------" in inspect.getdoc(function)


def test_each_name_is_in_the_api_page():
    page = Path("docs/api.rst").read_text("utf-8")
    assert sorted(re.findall(r"^\.\. auto\w+:: (\w+)", page, re.MULTILINE)) == sorted(cvglm.__all__)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda d: cv_glm(d, "mpg ~ wt", cv=5), "K=10 for a number of folds, or folds="),
        (lambda d: cv_glm(d, "mpg ~ wt", K=4, random_state=1), "Write seed="),
        (lambda d: cv_glm(d, "mpg ~ wt").bootstrap(random_state=1), "Write seed="),
        (lambda d: cv_glm(d, "mpg ~ wt").plot(kinds="lift"), "Did you mean 'kind'"),
        (lambda d: cv_glm(d, "mpg ~ wt", scoring="r2"), "Write cost="),
        (lambda d: cv_glm(d, "mpg ~ wt", alpha=1), "ridge= for Ridge's alpha"),
        (lambda d: compare_penalties(d, "mpg ~ .", alpha=0), "l1_ratio= for glmnet's alpha"),
        (lambda d: cv_glm(d, "mpg ~ wt", cost="neg_log_loss"), "Write 'logloss'"),
        (lambda d: cv_glm(d, "mpg ~ wt").score("roc_auc"), "Write 'auc'"),
        (lambda d: cv_glm(X=d[["wt"]], y=d.mpg), r"X.assign\(y=y\)"),
        (lambda d: cv_glm(d[["wt"]], d.mpg), "not X and y"),
        (lambda d: compare_penalties(d[["wt"]].to_numpy(), d.mpg.to_numpy()), "not X and y"),
        (lambda d: cv_glm(LogisticRegression(), d[["wt"]], d.am), "no scikit-learn estimator"),
    ],
)
def test_habits(mtcars, call, advice):
    with pytest.raises(CVGLMError, match=advice):
        call(mtcars)
