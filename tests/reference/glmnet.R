# Writes glmnet.json: run `Rscript glmnet.R` in this folder.
library(glmnet)
set.seed(1)
n <- 40
x <- round(matrix(rnorm(n * 6), n) %*% chol(0.5^abs(outer(1:6, 1:6, "-"))) %*% diag(1:6), 2)
eta <- x[, 1] - 0.3 * x[, 3]
weights <- sample(1:3, n, replace = TRUE)
offset <- round(rnorm(n, sd = 0.3), 2)
y <- list(
  gaussian = round(3 * (eta + rnorm(n)), 2),
  binomial = rbinom(n, 1, plogis(eta)),
  poisson = rpois(n, exp(eta / 2))
)
fits <- list()
for (family in names(y)) for (alpha in c(1, 0.3, 0)) {
  lambda <- c(0.3, 0.1, 0.01)
  fit <- glmnet(x, y[[family]], family, weights = weights, offset = offset, alpha = alpha,
                lambda = lambda, control = list(thresh = 1e-22, maxit = 1e7))
  fits[[length(fits) + 1]] <- list(family = family, alpha = alpha, lambda = lambda,
                                   intercept = unname(fit$a0), coef = unname(t(as.matrix(fit$beta))))
}
record <- list(glmnet = as.character(packageVersion("glmnet")), x = x, y = y, weights = weights,
               offset = offset, fits = fits)
jsonlite::write_json(record, "glmnet.json", digits = 12, auto_unbox = TRUE)
