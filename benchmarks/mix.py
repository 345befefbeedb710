"""Looks for cliffs: a seeded random mix of jobs, each timed at n rows and at ten times as many.

    python -m benchmarks.mix --jobs 100 --rows 3000 --limit 30

It prints each job as it ends, and then the worst. Job k is the same whatever the other options.
"""

import argparse
import multiprocessing
import time
import warnings
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import pandas as pd

from cvglm import BestSubset, CVGLMError, Holdout, Penalty, RollingOrigin, Stepwise, cv_glm

from .inputs import simulate

FAMILIES = [
    *["gaussian", "binomial"] * 3,
    *["poisson"] * 2,
    "binomial(link=probit)",
    "Gamma(link=log)",
    "negbin",
]
TERMS = [
    "x2 + x3 + x4",
    "few",
    "few * x2",
    "rare",
    "many",
    "zeros * x2",
    "skewed",
    "miscoded",
    "scale(x2)",
    "poly(x3, 3)",
    "ns(x2, 4)",
    "ns(x3, 3) + bs(x4, 5)",
    "rcs(skewed, 4)",
    "ns(age, 4)",
    "cut(x4, 4)",
]
SPLITS = [
    *["leave-one-out"] * 4,
    "K = 10",
    "repeated K = 10",
    "groups of five",
    "uneven groups",
    "repeated holdout",
    "rolling",
    "rolling window",
    "rolling by 50",
]
COSTS = ["mse", "mse", "mae", "deviance", "nll"]
BINARY_COSTS = ["misclass", "auc", "f1"]
PROCEDURES = {
    "plain": {},
    "ridge": {"ridge": 1.0},
    "lasso": {"penalty": Penalty(0.005)},
    "stepwise": {"select": Stepwise()},
    "best subset": {"select": BestSubset("bic")},
}
PROCEDURE_SHARES = [0.6, 0.1, 0.1, 0.15, 0.05]


@dataclass(frozen=True)
class Job:
    number: int
    family: str
    formula: str
    split: str
    cost: str
    procedure: str

    @classmethod
    def draw(cls, number: int) -> "Job":
        rng = np.random.default_rng(number)
        family = str(rng.choice(FAMILIES))
        terms = rng.choice(TERMS, rng.integers(1, 3), replace=False)
        cost = rng.choice(COSTS + BINARY_COSTS * family.startswith("binomial"))
        procedure = rng.choice(list(PROCEDURES), p=PROCEDURE_SHARES)
        formula = " + ".join(["y ~ x0 + x1", *terms])
        return cls(number, family, formula, str(rng.choice(SPLITS)), str(cost), str(procedure))

    def __str__(self) -> str:
        parts = (self.family, self.formula, self.split, self.cost, self.procedure)
        return f"{self.number}: " + ", ".join(parts)

    def data(self, n: int) -> pd.DataFrame:
        data, rng = simulate(n, 5, self.family), np.random.default_rng(self.number)

        def factor(shares: Any) -> pd.Categorical:
            return pd.Categorical(rng.choice(len(shares), n, p=np.divide(shares, np.sum(shares))))

        data = data.assign(
            few=factor([4, 3, 2, 1]),
            rare=factor(0.5 ** np.arange(10)),
            many=factor(1 / np.arange(1, 61)),
            zeros=factor([12, 7, 1]),
            skewed=np.exp(1.5 * rng.normal(size=n)),
            miscoded=np.where(np.arange(n) == 7, 9999, rng.normal(size=n)),
            age=rng.integers(18, 80, n),
        )
        if "zeros" in self.formula and not self.family.startswith("Gamma"):
            data["y"] = data.y.mask(data.zeros == 2, 0)
        return data

    def options(self, n: int) -> dict[str, Any]:
        splits: dict[str, dict[str, Any]] = {
            "leave-one-out": {},
            "K = 10": {"K": 10, "seed": 1},
            "repeated K = 10": {"K": 10, "repeats": 5, "seed": 1},
            "groups of five": {"groups": np.arange(n) // 5},
            "uneven groups": {"groups": (n // 8 * np.random.default_rng(0).random(n) ** 2) // 1},
            "repeated holdout": {"folds": Holdout(0.7), "repeats": 20, "seed": 1},
            "rolling": {"folds": RollingOrigin(n // 2)},
            "rolling window": {"folds": RollingOrigin(1000, window=1000)},
            "rolling by 50": {"folds": RollingOrigin(n // 2, horizon=50)},
        }
        own = {"cost": self.cost, "unseen": "skip", "progress": False}
        return splits[self.split] | own | PROCEDURES[self.procedure]


@dataclass(frozen=True)
class Timing:
    seconds: float  # of CPU; infinite if the job was stopped, and NaN if it was refused
    is_announced: bool  # it warned that it would take a while

    def __str__(self) -> str:
        words = {np.inf: "stopped"}.get(self.seconds, f"{self.seconds:.2f} s")
        return ("refused" if np.isnan(self.seconds) else words) + " (warned)" * self.is_announced


def _run(job: Job, n: int, pipe: Connection) -> None:
    """Sends None as it starts, then each warning, and last the time."""
    data, options = job.data(n), job.options(n)
    warnings.simplefilter("always")
    warnings.showwarning = lambda message, *_, **__: pipe.send(str(message))
    pipe.send(None)
    start = time.process_time()
    try:
        cv_glm(data, job.formula, job.family, **options)
        pipe.send(time.process_time() - start)
    except CVGLMError:
        pipe.send(np.nan)


def time_job(job: Job, n: int, limit: float) -> Timing:
    """In a process of its own, which is ended after ``limit`` seconds."""
    ours, theirs = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.Process(target=_run, args=(job, n, theirs))
    process.start()
    theirs.close()  # so that a crash raises EOFError here
    ours.recv()
    deadline, is_announced = time.monotonic() + limit, False
    try:
        while ours.poll(max(deadline - time.monotonic(), 0)):
            if not isinstance(message := ours.recv(), str):
                return Timing(message, is_announced)
            is_announced |= "take a while" in message
        return Timing(np.inf, is_announced)
    finally:
        process.terminate()
        process.join()


def main() -> None:
    import scipy.interpolate  # imported once here, and not in each job's time
    import scipy.optimize  # noqa: F401

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=100, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the first job's number")
    parser.add_argument("--rows", type=int, default=3000, help="n")
    parser.add_argument("--limit", type=float, default=30, help="seconds for one call")
    given, found = parser.parse_args(), []
    for job in map(Job.draw, range(given.first, given.first + given.jobs)):
        small, large = (time_job(job, n, given.limit) for n in (given.rows, 10 * given.rows))
        line = f"{job}: {small}, then {large}"
        print(line, flush=True)
        found.append((np.nan_to_num(large.seconds), not large.is_announced, line))
    print("\nThe slowest, with the unannounced first among those that were stopped:")
    for *_, line in sorted(found, reverse=True)[: max(len(found) // 5, 1)]:
        print(line)


if __name__ == "__main__":
    main()
