# Writes penalties.json, from converged glmnet. Run from the checkout: Rscript tests/r/penalties.R
suppressMessages({library(glmnet); library(jsonlite)})
read <- function(name) read.csv(sprintf("data/%s.csv", name), stringsAsFactors = TRUE)
levels_of <- function(f) model.matrix(~ f - 1)

# glmnet's own grid, and cv.glmnet's errors and picks on it, with folds 1, 2, ..., K, 1, 2, ...
path <- function(x, y, K, measure, ...) {
  lambda <- glmnet(x, y, thresh = 1e-22, maxit = 1e8, ...)$lambda
  cv <- cv.glmnet(x, y, lambda = lambda, foldid = (seq_along(y) - 1) %% K + 1, grouped = FALSE,
                  type.measure = measure, thresh = 1e-22, maxit = 1e8, ...)
  list(lambda = lambda, raw = cv$cvm, se = cv$cvsd, best = cv$lambda.min, best_1se = cv$lambda.1se,
       coefficients = as.numeric(coef(cv, s = "lambda.1se")))
}

credit <- read("credit"); birthwt <- read("birthwt"); claims <- read("claims"); cars <- read("mtcars")
numeric <- as.matrix(credit[c("Income", "Limit", "Rating", "Cards", "Age")])
risks <- cbind(levels_of(factor(birthwt$race)), as.matrix(birthwt[c("age", "lwt", "smoke", "ht")]))
products <- model.matrix(mpg ~ (cyl + disp + hp + drat + wt + qsec + gear + carb)^2, cars)[, -1]
values <- list(
  lasso = path(cbind(levels_of(credit$Region), numeric), credit$Balance, 10, "mse"),
  ridge = path(numeric, credit$Balance, 400, "mse", alpha = 0),
  unstandardised = path(numeric, credit$Balance, 5, "mae", alpha = 0.5, standardize = FALSE),
  no_intercept = path(numeric, credit$Balance, 5, "mse", alpha = 0.5, intercept = FALSE),
  logistic = path(risks, birthwt$low, 189, "deviance", family = "binomial", alpha = 0.8),
  poisson = path(cbind(levels_of(claims$Group), levels_of(claims$Age)), claims$Claims, 7,
                 "deviance", family = "poisson", alpha = 0.5, offset = log(claims$Holders)),
  wide = path(products, cars$mpg, 4, "mse")
)
writeLines(toJSON(values, digits = 10, auto_unbox = TRUE), "tests/r/penalties.json")
