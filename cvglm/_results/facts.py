"""The lines of a summary that results and comparisons share."""

import numpy as np
import pandas as pd

from cvglm._common.wording import counted, plural
from cvglm._results.display import Facts
from cvglm._validation.outcome import Validation
from cvglm._validation.pair_out import is_by_pairs


def skipped_rows(validation: Validation) -> pd.Index:
    """The labels of the rows that were left out of the costs, in any split."""
    rows = [run.predictions.splits.row_of_entry[~run.is_scored] for run in validation.runs]
    return validation.draw.sample.index[np.unique(np.concatenate(rows))]


def cost_in_words(validation: Validation) -> str:
    metric, threshold = validation.settings.metric, validation.settings.threshold
    words = metric.name
    if is_by_pairs(validation, metric):
        words += ", leave-pair-out"
    if metric.has_cut_off and threshold != 0.5:
        words += f", at a threshold of {threshold:g}"
    cases = validation.runs[0].predictions.cases
    is_weighted = cases.score_weights is not None and metric.weights(cases) is not None
    return words + ", weighted" * is_weighted


def row_facts(validation: Validation, dropped: pd.Index) -> Facts:
    draw, splits = validation.draw, validation.draw.repeats[0]
    incomplete = f" ({len(dropped):,} incomplete dropped)" if len(dropped) else ""
    facts = [("rows", f"{splits.n:,}{incomplete}")]
    if not splits.is_partition:
        sizes = f"train on {_span(splits.training_sizes)}, test on {_span(splits.held_out_sizes)}"
        facts.append(("splits", f"{splits.count:,}: {sizes}"))
    if len(skipped := skipped_rows(validation)):
        facts.append(("skipped", counted("row", skipped)))
    if draw.sample.groups is not None:
        facts.append(("groups", f"{draw.sample.group_count:,}"))
    if draw.is_random:
        facts.append(("seed", repr(draw.seed)))
    return facts


def _span(sizes: np.ndarray) -> str:
    least, most = int(sizes.min()), int(sizes.max())
    return f"{least:,} to " * (least < most) + plural(most, "row")
