kind: cross_validated
folds: 3
passes: 3
