# Run one R sampler on the data in a folder, and write its draws there.
# Usage: Rscript peers.R FOLDER PEER SETTING PRIOR LIKELIHOOD SEED SECONDS N P

arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
peer <- arguments[2]
setting <- arguments[3]
prior <- arguments[4]
likelihood <- arguments[5]
seconds <- as.numeric(arguments[7])
n <- as.integer(arguments[8])
p <- as.integer(arguments[9])
set.seed(as.integer(arguments[6]))
invisible(loadNamespace(peer))

x <- matrix(readBin(file.path(folder, "x"), "double", n * p), n, p)
y <- readBin(file.path(folder, "y"), "double", n)

# Each returns a row for each draw: the coefficients, then any scales.
samplers <- list(
  LassoHiDFastGibbs = function(draws, warm_up) {
    sampler <- getExportedValue(peer, setting)
    # The hyperparameters of the package's own examples. Vague ones, nearer to ours, slow it down.
    options <- list(y - mean(y), x, a = 1, b = 1, u = 1, v = 1,
                    nsamples = draws + warm_up, verbose = 0L)
    if (startsWith(setting, "penalized")) options$penalty_type <- prior
    fit <- do.call(sampler, options)
    cbind(fit$mBeta, fit$vsigma2, fit$vlambda2)[-seq_len(warm_up), ]
  },
  bayesreg = function(draws, warm_up) {
    model <- c(gaussian = "normal", student_t = "t", logistic = "logistic", poisson = "poisson")
    data <- data.frame(y = if (likelihood == "logistic") factor(y) else y, x)
    fit <- bayesreg::bayesreg(
      y ~ ., data, model = model[[likelihood]], prior = prior,
      n.samples = draws, burnin = warm_up, thin = 1, n.cores = 1
    )
    noise <- if (likelihood %in% c("gaussian", "student_t")) as.vector(fit$sigma2)
    cbind(t(fit$beta), noise, as.vector(fit$tau2))
  },
  monomvn = function(draws, warm_up) {
    sampler <- switch(prior, lasso = monomvn::blasso, horseshoe = monomvn::bhs, ridge = monomvn::bridge)
    fit <- sampler(x, y, T = draws + warm_up, thin = 1, RJ = FALSE, verb = 0)
    cbind(fit$beta, fit$s2, fit$lambda2)[-seq_len(warm_up), ]
  }
)

# Lengthen the run until it fills the time, so that fixed costs count for as little as ours do.
# R bayesreg tunes its Poisson sampler during a warm-up, for which its manual takes 10,000 iterations.
least_warm_up <- if (likelihood == "poisson") 10000 else 20
draws <- 5 * least_warm_up
repeat {
  warm_up <- max(least_warm_up, min(300, draws %/% 10))
  elapsed <- system.time(result <- samplers[[peer]](draws, warm_up))[["elapsed"]]
  # The least of many estimates of ESS is biased low in a short run, so a slow peer gets longer.
  wanted <- max(seconds, min(4 * seconds, elapsed * 2000 / draws))
  if (elapsed >= wanted) break
  draws <- ceiling(draws * min(100, 1.3 * wanted / max(elapsed, 1e-3)))
}
writeBin(c(elapsed, dim(result), as.vector(result)), file.path(folder, "draws"))
