# Times glmnet on the problem that paths.py left in a folder, and leaves the answer there.
suppressMessages(library(glmnet))
folder <- commandArgs(TRUE)[1]
task <- jsonlite::read_json(file.path(folder, "task.json"), simplifyVector = TRUE)
numbers <- function(name) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / 8)
}
x <- if (task$sparse) {
  sparseMatrix(i = numbers("rows"), p = numbers("starts"), x = numbers("x"), dims = task$shape,
               index1 = FALSE)
} else {
  matrix(numbers("x"), task$shape[1])
}
arguments <- list(
  quote(x), numbers("y"), family = task$family, lambda = numbers("lambda"), standardize = FALSE,
  type.gaussian = task$type,
  control = list(thresh = task$thresh, maxit = 1e8, mxitnr = 1000, fdev = 0, devmax = 1)
)
if (task$folds > 0) arguments$nfolds <- task$folds
times <- c()
repeat {
  start <- Sys.time()
  fit <- do.call(if (task$folds > 0) "cv.glmnet" else "glmnet", arguments)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  if (sum(times) >= task$seconds) break
}
if (task$folds > 0) fit <- fit$glmnet.fit
writeBin(c(median(times), as.vector(as.matrix(coef(fit)))), file.path(folder, "answer"))
