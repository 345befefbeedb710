"""Seeded problems with several weak terms, so that the splits disagree about what to select."""

import numpy as np
import pandas as pd

from cvglm import BestSubset, Holdout, RollingOrigin, Stepwise

FAMILIES = [
    "gaussian",
    "binomial",
    "poisson",
    "Gamma(link=log)",
    "gaussian",
    "binomial",
    "binomial(link=probit)",
    "binomial(link=cloglog)",
    "poisson(link=sqrt)",
    "Gamma",
    "inverse.gaussian(link=log)",
    "gaussian(link=log)",
    "negative.binomial(2)",
    "negbin",
]
FORMULAS = [
    "y ~ a + b + c + d + e",
    "y ~ a + b + c + g + h",
    "y ~ a * g + b * c",
    "y ~ (a + b + h)^2 + c",
    "y ~ ns(a, 3) + poly(b, 2) + c + g",
    "y ~ a + twin + b + c + total + d",  # a copy of a, and b + c
    "y ~ g * h + coarse + a + offset(o)",  # coarse merges two levels of g
    "y ~ scale(a) + I(a^2) + b + g/c",
]
# These have no counterpart in R, whose search there depends on the reference levels.
RECODED_FORMULAS = ["y ~ 0 + g + h + a + b", "y ~ a:g + a:h + b + c"]


def simulate(rng, family, n):
    data = pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde")).round(3)
    data["b"] = (data.b + 0.6 * data.a).round(3)
    g, h = rng.choice(3, n, p=[0.4, 0.35, 0.25]), rng.integers(0, 2, n)
    signal = np.tanh(data.to_numpy()) @ rng.normal(0, 0.12, 5) + 0.1 * np.cos(g) - 0.08 * h
    mean = np.exp(1.2 + signal)
    if family.startswith("binomial"):
        y = rng.random(n) < 1 / (1 + np.exp(0.2 - 4 * signal))
    elif family.startswith("gaussian"):
        y = np.abs(mean + rng.normal(size=n)) + 0.1
    elif family.startswith("poisson"):
        y = rng.poisson(mean)
    elif family.startswith("neg"):
        y = rng.poisson(mean * rng.gamma(3, 1 / 3, n))
    else:
        y = mean * rng.gamma(8, 1 / 8, n)
    return data.assign(
        y=y * 1.0,
        g=np.array(list("pqr"))[g],
        h=np.array(list("uv"))[h],
        coarse=np.array(list("mmn"))[g],
        twin=data.a,
        total=data.b + data.c,
        w=rng.integers(1, 4, n) * 1.0,
        o=rng.uniform(0, 0.02, n),
        team=np.arange(n) // 2,
    )


def stepwise_problem(seed):
    """Data and arguments that R's ``stepAIC`` also takes. ``folds`` is a column."""
    rng = np.random.default_rng(seed)
    family, n = FAMILIES[seed % len(FAMILIES)], int(rng.choice([120, 200]))
    data = simulate(rng, family, n)
    data["fold"] = np.arange(n) % 3
    search = Stepwise(
        str(rng.choice(["backward", "forward", "both"])),
        [1.0, "aic", "aic", "bic"][rng.integers(4)],
    )
    formula = str(rng.choice(FORMULAS))
    if rng.random() < 0.25 and " + c" in formula:
        search = Stepwise(search.direction, search.criterion, keep="c")
    weights = "w" if rng.random() < 0.3 else None
    options = {"formula": formula, "family": family, "weights": weights, "select": search}
    return data, options | {"folds": "fold"}


def any_problem(seed, sizes=(30, 50)):
    """Data and arguments of ``cv_glm``, with any search and any splits."""
    rng = np.random.default_rng(seed)
    family, n = FAMILIES[seed % len(FAMILIES)], int(rng.choice(sizes))
    data = simulate(rng, family, n)
    data.loc[0, "c"] *= rng.choice([1, 8])
    data["total"] = data.b + data.c
    criterion, size = str(rng.choice(["aic", "bic"])), int(rng.integers(1, 4))
    searches = [
        *(Stepwise(direction, criterion) for direction in ("backward", "forward", "both")),
        *(Stepwise(direction, size=size) for direction in ("backward", "forward")),
        BestSubset(criterion),
        BestSubset(size=size),
    ]
    schemes = [
        {},
        {},
        {},
        {"K": 5, "seed": seed},
        {"groups": "team"},
        {"folds": Holdout(0.8), "repeats": 3, "seed": seed},
        {"folds": RollingOrigin(n - 6, 2)},
    ]
    formulas = FORMULAS + RECODED_FORMULAS * ("Gamma" not in family and "sqrt" not in family)
    return data, {
        "formula": str(rng.choice(formulas)),
        "family": family,
        "weights": "w" if rng.random() < 0.3 else None,
        "select": searches[rng.integers(len(searches))],
        "unseen": "skip",
        **schemes[rng.integers(len(schemes))],
    }
