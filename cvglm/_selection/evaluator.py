"""What a search asks about subsets, and how it chooses among them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._selection.criteria import TIE, Score
from cvglm._selection.training_sets import TrainingSets

_MANY_TIES = 20  # so many sets seldom tie by chance, so the two subsets may be one model


@dataclass
class Deviances:
    """Of ``B`` subsets on ``m`` training sets. They are infinite where they were not asked for."""

    subsets: Bools  # (B, T)
    low: Floats  # (B, m), as are the next two
    high: Floats
    ranks: Ints
    # (B, T): dropping a term adds at least this to ``low`` on every set, and takes all its columns
    # from the rank. It is minus infinity where that is not known, as with aliased columns.
    rises: Floats
    estimated_rises: Floats  # (B, T): about what it adds on all rows, or NaN
    starts: Floats  # (B, any): for the evaluator's own use, when it fits similar subsets

    @classmethod
    def unknown(cls, subsets: Bools, count: int) -> "Deviances":
        shape = (len(subsets), count)
        return cls(
            subsets,
            np.full(shape, np.inf),
            np.full(shape, np.inf),
            np.zeros(shape, dtype=np.int32),
            np.full(subsets.shape, -np.inf),
            np.full(subsets.shape, np.nan),
            np.empty((len(subsets), 0)),
        )

    @classmethod
    def joined(cls, parts: "list[Deviances]") -> "Deviances":
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.subsets)

    def __getitem__(self, places: Ints | Bools | slice) -> "Deviances":
        return Deviances(*(values[places] for values in vars(self).values()))


class Evaluator(ABC):
    """Fits subsets of one model's terms. ``places`` are among its training sets."""

    sets: TrainingSets
    widths: Ints  # (T,): the most that each term adds to the rank

    @abstractmethod
    def deviances(self, subsets: Bools, wanted: Bools, near: Deviances | None = None) -> Deviances:
        """On the ``wanted`` sets, which are (B, m). ``near`` has subsets much like these."""

    @abstractmethod
    def exact(self, subsets: Bools, places: Ints) -> tuple[Floats, Ints]:
        """The deviance and the rank of each subset, on the set beside it."""

    @abstractmethod
    def dispersions(self, subset: Bools, places: Ints) -> Floats:
        """Pearson's estimate on each of these sets."""

    @abstractmethod
    def rank(self, subset: Bools) -> int:
        """On all rows."""

    def gains(self, models: Deviances, addable: Bools, wanted: Bools) -> Floats:
        """(B, T): the most that adding a term takes from ``low`` on the wanted sets.

        Where it is finite, the term adds all its columns to the rank.
        """
        return np.full(addable.shape, np.inf)


def least(evaluator: Evaluator, known: Deviances, choices: Ints, score: Score) -> Ints:
    """(m,): for each set, the first of its choices that has the least score.

    ``choices`` is (C, m), with places in ``known`` or -1 for none. Intervals in ``known`` are
    narrowed where they leave the answer open.
    """
    sets = np.arange(choices.shape[1])

    def scores(deviances: Floats) -> Floats:
        own = score(deviances[choices, sets], known.ranks[choices, sets])
        return np.where(choices >= 0, own, np.inf)

    low, high = scores(known.low), scores(known.high)
    contends = (low <= high.min(axis=0) + TIE) & (choices >= 0)
    if (contends.sum(axis=0) > 1).any():
        _pass_over_repeats(evaluator, known, choices, contends)
        rows, places = np.nonzero(contends & (contends.sum(axis=0) > 1) & (high - low > TIE / 10))
        if len(rows):
            own = choices[rows, places]
            deviances, known.ranks[own, places] = evaluator.exact(known.subsets[own], places)
            known.low[own, places] = known.high[own, places] = deviances
            high = scores(known.high)
        contends &= high <= np.where(contends, high, np.inf).min(axis=0) + TIE
    return choices[contends.argmax(axis=0), sets]


def _pass_over_repeats(
    evaluator: Evaluator, known: Deviances, choices: Ints, contends: Bools
) -> None:
    """Clear the contenders that span the same space as an earlier one, as with a copied column.

    They tie on every set, and to show that by exact fits would take quadratic time.
    """
    if np.count_nonzero(contends) < choices.shape[1] + _MANY_TIES:
        return
    first = choices[contends.argmax(axis=0), np.arange(choices.shape[1])]
    rows, places = np.nonzero(contends & (choices != first))
    pairs = first[places] * len(known) + choices[rows, places]
    distinct, counts = np.unique(pairs, return_counts=True)
    for pair in distinct[counts >= _MANY_TIES]:
        one, other = known.subsets[list(divmod(pair, len(known)))]
        if evaluator.rank(one | other) == evaluator.rank(one) == evaluator.rank(other):
            contends[rows[pairs == pair], places[pairs == pair]] = False
