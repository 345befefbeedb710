"""How often intervals cover the true value. Run ``python -m benchmarks.coverage``.

The target is the metric, on new rows, of the model that is fitted to all of the sample.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cvglm import compare_models, cv_glm

from .coverage_settings import DIFFERENCES, METRICS, SELECTION, SPLITS, Setting
from .report import table, write_section

SAMPLES, SEED = 1000, 1
NORMAL_QUANTILE = 1.959964


class Trial(NamedTuple):
    estimate: float
    se: float  # the plain one
    low: float
    high: float
    truth: float


def trial(setting: Setting, rng: np.random.Generator) -> Trial:
    data = setting.population.draw(rng, setting.n)
    options = {"family": setting.population.family, "seed": rng, "adjust": False} | setting.options
    if setting.rival is None:
        result = cv_glm(data, setting.formula(setting.predictors), **options)
        truth = setting.truth(data, result)
        return Trial(result.delta.raw, result.se, *result.ci(), truth)
    models = {count: setting.formula(count) for count in (setting.predictors, setting.rival)}
    comparison = compare_models(data, models, **options)
    best, (other,) = comparison.best, models.keys() - {comparison.best}
    row = comparison.table.loc[other]
    losses = {count: result.to_frame()["loss"] for count, result in comparison.results.items()}
    plain_se = (losses[other] - losses[best]).sem()
    truths = {count: setting.truth(data, result) for count, result in comparison.results.items()}
    truth = truths[other] - truths[best]
    return Trial(row["diff"], plain_se, row["diff_low"], row["diff_high"], truth)


def figures(setting: Setting, samples: int, seed: int) -> list[str]:
    rng = np.random.default_rng(seed)
    estimate, se, low, high, truth = np.transpose([trial(setting, rng) for _ in range(samples)])
    with np.errstate(divide="ignore"):
        widths = (high - low) / (2 * NORMAL_QUANTILE * se)
    return [
        f"{np.sqrt(np.mean(se**2)) / np.std(estimate - truth):.2f}",
        f"{np.mean(np.abs(estimate - truth) <= NORMAL_QUANTILE * se):.1%}",
        f"{np.mean((low <= truth) & (truth <= high)):.1%}",
        f"{np.median(widths):.2f}×",
    ]


def rows(settings: list[Setting], samples: int, seed: int) -> Iterator[list[str]]:
    for setting in settings:
        row = [setting.name, *figures(setting, samples, seed)]
        print(*row, sep=" | ", flush=True)
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=SAMPLES)
    parser.add_argument("--seed", type=int, default=SEED)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    header = ["Setting", "Plain se / spread", "Plain covers", "Interval covers", "Width"]
    for name, settings in {
        "metrics": METRICS,
        "differences": DIFFERENCES,
        "splits": SPLITS,
        "selection": SELECTION,
    }.items():
        found = list(rows(settings, arguments.samples, arguments.seed))
        if (arguments.samples, arguments.seed) == (SAMPLES, SEED):  # as the manual says
            write_section("docs/intervals.md", name, table(header, found))


if __name__ == "__main__":
    main()
