"""How often ``ci()`` covers the true error. Run ``python -m benchmarks.coverage``.

The target is the expected loss on new rows of the model that is fitted to all of the sample.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from cvglm import compare_models, cv_glm

from .report import table, write_section

SAMPLES, NEW_ROWS = 1000, 100_000
FORMULA = "y ~ a + b + c"


def draw(rng: np.random.Generator, kind: str, n: int) -> pd.DataFrame:
    data = pd.DataFrame(rng.normal(size=(n, 4)), columns=["a", "b", "c", "d"])
    data["group"] = np.arange(n) // 10
    eta = data.a - data.b / 2
    responses = {
        "normal": lambda: eta + rng.normal(size=n),
        "heavy": lambda: eta + rng.standard_t(3, n),
        "grouped": lambda: eta + rng.normal(size=n) + np.repeat(rng.normal(size=n // 10), 10),
        "binary": lambda: (rng.random(n) < 1 / (1 + np.exp(-eta))) * 1,
    }
    return data.assign(y=responses[kind]())


def true_error(result: Any, new: pd.DataFrame) -> float:
    errors = (new.y - result.fit.predict(new)).abs()
    return float((errors > 0.5).mean() if result.cost == "misclass" else (errors**2).mean())


def coverage(kind: str, n: int, **options: Any) -> float:
    rng, hits = np.random.default_rng(1), 0
    new = draw(rng, kind, NEW_ROWS)
    for _ in range(SAMPLES):
        result = cv_glm(draw(rng, kind, n), FORMULA, seed=rng, **options)
        low, high = result.ci()
        hits += low <= true_error(result, new) <= high
    return hits / SAMPLES


def coverage_of_difference(n: int) -> float:
    rng, hits = np.random.default_rng(1), 0
    new = draw(rng, "normal", NEW_ROWS)
    for _ in range(SAMPLES):
        comparison = compare_models(draw(rng, "normal", n), [FORMULA, f"{FORMULA} + d"])
        truths = {label: true_error(result, new) for label, result in comparison.results.items()}
        other = comparison.table.drop(comparison.best).iloc[0]
        truth = truths[other.name] - truths[comparison.best]
        hits += abs(other["diff"] - truth) <= 1.96 * other["diff_se"]
    return hits / SAMPLES


def main() -> None:
    warnings.simplefilter("ignore")
    found = {
        "Normal errors, 50 rows": coverage("normal", 50),
        "Normal errors, 200 rows": coverage("normal", 200),
        "The same, K = 10": coverage("normal", 200, K=10),
        "The same, K = 10 with 5 repeats": coverage("normal", 200, K=10, repeats=5),
        "Logistic, 200 rows, mse": coverage("binary", 200, family="binomial"),
        "Logistic, 200 rows, misclass": coverage("binary", 200, family="binomial", cost="misclass"),
        "Heavy-tailed errors (t with 3 df), 200 rows": coverage("heavy", 200),
        "40 groups of 10 correlated rows, with `groups`": coverage("grouped", 400, groups="group"),
        "The same, without `groups`": coverage("grouped", 400),
        "`diff` ± 1.96 `diff_se`, for one useless extra predictor": coverage_of_difference(200),
    }
    rows = [[name, f"{share:.1%}"] for name, share in found.items()]
    write_section(
        "docs/choosing.md", "coverage", table(["Setting", "Coverage of a 95% interval"], rows)
    )


if __name__ == "__main__":
    main()
