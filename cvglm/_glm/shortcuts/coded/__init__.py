"""Shortcuts for a design whose largest factor is kept as codes. docs/methods.md has the algebra.

Whitened, a row has ``r`` *common* coordinates, and one for its *own* level out of ``L``. Leaving it
out moves that level much, and the other rows little. So a one-row fold is solved in those ``r + 1``
coordinates, and every other level *follows*: it takes the value that is best given them.
"""

from cvglm._glm.shortcuts.coded import crossings, totals

__all__ = ["crossings", "totals"]  # which register their sums for these fits
