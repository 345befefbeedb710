"""Orders pairs under a formula whose terms each learn few things, but many in combination.

A median or a set of knots takes a handful of values over all the pairs, yet with several of them
nearly every pair has a design of its own. So each term is evaluated once for each of its own
values, and the pairs' designs are assembled from those columns and solved together.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Floats, Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._data.columns import Factor, numbers
from cvglm._formula import Design, Expression
from cvglm._formula.functions.training import Training
from cvglm._glm.dispatch import fit_model
from cvglm._glm.shortcuts.pairs.order import link_direction
from cvglm._glm.shortcuts.pairs.own_designs import OwnDesigns, work_of_pair
from cvglm._glm.shortcuts.pairs.tally import all_pairs
from cvglm._glm.single import Status
from cvglm._procedures.model import Model
from cvglm._validation.pairs.designs import Block, Learned
from cvglm.exceptions import CVGLMError

_MOST_KEPT = 3e7  # numbers in the terms' columns and in the pairs' places among them: 240 MB
_CELLS_AT_ONCE = 1 << 19  # of the designs in one task, which then stay in the cache
_WORK_OF_EVALUATION = 40_000  # of one term, in the unit of ``Workers.expect``


@dataclass(frozen=True)
class _Term:
    columns: Ints  # (k,): its place in the design
    versions: Floats  # (count, k, n)
    version_of_pair: Ints  # in the order of ``all_pairs``


@dataclass(frozen=True)
class _Job:
    solver: OwnDesigns
    terms: list[_Term]
    pairs: Ints


def assembled_orders(
    model: Model, learned: Learned, everything: Block, most_work: float, workers: Workers
) -> Floats | None:
    """Each pair's order, or NaN where it needs a fit of its own.

    None if the formula does not suit, or if this would take more than ``most_work``.
    """
    design, n = model.design, model.n
    parts = {expression: learned.only(expression) for expression in learned.expressions}
    if not parts or not all(_stands_alone(design, expression) for expression in parts):
        return None
    count = len(everything.first) * len(everything.second)
    counts = {expression: own.block_count(everything) for expression, own in parts.items()}
    evaluations = _WORK_OF_EVALUATION * sum(counts.values())
    kept = sum(count + counts[own] * numbers(design.values[own]).size for own in parts)
    if kept > _MOST_KEPT or evaluations + count * work_of_pair(n, len(design.terms)) > most_work:
        return None
    problem, coding = model.problem(as_written=True)
    p = problem.X.shape[1]
    if (work := evaluations + count * work_of_pair(n, p)) > most_work:
        return None
    fit = fit_model(problem, np.ones(n, dtype=bool))
    if fit.status != Status.CONVERGED:
        return None
    if (solver := OwnDesigns.near(problem, fit.predictor(problem))) is None:
        return None
    workers.expect(Stage.NEWTON, count, n, work)
    terms = []
    for expression, own in parts.items():
        term = (design.factors.index(expression),)
        columns = np.flatnonzero([coding.term_of(column) == term for column in range(p)])
        if (tabled := _tabled(design, expression, columns, own, everything)) is None:
            return None
        terms.append(tabled)
    job = _Job(solver, terms, all_pairs(everything.first, everything.second))
    tasks = list(chunks(count, max(1, _CELLS_AT_ONCE // (n * p))))
    gaps = np.concatenate(list(workers.map(_gaps, job, tasks, Stage.BATCHES)))
    return np.sign(gaps) * link_direction(fit.family)


def _stands_alone(design: Design, expression: Expression) -> bool:
    """Whether its values are columns of the design as they are, and play no other part."""
    if expression not in design.factors or isinstance(design.values[expression], Factor):
        return False
    place = design.factors.index(expression)
    return [term for term in design.terms if place in term] == [(place,)]


def _tabled(
    design: Design, expression: Expression, columns: Ints, learned: Learned, everything: Block
) -> _Term | None:
    """None if without some pair the term fails, or has another number of columns."""
    n, versions = len(design.index), list[Floats]()
    version = np.empty((len(everything.first), len(everything.second)), dtype=int)
    for block in learned.divide(everything):
        try:
            values = numbers(expression.evaluate(design.columns, Training(block.training(n))))
        except CVGLMError:  # the pair's own fit will name it
            return None
        if values.size != n * len(columns) or not np.isfinite(values).all():
            return None
        firsts = everything.first.searchsorted(block.first)
        version[firsts[:, None], everything.second.searchsorted(block.second)] = len(versions)
        versions.append(values.reshape(n, -1).T)
    return _Term(columns, np.array(versions), version.ravel())


def _gaps(job: _Job, part: slice) -> Floats:
    pairs = job.pairs[part]
    designs = np.tile(np.asarray(job.solver.problem.X).T, (len(pairs), 1, 1))
    for term in job.terms:
        designs[:, term.columns] = term.versions[term.version_of_pair[part]]
    return job.solver.gaps(designs, pairs)
