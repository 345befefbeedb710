"""Bounds on each training set's deviance, from one subset's fit on all rows.

Take half the deviance along a line from that fit, in whitened coordinates. Its slope is at most the
length ``g`` of the set's gradient, and its curvature starts at 1. Each row's curvature changes no
faster than exponentially, so by Jensen's inequality the sum stays above ``exp(-L t)`` at distance
``t``. Integrating twice gives a floor under the deviance, and one Newton step gives a ceiling. For
a linear model ``L`` is zero, and the two meet.

Reference: Bach (2010), "Self-concordant analysis for logistic regression", Electronic Journal of
Statistics 4.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvglm._common.arrays import Bools, Floats
from cvglm._families import links
from cvglm._glm.shortcuts.downdate import LEAST_EIGENVALUE
from cvglm._selection.columns import TermColumns
from cvglm._selection.newton import MOST_INFLATION, Rows, SubsetFits, whitenings
from cvglm._selection.training_sets import TrainingSets

# The floor has a minimum only if g L is below 1. At this value the minimum is within 2.6 g.
_STEEPEST, _FURTHEST = 0.9, 2.6
_SLOW_ENOUGH = 0.4  # if no row's curvature changes faster, their average is not worth finding
_ROUNDING = 1e-12  # of a deviance, relative, for each unit of variance inflation


@dataclass(frozen=True)
class Bounds:
    """For ``B`` fits and ``m`` sets. Lengths are in the metric of each set's own Hessian."""

    rows: Rows
    fits: SubsetFits
    sets: TrainingSets

    @cached_property
    def _rates(self) -> tuple[Floats | float, Floats | None]:
        """How fast the log of each row's curvature can change, and over what move, if not any."""
        family, eta = self.rows.family, self.fits.eta
        if family.link == (links.Logit() if family.is_binomial else links.Log()):
            return 1.0, None
        # Elsewhere it is measured. The steeper chord bounds a concave or a convex function.
        moves = np.abs(family.linear_range(eta)) * np.ones_like(eta) / (1 + family.is_bounded)
        below, at, above = (
            family.derivatives(self.rows.y, eta + sign * moves, observed=True)[1]
            for sign in (-1, 0, 1)
        )
        changes = np.maximum(np.abs(np.log(below / at)), np.abs(np.log(above / at)))
        return np.where((below == 0) & (above == 0), 0, changes / moves), moves

    @cached_property
    def _radius(self) -> Floats | float:
        """(B, 1): the longest step over which the rates hold."""
        if self.rows.family.is_linear or (moves := self._rates[1]) is None:
            return np.inf
        return (moves / np.sqrt(self.fits.squared_norms)).min(axis=1, keepdims=True)

    @cached_property
    def _drift(self) -> tuple[Floats | float, Floats | float]:
        """``L`` on all rows, and the fastest change in any row's log curvature. Both are (B, 1)."""
        if self.rows.family.is_linear:
            return 0.0, 0.0
        fits = self.fits
        speeds = self._rates[0] * np.sqrt(fits.squared_norms)
        fastest = speeds.max(axis=1, keepdims=True)
        if fastest.max() < _SLOW_ENOUGH:
            return fastest, fastest
        weighted = fits.Z * np.sqrt(speeds * fits.curvature)[:, None]
        row_sums = np.abs(weighted @ weighted.swapaxes(1, 2)).sum(axis=2)  # Gershgorin's bound
        return np.minimum(row_sums.max(axis=1, keepdims=True), fastest), fastest

    def _remaining(self, squared_norms: Floats) -> Floats:
        """(B, m): one less the left-out leverages, which bounds the Hessian's least eigenvalue."""
        return 1 - self.sets.left_out_sums(self.fits.curvature * squared_norms)

    @cached_property
    def _gradients(self) -> tuple[Floats, Floats, Floats]:
        """The least and the most that each set's gradient can be long, and ``_remaining``."""
        fits, sets, own = self.fits, self.sets, self.fits.step_length[:, None]
        if sets.splits is None:
            return own, own, np.ones_like(own)
        remaining = self._remaining(fits.squared_norms)
        if sets.leave_out_one_row:  # the gradient is along the very direction that the row weakens
            least = np.sqrt(sets.left_out_sums(fits.score**2 * fits.squared_norms) / remaining)
            most = least
        else:
            least = np.linalg.norm(sets.left_out_sums(fits.Z * fits.score[:, None]), axis=1)
            most = least / np.sqrt(remaining)
        own = own / np.sqrt(remaining)
        return np.maximum(least - own, 0), most + own, remaining

    @cached_property
    def _rounding(self) -> Floats:
        rows, fits = self.rows, self.fits
        size = rows.weights @ rows.y**2 if rows.family.is_linear else fits.deviances.sum(axis=1)
        return (_ROUNDING * fits.inflation * size)[:, None]

    @cached_property
    def intervals(self) -> tuple[Floats, Floats]:
        """(B, m): around each set's least deviance. The low end is not finite if there is none."""
        least, most, remaining = self._gradients
        (drift, speed), root = self._drift, np.sqrt(remaining)
        drift = drift / (remaining * root)
        at_fit, gain = self.sets.sums(self.fits.deviances), least**2
        if not self.rows.family.is_linear:
            gain *= np.fmax(1 - drift * least * np.exp(speed * least / root) / 3, 0)
        low = at_fit - _most_gain(most, most * drift) - self._rounding
        is_sound = (remaining > LEAST_EIGENVALUE) & (self.fits.inflation < MOST_INFLATION)[:, None]
        is_sound &= _FURTHEST * most <= self._radius * root
        return np.where(is_sound, low, np.nan), at_fit - gain + self._rounding

    def wald_statistics(self, terms: TermColumns) -> Floats:
        """(B, T): the squared distance from each fit to the models without each term."""
        fits, p = self.fits, len(terms.term_of_column)
        each = np.arange(len(fits.beta))[:, None]
        by_column = np.zeros((len(each), p + 1))
        variances = np.einsum("bij,bij->bj", fits.whitening, fits.whitening)
        by_column[each, fits.places] = fits.beta**2 / variances
        statistics = by_column[:, terms.first_columns] * (terms.widths > 0)
        for term, columns in terms.wide_terms:
            found = np.nonzero((fits.places >= columns.start) & (fits.places < columns.stop))
            having, own = (places.reshape(-1, terms.widths[term]) for places in found)
            if len(having):
                roots = fits.whitening[having, :, own]
                whitening = whitenings(roots @ roots.swapaxes(1, 2))[0]
                distances = whitening @ fits.beta[having, own][:, :, None]
                statistics[having[:, 0], term] = (distances**2).sum(axis=(1, 2))
        return statistics

    def rises(self, wald_statistics: Floats, wanted: Bools) -> Floats:
        """(B, T): as in ``Deviances``, from the floor at the nearest model without the term."""
        _, most, remaining = self._gradients
        slope = np.where(wanted, most, 0).max(axis=1, keepdims=True)
        root = np.sqrt(np.where(wanted, remaining, 1).min(axis=1, keepdims=True))
        distances = root * np.minimum(np.sqrt(wald_statistics), self._radius)
        # This is below 2 (exp(-x) + x - 1) / x**2 at x = L t, and does not cancel.
        bending = 1 / (1 + self._drift[0] / root**3 * distances / 2)
        rises = slope**2 - 2 * slope * distances + distances**2 * bending
        rises *= 1 - _ROUNDING * self.fits.inflation[:, None]
        # The search may narrow an interval, and so raise the low end that the rise is added to.
        rises -= np.where(wanted, self.intervals[1] - self.intervals[0], 0).max(axis=1)[:, None]
        return np.where(distances > slope, np.maximum(rises, 0), 0)

    def gains(self, terms: TermColumns, addable: Bools, wanted: Bools) -> Floats:
        """(B, T): as in ``Evaluator.gains``, from each term's score statistic."""
        fits, sets = self.fits, self.sets
        residuals, is_sound = self._added_coordinates(terms, addable)
        membership = terms.term_of_column == np.arange(terms.term_count)[:, None]
        statistics = (residuals @ fits.score[:, :, None])[:, :, 0] ** 2 @ membership.T
        squares = np.square(residuals, out=residuals)
        for _, columns in terms.wide_terms:
            squares[:, columns.start] = squares[:, columns].sum(axis=1)
        # One bound on each row's length serves all the terms.
        squared_norms = fits.squared_norms + squares.max(axis=1)
        remaining = np.where(wanted, self._remaining(squared_norms), 1).min(axis=1, keepdims=True)
        left_out = sets.left_out_sums(np.abs(fits.score) * np.sqrt(squared_norms))
        own = np.sqrt(statistics)
        slopes = own + (fits.step_length + np.where(wanted, left_out, 0).max(axis=1))[:, None]
        steepness: Floats | float = 0.0
        if not self.rows.family.is_linear:
            # Here the direction of Newton's step is known. By duality the floor then needs only
            # the largest change that the step makes to any row's log curvature.
            rates, moves = self._rates
            rates = rates if moves is None else np.maximum(rates, _STEEPEST * _FURTHEST / moves)
            squares *= np.square(rates * np.ones_like(fits.eta))[:, None]
            along_term = np.sqrt(squares.max(axis=2))[:, terms.first_columns]
            along_any = (rates * np.sqrt(squared_norms)).max(axis=1, keepdims=True)
            steepness = own * along_term + (slopes / remaining - own) * along_any
        gains = _most_gain(slopes / np.sqrt(remaining), steepness)
        is_sound &= (remaining > LEAST_EIGENVALUE) & (fits.inflation < MOST_INFLATION)[:, None]
        gains = gains * (1 + _ROUNDING * MOST_INFLATION) + self._rounding
        return np.where(is_sound & np.isfinite(gains), gains, np.inf)

    def _added_coordinates(self, terms: TermColumns, addable: Bools) -> tuple[Floats, Bools]:
        """(B, p, n): what each term would add to the whitened design, unless it is near aliased."""
        fits, columns = self.fits, self.rows.columns[:-1]
        shares = columns @ (fits.Z * fits.curvature[:, None]).swapaxes(1, 2)
        residuals = shares @ fits.Z
        np.subtract(columns, residuals, out=residuals)
        sizes = np.einsum("bpn,bpn,bn->bp", residuals, residuals, fits.curvature)
        inflation = 1 + np.einsum("bpq,bpq->bp", shares, shares) / sizes
        is_sound = (
            addable & (terms.widths > 0) & (inflation[:, terms.first_columns] < MOST_INFLATION)
        )
        residuals /= np.sqrt(sizes)[:, :, None]
        for term, own in terms.wide_terms:
            block = residuals[:, own]
            cross = (block * fits.curvature[:, None]) @ block.swapaxes(1, 2)
            whitening, within = whitenings(cross)
            residuals[:, own] = whitening @ block
            is_sound[:, term] &= within * inflation[:, own].max(axis=1) < MOST_INFLATION
        residuals[~(terms.columns_of(is_sound) & (terms.term_of_column >= 0))] = 0
        return residuals, is_sound


def _most_gain(slopes: Floats, steepness: Floats | float) -> Floats:
    """How far the floor lies below the deviance at the fit. Infinite if it has no minimum."""
    return np.where(steepness <= _STEEPEST, slopes**2 / (1 - steepness / 2), np.inf)
