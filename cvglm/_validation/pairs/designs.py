"""Divides the pairs into blocks, within each of which a formula learns the same."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._data.columns import as_factor
from cvglm._formula import Design, Expression
from cvglm._formula.functions.training import Learning, Training, quantile_places
from cvglm._glm.shortcuts.pairs.identical import representatives
from cvglm._splits.partition import Partition


@dataclass(frozen=True)
class Block:
    """Each of the rows ``first`` with each of the rows ``second``."""

    first: Ints
    second: Ints

    def training(self, n: int) -> Bools:
        """The rows that train for one of its pairs."""
        training = np.ones(n, dtype=bool)
        training[self.first[0]] = False
        training[self.second[np.argmax(self.second != self.first[0])]] = False
        return training


@dataclass(frozen=True)
class Learned:
    """The part of a design that changes with the training rows."""

    design: Design
    relearned: set[Expression]

    def block_count(self, block: Block) -> int:
        """About how many blocks ``divide`` gives."""
        classes = self._classes(block)
        return len(np.unique(classes[block.first])) * len(np.unique(classes[block.second]))

    def divide(self, block: Block) -> Iterator[Block]:
        """One quantile may depend on another, so each part is looked at again for itself."""
        classes = self._classes(block)
        firsts, seconds = _by_class(block.first, classes), _by_class(block.second, classes)
        if len(firsts) == len(seconds) == 1:
            yield block
            return
        for first in firsts:
            for second in seconds:
                yield from self.divide(Block(first, second))

    def _classes(self, block: Block) -> Ints:
        """(n,): rows of one class can take each other's place in a pair."""
        n = len(self.design.index)
        learning = max(expression.learning for expression in self.relearned)
        keys = set().union(*(expression.columns for expression in self.relearned))
        columns = [self.design.columns[key] for key in keys]
        if learning == Learning.QUANTILES:
            training = Training(block.training(n))
            for expression in self.relearned:
                expression.evaluate(self.design.columns, training)
            sides = [_sides(x, shares) for x, shares in training.requests if len(x) == n]
            return representatives([np.zeros(n), *sides])
        if learning <= Learning.VALUES and all(np.ndim(column) < 2 for column in columns):
            return representatives([np.zeros(n), *(as_factor(c).codes for c in columns)])
        return np.arange(n)


def _sides(x: Floats, probabilities: Floats) -> Ints:
    """Where each row lies among the few sorted values that may become the quantiles."""
    is_known = np.isfinite(x)
    ordered, places = np.sort(x[is_known]), []
    # A pair may take away two values, or fewer if one is not known. What then stands at some place
    # in the order depends only on which of them were at most the value there, or the next one.
    for taken in (1, 2):
        below, above, _ = quantile_places(max(len(ordered) - taken, 1), probabilities)
        places += [own.ravel() + shift for own in (below, above) for shift in range(taken)]
    cuts = np.unique(ordered.take(np.concatenate(places), mode="clip"))
    return np.where(is_known, np.searchsorted(cuts, x), -1)


def _by_class(rows: Ints, classes: Ints) -> list[Ints]:
    distinct, codes = np.unique(classes[rows], return_inverse=True)
    groups = Partition(codes, len(distinct))
    return [rows[groups.entries(code)] for code in range(len(distinct))]
