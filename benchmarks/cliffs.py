"""Jobs one step from a plain leave-one-out, which must stay near its time and grow as it does."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cvglm import compare_models, cv_glm

from . import peers
from .inputs import simulate
from .races import Race
from .report import seconds, table, write_section
from .survey import peak_memory
from .timing import timed

ROWS = 30_000
Call = Callable[[], Any]


def _logistic(n: int, formula: str = "y ~ .", **options: Any) -> Call:
    return partial(cv_glm, simulate(n, 10, "binomial"), formula, "binomial", **options)


def _level_of_zeros(n: int) -> Call:
    data = simulate(n, 10, "binomial", np.array([8, 6, 5, 1]))
    data["y"] *= data.g != "level 003"
    return partial(cv_glm, data, "y ~ . + g:x0", "binomial")


def _separating_columns(n: int) -> Call:
    data, is_separated = simulate(n, 10, "binomial"), np.arange(n) % 20 == 0
    data = data.assign(x0=data.x0 * is_separated, x1=data.x1 * is_separated)
    data["y"] = np.where(is_separated, data.x0 + data.x1 > 0, data.y)
    return partial(cv_glm, data, "y ~ .", "binomial")


def _balanced_classes(n: int) -> Call:
    data = pd.DataFrame({"y": np.arange(n) % 2})
    return partial(cv_glm, data, "y ~ 1", "binomial", cost="misclass")


def _counts_at_their_mean(n: int) -> Call:
    level = np.arange(n) // 3 % 5
    data = pd.DataFrame({"y": level + np.arange(n) % 3, "f": level})
    return partial(cv_glm, data, "y ~ factor(f)", "poisson", cost="mae")


def _miscoded(n: int) -> Call:
    data = simulate(n, 10, "binomial")
    weak = np.where(np.arange(n) == 7, 9999, np.random.default_rng(2).normal(size=n))
    return partial(cv_glm, data.assign(weak=weak), "y ~ .", "binomial")


JOBS: dict[str, Callable[[int], Call]] = {
    "Plain logistic": _logistic,
    "A level of zeros, in `g * x`": _level_of_zeros,
    "Two columns that separate some rows": _separating_columns,
    'Balanced classes, `y ~ 1`, `"misclass"`': _balanced_classes,
    'Counts at their level\'s mean, `"mae"`': _counts_at_their_mean,
    "Groups of 5 beside one of 300": lambda n: _logistic(n, groups=(np.arange(n) // 5).clip(59)),
    "Groups of 5, with `ns(x, 4)`": lambda n: _logistic(
        n, "y ~ . - x0 + ns(x0, 4)", groups=np.arange(n) // 5
    ),
    "`scale(x)` with `ridge`": lambda n: _logistic(n, "y ~ . - x0 + scale(x0)", ridge=1),
    "One value of 9999 in a weak predictor": _miscoded,
}


def races() -> Iterator[Race]:
    data = simulate(2000, 5, "binomial")
    formula = "y ~ " + " + ".join(f"ns(x{k}, 4)" for k in range(5))
    ours, result = timed(lambda: cv_glm(data, formula, "binomial"))
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder) / "splines.csv", index=False)
        theirs, delta = peers.boot(path, [formula], "binomial")
    gap = np.abs(result.delta / delta - 1).max()
    yield Race("Leave-one-out logistic, five splines", "boot::cv.glm", ours, theirs, 50, gap)


def _times() -> Iterator[list[str]]:
    plain = None
    for name, make in JOBS.items():
        small, large = timed(make(ROWS))[0], make(10 * ROWS)
        plain, start = plain or small, time.perf_counter()
        large()
        growth = (time.perf_counter() - start) / small
        yield [name, seconds(small), f"{small / plain:.1f}×", f"{growth:.1f}×"]
    wide = timed(partial(cv_glm, simulate(100, 500, "gaussian"), "y ~ .", ridge=0.01))[0]
    yield ["Gaussian, 100 × 500, `ridge=0.01`", seconds(wide), "", ""]


def _memory() -> Iterator[list[str]]:
    counts, data = simulate(200_000, 6, "negbin"), simulate(10_000, 6, "binomial")
    models = {k: {"formula": "y ~ .", "ridge": k} for k in range(1, 201)}
    jobs: dict[str, tuple[pd.DataFrame, Call]] = {
        "Leave-one-out negbin, 200,000 × 6 (target 8)": (
            counts,
            partial(cv_glm, counts, "y ~ .", "negbin"),
        ),
        "K = 10 logistic, `repeats=100`, 10,000 × 6 (its predictions take 14)": (
            data,
            partial(cv_glm, data, "y ~ .", "binomial", 10, seed=1, repeats=100),
        ),
        "The same with 200 candidates (their predictions take 29)": (
            data,
            partial(compare_models, data, models, "binomial", 10, seed=1),
        ),
    }
    for name, (own, call) in jobs.items():
        yield [name, f"{peak_memory(call) / (own.size * 8):.1f}"]


def write_tables(page: str) -> None:
    header = ["Leave-one-out", f"{ROWS:,} rows", "Over plain (target 15)", "With 10 times the rows"]
    write_section(page, "cliffs", table(header, list(_times())))
    write_section(page, "memory", table(["Job", "Peak memory in designs"], list(_memory())))
