"""The raw error at every lambda of a path at once, for a metric that is a mean of row losses."""

from collections.abc import Iterator

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks
from cvglm._glm.linalg import row_dots
from cvglm._metrics.metric import are_same_weights, times_weights
from cvglm._metrics.predictions import Responses
from cvglm._metrics.row_loss import RowLoss
from cvglm._validation.path import KeptFits, SolvedPath


def raw_errors(path: SolvedPath) -> Floats:
    """(lambdas,): NaN wherever it takes the loop to find the error, or to word a warning."""
    metric, model = path.settings.metric, path.model
    unknown = np.full(len(path.lambdas), np.nan)
    if not isinstance(metric, RowLoss):
        return unknown
    may_be_unseen = bool(path.wholes[0].basis.null.size) and not model.weights.all()
    if may_be_unseen or model.family.is_bounded or model.design.response.learning:
        return unknown
    errors = []
    for splits, parts in zip(path.draw.repeats, path.parts, strict=True):
        kept = [part for part in parts if isinstance(part, KeptFits)]
        if sum(len(part.design.which) for part in kept) < splits.count:
            return unknown
        totals = np.sum([_totals(part, metric) for part in kept], axis=0)
        means = totals[:-1] / totals[-1]
        errors.append(np.sqrt(means) if metric.is_root else means)
    return np.mean(errors, axis=0)


def _totals(part: KeptFits, metric: RowLoss) -> Floats:
    """(lambdas + 1,): the sums of the held-out losses, and last the sum of their weights."""
    responses = Responses.of_model(part.design.model)
    weights, totals = metric.weights(responses), np.zeros(len(part.steps) + 1)
    if (quick := _squared_errors(part, metric, responses)) is not None:
        return quick
    for rows, eta in _held_out_predictors(part):
        needed = metric.needs_complements
        cases = responses.predicted_by(responses.family, eta, rows, with_complements=needed)
        losses = metric.losses(cases, cases)
        totals[:-1] += (losses if weights is None else times_weights(losses, weights[rows])).sum(1)
        totals[-1] += len(rows) if weights is None else weights[rows].sum()
    totals[:-1][[not step.is_solved.all() for step in part.steps]] = np.nan
    return totals


def _squared_errors(part: KeptFits, metric: RowLoss, responses: Responses) -> Floats | None:
    """The same from a linear model's cross-products, if the metric weights rows as the fit does."""
    deviances = [step.left_out_deviances for step in part.steps if step.is_solved.all()]
    if len(known := [own for own in deviances if own is not None]) < len(part.steps):
        return None
    weights, shares = responses.weights, metric.row_weights(responses)
    if not (metric.is_squared_error and are_same_weights(shares, weights)):
        return None
    splits, which = part.design.splits, part.design.which
    if len(which) < splits.count:
        return None
    totals = np.append(np.sum(known, axis=1) * weights.sum(), splits.n)
    return totals if np.isfinite(totals).all() else None


def _held_out_predictors(part: KeptFits) -> Iterator[tuple[Ints, Floats]]:
    """Some held-out rows at a time, and their (lambdas, rows) predictors."""
    problem, splits, which = part.design.problem, part.design.splits, part.design.which
    columns = np.unique(np.concatenate([step.columns for step in part.steps]))
    X = problem.X.T if len(columns) == problem.X.shape[1] else problem.X.T[columns]
    if np.all(splits.held_out_sizes[which] == 1):
        rows = splits.rows_of(splits.entries_of(which))
        own = X.take(rows, axis=1).T
        eta = np.array([row_dots(step.on_columns(columns), own) for step in part.steps])
        yield rows, eta + problem.offset[rows]
        return
    by_split = np.stack([step.on_columns(columns) for step in part.steps], axis=1)
    for beta, split in zip(by_split, which, strict=True):
        held_out = splits.held_out_rows(split)
        for block in chunks(len(held_out), TILE // len(beta)):
            rows = held_out[block]
            eta = beta @ X.take(rows, axis=1)
            eta += problem.offset[rows]
            yield rows, eta
