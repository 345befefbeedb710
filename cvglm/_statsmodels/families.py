"""The statsmodels family that reports on one of our fits."""

from typing import Any

import numpy as np
from scipy import special
from statsmodels.genmod import families

from cvglm._common.arrays import Floats
from cvglm._families import Family, as_statsmodels
from cvglm._families.variances import Power


class Binomial(families.Binomial):  # type: ignore[misc]
    """The binomial family for proportions whose ``var_weights`` count their trials.

    statsmodels takes each proportion for a single trial, which gives the right coefficients but
    not the right log likelihood.
    """

    def __init__(self, link: Any, trials: Floats) -> None:
        super().__init__(link, check_link=False)
        self.trials = trials

    def loglike_obs(
        self, endog: Floats, mu: Floats, var_weights: Any = 1, scale: Any = 1
    ) -> Floats:
        successes = endog * self.trials
        log_choose = -np.log1p(self.trials) - special.betaln(
            successes + 1, self.trials - successes + 1
        )
        log_choose[(endog == 0) | (endog == 1)] = 0  # exactly
        per_trial = special.xlogy(endog, mu) + special.xlog1py(1 - endog, -mu)
        return var_weights * (per_trial + log_choose / self.trials)


def reporting_family(family: Family, trials: Floats) -> Any:
    """``trials`` has the number of trials of each row, if the family is a binomial."""
    theirs = as_statsmodels(family)
    if family.is_binomial:
        theirs = Binomial(theirs.link, trials)
    # Our solver keeps the means valid under any link, so statsmodels has nothing to warn about.
    theirs.safe_links = [type(theirs.link)]
    return theirs


def is_quasi(family: Family) -> bool:
    """Whether the family has a free dispersion, and no likelihood to go with it.

    A Tweedie of power one is the quasi-Poisson.
    """
    is_poisson_like = family.name.startswith("tweedie") and family.variance == Power(1)
    return family.name.startswith("quasi") or is_poisson_like
