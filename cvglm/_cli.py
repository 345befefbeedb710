"""The ``cvglm`` command."""

import argparse
import json
import math
import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any

import pandas as pd

from cvglm import __version__
from cvglm._api.calls import cv_glm
from cvglm._api.comparisons import compare_degrees, compare_models
from cvglm._api.penalties import compare_penalties
from cvglm._api.templates import filled
from cvglm._data.files.dates import DATE_ORDERS
from cvglm._data.files.lines import SPACES, WIDE_SPACES
from cvglm._data.files.reading import read_table
from cvglm._data.files.request import FileOptions
from cvglm._formula.mentions import wanted_columns
from cvglm._metrics.catalogue import COSTS
from cvglm._procedures.penalty import Penalty
from cvglm._results.comparison import Comparison
from cvglm._results.penalty_comparison import PenaltyComparison
from cvglm._results.result import CVResult
from cvglm._splits.holdout import Holdout
from cvglm._splits.rolling import RollingOrigin
from cvglm.exceptions import CVGLMError

Outcome = CVResult | Comparison

# The flags that name a column: of labels that say which rows belong together, or of values.
_LABEL_FLAGS = ("folds", "strata", "groups")
_VALUE_FLAGS = {
    "weights": "prior weights, for the fit",
    "offset": "added to the linear predictor",
    "exposure": "its log is added to the offset",
    "score_weights": "weights for the metrics",
}
_PASSED_ON = [
    *_VALUE_FLAGS,
    *("family", "K", "seed", "cost", "threshold", "strata", "groups", "repeats"),
    *("ridge", "unseen", "n_jobs"),
]
_ROLLING_FLAGS = {
    "horizon": "periods to test on (default: 1)",
    "step": "periods between origins (default: the horizon)",
    "window": "train on only the last N periods",
    "gap": "periods to skip before testing",
}
# Remedies that the library words for Python, and the same for the command line.
_AS_FLAGS = {
    "decimal=',' or thousands=','": (
        "--decimal ',' if they are decimal commas, or else --thousands ','; for 1.234,5 or "
        "1 234,5, add --thousands '.' or ' ' to --decimal ','"
    ),
    "with na_values=": "with --na",
    "convert it with pd.to_numeric": "check --decimal and --thousands",
    "Convert it with pd.to_datetime, or make it a Categorical in time order": (
        "Write it as dates such as 2024-01-31, or as numbers"
    ),
    "unseen='skip'": "--unseen skip",
    "cost='nll'": "--cost nll",
    "with exposure=": "with --exposure",
    "with strata= the response": "with --strata and the response",
    "ridge=1": "--ridge 1",
    "family='binomial'": "--family binomial",
    "of the data.\n": "of the data. If the file has no header, pass --names.\n",
}


def _degrees(text: str) -> list[int]:
    if not re.fullmatch(r"\d{1,3}(-\d{1,3})?(,\d{1,3}(-\d{1,3})?)*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a range or list such as 1-10 or 1,2,5")
    ranges = [[int(end) for end in part.split("-")] for part in text.split(",")]
    return [degree for ends in ranges for degree in range(ends[0], ends[-1] + 1)]


def _lambdas(text: str) -> list[float]:
    """None are given for the default grid."""
    try:
        return [] if text == "path" else [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a number, a list such as 1,0.1,0.01, or 'path'"
        ) from None


def _separator(text: str) -> str:
    spelt = {"tab": "\t", r"\t": "\t", "space": SPACES, " ": SPACES}.get(text, text)
    return spelt if spelt in (SPACES, WIDE_SPACES) else _character(spelt)


def _character(text: str) -> str:
    if len(text) != 1 or not text.isascii():
        raise argparse.ArgumentTypeError(f"{text!r} is not a single ASCII character")
    return text


def _count(text: str) -> int:
    if not re.fullmatch(r"\d{1,9}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of lines")
    return int(text)


def _number_or_column(text: str) -> float | str:
    if re.fullmatch(r"\d{1,15}", text):
        return int(text)
    return float(text) if re.fullmatch(r"\d*\.\d+", text) else text


