# The baseline for the AUC with its interval: Rscript auc.R TRUTH.bin SCORES.bin ROWS. Prints the least seconds of three.
arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.integer(arguments[3])
truth <- readBin(arguments[1], "integer", rows, size = 1)
score <- readBin(arguments[2], "double", rows)
suppressMessages(library(pROC))
seconds <- replicate(3, system.time(ci.auc(roc(truth, score, levels = c(0, 1), direction = "<")))[["elapsed"]])
cat(min(seconds))
