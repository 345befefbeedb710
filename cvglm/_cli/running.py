"""From the flags to a call of the library."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import pandas as pd

from cvglm._api.calls import cv_glm
from cvglm._api.comparisons import compare_degrees, compare_models
from cvglm._api.penalties import compare_penalties
from cvglm._api.sizes import compare_sizes
from cvglm._api.templates import filled
from cvglm._cli.flags import LABEL_FLAGS, ROLLING_FLAGS, VALUE_FLAGS
from cvglm._data.files.reading import read_table
from cvglm._data.files.request import FileOptions
from cvglm._formula.mentions import wanted_columns
from cvglm._procedures.penalty import Penalty
from cvglm._procedures.selection.options import BestSubset, Stepwise
from cvglm._results.comparison import Comparison
from cvglm._results.result import CVResult
from cvglm._splits.holdout import Holdout
from cvglm._splits.rolling import RollingOrigin
from cvglm.exceptions import CVGLMError

Outcome = CVResult | Comparison

_PASSED_ON = [
    *VALUE_FLAGS,
    *("family", "K", "seed", "cost", "threshold", "strata", "groups", "repeats"),
    *("ridge", "unseen", "n_jobs"),
]


def _read(arguments: argparse.Namespace) -> pd.DataFrame:
    if arguments.thousands == (arguments.decimal or "."):
        raise CVGLMError("--thousands and --decimal must differ. For 1.234,5 pass --decimal ','.")
    described = {field.name: getattr(arguments, field.name) for field in fields(FileOptions)}

    def columns(flags: Sequence[str]) -> list[str]:
        return [name for flag in flags if isinstance(name := getattr(arguments, flag), str)]

    formulas = arguments.formula
    if arguments.degrees is not None:
        formulas = [filled(formula, 1) for formula in formulas]
    wanted = wanted_columns(
        formulas, columns(LABEL_FLAGS), columns([*VALUE_FLAGS, "time", "holdout"])
    )
    return read_table(FileOptions(**described), wanted)


def _folds(arguments: argparse.Namespace) -> Any:
    given = [arguments.folds, arguments.holdout, arguments.rolling_origin]
    if sum(value is not None for value in given) > 1:
        raise CVGLMError("Pass only one of --folds, --holdout and --rolling-origin.")
    rolling = {name: getattr(arguments, name) for name in (*ROLLING_FLAGS, "time")}
    rolling = {name: value for name, value in rolling.items() if value is not None}
    if arguments.rolling_origin is not None:
        return RollingOrigin(arguments.rolling_origin, **rolling)
    if rolling:
        raise CVGLMError(f"--{next(iter(rolling))} needs --rolling-origin, with the first origin.")
    return arguments.folds if arguments.holdout is None else Holdout(arguments.holdout)


def _penalty_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """All of the penalty but its lambda."""
    if arguments.penalty is None and (arguments.l1_ratio is not None or arguments.no_standardize):
        raise CVGLMError("--l1-ratio and --no-standardize need --penalty, with a lambda or 'path'.")
    if arguments.keep and arguments.penalty is None and arguments.select is None:
        raise CVGLMError("--keep needs --select or --penalty.")
    return {
        "l1_ratio": 1.0 if arguments.l1_ratio is None else arguments.l1_ratio,
        "standardize": not arguments.no_standardize,
        "keep": arguments.keep,
    }


def _search(arguments: argparse.Namespace) -> Stepwise | BestSubset | None:
    """With the first of the sizes, if there are any."""
    select, criterion, sizes = arguments.select, arguments.criterion, arguments.sizes
    if select is None and (criterion is not None or sizes is not None):
        raise CVGLMError("--criterion and --sizes need --select, such as --select backward.")
    if criterion is not None and sizes is not None:
        raise CVGLMError("Pass --criterion or --sizes: terms of one number go by deviance alone.")
    if select is None:
        return None
    settings = (
        "aic" if criterion is None else criterion,
        arguments.keep,
        sizes[0] if sizes else None,
    )
    return BestSubset(*settings) if select == "exhaustive" else Stepwise(select, *settings)


def run(arguments: argparse.Namespace) -> Outcome:
    options = {name: getattr(arguments, name) for name in _PASSED_ON}
    options |= {"folds": _folds(arguments), "context": {}}  # a formula sees only the file's columns
    formulas = arguments.formula
    is_comparison = len(formulas) > 1 or arguments.degrees is not None
    if arguments.plot_kind is not None and (is_comparison or not arguments.plot):
        raise CVGLMError("--plot-kind needs --plot with a file name, and a single model.")
    lambdas, penalty = arguments.penalty, _penalty_options(arguments)
    if (search := _search(arguments)) is not None:
        if lambdas is not None or arguments.ridge:
            raise CVGLMError("--select cannot be combined with --penalty or --ridge.")
        if arguments.sizes is None or len(arguments.sizes) == 1:
            options["select"] = search
        elif is_comparison or arguments.plot_kind is not None:
            raise CVGLMError("Several sizes take one formula, and no --degrees or --plot-kind.")
        else:
            del options["ridge"]
            options |= {"search": arguments.select, "sizes": arguments.sizes or None}
            return compare_sizes(_read(arguments), formulas[0], keep=arguments.keep, **options)
    if lambdas is not None and len(lambdas) == 1:
        options["penalty"] = Penalty(lambdas[0], **penalty)
    elif lambdas is not None:
        if is_comparison or options.pop("ridge"):
            raise CVGLMError("Several lambdas take one formula, and no --degrees or --ridge.")
        options |= penalty | {"lambdas": lambdas or None}
        return compare_penalties(_read(arguments), formulas[0], **options)
    if arguments.degrees is not None:
        if len(formulas) > 1:
            raise CVGLMError("--degrees takes one formula, with {degree} in it.")
        return compare_degrees(_read(arguments), formulas[0], arguments.degrees, **options)
    if any("{degree}" in formula for formula in formulas):
        raise CVGLMError("The formula has {degree} in it. Pass the values, as in --degrees 1-10.")
    data = _read(arguments)
    if len(formulas) == 1:
        return cv_glm(data, formulas[0], **options)
    return compare_models(data, formulas, **options)
