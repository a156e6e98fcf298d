# @package _global_
defaults:
  - override /model: transformer
  - override /lr_schedule: linear

task:
  _target_: curriculum.tasks.Text
  path: ??? # a folder of text files, a file or a glob
  length: 1024 # the context, in bytes
  held_out: 262144 # bytes to validate on, and as many to test
  target: null # the sub-folder or file that validation and test come from

batch_size: ${windows_in:2048,${task.length}}
passes: 1
validations: auto
validation_sample: ${windows_in:8192,${task.length}}
