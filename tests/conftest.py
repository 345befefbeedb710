import os
from pathlib import Path

import pandas as pd
import pytest

os.environ["MPLBACKEND"] = "Agg"
# The processes of pytest-xdist inherit these. Several threads in each would only wait for a core.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
ROOT = Path(__file__).parent.parent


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
