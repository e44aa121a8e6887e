# Writes scores.json: simulated scores, and what R makes of them. Run `Rscript scores.R` in this folder.
suppressPackageStartupMessages({
  library(pROC)
  library(rms)
  library(sandwich)
})
set.seed(20)

numbers <- function(x) paste0("[", paste(sprintf("%.15g", as.numeric(x)), collapse = ", "), "]")
object <- function(x) paste0("{\n", paste0('"', names(x), '": ', x, collapse = ",\n"), "\n}")

study <- function(subjects, each, shift, decimals) {
  subject <- rep(seq_len(subjects), sample(each, subjects, replace = TRUE))
  n <- length(subject)
  risk <- rnorm(subjects)[subject] + rnorm(n, sd = 0.7) + shift
  truth <- rbinom(n, 1, plogis(risk + rnorm(subjects)[subject]))
  probability <- function(x) pmin(pmax(round(plogis(x), decimals), 10^-decimals), 1 - 10^-decimals)
  first <- round(probability(1.3 * risk + 0.3), decimals)
  second <- round(probability(risk + rnorm(n)), decimals)

  one <- roc(truth, first, levels = 0:1, direction = "<")
  other <- roc(truth, second, levels = 0:1, direction = "<")
  test <- roc.test(one, other, method = "delong")
  logit <- qlogis(first)
  tight <- glm.control(epsilon = 1e-14, maxit = 100)
  held <- glm(truth ~ 1, offset = logit, family = binomial, control = tight)
  free <- glm(truth ~ logit, family = binomial, control = tight)
  one_step <- function(fit, which) {
    sum(sapply(unique(subject), function(left_out) {
      refit <- suppressWarnings(glm.fit(
        model.matrix(fit), truth, weights = as.numeric(subject != left_out), start = coef(fit), offset = fit$offset,
        family = binomial(), control = glm.control(maxit = 1)
      ))
      (coef(refit)[which] - coef(fit)[which])^2
    }))
  }
  smooth <- lowess(first, truth, iter = 0, delta = 0)
  distinct <- !duplicated(smooth$x)
  object(sapply(list(
    subject = subject, truth = truth, first = first, second = second,
    auc = ci.auc(one, method = "delong")[c(2, 1, 3)],
    difference = c(auc(one) - auc(other), test$conf.int, test$p.value),
    youden = max(rowSums(coords(one, "all", ret = c("sensitivity", "specificity"))) - 1),
    intercept = c(coef(held), confint.default(held)),
    slope = c(coef(free)[2], confint.default(free)[2, ]),
    val_prob = val.prob(first, truth, pl = FALSE)[c("C (ROC)", "Brier", "Slope")],
    hc3 = c(vcovCL(held, cluster = subject, type = "HC3"), vcovCL(free, cluster = subject, type = "HC3")[2, 2]),
    one_step = c(one_step(held, 1), one_step(free, 2)),
    lowess_x = smooth$x[distinct], lowess_y = smooth$y[distinct]
  ), numbers))
}

versions <- sapply(c("base", "pROC", "rms", "sandwich"), function(name) paste(name, packageVersion(name)))
writeLines(object(c(
  source = sprintf('"Simulated by scores.R with %s"', paste(versions, collapse = ", ")),
  studies = object(c(
    continuous = study(50, 1:4, 0, 4),
    tied = study(60, 2:5, 0.5, 1),
    rare = study(120, 1:3, -2, 3)
  ))
)), "scores.json")
