"""Splits of a coded design, each fitted by itself from the fit on all rows.

With the levels eliminated, a Hessian costs little more than a gradient. So a few steps of the
safeguarded solver beat a batch that shares one Hessian, and a rare level cannot slow them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cvglm._common.arrays import Ints, chunks
from cvglm._common.workers import Stage, Workers
from cvglm._glm.dispatch import fit_model
from cvglm._glm.dispersion import dispersion_of
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.single import Status
from cvglm._procedures.procedure import Batch, Fitted, Shortcut
from cvglm._splits.splits import Splits

_MOST_TASKS = 64  # enough to share among workers, and to show progress


@dataclass(frozen=True)
class WarmRefits(Shortcut):
    whole: Fitted

    def tasks(self, splits: Splits, wanted: Ints, workers: Workers) -> list[Ints]:
        self.announce(splits, wanted, workers)
        return [wanted[part] for part in chunks(len(wanted), -(-len(wanted) // _MOST_TASKS))]

    def announce(self, splits: Splits, which: Ints, workers: Workers) -> None:
        if len(which):
            rows = int(splits.training_sizes[which].mean())
            fits = len(which) * (10 if self.whole.problem.family.estimates_theta else 1)
            workers.expect(Stage.SINGLE_FITS, len(which), rows, fits * (200_000 + 40.0 * rows))

    def solve(
        self, splits: Splits, which: Ints, workers: Workers, *, is_precise: bool
    ) -> Iterator[Batch]:
        batches = (self._refit(splits, int(split), is_precise=is_precise) for split in which)
        return filter(None, batches)

    def _refit(self, splits: Splits, split: int, *, is_precise: bool) -> Batch | None:
        """None for a split that only the plain definition can fit or refuse."""
        whole, counts = self.whole, splits.training_counts(np.array([split]))[0]
        problem, training = whole.problem, counts > 0
        if not problem.weights[training].any():
            return None
        # A row that trains twice has twice the weight.
        counted = replace(problem, weights=problem.weights * np.maximum(counts, 1))
        fit = fit_model(counted, training, None, whole.fit)
        fit = fit_model(counted, training, None, fit) if is_precise else fit
        fitted = replace(whole, training=training, fit=fit)
        fits = SplitFits.of_one(fit.family, fitted.eta, split)
        if splits.has_repeated_rows:
            # R's path starts from the weights, and a resample is scored on all rows.
            is_plain = fit.innermost.status == Status.CONVERGED
            if not is_plain or len(fitted.unseen(np.flatnonzero(~training))):
                return None
            rows = splits.training_rows(split)
            own = problem.y[rows], problem.weights[rows], fitted.eta[rows]
            fits.dispersions = np.array([dispersion_of(fit.family, *own, len(fit.basis.kept))])
        unseen = fitted.unseen(splits.held_out_rows(split))
        return Batch(
            fits, splits, problem.y, problem.weights, fit.status, unseen=unseen, single=fitted
        )
