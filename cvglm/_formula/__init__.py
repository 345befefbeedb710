"""From formula text, in R's spelling or patsy's, to design matrices that learn by fold."""

from .coding import Coding
from .design import Design, read_formula
from .expression import Expression
from .new_rows import at_new_rows
from .scope import Scope, callers_scope
from .sharing import rows_with_new_levels, share_designs

__all__ = [
    "Coding",
    "Design",
    "Expression",
    "Scope",
    "at_new_rows",
    "callers_scope",
    "read_formula",
    "rows_with_new_levels",
    "share_designs",
]
