import os
from pathlib import Path

import pandas as pd
import pytest

from cvglm._glm.shortcuts import batch, totals
from cvglm._validation import fitting

os.environ["MPLBACKEND"] = "Agg"
# The processes of pytest-xdist inherit these. Several threads in each would only wait for a core.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
ROOT = Path(__file__).parent.parent


def pytest_configure(config):
    # This warning goes by the clock, so a busy machine can set it off in any test.
    config.addinivalue_line("filterwarnings", "ignore:This will take a while. about")


def _data_set(name):
    return pytest.fixture(name=name)(lambda: pd.read_csv(ROOT / "data" / f"{name}.csv"))


auto = _data_set("auto")
airquality = _data_set("airquality")
birthwt = _data_set("birthwt")
mtcars = _data_set("mtcars")
quine = _data_set("quine")


@pytest.fixture(autouse=True)
def _in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture
def routes(monkeypatch):
    """The folds that reach batched Newton, the safeguarded solver, and a direct adjustment."""
    seen = {"newton": [], "alone": [], "direct": []}

    def spy(module, name, route, folds_of):
        original = getattr(module, name)

        def wrapper(*arguments, **options):
            seen[route].extend(folds_of(*arguments))
            return original(*arguments, **options)

        monkeypatch.setattr(module, name, wrapper)

    spy(batch, "_solve_block", "newton", lambda shared, task: task[0])
    spy(fitting, "_fit_one_by_one", "alone", lambda job, folds: folds)
    spy(totals, "direct_totals", "direct", lambda fits, function, places, *_: places)
    return seen
