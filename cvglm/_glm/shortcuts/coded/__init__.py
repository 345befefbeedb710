"""Leave-one-out for a design whose largest factor is kept as codes.

Whitened, a row has ``r`` *common* coordinates and one of its *own* level. Leaving it out moves that
level much, and the rest of the rows little. So a fold is solved in those ``r + 1`` coordinates, and
every other level follows as the best one given them. docs/methods.md has the algebra.
"""

from cvglm._glm.shortcuts.coded import totals as totals  # which registers its sums for these fits
