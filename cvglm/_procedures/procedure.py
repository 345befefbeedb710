"""What the validation loop asks of a way to fit training rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._common.coded import CodedMatrix
from cvglm._common.workers import Workers
from cvglm._formula import Coding
from cvglm._glm.dispatch import fit_model
from cvglm._glm.dispersion import dispersion_of, dispersions_of
from cvglm._glm.problem import Problem
from cvglm._glm.shortcuts.anchor import Anchor, anchor_at
from cvglm._glm.shortcuts.coded.anchor import CodedAnchor
from cvglm._glm.shortcuts.fits import SplitFits
from cvglm._glm.single import Fit, Status
from cvglm._procedures.model import Model
from cvglm._procedures.new_rows import Equation
from cvglm._procedures.penalty import Penalty
from cvglm._splits.splits import Splits


@dataclass(frozen=True)
class Fitted:
    """A procedure's fit to some training rows, with all that it learned from them frozen."""

    model: Model  # the one that it settled on
    training: Bools
    problem: Problem  # at all rows, with the design and the response as the training rows set them
    coding: Coding
    fit: Fit
    leading: Ints | None = None  # columns that share no row, as in ``find_basis``
    choice: Any = None  # what it chose, if it chooses
    penalty: Penalty | None = None

    @cached_property
    def eta(self) -> Floats:
        """(n,): the linear predictor at every row."""
        return self.fit.predictor(self.problem)

    @property
    def n_params(self) -> int:
        return len(self.fit.basis.kept)

    @property
    def rank(self) -> int:
        """The coefficients that count against the residual degrees of freedom."""
        return self.n_params

    @property
    def dispersion(self) -> float:
        """As the training rows give it: see ``_glm.dispersion``."""
        return self.dispersion_with(self.rank)

    def dispersion_with(self, n_params: int) -> float:
        rows, problem = self.training, self.problem
        y, weights = problem.y[rows], problem.weights[rows]
        return dispersion_of(self.fit.family, y, weights, self.eta[rows], n_params)

    def unseen(self, rows: Ints) -> Ints:
        """Those of ``rows`` whose prediction the training rows leave open."""
        basis = self.fit.basis
        return rows[basis.unseen(self.problem.X[rows])] if basis.null.size else rows[:0]

    def undetermined_term(self, row: int) -> tuple[int, ...] | None:
        """The first term whose effect at this row the training rows leave open, if any."""
        basis = self.fit.basis
        columns = np.flatnonzero(basis.escapes(self.problem.X[[row]])[0])
        return self.coding.term_of(basis.aliased[columns[0]]) if len(columns) else None

    def unseen_weightless_rows(self) -> Ints:
        """The only rows that a fit on all rows may be unable to predict."""
        return self.unseen(np.flatnonzero(self.problem.weights == 0))

    @property
    def aliased(self) -> list[str]:
        if not self.fit.basis.null.size:
            return []
        names = self.coding.column_names(self.model.design.factor_names)
        return [names[column] for column in self.fit.basis.aliased]

    def anchor(self) -> Anchor | CodedAnchor | None:
        """None if the fit is no ordinary maximum. It may overwrite the matrix."""
        if isinstance(self.problem.X, CodedMatrix):
            return CodedAnchor.at(self.problem, self.fit, self.eta)
        return anchor_at(self.problem, self.fit, self.eta, self.leading)

    def sharpened(self) -> "Fitted":
        """One more Newton step, which takes a converged fit down to rounding."""
        return replace(self, fit=fit_model(self.problem, self.training, self.leading, self.fit))


