_target_: curriculum.schedules.Robust
warmup: 0.1 # share of the budget before it may act
