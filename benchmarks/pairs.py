"""The leave-pair-out AUC beside plain leave-one-out, of which it should cost a small multiple."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cvglm import cv_glm

from . import peers
from .inputs import formula_of, simulate
from .races import Race
from .timing import timed

_CHECKED_ROWS = 200  # every pair of these is refitted, which takes a few seconds


def _auc_by_refitting(data: pd.DataFrame) -> float:
    X, y = np.column_stack([np.ones(len(data)), data.drop(columns="y")]), data.y.to_numpy()
    start = peers.newton_logistic(X, y, np.zeros(X.shape[1]))

    def is_in_order(pair: np.ndarray) -> bool:
        beta = peers.newton_logistic(np.delete(X, pair, axis=0), np.delete(y, pair), start)
        success, failure = X[pair] @ beta
        return success > failure

    return float(np.mean([is_in_order(pair) for pair in np.argwhere(np.outer(y, 1 - y))]))


def races() -> Iterator[Race]:
    data = simulate(100_000, 8, "binomial")
    formula, few = formula_of(data), data[:_CHECKED_ROWS]
    ours, _ = timed(lambda: cv_glm(data, formula, "binomial", cost="auc"))
    theirs, _ = timed(lambda: cv_glm(data, formula, "binomial"))
    # No peer can refit billions of pairs, so the answer is checked on the first rows alone.
    auc = cv_glm(few, formula, "binomial", cost="auc").delta.raw
    difference = abs(auc - _auc_by_refitting(few))
    job = "Leave-pair-out AUC, 100,000 × 8"
    yield Race(job, "cvglm's plain leave-one-out", ours, theirs, 1 / 10, difference)