def _names(text: str) -> list[str]:
    if not text.strip(", "):
        raise argparse.ArgumentTypeError("give the names with commas between, such as y,x1,x2")
    return [name.strip() for name in text.split(",")]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cvglm", description="Cross-validate a GLM on a data file, as R's boot::cv.glm does."
    )
    parser.add_argument(
        "path", metavar="file", help="a text, Excel, Parquet or Stata file, or - for standard input"
    )
    parser.add_argument("formula", nargs="+", help="such as 'y ~ poly(x, 2)'; several are compared")
    parser.add_argument("--version", action="version", version=f"cvglm {__version__}")
    add = parser.add_argument_group("model").add_argument
    add(
        "--family",
        default="gaussian",
        help="in R's spelling, such as binomial or 'Gamma(link=log)'",
    )
    add("--degrees", type=_degrees, help="values for {degree}, {df} or the like, such as 1-10")
    for name, meaning in _VALUE_FLAGS.items():
        add(f"--{name.replace('_', '-')}", metavar="COLUMN", help=meaning)
    add("--ridge", type=float, default=0.0, help="L2 penalty")
    add = parser.add_argument_group("lasso, ridge and elastic net").add_argument
    add(
        "--penalty",
        type=_lambdas,
        metavar="LAMBDA",
        help="glmnet's lambda, several such as 1,0.1,0.01 to compare, or 'path' for its own grid",
    )
    add("--l1-ratio", type=float, help="glmnet's alpha: 1 for the lasso (default), 0 for ridge")
    add("--no-standardize", action="store_true", help="penalise coefficients on their own scale")
    add("--keep", action="append", default=[], metavar="TERM", help="a term that is not penalised")
    add = parser.add_argument_group("cross-validation").add_argument
    add("-K", type=int, help="number of folds (default: leave-one-out)")
    add("--seed", type=int, help="as in R's set.seed")
    add("--cost", default="mse", choices=COSTS, metavar="NAME", help=", ".join(COSTS))
    add("--threshold", type=float, default=0.5, help="a success is predicted above this")
    for name in _LABEL_FLAGS:
        add(f"--{name}", metavar="COLUMN")
    add(
        "--holdout",
        type=_number_or_column,
        metavar="TRAIN",
        help="train on a count or a share of the rows, or on those where a column is true",
    )
    add("--repeats", type=int, default=1)
    add("--unseen", default="raise", choices=["raise", "skip"], help="for rows with a new level")
    add("--n-jobs", type=int, help="number of workers")
    add = parser.add_argument_group("forecasting").add_argument
    add("--rolling-origin", type=int, metavar="N", help="train on the first N periods, and move on")
    for name, meaning in _ROLLING_FLAGS.items():
        add(f"--{name}", type=int, metavar="N", help=meaning)
    add("--time", metavar="COLUMN", help="each value is a period (default: each row, in order)")
    add = parser.add_argument_group("file").add_argument
    add("--sep", type=_separator, help="field separator, if not a comma, ';', '|', tab or space")
    add("--decimal", type=_character, help="decimal mark (default: a point)")
    add("--thousands", type=_character, help="mark between groups of digits")
    add("--date-order", choices=DATE_ORDERS, help="for dates such as 01/02/2024")
    add("--encoding", default="utf-8")
    add(
        "--na",
        action="append",
        default=[],
        metavar="TEXT",
        help="a further mark for missing values",
    )
    add("--skip-rows", type=_count, default=0, metavar="N", help="lines to ignore at the top")
    add("--names", type=_names, metavar="A,B,C", help="column names, for a file with no header")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add = parser.add_argument_group("output").add_argument
    add("--report", action="store_true", help="add the metrics that suit the family")
    add("--json", action="store_true", help="print JSON")
    add("--plot", metavar="FILE", help="save a plot, such as errors.png")
    add(
        "--plot-kind",
        metavar="KIND",
        help="calibration, roc, lift, predictions or time; for lambdas, error or coefficients",
    )
    return parser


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
        formulas, columns(_LABEL_FLAGS), columns([*_VALUE_FLAGS, "time", "holdout"])
    )
    return read_table(FileOptions(**described), wanted)


