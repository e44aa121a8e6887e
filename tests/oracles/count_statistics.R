# Writes count_statistics.json: Rscript tests/oracles/count_statistics.R > tests/oracles/count_statistics.json
suppressMessages(library(epiR))

numbers <- function(x) paste0("[", paste(sprintf("%.15g", x), collapse = ", "), "]")
keys <- c(
  sensitivity = "se", specificity = "sp", ppv = "pv.pos", npv = "pv.neg", accuracy = "diag.ac",
  prevalence = "tp", lr_positive = "lr.pos", lr_negative = "lr.neg", dor = "diag.or"
)

# TP, FP, FN, TN and the level.
tables <- list(
  c(44, 1, 7, 168, 0.95), c(231, 32, 27, 54, 0.95), c(670, 202, 74, 640, 0.99), c(6, 3, 7, 4, 0.9), c(1, 9, 12, 2, 0.8)
)
classic <- sapply(tables, function(table) {
  detail <- epi.tests(table[1:4], method = "exact", conf.level = table[5])$detail
  metrics <- sapply(names(keys), function(key) {
    sprintf('      "%s": %s', key, numbers(unlist(detail[detail$statistic == keys[key], 2:4])))
  })
  sprintf(
    '    {"counts": %s, "level": %s, "metrics": {\n%s\n    }}',
    numbers(table[1:4]), table[5], paste(metrics, collapse = ",\n")
  )
})

# Hits, then sizes.
groups <- list(
  list(c(45, 36, 16), c(47, 37, 16)), list(c(1, 4, 0, 7), c(2, 9, 5, 8)), list(c(3, 3, 3), c(6, 6, 6)),
  list(c(7, 156, 7), c(30, 187, 8)), list(c(20, 25, 31, 18, 27, 22), c(40, 40, 45, 41, 39, 44))
)
fisher <- sapply(groups, function(group) {
  p <- fisher.test(rbind(group[[1]], group[[2]] - group[[1]]), workspace = 2e7)$p.value
  sprintf('    {"hits": %s, "sizes": %s, "p_value": %.15g}', numbers(group[[1]]), numbers(group[[2]]), p)
})

cat(sprintf(
  '{\n  "made_with": "R %s, epiR %s",\n  "classic": [\n%s\n  ],\n  "fisher": [\n%s\n  ]\n}\n',
  getRversion(), packageVersion("epiR"), paste(classic, collapse = ",\n"), paste(fisher, collapse = ",\n")
))
