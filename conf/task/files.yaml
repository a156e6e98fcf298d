# @package _global_
defaults:
  - override /lr_schedule: linear

task:
  _target_: curriculum.tasks.files.task.Files
  path: ??? # a file, a folder or a glob
  label: null # the column to predict; a folder of images by class needs none
  features: null # null: every other column
  ignore: []
  categorical: [] # columns to treat as categories though they hold numbers
  text: [] # columns to treat as sentences
  difficulty: null
  weight: null
  validation: 0.15 # a share, or files of its own
  test: 0.15
  split: auto # random: whatever the folders and dates are; rows: copies apart too, and by seed
  group: null # a column, such as the patient, whose rows stay on one side
  time: null # a column to split by, if the rows are not in its order
  source: null # a column that names each row's source; null: sub-folders and files do
  target: null # the source that validation and test come from
  kind: auto # classes, regression
  scale: auto # true, false; auto: true, unless your own model does it
  scale_label: auto # likewise, in regression
  shards: auto # files, shuffled
  shard_size: 10000
  decimal: null # '.' or ',', if a CSV leaves it in doubt
  day_first: null # true or false, if dates such as 01/02/2024 leave it in doubt
  image_size: null # [height, width]
  pictures: null # the folder of the pictures that a table lists
  class_level: null # which of a picture's folders is its class, from 1
  augment: auto # for pictures: none, shift, or mirror (and shift)

validations: auto