def _folds(arguments: argparse.Namespace) -> Any:
    given = [arguments.folds, arguments.holdout, arguments.rolling_origin]
    if sum(value is not None for value in given) > 1:
        raise CVGLMError("Pass only one of --folds, --holdout and --rolling-origin.")
    rolling = {name: getattr(arguments, name) for name in (*_ROLLING_FLAGS, "time")}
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
    if arguments.penalty is None and arguments.keep:
        raise CVGLMError("--keep needs --penalty.")
    return {
        "l1_ratio": 1.0 if arguments.l1_ratio is None else arguments.l1_ratio,
        "standardize": not arguments.no_standardize,
        "keep": arguments.keep,
    }


def _run(arguments: argparse.Namespace) -> Outcome:
    options = {name: getattr(arguments, name) for name in _PASSED_ON}
    options |= {"folds": _folds(arguments), "context": {}}  # a formula sees only the file's columns
    formulas = arguments.formula
    is_comparison = len(formulas) > 1 or arguments.degrees is not None
    if arguments.plot_kind is not None and (is_comparison or not arguments.plot):
        raise CVGLMError("--plot-kind needs --plot with a file name, and a single model.")
    lambdas, penalty = arguments.penalty, _penalty_options(arguments)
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


def _finite(values: dict[Any, Any]) -> dict[Any, Any]:
    """JSON has no NaN or infinity."""
    return {
        k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in values.items()
    }


def _as_json(outcome: Outcome) -> dict[str, Any]:
    if isinstance(outcome, Comparison):
        models = [
            {
                "label": label,
                **_as_json(result),
                **_finite(outcome.table.loc[label, "diff":].drop("n_params").to_dict()),
            }
            for label, result in outcome.results.items()
        ]
        if isinstance(outcome, PenaltyComparison):
            for model, row in zip(models, outcome.coefficients.to_dict("records"), strict=True):
                model["coefficients"] = _finite(row)
        return {"best": outcome.best, "best_1se": outcome.best_1se, "models": models}
    names = "formula family cost K seed n n_dropped method success n_params se"
    facts = _finite({name: getattr(outcome, name) for name in names.split()})
    if outcome.penalty is not None:
        facts["penalty"] = asdict(outcome.penalty)
    return {"delta": _finite(outcome.delta._asdict()), **facts, "skipped": outcome.skipped.tolist()}


def _print(outcome: Outcome, arguments: argparse.Namespace) -> None:
    """The report of a comparison is that of its best candidate."""
    report = None
    if arguments.report:
        result = outcome.results[outcome.best] if isinstance(outcome, Comparison) else outcome
        report = result.report()
    if arguments.json:
        described = _as_json(outcome)
        if report is not None:
            described["report"] = {k: _finite(row) for k, row in report.to_dict("index").items()}
        print(json.dumps(described, indent=2))
        return
    print(outcome)
    if report is not None:
        subject = f" on {outcome.best}" if isinstance(outcome, Comparison) else ""
        print(f"\nReport{subject}, with 95% intervals")
        print(report.rename_axis(None).to_string(float_format="{:.4g}".format))


def _save_plot(outcome: Outcome, path: str, kind: str | None) -> None:
    plot: Any = outcome.plot
    axes = plot() if kind is None else plot(kind=kind)
    figure: Any = axes.figure
    try:
        figure.savefig(path, dpi=150)
    except (OSError, ValueError) as error:
        raise CVGLMError(f"Cannot write the plot to {path}: {error}.") from None


def _complain(kind: str, message: object) -> None:
    text = str(message)
    for python, flag in _AS_FLAGS.items():
        text = text.replace(python, flag)
    print(f"cvglm: {kind}: {text.splitlines()[0]}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_intermixed_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain("warning", message)
            # The reader reads such a column again, with one type for the whole file.
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            outcome = _run(arguments)
            _print(outcome, arguments)
            if arguments.plot:
                _save_plot(outcome, arguments.plot, arguments.plot_kind)
    except CVGLMError as error:
        _complain("error", error)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
