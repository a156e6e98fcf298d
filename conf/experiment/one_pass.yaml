# @package _global_
# One pass of the decay schedule on FizzBuzz, and as many steps for any other schedule.
defaults:
  - override /schedule: decay

max_steps: 23550
