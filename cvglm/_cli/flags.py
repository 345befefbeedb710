"""The command's flags, and how their values are read."""

import argparse
import re

from cvglm import __version__
from cvglm._data.files.dates import DATE_ORDERS
from cvglm._data.files.lines import SPACES, WIDE_SPACES
from cvglm._metrics.catalogue import COSTS

# The flags that name a column: of labels that say which rows belong together, or of values.
LABEL_FLAGS = ("folds", "strata", "groups")
VALUE_FLAGS = {
    "weights": "prior weights, for the fit",
    "offset": "added to the linear predictor",
    "exposure": "its log is added to the offset",
    "score_weights": "weights for the metrics",
}
ROLLING_FLAGS = {
    "horizon": "periods to test on (default: 1)",
    "step": "periods between origins (default: the horizon)",
    "window": "train on only the last N periods",
    "gap": "periods to skip before testing",
}


def _whole_numbers(text: str) -> list[int]:
    if not re.fullmatch(r"\d{1,3}(-\d{1,3})?(,\d{1,3}(-\d{1,3})?)*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a range or list such as 1-10 or 1,2,5")
    ranges = [[int(end) for end in part.split("-")] for part in text.split(",")]
    if any(ends[0] > ends[-1] for ends in ranges):
        raise argparse.ArgumentTypeError(f"a range in {text!r} falls; write it as in 1-10")
    return [number for ends in ranges for number in range(ends[0], ends[-1] + 1)]


def _sizes(text: str) -> list[int]:
    """None are given for all."""
    return [] if text == "all" else _whole_numbers(text)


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


def _number_or_name(text: str) -> float | str:
    if re.fullmatch(r"\d{1,15}", text):
        return int(text)
    return float(text) if re.fullmatch(r"\d*\.\d+", text) else text


def _names(text: str) -> list[str]:
    if not text.strip(", "):
        raise argparse.ArgumentTypeError("give the names with commas between, such as y,x1,x2")
    return [name.strip() for name in text.split(",")]


def make_parser() -> argparse.ArgumentParser:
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
    add(
        "--degrees", type=_whole_numbers, help="values for {degree}, {df} or the like, such as 1-10"
    )
    for name, meaning in VALUE_FLAGS.items():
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
    add = parser.add_argument_group("selecting terms").add_argument
    add("--select", choices=["backward", "forward", "both", "exhaustive"], help="in each split")
    add("--criterion", type=_number_or_name, help="aic (default), bic, or a penalty for each df")
    add(
        "--sizes",
        type=_sizes,
        help="select this number of terms, or compare several, such as 1-10, or 'all'",
    )
    add(
        "--keep",
        action="append",
        default=[],
        metavar="TERM",
        help="a term that is always selected, or is not penalised",
    )
    add = parser.add_argument_group("cross-validation").add_argument
    add("-K", type=int, help="number of folds (default: leave-one-out)")
    add("--seed", type=int, help="as in R's set.seed")
    add("--cost", default="mse", choices=COSTS, metavar="NAME", help=", ".join(COSTS))
    add("--threshold", type=float, default=0.5, help="a success is predicted above this")
    for name in LABEL_FLAGS:
        add(f"--{name}", metavar="COLUMN")
    add(
        "--holdout",
        type=_number_or_name,
        metavar="TRAIN",
        help="train on a count or a share of the rows, or on those where a column is true",
    )
    add("--repeats", type=int, default=1)
    add("--unseen", default="raise", choices=["raise", "skip"], help="for rows with a new level")
    add("--n-jobs", type=int, help="number of workers")
    add = parser.add_argument_group("forecasting").add_argument
    add("--rolling-origin", type=int, metavar="N", help="train on the first N periods, and move on")
    for name, meaning in ROLLING_FLAGS.items():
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
        help="calibration, roc, lift, predictions, time, inclusion, or for lambdas coefficients",
    )
    return parser
