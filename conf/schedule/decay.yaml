_target_: curriculum.schedules.Decay
epochs: [50, 30, 20, 10, 5]
rest: 1
rate: 0.0
order: random
replay: 0.0
