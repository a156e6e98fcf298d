seed: 0
batch_size: 32
max_steps: 40
passes: 3.75
target_accuracy: 0.9997
attempts: 1
keep: last
patience: null
validation_sample: 256
dry_run: false
resume: null
checkpoint_seconds: 5.0
distribute: none
threads: null
callbacks: {}
task:
  _target_: curriculum.tasks.FizzBuzz
  highest: 1400
  validation_size: 200
  test_size: 200
  shard_size: 250
  width: 4
  fizz: 3
  buzz: 5
  generated: null
model:
  _target_: curriculum.models.mlp
  hidden_units:
  - 4
  activation: relu
  dropout: 0.0
schedule:
  _target_: curriculum.schedules.Mastery
  threshold: 0.97
  replay: 0.2
  patience: 20
  levels: 10
  probe: 128
  epoch_steps: 16
optimizer:
  _target_: curriculum.optimizers.Ftrl
  learning_rate: 0.07
  learning_rate_power: -0.5
  initial_accumulator_value: 0.003
  l1_regularization_strength: 0.0
  l2_regularization_strength: 0.0
  l2_shrinkage_regularization_strength: 0.0
  beta: 0.0
  global_clipnorm: 1.0
lr_schedule:
  kind: polish
  factor: 0.25
  at_accuracy: 0.99
difficulty:
  kind: task
