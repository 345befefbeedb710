"""The data that the benchmarks run on."""

from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parent.parent
MILLION = 1_000_000
RARE_LEVELS = 0.55 ** np.arange(20)  # at a million rows, from 450,000 rows down to about 5


def data_path(name: str) -> Path:
    return ROOT / "data" / f"{name}.csv"


def data_set(name: str) -> pd.DataFrame:
    return pd.read_csv(data_path(name))


def simulate(n: int, p: int, family: str, levels: np.ndarray | None = None) -> pd.DataFrame:
    """Standard normal predictors, and a text column with these level shares if they are given."""
    rng = np.random.default_rng(2027)
    data = pd.DataFrame(rng.normal(size=(n, p)), columns=[f"x{k}" for k in range(p)])
    eta = data.to_numpy() @ rng.normal(size=p) / np.sqrt(p)
    if levels is not None:
        codes = rng.choice(len(levels), n, p=levels / levels.sum())
        data["g"] = np.array([f"level {k:03}" for k in range(len(levels))])[codes]
        eta += rng.normal(0, 0.3, len(levels))[codes]
    mean = np.exp(eta / 2)
    draws = {
        "gaussian": lambda: eta + rng.normal(size=n),
        "binomial": lambda: (rng.random(n) < 1 / (1 + np.exp(-eta))) * 1,
        "poisson": lambda: rng.poisson(mean),
        "Gamma": lambda: rng.gamma(3, mean / 3),
        "negbin": lambda: rng.poisson(mean * rng.gamma(2, 1.5, n)),
    }
    return data.assign(y=draws[family.partition("(")[0]]())


def formula_of(data: pd.DataFrame) -> str:
    return "y ~ " + " + ".join(data.columns.drop("y"))