@dataclass(frozen=True)
class Batch:
    """The fits of some splits that share a design. The loop reads it, and then lets it go.

    A batch may stand on only the rows that its splits use. Then ``splits`` are its own, among those
    rows, and ``numbers`` says which of the caller's splits each one is.
    """

    fits: SplitFits
    splits: Splits
    y: Floats  # as these splits' training rows define it
    weights: Floats
    status: Status  # of the anchor, and so of each split that has no limit of its own
    numbers: Ints | None = None
    unseen: Ints = field(default_factory=lambda: np.empty(0, dtype=int))  # held-out rows
    choice: Any = None
    single: Fitted | None = None  # of a split that was fitted by itself
    anchor: Equation | None = None  # that the displacements start from; None along windows
    rank: int | None = None  # of each split's fit, if constraints make it less than the anchor's

    def with_dispersions(self, workers: Workers, n_params: int | None = None) -> "Batch":
        """The same batch, whose fits know the dispersion of their own training rows.

        Each counts ``n_params`` coefficients against its degrees of freedom, or else its own.
        """
        if self.fits.dispersions is not None:
            return self
        if (single := self.single) is not None:
            dispersions = np.array([single.dispersion_with(n_params or single.rank)])
        else:
            rank = n_params or self.rank or self.fits.rank
            dispersions = dispersions_of(
                self.fits, self.splits, self.y, self.weights, rank, workers
            )
        return replace(self, fits=replace(self.fits, dispersions=dispersions))

    @property
    def which(self) -> Ints:
        """The caller's splits that are solved here."""
        solved = self.fits.which[self.fits.solved]
        return solved if self.numbers is None else self.numbers[solved]

    def held_out(self, splits: Splits) -> tuple[Ints, Ints, Floats]:
        """Their entries in the caller's ``splits``, those rows' places here, and the predictors."""
        entries, eta = self.fits.held_out(self.splits)
        rows = self.splits.rows_of(entries)
        return entries if self.numbers is None else splits.entries_of(self.which), rows, eta


class Shortcut(ABC):
    """Solves many splits at once. It may leave any of them out, to be fitted one by one."""

    anchor: Anchor | None = None  # at the fit on all rows, if it works from there

    @abstractmethod
    def tasks(self, splits: Splits, wanted: Ints, workers: Workers) -> list[Ints]:
        """Sets of splits that can be solved independently of each other."""

    @abstractmethod
    def solve(
        self, splits: Splits, which: Ints, workers: Workers, *, is_precise: bool
    ) -> Iterator[Batch]:
        """Solve one such set. With ``is_precise``, down to rounding or not at all."""

    def solve_all(
        self, splits: Splits, wanted: Ints, workers: Workers, *, is_precise: bool = False
    ) -> Iterator[Batch]:
        """Its tasks one after another."""
        for which in self.tasks(splits, wanted, workers) if len(wanted) else []:
            yield from self.solve(splits, which, workers, is_precise=is_precise)


class Procedure(ABC):
    """A new procedure needs ``fit`` and ``on_rows``. The other methods only make it quicker."""

    model: Model  # it has the rows, the response and the weights

    @abstractmethod
    def fit(self, training: Bools) -> Fitted:
        """Learn everything from the ``training`` rows alone."""

    @abstractmethod
    def on_rows(self, rows: Bools | Ints) -> "Procedure":
        """The same procedure on these rows: a mask, or positions that may repeat."""

    def fit_all_rows(self, splits: Splits) -> Fitted:
        """The fit on all rows, which a shortcut for ``splits`` may start from."""
        return self.fit(np.ones(self.model.n, dtype=bool))

    def shortcut(self, whole: Fitted, splits: Splits) -> Shortcut | None:
        """For splits of this kind. It may overwrite the matrix of ``whole``."""
        return None

    def share_work(self, repeats: list[Splits], workers: Workers) -> None:  # noqa: B027
        """Do what several candidates have in common, before they are spread over the workers."""

    def in_split(self, splits: Splits, split: int) -> "Procedure":
        """The procedure for one split, with any choice that a shortcut has made there already."""
        return self

    def known_unseen(self, splits: Splits) -> Bools:
        """Entries that are known without any fit to have no prediction."""
        return np.zeros(splits.entry_count, dtype=bool)

    def for_many_fits(self) -> "Procedure":
        """The same procedure, holding whatever its fits can share."""
        return self

    @property
    def rivals(self) -> list[Model]:
        """Models that some split may fit, with another family or weights than ``model``."""
        return []

    @property
    def shrinkage(self) -> float:
        """Of two candidates with as many coefficients, the one with more of this is the simpler."""
        return self.model.ridge
