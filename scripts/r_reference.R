# Run by make_r_reference.py, as: Rscript r_reference.R OUT.json DATA.csv...
suppressMessages({ library(pROC); library(rms); library(jsonlite) })

measure <- function(file) {
  d <- transform(read.csv(file), ward = factor(ward))
  tight <- glm.control(epsilon = 1e-14, maxit = 100)
  full <- glm(y ~ age * smoker + ward, binomial, d, control = tight)
  full <- update(full, start = coef(full))  # so that the errors are those at the maximum
  reduced <- glm(y ~ age, binomial, d, control = tight)
  reduced <- update(reduced, start = coef(reduced))
  first <- roc(d$y, d$p, direction = "<", quiet = TRUE)
  second <- roc(d$y, d$age, direction = "<", quiet = TRUE)
  validity <- val.prob(d$p, d$y, pl = FALSE)
  smoothed <- lowess(d$p, d$y, iter = 0)
  squares <- residuals(lrm(y ~ age * smoker + ward, d, x = TRUE, y = TRUE, eps = 1e-10), "gof")
  rows <- 1:5
  list(
    coef = unname(coef(full)), se = unname(sqrt(diag(vcov(full)))), aic = AIC(full), bic = BIC(full),
    lr = anova(reduced, full, test = "LRT")$Deviance[2],
    score = anova(reduced, full, test = "Rao")$Rao[2],
    log_odds_se = unname(predict(full, d[rows, ], se.fit = TRUE)$se.fit),
    hat = unname(hatvalues(full)[rows]), cooks = unname(cooks.distance(full)[rows]),
    std_deviance = unname(rstandard(full)[rows]),
    sum_of_squares_z = squares[["Z"]],
    auc = as.numeric(ci.auc(first)),
    partial_auc = as.numeric(auc(first, partial.auc = c(0.9, 0.6))),
    paired_z = unname(roc.test(first, second, method = "delong", paired = TRUE)$statistic),
    val_prob = as.list(validity[c("Brier", "Intercept", "Slope", "Emax", "E90", "Eavg", "S:z")]),
    e50 = median(abs(smoothed$y - smoothed$x))
  )
}

# Dxy, the Brier score and the line: apparent, then corrected by 4,000 resamples.
validated <- function(file) {
  d <- transform(read.csv(file), ward = factor(ward))
  set.seed(1)
  fit <- lrm(y ~ age * smoker + ward * age + p, d, x = TRUE, y = TRUE, eps = 1e-10)
  found <- rms::validate(fit, B = 4000)[c("Dxy", "B", "Intercept", "Slope"), ]
  list(apparent = unname(found[, "index.orig"]), corrected = unname(found[, "index.corrected"]))
}

arguments <- commandArgs(trailingOnly = TRUE)
files <- arguments[-1]
results <- setNames(lapply(files, measure), sub("\\.csv$", "", basename(files)))
results$validate <- validated(files[basename(files) == "small.csv"])
results$source <- paste0(R.version.string, ", pROC ", packageVersion("pROC"), ", rms ", packageVersion("rms"))
write_json(results, arguments[1], digits = NA, auto_unbox = TRUE, pretty = TRUE)
