"""Totals for many splits that each have a dispersion of their own, from a few passes."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from cvglm._common.arrays import Floats, Ints

_NODES = chebyshev.chebpts1(6)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_LAST_TERM = 2e-8  # of a series for a log density; the terms left out are smaller still


def at_own_dispersions(
    function: Callable[[float, Ints], Floats], dispersions: Floats, among: Ints
) -> Floats:
    """For each of the splits ``among``, a smooth function at that split's own dispersion.

    ``function`` takes one dispersion for many splits, and costs a pass over the rows. So it is
    interpolated over the narrow range that they cover, which is halved until that is exact.
    """
    own, values = dispersions[among], np.empty(len(among))
    if len(distinct := np.unique(own)) <= len(_NODES):
        for dispersion in distinct:
            values[own == dispersion] = function(dispersion, among[own == dispersion])
        return values
    middle, radius = (distinct[-1] + distinct[0]) / 2, (distinct[-1] - distinct[0]) / 2
    series = _TO_SERIES @ np.array([function(middle + radius * node, among) for node in _NODES])
    if not np.abs(series[-1]).max() > _LAST_TERM:  # what is not finite is refused later
        return np.asarray(chebyshev.chebval((own - middle) / radius, series, tensor=False))
    for half in (own <= middle, own > middle):
        values[half] = at_own_dispersions(function, dispersions, among[half])
    return values
