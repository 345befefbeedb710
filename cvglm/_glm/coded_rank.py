"""Finds which columns of a coded design are aliased, and so its ``CodedBasis``."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints, chunks
from cvglm._common.coded import CodedMatrix
from cvglm._glm.arrow import Arrow, coded_gram
from cvglm._glm.basis import (
    basis_weights,
    householder_root,
    independent_columns,
    nearly_constant_means,
    triangle,
)
from cvglm._glm.coded_basis import CodedBasis, centred, unit_columns
from cvglm._glm.linalg import cholesky_root, row_norms
from cvglm._glm.problem import Problem
from cvglm._glm.tolerances import ALIASED, CODED_CONDITION, DUMMY_ROUNDING, OFF_THE_SPAN

_REGRESSIONS = 3  # each removes the rounding of the last, as Gram-Schmidt's second pass does


def find_coded_basis(problem: Problem, weights: Floats) -> CodedBasis:
    """The basis that the rows with positive ``weights`` and the penalty determine."""
    X, weights = problem.X, basis_weights(weights)
    p, order, count = X.shape[1], X.order, max(weights.sum(), 1.0)
    level_count, coded_count = X.blocks[0].width, p - X.dense.shape[1]
    cross = coded_gram(X, weights)
    hessian = cross + Arrow.of_diagonal(problem.penalty[order], level_count)
    norms = np.empty(p)
    norms[order] = np.sqrt(hessian.diagonal())
    # From here on, a column is known by its place in ``order``, until it goes into the basis.
    is_used = (norms[order] > 0) | (np.arange(p) >= coded_count)
    levels, others = np.flatnonzero(is_used[:level_count]), np.flatnonzero(is_used[level_count:])
    hessian = hessian if is_used.all() else hessian.restricted(levels, others)
    others += level_count
    schur, sizes = hessian.eliminated().schur, norms[order[others]]
    root = cholesky_root(schur)
    conditioning = np.inf if root is None else _condition(root, sizes)
    is_plain = np.ones(len(others), dtype=bool)  # it goes into the basis as it is
    centre, null = np.zeros(p), np.empty((p, 0))
    combinations, further = None, np.empty(0, dtype=int)
    if not conditioning <= CODED_CONDITION:
        is_coded = others < coded_count
        is_plain, shares = _sound_columns(schur, sizes, is_coded)
        plain = _Span.of(hessian, order[np.r_[levels, others[is_plain]]], is_plain)
        is_aliased = (shares < DUMMY_ROUNDING) & (problem.penalty[order[others]] == 0)
        is_aliased &= _has_exact_cross_products(X, weights)
        null = plain.dependencies(hessian, is_aliased, order[others[is_aliased]], p)
        rest = np.sort(order[others[~is_plain & ~is_aliased]])
        if problem.intercept is not None:
            own = X.dense_columns
            centre[own] = nearly_constant_means(X.dense, weights, norms[own])
            centre[problem.intercept] = 0
        residuals, root = plain.residuals(centred(X, centre), rest, weights, problem.penalty)
        kept, dependent, conditioning = independent_columns(root, norms[rest])
        combinations = residuals[:, kept] @ np.linalg.inv(triangle(root[:, kept]))
        null, further = np.hstack([null, residuals @ dependent]), rest[kept]
    places = np.r_[levels, others[is_plain]]
    ends = np.cumsum([block.width for block in X.blocks])
    by_block = tuple(
        places[(places >= end - block.width) & (places < end)] - (end - block.width)
        for block, end in zip(X.blocks, ends, strict=True)
    )
    empty, (dependent, null) = np.sort(order[~is_used]), _as_r_aliases(null, norms)
    aliased = np.r_[empty, dependent]
    return CodedBasis(
        centre=centre,
        transform=unit_columns(p, order[places], combinations),
        kept=np.delete(np.arange(p), aliased),
        null=unit_columns(p, empty, null, np.argsort(aliased)),
        scale=norms / np.sqrt(count),
        condition=conditioning,
        is_identity=False,
        cross=cross,
        by_block=by_block,
        own_columns=np.r_[order[places], further],
        combinations=combinations,
        level_count=len(levels),
        empty=empty,
        dependent=dependent,
        dependencies=null,
    )


def _condition(root: Floats, sizes: Floats) -> float:
    """As ``linalg.condition``, for columns of these sizes before the levels are taken out."""
    return float((sizes * row_norms(np.linalg.inv(root))).max(initial=1.0))


def _has_exact_cross_products(X: CodedMatrix, weights: Floats) -> bool:
    """Those of dummies are counts, which tell aliasing from mere collinearity."""
    return all(block.values is None for block in X.blocks) and not np.any(weights % 1)


def _sound_columns(schur: Floats, sizes: Floats, is_coded: Bools) -> tuple[Bools, Floats]:
    """The coded columns that stand well clear of the earlier such ones, by Cholesky's method.

    Also gives the share of each coded column's sum of squares that those leave unexplained.
    """
    is_sound, shares = np.zeros(len(sizes), dtype=bool), np.ones(len(sizes))
    root = np.zeros_like(schur)
    for column in np.flatnonzero(is_coded):
        row = schur[column, column:] - root[:column, column] @ root[:column, column:]
        shares[column] = row[0] / sizes[column] ** 2
        if shares[column] > CODED_CONDITION**-2:
            is_sound[column], root[column, column:] = True, row / np.sqrt(row[0])
    return is_sound, shares


@dataclass(frozen=True)
class _Span:
    """Least squares on the well-conditioned coded columns, with the penalty as further rows."""

    columns: Ints
    is_among_others: Bools
    solve: Callable[[Floats], Floats]

    @classmethod
    def of(cls, hessian: Arrow, columns: Ints, is_among_others: Bools) -> "_Span":
        own = hessian.restricted(np.arange(len(hessian.levels)), np.flatnonzero(is_among_others))
        elimination = own.eliminated()
        inverse = np.linalg.inv(elimination.schur)
        return cls(columns, is_among_others, lambda v: elimination.solve(v, inverse.__matmul__))

    def dependencies(self, hessian: Arrow, is_aliased: Bools, aliased: Ints, p: int) -> Floats:
        """(p, k): each aliased dummy, less the combination of these columns that equals it."""
        products = np.vstack([hessian.border, hessian.corner[self.is_among_others]])
        null = np.zeros((p, len(aliased)))
        null[self.columns] = -self.solve(products[:, is_aliased])
        null[aliased, np.arange(len(aliased))] = 1
        whole = null.round()  # as it nearly always is, when one factor is nested in another
        return np.where(np.abs(null - whole) < np.sqrt(DUMMY_ROUNDING), whole, null)

    def residuals(
        self, X: CodedMatrix, rest: Ints, weights: Floats, penalty: Floats
    ) -> tuple[Floats, Floats]:
        """The (p, k) combinations that are the residuals of ``rest``, and their QR's ``R``."""
        combinations = np.zeros((X.shape[1], len(rest)))
        combinations[rest, np.arange(len(rest))] = 1
        size = max(8192, 8 * len(rest), X.shape[1])  # each block also costs a pass over the columns
        parts = [(X[rows], weights[rows]) for rows in chunks(len(X), size)]
        for _ in range(_REGRESSIONS):
            products = penalty[:, None] * combinations
            for part, own in parts:
                products += part.T @ (own[:, None] * (part @ combinations))
            combinations[self.columns] -= self.solve(products[self.columns])
        penalised = np.sqrt(penalty[penalty > 0, None]) * combinations[penalty > 0]
        rows = (np.sqrt(own[:, None]) * (part @ combinations) for part, own in parts)
        start = np.vstack([np.zeros((len(rest), len(rest))), penalised])
        return combinations, householder_root(start, rows)


