_target_: curriculum.schedules.TwoSet
# On FizzBuzz, Adam does best with 250 numbers repeated, 7 in each batch of 32.
subset: ${if_target:task,curriculum.tasks.FizzBuzz,0.00125,0.025}
repeated: ${if_target:task,curriculum.tasks.FizzBuzz,0.22,0.8}
epoch_steps: null
