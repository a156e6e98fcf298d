# @package _global_
# Numbers below 10^10: too many to list, so training numbers are drawn on demand.
defaults:
  - override /model: bigru_quick

task:
  highest: 9999999999
  generated: 1000000

max_steps: 3000
