"""The optimism bootstrap beside ``rms::validate``, and jackknife+ beside MAPIE."""

import subprocess
from collections.abc import Iterator

import numpy as np
import pandas as pd
from mapie.regression import CrossConformalRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut

from cvglm import cv_glm

from .inputs import formula_of, simulate
from .races import Race
from .timing import timed


def _rms(data: pd.DataFrame) -> tuple[float, np.ndarray]:
    """Seconds, and the corrected AUC, slope and Brier score, without R's start-up or reading."""
    script = (
        "suppressMessages(library(rms)); d <- read.csv(file('stdin')); set.seed(1);"
        f"fit <- lrm({formula_of(data)}, d, x=TRUE, y=TRUE);"
        "s <- system.time(v <- validate(fit, B=200));"
        "v <- v[c('Dxy', 'Slope', 'B'), 'index.corrected']; v[1] <- (v[1] + 1) / 2;"
        "cat(sprintf('%.15g', c(s[['elapsed']], v)))"
    )
    command, rows = ["Rscript", "-e", script], data.to_csv(index=False)
    printed = subprocess.run(command, input=rows, capture_output=True, text=True, check=True).stdout
    seconds, *values = map(float, printed.split())
    return seconds, np.array(values)


def _bootstrap() -> Race:
    data = simulate(5_000, 15, "binomial")
    result = cv_glm(data, formula_of(data), "binomial")
    ours, table = timed(lambda: result.bootstrap(B=200, seed=1))
    theirs, values = _rms(data)
    corrected = table.loc[["auc", "calibration_slope", "brier"], "corrected"]
    difference = float(np.abs(corrected - values).max())
    job = "Bootstrap, B = 200, logistic, 5,000 × 15"
    return Race(job, "rms::validate", ours, theirs, 10, difference, allowed=1e-6)


def _jackknife_plus() -> Race:
    rows = simulate(6_000, 10, "gaussian")
    data, new = rows[:5_000], rows[5_000:]
    X, X_new = (own.drop(columns="y").to_numpy() for own in (data, new))

    def by_mapie() -> np.ndarray:
        peer = CrossConformalRegressor(LinearRegression(), 0.9, method="plus", cv=LeaveOneOut())
        peer.fit_conformalize(X, data.y.to_numpy())
        return peer.predict_interval(X_new, aggregate_point_predictions=None)[1][:, :, 0]

    ours, table = timed(lambda: cv_glm(data, formula_of(data)).predict(new, interval=0.9))
    theirs, limits = timed(by_mapie)
    difference = float(np.abs(table[["low", "high"]].to_numpy() - limits).max())
    return Race("Jackknife+, 5,000 × 10, at 1,000 new rows", "MAPIE", ours, theirs, 50, difference)


def races() -> Iterator[Race]:
    yield _bootstrap()
    yield _jackknife_plus()
