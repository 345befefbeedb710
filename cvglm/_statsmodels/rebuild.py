"""Writes a formula of our own that gives exactly a fitted model's response and columns.

Each part of the fit's formula is evaluated again, and held against the fit's arrays. A part that
reproduces them is kept as text, so that it learns from each fold and can predict new rows. A part
that does not is replaced by the fit's own values, which is exact if it learns nothing from other
rows. A part that learns, and is not reproduced, is refused.
"""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cvglm._common.arrays import Bools, Floats, Ints
from cvglm._data.columns import Factor
from cvglm._data.frame import Frame
from cvglm._formula import Design, Scope, read_formula
from cvglm._formula.evaluate import names
from cvglm._formula.parse.syntax import parse
from cvglm._formula.parse.tokens import quoted
from cvglm._procedures.response import code_response
from cvglm._statsmodels.incomplete import on_complete_rows
from cvglm._statsmodels.record import Record
from cvglm._statsmodels.span import Span, are_equal
from cvglm._statsmodels.terms import Term
from cvglm.exceptions import CVGLMError

# How far, relative to its size, a value may be from the fit's. What is fixed has the fit's own
# values to fall back on, so only rounding is allowed. What learns has none, and the fit's engine
# may have worked in single precision.
_FIXED, _LEARNED = 1e-10, 1e-5
_ANY_RESPONSE = "response of the fitted model"


@dataclass
class Rebuilt:
    """Our formula, and the table that it is read from."""

    response: str = ""
    terms: list[str] = field(default_factory=list)
    has_intercept: bool = False
    own_values: dict[str, Any] = field(default_factory=dict)  # at the fit's rows, by column name
    replaced: list[str] = field(default_factory=list)  # the parts that those values stand in for
    reads_data: bool = False  # some part was reproduced from the table

    @property
    def formula(self) -> str:
        return f"{self.response} ~ {' + '.join([str(int(self.has_intercept)), *self.terms])}"

    def add_values(self, name: str, values: Any) -> str:
        """Keep ``values`` under a name of their own, which is returned as formula text."""
        while not name or name in self.own_values:
            name += "_"
        self.own_values[name] = values
        return quoted(name)

    def add_response(self, record: Record, name: str) -> None:
        if np.all(record.trials == 1):
            self.response = self.add_values(name, record.y)
            return
        successes = self.add_values(f"{name} (successes)", record.y * record.trials)
        failures = self.add_values(f"{name} (failures)", (1 - record.y) * record.trials)
        self.response = f"cbind({successes}, {failures})"

    def add_columns(self, record: Record, columns: Any) -> None:
        for column in columns:
            self.terms.append(self.add_values(record.column_names[column], record.X[:, column]))


def from_arrays(record: Record) -> Rebuilt:
    """The first column of ones is the intercept, which a penalty leaves free."""
    intercept = np.flatnonzero(np.all(record.X == 1, axis=0))[:1]
    rebuilt = Rebuilt(has_intercept=bool(len(intercept)))
    name = record.response_name
    rebuilt.add_response(record, f"{name}_" if name in record.column_names else name)
    rebuilt.add_columns(record, np.delete(np.arange(record.X.shape[1]), intercept))
    return rebuilt


def with_values(table: pd.DataFrame, places: Ints, values: dict[str, Any]) -> pd.DataFrame:
    """The table with columns that have these values at ``places``, and are missing elsewhere."""
    given = pd.DataFrame({name: pd.Series(v).set_axis(places) for name, v in values.items()})
    kept = table.reset_index(drop=True).drop(columns=list(values), errors="ignore")
    return pd.concat([kept, given.reindex(kept.index)], axis=1).set_axis(table.index)


