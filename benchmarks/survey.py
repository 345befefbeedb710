"""cvglm by itself: other jobs at two sizes, growth, memory and start-up."""

import subprocess
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cvglm import cv_glm

from .inputs import MILLION, data_path, simulate
from .timing import timed

SMALL = 3000
_MAIN_JOBS: dict[str, tuple[str, dict[str, Any]]] = {
    "Leave-one-out Gaussian": ("gaussian", {}),
    "Leave-one-out logistic": ("binomial", {}),
    "K = 10 logistic": ("binomial", {"K": 10, "seed": 1}),
}


def _job(
    family: str, levels: Any = None, formula: str = "y ~ .", **options: Any
) -> Callable[[int], Callable[[], Any]]:
    return lambda n: partial(cv_glm, simulate(n, 10, family, levels), formula, family, **options)


def _small_groups(n: int) -> Callable[[], Any]:
    return _job("binomial", groups=np.arange(n) // 5)(n)


def _level_of_zeros(n: int) -> Callable[[], Any]:
    data = simulate(n, 10, "binomial", np.array([50, 49, 1]))
    return partial(cv_glm, data.assign(y=data.y * (data.g != "level 002")), "y ~ .", "binomial")


def _own_cost(y: np.ndarray, p: np.ndarray) -> float:
    return float(np.mean(np.abs(y - p) > 0.5))


def other_jobs() -> Iterator[tuple[str, float, int, float]]:
    """The job, its time on SMALL rows, a large number of rows, and its time on those."""
    jobs = {
        **{
            f"Logistic, {cost}": (_job("binomial", cost=cost), MILLION)
            for cost in ("mae", "logloss", "deviance")
        },
        "Gaussian, mae": (_job("gaussian", cost="mae"), MILLION),
        "Probit": (_job("binomial(link=probit)"), MILLION),
        "Logistic, ridge": (_job("binomial", ridge=1), MILLION),
        "negbin": (_job("negbin"), MILLION),
        "Logistic, groups of five rows": (_small_groups, MILLION),
        "Logistic, an all-zero level": (_level_of_zeros, MILLION),
        "Logistic, ns(x0, 4)": (_job("binomial", formula="y ~ . - x0 + ns(x0, 4)"), MILLION),
        "Logistic, a 300-level factor": (_job("binomial", np.ones(300), unseen="skip"), 100_000),
        "Logistic, own cost, adjust=False": (
            _job("binomial", cost=_own_cost, adjust=False),
            MILLION,
        ),
        "Logistic, own cost (quadratic)": (_job("binomial", cost=_own_cost), 30_000),
    }
    for name, (make, large) in jobs.items():
        yield name, timed(make(SMALL))[0], large, timed(make(large))[0]


def peak_memory(call: Callable[[], Any]) -> int:
    """In bytes, beyond what was in use before."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def scaling() -> Iterator[tuple[str, float, float]]:
    """The job, its time at 1e6 × 20 over that at 1e5 × 20, and its peak memory in designs."""
    for name, (family, options) in _MAIN_JOBS.items():
        data: pd.DataFrame = simulate(MILLION, 20, family)
        small, large = (
            timed(partial(cv_glm, d, "y ~ .", family, **options))[0]
            for d in (data.head(MILLION // 10), data)
        )
        peak = peak_memory(partial(cv_glm, data, "y ~ .", family, **options))
        yield name, large / small, peak / (MILLION * 21 * 8)


def start_up() -> Iterator[tuple[str, float]]:
    commands = {
        "`import pandas`": ["-c", "import pandas"],
        "`import cvglm`": ["-c", "import cvglm"],
        "The command, leave-one-out logistic on Default": [
            "-m",
            "cvglm",
            str(data_path("default")),
            "default ~ .",
            "--family",
            "binomial",
        ],
    }
    for name, arguments in commands.items():
        yield (
            name,
            timed(
                partial(
                    subprocess.run, [sys.executable, *arguments], capture_output=True, check=True
                )
            )[0],
        )
