"""Sums over the training rows of many fits: their slopes, Hessians and columns' spreads.

Fit 0 trains on all rows, and each other is a split. Each sum is divided by its fit's total weight.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cvglm._common.arrays import Floats, Ints
from cvglm._families import Family
from cvglm._glm.penalised.blocks import Block, blocks_of_rows
from cvglm._glm.penalised.centred import Centred
from cvglm._glm.penalised.hessians import Hessians, MatrixHessians
from cvglm._glm.penalised.wide import RowHessians, Rows, is_wide
from cvglm._splits.splits import Splits

_FEW_BLOCKS = 10  # a pass over these costs about as much as the rest of a step
_LEAST_DEVIANCE = 1e-5  # as a share of the terms that cancel in it, which keeps ten digits
_PROBES = 2  # one random probe may by chance have almost no part along a direction


class TrainingSums(ABC):
    totals: Floats  # (B,): the weights of the fits
    # (B, p + 1): of each column and its square. The last is the response less the offset.
    means: Floats
    mean_squares: Floats
    probes: Floats  # (p, _PROBES): random combinations of all the rows
    has_costly_passes = False  # they are over many rows, which all the fits nearly share

    @staticmethod
    def of(design: Centred, splits: Splits, which: Ints) -> "TrainingSums":
        blocks = (block for block in blocks_of_rows(design, splits, which) if len(block.y))
        if design.problem.family.is_linear and not is_wide(*design.problem.X.shape):
            return _CrossProducts(blocks)
        return _Passes(list(blocks), design.problem.family)

    @abstractmethod
    def slopes(self, beta: Floats, fits: Ints) -> Floats:
        """(len(fits), p), without the penalty. NaN for a fit with an invalid mean."""

    @abstractmethod
    def hessians(self, beta: Floats, fits: Ints, *, is_shared: bool) -> Hessians:
        """If ``is_shared``, rows may have their curvature at the fits' mean, which is quicker."""

    @abstractmethod
    def deviance(self, beta: Floats) -> float:
        """On all rows, over their weight."""

    def left_out_deviances(self, beta: Floats) -> Floats | None:
        """(B,): the same on the rows that each fit leaves out, if that needs no pass over them."""
        return None


def _probe(block: Block, random: np.random.Generator) -> Floats:
    return np.transpose([block.Z @ own for own in random.random((_PROBES, len(block.y))) - 0.5])


class _CrossProducts(TrainingSums):
    """A linear model needs only one pass over the rows."""

    def __init__(self, blocks: Iterator[Block]) -> None:
        random, grams, probes = np.random.default_rng(0), np.zeros(()), np.zeros(())
        for block in blocks:
            Z = np.vstack([block.Z, block.y - block.offset, np.ones(len(block.y))])
            grams = grams + replace(block, Z=Z).grams(block.weights, block.counts)
            probes = probes + _probe(block, random)
        self.totals, self.probes = grams[:, -1, -1].copy(), probes
        self._left_out = (grams[0] - grams)[:, :-1, :-1] / self.totals[0]
        grams /= self.totals[:, None, None]
        self.means, self.mean_squares = grams[:, -1, :-1], np.einsum("ijj->ij", grams)[:, :-1]
        self._with_response = grams[:, -2, :-2]
        self._hessians = MatrixHessians(0 * self._with_response, grams[:, :-2, :-2].copy())

    def slopes(self, beta: Floats, fits: Ints) -> Floats:
        return self._with_response[fits] - self.hessians(beta, fits).times(beta)

    def hessians(self, beta: Floats, fits: Ints, *, is_shared: bool = True) -> Hessians:
        return self._hessians if len(fits) == len(self.totals) else self._hessians[fits]

    def deviance(self, beta: Floats) -> float:
        fitted = self._hessians.matrices[0] @ beta
        return float(self.mean_squares[0, -1] + beta @ (fitted - 2 * self._with_response[0]))

    def left_out_deviances(self, beta: Floats) -> Floats:
        """NaN where the subtraction leaves too few digits, as when the fit is almost perfect."""
        errors = np.hstack([beta, np.full((len(beta), 1), -1.0)])
        sums = np.einsum("ij,ijk,ik->i", errors, self._left_out, errors)
        sizes = np.square(np.abs(errors) @ np.sqrt(self.mean_squares[0]))
        return np.where(sums > _LEAST_DEVIANCE * sizes, sums, np.nan)


class _Passes(TrainingSums):
    def __init__(self, blocks: list[Block], family: Family) -> None:
        self._blocks, self._family, self._rows = blocks, family, Rows(blocks[0].Z)
        random, sums = np.random.default_rng(0), np.zeros(())
        for block in blocks:
            Z = np.vstack([block.Z, block.y - block.offset])
            powers = np.vstack([Z, Z * Z, np.ones(len(block.y))])
            sums = sums + (block.counts * block.weights) @ powers.T
        self.totals = sums[:, -1]
        is_alike = len(sums) > 2 and self.totals.min() > self.totals.max() / 2
        self.has_costly_passes = bool(is_alike) and len(blocks) > _FEW_BLOCKS
        self.means, self.mean_squares = np.hsplit(sums[:, :-1] / sums[:, -1:], 2)
        self.probes = np.sum([_probe(block, random) for block in blocks], axis=0)

    def slopes(self, beta: Floats, fits: Ints) -> Floats:
        slopes = np.zeros(beta.shape)
        for block in self._blocks:
            eta, weights = block.predictors(beta), block.counts[fits] * block.weights
            slopes += block.column_sums(weighted_scores(self._family, block.y, eta, weights))
        return slopes / self.totals[fits, None]

    def hessians(self, beta: Floats, fits: Ints, *, is_shared: bool) -> Hessians:
        totals, first = self.totals[fits, None], self._blocks[0]
        if len(self._blocks) == 1 and is_wide(*first.Z.T.shape):
            weights = self._curvatures(first, beta) * first.counts[fits] / totals
            return RowHessians(0 * beta, self._rows, fits, weights)
        grams, middle = np.zeros((*beta.shape, beta.shape[1])), beta.mean(axis=0)
        for block in self._blocks:
            at = middle if is_shared and block.counts.shape[1] == 1 else beta
            grams += block.grams(self._curvatures(block, at), block.counts[fits])
        return MatrixHessians(0 * beta, grams / totals[:, :, None])

    def _curvatures(self, block: Block, beta: Floats) -> Floats:
        """A row that a fit does not train on may have none, and then gets zero."""
        eta = block.predictors(beta)
        curvatures = self._family.derivatives(block.y, eta, observed=True)[1] * block.weights
        return np.where((curvatures > 0) & (curvatures < np.inf), curvatures, 0)

    def deviance(self, beta: Floats) -> float:
        parts = (
            block.weights * self._family.deviance(block.y, block.predictors(beta))
            for block in self._blocks
        )
        return float(sum(np.nansum(part) for part in parts) / self.totals[0])


def weighted_scores(family: Family, y: Floats, eta: Floats, weights: Floats) -> Floats:
    """NaN where a row that has weight has no valid mean."""
    scores = family.score(y, eta)
    scores *= weights
    if family.is_bounded:
        return np.where(weights == 0, 0, np.where(family.is_valid(eta), scores, np.nan))
    return scores
