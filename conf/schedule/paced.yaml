_target_: curriculum.schedules.Paced
pace: linear # quadratic, root, exponential, logarithmic, step, geometric, root_p, baby_step, one_pass
order: easy_first # hard_first, random
initial: 0.1
full_at: 0.5
balanced: false
growth: 1.9
period: 100
power: 2.0
buckets: 5
epoch_steps: null # 50 at first, then longer
