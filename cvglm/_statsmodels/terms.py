"""A statsmodels model's formula, term by term, as patsy or formulaic understood it.

Taking the terms from the engine leaves no room to read its algebra differently. Only the factors,
such as ``np.log(x)``, are text that cvglm has to evaluate again.
"""

import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import patsy

from cvglm._formula import Scope
from cvglm._formula.parse.tokens import quoted
from cvglm.exceptions import CVGLMError

_CALL_OF_SCALE = re.compile(r"(?<![\w.])scale\(")
_ONE_CALL = re.compile(r"[\w.]+\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")


@dataclass(frozen=True)
class Term:
    factors: tuple[str, ...]  # each as text for our own formulas. The intercept has none.
    columns: tuple[int, ...] = ()  # its places in the fit's design matrix

    @property
    def text(self) -> str:
        return ":".join(self.factors)


@dataclass(frozen=True)
class Formula:
    text: str
    response: list[Term]  # two for successes and failures
    terms: list[Term]  # those that have a column in the fit
    variables: Scope  # as they were when the model was made, where the engine kept them

    def columns_among(self, names: list[str]) -> list[str]:
        text = " ".join(term.text for term in [*self.response, *self.terms])
        return [name for name in names if mentions(text, name)]


def formula_of(model: Any) -> Formula | None:
    """None for a model that was made from arrays."""
    if getattr(model.data, "frame", None) is None:
        return None
    specification = getattr(model.data, "model_spec", None) or model.data.design_info
    read = _from_patsy if isinstance(specification, patsy.DesignInfo) else _from_formulaic
    # Columns are found by name, since drop_cols= removes them behind the engine's back.
    places = {name: place for place, name in enumerate(model.data.orig_exog.columns)}
    text, response, named, variables = read(model, specification)
    terms = [
        Term(factors, columns)
        for factors, names in named
        if (columns := tuple(places[name] for name in names if name in places))
    ]
    if sum(len(term.columns) for term in terms) != model.exog.shape[1]:
        raise CVGLMError(
            f"The columns of the fitted model are not those of its formula, {text}. "
            "Fit it again, or pass the formula as text."
        )
    if isinstance(model.data.frame, Mapping):  # it may hold constants as well as columns
        variables = ChainMap(dict(model.data.frame), variables)
    return Formula(text, [Term(factors) for factors in response], terms, variables)


def mentions(text: str, name: str) -> bool:
    """Whether formula text may use the column ``name``."""
    spellings = [spelling for spelling in (name, quoted(name)) if spelling in text]
    return any(re.search(rf"(?<!\w){re.escape(s)}(?![\w(])", text) for s in spellings)


def _as_factor(code: str) -> str:
    """Python code as one factor: an operator in it must not be taken to combine terms."""
    if code.isidentifier():
        return quoted(code)
    return code if _ONE_CALL.fullmatch(code) else f"I({code})"


def _from_patsy(model: Any, info: Any) -> tuple[str, list[Any], list[Any], Any]:
    is_text = isinstance(model.formula, str)
    description = patsy.ModelDesc.from_formula(model.formula) if is_text else model.formula
    sides = (info, getattr(model.data.orig_endog, "design_info", None))
    states = [f.state for side in sides for f in getattr(side, "factor_infos", {}).values()]
    variables = ChainMap(*(state["eval_env"].namespace for state in states if "eval_env" in state))

    def as_text(factor: Any) -> str:
        if not isinstance(factor, patsy.EvalFactor):
            return quoted(factor.name())
        # patsy's scale() is its standardize(), which divides by n where R's divides by n - 1.
        is_patsys = variables.get("scale") is patsy.scale
        return _as_factor(
            _CALL_OF_SCALE.sub("standardize(", factor.code) if is_patsys else factor.code
        )

    return (
        model.formula if is_text else description.describe(),
        [tuple(map(as_text, term.factors)) for term in description.lhs_termlist],
        [
            (tuple(map(as_text, term.factors)), info.column_names[columns])
            for term, columns in info.term_slices.items()
        ],
        variables,
    )


def _from_formulaic(model: Any, specification: Any) -> tuple[str, list[Any], list[Any], Any]:
    import formulaic

    def factors_of(term: Any) -> tuple[str, ...]:
        spell = {"lookup": quoted, "python": _as_factor}  # the third kind is a number
        kinds = [(factor.eval_method.value, factor.expr) for factor in term.factors]
        return tuple(spell[kind](code) for kind, code in kinds if kind in spell)

    formula = formulaic.Formula(model.formula) if isinstance(model.formula, str) else model.formula
    return (
        model.formula if isinstance(model.formula, str) else f"{formula.lhs} ~ {formula.rhs}",
        [factors_of(term) for term in formula.lhs],
        [(factors_of(row.term), row.columns) for row in specification.structure],
        {},
    )
