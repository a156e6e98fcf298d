_target_: curriculum.schedules.Mastery
threshold: 0.97
replay: 0.2
patience: 20
levels: 10
probe: 128
epoch_steps: null # 16 at first, then longer
