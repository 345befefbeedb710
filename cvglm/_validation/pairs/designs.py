"""Divides the pairs into blocks, within each of which a formula learns the same."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.workers import Stage, Workers
from cvglm._data.columns import as_factor
from cvglm._formula import Design, Expression
from cvglm._formula.functions.training import Learning, Training, quantile_places
from cvglm._glm.shortcuts.identical import representatives
from cvglm._glm.shortcuts.pairs.tally import all_pairs
from cvglm._procedures.plain import work_of_fits

_FITS_PER_FIRST_ROW = 5  # in ``_classes_by_order``, each costs about this many single fits


@dataclass(frozen=True)
class Block:
    """Each of the rows ``first`` with each of the rows ``second``."""

    first: Ints
    second: Ints

    def training(self, n: int) -> Bools:
        """The rows that train for one of its pairs."""
        training = np.ones(n, dtype=bool)
        # A row that is on both sides makes no pair with itself.
        pairs = all_pairs(self.first[:2], self.second[:2])
        training[pairs[np.argmax(pairs[:, 0] != pairs[:, 1])]] = False
        return training


class Learned:
    """The part of a design that changes with the training rows.

    Rows of one *class* can take each other's place in a pair, and the same is learned.
    """

    def __init__(
        self, design: Design, relearned: set[Expression], everything: Block, workers: Workers
    ) -> None:
        self._design, self.expressions = design, relearned
        self._by_quantiles = [e for e in relearned if _asks_only_quantiles(design, e)]
        self._classes = {
            expression: _classes_by_order(design, expression, everything, workers)
            if _consults_order_once(design, expression)
            else (_equal_rows(design, expression),) * 2
            for expression in relearned.difference(self._by_quantiles)
        }

    def only(self, expression: Expression) -> "Learned":
        """The same for one of the expressions."""
        own = copy(self)
        own.expressions = {expression}
        own._by_quantiles = [e for e in self._by_quantiles if e is expression]
        own._classes = {e: classes for e, classes in self._classes.items() if e is expression}
        return own

    def block_count(self, block: Block) -> int:
        """About how many blocks ``divide`` gives."""
        firsts, seconds = self._parts(block)
        return len(firsts) * len(seconds)

    def divide(self, block: Block) -> Iterator[Block]:
        """One quantile may depend on another, so each part is looked at again for itself."""
        firsts, seconds = self._parts(block)
        if len(firsts) == len(seconds) == 1:
            yield block
            return
        for first in firsts:
            for second in seconds:
                part = Block(first, second)
                yield from self.divide(part) if self._by_quantiles else [part]

    def _parts(self, block: Block) -> tuple[list[Ints], list[Ints]]:
        """The block's first rows and its second rows, by class."""
        n = len(self._design.index)
        training = Training(block.training(n))
        for expression in self._by_quantiles:
            expression.evaluate(self._design.columns, training)
        sides = [_sides(x, shares) for x, shares in training.requests if len(x) == n]
        return (
            _by_class(block.first, sides + [first for first, _ in self._classes.values()]),
            _by_class(block.second, sides + [second for _, second in self._classes.values()]),
        )


def _equal_rows(design: Design, expression: Expression) -> Ints:
    """(n,): classes of rows with the same values, unless even their order may matter."""
    n, columns = len(design.index), [design.columns[key] for key in expression.columns]
    if expression.learning == Learning.OPAQUE or any(np.ndim(own) > 1 for own in columns):
        return np.arange(n)
    return representatives([np.zeros(n), *(as_factor(column).codes for column in columns)])


def _asks_only_quantiles(design: Design, expression: Expression) -> bool:
    if expression.learning != Learning.CHAINED:
        return expression.learning == Learning.QUANTILES
    expression.evaluate(design.columns, training := Training())
    return not training.alike


def _consults_order_once(design: Design, expression: Expression) -> bool:
    """Whether it learns just once, from sorted values, as ``rcs(x)`` does."""
    if expression.learning != Learning.ORDER:
        return False
    expression.evaluate(design.columns, training := Training())
    return len(training.alike) == 1 and not training.requests


class _OneRowGone(Training):
    """Hears which of the remaining rows would teach the same if one of them went too."""

    classes: Ints

    def in_order(self, x: Floats, alike: Callable[[Floats], Ints]) -> Floats:
        assert self.rows is not None
        self.classes = alike(np.where(self.rows, x, np.nan))
        return super().in_order(x, alike)


def _classes_by_order(
    design: Design, expression: Expression, block: Block, workers: Workers
) -> tuple[Ints, Ints]:
    """(n,) each: the classes of the first rows and of the second rows.

    Such a function says only which single rows are alike. So it is asked once for each first row,
    and two of those are alike if they lead to the same values beside every second row.
    """
    n, equal = len(design.index), _equal_rows(design, expression)
    groups = _by_class(block.first, [equal])
    fits = _FITS_PER_FIRST_ROW * len(groups)
    workers.expect(Stage.BATCHES, fits, n, work_of_fits(fits, n))
    firsts, seconds = np.zeros((2, n), dtype=int)
    numbers = dict[bytes, int]()

    def numbered(value: object) -> int:
        return numbers.setdefault(hashlib.sha256(pickle.dumps(value)).digest(), len(numbers))

    for group in groups:
        expression.evaluate(design.columns, one_gone := _OneRowGone(np.arange(n) != group[0]))
        classes, learned = one_gone.classes.copy(), np.zeros(n, dtype=int)
        # A row may be on both sides. Beside its equals, it teaches what they teach beside it.
        classes[group[0]] = classes[group[-1]]
        for alike in _by_class(block.second, [classes]):
            training = Training(Block(group, alike).training(n))
            learned[alike] = numbered(expression.evaluate(design.columns, training))
        known = len(numbers)
        firsts[group] = numbered(learned)
        if len(numbers) > known:
            seconds = representatives([seconds, learned])
    return firsts, seconds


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


def _by_class(rows: Ints, classes: list[Ints]) -> list[Ints]:
    """The sets of these rows that agree in every one of ``classes``."""
    joint = representatives([np.zeros(len(rows)), *(own[rows] for own in classes)])
    order = np.argsort(joint, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(joint[order])) + 1)
