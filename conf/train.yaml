defaults:
  - _self_
  - model: suitable
  - schedule: uniform
  - optimizer: adam
  - lr_schedule: constant
  - difficulty: task
  - task: fizzbuzz # after the groups above, because a task chooses its defaults among them
  - experiment: null
  - override hydra/job_logging: none

seed: 0
data_seed: null # what a task draws its data with; null: seed
batch_size: 32

max_steps: null # null: the schedule's own plan if it has one, else `passes` over the data
max_seconds: null # a budget as time in fit, compilation included
passes: 20
target_accuracy: null # stop once validation reaches it
attempts: 1 # times that a plan which ends stuck is run, each from fresh weights
metric: auto # picks the best model: accuracy, balanced_accuracy, f1, auc, r2, mae or loss
class_weight: auto # balanced or null; auto: balanced if one class has 80% of the examples
model_outputs: auto # of your own model: probabilities or logits
model_loss: true # use the loss that your own model was compiled with
keep: best # the model to save: best (by validation) or last
patience: null # epochs without a better validation score, in the final stage, before stopping
validations: null # even points of the budget to validate at; null: after every epoch
validation_sample: 10000 # examples measured each time; more only near the target
audit: true # with classes, rank the training labels by how wrong they look, in labels.csv

dry_run: false
resume: null
repeat: null # a run folder, to train again exactly as it did, also if it was timed
checkpoint_seconds: 5
distribute: none
threads: null # null: all cores, shared out among parallel jobs
callbacks: {}

hydra:
  output_subdir: null # the run folder has its own config.yaml, which is never overwritten
  run:
    dir: runs/${hydra.runtime.choices.task}_${hydra.runtime.choices.schedule}_${hydra.runtime.choices.optimizer}_seed${seed}_${stamp:}
  sweep:
    dir: runs/sweep_${stamp:}
    subdir: ${job_name:${hydra.overrides.task},${hydra.job.config.override_dirname.exclude_keys},${hydra.sweep.dir}}
  help:
    template: |
      Train a model under a curriculum.

        python -m curriculum.train schedule=decay optimizer=ftrl
        python -m curriculum.train -m schedule=mastery,uniform seed=0,1,2
        python -m curriculum.train task=files task.path=data.csv task.label=species
        python -m curriculum.train resume=runs/FOLDER

      == Groups (group=option) ==
      $APP_CONFIG_GROUPS
      == Settings (key=value, or group.key=value) ==
      $CONFIG
