# @package _global_
defaults:
  - override /model: bigru
  - override /schedule: mastery
  - override /lr_schedule: polish

task:
  _target_: curriculum.tasks.FizzBuzz
  highest: 220000
  validation_size: 10000
  test_size: 10000
  shard_size: 5000
  width: 10
  fizz: 3
  buzz: 5
  generated: null

passes: 3.75 # 150 shard-epochs, as many as one pass of schedule=decay
target_accuracy: 0.9999 # a margin, so that test accuracy clears 99.9% too
keep: last
audit: false # the labels are worked out
validation_sample: 256
attempts: ${if_target:schedule,curriculum.schedules.Decay,3,1} # a pass of decay can end stuck
