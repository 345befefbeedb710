"""Random penalised problems, each against a loop of converged glmnet fits. It needs R.

python -m benchmarks.glmnet_sweep [count] [first seed]
"""

import json
import subprocess
import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd

from cvglm import compare_penalties

_ALLOWED = 1e-7
_FAMILIES = {  # ours, and R's
    "gaussian": "'gaussian'",
    "binomial": "'binomial'",
    "poisson": "'poisson'",
    "binomial(link=probit)": "binomial(link = 'probit')",
    "negative.binomial(3)": "MASS::negative.binomial(3)",
}
_GLMNET = """
suppressMessages({library(glmnet); library(jsonlite)})
glmnet.control(epsnr = 1e-15, mxitnr = 1000, mxit = 1000)
held_out <- function(job) with(job, {
  eta <- matrix(NA, nrow(x), length(lambda))
  # glmnet rescales its penalty factors to a mean of 1, which the lambdas undo.
  for (k in unique(folds)) try(silent = TRUE, {
    out <- folds == k
    fit <- glmnet(x[!out, ], if (family == "'binomial'") cbind(1 - y, y)[!out, ] else y[!out],
      eval(str2lang(family)), weights[!out], offset[!out], alpha, lambda = lambda * mean(factors),
      standardize = standardize, intercept = intercept, penalty.factor = factors,
      thresh = 1e-24, maxit = 1e7)
    if (fit$jerr == 0) eta[out, ] <- predict(fit, x[out, , drop = FALSE], newoffset = offset[out])
  })
  eta
})
jobs <- fromJSON(file('stdin'), simplifyDataFrame = FALSE)
cat(toJSON(suppressWarnings(lapply(jobs, held_out)), digits = NA, na = 'null'))
"""


def problem(seed: int) -> tuple[np.ndarray, dict[str, Any]]:
    """Our (rows, lambdas) held-out predictors, and the same job for glmnet."""
    rng = np.random.default_rng(seed)
    family = rng.choice(list(_FAMILIES), p=[0.4, 0.3, 0.2, 0.05, 0.05])
    is_native = family in ("gaussian", "binomial", "poisson")
    n, p = int(rng.integers(30, 120)), int(rng.choice([3, 8, 20, 150 if is_native else 5]))
    X = rng.normal(size=(n, p)) + rng.uniform(0, 1) * rng.normal(size=(n, 1))
    eta = X[:, :3] @ rng.normal(size=3) / 2
    y = rng.poisson(np.exp(eta / 2 + 0.5)) if family != "gaussian" else eta + rng.normal(size=n)
    y = 1 * (rng.logistic(size=n) < eta) if family.startswith("binomial") else y
    X = (X + rng.normal(size=p)) * 10 ** rng.uniform(-0.5, 0.5, p)
    X = np.column_stack([X, X[:, 1], np.full(n, 2.0)]) if rng.random() < 0.3 and is_native else X
    data = pd.DataFrame(X).add_prefix("x").assign(y=y)
    intercept, keeps = bool(rng.random() < 0.85), rng.random() < 0.25
    if intercept and rng.random() < 0.4:
        data["g"] = rng.permutation(np.arange(n) % 3).astype(str).astype(object) + "g"
        X = np.column_stack([X, pd.get_dummies(data.g).to_numpy(float)])
    job = {
        "weights": rng.uniform(0.2, 3, n) if rng.random() < 0.4 else np.ones(n),
        "offset": rng.normal(size=n) / 3 * (rng.random() < 0.4),
        "folds": np.arange(n) % rng.choice([3, 10, n if is_native else 5]),
        "standardize": bool(rng.random() < 0.8),
    }
    alpha = float(rng.choice([1, 1, 0.5, 0.05, 0]))
    formula, keep = "y ~ ." if intercept else "y ~ 0 + .", ["x0"] * keeps
    path = compare_penalties(data, formula, family, l1_ratio=alpha, keep=keep, adjust=False, **job)
    lambdas = path.raw.index[np.linspace(1, 0.8 * len(path.raw), 5).astype(int)]
    means = np.column_stack([path.results[lam].predictions for lam in lambdas])
    job |= {"x": X, "y": y, "lambda": lambdas.to_numpy(), "alpha": alpha, "intercept": intercept}
    job |= {"family": _FAMILIES[family], "factors": 1 * (np.arange(X.shape[1]) >= keeps)}
    return means, job


def _means(eta: np.ndarray, family: str) -> np.ndarray:
    from scipy.special import expit, ndtr

    inverse = {"'gaussian'": np.positive, "'binomial'": expit, "binomial(link = 'probit')": ndtr}
    return inverse.get(family, np.exp)(eta)


def main(count: int = 200, first: int = 0) -> bool:
    warnings.simplefilter("ignore")
    ours, jobs = zip(*map(problem, range(first, first + count)), strict=True)
    given = json.dumps(jobs, default=np.ndarray.tolist)
    done = subprocess.run(
        ["Rscript", "-e", _GLMNET], input=given, capture_output=True, text=True, check=True
    )
    gaps = []
    for seed, (own, job, eta) in enumerate(zip(ours, jobs, json.loads(done.stdout), strict=True)):
        theirs = _means(np.array(eta, dtype=float), job["family"])
        gaps.append(np.max(np.abs(own - theirs) / np.maximum(1, np.abs(theirs))))
        if not gaps[-1] <= _ALLOWED:
            shape = {key: job[key] for key in ("family", "alpha", "intercept", "standardize")}
            print(f"Seed {first + seed}: {gaps[-1]:.1e}, {job['x'].shape}, {shape}")
    agreeing = np.less_equal(gaps, _ALLOWED).sum()
    print(f"{agreeing} of {count} agree to {_ALLOWED:g}; the largest gap is {np.nanmax(gaps):.1e}")
    return bool(agreeing < count)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
