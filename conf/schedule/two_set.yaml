_target_: curriculum.schedules.TwoSet
subset: 0.025
repeated: 0.8
epoch_steps: null
