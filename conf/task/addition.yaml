# @package _global_
defaults:
  - override /model: bigru
  - override /schedule: mastery
  - override /lr_schedule: polish

task:
  _target_: curriculum.tasks.Addition
  digits: 4
  per_level: 200000
  validation_size: 5000
  test_size: 10000
  shard_size: 5000

passes: 2
target_accuracy: 0.99
keep: last
validation_sample: 256
