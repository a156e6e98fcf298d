_target_: curriculum.schedules.SelfPaced
mode: hard # linear, superloss
initial: 0.5
final: 1.0
full_at: 0.5
warmup: 0.05
per_class: false
lam: 1.0
epoch_steps: null
recorded: true # losses come from the training steps, where they can
