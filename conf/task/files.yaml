# @package _global_
task:
  _target_: curriculum.tasks.files.task.Files
  path: ??? # a file, a folder or a glob
  label: null # the column to predict; a folder of images by class needs none
  features: null # null: every other column
  ignore: []
  categorical: [] # columns to treat as categories though they hold numbers
  difficulty: null
  weight: null
  validation: 0.15 # a share, or files of its own
  test: 0.15
  kind: auto # classes, regression
  scale: true
  shards: auto # files, shuffled
  shard_size: 10000
  decimal: null # '.' or ',', if a CSV leaves it in doubt
  image_size: null # [height, width]
