"""Which candidates of a comparison are shown, and by what names."""

from collections import Counter
from typing import Any, NamedTuple

from cvglm._formula import Design
from cvglm._validation.comparing import Ranking
from cvglm._validation.comparing_lambdas import PathRanking

_MOST_SHOWN = 25  # a longer comparison is cut down to its best few
_BEST_FEW = 10


def shortlist(ranking: Ranking) -> list[Any]:
    """All the labels in their order, or the best few in order of merit and then ``best_1se``.

    The lambdas of a path stay in their own order.
    """
    labels = list(ranking.validations)
    if len(labels) <= _MOST_SHOWN:
        return labels
    labels.sort(key=lambda label: (label != ranking.best, ranking.shortfall(label, ranking.best)))
    labels = list(dict.fromkeys([*labels[:_BEST_FEW], ranking.best_1se]))
    return sorted(labels, reverse=True) if isinstance(ranking, PathRanking) else labels


def extent(ranking: Ranking, shown: list[Any]) -> str:
    """Words for a shortlist that leaves candidates out, and otherwise nothing."""
    count = len(ranking.validations)
    if len(shown) == count:
        return ""
    return f"the best {_BEST_FEW} of {count:,}" + ", and best_1se" * (len(shown) > _BEST_FEW)


class Names(NamedTuple):
    names: list[str]
    base: str | None = None  # the formula that the names add terms to and take terms from


def short_names(ranking: Ranking, labels: list[Any], width: int, minus: str = "-") -> Names:
    """The labels, or if they are formulas longer than ``width``, the terms in which they differ.

    The base has the terms that all share, that any has, or that most have. The first suits models
    that each add terms, and the second those that each drop some.
    """
    as_given = Names([str(label) for label in labels])
    designs = [ranking.validations[label].full_fit.model.design for label in labels]
    are_formulas = all(k == design.formula for k, design in zip(labels, designs, strict=True))
    if len(labels) < 2 or not are_formulas or max(map(len, labels)) <= width:
        return as_given
    models = [_terms(design) for design in designs]
    counts = Counter(key for terms in models for key in terms)
    spellings = {key: text for terms in reversed(models) for key, text in terms.items()}
    options = [
        _relative_to(
            {key: spellings[key] for key, count in counts.items() if count >= least},
            models,
            designs[0].response_name,
            minus,
        )
        for least in (len(models), 1, len(models) / 2)
    ]
    if len(set(options[0].names)) < len(labels):  # two spellings of one model
        return as_given
    # Terms that are only added are the easiest to read, so the others must halve the length.
    shortest = min(options, key=_length)
    chosen = shortest if 2 * _length(shortest) < _length(options[0]) else options[0]
    return min(as_given, chosen, key=_length)


def _length(names: Names) -> int:
    return sum(map(len, names.names))


_Terms = dict[frozenset[str], str]  # each term's text, by its variables in any order and spacing
_INTERCEPT: frozenset[str] = frozenset()


def _terms(design: Design) -> _Terms:
    products = [[design.factor_names[place] for place in term] for term in design.terms]
    products += [[offset.node.span.text] for offset in design.offsets]
    terms = {frozenset("".join(name.split()) for name in own): ":".join(own) for own in products}
    return {_INTERCEPT: "1", **terms} if design.has_intercept else terms


def _relative_to(base: _Terms, models: list[_Terms], response: str, minus: str) -> Names:
    names = []
    for terms in models:
        added = [f"+ {text}" for key, text in terms.items() if key not in base]
        dropped = [f"{minus} {text}" for key, text in base.items() if key not in terms]
        names.append(" ".join(added + dropped) or "base")
    parts = ["0"] * (_INTERCEPT not in base) + [text for key, text in base.items() if key]
    parts.sort(key=lambda text: text.startswith("offset("))
    return Names(names, f"{response} ~ {' + '.join(parts) or '1'}")
