_target_: curriculum.schedules.Bandit
policy: greedy # softmax
epsilon: 0.1
temperature: 0.25
window: 10
levels: 10
probe: 32
epoch_steps: null # 32 at first, then longer
