"""From formula text, in R's spelling or patsy's, to design matrices that learn by fold."""

from cvglm._formula.coding import Coding
from cvglm._formula.design import Design
from cvglm._formula.evaluate.expression import Expression
from cvglm._formula.evaluate.freezing import frozen
from cvglm._formula.evaluate.scope import Scope, resolve_scope
from cvglm._formula.new_rows import at_new_rows
from cvglm._formula.reading import read_formula

__all__ = [
    "Coding",
    "Design",
    "Expression",
    "Scope",
    "at_new_rows",
    "frozen",
    "read_formula",
    "resolve_scope",
]