class Rebuilder:
    """``table`` has the rows that the fit's formula saw, and ``places`` are those that it kept."""

    def __init__(self, record: Record, table: pd.DataFrame, places: Ints, scope: Scope) -> None:
        self._record, self._places, self._scope = record, places, scope
        self._frame = Frame(table.assign(**{_ANY_RESPONSE: 0.0}))
        self._rebuilt = Rebuilt()

    def rebuild(self, response: list[Term], terms: list[Term]) -> Rebuilt:
        self._rebuilt.has_intercept = any(not term.factors for term in terms)
        self._add_response(response)
        for term in terms:
            if term.factors:
                self._add_term(term)
        return self._rebuilt

    def _add_response(self, parts: list[Term]) -> None:
        record, rebuilt = self._record, self._rebuilt
        texts = [p.text if len(p.factors) == 1 else f"I({' * '.join(p.factors)})" for p in parts]
        text = texts[0] if len(texts) == 1 else f"cbind({', '.join(texts)})"
        try:
            design = self._evaluate(f"{text} ~ 1")
            value = design.values[design.response]
            ours = code_response(value, design, record.family)
        except CVGLMError:
            pass
        else:
            tolerance = _tolerance(design)
            trials = np.ones(len(ours.y)) if ours.trials is None else ours.trials
            if are_equal(ours.y, record.y, tolerance) and are_equal(trials, record.trials, _FIXED):
                rebuilt.response, rebuilt.reads_data = text, True
                return
            if isinstance(value, Factor) and np.array_equal(1 - ours.y, record.y):
                self._add_first_level(text, design, value, record.y == 1)
                return
        self._replace(text, [factor for part in parts for factor in part.factors])
        rebuilt.add_response(record, record.response_name)

    def _add_first_level(self, text: str, design: Design, value: Factor, is_first: Bools) -> None:
        """statsmodels models the probability of the first of two levels, and R of the second."""
        self._rebuilt.reads_data = True
        if design.response.learning:
            self._rebuilt.response = f"I(as.numeric(factor({text})) == 1)"
            return
        levels = (value if value.kind == "logical" else value.without_unused()).levels
        reordered = pd.Categorical.from_codes(is_first.astype(int), levels[::-1])
        self._rebuilt.response = self._rebuilt.add_values(design.response.column or text, reordered)

    def _add_term(self, term: Term) -> None:
        for text in self._spellings(term):
            if self._reproduces(text, self._record.X[:, term.columns]):
                self._rebuilt.terms.append(text)
                self._rebuilt.reads_data = True
                return
        self._replace(term.text, list(term.factors))
        self._rebuilt.add_columns(self._record, term.columns)

    def _spellings(self, term: Term) -> Iterator[str]:
        """The term as it stands, and then with booleans as numbers, as formulaic takes them."""
        yield term.text
        with suppress(CVGLMError):
            designs = [self._read(f"{factor} ~ 1") for factor in term.factors]
            are_logical = [getattr(d.values[d.response], "kind", "") == "logical" for d in designs]
            if any(are_logical):
                pairs = zip(term.factors, are_logical, strict=True)
                yield ":".join(f"as.numeric({f})" if is_logical else f for f, is_logical in pairs)

    def _reproduces(self, term: str, theirs: Floats) -> bool:
        """Whether our term spans the fit's columns for it, and nothing that the fit does not.

        Only the span matters to a prediction, and it does not depend on the order of the levels.
        """
        has_intercept = self._rebuilt.has_intercept
        try:
            design = self._evaluate(f"`{_ANY_RESPONSE}` ~ {has_intercept:d} + {term}")
            ours: Floats = design.matrices().X[:, int(has_intercept) :]
        except CVGLMError:
            return False
        tolerance = _tolerance(design)
        return are_equal(ours, theirs, tolerance) or (
            Span(ours, has_intercept).holds(theirs, tolerance)
            and self._whole_span.holds(ours, tolerance)
        )

    @cached_property
    def _whole_span(self) -> Span:
        return Span(self._record.X, self._rebuilt.has_intercept)

    def _read(self, formula: str) -> Design:
        return read_formula(formula, self._frame, self._scope)

    def _evaluate(self, formula: str) -> Design:
        return on_complete_rows(self._read(formula), self._places)

    def _replace(self, text: str, factors: list[str]) -> None:
        """Note that the fit's own values stand in for ``text``, if they hold for every fold."""
        self._rebuilt.replaced.append(text)
        for factor in factors:
            try:
                learns = self._learns(factor)
            except CVGLMError as error:
                raise CVGLMError(
                    f"The fitted model's {text} cannot be evaluated on each fold's rows. {error}"
                ) from error
            if learns:
                raise CVGLMError(
                    f"The fitted model's {text} learns from the data, so each fold has to evaluate "
                    "it again, but on all rows it does not give the fit's columns. The data or a "
                    "variable changed after the fit, some of its columns were dropped, or it means "
                    "something else in cvglm. Fit the model again, or pass the formula as text."
                )

    def _learns(self, factor: str) -> bool:
        """Whether a row's value depends on other rows. A name and a choice of contrasts do not."""
        node = parse(f"{factor} ~ 1")[0]
        while node.calls("C") and len(node.children) > 1:
            node = node.children[1]
        if node.kind == "name" and (node.is_quoted or "." not in node.value):
            return False
        # formulaic keeps no variables. Any number will do for one that is gone, as a power may be.
        gone = {
            part.value: 1
            for part in node.walk()
            if part.kind == "name"
            and part.value.isidentifier()
            and names.variable(part.value, self._scope) is names.ABSENT
        }
        scope = ChainMap(gone, self._scope)  # type: ignore[arg-type]
        design = read_formula(f"{node.span.text} ~ 1", self._frame, scope)
        return bool(design.response.learning)


def _tolerance(design: Design) -> float:
    return _LEARNED if any(expression.learning for expression in design.values) else _FIXED
