"""Seeded problems with a factor of many levels, and a switch between coded and dense designs."""

import warnings
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd

from cvglm import cv_glm
from cvglm._formula.coding import Coding


@contextmanager
def designs(*, coded):
    """Small problems are coded too, or none is."""
    with (
        mock.patch.object(Coding, "suits_codes", lambda self, n: coded and bool(self.blocks)),
        mock.patch("cvglm._procedures.plain.is_quicker_dense", lambda *_: False),
    ):
        yield


def run(*arguments, coded=True, **options):
    with designs(coded=coded), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # rare levels separate
        return cv_glm(*arguments, **options)


def zipf(rng, n, count, power=1.0):
    shares = np.arange(1.0, count + 1) ** -power
    return rng.permutation(count)[rng.choice(count, n, p=shares / shares.sum())]


def factor_data(family, n=300, levels=20, others=9, seed=0, power=1.0):
    """``f`` is crossed with ``g``, and nested in ``region``. It also decides ``size``."""
    rng = np.random.default_rng(seed)
    f, g = zipf(rng, n, levels, power), zipf(rng, n, others, power / 2)
    x, exposure = rng.normal(size=n), rng.uniform(0.5, 2, n)
    eta = 0.3 * x + rng.normal(0, 0.3, levels)[f] + rng.normal(0, 0.3, others)[g]
    mean = np.exp(eta)
    draws = {
        "gaussian": lambda: 5 + eta + rng.normal(size=n) / 2,
        "binomial": lambda: (rng.random(n) < mean / (1 + mean)) * 1,
        "poisson": lambda: rng.poisson(mean),
        "Gamma": lambda: rng.gamma(8, mean / 8),
        "inverse.gaussian": lambda: rng.wald(mean, 20),
        "negbin": lambda: rng.poisson(2 * mean * rng.gamma(3, 1 / 3, n)),
        "tweedie": lambda: rng.gamma(rng.poisson(2 * mean) + 1e-300, 0.5),
    }
    return pd.DataFrame(
        {
            "y": draws[family.partition("(")[0].removeprefix("quasi")](),
            "f": [f"f{code}" for code in f],
            "g": [f"g{code}" for code in g],
            "region": [f"r{code % 10}" for code in f],
            "size": rng.normal(size=levels)[f],
            "two": rng.random(n) < 0.5,
            "x": x,
            "z": rng.normal(size=n),
            "year": 2000 + rng.integers(0, 20, n),
            "w": rng.choice([0, 0.5, 1, 2, 3], n, p=[0.04, 0.24, 0.24, 0.24, 0.24]),
            "o": np.log(exposure) / 10,
        }
    )
