"""Orders most pairs without looking at them, by sorting the rows' one-step predictors.

A pair's estimated gap is the difference between those predictors, plus a small cross term. So a row
outranks all rows below some *window* and none above it, and only the pairs inside are worked out.
A window must allow for the largest row that it may hold, so rows are sorted in *strata* of about
equal influence.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvglm._common.arrays import TILE, Floats, Ints, chunks
from cvglm._glm.shortcuts.pairs.bound import Influence, Sizes
from cvglm._glm.shortcuts.pairs.order import TIE
from cvglm._glm.shortcuts.pairs.tally import NO_PAIRS, Tally
from cvglm._glm.shortcuts.taylor import RANGE

_STRATUM_RATIO = 1.5  # between the sizes of the rows in one stratum and in the next
_MOST_STRATA = 16
_PAIRS_PER_TILE = TILE // 8  # that lie in no row's own window: as costly as a tile's overhead


@dataclass(frozen=True)
class Stratum:
    influence: Influence
    rows: Ints  # by rising key
    keys: Floats  # each row's predictor after one step without it

    @cached_property
    def sizes(self) -> Sizes:
        return self.influence.sizes.at(self.rows)

    @cached_property
    def largest(self) -> Sizes:
        return self.sizes.largest()

    @cached_property
    def as_first(self) -> Floats:
        """(rows, 2p + 2): times another stratum's ``as_second``, the pairs' estimated gaps."""
        Z, steps = self.influence.anchor.Z.take(self.rows, axis=1), self.influence.steps[self.rows]
        return np.vstack([self.keys, np.ones_like(steps), Z * steps, Z]).T

    @cached_property
    def as_second(self) -> Floats:
        Z, steps = self.influence.anchor.Z.take(self.rows, axis=1), self.influence.steps[self.rows]
        return np.vstack([np.ones_like(steps), -self.keys, Z, Z * -steps])


def stratify(influence: Influence, predictors: Floats, rows: Ints) -> list[Stratum]:
    """These rows in strata, from the least influential."""
    keys = predictors[rows] - influence.steps[rows] * influence.sizes.norm[rows] ** 2
    order = np.argsort(keys)
    rows, keys = rows[order], keys[order]
    sizes, ratios = influence.sizes, np.ones(len(rows))
    for size in (sizes.norm[rows], sizes.length[rows], np.sqrt(sizes.move[rows])):
        sample = np.sort(size[:: len(rows) // 1000 + 1])
        usual = sample[3 * len(sample) // 4 :][:1]
        ratios = np.fmax(ratios, size / usual)
    levels = np.minimum(np.log(ratios) // np.log(_STRATUM_RATIO), _MOST_STRATA)
    levels = np.nan_to_num(levels, nan=_MOST_STRATA).astype(int)
    members = (levels == level for level in np.flatnonzero(np.bincount(levels)))
    return [Stratum(influence, rows[own], keys[own]) for own in members]


def without_rows(strata: list[Stratum], rows: Ints) -> list[Stratum]:
    if not len(rows):
        return strata
    kept = ((stratum, ~np.isin(stratum.rows, rows)) for stratum in strata)
    return [Stratum(s.influence, s.rows[own], s.keys[own]) for s, own in kept if own.any()]


class _Windows(NamedTuple):
    """For each row of one stratum, among the rows of another."""

    start: Ints
    stop: Ints
    error: Floats  # the most by which an estimated gap can be off
    doubtful: Floats  # about how many pairs will need a pass over the rows


def _windows(one: Stratum, other: Stratum) -> _Windows:
    own, largest = one.sizes, other.largest
    ball = one.influence.ball(own, largest)
    is_proved = np.isfinite(ball.radius)
    error = np.where(is_proved, (own.norm + largest.norm) * ball.radius + TIE, np.inf)
    width = own.length * largest.norm + own.norm * largest.length + error
    start = other.keys.searchsorted(one.keys - width, side="left")
    stop = other.keys.searchsorted(one.keys + width, side="right")
    # The quadratic term will shrink the error by about the share of the range that is used.
    share = np.where(is_proved, error / width * ball.move / RANGE, 1.0)
    return _Windows(start, stop, error, share * (stop - start))


def doubtful_counts(strata: list[Stratum], others: list[Stratum]) -> Floats:
    """(n,): about how many of each row's pairs with the ``others`` no bound will settle."""
    counts = np.zeros(len(strata[0].influence.steps))
    for one in strata:
        counts[one.rows] = sum(_windows(one, other).doubtful for other in others)
    return counts


def sweep(first: Stratum, second: Stratum, patterns: Ints, tally: Tally) -> Ints:
    """Add to the tally the pairs that the bound settles, and return the rest, (count, 2).

    Rows that have the same one of ``patterns`` are tied by every fit.
    """
    windows = _windows(first, second)
    successes, failures = tally.successes[first.rows], tally.failures[second.rows]
    own_patterns, other_patterns = patterns[first.rows], patterns[second.rows]
    # A tile is some consecutive rows of the first stratum, with the union of their windows.
    height = int(np.sqrt(_PAIRS_PER_TILE * len(successes) / len(failures))) + 1
    tops = np.arange(0, len(successes), height)
    starts = np.minimum.reduceat(windows.start, tops)
    stops = np.maximum.reduceat(windows.stop, tops)

    failures_before = np.append(0, failures.cumsum())
    outside = failures_before[starts] - (failures_before[-1] - failures_before[stops])
    as_success = np.repeat(outside, height)[: len(successes)]
    by_tile = np.add.reduceat(successes, tops)
    above = np.bincount(starts, by_tile, len(failures) + 1)[::-1].cumsum()[::-1]
    as_failure = above[1:] - np.bincount(stops, by_tile, len(failures) + 1).cumsum()[:-1]

    unsettled = [NO_PAIRS]
    for top, start, stop in zip(tops.tolist(), starts.tolist(), stops.tolist(), strict=True):
        tile = slice(top, top + height)
        if start == stop or _are_all_equal(own_patterns[tile], other_patterns[start:stop]):
            continue
        error = windows.error[tile].max()
        for part in chunks(stop - start, max(64, TILE // height)):
            span = slice(start + part.start, start + part.stop)
            gaps = first.as_first[tile] @ second.as_second[:, span]
            signs = (gaps > error).view(np.int8) - (gaps < -error).view(np.int8)
            np.copyto(gaps, signs)
            as_success[tile] += gaps @ failures[span]
            as_failure[span] += successes[tile] @ gaps
            if len(places := np.flatnonzero(signs == 0)):
                i, j = np.divmod(places, signs.shape[1])
                pairs = np.column_stack([first.rows[tile][i], second.rows[span][j]])
                unsettled.append(pairs[own_patterns[tile][i] != other_patterns[span][j]])
    tally.as_success[first.rows] += as_success
    tally.as_failure[second.rows] += as_failure
    return np.concatenate(unsettled)


def _are_all_equal(one: Ints, other: Ints) -> bool:
    return bool(one[0] == other[0] and (one == one[0]).all() and (other == one[0]).all())
