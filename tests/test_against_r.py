"""Values from R. tests/r/regenerate.R recomputes them."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from cvglm import CVGLMError, CVGLMWarning, RRandom, cv_glm

CASES = json.loads((Path(__file__).parent / "r/cases.json").read_text(encoding="utf-8"))["cases"]
DRAWS = [case for case in CASES if case.get("r") == "sample"]
FITS = [case for case in CASES if case not in DRAWS]
COSTS = {
    "asymmetric": lambda y, p: np.mean(np.where(y == 1, 5 * (p < 0.2), p >= 0.2)),
    "summed": lambda y, p: np.sum((y - p) ** 2),
    "r2": lambda y, p: 1 - np.sum((y - p) ** 2) / np.sum((y - y.mean()) ** 2),
    "vector": lambda y, p: np.append(y - p, 0),
}
OPTIONS = ("family", "K", "seed", "cost", "weights", "offset", "folds", "ridge", "unseen")


def run(case, data, method):
    options = {name: case[name] for name in OPTIONS if name in case}
    formula, i = case["formula"], case.get("scope", {}).get("i")  # noqa: F841 (formulas use i)
    if "sm_family" in case:
        options["family"] = eval(case["sm_family"], dict(vars(sm.families)))
    if "cost_function" in case:
        options["cost"] = COSTS[case["cost_function"]]
    if "sample_kind" in case or "calls" in case:
        options["seed"] = RRandom(case["seed"], case.get("sample_kind", "Rejection"))
    if case.get("fitted"):
        offset = data[options.pop("offset")]
        formula = smf.glm(formula, data, family=options.pop("family"), offset=offset).fit()
    return [cv_glm(data, formula, **options, method=method) for _ in range(case.get("calls", 1))][
        -1
    ]


@pytest.mark.parametrize("method", ["auto", "naive"])
@pytest.mark.parametrize("case", FITS, ids=lambda case: case["name"])
def test_fit(case, method):
    assert "r_error" not in case
    data = pd.read_csv(case["data"])
    if method == "naive" and case.get("K_used", 0) > 600:
        data = data.iloc[:200]  # too slow whole, so hold it against the fast path
        with warnings.catch_warnings(action="ignore", category=CVGLMWarning):
            assert run(case, data, "naive").delta == pytest.approx(run(case, data, "auto").delta)
        return
    before = data.copy()
    if "error" in case:
        with pytest.raises(CVGLMError) as error:
            run(case, data, method)
        assert all(word in str(error.value) for word in case["error"])
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CVGLMWarning)
        result = run(case, data, method)
    messages = " ".join(str(warning.message) for warning in caught)
    assert all(word in messages for word in case.get("warning", []))
    assert data.equals(before)
    assert np.isfinite(result.delta).all()
    rtol = case.get("rtol", 1e-7)
    assert result.delta == pytest.approx(case.get("delta", result.delta), rel=rtol)
    for name, expected in case.get("scores", {}).items():
        assert result.score(name) == pytest.approx(expected, rel=rtol)
    assert case.get("K_used", result.K) == result.K
    assert result.method == (
        "naive" if method == "naive" else case.get("method_used", result.method)
    )


@pytest.mark.parametrize("case", DRAWS, ids=lambda case: case["name"])
def test_sample(case):
    stream = RRandom(case["seed"], case["sample_kind"])
    drawn = stream.sample(case["n"], case["size"])
    assert (drawn * np.arange(1, len(drawn) + 1) % 1000003).sum() == case["checksum"]
    assert stream.sample(1000, 1)[0] == case["following"]
