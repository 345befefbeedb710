"""Seeded data with chosen flaws, on which a shortcut would go wrong if it did not check itself."""

import numpy as np
import pandas as pd
from hard_problems import problem_of
from problems import quietly, simulate

from cvglm import cv_glm
from cvglm._glm.dispatch import fit_model
from cvglm._glm.shortcuts.anchor import anchor_at
from cvglm._splits.listed import Listed, Split
from cvglm._splits.partition import Partition


def awkward(family, n, seed=0, *, levels=(0.5, 0.3, 0.2), at=0, **values):
    """Ordinary data, except that the row or rows ``at`` have these values."""
    data = simulate(np.random.default_rng(seed), family, n, levels)
    for column, value in values.items():
        data.loc[at, column] = value
    return data


def with_rare_level(data, y, **values):
    """The last rows become a level of their own, with the responses ``y``."""
    rows = data.index[-len(y) :]
    return data.assign(
        **{
            column: data[column].mask(data.index.isin(rows), pd.Series(value, rows))
            for column, value in {"g": "rare", "y": y, **values}.items()
        }
    )


def assert_rows_are_naive(data, rows, *arguments, rtol=1e-7, **options):
    """Leave-one-out against refits of just these rows, where refitting all would take long."""
    rows = np.unique(rows)
    pairs = [(np.delete(np.arange(len(data)), row), [row]) for row in rows]
    result = quietly(cv_glm, data, *arguments, **options)
    expected = quietly(cv_glm, data, *arguments, **options, folds=pairs, method="naive")
    np.testing.assert_allclose(
        result.predictions.iloc[rows], expected.predictions.dropna(), rtol=rtol, atol=rtol
    )


def as_call(problem):
    """The data and the arguments of ``cv_glm`` for one of ``hard_problems``."""
    data = pd.DataFrame(problem.X[:, 1:]).add_prefix("x")
    formula, ridge = "y ~ " + " + ".join(data), problem.penalty.max()
    data = data.assign(y=problem.y, w=problem.weights, o=problem.offset)
    return data, {"formula": formula, "weights": "w", "offset": "o", "ridge": ridge}


def resampled(n):
    """Six bootstrap samples, each tested on the rows that it missed."""
    draws = np.random.default_rng(0).integers(0, n, (6, n))
    return [(rows, np.setdiff1d(np.arange(n), rows)) for rows in draws]


def anchor_of(family, data, *columns, cells=(), **options):
    """The anchor of ``y`` on these columns and ``cells``, which are columns that share no row."""
    problem = problem_of(family, data.y.to_numpy(), *cells, *columns, **options)
    leading = np.arange(1, len(cells) + 1) if len(cells) else None
    fit = fit_model(problem, np.ones(len(data), dtype=bool), leading)
    return anchor_at(problem, fit, fit.predictor(problem), leading)


def leave_one_out(n):
    return Partition(np.arange(n), n)


def with_counts(*counts):
    """A split for each vector of training counts, which holds out the rows with a count of 0."""
    return Listed(len(counts[0]), [Split.of(own, np.flatnonzero(own == 0)) for own in counts])
