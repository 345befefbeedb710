"""What the command prints and saves."""

import argparse
import json
import math
import sys
from dataclasses import asdict
from typing import Any

from cvglm._cli.running import Outcome
from cvglm._results.comparison import Comparison
from cvglm._results.penalty_comparison import PenaltyComparison
from cvglm._results.selection import SelectionResult
from cvglm.exceptions import CVGLMError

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
    "Use Stepwise('forward', size=...), or search='forward' in compare_sizes,": (
        "Use --select forward with --sizes,"
    ),
    "Use Stepwise, or search='forward' in compare_sizes,": "Use --select forward or backward,",
    "Stepwise('forward', size=...)": "--select forward with --sizes",
    "by compare_penalties": "by --penalty path",
    "Pass size=, or use compare_sizes,": "Pass --sizes,",
    "ridge=1": "--ridge 1",
    "family='binomial'": "--family binomial",
    "of the data.\n": "of the data. If the file has no header, pass --names.\n",
}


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
    if isinstance(outcome, SelectionResult):
        facts |= {"selected": outcome.selected, "inclusion": outcome.inclusion.to_dict()}
        facts |= _finite({"as_given": outcome.error_as_given})
    if outcome.penalty is not None:
        facts["penalty"] = asdict(outcome.penalty)
    return {"delta": _finite(outcome.delta._asdict()), **facts, "skipped": outcome.skipped.tolist()}


def print_outcome(outcome: Outcome, arguments: argparse.Namespace) -> None:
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


def save_plot(outcome: Outcome, path: str, kind: str | None) -> None:
    plot: Any = outcome.plot
    axes = plot() if kind is None else plot(kind=kind)
    figure: Any = axes.figure
    try:
        figure.savefig(path, dpi=150)
    except (OSError, ValueError) as error:
        raise CVGLMError(f"Cannot write the plot to {path}: {error}.") from None


def complain(kind: str, message: object) -> None:
    text = str(message)
    for python, flag in _AS_FLAGS.items():
        text = text.replace(python, flag)
    print(f"cvglm: {kind}: {text.splitlines()[0]}", file=sys.stderr)
