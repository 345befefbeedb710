"""R's default random stream, and ``sample()`` on it without a Python loop over rows."""

from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arguments import is_number, one_of, whole_number
from cvglm._common.arrays import Bools, Ints
from cvglm._common.public import public
from cvglm._common.wording import show
from cvglm.exceptions import CVGLMError

_STATE_WORDS = 624
_LARGEST_INTEGER = 2**31 - 1
_TRIES_AT_ONCE = 16_384


def checked_seed(seed: Any) -> int:
    if is_number(seed) and abs(seed) <= _LARGEST_INTEGER and seed % 1 == 0:
        return int(seed)
    raise CVGLMError(
        f"seed must be a whole number within ±{_LARGEST_INTEGER}, as in R, not {show(seed)}."
    )


class RRandom:
    """The random stream that R has after ``set.seed(seed)``.

    Pass one as ``seed`` to several calls, and each draws its folds where the last left off, as
    the calls in an R script do.

    Parameters
    ----------
    seed : int
        R's seed.
    sample_kind : {"Rejection", "Rounding"}
        ``"Rounding"`` is the sampler of R before 3.6, which older books used.

    Examples
    --------
    R's ``set.seed(1); sample(10)``:

    >>> RRandom(1).sample(10).tolist()
    [9, 4, 7, 1, 2, 5, 3, 10, 6, 8]
    """

    def __init__(self, seed: int, sample_kind: str = "Rejection") -> None:
        self.seed = checked_seed(seed)
        self.sample_kind = one_of("sample_kind", sample_kind, ["Rejection", "Rounding"])
        # R fills the Mersenne Twister from a congruential generator, after 51 unused steps.
        multipliers = np.cumprod(
            np.full(51 + _STATE_WORDS, 69069, dtype=np.uint32), dtype=np.uint32
        )
        increments = np.cumsum(multipliers, dtype=np.uint32) - multipliers + np.uint32(1)
        key = (multipliers * np.uint32(self.seed % 2**32) + increments)[51:]
        self._generator = np.random.MT19937(0)
        self._generator.state = {
            "bit_generator": "MT19937",
            "state": {"key": key, "pos": _STATE_WORDS},
        }
        self._unread: Ints = np.empty(0, dtype=np.int64)

    def __repr__(self) -> str:
        return f"RRandom({self.seed}, sample_kind={self.sample_kind!r})"

    @public
    def sample(self, n: int, size: int | None = None, replace: bool = False) -> Ints:
        """R's ``sample(n, size, replace)``.

        Parameters
        ----------
        n : int
            The numbers are from 1 to ``n``, as in R.
        size : int, optional
            How many to draw. The default is ``n``.
        replace : bool
            Whether a number may be drawn again.

        Returns
        -------
        array of int
        """
        n, size = _checked_sizes(n, n if size is None else size)
        if replace:
            return self._slots(n, size, shrinks=False) + 1
        if _is_hashed(n, size):
            return self._first_distinct(n, size) + 1
        return _draw_from_urn(n, self._slots(n, size, shrinks=True)) + 1

    def unsampled(self, n: int, size: int) -> Ints:
        """What ``sample(n, size)`` leaves, in order: R's ``(1:n)[-sample(n, size)]``."""
        n, size = _checked_sizes(n, size)
        if _is_hashed(n, size):
            return np.delete(np.arange(1, n + 1), self._first_distinct(n, size))
        return np.sort(_left_in_urn(n, self._slots(n, size, shrinks=True))).astype(int) + 1

    def _slots(self, n: int, size: int, *, shrinks: bool) -> Ints:
        """Draw ``i`` is uniform below ``n``, or below ``n - i`` if the urn shrinks."""
        if n < (size if shrinks else min(size, 1)):
            raise CVGLMError(f"Cannot draw {size} {'distinct ' * shrinks}numbers from {n}.")
        if self.sample_kind == "Rejection":
            return self._slots_by_rejection(n, size, shrinks=shrinks)
        slots = self._peek(size) * 2.0**-32 * (np.arange(n, n - size, -1) if shrinks else n)
        self._unread = self._unread[size:]
        return slots.astype(np.int64)

    def _first_distinct(self, n: int, size: int) -> Ints:
        """Draw with replacement, passing over the numbers that have come before."""
        drawn = np.empty(0, dtype=np.int64)
        while len(drawn) < size:
            drawn = pd.unique(np.append(drawn, self._slots(n, size - len(drawn), shrinks=False)))
        return drawn

    def _peek(self, count: int) -> Ints:
        if count > len(self._unread):
            fresh = self._generator.random_raw(count - len(self._unread)).view(np.int64)
            self._unread = np.concatenate([self._unread, fresh])
        return self._unread[:count]

    def _slots_by_rejection(self, n: int, size: int, *, shrinks: bool) -> Ints:
        """Each draw is just enough random bits, tried again until they fall below its limit."""
        slots = np.empty(size, dtype=np.int64)
        done = 0
        while done < size:
            limit = n - done * shrinks
            bits = (limit - 1).bit_length()
            # As the urn shrinks past a power of two, the draws take one bit fewer.
            wanted = min(size - done, limit - (1 << bits) // 2 if shrinks else size)
            width = bits // 16 + 1  # each word gives its top 16 bits
            tries = min(2 * wanted + 8, _TRIES_AT_ONCE)
            words = self._peek(tries * width)
            values = words[::width] >> 16
            for column in range(1, width):
                values <<= 16
                values |= words[column::width] >> 16
            values &= (1 << bits) - 1
            taken = (_passes(values, limit) if shrinks else values < limit).nonzero()[0][:wanted]
            slots[done : done + len(taken)] = values[taken]
            done += len(taken)
            self._unread = self._unread[(taken[-1] + 1 if len(taken) else tries) * width :]
        return slots


def _checked_sizes(n: Any, size: Any) -> tuple[int, int]:
    n, size = whole_number("n", n, 0), whole_number("size", size, 0)
    if max(n, size) > _LARGEST_INTEGER:
        raise CVGLMError(f"n and size can be at most {_LARGEST_INTEGER:,}.")
    return n, size


def _is_hashed(n: int, size: int) -> bool:
    """Whether R draws with replacement and discards repeats, to save building a huge urn."""
    return n > 10_000_000 and size <= n / 2


def _passes(values: Ints, limit: int) -> Bools:
    """Which tries fall below a limit that drops by one with each try that does."""
    passed = values < limit - len(values)  # these pass whatever came before them
    unsure = np.flatnonzero((values < limit) ^ passed)
    room = limit - values[unsure] - passed.cumsum(dtype=np.int32)[unsure]
    # Whether an unsure try passes depends on the unsure ones before it: iterate to agreement.
    guess = room > 0
    while ((again := room > guess.cumsum() - guess) != guess).any():
        guess = again
    passed[unsure] = guess
    return passed


def _left_in_urn(n: int, slots: Ints) -> Ints:
    """The items that remain after the draws of ``_draw_from_urn``."""
    # A slot's last item came from the end of the urn, where it may have come from further out.
    source = np.arange(n, dtype=np.int32)
    source[slots] = np.arange(n - 1, n - 1 - len(slots), -1, dtype=np.int32)
    items = source[: n - len(slots)]
    while not np.array_equal(earlier := source.take(items), items):
        items = earlier
    return items


def _draw_from_urn(n: int, slots: Ints) -> Ints:
    """The items drawn when draw ``i`` empties ``slots[i]`` and the last item moves into it."""
    size = len(slots)
    keys = np.sort((slots << 32) | np.arange(size))
    slot, draw = keys >> 32, keys & 0xFFFFFFFF
    repeats = np.flatnonzero(slot[1:] == slot[:-1])
    # The item that draw i moves is the one put last in slot n - 1 - i, by an earlier draw or none.
    is_final = slot >= n - size
    is_final[repeats] = False
    origin = np.arange(size)
    origin[n - 1 - slot[is_final]] = draw[is_final]
    needed = origin[draw[repeats]]
    moving = np.arange(len(needed))
    while len(moving):
        earlier = origin[needed[moving]]
        changed = earlier != needed[moving]
        moving = moving[changed]
        needed[moving] = earlier[changed]
    items = slots.copy()
    items[draw[repeats + 1]] = n - 1 - needed
    return items
