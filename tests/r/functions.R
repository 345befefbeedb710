# Writes R's values for tests/test_formula_functions.py, and the data that they are for.
# Run from the checkout: Rscript tests/r/functions.R
library(splines)
suppressMessages(library(rms))

set.seed(1)
n <- 60
mixed <- function(values) sample(rep_len(values, n))
d <- data.frame(
  y = round(rnorm(n), 2), x = round(runif(n, 0.5, 9), 2), z = round(rnorm(n, 0, 30), 2),
  p = round(runif(n, 0.01, 0.99), 2), k = mixed(1:4), tenths = mixed(0:10), b = mixed(c(TRUE, FALSE)),
  s = mixed(c("a", "b", "c")), gaps = mixed(c("a", "b", "c", NA)), m = mixed(c(1.5, 3, 4.5, NA)),
  big = mixed(c(1e5, 2e5, 123456, 1e-4)), truth = mixed(c("T", "false", "TRUE", "maybe")),
  iso = mixed(c("2020-01-01", "2020-01-20", "2020-02-01", "2020-04-15", "2021-02-04"))
)
d$european <- format(as.Date(d$iso), "%d/%m/%Y")
write.csv(d, "tests/data/functions.csv", row.names = FALSE, na = "")
d$day <- as.Date(d$iso)
d$f <- factor(d$k, labels = c("lo", "mid", "hi", "top"))
d$o <- as.ordered(d$f)
d$share <- d$tenths / 10
d$noisy <- ifelse(d$b, d$tenths / 10, d$tenths * 0.1)  # 0.3 and 0.30000000000000004
d$time <- as.POSIXct(d$iso, tz = "Asia/Tokyo") + 3600 * d$k * 4

