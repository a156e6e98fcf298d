# @package _global_
# The same, keeping in the end only the 58% of each class that has the lowest loss.
defaults:
  - override /task: fashion_mnist
  - override /schedule: self_paced

task:
  noise: 0.4
optimizer:
  learning_rate: 0.001
schedule:
  initial: 0.8
  final: 0.58
  full_at: 0.3
  warmup: 0.1
  per_class: true
