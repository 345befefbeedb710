# Recomputes the expected values in a case file, and stamps it with R's version.
#
#     Rscript tests/r/regenerate.R tests/r/cases.json
#
# Needs the packages boot, MASS, statmod and jsonlite. A case's "r" says how its value is found:
# "boot" is boot::cv.glm on the complete rows, "loop" is the definition written out (for given
# folds and skipped rows), and "sample" is sample(). Other cases are left as they are.
suppressMessages(for (name in c("boot", "MASS", "splines", "statmod", "jsonlite")) {
  library(name, character.only = TRUE)
})

first_of <- function(...) Find(Negate(is.null), list(...))

cost_of <- function(case, fit) {
  switch(first_of(case[["cost"]], case[["cost_function"]], "mse"),
    mse = function(y, p) mean((y - p)^2),
    mae = function(y, p) mean(abs(y - p)),
    misclass = function(y, p) mean(abs(y - p) > 0.5),
    logloss = function(y, p) mean(-y * log(p) - (1 - y) * log(1 - p)),
    deviance = function(y, p) mean(fit$family$dev.resids(y, p, rep(1, length(y)))),
    asymmetric = function(y, p) mean(ifelse(y == 1, 5 * (p < 0.2), p >= 0.2)),
    summed = function(y, p) sum((y - p)^2)
  )
}

fit_to <- function(case, rows) {
  family <- first_of(case[["r_family"]], case[["family"]], "gaussian")
  call <- call("glm", as.formula(first_of(case[["r_formula"]], case[["formula"]]), globalenv()))
  call$data <- rows
  call$control <- glm.control(first_of(case[["epsilon"]], 1e-14), maxit = 200)
  if (family == "negbin") call[[1]] <- quote(glm.nb) else call$family <- str2lang(family)
  for (name in intersect(c("weights", "offset"), names(case))) call[[name]] <- as.name(case[[name]])
  eval(call)
}

by_definition <- function(case, rows, fit, cost) {
  fold <- if (is.null(case[["folds"]])) seq_len(nrow(rows)) else rows[[case[["folds"]]]]
  scored <- !(seq_len(nrow(rows)) - 1) %in% unlist(case[["skipped_rows"]])
  y <- fit$y[scored]
  parts <- sapply(unique(fold[scored]), function(k) {
    p <- predict(fit_to(case, rows[fold != k, ]), rows[scored, ], type = "response")
    out <- fold[scored] == k
    mean(out) * c(cost(y[out], p[out]), cost(y, p))
  })
  raw <- sum(parts[1, ])
  c(raw, raw + cost(y, fitted(fit)[scored]) - sum(parts[2, ]))
}

solved <- function(case) {
  set.seed(first_of(case[["seed"]], 1), sample.kind = first_of(case[["sample_kind"]], "Rejection"))
  if (case[["r"]] == "sample") {
    drawn <- sample(case[["n"]], case[["size"]])
    checksum <- sum((as.numeric(drawn) * seq_along(drawn)) %% 1000003)
    return(modifyList(case, list(checksum = checksum, following = sample(1000, 1))))
  }
  list2env(first_of(case[["scope"]], list()), globalenv())
  rows <- read.csv(case[["data"]], check.names = FALSE, stringsAsFactors = TRUE, encoding = "UTF-8")
  incomplete <- fit_to(case, rows)$na.action
  if (length(incomplete)) rows <- rows[-incomplete, ]
  fit <- fit_to(case, rows)
  cost <- cost_of(case, fit)
  if (case[["r"]] == "loop") return(modifyList(case, list(delta = by_definition(case, rows, fit, cost))))
  for (call in seq_len(first_of(case[["calls"]], 1))) {
    answer <- cv.glm(rows, fit, cost, first_of(case[["K"]], nrow(rows)))
  }
  modifyList(case, list(delta = answer$delta, K_used = answer$K))
}

path <- commandArgs(TRUE)[1]
lines <- vapply(read_json(path)$cases, function(case) {
  if (!is.null(case[["r"]])) {
    case <- tryCatch(suppressWarnings(solved(case)), error = function(error) {
      modifyList(case, list(delta = NULL, r_error = conditionMessage(error)))
    })
  }
  as.character(toJSON(case, auto_unbox = TRUE, digits = NA))
}, "")
stamp <- sprintf("R %s, boot %s", getRversion(), packageDescription("boot")$Version)
writeLines(
  c(sprintf('{"version": "%s", "cases": [', stamp), paste(lines, collapse = ",\n"), "]}"),
  path, useBytes = TRUE
)