term_texts <- r"---(
factor(share, levels = seq(0, 1, 0.1))
factor(noisy)
factor(noisy, c(0.3, 0.6, 0.7))
factor(noisy, c("0.3", "0.6", "0.7"))
factor(b, levels = c(TRUE, FALSE))
factor(b, c("FALSE", "TRUE"), c("no", "yes"))
factor(big, levels = c("1e+05", "1e-04", "123456"))
factor(day, levels = c("2020-01-01", "2020-02-01"))
factor(gaps, exclude = NULL)
factor(gaps, exclude = "a")
factor(gaps, c("b", NA), , NULL)
factor(s, lab = c("u", "v", "u"))
I(factor(s, labels = "L") == "L2")
I(factor(k, labels = c(0.1 + 0.2, 1e5, 2, 3)) == "0.3")
I(factor(k, 4:1, ordered = 1) > 2)
I(ordered(s, c("c", "a", "b")) >= "a")
I(factor(o, c("top", "lo", "mid", "hi")) < "mid")
as.numeric(as.ordered(factor(k, c(1, 2, 7, 3, 4))))
as.numeric(relevel(factor(noisy), "0.3"))
as.numeric(relevel(factor(b), "TRUE"))
as.numeric(relevel(factor(big), ref = "2e+05"))
as.numeric(relevel(factor(day), "2020-02-01"))
as.numeric(relevel(f, 2.5))
droplevels(f, exclude = "lo")
droplevels(addNA(gaps))
addNA(gaps)
addNA(m) * x
addNA(cut(x, c(2, 5, 8)))
as.numeric(addNA(s, ifany = TRUE))
factor(addNA(gaps))
I(addNA(gaps) == "a")
I(addNA(gaps) %in% c("a", NA))
is.na(as.character(addNA(gaps)))
as.numeric(interaction(k, k))
I(as.numeric(interaction(x > 0, k))^2) - 1
as.numeric(interaction(k, k, drop = TRUE))
as.numeric(interaction(first = s, second = b, lex.order = TRUE))
I(interaction(b, big, sep = "_") == "TRUE_1e+05")
I(as.character(x > 4) == "TRUE")
I(as.character(noisy) == "0.3")
I(as.character(day) %in% c("2020-01-01", "2020-02-01"))
I(as.character(k / 3) == "0.333333333333333")
I(noisy == "0.3")
I(noisy == 0.3)
I(noisy %in% c("0.3", "0.7", "none"))
I(factor(noisy) %in% seq(0, 1, 0.3))
I(m %in% c(3, NA))
I(b == "TRUE")
I(b %in% "FALSE")
I(factor(b) == TRUE)
I(factor(big) != 1e5)
I(factor(k) == k * b)
I(s < "b")
I(day > "2020-01-20")
I(iso <= as.Date("2020-01-20"))
I(day %in% as.Date(c("2020-01-01", "2021-02-04")))
paste(s, b)
paste0(gaps)
I(paste(s, NULL, k) == "a  1")
I(paste(s, b, share, sep = "/") > "b/TRUE/0.3")
I(paste0("g", k) %in% paste0("g", 2:3))
I(ifelse(b, "a", noisy) == "0.3")
ifelse(m > 2, s, NA)
as.logical(truth)
as.vector(f)
as.numeric(as.character(factor(share)))
as.numeric(day - as.Date("2020-01-01"), units = "weeks")
I(as.numeric(day) > as.numeric(as.Date("2020-01-25")))
as.Date(european, "%d/%m/%Y")
as.Date(european, tryFormats = c("%Y-%m-%d", "%d/%m/%Y"))
as.Date(paste(iso, "10:30"), format = "%F")
I(as.Date(k, origin = "2020-02-27") > "2020-02-29")
I(as.Date(time) == day)
I(as.Date(time, tz = "Asia/Tokyo") == "2020-01-20")
cut(x, c(9, 0, 3))
cut(k, 1:4, , 1)
cut(k, 1:4, right = 0, include = TRUE, labels = FALSE)
I(cut(k, c(1, 2, 4), include.lowest = TRUE) == "[1,2]")
I(cut(k, c(1, 2, 4), NULL, TRUE, FALSE) == "[2,4]")
I(cut(z, c(-Inf, 0, Inf)) == "(0, Inf]")
I(cut(x, c(0, 4, Inf)) == "(4,Inf]")
I(cut(big, c(0, 150000, 3e5)) == "(0,1.5e+05]")
I(cut(big, c(0, 150000, 3e5), dig.lab = 6) == "(0,150000]")
I(cut(k, 2.5) == "(0.997,2.5]")
I(cut(x, c(0, 4, 4 + 1e-14, 9)) == "Range_1")
I(cut(x, c(0, 3, 6, 9), c(TRUE, FALSE, TRUE)) == "TRUE")
I(cut(x, c(0, 3, 6, 9), ordered = TRUE) > "(0,3]")
cut(day, as.Date(c("2020-01-01", "2020-02-01", "2021-02-04")))
as.numeric(cut(day, "month"))
I(cut(day, "week") == "2019-12-30")
C(f, sum)
C(f, helmert, 2)
C(o, , 1)
C(f, how.many = 1)
C(f, how.many = 2, base = 2)
C(object = f, contr = "contr.sum", 1)
C(f, SAS, 1)
C(f, poly, 1, scores = c(1, 2, 4, 8))
C(f, contr.treatment(4, base = 3), 2)
C(f, contr.poly(4), 2)
C(f, contr.helmert(4), 1)
C(f, contr.sum(c("a", "b", "c", "d")), 1)
C(f, contr.SAS(4), 2)
C(f, c(1, 0, -1, 0))
C(f, c(1, 0, -1, 0), 2)
C(f, cbind(c(1, 0, -1, 0)), 1)
C(f, poly, 1) - 1
poly(x, 2.5)
poly(x, "2", raw = 1)
poly(deg = 3, x = x)
poly(x, df = 3)
poly(x, z, degree = 2)
bs(x, deg = 2.5, kn = 4)
bs(x, 5, NULL, "2", 1) - 1
ns(x, , c(5, 3), B = c(10, 0))
ns(x, 3, i = TRUE) - 1
ns(x, 3, c())
scale(x, center = 1, scale = "2") - 1
scale(cbind(a = x, b = z), center = c(1, 2), scale = c(FALSE)) - 1
rcs(x)
rcs(x, 3)
rcs(z, parms = 7)
rcs(x, c(6, 2, 4, 7))
rcs(pmax(z, 0), 4)
rcs(x, 4) * b
log(base = k + 1, x)
round(z, -1)
round(z / 7, k - 1.5)
round(x, 400)
pnorm(x, 4, 2, FALSE, TRUE)
pnorm(q = x, m = z / 10, s = k)
qnorm(log(p), lower = 0, log.p = 1)
plogis(x, 4, log = TRUE)
qlogis(log(p), 1, p, FALSE, TRUE)
pmax(m, 2, na.rm = 1)
)---"

