_target_: curriculum.schedules.Uniform
mix: false
