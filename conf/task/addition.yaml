# @package _global_
defaults:
  - override /model: mlp
  - override /schedule: mastery
  - override /lr_schedule: polish

task:
  _target_: curriculum.tasks.Addition
  digits: 4
  per_level: 200000
  validation_size: 5000
  test_size: 10000
  shard_size: 20000

batch_size: 128
passes: 5
target_accuracy: 0.995 # a margin, so that test accuracy clears 99% too
keep: last
audit: false # the labels are worked out
validation_sample: 256
