"""R's default random stream, and ``sample()`` on it without a Python loop over rows."""

from typing import Any

import numpy as np

from cvglm._common.arguments import is_number, one_of
from cvglm._common.arrays import Ints
from cvglm._common.wording import show
from cvglm.exceptions import CVGLMError

_STATE_WORDS = 624
_LARGEST_SEED = 2**31 - 1


def checked_seed(seed: Any) -> int:
    if is_number(seed) and abs(seed) <= _LARGEST_SEED and seed % 1 == 0:
        return int(seed)
    raise CVGLMError(
        f"seed must be a whole number within ±{_LARGEST_SEED}, as in R, not {show(seed)}."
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

    def sample(self, n: int, size: int | None = None) -> Ints:
        """R's ``sample(n, size)``: distinct numbers from 1 to ``n``, all of them by default."""
        size = n if size is None else size
        if not 0 <= size <= n:
            raise CVGLMError(f"Cannot draw {size} distinct numbers from {n}.")
        if self.sample_kind == "Rounding":
            slots = (self._peek(size) * 2.0**-32 * np.arange(n, n - size, -1)).astype(np.int64)
            self._unread = self._unread[size:]
        else:
            slots = self._slots_by_rejection(n, size)
        return _draw_from_urn(n, slots) + 1

    def _peek(self, count: int) -> Ints:
        if count > len(self._unread):
            fresh = self._generator.random_raw(count - len(self._unread)).view(np.int64)
            self._unread = np.concatenate([self._unread, fresh])
        return self._unread[:count]

    def _slots_by_rejection(self, n: int, size: int) -> Ints:
        """Draw ``i`` is uniform below ``n - i``: random bits, tried until they fall below it."""
        slots = np.empty(size, dtype=np.int64)
        done = 0
        while done < size:
            left = n - done
            bits = (left - 1).bit_length()
            wanted = min(size - done, left - (1 << bits) // 2)  # until the bit count changes
            width = bits // 16 + 1  # each word gives its top 16 bits
            tries = min(2 * wanted + 8, 8192)
            halves = (self._peek(tries * width) >> 16).reshape(tries, width)
            values = halves[:, 0]
            for column in range(1, width):
                values = (values << 16) | halves[:, column]
            values = values & ((1 << bits) - 1)
            # Whether a try passes depends on how many passed before it: iterate to agreement.
            passed = values < left
            while ((again := values < left - passed.cumsum() + passed) != passed).any():
                passed = again
            taken = np.flatnonzero(passed)[:wanted]
            slots[done : done + len(taken)] = values[taken]
            done += len(taken)
            self._unread = self._unread[(taken[-1] + 1 if len(taken) else tries) * width :]
        return slots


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