def _as_r_aliases(null: Floats, norms: Floats) -> tuple[Ints, Floats]:
    """The same null space, with each vector ending in a 1 at a column that the others lack.

    Those are the columns that the earlier ones reproduce, which R leaves out. They come in order.
    """
    sizes = np.where(norms > 0, norms, 1)[:, None]
    terms = null * sizes
    terms /= np.linalg.norm(terms, axis=0)
    # A term that is only rounding would take a far outlier in its column off the span.
    terms[np.abs(terms) < ALIASED] = 0
    aliased = np.empty(null.shape[1], dtype=int)
    for place in reversed(range(len(aliased))):
        open_terms = np.abs(terms[:, : place + 1])
        is_clear = open_terms > OFF_THE_SPAN * open_terms.max(axis=0)
        aliased[place] = last = np.flatnonzero(is_clear.any(axis=1))[-1]
        pivot = int(open_terms[last].argmax())
        terms[:, [pivot, place]] = terms[:, [place, pivot]]
        own = terms[:, place] / terms[last, place]
        for other in np.flatnonzero(terms[last]):
            if other != place:
                taken = terms[last, other] * own
                terms[:, other] -= taken
                terms[np.abs(terms[:, other]) < OFF_THE_SPAN * np.abs(taken), other] = 0
    null = terms / sizes
    return aliased, null / null[aliased, np.arange(len(aliased))]
