# An example to copy: easy examples first, then every shard alike for what is left of the budget.
_target_: curriculum.schedules.Chain
schedules:
  - _target_: curriculum.schedules.Mastery
    steps: 800
  - _target_: curriculum.schedules.Uniform
