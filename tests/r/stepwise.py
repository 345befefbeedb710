"""Recomputes picks.json: what ``MASS::stepAIC`` selects in each fold of the seeded problems.

    python tests/r/stepwise.py [COUNT]

A problem is null if R fails on it. The terms are in the order of the formula.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent))
from selection_problems import stepwise_problem  # noqa: E402

SEARCH = """
suppressMessages({library(MASS); library(splines); library(jsonlite)})
pick <- function(train, formula, family, weights, direction, k, keep) {
  fit_to <- function(formula) {
    call <- call(if (is.null(family)) "glm.nb" else "glm", formula, data = train)
    call$family <- family; call$weights <- weights; call$control <- glm.control(1e-11, 100)
    eval(call)
  }
  offsets <- if (is.null(attr(terms(formula), "offset"))) "1" else "offset(o)"
  start <- fit_to(if (direction == "forward") reformulate(c(keep, offsets), "y") else formula)
  scope <- list(lower = reformulate(keep), upper = formula)
  found <- stepAIC(start, scope, direction = direction, k = k(nrow(train)), trace = 0)
  variables <- function(f) sapply(strsplit(labels(terms(f)), ":"), function(v) toString(sort(v)))
  labels(terms(formula))[variables(formula) %in% variables(formula(found))]
}
picks <- function(path, ...) {
  d <- read.csv(path, stringsAsFactors = TRUE)
  found <- try(suppressWarnings(lapply(0:2, function(k) pick(d[d$fold != k, ], ...))), TRUE)
  cat(if (inherits(found, "try-error")) "null" else toJSON(found), "\\n")
}
"""


def call_for(seed, folder):
    data, options = stepwise_problem(seed)
    path, search = Path(folder) / f"{seed}.csv", options["select"]
    data.to_csv(path, index=False)
    family = options["family"].replace("Gamma", "Gamma()", options["family"] == "Gamma")
    penalty = {"aic": "2", "bic": "log(n)"}.get(search.criterion, search.criterion)
    arguments = [
        repr(str(path)),
        options["formula"],
        "NULL" if family == "negbin" else f"quote({family})",
        "quote(w)" if options["weights"] else "NULL",
        repr(search.direction),
        f"function(n) {penalty}",
        repr("".join(search.keep) or "1"),
    ]
    return f"picks({', '.join(arguments)})"


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        calls = [call_for(seed, folder) for seed in range(int([*sys.argv, 240][1]))]
        script = Path(folder) / "search.R"
        script.write_text("\n".join([SEARCH, *calls]))
        printed = subprocess.run(["Rscript", script], capture_output=True, text=True, check=True)
    lines = [json.dumps(json.loads(line)) for line in printed.stdout.splitlines()]
    Path(__file__).with_name("picks.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
