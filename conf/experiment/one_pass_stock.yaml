# @package _global_
# As one_pass, with Keras's own initialisers under every optimizer.
defaults:
  - override /schedule: decay

max_steps: 23550
model:
  input_gain: 1.0
  update_bias: 0.0
  reset_bias: 0.0
