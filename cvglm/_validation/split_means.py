"""What each split's own fit predicts at new rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._common.coded import Matrix
from cvglm._common.workers import Workers
from cvglm._data.frame import Frame
from cvglm._families import Family
from cvglm._glm.shortcuts.coded.fits import LevelFits
from cvglm._procedures.new_rows import Equation, new_offset
from cvglm._procedures.procedure import Batch, Fitted
from cvglm._splits.splits import Splits
from cvglm._validation.fitting import fit_split
from cvglm._validation.loop import replay
from cvglm._validation.outcome import Validation

_MOST_KEPT = 1 << 24  # numbers, over all splits, for a block of new rows: 128 MB


@dataclass(frozen=True)
class _Fits:
    """Split ``which[k]`` gives new row ``j`` the predictor ``eta[j] + Z[:, j] @ D[:, k]``."""

    family: Family
    which: Ints
    eta: Floats  # (m,), NaN where these fits have no prediction
    Z: Any  # (p, m), and sparse for a coded design
    D: Floats  # (p, len(which))


@dataclass(frozen=True)
class SplitMeans:
    """The fits of one repeat, at a block of new rows."""

    parts: list[_Fits]

    @property
    def row_count(self) -> int:
        return len(self.parts[0].eta)

    def at(self, rows: slice) -> Floats:
        """(rows, splits): the means, with NaN where a split cannot predict a row."""
        means = []
        for part in self.parts:
            eta = part.Z[:, rows].T @ part.D
            eta += part.eta[rows, None]
            means.append(part.family.predict(eta))
        return means[0] if len(means) == 1 else np.hstack(means)

    def columns_of(self, splits: Ints) -> Ints:
        """Where ``at`` has these splits."""
        which = np.concatenate([part.which for part in self.parts])
        order = np.argsort(which)
        return order[np.searchsorted(which[order], splits)]


def split_means(validation: Validation, frame: Frame) -> Iterator[tuple[int, slice, SplitMeans]]:
    """Yields a repeat's number, a block of the new rows, and that repeat's fits there.

    Splits that share a design keep only the block's coordinates, but one that is fitted by itself
    keeps a prediction for each row. So the first block is small enough for the worst case, and the
    later ones are as large as what it kept allows.
    """
    start, kept_per_row = 0, validation.draw.repeats[0].count
    while start < len(frame):
        rows = slice(start, min(start + max(1, _MOST_KEPT // kept_per_row), len(frame)))
        for repeat, parts in enumerate(_fits_by_repeat(validation, frame, rows)):
            kept_per_row = sum(1 + len(part.D) for part in parts)
            yield repeat, rows, SplitMeans(parts)
        start = rows.stop


def _fits_by_repeat(validation: Validation, frame: Frame, rows: slice) -> Iterator[list[_Fits]]:
    repeats = validation.draw.repeats

    def alone(splits: Splits, split: int) -> _Fits:
        fitted, _ = fit_split(validation.procedure, splits, split)
        return _of_one(_equation(fitted), np.array([split]), frame, rows)

    if repeats[0].count == 1:  # one split has nothing to share
        yield [alone(repeats[0], 0)]
        return
    replayed = replay(validation, partial(_read, frame, rows))
    for splits, readings in zip(repeats, replayed, strict=True):
        together = [part for part, _ in readings if len(part.which)]
        yield together + [alone(splits, split) for _, left in readings for split in left]


def _read(frame: Frame, rows: slice, batch: Batch, workers: Workers) -> tuple[_Fits, Ints]:
    """Also gives the separated splits, whose displacement reaches the limit only at old rows."""
    fits, which = batch.fits, batch.which
    if batch.single is not None:
        return _of_one(batch.anchor or _equation(batch.single), which, frame, rows), which[:0]
    assert batch.anchor is not None
    places = np.flatnonzero(fits.solved)
    is_finite = ~np.isin(places, list(fits.limits))
    X, eta = _at_rows(batch.anchor, frame, rows)
    if isinstance(fits, LevelFits):
        Z, D = fits.at_new_rows(batch.anchor.fit, X, places[is_finite])
    else:
        assert fits.whitening is not None
        Z = batch.anchor.coordinates(X, fits.whitening)
        D = fits.D if is_finite.sum() == len(fits.which) else fits.D[:, places[is_finite]]
    return _Fits(fits.family, which[is_finite], eta, Z, D), which[~is_finite]


def _equation(fitted: Fitted) -> Equation:
    """Of a fit whose training rows made its columns."""
    return Equation(fitted.model, fitted.fit, fitted.training)


def _of_one(equation: Equation, which: Ints, frame: Frame, rows: slice) -> _Fits:
    _, eta = _at_rows(equation, frame, rows)
    return _Fits(equation.fit.family, which, eta, np.empty((0, len(eta))), np.empty((0, 1)))


def _at_rows(equation: Equation, frame: Frame, rows: slice) -> tuple[Matrix, Floats]:
    X, offset = equation.columns(frame, rows, refuses_unseen=False)
    return X, equation.predictor(X, offset + new_offset(equation.model, frame)[rows])