constants <- r"---(
mean(x, 0.1)
mean(x, trim = 0.7)
mean(m, na = TRUE)
median(log(share))
min(log(share), 0) < -1e300
range(log(share), finite = TRUE)
var(x, z)
sum(x, k, 2)
length(gaps)
mad(x, 0)
mad(x, constant = 1, low = TRUE)
mad(x, high = 1)
IQR(x, type = 2)
quantile(cbind(x, z), 0.3)
quantile(x, 1 + 1e-15)
seq(0, 0.3, 0.1)
seq(1, 0, len = 2.5)
seq(c(7, 8, 9))
seq(2, along.with = c(7, 8, 9))
seq("2", 4)
seq(by = 0.25)
c(a = 1, TRUE, NULL, "b" = 2:3)
as.numeric(c("1e2", " 0x1A ", "0.1"))
)---"
lines_of <- function(text) strsplit(trimws(text), "\n")[[1]]
constants <- c(lines_of(constants), sprintf("quantile(x, c(0, 0.125, 0.31, 0.5, 1), type = %d)", 1:9))

# The number of complete rows, and their mean squared error in five folds that take turns.
held_out_error <- function(term) {
  formula <- as.formula(paste("y ~", term))
  rows <- d[complete.cases(model.frame(formula, d, na.action = na.pass)), ]
  fold <- (as.integer(rownames(rows)) - 1) %% 5
  errors <- unlist(lapply(0:4, function(k) {
    # Both sets of rows go into one frame, since a factor's levels come from all rows.
    fit <- glm(formula, data = rows[fold != k, ])
    design <- delete.response(terms(fit))
    X <- model.matrix(design, model.frame(design, rows, drop.unused.levels = TRUE))
    rows$y[fold == k] - X[fold == k, , drop = FALSE] %*% ifelse(is.na(coef(fit)), 0, coef(fit))
  }))
  c(nrow(rows), mean(errors^2))
}

# Samples with ties, for each of the rules by which rms places knots.
knots_case <- function(case) {
  size <- sample(c(8, 14, 40, 99, 100, 130), 1)
  x <- round(rnorm(size, 0, sample(c(1, 3, 30), 1)))
  for (pile in sample(c(min(x), max(x), x[1]), sample(0:2, 1))) {
    x[runif(size) < sample(c(0.06, 0.3, 0.6, 0.9), 1)] <- pile
  }
  count <- sample(3:7, 1)
  capture.output(knots <- tryCatch(attr(rcs(x, count), "parms"), error = function(e) numeric()))
  runs <- rle(sort(x))
  list(count, I(runs$values), I(runs$lengths), I(knots))
}

write_lines <- function(values, path) {
  json <- vapply(values, jsonlite::toJSON, "", digits = NA, auto_unbox = TRUE)
  writeLines(json, file.path("tests/r", path))
}
suppressWarnings({
  write_lines(lapply(lines_of(term_texts), function(t) list(t, held_out_error(t))), "terms.jsonl")
  value_of <- function(text) list(text, I(as.numeric(eval(str2lang(text), d))))
  write_lines(lapply(constants, value_of), "constants.jsonl")
  write_lines(lapply(1:120, knots_case), "knots.jsonl")
})
